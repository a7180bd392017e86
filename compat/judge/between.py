"""From a set of versions that fails and one that works, to the package and its two releases that make the difference.

Each step holds some packages at their working versions, and leaves the others to the resolver.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from packaging.version import Version

from compat.judge.attempt import Attempt, Conditions, Side, Variation
from compat.judge.evidence import Evidence
from compat.judge.lookups import OlderReleases, ReleasesBetween
from compat.results.model import Dependency
from compat.system import search
from compat.system.search import Reply

_AGES = (1.0, 0.5, 0.25, 0.1)
"""A project may be too new for the packages of its floor's day."""
_Versions = Mapping[str, Version]


@dataclass(frozen=True)
class Tried:
    attempt: Attempt
    works: Reply


Probe = Callable[[Variation, str], Tried]
"""Makes the failing attempt again with other versions, for a reason."""


def older_sets(today: Conditions, side: Side, evidence: Evidence) -> Iterator[Variation]:
    """Yields sets of earlier versions, the oldest first."""
    seen = set()
    for age in _AGES:
        down_to = evidence.answer(OlderReleases(today, side, age))
        if down_to and down_to not in seen:
            seen.add(down_to)
            yield Variation(side, down_to=down_to)


def culprit(failing: Attempt, working: Attempt, side: Side, probe: Probe, evidence: Evidence) -> Dependency | None:
    """Returns None if no package that both have explains the difference."""
    gap = _Gap(side, probe, {}, failing.installed[side].versions, working.installed[side].versions)
    # The working set may have a release that an earlier round has ruled out, for another failure.
    limits = [limit.dependency for limit in failing.conditions.limits if limit.side is side]
    barred = {one.name for one in limits if one.name in gap.differing and not one.allows(gap.working[one.name])}
    if barred:
        within = gap.holding({name: gap.working[name] for name in gap.differing if name not in barred})
        if within.works is not True:
            return None
        gap = replace(gap, working=within.attempt.installed[side].versions)
    tried: set[str] = set()
    suspects = gap.differing
    while suspects:
        name, gap = _narrowed(gap, suspects)
        if not name:
            return None
        tried.add(name)
        # To hold one package back can take others with it, and any of those may be the cause.
        suspects = [other for other in gap.differing if other not in tried]
        without = gap.holding({other: gap.working[other] for other in suspects}) if suspects else None
        if without and without.works is False:  # they stay as they are, or their own failures would count as its
            held = {**gap.held, **{other: gap.working[other] for other in suspects}}
            gap = replace(gap, held=held, failing=without.attempt.installed[side].versions)
        if not without or without.works is not True:
            return _neighbours(gap, name, failing.conditions, evidence)
        gap = replace(gap, working=without.attempt.installed[side].versions)
    return None


@dataclass(frozen=True)
class _Gap:
    """The two sets that are nearest to each other so far."""

    side: Side
    probe: Probe
    held: _Versions
    """The working versions that the failing set has been given."""
    failing: _Versions
    working: _Versions

    @property
    def differing(self) -> list[str]:
        both = self.failing.keys() & self.working.keys()
        return sorted(name for name in both if self.failing[name] != self.working[name])

    def holding(self, more: _Versions) -> Tried:
        pins = [f"{name}=={version}" for name, version in sorted(more.items())]
        shown = ", ".join(pins) if len(pins) <= 3 else f"other versions of {len(pins)} packages"
        held = tuple(f"{name}=={version}" for name, version in sorted({**self.held, **more}.items()))
        return self.probe(Variation(self.side, held=held), f"trying {shown}")


def _narrowed(gap: _Gap, suspects: Sequence[str]) -> tuple[str | None, _Gap]:
    """Returns the first suspect that works once it and those before it are held, and the sets on either side of it."""

    def first(count: int) -> _Versions:
        return {name: gap.working[name] for name in suspects[:count]}

    def versions(count: int) -> _Versions:
        return gap.holding(first(count)).attempt.installed[gap.side].versions

    known: dict[int, Reply] = {0: False, len(suspects): True}
    found = search.find(range(len(suspects) + 1), lambda count: gap.holding(first(count)).works, known=known)
    before, after = found.before or 0, found.after or len(suspects)
    if found.unknown:
        return None, gap
    failing = versions(before) if before else gap.failing
    working = versions(after) if after < len(suspects) else gap.working
    return suspects[before], _Gap(gap.side, gap.probe, {**gap.held, **first(before)}, failing, working)


def _neighbours(gap: _Gap, name: str, conditions: Conditions, evidence: Evidence) -> Dependency | None:
    if name not in gap.differing:
        return None
    fails, works = gap.failing[name], gap.working[name]
    releases = [fails, *evidence.answer(ReleasesBetween(conditions, name, fails, works)), works]
    known: dict[Version, Reply] = {fails: False, works: True}
    found = search.find(releases, lambda release: gap.holding({name: release}).works, known=known)
    return Dependency(name, works=found.after or works, fails=found.before or fails)
