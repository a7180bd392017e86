"""Dates what a project uses, and settles whether its guard lets a release through that lacks it."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from packaging.version import Version

from compat.history import queries
from compat.history.partners import Paired
from compat.history.queries import Presence
from compat.history.releases import History
from compat.history.timeline import Change, Timeline
from compat.scan.source import Use
from compat.scan.source.guards import Facts, Test, can, is_sure


@dataclass(frozen=True)
class Dates:
    came: Change | None = None
    went: Change | None = None


class Tracer:
    def __init__(self, history: History, partners: Sequence[History], releases: Sequence[Version]) -> None:
        """`releases` are those to hold the uses against, from the floor up."""
        self.history = history
        self.releases = releases
        self._partners = {one.framework.module: Paired(history, one) for one in partners}

    def timeline(self, query: str) -> Timeline | None:
        root = query.partition(".")[0]
        is_own = root in self.history.framework.modules or queries.is_cxx(query) or queries.is_header(query)
        return self.history if is_own else self._partners.get(root)

    def let_in(self, query: str, guards: Collection[Test]) -> Sequence[Version]:
        """Returns the releases that may get past one of these guards while they lack the query. It reads none."""
        if any(map(is_sure, guards)):
            return self.releases

        def has(name: str, wanted: bool) -> bool:
            return not (wanted and f"{name}.".startswith((f"{query}.", f"{query}(")))

        facts = {release: Facts(has, self._release_of(release), ()) for release in self.releases}
        return [release for release in self.releases if any(can(guard, facts[release]) for guard in guards)]

    def dates(self, query: str, releases: Sequence[Version], *, always_runs: bool) -> Dates:
        """Returns what comes after the first of these releases, and what has gone by the last."""
        if not releases or not (timeline := self.timeline(query)):
            return Dates()
        came = timeline.arrival(query, releases[0])
        span = [release for release in releases if not came or release >= came.release]
        went = None
        # A name can go before its module does, so the releases before each removal are asked again.
        while span and (earlier := _departure(timeline, query, span, may_be_gone=always_runs and not came)):
            went, span = earlier, [release for release in span if release < earlier.release]
        return Dates(came, went)

    def unguarded(self, use: Use, dates: Dates) -> Dates:
        """Returns the changes that make the use fail on some release."""
        if is_sure(use.guard):
            return dates
        came, went = dates.came, dates.went
        before = [release for release in self.releases if came and release < came.release]
        after = [release for release in self.releases if went and release >= went.release]
        return Dates(
            came if came and self._fails(use, before, came) else None,
            went if went and self._fails(use, after, went) else None,
        )

    def _fails(self, use: Use, lacking: Sequence[Version], change: Change) -> bool:
        timeline, raised = self.timeline(use.query), use.raised(change.query)
        # Versions can be compared with nothing read, so they narrow it down to the two releases that are asked.
        let_in = [one for one in lacking if can(use.guard, Facts(lambda *_: True, self._release_of(one), raised))]
        return timeline is not None and any(
            timeline.lacks(one, change.query) and can(use.guard, Facts(self._has(one), self._release_of(one), raised))
            for one in (*let_in[-1:], *let_in[:1])
        )

    def _has(self, release: Version) -> Callable[[str, bool], bool]:
        def has(query: str, wanted: bool) -> bool:
            timeline = self.timeline(query)
            return timeline is not None and (timeline.has if wanted else timeline.lacks)(release, query)

        return has

    def _release_of(self, release: Version) -> Callable[[str], Version | None]:
        def release_of(name: str) -> Version | None:
            if name in self._partners:
                return self._partners[name].release_for(release)
            return release if name in self.history.framework.spellings else None

        return release_of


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
