"""Takes the place of a framework's `__init__.py` in a rehearsal, where its native libraries are absent.

The build gets the release's own build helper and a few facts. Any other question, even `hasattr`, ends the process
and leaves a mark: an invented answer could steer the build to a failure that the real release would not have.
The release's other files are there by name only, as links to one blank file.
"""

from __future__ import annotations

import importlib
import os
import re
import sys
from glob import escape, glob
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, NoReturn

PACKAGE = os.path.dirname(os.path.abspath(__file__))
_READS = ("open", "ctypes.dlopen", "os.system", "subprocess.Popen")


def give_up(question: str) -> NoReturn:
    with open(os.path.join(PACKAGE, "..", "unanswered"), "w") as mark:
        mark.write(question)
    os._exit(1)


def _is_whole(path: str) -> bool:
    return os.path.isfile(path) and not os.path.samefile(path, os.path.join(PACKAGE, "..", "blank"))


def _watch(event: str, arguments: tuple[object, ...]) -> None:
    if event in _READS:
        for name in re.findall(rf"{re.escape(PACKAGE)}/([\w./+-]+)", str(arguments[:2])):
            path = os.path.join(PACKAGE, name)
            if os.path.isfile(path) and not _is_whole(path):
                give_up(name)


class Finder:
    def __init__(self, root: str, facts: dict[str, dict[str, str]]) -> None:
        self.root = root
        self.facts = facts

    def find_spec(self, name: str, path: list[str] | None = None, target: object = None) -> ModuleSpec | None:
        stem = os.path.join(PACKAGE, *name.split(".")[1:])
        if not name.startswith(f"{self.root}.") or any(map(_is_whole, [f"{stem}.py", f"{stem}/__init__.py"])):
            return None
        if name not in self.facts or not (os.path.isdir(stem) or glob(f"{escape(stem)}.*")):
            give_up(name)
        spec = ModuleSpec(name, self, origin=f"{stem}/__init__.py")  # type: ignore[arg-type]
        spec.submodule_search_locations, spec.has_location = [stem], True
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        facts = self.facts[module.__name__]

        def look_up(name: str) -> Any:
            if name in facts:
                return eval(facts[name], {self.root: sys.modules[self.root], "os": os, "give_up": give_up})
            return importlib.import_module(f"{module.__name__}.{name}")

        vars(module).update(__getattr__=look_up, __dir__=lambda: give_up(f"dir({module.__name__})"))


def stand_in(root: str, facts: dict[str, dict[str, str]]) -> None:
    """`facts` has, for each module that is made up, the Python that gives each of its attributes."""
    sys.addaudithook(_watch)
    finder = Finder(root, facts)
    sys.meta_path.insert(0, finder)  # type: ignore[arg-type]
    finder.exec_module(sys.modules[root])
