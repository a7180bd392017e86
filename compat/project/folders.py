"""Lists the files in a folder, without what tools have left there."""

import os
import re
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

NEVER_SOURCE = {
    *(".git", ".hg", ".compat", ".nox", ".tox", ".eggs", "__pycache__", "node_modules", "_skbuild"),
    *(".mypy_cache", ".ruff_cache", ".pytest_cache", ".hypothesis", ".gitlab-ci-local"),
}
OUTPUT_MARKS = {"pyvenv.cfg", "conda-meta", "CMakeCache.txt", "meson-private", "CACHEDIR.TAG"}
"""A folder that holds one of these is an environment, a build's output or a cache."""
_PROJECT_MARKS = {"pyproject.toml": rb"(?m)^\[(project|tool\.poetry)\]", "setup.py": rb"\bsetup\("}

Enter = Callable[[str, Collection[str]], bool]
"""Whether to go into a folder, given its relative path and the names in it."""


def walk(root: Path, *, enter: Enter | None = None, depth: int = 1000) -> Iterator[str]:
    """Yields the relative paths of files and links. A folder comes before those inside it."""
    pending = [("", 0)]
    while pending:
        prefix, level = pending.pop()
        try:
            with os.scandir(root / prefix) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except (OSError, ValueError):
            continue
        names = {entry.name for entry in entries}
        if prefix and names & OUTPUT_MARKS:
            continue
        if prefix and enter and not enter(prefix.removesuffix("/"), names):
            continue
        for entry in entries:
            if entry.name in NEVER_SOURCE:
                continue
            if entry.is_dir(follow_symlinks=False):
                if level < depth:
                    pending.append((f"{prefix}{entry.name}/", level + 1))
            elif entry.is_symlink() or entry.is_file():
                yield prefix + entry.name


def names_in(folder: Path) -> list[str]:
    """Returns none for what is no readable folder."""
    try:
        return sorted(os.listdir(folder))
    except (OSError, ValueError):
        return []


def is_a_project(folder: Path, names: Collection[str]) -> bool:
    """Returns False for a package, where setup.py is just a module, and for a pyproject.toml that only sets tools."""
    if "__init__.py" in names:
        return False
    return any(re.search(mark, content(folder / name)) for name, mark in _PROJECT_MARKS.items() if name in names)


def content(path: Path) -> bytes:
    """Returns nothing for what is no readable file, such as a link that leads nowhere."""
    try:
        return path.read_bytes() if path.is_file() else b""
    except OSError:
        return b""
