"""Settles, for each use that some release lacks, whether such a release gets to it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from fnmatch import fnmatchcase
from functools import cache, partial

from packaging.version import Version

from compat.frameworks import Framework
from compat.matrix.config import Settings
from compat.scan.dating import Dates
from compat.scan.facts import Facts, OneRelease
from compat.scan.flow import Project, Reach, Way, Weak, errors
from compat.scan.source import Source, Use
from compat.scan.source.mentions import How, split_call
from compat.system.textfile import TextFile


class Outcome(Enum):
    FAILS = auto()
    TRUSTED = auto()
    """It lies behind a version test that cannot be read."""
    GUARDED = auto()
    SILENCED = auto()


@dataclass(frozen=True)
class Settled:
    name: str
    weak: Weak
    outcome: Outcome
    first: Version | None = None
    """The oldest release on which it fails."""


class Failing:
    def __init__(
        self, source: Source, framework: Framework, settings: Settings, facts: Facts, dated: Sequence[tuple[Use, Dates]]
    ) -> None:
        self.source = source
        self.settings = settings
        self._named = _named(dated)
        self._facts = facts
        asked_for = [*(settings.imports or ()), *(entry.partition(":")[0] for entry in source.entries)]
        self._project = Project(source, framework, [weak for weak, _ in self._named], asked_for)

        def reach(release: Version, *, is_sketch: bool = False) -> Reach:
            return Reach(self._project, OneRelease(facts, release), every, is_sketch=is_sketch)

        def every() -> Iterator[Reach]:
            return map(self._reach, reversed(facts.dating.releases))

        self._reach = cache(reach)
        self._sketch = cache(partial(reach, is_sketch=True))

    def is_guarded(self, module: str, error: errors.Error, release: Version) -> bool:
        """Returns whether the project allows for a module that cannot be imported on a release."""
        return self._reach(release).of_module(module, error) is not Way.OPEN

    def settle(self, releases: Sequence[Version]) -> list[Settled]:
        return [self._settled(name, weak, releases) for weak, name in self._named]

    def of_extras(self, above: Version) -> Iterator[Settled]:
        """Yields what becomes of each use in an extra's module, on the lowest release that the extra admits."""
        for weak, name in self._named:
            floors = filter(None, map(self._facts.floor_of_extra, self.source.modules.get(weak.file, "").split(".")))
            floor = max(floors, default=above)
            if floor > above:
                yield self._settled(name, weak, [one for one in self._facts.dating.releases if one >= floor][:1])

    def settle_others(self, dated: Sequence[tuple[Use, Dates]], releases: Sequence[Version]) -> list[Settled]:
        """Returns what becomes of uses that are only guessed, and so have no say in how the code runs."""
        return [self._settled(name, weak, releases) for weak, name in _named(dated)]

    def text_of(self, file: str) -> TextFile:
        return self._project.syntax(file).text

    def is_core(self, file: str) -> bool:
        return file in self.source.files and self._project.is_core(self.source.modules[file])

    def is_excluded(self, file: str) -> bool:
        return file in self.source.modules and self.settings.excludes(self.source.modules[file])

    def last_failing(self, failing: Sequence[Settled], releases: Sequence[Version]) -> Version | None:
        """Returns the newest of the releases that are too old for one of these uses."""
        early = [one.weak for one in failing if one.weak.since]
        for release in reversed(releases):
            if any(weak.fails_on(release) and self._way(weak, release) is Way.OPEN for weak in early):
                return release
        return None

    def _settled(self, name: str, weak: Weak, releases: Sequence[Version]) -> Settled:
        outcome = Outcome.GUARDED
        lacking = list(filter(weak.fails_on, releases))
        for release in lacking:
            if release != lacking[0] and self._is_plainly_closed(weak, release):
                continue
            way = self._way(weak, release)
            if way is Way.OPEN:
                return Settled(
                    name, weak, Outcome.SILENCED if self._is_silenced(name, weak) else Outcome.FAILS, release
                )
            if way is Way.TRUSTED:
                outcome = Outcome.TRUSTED
        return Settled(name, weak, outcome)

    def _is_plainly_closed(self, weak: Weak, release: Version) -> bool:
        """Returns whether the way is closed even without the tests that ignore another release, which are most.

        A test that is left out may go either way, so this finds no way closed that is open.
        """
        if not weak.is_direct or weak.file not in self.source.files:
            return False
        return self._sketch(release).of_use(weak) is Way.CLOSED

    def _way(self, weak: Weak, release: Version) -> Way:
        if weak.file not in self.source.files:  # a compiler takes all that stands outside `#if`
            return Way.OPEN
        return self._reach(release).of_use(weak)

    def _is_silenced(self, name: str, weak: Weak) -> bool:
        has_comment = not self.source.silenced(weak.file).isdisjoint((weak.site.line, weak.site.start_line))
        if has_comment or self.is_excluded(weak.file):
            return True
        globs = self.settings.ignore_names
        return any(fnmatchcase(name, f"{glob}{rest}") for glob in globs for rest in ("", "[.(: ]*"))


def _named(dated: Sequence[tuple[Use, Dates]]) -> list[tuple[Weak, str]]:
    return list(dict.fromkeys(one for use, dates in dated for one in _weak(use, dates)))


def _weak(use: Use, dates: Dates) -> Iterator[tuple[Weak, str]]:
    for change in (dates.came, dates.went):
        if not change or not use.needs(change.query):
            continue
        error = errors.named(use.raises(change.query).__name__)
        if ".ops." in change.query:  # old releases of torch raise this for an operator that they lack
            error |= errors.named("RuntimeError")
        since, removed = (change.release, None) if change is dates.came else (None, change.release)
        arguments = split_call(use.query)[1] if use.how is How.CHOSEN else ""
        name = use.query if arguments else change.name
        for site in use.sites:
            yield Weak(use.file, site, use.in_function, use.how, error, since, removed, arguments), name
