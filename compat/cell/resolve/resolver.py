"""Makes a lock with the release in it, and all else of that release's time where it can be."""

import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cached_property
from pathlib import Path

from packaging.version import Version

from compat.binary import BuiltWheel
from compat.cell.failure import Failed
from compat.cell.resolve import conflicts
from compat.cell.resolve.dates import Dates
from compat.cell.resolve.lock import Lock
from compat.cell.resolve.providers import Provider
from compat.cell.resolve.requirements import Requirements, Requirer, name_of
from compat.cell.resolve.solver import Problem, Solver, Unsolvable
from compat.judge.attempt import Age
from compat.project import nvidia
from compat.system import cache, jsonfile
from compat.system.errors import Unavailable
from compat.system.process import Runner

_BUILDS_WHEELS_ALONE = Version("70.1")
"""An older setuptools needs the `wheel` package."""
_MAX_LIFTS = 80
_KEPT_FOR = 24 * 3600
_UNDECLARED_NEEDS = {"setuptools": ("wheel", "setuptools[core]")}
"""setuptools uses these without requiring them. It carries copies of some, and yet prefers any that are installed."""
_SERVE_SETUPTOOLS = {"packaging", "wheel"}
"""A framework may come to require these, as through NVIDIA's wheels, but their age has to suit setuptools."""


@dataclass(frozen=True)
class Preferences:
    age: Age = Age.RELEASE
    like: tuple[Lock, ...] = ()
    """Another attempt's locks, whose versions are kept wherever the release allows."""
    real_libraries: Collection[str] = nvidia.LARGE
    """Those for which no stub may stand."""


class Resolver:
    def __init__(
        self, requirer: Requirer, provider: Provider, preferences: Preferences, folder: Path, runner: Runner
    ) -> None:
        """Locks are kept in `folder`."""
        self.requirer = requirer
        self.routes = requirer.routes
        self._cell = requirer.cell
        self._framework = requirer.cell.framework
        self._choice = requirer.choice
        self._provider = provider
        self._preferences = preferences
        self._folder = folder
        assert self._choice.python.path
        self._solver = Solver(self.routes, self._choice.python.path, folder, self._cell.planner.matrix.root, runner)
        self._locks: dict[Requirements, Lock] = {}

    @property
    def locks(self) -> tuple[Lock, ...]:
        """All that it has made, in order."""
        return tuple(self._locks.values())

    def before_build(self) -> Lock:
        """Returns the build's lock, once it is shown that the project's requirements admit the release."""
        lock = self.to_build()
        to_run = self.requirer.to_run_as_declared()
        if to_run.project or to_run.pins != self.requirer.to_build().pins:
            self._lock(to_run)
        return lock

    def to_build(self, more: Sequence[str] = ()) -> Lock:
        lock = self._lock(self.requirer.to_build(more))
        setuptools = lock.version_of("setuptools") or self._provider.version_of("setuptools")
        if setuptools and setuptools < _BUILDS_WHEELS_ALONE:
            return self._lock(self.requirer.to_build([*more, "wheel"]))
        return lock

    def to_run(self, wheel: BuiltWheel) -> Lock:
        return self._lock(self.requirer.to_run(wheel.name, wheel.requires))

    def _lock(self, needs: Requirements) -> Lock:
        if needs not in self._locks:
            remaining = self._provider.remaining(needs, self._cell)
            try:
                lock = self._kept_or_new(replace(remaining, libraries=self._libraries))
            except Failed:
                if not self._libraries:
                    raise
                lock = self._kept_or_new(remaining)  # the project may want other versions of them
            real = self._preferences.real_libraries
            stubbed = tuple(name for name in lock.only_for_framework if nvidia.in_wheel(name) not in real)
            self._locks[needs] = replace(lock, stubbed=stubbed)
        return self._locks[needs]

    @cached_property
    def _libraries(self) -> tuple[str, ...]:
        """Pins of the NVIDIA libraries that the project uses, as the framework's plugin would install them."""
        gpu = self.requirer.gpu
        if not (gpu.extra and gpu.libraries and self._provider.is_published):
            return ()
        try:
            lock = self._kept_or_new(self.requirer.to_run_on_gpu())
        except Failed:  # conda-forge has them too
            return ()
        pins = []
        for name in lock.packages:
            if any(nvidia.LIBRARIES[library].has_wheel(name, gpu.major) for library in gpu.libraries):
                pins.append(f"{name}=={lock.version_of(name)}")
        return tuple(pins)

    def _kept_or_new(self, needs: Requirements) -> Lock:
        release = (self._choice.file, self._choice.python, self._choice.uninstallable)
        places = (self.routes.key, self.requirer.folders.key)
        key = cache.key(needs, release, places, self._preferences.age, self._preferences.like)
        path = self._folder / f"lock-{key}.json"
        kept = jsonfile.recall(path, Lock)
        # Only what is held to a day in the past resolves the same way again.
        if kept and kept.dated and time.time() - kept.made < _KEPT_FOR:
            return kept
        lock = self._resolve(needs)
        routed = tuple(sorted(self._solver.routed(lock.from_indexes)))
        self._require_release(needs, lock)
        lock = replace(
            lock,
            made=time.time(),
            is_for_build=needs.is_for_build,
            routed=routed,
            only_for_framework=self._only_for_framework(needs, lock),
        )
        jsonfile.save(path, lock)
        return lock

    def _require_release(self, needs: Requirements, lock: Lock) -> None:
        name, release = self._framework.name, self._choice.release
        if self._choice.uninstallable and not needs.is_for_build:
            flaw = conflicts.with_floor(self._choice.uninstallable[0], needs, self._solver, self._framework)
            if flaw:
                raise Failed(flaw)
        locked = lock.version_of(name)
        if needs.pins and (not locked or Version(locked.public) != release):
            message = f"uv's settings replace {name} {release} with another release"
            raise Unavailable("floor-moved", message, "Check uv's settings for it.", name)

    def _only_for_framework(self, needs: Requirements, lock: Lock) -> tuple[str, ...]:
        """Returns the large NVIDIA libraries of the lock that nothing but the framework requires."""
        if not self._framework.libraries:
            return ()
        large = {name for name in lock.files if nvidia.in_wheel(name) in nvidia.LARGE}
        others = [*needs.project, *needs.beside]
        if large and set(map(name_of, others)) - set(self._framework.companions):
            excluded = [*needs.excluded, *self._framework.distributions]
            without = self._solver.solve(Problem(others, needs.constraints, excluded, like=lock))
            if isinstance(without, Unsolvable):
                return ()
            large -= without.packages.keys()
        return tuple(sorted(large))

    def _resolve(self, needs: Requirements) -> Lock:
        alike = [lock for lock in self._preferences.like if lock.is_for_build == needs.is_for_build]
        problem = Problem(
            [*needs.pins, *needs.project, *needs.beside, *needs.libraries],
            [*needs.constraints, *self._framework.preferences(self._choice.release)],
            needs.excluded,
            like=alike[-1] if alike else None,
        )
        dates = self._day_of_release()
        if dates and self._preferences.age is Age.RELEASE:
            first = self._solver.solve(replace(problem, flags=dates.flags))
            if isinstance(first, Lock) and not self._sdists(first):
                return self._dated(first, dates)
        today = self._solver.solve(problem)
        if isinstance(today, Unsolvable) and len(problem.constraints) > len(needs.constraints):
            problem = replace(problem, constraints=needs.constraints)
            today = self._solver.solve(problem)
        if isinstance(today, Unsolvable):
            raise Failed(conflicts.behind(today, needs, self._solver, self._framework, self._choice.release))
        if not dates:
            return today
        return self._lifted(needs, problem, dates, today)

    def _day_of_release(self) -> Dates | None:
        if not self._choice.date or self._cell.wants_newest:
            return None
        start = date.fromisoformat(self._choice.date[:10]) + timedelta(days=1)
        # Indexes add a twin's old wheels late, so their dates say nothing.
        return Dates(start, dict.fromkeys(self._framework.distributions))

    def _lifted(self, needs: Requirements, problem: Problem, dates: Dates, today: Lock) -> Lock:
        """Returns a lock in which as little as can be is younger than the release."""
        own = {*self._needed_by(needs.pins, needs), *self._framework.built_against} - _SERVE_SETUPTOOLS
        found = self._oldest(problem, dates.lifting(self._of_today(needs, today, own), None), today)
        if not found:
            return replace(today, lifted=("every package",))
        lock, dates = found
        if self._preferences.age is not Age.RELEASE:
            return lock
        # A package that had to be younger than the release gets dependencies of its own day.
        later = dates
        for name, day in sorted(dates.younger(lock).items()):
            version = lock.version_of(name)
            if version and name not in self._framework.distributions:
                wanted = [f"{name}=={version}", *_UNDECLARED_NEEDS.get(name, ())]
                later = later.lifting(self._needed_by(wanted, needs) - own, day)
        if later == dates:
            return lock
        lock, _ = self._oldest(problem, later, today) or found
        return lock

    def _oldest(self, problem: Problem, dates: Dates, today: Lock) -> tuple[Lock, Dates] | None:
        """Returns a lock with no date moved further than it has to be, and the dates that it took."""
        binary: set[str] = set()
        for _ in range(_MAX_LIFTS):
            flags = [*dates.flags, *(f"--only-binary={name}" for name in sorted(binary))]
            tried = self._solver.solve(replace(problem, flags=flags))
            if isinstance(tried, Unsolvable):
                later = dates.after(tried.error, today.packages)
                if not later:
                    return None
                dates = later
                continue
            # An old sdist rarely builds on this Python, so a later wheel is the lesser evil.
            unbuilt = self._sdists(tried) - self._sdists(today) - binary
            if not unbuilt:
                return self._dated(tried, dates), dates
            binary |= unbuilt
        return None

    def _of_today(self, needs: Requirements, today: Lock, own: set[str]) -> set[str]:
        """Returns the packages to which no date applies. `own` are those that the framework needs."""
        if self._preferences.age is Age.RELEASE:
            return set()
        if self._preferences.age is Age.TODAY:
            named = map(name_of, [*needs.project, *self._cell.settings.requires])
            return (today.packages.keys() - own) | set(named)
        if needs.is_for_build:
            return today.packages.keys() - own
        return self._needed_by(needs.beside, needs) - own

    def _needed_by(self, wanted: Sequence[str], needs: Requirements) -> set[str]:
        if not wanted:
            return set()
        tried = self._solver.solve(Problem(wanted, excluded=needs.excluded))
        return set(tried.packages) if isinstance(tried, Lock) else set()

    def _sdists(self, lock: Lock) -> set[str]:
        unbuilt = {name for name, package in lock.packages.items() if package.sdist and not package.wheels}
        return unbuilt - {self._framework.name}

    def _dated(self, lock: Lock, dates: Dates) -> Lock:
        names = sorted(dates.younger(lock).keys() - set(self._framework.distributions))
        return replace(lock, lifted=tuple(f"{name} {lock.version_of(name) or ''}" for name in names), dated=True)
