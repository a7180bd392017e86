"""What is being verified: the source or a wheel, what it declares, and its indexes. Each is read once."""

import copy
import os
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from compat import frameworks
from compat.frameworks import Framework
from compat.index import Index
from compat.matrix import bounds, indexes
from compat.matrix.cells import Cell
from compat.matrix.config import Matrix, Settings
from compat.project import extensions, nvidia, shipped, tree
from compat.project.declared import Bound, Declaration, Manifest, every_requirement
from compat.project.own import OwnFiles
from compat.project.shipped import Shipped
from compat.project.tree import Tree
from compat.system.paths import relative


def _scope(cell: Cell) -> tuple[object, ...]:
    """Returns what a wheel's metadata can depend on: setup.py may branch by Python and by device."""
    return cell.framework.name, cell.settings.project, cell.key.lane.python, cell.key.lane.arch


class Subject:
    """The projects of a matrix. Stages ask it questions, and none of them changes an answer."""

    given: Shipped | None = None
    """The wheel to test, if none is to be built."""

    def __init__(self, matrix: Matrix) -> None:
        self.matrix = matrix
        self._restated: dict[tuple[object, ...], tuple[Declaration, ...]] = {}
        self._declarations: dict[tuple[str, Path], tuple[Declaration, ...]] = {}
        self._trees: dict[Path, Tree] = {}
        self._indexes: dict[object, Index] = {}
        self._chosen: dict[object, Index] = {}
        self._manifests: dict[Path, Manifest] = {}
        self._sources: dict[Path, int] = {}
        self._libraries: dict[Path, set[str]] = {}

    def restating(self, cell: Cell, declarations: tuple[Declaration, ...]) -> "Subject":
        """Returns this subject with the declarations as the metadata of the cell's wheel has corrected them."""
        other = copy.copy(self)
        other._restated = {**self._restated, _scope(cell): declarations}
        return other

    def restated(self, cell: Cell) -> tuple[Declaration, ...] | None:
        return self._restated.get(_scope(cell))

    def tree(self, project: Path) -> Tree:
        if project not in self._trees:
            found = Tree.of(project)
            # The projects of one repository share a tree, so that its files are read once.
            self._trees[project] = next((same for same in self._trees.values() if same == found), found)
        return self._trees[project]

    @cached_property
    def source(self) -> str:
        """The digest by which a result names what it speaks about."""
        trees = {found.root: found for found in map(self.tree, self.matrix.projects)}
        return tree.source_digest(self.matrix.path, trees.values())

    def file_behind(self, tail: str, project: Path) -> str | None:
        """Returns the user's file whose path ends in `tail`, as reports show it."""
        source = self.tree(project)
        matches = [source.root / name for name in source.files if f"/{name}".endswith(f"/{tail}")]
        if not matches:
            return None
        best = min(matches, key=lambda match: (not match.is_relative_to(project), len(match.parts)))
        return relative(best, self.matrix.root)

    def index(self, cell: Cell) -> Index:
        return self.index_of(cell.framework, cell.settings, for_gpu=bool(cell.target.archs))

    def index_of(self, framework: Framework, settings: Settings, *, for_gpu: bool) -> Index:
        asked = (framework.name, repr(settings), for_gpu)
        if asked not in self._chosen:
            made = indexes.of(
                framework, self._as_users(settings), self.matrix.as_users(self.matrix.root), for_gpu=for_gpu
            )
            self._chosen[asked] = self._indexes.setdefault((made.own, settings.project), made)
        return self._chosen[asked]

    def _as_users(self, settings: Settings) -> Settings:
        """A base takes its packages from where the user does, which git may know nothing of."""
        index = settings.index
        if index and "://" not in index:
            index = str(self.matrix.as_users(Path(index)))
        return replace(settings, project=self.matrix.as_users(settings.project), index=index)

    def manifest(self, project: Path) -> Manifest:
        if project not in self._manifests:
            self._manifests[project] = Manifest.read(project)
        return self._manifests[project]

    def has_native_sources(self, project: Path) -> bool:
        return bool(self.count_sources(project))

    def count_sources(self, project: Path) -> int:
        """Returns how many of its files a compiler may be given."""
        if project not in self._sources:
            self._sources[project] = OwnFiles(project).count_native_sources()
        return self._sources[project]

    def is_native(self, settings: Settings) -> bool:
        if settings.native is not None:
            return settings.native
        return self.has_native_sources(settings.project)

    def needs_extension(self, cell: Cell) -> bool:
        """Returns whether a wheel with no extension fails. Native sources alone may be for an opt-in or a GPU."""
        if not self.is_native(cell.settings):
            return False
        return bool(cell.target.archs) or self.builds_extension(cell)

    def builds_extension(self, cell: Cell) -> bool:
        """Returns whether the matrix, or else the project's build files, say that this cell's build makes one."""
        settings = cell.settings
        if settings.native is not None:
            return settings.native
        env = {**os.environ, **settings.env}
        manifest = self.manifest(settings.project)
        return extensions.meant(settings.project, manifest, env, has_toolkit=bool(cell.target.archs))

    def compiles(self, settings: Settings) -> bool:
        return bool(settings.native) or self.has_native_sources(settings.project)

    def cuda_libraries(self, project: Path) -> set[str]:
        """Returns the NVIDIA libraries that the project's files name."""
        if project not in self._libraries:
            self._libraries[project] = nvidia.used_by(project)
        return self._libraries[project]

    def declarations(self, name: str, project: Path) -> tuple[Declaration, ...]:
        if (name, project) not in self._declarations:
            self._declarations[name, project] = bounds.declarations(self.matrix, name, project)
        return self._declarations[name, project]

    def requirements(self, project: Path) -> tuple[Declaration, ...]:
        """Returns what installing the project, or one of its extras, asks of any package."""
        return every_requirement(project)

    def bound(self, cell: Cell, python: str | None) -> Bound:
        found = self.restated(cell) or self.declarations(cell.framework.name, cell.settings.project)
        return Bound.choose(cell.framework, found, bounds.markers(python, cell.platform, cell.key.lane.arch))


class WheelSubject(Subject):
    """A wheel as it was given, in place of the project's source."""

    def __init__(self, matrix: Matrix, given: Shipped) -> None:
        super().__init__(matrix)
        self.given: Shipped = given

    @cached_property
    def source(self) -> str:
        return self.given.digest

    def tree(self, project: Path) -> Tree:
        """Returns no file unless there is a matrix, whose checks may be in the project."""
        if self.matrix.path.is_file():
            return super().tree(project)
        return Tree(project, (), frozenset(), ())

    def file_behind(self, tail: str, project: Path) -> str | None:
        if tail in self.given.wheel.files:
            return tail
        return super().file_behind(tail, project)

    def manifest(self, project: Path) -> Manifest:
        return self.given.manifest

    def declarations(self, name: str, project: Path) -> tuple[Declaration, ...]:
        return tuple(shipped.declarations(self.given.wheel, frameworks.get(name)))

    def requirements(self, project: Path) -> tuple[Declaration, ...]:
        wheel = self.given.wheel
        return tuple(shipped.declarations(wheel, frameworks.named_in(" ".join(wheel.requires))))

    def count_sources(self, project: Path) -> int:
        return 0

    def is_native(self, settings: Settings) -> bool:
        return False

    def compiles(self, settings: Settings) -> bool:
        return False

    def cuda_libraries(self, project: Path) -> set[str]:
        return set()
