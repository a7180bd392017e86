"""Installed in a cell's environment, and started by a .pth file in each of its Python processes.

A check that puts the source tree on its path, as pytest does, must still get the installed package:
the tree's copy has no extension, and may fall back to pure Python.
"""

from __future__ import annotations

import atexit
import os
import sys
from importlib.machinery import ModuleSpec, PathFinder


class Guard:
    def __init__(self, own: list[str], patches: list[str]) -> None:
        self.own = own
        self.patches = [patch.rpartition(".") for patch in patches]

    def find_spec(self, name: str, path: list[str] | None = None, target: object = None) -> ModuleSpec | None:
        if name == "_pytest" and os.environ.get("COMPAT_TESTS"):
            # Only now, since a pytest of another environment could not import it.
            os.environ["PYTEST_PLUGINS"] = ",".join(filter(None, [os.environ.get("PYTEST_PLUGINS"), "_compat_pytest"]))
        if name in self.own:
            return PathFinder.find_spec(name, [os.path.dirname(__file__)])
        attributes = [attribute for module, _, attribute in self.patches if module == name]
        spec = PathFinder.find_spec(name, path) if attributes else None
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def patched(module: object) -> None:
                execute(module)  # type: ignore[arg-type]
                for attribute in attributes:
                    setattr(module, attribute, None)

            spec.loader.exec_module = patched  # type: ignore[method-assign]
        return spec


def _note_uncaught(path: str) -> None:
    """Notes the exception that ended this process. In a log, one that was caught and printed looks the same."""
    error = getattr(sys, "last_value", None)
    if error is not None:
        with open(path, "a", encoding="utf-8", errors="replace") as stream:
            stream.write(f"{type(error).__name__}: {error}".partition("\n")[0] + "\n")


if os.environ.get("COMPAT_UNCAUGHT"):
    atexit.register(_note_uncaught, os.environ["COMPAT_UNCAUGHT"])
_GUARD = Guard(os.environ.get("COMPAT_OWN", "").split(), os.environ.get("COMPAT_UNSET", "").split())
if _GUARD.own or _GUARD.patches or os.environ.get("COMPAT_TESTS"):
    sys.meta_path.insert(0, _GUARD)  # type: ignore[arg-type]
