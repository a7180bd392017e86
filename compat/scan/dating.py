"""Dates many queries at once, each by the releases of the framework or partner that it belongs to."""

import threading
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

from packaging.version import Version

from compat import frameworks
from compat.history import queries
from compat.history.partners import Paired
from compat.history.queries import CALLED, Presence
from compat.history.releases import History
from compat.history.timeline import Change, Timeline
from compat.index.http import CONNECTIONS
from compat.scan.source import Use


@dataclass(frozen=True)
class Dates:
    came: Change | None = None
    went: Change | None = None


class Dating:
    def __init__(self, history: History, releases: Sequence[Version]) -> None:
        """`releases` are those to hold the uses against, from the floor up."""
        self.history = history
        self.releases = releases
        self.all_releases = history.all_releases
        self._pool = ThreadPoolExecutor(CONNECTIONS)
        self._partners = {frameworks.get(name).module: name for name in history.framework.partners}
        self._paired: dict[str, Paired] = {}
        self._dates: dict[str, Dates] = {}
        self._opening = threading.Lock()
        self._is_closed = False

    def open_ends(self) -> None:
        """Starts to read the first and the last release, which every query is put to."""
        for release in {self.releases[0], self.releases[-1]}:
            self._pool.submit(self.history.answer, release, self.history.framework.module)

    def close(self) -> None:
        self._is_closed = True
        self._pool.shutdown(cancel_futures=True)
        for history in (self.history, *(paired.partner for paired in self._paired.values())):
            history.save()

    def owner(self, query: str) -> str:
        """Returns the name of the partner that a query is about, or else of the framework."""
        return self._partners.get(query.partition(".")[0], self.history.framework.name)

    def partner_for(self, partner: str, release: Version) -> Version | None:
        """Returns the partner's release that is installed beside one of the framework."""
        return self._paired_with(partner).release_for(release) if partner in self._partners.values() else None

    def read_ahead(self, uses: Sequence[Use]) -> None:
        """Starts on what these uses need. Whatever fails here fails again in `all_dates`, if it is needed."""

        def read() -> None:
            for query in dict.fromkeys(use.query for use in uses):
                if not self._is_closed and not self._may_be_the_projects(query):
                    self.dates(query)

        self._pool.submit(read)

    def _may_be_the_projects(self, query: str) -> bool:
        """Returns whether it is a member that a release lacks. A later file may define it, and dating it is costly."""
        timeline = self._timeline(query) if f"{CALLED}." in query else None
        return timeline is not None and any(timeline.lacks(self.releases[end], query) for end in (0, -1))

    def lacks(self, release: Version, query: str) -> bool:
        timeline = self._timeline(query)
        return timeline is not None and timeline.lacks(release, query)

    def lacks_any(self, release: Version, wanted: Collection[str]) -> bool:
        return any(self._pool.map(partial(self.lacks, release), wanted))

    def all_dates(self, wanted: Collection[str]) -> dict[str, Dates]:
        """Returns those of the queries that came or went."""
        found = zip(wanted, self._pool.map(self.dates, wanted), strict=True)
        return {query: dates for query, dates in found if dates.came or dates.went}

    def dates(self, query: str) -> Dates:
        """Returns what comes after the first of the releases, and what has gone by the last."""
        if query not in self._dates:
            timeline = self._timeline(query)
            self._dates[query] = _dates(timeline, query, self.releases) if timeline else Dates()
        return self._dates[query]

    def presence(self, query: str, release: Version) -> Presence:
        """Returns whether one of the releases has it, going by its dates, so that few releases are read."""
        timeline, dates = self._timeline(query), self.dates(query)
        if (dates.came and release < dates.came.release) or (dates.went and release >= dates.went.release):
            return Presence.ABSENT
        if dates.came or dates.went:
            return Presence.PRESENT
        ends = {timeline.answer(self.releases[end], query).presence for end in (0, -1)} if timeline else set()
        return ends.pop() if len(ends) == 1 else Presence.PERHAPS

    def looked_up(self, query: str, release: Version) -> Presence:
        """Returns whether one of the framework's releases has it, going by that release's own files."""
        return self.history.answer(release, query).presence

    def _timeline(self, query: str) -> Timeline | None:
        root = query.partition(".")[0]
        if root in self.history.framework.modules or not queries.is_python(query):
            return self.history
        return self._paired_with(self._partners[root]) if root in self._partners else None

    def _paired_with(self, name: str) -> Paired:
        with self._opening:
            if name not in self._paired:
                # An index of the framework's own need not have its partners.
                self._paired[name] = Paired(self.history, History(self.history.index.general, frameworks.get(name)))
        return self._paired[name]


def _dates(timeline: Timeline, query: str, releases: Sequence[Version]) -> Dates:
    came = timeline.arrival(query, releases[0])
    span = [release for release in releases if not came or release >= came.release]
    went = None
    # A name can go before its module does, so the releases before each removal are asked again.
    while span and (earlier := _departure(timeline, query, span, may_be_gone=not came)):
        went, span = earlier, [release for release in span if release < earlier.release]
    return Dates(came, went)


def _departure(timeline: Timeline, query: str, span: Sequence[Version], *, may_be_gone: bool) -> Change | None:
    """Returns when the part that the last of these releases lacks went. `may_be_gone` allows for before the first."""
    first, last = span[0], span[-1]
    if not timeline.lacks(last, query):
        return None
    part = timeline.answer(last, query).name
    presence = timeline.answer(first, part).presence
    is_a_name = queries.is_dotted_or_header(query)
    if presence is Presence.PERHAPS:
        having = timeline.sample_with(part, span[1:-1], 4)
        # A deprecated name is made at run time, so only an older release plainly has it.
        having = having or (timeline.last_with(part, first) if is_a_name else None)
    elif presence is Presence.ABSENT:
        # In no later release either: an older one had it, or it is added at run time.
        having, last = timeline.last_with(part, first) if may_be_gone and is_a_name else None, first
    else:
        having = first
    return timeline.departure(query, having, last) if having else None
