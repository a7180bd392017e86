"""Holds a project's uses against a framework's releases."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from compat.frameworks import Framework
from compat.history import queries
from compat.history.queries import CALLED
from compat.history.releases import History
from compat.matrix.config import Settings
from compat.project.declared import Bound
from compat.results.model import Finding
from compat.results.scan import Scan, Skipped
from compat.scan.dating import Dating
from compat.scan.source import Source, Use, Uses
from compat.scan.source.guards import is_sure
from compat.scan.source.project import is_ignored
from compat.system import collector
from compat.system.errors import Unavailable
from compat.system.paths import relative


@dataclass(frozen=True)
class Request:
    source: Source
    settings: Settings
    root: Path
    """The folder that paths are shown from."""
    bound: Bound
    start: Version | None = None
    """The release to start from, if not the declared floor."""
    removals: bool = True
    """Whether to look for them, up to the newest release that the bound admits."""
    beside: Framework | None = None
    """When a partner is scanned against its own bound, the framework that it goes with."""


def scan(history: History, request: Request) -> Scan:
    with started(history, request) as result:
        return result()


@contextlib.contextmanager
def started(history: History, request: Request) -> Iterator[Callable[[], Scan]]:
    """Yields what waits for the scan. All that were started on one source read their releases while it is parsed."""
    bound, name = request.bound, history.framework.name
    admitted = [release for release in history.all_releases if bound.admits(release)]
    if not admitted:
        message = f"the index has no readable file of a {name} that {bound.specifier or 'the bound'} admits"
        raise Unavailable("no-release", message, "Check the bound and `index`.")
    floor = request.start or admitted[0]
    later = [
        one for one in history.all_releases if floor < one <= admitted[-1] and (one < admitted[0] or one in admitted)
    ]
    dating = Dating(history, [floor, *later], removals=request.removals)
    with collector.paused(), contextlib.closing(dating):
        job = _Job(dating, request)
        if request.removals:
            request.source.preview(request.beside or history.framework, request.settings, job.read_ahead)
        yield job.run


class _Job:
    def __init__(self, dating: Dating, request: Request) -> None:
        self.dating = dating
        self.history = dating.history
        self.floor = dating.releases[0]
        self.request = request
        self._shown: dict[str, str] = {}

    def read_ahead(self, uses: Sequence[Use]) -> None:
        if wanted := [use for use in uses if self._is_wanted(use.query)]:
            self.dating.read_ahead(wanted)

    def run(self) -> Scan:
        history, request, framework = self.history, self.request, self.history.framework
        found = request.source.uses(request.beside or framework, request.settings)
        history.answer(self.floor, framework.module)  # raises for a floor that cannot be read, even with no uses
        owners = {
            query: self.dating.owner(query) for query in {use.query for use in found.uses} if self._is_wanted(query)
        }
        partners = [name for name in framework.partners if name in owners.values()]
        skipped = [Skipped(self._file(one.path), one.why) for one in found.skipped]
        findings = self._findings([use for use in found.uses if owners.get(use.query) == framework.name])
        for name in partners:
            try:
                findings += self._findings([use for use in found.uses if owners.get(use.query) == name])
            except Unavailable as error:
                skipped.append(Skipped(name, f"could not be read: {error}"))
        skipped += [Skipped(f"{self._file(name)}/", "another distribution") for name in request.source.nested]
        hints = self._findings(list(self._guesses(found)))
        always = _in_order(finding for finding, in_function in findings if not in_function)
        listed = {(one.name, one.file, one.line) for one, _ in findings}
        return Scan(
            self.floor,
            at_least=max((finding.since for finding in always if finding.since), default=None),
            missing=tuple(finding for finding in always if finding.since),
            removed=tuple(finding for finding in always if finding.removed),
            in_functions=_in_order(finding for finding, in_function in findings if in_function),
            hints=_in_order(one for one, _ in hints if one.since and (one.name, one.file, one.line) not in listed),
            partners=tuple(partners),
            skipped=tuple(skipped),
            unreadable=tuple(found.unreadable),
            releases_read=tuple(history.read),
            bytes_read=sum(index.client.received for index in {history.index, history.index.general}),
        )

    def _is_wanted(self, query: str) -> bool:
        if self.request.beside:
            return query.partition(".")[0] in self.history.framework.modules
        # The search finds what C++ names would tell it by compiling, which it does anyway.
        return self.request.removals or not queries.is_cxx(query)

    def _guesses(self, found: Uses) -> Iterator[Use]:
        """Yields the uses that members of unknown values would be, if the values were the framework's."""
        history, newest = self.history, self.history.all_releases[-1]
        known: dict[str, str | None] = {}
        for use in found.untyped if self.request.removals else ():
            if use.query not in known:
                guesses = [f"{receiver}{CALLED}{use.query}" for receiver in history.framework.receivers]
                is_new = not any(history.has(self.floor, guess) for guess in guesses)
                known[use.query] = next((guess for guess in guesses if is_new and history.has(newest, guess)), None)
            if (query := known[use.query]) and is_sure(use.guard):
                yield Use(query, use.file, use.lines, in_function=True)

    def _findings(self, uses: Sequence[Use]) -> list[tuple[Finding, bool]]:
        """Returns each with whether it is in a function."""
        found = []
        for use, dates in self.dating.changes(uses):
            came, went = dates.came, dates.went
            is_one = came and went and came.name == went.name
            parts = [(came, went)] if is_one else [(came, None), (None, went)]
            for since, removed in parts:
                if (change := since or removed) and not is_ignored(change.name, self.request.settings):
                    when = (since.release if since else None, removed.release if removed else None)
                    found += [
                        (Finding(change.name, self._file(use.file), n, *when), use.in_function) for n in use.lines
                    ]
        return found

    def _file(self, name: str) -> str:
        if name not in self._shown:
            self._shown[name] = relative(self.request.source.folder / name, self.request.root)
        return self._shown[name]


def _in_order(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    return tuple(sorted(dict.fromkeys(findings), key=lambda finding: (finding.file, finding.line)))
