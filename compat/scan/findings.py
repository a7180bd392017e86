"""Holds a project's uses against a framework's releases."""

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache as memoized
from pathlib import Path

from packaging.version import Version

from compat import frameworks
from compat.frameworks import Framework
from compat.matrix.config import Settings
from compat.project import tree
from compat.project.declared import Bound
from compat.releases import Index
from compat.releases.http import CONNECTIONS
from compat.results.model import Finding
from compat.scan import queries
from compat.scan.api import READER
from compat.scan.history import History
from compat.scan.queries import CALLED
from compat.scan.source import Skipped, Source, Use, Uses
from compat.scan.source.guards import Test, is_sure
from compat.scan.source.project import is_ignored
from compat.scan.tracer import Dates, Tracer
from compat.system import cache, collector, jsonfile
from compat.system.errors import Unavailable
from compat.system.paths import relative


@dataclass(frozen=True)
class Scan:
    floor: Version
    """The release that the uses were held against."""
    at_least: Version | None
    missing: tuple[Finding, ...]
    removed: tuple[Finding, ...]
    in_functions: tuple[Finding, ...]
    hints: tuple[Finding, ...]
    """Members that the floor lacks, of values that may not be the framework's."""
    partners: tuple[str, ...]
    """Those that the project uses."""
    skipped: tuple[Skipped, ...]
    unreadable: tuple[str, ...]
    releases_read: tuple[Version, ...]
    bytes_read: int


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
    bound, index, name = request.bound, history.index, history.framework.name
    admitted = [release for release in history.all_releases if bound.admits(release)]
    if not admitted:
        message = f"the index has no readable file of a {name} that {bound.specifier or 'the bound'} admits"
        raise Unavailable("no-release", message, "Check the bound and `index`.")
    floor = request.start or admitted[0]
    later = [
        one for one in history.all_releases if floor < one <= admitted[-1] and (one < admitted[0] or one in admitted)
    ]
    # An index of the framework's own need not have its partners.
    others = index.general

    def key(partners: Iterable[str]) -> str:
        listings = [*map(index.files, history.framework.distributions), *map(others.files, partners)]
        files = [file.key for listing in listings for release in listing.values() for file in release]
        return cache.key(
            READER, request.source.key, request.settings, request.root, floor, later, request.removals, files
        )

    path = cache.area("releases") / name / f"scan-{cache.key(str(request.source.folder), request.removals)}.json"
    kept_key, found = jsonfile.recall(path, tuple[str, Scan]) or ("", None)
    with contextlib.suppress(Unavailable):
        if found and kept_key == key(found.partners):
            return replace(found, bytes_read=index.client.received, skipped=_with_nested(found.skipped, request))
    job = _Job(history, others, request, [floor, *later])
    with collector.paused():
        found = job.run()
    if job.is_whole:
        jsonfile.save(path, (key(found.partners), found))
    return replace(found, skipped=_with_nested(found.skipped, request))


def _with_nested(skipped: Sequence[Skipped], request: Request) -> tuple[Skipped, ...]:
    folder = request.source.folder
    nested = (relative(folder / name, request.root) for name in tree.nested_projects(folder))
    return (*skipped, *(Skipped(f"{name}/", "another distribution") for name in nested))


class _Job:
    def __init__(self, history: History, others: Index, request: Request, releases: Sequence[Version]) -> None:
        self.history = history
        self.others = others
        self.request = request
        self.releases = releases
        self.is_whole = True
        self._shown: dict[str, str] = {}

    def run(self) -> Scan:
        history, request, framework = self.history, self.request, self.history.framework
        histories = [history]
        pool, own = ThreadPoolExecutor(CONNECTIONS), Tracer(history, [], self.releases)

        def foresee(query: str) -> None:
            if request.removals and query.partition(".")[0] in framework.modules:
                pool.submit(own.dates, query, self.releases, always_runs=False)

        try:
            # The releases are read while the project is parsed.
            ends = {self.releases[0], self.releases[-1] if request.removals else self.releases[0]}
            early = [pool.submit(history.answer, release, framework.module) for release in ends]
            request.source.parse(memoized(foresee))
            found = request.source.uses(request.beside or framework, request.settings)
            for future in early:
                future.result()
            roots = {use.query.partition(".")[0] for use in found.uses}
            partners = [name for name in framework.partners if frameworks.get(name).module in roots]
            skipped = [Skipped(self._file(one.path), one.why) for one in found.skipped]
            findings = self._findings(self._own(found.uses), own, pool)
            for name in partners:
                try:
                    histories.append(partner := History(self.others, frameworks.get(name)))
                    uses = [use for use in found.uses if use.query.startswith(f"{partner.framework.module}.")]
                    findings += self._findings(uses, Tracer(history, [partner], self.releases), pool)
                except Unavailable as error:
                    self.is_whole = False
                    skipped.append(Skipped(name, f"could not be read: {error}"))
            hints = self._findings(list(self._guesses(found)), own, pool)
        finally:
            pool.shutdown(cancel_futures=True)
            for one in histories:
                one.save()
        always = _in_order(finding for finding, in_function in findings if not in_function)
        listed = {(one.name, one.file, one.line) for one, _ in findings}
        return Scan(
            self.releases[0],
            at_least=max((finding.since for finding in always if finding.since), default=None),
            missing=tuple(finding for finding in always if finding.since),
            removed=tuple(finding for finding in always if finding.removed),
            in_functions=_in_order(finding for finding, in_function in findings if in_function),
            hints=_in_order(one for one, _ in hints if one.since and (one.name, one.file, one.line) not in listed),
            partners=tuple(partners),
            skipped=tuple(skipped),
            unreadable=tuple(found.unreadable),
            releases_read=tuple(history.read),
            bytes_read=sum(index.client.received for index in {history.index, self.others}),
        )

    def _own(self, uses: Sequence[Use]) -> list[Use]:
        modules = self.history.framework.modules
        # The search finds what C++ names would tell it by compiling, which it does anyway.
        wants_cxx = self.request.removals and not self.request.beside
        return [
            use
            for use in uses
            if use.query.partition(".")[0] in modules
            or (queries.is_header(use.query) and not self.request.beside)
            or (queries.is_cxx(use.query) and wants_cxx)
        ]

    def _guesses(self, found: Uses) -> Iterator[Use]:
        """Yields the uses that members of unknown values would be, if the values were the framework's."""
        history, newest = self.history, self.history.all_releases[-1]
        known: dict[str, str | None] = {}
        for use in found.untyped if self.request.removals else ():
            if use.query not in known:
                guesses = [f"{receiver}{CALLED}{use.query}" for receiver in history.framework.receivers]
                is_new = not any(history.has(self.releases[0], guess) for guess in guesses)
                known[use.query] = next((guess for guess in guesses if is_new and history.has(newest, guess)), None)
            if (query := known[use.query]) and is_sure(use.guard):
                yield Use(query, use.file, use.lines, in_function=True)

    def _findings(self, uses: Sequence[Use], tracer: Tracer, pool: Executor) -> list[tuple[Finding, bool]]:
        """Returns each with whether it is in a function."""
        always = {use.query for use in uses if not use.in_function}
        asked: dict[str, set[Test]] = {}
        for use in uses:
            asked.setdefault(use.query, set()).add(use.guard)

        def date(query: str) -> Dates:
            releases = tracer.let_in(query, asked[query])
            if self.request.removals:
                return tracer.dates(query, releases, always_runs=query in always)
            timeline = tracer.timeline(query) if query in always and releases else None
            return Dates(timeline.arrival(query, releases[0]) if timeline else None)

        dated = {query: dates for query, dates in zip(asked, pool.map(date, asked), strict=True) if dates != Dates()}
        changed = [use for use in uses if use.query in dated]
        found = []
        for use, dates in zip(
            changed, pool.map(lambda use: tracer.unguarded(use, dated[use.query]), changed), strict=True
        ):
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
