"""probe.py SPEC OUTCOME: imports a project, loads its binaries, and then has the framework compute.

OUTCOME says that it is done only then, so that a process which ends early, even with status 0, does not pass.
After that, a fork from before the first import sweeps the wheel's modules, and writes OUTCOME.modules.
"""

from __future__ import annotations

import ctypes
import importlib
import json
import os
import sys
from typing import Any, Callable

import extensions  # type: ignore[import-not-found]
import sweep  # type: ignore[import-not-found]


def _load_all(paths: list[str]) -> None:
    """One library may need another to be loaded first."""
    while paths:
        errors = {}
        for path in paths:
            try:
                ctypes.CDLL(path, ctypes.RTLD_GLOBAL if len(paths) > 1 else ctypes.RTLD_LOCAL)
            except OSError as error:
                errors[path] = error
        if len(errors) == len(paths):
            raise errors[paths[0]]
        paths = list(errors)


def load(spec: dict[str, Any]) -> dict[str, Any]:
    imported, absent = [], {}
    libraries = list(spec["libraries"])
    for name, optional, binary in spec["imports"]:
        print(f"compat: import {name}", flush=True)  # noqa: T201
        try:
            module = extensions.imported(name)
        except Exception as error:
            package = sweep.absent_module(error, spec["ours"]) if optional else None
            if not package:
                raise
            absent[name] = package
            if binary:
                libraries.append(binary)
            continue
        imported.append(name)
        # A package can put a fallback under its extension's name.
        if binary and os.path.realpath(getattr(module, "__file__", None) or "") != os.path.realpath(binary):
            libraries.append(binary)
    for failure in filter(None, map(extensions.failure_of, spec["libraries"])):
        if not sweep.absent_module(failure, spec["ours"]):
            raise failure
    _load_all(libraries)
    exec(spec["computes"], {})
    return {"is_done": True, "imported": imported, "absent": absent}


def fork_for_later(work: Callable[[], None]) -> Callable[[], None]:
    """Returns what has a copy of this process, as it is now, do the work."""
    reading, writing = os.pipe()
    child = os.fork()
    if not child:
        try:
            os.close(writing)
            if os.read(reading, 1):
                work()
        finally:
            os._exit(0)

    def run() -> None:
        os.write(writing, b"!")
        os.waitpid(child, 0)

    return run


def main(spec: dict[str, Any], path: str) -> None:
    if spec["framework"] and not spec["is_alone"]:
        importlib.import_module(spec["framework"])
    extensions.watch()
    run_sweep = fork_for_later(sweep.Sweep(spec, f"{path}.modules").run)
    outcome = {}
    try:
        outcome = load(spec)
    except Exception as error:
        outcome = {"is_conditional": sweep.is_conditional(error)}
        raise
    finally:
        with open(path, "w") as stream:
            json.dump(outcome, stream)
    run_sweep()


if __name__ == "__main__":
    del sys.path[0], sys.modules["sweep"], sys.modules["extensions"]
    _, given, outcome_path = sys.argv
    del sys.argv[1:]
    with open(given) as specification:
        main(json.load(specification), outcome_path)
