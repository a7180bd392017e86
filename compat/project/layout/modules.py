"""The modules at a path that a build's configuration names, and the values of such a configuration."""

import posixpath
import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from compat.project import folders

Modules = dict[str, str]
"""The dotted name of the module in each Python file, by the file's path from the project's folder."""


def dotted(path: str) -> str:
    return path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def import_name(distribution: str) -> str:
    return re.sub(r"[-_.]+", "_", distribution).lower()


def at(project: Path, path: str, name: str) -> Modules:
    """Returns the module, or all those of the package, that is at `path` and is imported as `name`.

    With no name, the folder holds top-level modules, as `src` does.
    """
    path = posixpath.normpath(path)
    if posixpath.isabs(path):
        return {}
    if name and not (project / path).is_dir():
        file = path.removesuffix(".py") + ".py"
        return {file: name} if (project / file).is_file() else {}

    def is_its_own(folder: str, names: Collection[str]) -> bool:
        is_hidden = posixpath.basename(folder).startswith(".")
        return not is_hidden and not folders.is_a_project(project / path / folder, names)

    found = {}
    for file in folders.walk(project / path, enter=is_its_own):
        if file.endswith(".py"):
            found[posixpath.normpath(f"{path}/{file}")] = dotted(posixpath.join(name, file))
        elif _is_a_linked_package(project / path / file):
            found |= at(project, f"{path}/{file}", dotted(posixpath.join(name, file)))
    return found


def _is_a_linked_package(path: Path) -> bool:
    """Returns whether it is a link to a package, and does not lead round to a folder that the path has been in."""
    if not path.is_symlink() or not (path / "__init__.py").is_file():
        return False
    return not any(parent.resolve().is_relative_to(path.resolve()) for parent in path.parents)


def under(project: Path, base: str, glob: str) -> Modules:
    """Returns the modules that a path or a glob names, from the folder `base` in which imports start."""
    parts: list[str] = []
    for part in PurePosixPath(glob.lstrip("/")).parts:
        if re.search(r"[*?[{]", part):
            break
        parts.append(part)
    path = "/".join(parts)
    return at(project, posixpath.join(base, path), dotted(path))


def without(modules: Modules, globs: Sequence[str]) -> Modules:
    """Returns those that no glob of .gitignore's kind matches. In doubt a module stays, as after any `!`."""
    if any(glob.startswith("!") for glob in globs):
        return modules
    dropped = matching(modules, globs)
    return {file: name for file, name in modules.items() if file not in dropped}


def matching(modules: Modules, globs: Sequence[str]) -> Modules:
    """Returns those that a glob of .gitignore's kind matches."""
    return {file: name for file, name in modules.items() if any(_matches(file, glob) for glob in globs)}


def _matches(file: str, glob: str) -> bool:
    pattern = glob.removesuffix("/**").rstrip("/")
    if pattern.startswith(("**/", "/**/")):
        pattern = pattern.lstrip("/").removeprefix("**/")
    elif "/" in pattern:
        pattern = "/" + pattern.lstrip("/")
    literal = re.split(r"[*?[]", pattern)[0].rpartition("/")[2]
    if literal not in file or not PurePosixPath(pattern).name:
        return False
    path = PurePosixPath("/", file)
    is_for_folders = glob.endswith(("/", "/**"))
    if not is_for_folders and path.match(pattern):
        return True
    return any(folder.match(pattern) for folder in path.parents)


def table(value: object, *keys: str) -> Mapping[str, Any]:
    """Returns the table at these keys, or an empty one if something else is there."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def strings(value: object) -> list[str]:
    """Returns a string, or all those in a list or among a table's values."""
    if isinstance(value, str):
        return [value]
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return [text for item in value for text in strings(item)]
    return []


def string(value: object, default: str) -> str:
    return value if isinstance(value, str) else default
