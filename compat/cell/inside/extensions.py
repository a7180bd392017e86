"""What became of each extension that was started, however its package loaded it.

Many do not bear a second start. `sys.modules` cannot tell: one that is loaded by path may be in it under any name, or
not at all, and stays there if its start fails.
"""

from __future__ import annotations

import importlib
import os
import sys
from importlib.machinery import EXTENSION_SUFFIXES, ExtensionFileLoader
from types import ModuleType
from typing import Any, Callable

_outcomes: dict[str, ModuleType | Exception] = {}
"""Of the last start of each file."""


def watch() -> None:
    for step in ("create_module", "exec_module"):
        setattr(ExtensionFileLoader, step, _watched(getattr(ExtensionFileLoader, step)))


def _watched(step: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def run(loader: ExtensionFileLoader, given: Any) -> Any:
        path = os.path.realpath(loader.path)
        try:
            made = step(loader, given)
        except Exception as error:
            _outcomes[path] = error
            raise
        _outcomes[path] = made or given
        return made

    return run


def failure_of(path: str) -> Exception | None:
    """Returns the error of a file's last start, unless that only says that it has no such module."""
    outcome = _outcomes.get(os.path.realpath(path))
    return outcome if isinstance(outcome, Exception) and "module export function" not in str(outcome) else None


def imported(name: str) -> ModuleType:
    """Imports a module. An extension that its package has started is taken as it is."""
    package, _, last = name.rpartition(".")
    folders = getattr(importlib.import_module(package), "__path__", ()) if package else ()
    paths = (f"{folder}/{last}{suffix}" for folder in folders for suffix in EXTENSION_SUFFIXES)
    for path in map(os.path.realpath, filter(os.path.isfile, paths)):
        outcome = _outcomes.get(path)
        if isinstance(outcome, ModuleType):
            outcome.__spec__.loader.exec_module(outcome)  # type: ignore[union-attr]  # does nothing a second time
            return outcome
        if outcome and os.path.realpath(getattr(sys.modules.get(name), "__file__", None) or "") == path:
            raise outcome
    return importlib.import_module(name)
