"""Dates many queries at once, each by the releases of the framework or partner that it belongs to."""

import threading
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor

from packaging.version import Version

from compat import frameworks
from compat.history.queries import CALLED
from compat.history.releases import History
from compat.index.http import CONNECTIONS
from compat.scan.source import Use
from compat.scan.source.guards import Test
from compat.scan.tracer import Dates, Tracer


class Dating:
    def __init__(self, history: History, releases: Sequence[Version], *, removals: bool) -> None:
        """`releases` are those to hold the uses against, from the floor up."""
        self.history = history
        self.releases = releases
        self.removals = removals
        self._pool = ThreadPoolExecutor(CONNECTIONS)
        self._opened = [history]
        self._partners = {frameworks.get(name).module: name for name in history.framework.partners}
        self._tracers = {history.framework.name: Tracer(history, [], releases)}
        self._opening = threading.Lock()
        self._is_closed = False
        for release in {releases[0], releases[-1] if removals else releases[0]}:
            self._pool.submit(history.answer, release, history.framework.module)

    def close(self) -> None:
        self._is_closed = True
        self._pool.shutdown(cancel_futures=True)
        for history in self._opened:
            history.save()

    def owner(self, query: str) -> str:
        """Returns the name of the partner that a query is about, or else of the framework."""
        return self._partners.get(query.partition(".")[0], self.history.framework.name)

    def read_ahead(self, uses: Sequence[Use]) -> None:
        """Starts on what these uses need. Whatever fails here fails again in `changes`, if it is needed."""

        def read() -> None:
            for query, guard in dict.fromkeys((use.query, use.guard) for use in uses):
                if not self._is_closed and not self._may_be_the_projects(query):
                    self._dates(query, [guard], always_runs=False)

        self._pool.submit(read)

    def _may_be_the_projects(self, query: str) -> bool:
        """Returns whether it is a member that a release lacks. A later file may define it, and dating it is costly."""
        timeline = self._tracer(query).timeline(query) if f"{CALLED}." in query else None
        return timeline is not None and any(timeline.lacks(self.releases[end], query) for end in (0, -1))

    def changes(self, uses: Sequence[Use]) -> list[tuple[Use, Dates]]:
        """Returns the uses of what came or went, with the changes that get past each one's guard."""
        always = {use.query for use in uses if not use.in_function}
        asked: dict[str, set[Test]] = {}
        for use in uses:
            asked.setdefault(use.query, set()).add(use.guard)
        found = self._pool.map(lambda query: self._dates(query, asked[query], always_runs=query in always), asked)
        dated = {query: dates for query, dates in zip(asked, found, strict=True) if dates != Dates()}
        changed = [use for use in uses if use.query in dated]
        return list(
            self._pool.map(lambda use: (use, self._tracer(use.query).unguarded(use, dated[use.query])), changed)
        )

    def _tracer(self, query: str) -> Tracer:
        if (owner := self.owner(query)) not in self._tracers:
            with self._opening:
                if owner not in self._tracers:
                    # An index of the framework's own need not have its partners.
                    self._opened.append(partner := History(self.history.index.general, frameworks.get(owner)))
                    self._tracers[owner] = Tracer(self.history, [partner], self.releases)
        return self._tracers[owner]

    def _dates(self, query: str, guards: Collection[Test], *, always_runs: bool) -> Dates:
        tracer = self._tracer(query)
        releases = tracer.let_in(query, guards)
        if self.removals:
            return tracer.dates(query, releases, always_runs=always_runs)
        timeline = tracer.timeline(query) if always_runs and releases else None
        return Dates(timeline.arrival(query, releases[0]) if timeline else None)
