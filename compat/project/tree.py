"""A project's source: which files belong to it, its digest, and a clean copy to build in."""

import contextlib
import hashlib
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from pathlib import Path, PurePosixPath

from compat.project import saved
from compat.project.folders import NEVER_SOURCE, OUTPUT_MARKS, walk
from compat.system import cache, git
from compat.system.errors import UsageError
from compat.system.textfile import TextFile

MARKDOWN_MARKERS = "<!-- compat:start -->", "<!-- compat:end -->"
RST_MARKERS = ".. compat:start", ".. compat:end"
"""The lines between which `compat report --update` writes."""
_PAGE = re.compile(r"(?i)\.(md|mdx|markdown|rst|html)$|(^|/)readme[^/]*$")
_SETUPTOOLS_OUTPUT = re.compile(r"(^|/)build/(lib|lib\.[^/]+|temp\.[^/]+|bdist\.[^/]+)/")
_LEFTOVER = re.compile(r"\.(o|pyc|compat-partial)$")
_BUILT_IN_PLACE = re.compile(r"\.(cpython-[^/]+|abi3)\.so$|(^|/)dist/[^/]+\.(whl|tar\.gz)$")


@dataclass(frozen=True)
class Tree:
    """In git: the whole repository, tracked or not, less what is ignored. Elsewhere: the project's folder."""

    root: Path
    files: tuple[str, ...]
    tracked: frozenset[str]
    repositories: tuple[str, ...]
    """The repository and its submodules, as prefixes of `files`."""

    @classmethod
    def of(cls, project: Path) -> "Tree":
        top = git.run(project, "rev-parse", "--show-toplevel")
        root = Path(top.rstrip("\n")).resolve() if top else project
        tracked: set[str] = set()
        repositories: list[str] = []
        # An sdist unpacked somewhere inside another repository is not part of that repository.
        if top and (root == project or git.run(project, "ls-files", "-z")):
            files = list(_repository_files(root, "", tracked, repositories))
        else:
            root, files = project, list(walk(project))
        return cls(root, tuple(sorted(_without_output(files, tracked))), frozenset(tracked), tuple(repositories))

    @cached_property
    def digests(self) -> dict[str, str]:
        return {name: self._digest(self.root / name) for name in self.files}

    def _digest(self, path: Path) -> str:
        if path.is_symlink():
            target = Path(os.path.realpath(path))
            if not target.is_relative_to(self.root) and target.is_dir():
                inside = [name for name in sorted(walk(target)) if (target / name).is_file()]
                return cache.key([(name, cache.file_digest(target / name)) for name in inside])
            if not os.path.isfile(path):
                return os.readlink(path)
        return cache.file_digest(path)

    @cached_property
    def build_key(self) -> str:
        """Changes with anything that a build could see, the version that git describes included."""
        described = self.repositories and git.run(self.root, "describe", "--tags", "--long", "--always")
        executable = [name for name in self.files if os.access(self.root / name, os.X_OK)]
        return cache.key(self.digests, executable, described)

    def left_out(self, tail: str) -> Path | None:
        """Returns a file whose path ends in `tail`, in this tree or beside it, that a copy does not get."""
        if any(f"/{name}".endswith(f"/{tail}") for name in self.files):
            return None
        beside = (self.root.parent / name for name in walk(self.root.parent, depth=2))
        nearby = chain((self.root / name for name in walk(self.root)), islice(beside, 20_000))
        return next((path for path in nearby if str(path).endswith(f"/{tail}")), None)

    def copy_to(self, destination: Path) -> None:
        cache.remove(destination)
        for prefix in self.repositories:
            lend_history(self.root / prefix, destination / prefix)
        for folder in {PurePosixPath(name).parent for name in self.files}:
            (destination / folder).mkdir(parents=True, exist_ok=True)
        for name in self.files:
            _copy(self.root / name, destination / name, {self.root: destination})


def _copy(source: Path, copy: Path, copied: Mapping[Path, Path]) -> None:
    """Copies a file, link or folder. `copied` has the copy of each folder that a link may lead back into.

    A link to anything else is replaced by a copy of that, since a build could write through it.
    """
    if source.is_symlink():
        source = Path(os.path.realpath(source))
        for original, its_copy in copied.items():
            if source.is_relative_to(original):
                copy.symlink_to(os.path.relpath(its_copy / source.relative_to(original), copy.parent))
                return
    if source.is_file():
        shutil.copyfile(source, copy)
        copy.chmod(source.stat().st_mode | 0o200)
    elif source.is_dir():
        copy.mkdir()
        for child in source.iterdir():
            # A link to a folder above the project or the cache would otherwise be copied into itself.
            if child.name != ".git" and not copy.is_relative_to(child):
                _copy(child, copy / child.name, {**copied, source: copy})
    else:
        copy.symlink_to(source)


def source_digest(matrix: Path, trees: Iterable[Tree], results: Sequence[Path] = ()) -> str:
    """Returns a name for the source that a result speaks about, the same on every machine.

    What compat's own output adds must not outdate its results. So these are left out: untracked reports at the top of
    a tree or beside the matrix, the untracked files and folders in `results`, and the support table in a page.
    """
    digest = hashlib.sha256(matrix.read_bytes() if matrix.is_file() else b"")
    for tree in trees:
        left_out = _output_in(tree, matrix, results)
        for name, content in tree.digests.items():
            if name in left_out:
                continue
            if _PAGE.search(name):
                content = _digest_around_table(tree.root / name) or content
            digest.update(os.fsencode(f"{name}\0{content}\0"))
    return f"sha256:{digest.hexdigest()}"


def _output_in(tree: Tree, matrix: Path, results: Sequence[Path]) -> set[str]:
    untracked = {tree.root / name: name for name in tree.files if name not in tree.tracked}
    found = {path for path in untracked if any(map(path.is_relative_to, results))}
    at_top = [path for path in untracked if path.parent in (tree.root, matrix.parent) and path not in found]
    if at_top:
        found |= saved.outputs(matrix, {tree.root / name for name in tree.files}, at_top)
    return {untracked[path] for path in found}


def table_in(page: str, markers: tuple[str, str]) -> re.Match[str] | None:
    first, last = map(re.escape, markers)
    return re.search(f"(?s){first}(?P<table>.*?){last}", page)


def _digest_around_table(page: Path) -> str | None:
    """Blank lines do not count either, since the markers come with some."""
    with contextlib.suppress(UsageError):
        text = TextFile.read(page).raw
        for markers in (MARKDOWN_MARKERS, RST_MARKERS):
            if found := table_in(text, markers):
                text = text[: found.start()] + text[found.end() :]
        return cache.key([line for line in text.splitlines() if line.strip()])
    return None


def digest_of(matrix: Path, projects: Iterable[Path], results: Sequence[Path] = ()) -> str:
    return source_digest(matrix, {tree.root: tree for tree in map(Tree.of, projects)}.values(), results)


def _repository_files(root: Path, prefix: str, tracked: set[str], repositories: list[str]) -> Iterator[str]:
    repositories.append(prefix)
    known = set((git.run(root / prefix, "ls-files", "-z") or "").split("\0"))
    others = (git.run(root / prefix, "ls-files", "-z", "--others", "--exclude-standard") or "").split("\0")
    tracked.update(prefix + name for name in known)
    for name in sorted({*known, *others} - {""}):
        path = root / prefix / name
        if path.is_symlink() or path.is_file():
            yield prefix + name
        elif (path / ".git").exists():
            yield from _repository_files(root, f"{prefix}{name.rstrip('/')}/", tracked, repositories)


def _without_output(files: list[str], tracked: set[str]) -> Iterator[str]:
    outputs = set()
    for name in files:
        folder, _, base = name.rpartition("/")
        if folder and base in OUTPUT_MARKS:
            outputs.add(folder + "/")
    prefixes = tuple(outputs)
    for name in files:
        if name.startswith(prefixes) or _LEFTOVER.search(name):
            continue
        # `build/lib/` can be a folder of real sources; setuptools' other folder names cannot.
        if (found := _SETUPTOOLS_OUTPUT.search(name)) and (found[2] != "lib" or name not in tracked):
            continue
        if name in tracked or not (_BUILT_IN_PLACE.search(name) or NEVER_SOURCE.intersection(name.split("/"))):
            yield name


def lend_history(repository: Path, copy: Path) -> None:
    """Gives the copy a git folder of its own, so that `git describe` works and writes nothing of the user's."""
    copy.parent.mkdir(parents=True, exist_ok=True)
    if git.run(repository, "clone", "--quiet", "--shared", "--no-checkout", "--template=", ".", copy) is None:
        return
    if index := git.run(repository, "rev-parse", "--git-path", "index"):
        original = repository / index.rstrip("\n")
        for path in (original, *original.parent.glob("sharedindex.*")):
            if path.is_file():
                shutil.copyfile(path, copy / ".git" / path.name)
