"""Imports each module in a process that has run nothing but what the module itself starts by importing.

The plan is a tree of forks. A fork imports its names and then makes its own forks, so what several modules need is
imported once, and none of them sees what another has done. A line of JSON tells what became of each fork.
"""

from __future__ import annotations

import ast
import contextlib
import functools
import glob
import json
import os
import select
import signal
import sys
import time
import traceback
from typing import Any, Iterator, NoReturn

import extensions  # type: ignore[import-not-found]

_POLL = 0.25
_STALLED_AFTER = 1.0


def absent_module(error: BaseException, ours: list[str]) -> str | None:
    """Returns the module of another distribution whose absence is behind an error."""
    for one in _translated(error):
        name = getattr(one, "name", None) if isinstance(one, ModuleNotFoundError) else None
        parent = str(name).rpartition(".")[0]
        is_in_a_namespace = parent in sys.modules and not getattr(sys.modules[parent], "__file__", None)
        if name and name not in ours and (not parent or is_in_a_namespace):
            return str(name)
    return None


def _translated(error: BaseException | None) -> Iterator[BaseException]:
    """Yields an error and those that it only words anew. One that was raised while handling another may be no such."""
    while error is not None:
        yield error
        is_reworded = not error.__cause__ and type(error) is ImportError and not error.name
        error = error.__context__ if is_reworded else error.__cause__


def is_conditional(error: BaseException) -> bool:
    """Returns whether an import may go another way on another release, and so not come to this error."""
    *translations, first = _translated(error)
    frames = traceback.extract_tb(first.__traceback__)
    for one in translations:
        frames += traceback.extract_tb(one.__traceback__)[:-1]  # the last is in the handler
    for frame in frames:
        is_machinery = "importlib" in frame.filename or os.path.dirname(frame.filename) == os.path.dirname(__file__)
        if not is_machinery and not (frame.name == "<module>" and _always_runs(frame.filename, frame.lineno or 0)):
            return True
    return False


def _always_runs(file: str, line: int) -> bool:
    try:
        with open(file, "rb") as stream:
            body = ast.parse(stream.read()).body
    except (OSError, SyntaxError, ValueError):
        return False
    while True:
        started = [statement for statement in body if statement.lineno <= line]
        if not started or isinstance(started[-1], (ast.If, ast.For, ast.While)):
            return False
        if not isinstance(started[-1], ast.Try):
            return not any(isinstance(node, (ast.Call, ast.IfExp, ast.BoolOp)) for node in ast.walk(started[-1]))
        if any(handler.lineno <= line for handler in started[-1].handlers):
            return False
        body = started[-1].body


def _load(name: str) -> None:
    """Imports a module, or loads an entry point."""
    module, _, path = name.partition(":")
    functools.reduce(getattr, filter(None, path.split(".")), extensions.imported(module))


class Sweep:
    def __init__(self, spec: dict[str, Any], path: str) -> None:
        self.spec = spec
        self.path = path
        self.below: dict[int | None, list[int]] = {}
        for number, fork in enumerate(spec["forks"]):
            self.below.setdefault(fork["parent"], []).append(number)

    def run(self, parent: int | None = None) -> None:
        for number in self.below.get(parent, ()):
            names = self.spec["forks"][number]["names"]
            if all(sys.modules.get(name) for name in names):
                self._note(number, {"state": "imported"})
                self.run(number)
            else:
                self._fork(number, names)

    def _note(self, number: int, outcome: dict[str, Any]) -> None:
        with open(self.path, "a") as stream:
            stream.write(json.dumps({"fork": number, **outcome}) + "\n")

    def _fork(self, number: int, names: list[str]) -> None:
        before = set(self._files())
        reading, writing = os.pipe()
        child = os.fork()
        if not child:
            os.close(reading)
            self._import_and_go_on(number, names, writing)
        os.close(writing)
        self._note(number, self._watch(child, reading, names[0]))
        os.close(reading)
        for path in sorted(set(self._files()) - before, reverse=True):
            remove = os.rmdir if os.path.isdir(path) and not os.path.islink(path) else os.unlink
            with contextlib.suppress(OSError):
                remove(path)

    def _files(self) -> Iterator[str]:
        """Yields what is in the folders where an import may leave something for the next."""
        for top in self.spec["folders"]:
            for folder, folders, files in os.walk(top):
                yield from (os.path.join(folder, name) for name in (*folders, *files))

    def _import_and_go_on(self, number: int, names: list[str], pipe: int) -> NoReturn:
        own = os.getpid()

        def tell(**said: object) -> None:
            if os.getpid() != own:  # the module forked, and both of its halves came back
                os._exit(0)
            os.write(pipe, json.dumps(said).encode() + b"\n")

        try:
            for name in names:
                tell(name=name)
                _load(name)
        except BaseException as error:
            tell(name=name, **self._of_error(error))
        else:
            tell(name=name, state="imported")
            os.close(pipe)
            self.run(number)
        finally:
            os._exit(0)

    def _of_error(self, error: BaseException) -> dict[str, Any]:
        return {
            "state": "failed" if isinstance(error, Exception) else "exited",
            "classes": [kind.__name__ for kind in type(error).__mro__],
            "text": traceback.format_exc(),
            "absent": absent_module(error, self.spec["ours"]),
            "is_conditional": is_conditional(error),
        }

    def _watch(self, child: int, pipe: int, name: str) -> dict[str, Any]:
        """Returns what became of a fork's own imports, once it and its forks have ended."""
        said: dict[str, Any] = {"name": name}
        heard = b""
        began = worked = time.monotonic()
        ticks = None
        while "state" not in said:
            is_ready = select.select([pipe], [], [], _POLL)[0]
            data = os.read(pipe, 2**16) if is_ready else b""
            if data:
                *lines, heard = (heard + data).split(b"\n")
                said = json.loads(lines[-1]) if lines else said
                began = worked = time.monotonic()
                continue
            ended, status = os.waitpid(child, os.WNOHANG)
            if ended:
                return {**said, "state": "crashed" if os.WIFSIGNALED(status) else "ended"}
            before, ticks = ticks, _ticks_if_asleep(child)
            if ticks is None or ticks != before:
                worked = time.monotonic()
            # The threads of a process are not in its fork, where a wait for one of them never ends.
            is_stalled = not self.spec["is_alone"] and time.monotonic() - worked > _STALLED_AFTER
            if (is_stalled and not _has_child(child)) or time.monotonic() - began > self.spec["patience"]:
                os.kill(child, signal.SIGKILL)
                said["state"] = "hung"
            elif is_ready:  # it is on its way out, or has closed the pipe
                time.sleep(0.005)
        os.waitpid(child, 0)
        return said


def _status(process: int | str) -> list[str]:
    """Returns the fields after its name, which start with its state and its parent."""
    with contextlib.suppress(OSError), open(f"/proc/{process}/stat") as stream:
        return stream.read().rpartition(")")[2].split()
    return []


def _ticks_if_asleep(process: int) -> list[str] | None:
    status = _status(process)
    return status[11:13] if status[:1] == ["S"] else None


def _has_child(process: int) -> bool:
    return any(_status(os.path.basename(other))[1:2] == [str(process)] for other in glob.glob("/proc/[0-9]*"))
