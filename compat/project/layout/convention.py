"""The modules of a project whose build does not say which it ships: all that it may."""

import posixpath
from collections.abc import Collection
from pathlib import Path

from compat.project import folders, names
from compat.project.layout.modules import Modules, dotted, import_name

_IMPORT_ROOTS = ("src", "python", "lib")


def modules(project: Path, distribution: str) -> Modules:
    outermost: dict[str, str] = {}
    """For each folder in a package, the folder of the outermost one."""

    def may_ship(folder: str, inside: Collection[str]) -> bool:
        parent, name = posixpath.split(folder)
        if name.startswith(".") or folders.is_a_project(project / folder, inside):
            return False
        if parent in outermost:
            outermost[folder] = outermost[parent]
            return True
        if ".git" in inside or names.is_foreign(name):
            return False
        is_named_after_it = parent in ("", *_IMPORT_ROOTS) and name.lower() == import_name(distribution)
        if "__init__.py" in inside or is_named_after_it:
            outermost[folder] = folder
            return True
        return not names.is_beside(name) and not names.is_tooling(folder)

    found = {}
    for file in folders.walk(project, enter=may_ship):
        if not file.endswith(".py"):
            continue
        folder, name = posixpath.split(file)
        if folder in outermost:
            base = posixpath.dirname(outermost[folder])
        elif names.is_showcase(name):
            continue
        else:
            top = folder.partition("/")[0]
            base = top if top in _IMPORT_ROOTS else ""
        found[file] = dotted(file.removeprefix(f"{base}/"))
    return found
