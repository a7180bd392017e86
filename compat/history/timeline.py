"""When something came to a framework and when it went."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from packaging.version import Version

from compat.history import queries
from compat.history.api import IN_BINARY
from compat.history.queries import Answer, Presence
from compat.system import search


@dataclass(frozen=True)
class Change:
    name: str
    """What came or went, as the framework's manual calls it."""
    query: str
    release: Version
    """The first that has it, or the first that no longer does."""


class Timeline(ABC):
    all_releases: Sequence[Version]

    @abstractmethod
    def answer(self, release: Version, query: str) -> Answer: ...

    def lacks(self, release: Version, query: str) -> bool:
        return self.answer(release, query).presence is Presence.ABSENT

    def has(self, release: Version, query: str) -> bool:
        return self.answer(release, query).presence is Presence.PRESENT

    def surely_lacks(self, release: Version, query: str, having: Version | None = None) -> bool:
        """Returns whether it is absent, by the native library too if the files may not show what that has."""
        answer = self.answer(release, query)
        if answer.presence is not Presence.ABSENT:
            return False
        if not answer.stubbed or (having and not answer.may_be_native and not self.answer(having, query).stubbed):
            return True
        in_binary = IN_BINARY + answer.stubbed
        if self.answer(release, in_binary).presence is Presence.PERHAPS:
            return having is not None and self.has(having, in_binary)
        return self.lacks(release, in_binary)

    def since(self, query: str, start: Version) -> Version | None:
        """Returns the first release after `start` that has it, if the one before plainly lacks it."""
        later = [release for release in self.all_releases if release > start]
        # Members and calls are many, and most that a release lacks are the project's own.
        tries = 8 if self.lacks(start, query) and queries.is_dotted_or_header(query) else 1
        having = self.sample_with(query, later, tries)
        return self._edge(query, [start, *later[: later.index(having) + 1]])[1] if having else None

    def removed(self, query: str, having: Version, lacking: Version) -> Version | None:
        span = [lacking, *(release for release in self.all_releases[::-1] if having < release < lacking), having]
        return self._edge(query, span)[0]

    def _edge(self, query: str, span: Sequence[Version]) -> tuple[Version, Version] | tuple[None, None]:
        """Returns the last of these releases that surely lacks it, and the next. The very last one has it."""

        def may_have(release: Version) -> bool:
            return not self.surely_lacks(release, query, having)

        at = _first(span, lambda release: self.has(release, query))
        having = span[at]
        if may_have(span[at - 1]):
            if may_have(span[0]):
                return None, None
            at = _first(span[:at], may_have)
        return span[at - 1], span[at]

    def sample_with(self, query: str, releases: Sequence[Version], most: int = 8) -> Version | None:
        """Returns the newest that has it, among a sample of these releases."""
        return next((release for release in samples(releases, most) if self.has(release, query)), None)

    def last_with(self, query: str, lacking: Version) -> Version | None:
        return self.sample_with(query, [release for release in self.all_releases if release < lacking])

    def lifetime(self, query: str) -> tuple[Change | None, Change | None]:
        """Returns when it came and when it went, for a failure on a release that is not known."""
        if not (having := self.sample_with(query, self.all_releases)):
            return None, None
        earlier = samples([release for release in self.all_releases if release < having])
        lacking = next((release for release in earlier if self.lacks(release, query)), None)
        return self.arrival(query, lacking) if lacking else None, self.departure(query, having, self.all_releases[-1])

    def arrival(self, query: str, floor: Version) -> Change | None:
        """Returns the last part of the query to come after `floor`: a module, then its function, then a keyword."""
        found, release = None, floor
        while (answer := self.answer(release, query)).presence is not Presence.PRESENT:
            part = answer.name if answer.presence is Presence.ABSENT else query
            if not (since := self.since(part, release)):
                break
            before = max(other for other in (release, *self.all_releases) if other < since)
            found, release = self._change(part, before, since, since), since
        return found

    def departure(self, query: str, having: Version, lacking: Version) -> Change | None:
        answer = self.answer(lacking, query)
        if answer.presence is not Presence.ABSENT or not self.has(having, answer.name):
            return None
        # A keyword can go before its function does.
        part = query if self.has(having, query) else answer.name
        gone = self.removed(part, having, lacking)
        return self._change(part, gone, having, gone) if gone else None

    def _change(self, query: str, lacking: Version, having: Version, release: Version) -> Change:
        part = self.answer(lacking, query).name or query
        name = self.answer(having, part).name if self.has(having, part) else part
        return Change(name.removeprefix("::"), part, release)


def _first(span: Sequence[Version], is_past: Callable[[Version], bool]) -> int:
    """Returns the index of the first release that is past a change. The first of all is not, and the last is.

    Each release read costs its list of members. Most changes are near the start and come with a feature release,
    so the search widens from the start over those, and ends among the patch releases before the one that it finds.
    """
    features = {release for before, release in pairwise(span) if release.release[:2] != before.release[:2]}
    found = search.find(
        span[1:], is_past, known={span[-1]: True}, order=search.Order.WIDENING, likely={*features, span[-1]}
    )
    return span.index(found.after)


def samples(releases: Sequence[Version], most: int = 8) -> list[Version]:
    """Returns the newest, then others spread evenly, for a name that came and went again."""
    step = -(-len(releases) // most) or 1
    return list(releases[::-1][::step])
