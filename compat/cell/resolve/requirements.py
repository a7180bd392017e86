"""What a cell asks uv for: the project's requirements, with the cell's pin in place of its own bounds."""

import contextlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from compat import frameworks
from compat.cell.resolve.choose import Choice
from compat.cell.resolve.folders import Folders
from compat.cell.subject import Subject
from compat.index.routes import Route, Routes
from compat.judge.attempt import Side
from compat.matrix import bounds, indexes
from compat.matrix.cells import Cell
from compat.project.declared import Bound, Kind
from compat.system.errors import Unavailable, UsageError


@dataclass(frozen=True)
class Requirements:
    pins: tuple[str, ...]
    """The framework, and its twin."""
    project: tuple[str, ...]
    beside: tuple[str, ...]
    """The matrix's `requires` and the framework's companions."""
    constraints: tuple[str, ...] = ()
    is_for_build: bool = False
    excluded: tuple[str, ...] = ()
    """Left out whatever requires them, since they come from elsewhere."""
    libraries: tuple[str, ...] = ()
    """Pins of NVIDIA's wheels."""

    @property
    def side(self) -> Side:
        return Side.BUILD if self.is_for_build else Side.RUN


@dataclass(frozen=True)
class ForGpu:
    """What a CUDA cell needs beside nvcc."""

    major: str = ""
    libraries: tuple[str, ...] = ()
    extra: str | None = None
    """The framework's extra that brings its CUDA plugin, and the libraries that it runs with."""
    will_run: bool = False


def name_of(requirement: str) -> str:
    return canonicalize_name(Requirement(requirement).name)


def active(
    requirements: Iterable[str], own: str | None, extras: Sequence[str], env: Mapping[str, str]
) -> list[Requirement]:
    """Returns those whose marker holds, without the marker. An extra may name the project's other extras."""
    try:
        parsed = [Requirement(text) for text in requirements]
    except InvalidRequirement as error:
        raise UsageError(f"the project has a requirement that is not valid: {error}") from None
    chosen = ["", *extras]
    found = []
    for extra in chosen:
        for requirement in parsed:
            if requirement.marker and not requirement.marker.evaluate({**env, "extra": extra}):
                continue
            if canonicalize_name(requirement.name) == canonicalize_name(own or ""):
                chosen += sorted(requirement.extras - set(chosen))
                continue
            plain = Requirement(str(requirement))
            plain.name, plain.marker = canonicalize_name(plain.name), None
            found.append(plain)
    return found


class Requirer:
    """Works out the requirements of one cell, for its build and for its checks."""

    def __init__(self, cell: Cell, choice: Choice, subject: Subject, gpu: ForGpu, folders: Folders) -> None:
        self.cell = cell
        self.gpu = gpu
        self.folders = folders
        self.choice = choice
        self.subject = subject
        self.manifest = subject.manifest(cell.settings.project)
        self.markers = bounds.markers(choice.python.version)
        self._own_places: dict[str, Route] = {}
        self._left_out: set[str] = set()
        self._constraints: list[str] = []
        for other in subject.matrix.frameworks:
            if other != cell.framework.name:
                self._place(other)

    @cached_property
    def routes(self) -> Routes:
        framework, index = self.cell.framework, self.subject.index(self.cell)
        fixed = indexes.sources(self.cell.settings, index.config, self.markers, self.extras) | self._own_places
        fixed.pop(framework.name, None)
        if index.own:
            fixed |= dict.fromkeys(framework.distributions, index.own)
        fixed = {name: self.folders.route(route) for name, route in fixed.items()}
        return Routes(index, fixed, framework.same_build, framework.distributions)

    def _place(self, name: str) -> None:
        """Leaves another framework of the matrix out unless it is needed, and then holds it at its floor."""
        settings, framework = self.subject.matrix.settings(name), frameworks.get(name)
        asked = [Requirement(text) for text in self.cell.settings.requires if name_of(text) == name]
        own = self.subject.declarations(name, self.cell.settings.project)
        # What a helper such as build_tools/jax.py declares is for the builds that choose that framework.
        needed = [d for d in own if d.kind is Kind.RUNTIME and not d.nested and d.path.stem not in framework.spellings]
        if not (asked or needed):
            self._left_out.update(framework.distributions)
        index = self.subject.index_of(framework, settings, for_gpu=bool(self.cell.target.archs))
        if index.own:
            self._own_places |= dict.fromkeys(framework.distributions, index.own)
        if any(requirement.specifier or requirement.url for requirement in asked):
            return
        bound = Bound.choose(framework, self.subject.declarations(name, settings.project), self.markers)
        with contextlib.suppress(Unavailable):  # if it is needed after all, uv reports the same trouble
            floor = settings.floor or bounds.lowest_admitted(bound, index.releases(name))
            if floor:
                self._constraints.append(f"{name}=={floor}")
            if floor and framework.twin:
                self._constraints.append(f"{framework.twin}<={floor}")

    @property
    def extras(self) -> tuple[str, ...]:
        if self.cell.settings.extras is not None:
            return self.cell.settings.extras
        source, spellings = self.choice.bound.source, self.cell.framework.spellings
        if source and source.kind in (Kind.RUNTIME, Kind.EXTRA):
            return (source.extra,) if source.extra else ()
        declared = {d.extra for d in self.choice.bound.declarations if d.kind is Kind.EXTRA}
        return tuple(name for name in spellings if name in declared)

    def build_requirements(self) -> list[Requirement]:
        """Returns them as the project states them."""
        return active(self.manifest.build_requires, None, (), self.markers)

    def to_build(self, more: Sequence[str] = ()) -> Requirements:
        asked = [*self.manifest.build_requires, *more]
        if self.manifest.name and self.manifest.backend.startswith("setuptools"):
            # An older one ignores the [project] table without a word, and builds a wheel called UNKNOWN.
            asked.append("setuptools>=61")
        found = active(asked, None, (), self.markers)
        others = {name for other in self.subject.matrix.frameworks for name in frameworks.get(other).distributions}
        for requirement in found:
            if requirement.name in others:
                requirement.specifier = SpecifierSet()
        needs = self._with_framework([r for r in found if r.name not in self._left_out], replace_twin=True)
        return replace(needs, is_for_build=True)

    def to_run_as_declared(self) -> Requirements:
        """Returns what the checks need as far as pyproject.toml shows, before there is a wheel."""
        texts = list(self.manifest.dependencies)
        for extra, group in self.manifest.extras.items():
            for text in group:
                plain, _, marker = text.partition(";")
                condition = f'extra == "{extra}"'
                if marker:
                    condition += f" and ({marker})"
                texts.append(f"{plain} ; {condition}")
        return self.to_run(self.manifest.name, texts)

    def to_run(self, project: str | None, requires: Sequence[str]) -> Requirements:
        found = active(requires, project, self.extras, self.markers)
        if self.gpu.will_run:
            found += self._plugin
        # Outside its bound the project's limits on the twin are as void as those on the framework.
        return self._with_framework(found, replace_twin=not self.choice.bound.admits(self.choice.release))

    def to_run_bare(self) -> Requirements:
        return self._with_framework([], replace_twin=True)

    def to_run_on_gpu(self) -> Requirements:
        """Returns the framework alone, with its CUDA plugin."""
        return replace(self._with_framework(self._plugin, replace_twin=True), beside=())

    @property
    def _plugin(self) -> list[Requirement]:
        return [Requirement(f"{self.cell.framework.name}[{self.gpu.extra}]")] if self.gpu.extra else []

    def _with_framework(self, found: list[Requirement], *, replace_twin: bool) -> Requirements:
        framework, file = self.cell.framework, self.choice.file
        requires = active(self.cell.settings.requires, None, (), self.markers)
        for requirement in (*found, *requires):
            if requirement.url:
                requirement.url = self.folders.url(requirement.url)
        extras = sorted({extra for r in (*found, *requires) if r.name == framework.name for extra in r.extras})
        head = framework.name
        if extras:
            head += f"[{','.join(extras)}]"
        pins = []
        if file and file.path:
            pins.append(f"{head} @ {file.url}")
        elif file:
            pins.append(f"{head}=={file.version}")
        if file and framework.twin:
            pins.append(f"{framework.twin}<={self.choice.release}")
        replaced = framework.distributions
        if file and not replace_twin:
            replaced = (framework.name,)
        return Requirements(
            tuple(pins),
            tuple(sorted({str(r) for r in found if r.name not in replaced})),
            tuple(sorted({*(str(r) for r in requires if r.name != framework.name), *framework.companions})),
            tuple(self._constraints),
        )
