"""What the cells of one run share: the source, the declarations and the indexes, each read once."""

import copy
import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from packaging.version import Version

from compat.frameworks import Framework
from compat.index import Index
from compat.matrix import bounds, indexes
from compat.matrix.cells import Cell
from compat.matrix.config import Matrix, Settings
from compat.project import extensions, nvidia, tree
from compat.project.declared import Bound, Declaration, Manifest
from compat.project.shipped import Shipped
from compat.project.tree import Tree
from compat.results import store
from compat.system.paths import relative
from compat.system.progress import Progress
from compat.verify.leftovers import Leftovers
from compat.verify.lessons import Lessons


@dataclass(frozen=True)
class Options:
    control: bool = True
    read_wheels: bool = True
    write_wheels: bool = True
    resume: bool = True
    """Whether a search goes on from where an interrupted one stopped."""
    handover: Path | None = None
    """The folder in which a cell leaves its wheel for a GPU job."""
    flags: tuple[str, ...] = ()
    """What a command needs, beside the cell's id, to run it again."""


def _scope(cell: Cell) -> tuple[object, ...]:
    """Returns what a wheel's metadata can depend on: setup.py may branch by Python and by device."""
    return cell.framework.name, cell.settings.project, cell.key.lane.python, cell.key.lane.arch


class Inputs:
    given: Shipped | None = None
    """The wheel to test, if none is to be built."""

    def __init__(self, matrix: Matrix, options: Options, progress: Progress) -> None:
        self.matrix = matrix
        self.options = options
        self.progress = progress
        self.folder = store.Folder(matrix.root)
        self._restated: dict[tuple[object, ...], tuple[Declaration, ...]] = {}
        self._declarations: dict[tuple[str, Path], tuple[Declaration, ...]] = {}
        self._trees: dict[Path, Tree] = {}
        self._indexes: dict[object, Index] = {}
        self._chosen: dict[object, Index] = {}
        self._manifests: dict[Path, Manifest] = {}
        self._has_sources: dict[Path, bool] = {}
        self._libraries: dict[Path, set[str]] = {}
        self._lessons: dict[Path, Lessons] = {}
        self._doubted: set[tuple[str, Path, Version]] = set()
        self.leftovers = Leftovers()

    def restating(self, cell: Cell, declarations: tuple[Declaration, ...]) -> "Inputs":
        """Returns these inputs with the declarations as the metadata of the cell's wheel has corrected them."""
        other = copy.copy(self)
        other._restated = {**self._restated, _scope(cell): declarations}
        return other

    def quietly(self) -> "Inputs":
        other = copy.copy(self)
        other.progress = lambda _: None
        return other

    def is_restated(self, cell: Cell) -> bool:
        return _scope(cell) in self._restated

    def tree(self, project: Path) -> Tree:
        if project not in self._trees:
            found = Tree.of(project)
            self._trees[project] = next((same for same in self._trees.values() if same == found), found)
        return self._trees[project]

    @cached_property
    def source(self) -> str:
        trees = {found.root: found for found in map(self.tree, self.matrix.projects)}
        return tree.source_digest(self.matrix.path, trees.values())

    def file_behind(self, tail: str, project: Path) -> str | None:
        """Returns the user's file whose path ends in `tail`, as reports show it."""
        source = self.tree(project)
        matches = [source.root / name for name in source.files if f"/{name}".endswith(f"/{tail}")]
        best = min(matches, key=lambda match: (not match.is_relative_to(project), len(match.parts)), default=None)
        return relative(best, self.matrix.root) if best else None

    def index(self, cell: Cell) -> Index:
        return self.index_of(cell.framework, cell.settings, for_gpu=bool(cell.target.archs))

    def index_of(self, framework: Framework, settings: Settings, *, for_gpu: bool) -> Index:
        if (asked := (framework.name, repr(settings), for_gpu)) not in self._chosen:
            made = indexes.of(framework, settings, self.matrix.root, for_gpu=for_gpu)
            self._chosen[asked] = self._indexes.setdefault((made.own, settings.project), made)
        return self._chosen[asked]

    def manifest(self, project: Path) -> Manifest:
        if project not in self._manifests:
            self._manifests[project] = Manifest.read(project)
        return self._manifests[project]

    def has_native_sources(self, project: Path) -> bool:
        if project not in self._has_sources:
            self._has_sources[project] = tree.has_native_sources(project)
        return self._has_sources[project]

    def is_native(self, settings: Settings) -> bool:
        return self.has_native_sources(settings.project) if settings.native is None else settings.native

    def needs_extension(self, cell: Cell) -> bool:
        """Returns whether a wheel with no extension fails. Native sources alone may be for an opt-in or a GPU."""
        settings = cell.settings
        if settings.native is not None or cell.target.archs or not self.has_native_sources(settings.project):
            return self.is_native(settings)
        return self.builds_extension(cell)

    def builds_extension(self, cell: Cell) -> bool:
        """Returns whether the matrix, or else the project's build files, say that this cell's build makes one."""
        settings = cell.settings
        if settings.native is not None:
            return settings.native
        env = {**os.environ, **settings.env}
        return extensions.meant(
            settings.project, self.manifest(settings.project), env, has_toolkit=bool(cell.target.archs)
        )

    def compiles(self, settings: Settings) -> bool:
        return bool(settings.native) or self.has_native_sources(settings.project)

    def cuda_libraries(self, cell: Cell) -> tuple[str, ...]:
        """Returns those that the project's files or the matrix name, and those that a build has lacked."""
        project = cell.settings.project
        if project not in self._libraries:
            self._libraries[project] = nvidia.used_by(project)
        lacked = nvidia.LIBRARIES.keys() & self.lessons(cell).libraries
        named = {*self._libraries[project], *lacked, *cell.settings.cuda_libraries}
        return tuple(sorted({*named, *(other for name in named for other in nvidia.LIBRARIES[name].includes)}))

    def real_libraries(self, cell: Cell, release: Version) -> frozenset[str]:
        is_doubted = (cell.framework.name, cell.settings.project, release) in self._doubted
        return nvidia.LARGE if is_doubted else self.lessons(cell).real

    def doubt_stubs(self, cell: Cell, release: Version) -> None:
        """Gives the release the full install for the rest of this run."""
        self._doubted.add((cell.framework.name, cell.settings.project, release))

    def lessons(self, cell: Cell) -> Lessons:
        if cell.settings.project not in self._lessons:
            self._lessons[cell.settings.project] = Lessons.of(cell.settings.project)
        return self._lessons[cell.settings.project]

    def learn(self, cell: Cell, lessons: Lessons) -> None:
        self._lessons[cell.settings.project] = self.lessons(cell) | lessons
        lessons.keep(cell.settings.project)

    def declarations(self, name: str, project: Path) -> tuple[Declaration, ...]:
        if (name, project) not in self._declarations:
            self._declarations[name, project] = bounds.declarations(self.matrix, name, project)
        return self._declarations[name, project]

    def bound(self, cell: Cell, python: str | None) -> Bound:
        found = self._restated.get(_scope(cell)) or self.declarations(cell.framework.name, cell.settings.project)
        return Bound.choose(cell.framework, found, bounds.markers(python, cell.platform, cell.key.lane.arch))
