"""Copies of the dependencies that are folders. uv builds such a one in place, and then goes by its manifest alone."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from compat.cell.subject import Subject
from compat.index.routes import Route
from compat.index.sources import local_path
from compat.project.folders import walk
from compat.project.package import Package
from compat.project.tree import Tree
from compat.system import cache, uv_config


class Folders:
    """The copies lie as the originals do, so that one can name another by a relative path."""

    def __init__(self, copies: Path, subject: Subject) -> None:
        self._copies = copies
        self._subject = subject
        self._trees: dict[Path, Tree] = {}
        """Those that have been copied, by their roots."""
        self._folders: set[Path] = set()

    @property
    def key(self) -> str:
        """Changes with anything in the folders that have been copied."""
        return cache.key(sorted((root, tree.build_key) for root, tree in self._trees.items()))

    def copy_of(self, folder: Path) -> Path:
        folder = folder.resolve()
        if folder.is_relative_to(self._copies):
            return folder
        if folder not in self._folders:
            self._folders.add(folder)
            # uv reads a member's sources from its workspace too.
            self._add(self._subject.tree(uv_config.workspace_root(folder) or folder), ())
            self._add(self._subject.tree(folder), _in_packages(folder))
        return self._mirrored(folder)

    def route(self, route: Route) -> Route:
        """Returns the route, to the copy if it leads to a folder."""
        if isinstance(route, Mapping) and "path" in route and Path(route["path"]).is_dir():
            return {**route, "path": str(self.copy_of(Path(route["path"])))}
        return route

    def url(self, url: str) -> str:
        """Returns the address, of the copy if it is that of a folder."""
        address, mark, fragment = url.partition("#")
        folder = local_path(address)
        if not folder or not folder.is_dir():
            return url
        return self.copy_of(folder).as_uri() + mark + fragment

    def _add(self, tree: Tree, more: Iterable[Path]) -> None:
        """Copies the tree and these files in it, unless they are all there."""
        tree = self._trees.get(tree.root, tree)
        lacking = {path.relative_to(tree.root).as_posix() for path in more} - set(tree.files)
        if tree.root in self._trees and not lacking:
            return
        if lacking:
            tree = replace(tree, files=(*tree.files, *sorted(lacking)))
        self._trees[tree.root] = tree
        # The outer first, since its copy replaces those of the trees inside it.
        for root in sorted(self._trees):
            if root.is_relative_to(tree.root):
                self._trees[root].copy_to(self._mirrored(root))

    def _mirrored(self, path: Path) -> Path:
        return self._copies / path.relative_to(path.anchor)


def _in_packages(folder: Path) -> list[Path]:
    """Returns the files of the dependency's packages. Those that git ignores, such as generated ones, ship too."""
    package = Package.of(folder)
    files = [folder / file for file in package.shipped]
    for inside in package.folders.values():
        files += [folder / inside / file for file in walk(folder / inside)]
    # One that is reached through a link is copied with that link.
    return [path for path in files if path.is_relative_to(folder) and path.parent == path.parent.resolve()]
