"""Makes the locks of one attempt, each with the release in it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version

from compat.binary import BuiltWheel
from compat.cell.failure import Failed
from compat.cell.resolve import conflicts, notes, versions
from compat.cell.resolve.available import Available
from compat.cell.resolve.lock import Lock
from compat.cell.resolve.other_python import OtherPythons
from compat.cell.resolve.providers import Provider
from compat.cell.resolve.requirements import Requirements, Requirer, name_of
from compat.cell.resolve.solver import Answers, Problem, Solver, Unsolvable
from compat.judge.attempt import Conditions, Installed, Obstacle, Side
from compat.project import nvidia
from compat.system import cache
from compat.system.errors import Unavailable
from compat.system.process import Runner
from compat.system.progress import Progress

_BUILDS_WHEELS_ALONE = Version("70.1")
"""An older setuptools needs the `wheel` package."""


@dataclass(frozen=True)
class Preferences:
    conditions: Conditions = field(default_factory=Conditions)
    like: tuple[Lock, ...] = ()
    """Another attempt's locks, whose versions are kept wherever the release allows."""
    real_libraries: Collection[str] = nvidia.LARGE
    """Those for which no stub may stand."""
    may_change_python: bool = False
    answers: Answers = field(default_factory=dict)


class Resolver:
    def __init__(
        self,
        requirer: Requirer,
        provider: Provider,
        preferences: Preferences,
        folder: Path,
        runner: Runner,
        progress: Progress,
    ) -> None:
        """uv's files are written in `folder`."""
        self.requirer = requirer
        self.routes = requirer.routes
        self._cell = requirer.cell
        self._framework = requirer.cell.framework
        self._choice = requirer.choice
        self._provider = provider
        self._preferences = preferences
        self._other_pythons = OtherPythons(requirer, progress) if preferences.may_change_python else None
        assert self._choice.python.path
        root = self._cell.planner.matrix.root
        self._solver = Solver(self.routes, self._choice.python.path, folder, root, runner, preferences.answers)
        self.available = Available(self.routes, self._solver.routed, self._choice.python)
        self._locks: dict[Requirements, Lock] = {}

    @property
    def locks(self) -> tuple[Lock, ...]:
        """All that it has made, in order."""
        return tuple(self._locks.values())

    @property
    def is_lowest(self) -> bool:
        """Whether the project's dependencies are at their own lower bounds."""
        return self._cell.settings.lowest and self._preferences.conditions.obeys_lowest

    @property
    def installed(self) -> dict[Side, Installed]:
        """The last lock of the build, and that of the checks."""
        return {needs.side: self._installed(needs, lock) for needs, lock in self._locks.items()}

    @property
    def notes(self) -> list[str]:
        """What a reader would not expect of the last locks."""
        last = {needs.side: needs for needs in self._locks}
        return [note for needs in last.values() for note in self._notes(needs, self._locks[needs])]

    def before_build(self) -> Lock:
        """Returns the build's lock, once it is shown that the project's requirements admit the release."""
        lock = self.to_build()
        to_run = self.requirer.to_run_as_declared()
        if to_run.project or to_run.pins != self.requirer.to_build().pins:
            self._lock(to_run)
        return lock

    def to_build(self, more: Sequence[str] = ()) -> Lock:
        lock = self._lock(self.requirer.to_build(more))
        setuptools = lock.versions.get("setuptools") or self._provider.version_of("setuptools")
        if setuptools and setuptools < _BUILDS_WHEELS_ALONE:
            return self._lock(self.requirer.to_build([*more, "wheel"]))
        return lock

    def key_of_build(self, more: Sequence[str]) -> str:
        """Returns what changes with anything that a build which asks for these packages gets."""
        return cache.key(self.to_build(more).key, self.requirer.folders.key)

    def to_run(self, wheel: BuiltWheel) -> Lock:
        return self._lock(self.requirer.to_run(wheel.name, wheel.requires))

    def to_run_bare(self) -> Lock:
        return self._lock(self.requirer.to_run_bare())

    def _lock(self, asked: Requirements) -> Lock:
        if asked not in self._locks:
            needs = versions.limited(self._provider.remaining(asked, self._cell), self._preferences.conditions)
            try:
                lock = self._resolve(replace(needs, libraries=self._libraries))
            except Failed:
                if not self._libraries:
                    raise
                lock = self._resolve(needs)  # the project may want other versions of them
            self._require_release(needs, lock)
            files = self.available.files(lock)
            lock = replace(lock, is_for_build=needs.is_for_build, files=files, on_disk=self.available.on_disk(lock))
            self._require_wheels([Requirement(f"{name}=={lock.versions[name]}") for name in self._sdists(lock)])
            self._locks[asked] = replace(lock, stubbed=self._stubbed(needs, lock))
        return self._locks[asked]

    @cached_property
    def _libraries(self) -> tuple[str, ...]:
        """Pins of the NVIDIA libraries that the project uses, as the framework's plugin would install them."""
        gpu = self.requirer.gpu
        if not (gpu.extra and gpu.libraries and self._provider.is_published):
            return ()
        needs = self.requirer.to_run_on_gpu()
        lock = self._solver.solve(Problem([*needs.pins, *needs.project], needs.constraints))
        if isinstance(lock, Unsolvable):  # conda-forge has them too
            return ()
        pins = []
        for name, version in lock.versions.items():
            if any(nvidia.LIBRARIES[library].has_wheel(name, gpu.major) for library in gpu.libraries):
                pins.append(f"{name}=={version}")
        return tuple(pins)

    def _resolve(self, needs: Requirements) -> Lock:
        alike = [lock for lock in self._preferences.like if lock.is_for_build == needs.is_for_build]
        wanted = [*needs.pins, *needs.project, *needs.beside, *needs.libraries]
        problem = Problem(wanted, needs.constraints, needs.excluded, like=alike[-1].versions if alike else {})
        lowered = self._lowered(needs)
        release = self._choice.release
        known = [*self._framework.needs(release), *self._framework.builds_with(release)]
        tried = versions.solve(
            needs, replace(problem, constraints=[*needs.constraints, *known]), lowered, self._solver, self.available
        )
        if known and isinstance(tried, Unsolvable):
            tried = versions.solve(needs, problem, lowered, self._solver, self.available)
            flaw = isinstance(tried, Lock) and conflicts.with_needs(needs, self._solver, self._framework, release)
            if flaw:
                raise Failed(flaw)
        if isinstance(tried, Lock):
            return tried
        conflict = conflicts.behind(tried, needs, self._solver, self._framework, release)
        if isinstance(conflict, Obstacle) and self._other_pythons:
            self._other_pythons.that_solve(problem, self._solver)
        raise Failed(conflict)

    def _lowered(self, needs: Requirements) -> list[Requirement]:
        variation = self._preferences.conditions.variation
        if variation and variation.down_to and variation.side is needs.side:
            return list(map(Requirement, variation.down_to))
        bounds = self._lower_bounds(needs)
        if self.requirer.manifest.requires_python:  # without one, an older Python is only a guess
            self._require_wheels([Requirement(f"{one.name}=={lowest}") for one, lowest in bounds.items()])
        return list(bounds)

    def _lower_bounds(self, needs: Requirements) -> dict[Requirement, Version]:
        """Returns the requirements that `lowest` is about, each with the lowest release that it admits."""
        if not self.is_lowest or needs.is_for_build:
            return {}
        bounded = versions.with_lower_bounds(needs, but=self._framework.distributions)
        found = {one: self.available.lowest_admitted(one) for one in bounded}
        return {one: lowest for one, lowest in found.items() if lowest}

    def _require_wheels(self, wanted: Sequence[Requirement]) -> None:
        if self._other_pythons:
            self._other_pythons.with_more_wheels(wanted, self.available)

    def _require_release(self, needs: Requirements, lock: Lock) -> None:
        name, release = self._framework.name, self._choice.release
        if self._choice.uninstallable and not needs.is_for_build:
            flaw = conflicts.with_floor(self._choice.uninstallable[0], needs, self._solver, self._framework)
            if flaw:
                raise Failed(flaw)
        locked = lock.versions.get(name)
        is_there = name in lock.addresses or (locked and Version(locked.public) == release)
        if needs.pins and not is_there:
            message = f"uv's settings replace {name} {release} with another release"
            raise Unavailable("floor-moved", message, "Check uv's settings for it.", name)

    def _stubbed(self, needs: Requirements, lock: Lock) -> tuple[str, ...]:
        """Returns the large NVIDIA libraries that nothing but the framework requires, less those that must be real."""
        if not self._framework.libraries:
            return ()
        others = [*map(name_of, [*needs.project, *needs.beside]), *lock.addresses]
        only_its_own = lock.downloads.keys() - lock.needed_by(others, without=self._framework.distributions)
        may_be_stubs = nvidia.LARGE.difference(self._preferences.real_libraries)
        return tuple(sorted(name for name in only_its_own if nvidia.in_wheel(name) in may_be_stubs))

    def _sdists(self, lock: Lock) -> list[str]:
        return [name for name, file in lock.files.items() if not file.is_wheel and name != self._framework.name]

    def _installed(self, needs: Requirements, lock: Lock) -> Installed:
        own = self._framework.distributions
        asked = [*map(name_of, needs.project), *lock.addresses, *own]
        return Installed(
            versions={
                name: one for name, one in lock.versions.items() if name not in own and not nvidia.in_wheel(name)
            },
            for_framework=lock.needed_by([*own, *self._framework.companions]),
            for_users=lock.needed_by(asked),
        )

    def _notes(self, needs: Requirements, lock: Lock) -> list[str]:
        python = self._choice.python.minor
        found = notes.on_sdists(self._sdists(lock), lock, python)
        found += notes.on_framework(self._framework, self._choice.release, lock)
        if self._provider.is_published:
            found += notes.on_requires(needs)
        limited = {limit.dependency.name for limit in self._preferences.conditions.limits}
        lowest = {one.name: release for one, release in self._lower_bounds(needs).items() if one.name not in limited}
        return found + notes.on_lower_bounds(lowest, lock, self.available, python)
