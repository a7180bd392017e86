"""The modules of a project whose build does not say which it ships: all that it may."""

import posixpath
from collections.abc import Collection
from pathlib import Path

from compat.project import folders, names
from compat.project.layout.modules import Modules, dotted, import_name

_IMPORT_ROOTS = ("src/", "python/", "lib/")


def modules(project: Path, distribution: str) -> Modules:
    bases: dict[str, str] = {}
    """For each folder in a package, the start of its path that is no part of a module's name."""

    def may_ship(folder: str, inside: Collection[str]) -> bool:
        parent, name = posixpath.split(folder)
        if name.startswith(".") or folders.is_a_project(project / folder, inside):
            return False
        if parent in bases:
            bases[folder] = bases[parent]
            return True
        if ".git" in inside or names.is_foreign(name):
            return False
        base = _import_root(folder)
        if import_name(dotted(folder.removeprefix(base))) == import_name(distribution):
            bases[folder] = base
            return True
        if "__init__.py" in inside:
            bases[folder] = f"{parent}/"
            return True
        return not names.is_beside(name) and not names.is_tooling(folder)

    found = {}
    for file in folders.walk(project, enter=may_ship):
        if not file.endswith(".py"):
            continue
        folder, name = posixpath.split(file)
        if folder in bases:
            found[file] = dotted(file.removeprefix(bases[folder]))
        elif not names.is_showcase(name):
            found[file] = dotted(file.removeprefix(_import_root(file)))
    return found


def _import_root(path: str) -> str:
    return next((root for root in _IMPORT_ROOTS if path.startswith(root)), "")
