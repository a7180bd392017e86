"""probe.py SPEC OUTCOME: imports a project, loads its binaries, and then has the framework compute.

OUTCOME is written only then, so that a process which ends early, even with status 0, does not pass.
After that it imports the wheel's other modules, and notes what became of each in OUTCOME.modules.
"""

from __future__ import annotations

import ctypes
import faulthandler
import importlib
import importlib.util
import json
import os
import sys
import traceback
from typing import Any


def _absent_package(error: BaseException | None, ours: list[str]) -> str | None:
    """Returns the third-party package whose absence is behind `error`."""
    while error is not None:
        name = getattr(error, "name", None) if isinstance(error, ModuleNotFoundError) else None
        if name and "." not in name and name not in ours:
            return str(name)
        # An error raised while handling another counts only if it is that one's translation.
        if not error.__cause__ and type(error) is ImportError and not error.name:
            error = error.__context__
        else:
            error = error.__cause__
    return None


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


def main(spec: dict[str, Any]) -> dict[str, Any]:
    if spec["framework"]:
        importlib.import_module(spec["framework"])
    imported, absent = [], {}
    libraries = list(spec["libraries"])
    for name, optional, binary in spec["imports"]:
        print(f"compat: import {name}", flush=True)  # noqa: T201
        try:
            module = importlib.import_module(name)
        except Exception as error:
            package = _absent_package(error, spec["ours"]) if optional else None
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
    _load_all(libraries)
    exec(spec["computes"], {})
    return {"imported": imported, "absent": absent}


def sweep(spec: dict[str, Any], path: str) -> None:
    """Notes each module before and after its import, so that one which ends the process is known."""

    def note(**entry: object) -> None:
        with open(path, "a") as stream:
            stream.write(json.dumps(entry) + "\n")

    failed: list[str] = []
    sys.argv[1:] = []
    for name in spec["modules"]:
        if name.startswith(tuple(f"{package}." for package in failed)):
            continue
        note(module=name, state="started")
        faulthandler.dump_traceback_later(spec["patience"], exit=True, file=sys.__stderr__ or 2)
        try:
            importlib.import_module(name)
        except BaseException as error:
            failed.append(name)
            package = _absent_package(error, spec["ours"])
            if package:
                note(module=name, state="absent", text=package)
            elif isinstance(error, Exception):
                note(module=name, state="failed", text=traceback.format_exc())
            else:
                note(module=name, state="exited")
        else:
            note(module=name, state="imported")


if __name__ == "__main__":
    del sys.path[0]
    with open(sys.argv[1]) as given:
        specification = json.load(given)
    outcome = main(specification)
    with open(sys.argv[2], "w") as stream:
        json.dump(outcome, stream)
    sweep(specification, f"{sys.argv[2]}.modules")
