"""Settles which of the uses that some release lacks are failures."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from fnmatch import fnmatchcase

from packaging.version import Version

from compat.frameworks import Framework
from compat.matrix.config import Settings
from compat.scan import ways
from compat.scan.dating import Dates, Dating
from compat.scan.extras import Extras
from compat.scan.flow import Catalog, Way, Weak, errors
from compat.scan.source import Source, Use
from compat.scan.source.mentions import How, split_call
from compat.system import recall

Dated = Sequence[tuple[Use, Dates]]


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


@dataclass(frozen=True)
class Settlement:
    uses: list[Settled]
    last_failing: Version | None
    last_failing_import: Version | None
    guesses: list[Settled]


class Failing:
    def __init__(
        self, source: Source, beside: Framework | None, settings: Settings, dating: Dating, extras: Extras, dated: Dated
    ) -> None:
        self.source = source
        self.settings = settings
        self._named = _named(dated)
        self._dating = dating
        self._extras = extras
        own = dating.history.framework
        asked_for = [*(settings.imports or ()), *(entry.partition(":")[0] for entry in source.entries)]
        self._catalog = Catalog(source, beside or own, asked_for)
        self._given = ways.Given(own.name, beside.name if beside else None, [weak for weak, _ in self._named])
        self._ways = ways.Ways(self._given, self._catalog, dating, extras)

    def is_guarded(self, module: str, error: errors.Error, release: Version) -> bool:
        """Returns whether the project allows for a module that cannot be imported on a release."""
        return self._ways.of_module(module, error, release) is not Way.OPEN

    def settle(self, releases: Sequence[Version], guessed: Dated) -> Settlement:
        guesses = _named(guessed)
        counted = [self._counts(name, weak) for weak, name in self._named]
        wanted = ways.Wanted(self._given, releases, counted, [weak for weak, _ in guesses])
        path = self.source.kept_at("uses", self._given.framework, str(releases[0]), str(releases[-1]))
        found = recall.result_of(ways.of_all, wanted, [self._catalog, self._dating, self._extras], ways.Found, path)
        return Settlement(
            list(map(self._settled, self._named, found.of_uses)),
            found.last_failing,
            found.last_failing_import,
            list(map(self._settled, guesses, found.of_guesses)),
        )

    def of_extras(self, above: Version) -> Iterator[Settled]:
        """Yields what becomes of each use in an extra's module, on the lowest release that the extra admits."""
        for weak, name in self._named:
            floors = filter(None, map(self._extras.floor_of, self.source.modules.get(weak.file, "").split(".")))
            floor = max(floors, default=above)
            if floor > above:
                lowest = [one for one in self._dating.releases if one >= floor][:1]
                yield self._settled((weak, name), self._ways.of_use(weak, lowest))

    def is_core(self, file: str) -> bool:
        return file in self.source.files and self._catalog.is_core(self.source.modules[file])

    def is_excluded(self, file: str) -> bool:
        return file in self.source.modules and self.settings.excludes(self.source.modules[file])

    def _settled(self, named: tuple[Weak, str], course: ways.Course) -> Settled:
        weak, name = named
        if course.way is Way.OPEN:
            return Settled(
                name, weak, Outcome.SILENCED if self._is_silenced(name, weak) else Outcome.FAILS, course.first
            )
        return Settled(name, weak, Outcome.TRUSTED if course.way is Way.TRUSTED else Outcome.GUARDED)

    def _counts(self, name: str, weak: Weak) -> bool:
        if weak.in_function and self.settings.on_unproved != "fail":
            return False
        return not self._is_silenced(name, weak)

    def _is_silenced(self, name: str, weak: Weak) -> bool:
        has_comment = not self.source.silenced(weak.file).isdisjoint((weak.site.line, weak.site.start_line))
        if has_comment or self.is_excluded(weak.file):
            return True
        globs = self.settings.ignore_names
        return any(fnmatchcase(name, f"{glob}{rest}") for glob in globs for rest in ("", "[.(: ]*"))


def _named(dated: Dated) -> list[tuple[Weak, str]]:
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
