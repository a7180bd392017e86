"""What a job needs of the repository, and whether a change concerns a matrix at all."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from compat.matrix import bounds
from compat.matrix.config import Matrix
from compat.project.declared.discover import MANIFESTS
from compat.project.own import OwnFiles
from compat.system import git
from compat.system.errors import UsageError, did_you_mean
from compat.system.paths import relative

TO_THE_BASE = 100
"""How many commits a job fetches, so that it has the one that a change starts from."""
_BUILD_FILE = re.compile(
    r"(^|/)(pyproject\.toml|setup\.(py|cfg)|CMakeLists\.txt|meson\.build|\w*(version|build)\w*(/\w+)?\.py)$"
)
_USES_HISTORY = re.compile(
    rb"""setuptools[-_](scm|git)|hatch[-_]vcs|vcs[-_]version|version(eer|ingit)|dunamai|dynamic-versioning|\bpbr\b|["'](scm|vcs)["']"""
    rb"""|(?i:\bgit)\w*\W{1,8}(describe|rev-list|log|tag)\b"""
)


def repository_of(matrix: Matrix) -> Path:
    return next((folder for folder in (matrix.root, *matrix.root.parents) if (folder / ".git").exists()), matrix.root)


def commit_of(matrix: Matrix) -> str | None:
    found = git.run(matrix.root, "rev-parse", "--verify", "--quiet", "HEAD")
    return found.strip() if found else None


def submodules_of(matrix: Matrix) -> dict[str, str]:
    """Returns the name of each of the repository's submodules, by its path."""
    top = repository_of(matrix)
    if not (top / ".gitmodules").is_file():
        return {}
    listed = git.run(top, "config", "-z", "--file", ".gitmodules", "--get-regexp", r"^submodule\..*\.path$") or ""
    return {path: name for name, path in re.findall(r"submodule\.([^\n]*)\.path\n([^\0]*)\0", listed)}


@dataclass(frozen=True)
class Checkout:
    """What a cell's job fetches."""

    depth: int
    submodules: tuple[str, ...]
    unused: tuple[str, ...]
    """The names of the other submodules."""

    @classmethod
    def of(cls, matrix: Matrix) -> "Checkout":
        known, ci = submodules_of(matrix), matrix.ci
        wanted = tuple(known) if ci.submodules is None else tuple(path.rstrip("/") for path in ci.submodules)
        for path in wanted:
            if path not in known:
                raise UsageError(
                    f'{matrix.path.name}: ci.submodules: .gitmodules has no "{path}"{did_you_mean(path, known)}'
                )
        depth = max(ci.depth or 0, TO_THE_BASE)
        if ci.depth == 0 or (ci.depth is None and any(map(_uses_history, matrix.projects))):
            depth = 0
        return cls(depth, wanted, tuple(name for path, name in known.items() if path not in wanted))


def _uses_history(project: Path) -> bool:
    files = (project / name for name in OwnFiles(project).files if name.count("/") <= 2 and _BUILD_FILE.search(name))
    return any(path.is_file() and _USES_HISTORY.search(path.read_bytes()) for path in files)


def is_untouched(matrix: Matrix, base: str) -> bool:
    """Returns whether no file that `paths` names has changed since the commit. False if git cannot tell."""
    top = repository_of(matrix)
    if not (matrix.ci.paths and re.fullmatch(r"\w[\w^~]*", base)):
        return False
    changed = git.run(top, "diff", "--name-only", "--no-renames", "--ignore-submodules=none", "-z", base, "HEAD", "--")
    if changed is None:
        return False
    names = set(filter(None, changed.split("\0")))
    is_pipeline = any(re.match(r"\.github/workflows/compat|\.gitlab(-ci\.yml|/compat)", name) for name in names)
    sources = filter(None, (bounds.bound(matrix, name).source for name in matrix.frameworks))
    manifests = (project / name for project in matrix.projects for name in MANIFESTS)
    deciding = {relative(path, top) for path in (matrix.path, *manifests, *(source.path for source in sources))}
    return not (is_pipeline or deciding & names or any(_is_named(name, matrix.ci.paths) for name in names))


def _is_named(name: str, globs: Sequence[str]) -> bool:
    """The last glob that matches decides. A list that starts with an exclusion names all other files."""
    for glob in reversed(globs):
        plain = glob.removeprefix("!").removeprefix("./").rstrip("/")
        if any(fnmatchcase(name, form) for form in (plain, f"{plain}/*", plain.replace("**/", ""))):
            return not glob.startswith("!")
    return globs[0].startswith("!")
