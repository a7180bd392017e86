"""Copies of the dependencies that are folders. uv builds such a one in place, and then goes by its manifest alone."""

from collections.abc import Mapping
from pathlib import Path

from compat.cell.subject import Subject
from compat.index.routes import Route
from compat.index.sources import local_path
from compat.project.tree import Tree
from compat.system import cache, uv_config


class Folders:
    """The copies lie as the originals do, so that one can name another by a relative path."""

    def __init__(self, copies: Path, subject: Subject) -> None:
        self._copies = copies
        self._subject = subject
        self._keys: dict[Path, str] = {}
        """By the root of each tree that has been copied."""

    @property
    def key(self) -> str:
        """Changes with anything in the folders that have been copied."""
        return cache.key(sorted(self._keys.items()))

    def copy_of(self, folder: Path) -> Path:
        folder = folder.resolve()
        if folder.is_relative_to(self._copies):
            return folder
        # uv reads a member's sources from its workspace too.
        for original in (uv_config.workspace_root(folder) or folder, folder):
            tree = self._subject.tree(original)
            if tree.root not in self._keys:
                self._keys[tree.root] = tree.build_key
                self._copy(tree)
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

    def _copy(self, tree: Tree) -> None:
        tree.copy_to(self._mirrored(tree.root))
        # That has removed the copies of trees that lie inside it, such as one that git ignores.
        for root in sorted(self._keys):
            if root != tree.root and root.is_relative_to(tree.root):
                self._subject.tree(root).copy_to(self._mirrored(root))

    def _mirrored(self, path: Path) -> Path:
        return self._copies / path.relative_to(path.anchor)
