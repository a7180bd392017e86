"""Works out, for each use that some release lacks, whether such a release gets to it. It reads no file itself."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial

from packaging.version import Version

from compat import frameworks
from compat.scan.dating import Dating
from compat.scan.extras import Extras
from compat.scan.facts import Facts, OneRelease
from compat.scan.flow import Catalog, Project, Reach, Way, Weak, errors


@dataclass(frozen=True)
class Course:
    way: Way
    first: Version | None = None
    """The oldest release on which it is open."""


@dataclass(frozen=True)
class Given:
    framework: str
    beside: str | None
    """The framework that it goes with, if it is a partner."""
    weak: Sequence[Weak]


@dataclass(frozen=True)
class Wanted:
    given: Given
    releases: Sequence[Version]
    counted: Sequence[bool]
    """For each use, whether it counts if it fails."""
    guessed: Sequence[Weak]
    """Uses that have no say in how the code runs."""


@dataclass(frozen=True)
class Found:
    of_uses: list[Course]
    last_failing: Version | None
    """The newest of the releases that are too old for a use that counts."""
    last_failing_import: Version | None
    """The same, without the uses in functions."""
    of_guesses: list[Course]


def of_all(wanted: Wanted, catalog: Catalog, dating: Dating, extras: Extras) -> Found:
    ways, weak, releases = Ways(wanted.given, catalog, dating, extras), wanted.given.weak, wanted.releases
    courses = [ways.of_use(one, releases) for one in weak]
    failing = [
        one for one, course, counts in zip(weak, courses, wanted.counted, strict=True) if course.first and counts
    ]
    return Found(
        courses,
        ways.last_failing(failing, releases),
        ways.last_failing([one for one in failing if not one.in_function], releases),
        [ways.of_use(one, dating.releases) for one in wanted.guessed],
    )


class Ways:
    def __init__(self, given: Given, catalog: Catalog, dating: Dating, extras: Extras) -> None:
        own = frameworks.get(given.framework)
        beside = frameworks.get(given.beside) if given.beside else None
        facts = Facts(own, beside, dating, extras)
        project = Project(catalog, beside or own, given.weak)
        self._catalog = catalog

        def reach(release: Version, *, is_sketch: bool = False) -> Reach:
            return Reach(project, OneRelease(facts, release), every, is_sketch=is_sketch)

        def every() -> Iterator[Reach]:
            return map(self._reach, reversed(dating.releases))

        self._reach = cache(reach)
        self._sketch = cache(partial(reach, is_sketch=True))

    def of_module(self, module: str, error: errors.Error, release: Version) -> Way:
        return self._reach(release).of_module(module, error)

    def of_use(self, weak: Weak, releases: Sequence[Version]) -> Course:
        """Returns the widest way on those of the releases that lack it."""
        widest = Way.CLOSED
        lacking = list(filter(weak.fails_on, releases))
        for release in lacking:
            if release != lacking[0] and self._is_plainly_closed(weak, release):
                continue
            widest = min(widest, self._way(weak, release))
            if widest is Way.OPEN:
                return Course(widest, release)
        return Course(widest)

    def last_failing(self, failing: Sequence[Weak], releases: Sequence[Version]) -> Version | None:
        early = [weak for weak in failing if weak.since]
        for release in reversed(releases):
            if any(weak.fails_on(release) and self._way(weak, release) is Way.OPEN for weak in early):
                return release
        return None

    def _is_plainly_closed(self, weak: Weak, release: Version) -> bool:
        """Returns whether the way is closed even without the tests that ignore another release, which are most.

        A test that is left out may go either way, so this finds no way closed that is open.
        """
        if not weak.is_direct or not self._catalog.has_file(weak.file):
            return False
        return self._sketch(release).of_use(weak) is Way.CLOSED

    def _way(self, weak: Weak, release: Version) -> Way:
        if not self._catalog.has_file(weak.file):  # a compiler takes all that stands outside `#if`
            return Way.OPEN
        return self._reach(release).of_use(weak)
