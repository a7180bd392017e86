"""The commit that a change starts from, and a copy of the repository as it was then."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from compat.project import folders, names, tree
from compat.project.declared import discover
from compat.system import cache, git
from compat.system.errors import Unavailable, UsageError

_DEEPEN = "Run `git fetch --unshallow`, or check out with `fetch-depth: 0` on GitHub or `GIT_DEPTH: 0` on GitLab."
# With any of these on, reading another commit would leave files out, or write to the user's repository.
_PLAIN = (
    *("-c", "core.sparseCheckout=false", "-c", "core.splitIndex=false", "-c", "core.fsmonitor=false"),
    *("-c", "submodule.recurse=false", "-c", f"core.hooksPath={os.devnull}"),
)
_LINK, _SUBMODULE = "120000", "160000"
_SOURCES = (".py", *names.NATIVE_SOURCES, *names.HEADERS)


@dataclass(frozen=True)
class Base:
    top: Path
    """The user's repository."""
    commit: str

    @classmethod
    def of(cls, folder: Path, ref: str) -> "Base":
        """Returns the merge base of HEAD and `ref`."""
        said = f"--base {ref}"
        found = git.run(folder, "rev-parse", "--show-toplevel")
        if not found:
            raise UsageError(f"{said}: git finds no repository at {folder}. Run it in a clone, with git installed.")
        top = Path(found.rstrip("\n")).resolve()
        is_shallow = git.run(top, "rev-parse", "--is-shallow-repository") == "true\n"
        named = git.run(top, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")
        if not named:
            remedy = "Check its spelling, or fetch it: `git fetch origin main:refs/remotes/origin/main`."
            if is_shallow:
                remedy += f" This clone is shallow too. {_DEEPEN}"
            raise UsageError(f"{said}: git knows no such commit. {remedy}")
        # The files of a merge that is not yet committed descend from both its sides.
        merging = (git.run(top, "rev-parse", "--verify", "--quiet", "MERGE_HEAD") or "").split()
        common = git.run(top, "merge-base", named.strip(), "HEAD", *merging)
        if not common and is_shallow:
            raise UsageError(f"{said}: this clone is too shallow to show where the change starts. {_DEEPEN}")
        if not common:
            raise UsageError(f"{said}: it has no commit in common with HEAD. Name the branch that the change is for.")
        return cls(top, common.strip())

    @contextlib.contextmanager
    def room(self) -> Iterator[Path]:
        """Yields a path for the copy, in a folder that is removed afterwards."""
        folder = Path(tempfile.mkdtemp(prefix="base-", dir=cache.area("work")))
        try:
            yield folder / "tree" / self.top.name
        finally:
            cache.remove(folder)

    def copy_to_read(self, copy: Path) -> None:
        """Writes the commit's files, and the generated sources that git ignores, which are no part of a change."""
        _export(self.top, self.commit, copy)
        for name in self._ignored_sources():
            if not os.path.lexists(copy / name) and (self.top / name).is_file():
                with contextlib.suppress(OSError):  # the commit has a file where its folder is now
                    (copy / name).parent.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(self.top / name, copy / name)

    def copy_to_build(self, copy: Path) -> None:
        """Writes the commit's files, with the history from which a build may take its version."""
        _lend_history(self.top, self.commit, copy)
        _export(self.top, self.commit, copy)

    def _ignored_sources(self) -> Iterator[str]:
        listed = git.run(self.top, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
        for name in filter(None, (listed or "").split("\0")):
            path = self.top / name
            files = [name]
            if name.endswith("/") and (path.parent / "__init__.py").is_file():
                files = [name + inside for inside in folders.walk(path)]
            yield from (file for file in files if file.endswith(_SOURCES))


def _lend_history(repository: Path, commit: str, copy: Path) -> None:
    tree.lend_history(repository, copy)
    if (copy / ".git").is_dir():  # or git would go on to a repository that the cache lies in
        git.run(copy, *_PLAIN, "update-ref", "--no-deref", "HEAD", commit)
        git.run(copy, *_PLAIN, "read-tree", commit)


def _export(repository: Path, commit: str, copy: Path) -> None:
    copy.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        index = Path(scratch, "index")
        if git.run(repository, *_PLAIN, "read-tree", commit, index=index) is None:
            raise Unavailable("no-base", f"git cannot read the commit {commit[:10]}", _DEEPEN)
        written = git.run(repository, *_PLAIN, "checkout-index", "--all", "--force", f"--prefix={copy}/", index=index)
    entries = _entries(repository, commit)
    if written is None:
        _make_up_for_absent_files(repository, entries, copy)
    for name, (mode, _, its_commit) in entries.items():
        if mode == _LINK and (copy / name).is_symlink():
            _point_as_it_did(name, repository, copy)
        if mode == _SUBMODULE:
            _export_submodule(repository / name, its_commit, copy / name)


def _point_as_it_did(link: str, repository: Path, copy: Path) -> None:
    """Has a link lead into the copy if it led into the repository, and else to the same place as before."""
    target = Path(os.path.normpath((repository / link).parent / os.readlink(copy / link)))
    if target.is_relative_to(repository):
        target = Path(os.path.relpath(copy / target.relative_to(repository), (copy / link).parent))
    (copy / link).unlink()
    (copy / link).symlink_to(target)


def _entries(repository: Path, commit: str) -> dict[str, list[str]]:
    """Returns the mode, kind and hash of each file."""
    listed = git.run(repository, "ls-tree", "-r", "-z", commit) or ""
    parts = (entry.partition("\t") for entry in listed.split("\0") if entry)
    return {name: about.split() for about, _, name in parts}


def _make_up_for_absent_files(repository: Path, entries: Mapping[str, list[str]], copy: Path) -> None:
    """A partial clone lacks some files, large ones as a rule, and may have no way to fetch them."""
    today = _entries(repository, "HEAD")
    for name, about in entries.items():
        if about[0] == _SUBMODULE or os.path.lexists(copy / name):
            continue
        if today.get(name) != about and (name.endswith(_SOURCES) or discover.may_declare(name)):
            raise Unavailable("no-base", f"git cannot write {name} as it was", "Fetch it, or clone without a filter.")
        if today.get(name) == about and (repository / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(repository / name, copy / name)


def _export_submodule(submodule: Path, commit: str, copy: Path) -> None:
    """Leaves one empty that the user has not fetched. What it would have excused then counts as new."""
    if (submodule / ".git").exists() and git.run(submodule, "cat-file", "-e", commit) is not None:
        _lend_history(submodule, commit, copy)
        _export(submodule, commit, copy)
