"""Holds a project's uses against a framework's releases. `scan`, `verify` and `find` all get their findings here."""

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

from packaging.version import Version

from compat.frameworks import Framework
from compat.history import queries
from compat.history.queries import CALLED
from compat.history.releases import History
from compat.matrix import bounds
from compat.matrix.config import Settings
from compat.project.declared import Bound
from compat.results.model import Added, Finding, Place
from compat.results.scan import Scan, Skipped
from compat.scan.dating import Dates, Dating
from compat.scan.extras import Declared, Extras
from compat.scan.facts import Facts
from compat.scan.failing import Dated, Failing, Outcome, Settled
from compat.scan.guards import Guards
from compat.scan.pairing import Change
from compat.scan.source import Source, Use, Uses
from compat.system import collector, recursion
from compat.system.errors import Unavailable
from compat.system.paths import relative
from compat.system.textfile import TextFile


@dataclass(frozen=True)
class Request:
    source: Source
    settings: Settings
    root: Path
    """The folder that paths are shown from."""
    bound: Bound
    declared: Declared
    start: Version | None = None
    """The release to start from, if not the declared floor."""
    will_build: bool = False
    """Whether cells follow. Their compiler finds what C++ names would tell, and they have no use for hints."""
    beside: Framework | None = None
    """When a partner is scanned against its own bound, the framework that it goes with."""


@contextlib.contextmanager
def started(history: History, request: Request, including: Version | None = None) -> Iterator["Analysis"]:
    """Yields an analysis of the admitted releases. All that were started on one source read while it is parsed."""
    dating = Dating(history, releases_for(history, request, including))
    with collector.paused(), recursion.deep(), contextlib.closing(dating):
        analysis = Analysis(dating, request)
        if not request.will_build:
            dating.open_ends()
            request.source.preview(analysis.framework, request.settings, analysis.read_ahead)
        yield analysis


def releases_for(history: History, request: Request, including: Version | None = None) -> list[Version]:
    """Returns those that the uses are held against, from the floor up."""
    bound, every = request.bound, history.all_releases
    wanted = [release for release in every if bound.admits(release)]
    if including:
        wanted += [release for release in every if release <= including][-1:] or every[:1]
    if not wanted:
        message = f"the index has no readable file of a {history.framework.name} that {bound.specifier or 'the bound'}"
        raise Unavailable("no-release", f"{message} admits", "Check the bound and `index`.")
    floor, newest = request.start or min(wanted), max(wanted)
    later = [one for one in every if floor < one <= newest and (one < wanted[0] or one in wanted)]
    return [floor, *later]


class Analysis:
    def __init__(self, dating: Dating, request: Request) -> None:
        self.dating = dating
        self.history = dating.history
        self.floor = dating.releases[0]
        self.request = request
        self.framework = request.beside or dating.history.framework
        self._extras = Extras(self.history, request.declared)
        self._text_of = cache(lambda file: TextFile.read(request.source.folder / file))
        self._unread_partners: list[Skipped] = []
        self._shown = cache(lambda file: relative(request.source.folder / file, request.root))

    def read_ahead(self, uses: Sequence[Use]) -> None:
        if wanted := [use for use in uses if self._is_wanted(use.query)]:
            self.dating.read_ahead(wanted)

    def scan(self, releases: Sequence[Version] | None = None) -> Scan:
        """Returns what fails on any of these releases, by default all from the floor up."""
        history, source = self.history, self.request.source
        history.answer(self.floor, history.framework.module)  # raises for a floor that cannot be read
        releases = releases or self.dating.releases
        settlement = self._failing.settle(releases, [] if self.request.will_build else self._guessed())
        settled = settlement.uses
        failing = [one for one in settled if one.outcome is Outcome.FAILS]
        always = [one for one in failing if not one.weak.in_function]
        skipped = [Skipped(self._shown(one.path), one.why) for one in self._uses.skipped]
        skipped += self._unread_partners
        skipped += [Skipped(f"{self._shown(name)}/", "another distribution") for name in source.nested]
        return Scan(
            self.floor,
            at_least=self._after(settlement.last_failing),
            imports_from=self._after(settlement.last_failing_import),
            missing=self._findings(one for one in always if one.weak.since),
            removed=self._findings(one for one in always if one.weak.removed),
            in_functions=self._findings(one for one in failing if one.weak.in_function),
            functions_count=self.request.settings.on_unproved == "fail",
            hints=self._hints(settlement.guesses, failing),
            silenced=self._findings(one for one in settled if one.outcome is Outcome.SILENCED),
            trusted=self._findings(one for one in settled if one.outcome is Outcome.TRUSTED),
            partners=tuple(name for name in history.framework.partners if name in self._by_owner),
            skipped=tuple(dict.fromkeys(skipped)),
            unreadable=tuple(
                self._shown(file) for file in self._uses.unreadable if not self._failing.is_excluded(file)
            ),
            releases_read=tuple(history.read),
            bytes_read=sum(index.client.received for index in {history.index, history.index.general}),
            stop_the_import=self._findings(one for one in always if self._failing.is_core(one.weak.file)),
            above_cap=tuple(bounds.above_cap(self.request.bound, history.all_releases)),
        )

    def may_fail(self, release: Version) -> bool:
        """Returns False if the release has all that is used, and every file could be read. It reads no other."""
        nearest = max((one for one in self.dating.releases if one <= release), default=self.floor)
        wanted = [query for own in self._by_owner.values() for query in own]
        return bool(self._uses.unreadable) or self.dating.lacks_any(nearest, wanted)

    def against_extras(self, release: Version) -> tuple[Finding, ...]:
        """Returns what fails in an extra's module on that extra's own floor, where that is above the release."""
        return self._findings(one for one in self._failing.of_extras(release) if one.outcome is Outcome.FAILS)

    def added(self, use: Finding, change: Change, floor: Version) -> Added:
        """Returns a finding that is new, with the ways to mend it."""
        drops = sum(floor <= release < use.since for release in self.dating.releases) if use.since else 0
        found = Added(use, floor, change.code(use), change.is_edited(use), drops)
        guard = self._guards.around(use)
        if not guard:
            return found
        like = Place(self._shown(guard.file), guard.line) if guard.file else None
        return replace(found, guard=guard.text, guard_like=like)

    @cached_property
    def _guards(self) -> Guards:
        facts = Facts(self.history.framework, self.request.beside, self.dating, self._extras)
        return Guards(self.request.source, self.framework, facts)

    def is_guarded(self, module: str, error: frozenset[str], release: Version) -> bool:
        """Returns whether the project allows for a module that cannot be imported on a release."""
        return self._failing.is_guarded(module, error, release)

    @cached_property
    def _uses(self) -> Uses:
        return self.request.source.uses(self.framework, self.request.settings)

    @cached_property
    def _by_owner(self) -> dict[str, list[str]]:
        """The queries about the framework, and about each partner."""
        found: dict[str, list[str]] = {}
        for query in filter(self._is_wanted, dict.fromkeys(use.query for use in self._uses.uses)):
            found.setdefault(self.dating.owner(query), []).append(query)
        return found

    @cached_property
    def _failing(self) -> Failing:
        dates: dict[str, Dates] = {}
        for owner, wanted in self._by_owner.items():
            try:
                dates |= self.dating.all_dates(wanted)
            except Unavailable as error:
                if owner == self.history.framework.name:
                    raise
                self._unread_partners.append(Skipped(owner, f"could not be read: {error}"))
        request = self.request
        dated = [(use, dates[use.query]) for use in self._uses.uses if use.query in dates]
        return Failing(request.source, request.beside, request.settings, self.dating, self._extras, dated)

    def _is_wanted(self, query: str) -> bool:
        if self.request.beside:
            return query.partition(".")[0] in self.history.framework.modules
        return not (self.request.will_build and queries.is_cxx(query))

    def _after(self, last: Version | None) -> Version | None:
        return next((release for release in self.history.all_releases if last and release > last), None)

    def _guessed(self) -> Dated:
        """Returns the uses that members of unknown values would be, if the values were the framework's."""
        guesses = {query: self._guess(query) for query in {use.query for use in self._uses.untyped}}
        uses = []
        for use in self._uses.untyped:
            if guess := guesses[use.query]:
                receiver = queries.steps(guess.removesuffix(use.query))
                uses.append(Use(guess, use.file, use.sites, in_function=True, given=len(receiver)))
        dates = self.dating.all_dates({use.query for use in uses})
        return [(use, Dates(dates[use.query].came)) for use in uses if use.query in dates]

    def _hints(self, guesses: Sequence[Settled], failing: Sequence[Settled]) -> tuple[Finding, ...]:
        listed = {(one.name, one.weak.file, one.weak.site.line) for one in failing}
        return self._findings(
            one
            for one in guesses
            if one.outcome is Outcome.FAILS and (one.name, one.weak.file, one.weak.site.line) not in listed
        )

    def _guess(self, member: str) -> str | None:
        history = self.history
        guesses = [f"{receiver}{CALLED}{member}" for receiver in history.framework.receivers]
        if hasattr(str, member.lstrip(".")) or any(history.has(self.floor, guess) for guess in guesses):
            return None
        return next((guess for guess in guesses if history.has(history.all_releases[-1], guess)), None)

    def _findings(self, settled: Iterable[Settled]) -> tuple[Finding, ...]:
        """Returns one finding for each name and place, with both its dates if it came and went."""
        found: dict[tuple[str, int, int, str], Finding] = {}
        for one in settled:
            weak = one.weak
            key = (self._shown(weak.file), weak.site.line, self._column(one), one.name)
            other = found.get(key) or Finding(one.name, *key[:2])
            fails_from = (
                one.first if one.first != (weak.removed or self.floor) and not self.request.will_build else None
            )
            dates = weak.since or other.since, weak.removed or other.removed
            found[key] = Finding(one.name, *key[:2], *dates, key[2], other.fails_from or fails_from)
        return tuple(found[key] for key in sorted(found))

    def _column(self, settled: Settled) -> int:
        """Returns the character, from 1, at which a use starts."""
        site = settled.weak.site
        if not settled.weak.file.endswith(".py"):
            return site.column + 1
        return self._text_of(settled.weak.file).characters_before(site.line, site.column) + 1
