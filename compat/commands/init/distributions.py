"""Repositories that hold several distributions, each of which needs a matrix of its own."""

import os
import re
import shlex
from pathlib import Path

from compat import frameworks
from compat.matrix import bounds
from compat.project import folders
from compat.project.declared.discover import MANIFESTS
from compat.project.own import OwnFiles
from compat.system.errors import UsageError


def _uses_a_framework(project: Path) -> bool:
    bare = bounds.bare_matrix(project, list(frameworks.KNOWN))
    try:
        return any(not d.nested for name in bare.frameworks for d in bounds.declarations(bare, name))
    except UsageError:
        return False


def inside(root: Path) -> list[str]:
    """Returns the folders of the distributions below `root` that declare torch or jax."""
    return [folder for folder in OwnFiles(root).nested if _uses_a_framework(root / folder)]


def how_to_cover(root: Path) -> list[str]:
    """Returns lines that say so for each distribution below `root`."""
    paths = [os.path.relpath(root / folder / "matrix.toml") for folder in inside(root)]
    if not paths:
        return []
    return [
        "Each distribution below this folder needs a matrix of its own:",
        *(f"  compat init --matrix {shlex.quote(path)}" for path in paths),
        "A noxfile here can hold the sessions of all:",
        *(f"  compat.register_sessions({path!r})" for path in paths),
    ]


def advice_at_bare_root(root: Path) -> list[str]:
    """Returns `how_to_cover` if `root` has nothing to build itself."""
    is_built = folders.is_a_project(root, MANIFESTS) or (root / "setup.py").is_file()
    has_backend = (root / "pyproject.toml").is_file() and b"build-system" in (root / "pyproject.toml").read_bytes()
    return [] if is_built or has_backend else how_to_cover(root)


def name_among_others(project: Path) -> str | None:
    """Returns a name for its matrix if the project is one of several that its repository has."""
    top = next((folder for folder in (project, *project.parents) if (folder / ".git").exists()), Path.cwd())
    if top == project or not project.is_relative_to(top):
        return None
    folder, all_of_them = project.relative_to(top).as_posix(), inside(top)
    if folder not in all_of_them or (len(all_of_them) < 2 and not _uses_a_framework(top)):
        return None
    return re.sub(r"[^A-Za-z0-9]+", "-", folder).strip("-") or None
