"""jit.py SPEC OUTCOME: has a project compile what it compiles at run time.

It fails if such a compile does, even where the project would catch that and fall back. OUTCOME lists the calls
that came to their loader, and those that need a GPU toolkit.
"""

from __future__ import annotations

import contextlib
import functools
import gc
import importlib
import json
import os
import sys
import traceback
from typing import Any, Callable
from unittest import mock


class NotForThisCell(BaseException):
    pass


class Loaders:
    def __init__(self, names: list[str], has_toolkit: bool) -> None:
        self.has_toolkit = has_toolkit
        self.reached = 0
        self.for_gpu = 0
        self.failures: dict[object, Exception] = {}
        """By extension, since a project may try again with other flags."""
        for name in names:
            module, _, function = name.rpartition(".")
            owner = importlib.import_module(module)
            if hasattr(owner, function):
                setattr(owner, function, functools.partial(self.load, getattr(owner, function)))

    def load(self, real: Callable[..., object], *args: Any, **kwargs: Any) -> object:
        is_inline = "inline" in real.__name__
        positional = ("name", "cpp_sources", "cuda_sources") if is_inline else ("name", "sources")
        given = {**dict(zip(positional, args)), **kwargs}
        name, sources = given.get("name"), given.get("sources", [])
        if not isinstance(sources, (list, tuple)):
            sources = [sources]
        files = list(map(str, sources))
        has_gpu_file = any(file.endswith((".cu", ".hip")) for file in files)
        is_for_gpu = has_gpu_file or given.get("cuda_sources") or given.get("with_cuda")
        if is_for_gpu and not self.has_toolkit:
            self.for_gpu += 1
            raise NotForThisCell
        if not all(map(os.path.isfile, files)):
            raise NotForThisCell
        self.reached += 1
        self.failures.pop(name, None)
        try:
            return real(*args, **kwargs)
        except Exception as error:
            self.failures[name if files else None] = error
            raise

    def run(self, work: Callable[[], object], must_succeed: bool) -> None:
        try:
            work()
        except (Exception, NotForThisCell, SystemExit) as error:
            if must_succeed and not isinstance(error, NotForThisCell):
                raise
            if error is self.failures.get(None):
                raise
            print(f"compat: it stopped: {traceback.format_exception_only(type(error), error)[-1].strip()!r}")  # noqa: T201
        self.failures.pop(None, None)  # inline code whose failure the project catches is a trial compile
        for failure in self.failures.values():
            raise failure


def _instances(module: Any, owner: str | None) -> list[object]:
    """Returns what a method may be called on: the instances that the import has made, or else the class."""
    if not owner:
        return [None]
    kind = getattr(module, owner, None)
    return [one for one in gc.get_objects() if kind in type(one).__mro__] or [kind]


def main(spec: dict[str, Any]) -> dict[str, list[int]]:
    loaders = Loaders(spec["loaders"], spec["has_toolkit"])

    def start(module: str, work: Callable[[Any], object]) -> None:
        imported = importlib.import_module(module)
        with contextlib.ExitStack() as stack:
            if spec["has_toolkit"] and spec["gpu_question"]:
                stack.enter_context(mock.patch(spec["gpu_question"], return_value=True))
            work(imported)

    def run_program(program: str, owner: str | None, module: Any) -> None:
        for instance in _instances(module, owner):
            loaders.run(functools.partial(exec, program, {**vars(module), "_compat_self": instance}), False)

    for entry in spec["entries"]:
        print(f"compat: {entry}()", flush=True)  # noqa: T201
        module, _, path = entry.partition(":")
        call = functools.partial(lambda path, at: functools.reduce(getattr, path.split("."), at)(), path)
        loaders.run(functools.partial(start, module, call), True)
    outcome: dict[str, list[int]] = {"reached": [], "for_gpu": []}
    for number, (module, line, program, owner) in enumerate(spec["calls"]):
        print(f"compat: the call in {module}, line {line}", flush=True)  # noqa: T201
        reached, for_gpu = loaders.reached, loaders.for_gpu
        loaders.run(functools.partial(start, module, functools.partial(run_program, program, owner)), False)
        if loaders.reached > reached and not owner:  # other instances may be made later
            outcome["reached"].append(number)
        elif loaders.for_gpu > for_gpu and not owner:
            outcome["for_gpu"].append(number)
    return outcome


if __name__ == "__main__":
    del sys.path[0]
    with open(sys.argv[1]) as given:
        outcome = main(json.load(given))
    with open(sys.argv[2], "w") as stream:
        json.dump(outcome, stream)
