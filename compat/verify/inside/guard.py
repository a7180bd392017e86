"""Installed in a cell's environment, and started by a .pth file in each of its Python processes.

A check that puts the source tree on its path, as pytest does, must still get the installed package:
the tree's copy has no extension, and may fall back to pure Python.
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder


class Guard:
    def __init__(self, own: list[str], patches: list[str]) -> None:
        self.own = own
        self.patches = [patch.rpartition(".") for patch in patches]

    def find_spec(self, name: str, path: list[str] | None = None, target: object = None) -> ModuleSpec | None:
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


_GUARD = Guard(os.environ.get("COMPAT_OWN", "").split(), os.environ.get("COMPAT_UNSET", "").split())
if _GUARD.own or _GUARD.patches:
    sys.meta_path.insert(0, _GUARD)  # type: ignore[arg-type]
