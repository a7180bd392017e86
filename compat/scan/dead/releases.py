"""The releases that a test is put to, and what the evaluator is told of each when nothing may be guessed."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, TypeVar

from packaging.version import Version

from compat.frameworks import Framework
from compat.history.api.loading import ATTRIBUTE, DEFINITION, STANDS_ALONE
from compat.history.queries import Presence
from compat.history.support import first_of_each_minor
from compat.scan.dating import Dates, Dating

T = TypeVar("T")
ANCIENT = Version("0.0.1")
"""Made up. It has no name at all."""


class Releases:
    def __init__(self, own: Framework, dating: Dating, supplies: Callable[[str], bool], highest_floor: Version) -> None:
        """`supplies` tells whether the project itself gives an attribute to other modules."""
        self.own = own
        self.dating = dating
        self.highest_floor = highest_floor
        """No guard is asked for that is live under this one."""
        self.in_question = dating.releases
        self.floor, self.newest = self.in_question[0], self.in_question[-1]
        self._supplies = supplies
        readable = [one for one in self.in_question if one in dating.all_releases]
        self._first_of_minors = set(first_of_each_minor(readable))
        self._to_come = [Version(f"{self.newest.major + 1}.0.0"), Version("9999.9999.0")]
        self._older = [ANCIENT, *(one for one in reversed(dating.all_releases) if one < self.floor)]
        named = (*self.own.spellings, *self.own.modules, *self.own.distributions)
        self.names = {name for name in named if name != self.own.twin}
        """A twin's version is only near the framework's."""

    def settled(self, outcome: Callable[[Version], T | None]) -> tuple[T, Version] | None:
        """Returns an outcome that no later release changes, and the release that it is the same from.

        One that a release to come would change is live. One that no release has ever changed is no guard.
        """
        last = outcome(self.newest)
        if last is None or any(outcome(release) != last for release in self._to_come):
            return None
        since = self.newest
        for release in reversed(self.in_question):
            if outcome(release) != last:
                return last, since
            since = release
        return (last, since) if any(outcome(release) != last for release in self._older) else None

    def has(self, query: str, release: Version) -> bool | None:
        """Returns None unless every build of the release answers alike."""
        if release == ANCIENT:
            return False
        if query.startswith(self.own.varies_by_build) or self.floor <= release < self.dating.all_releases[0]:
            return None
        presence = self.dating.presence(query, release)
        if presence is Presence.PERHAPS or (presence is Presence.ABSENT and self._supplies(query.rpartition(".")[2])):
            return None
        if presence is Presence.ABSENT and self.dating.dates(query) == Dates():
            return None  # no release has had it, so it is another package's to add, as `torch.npu` is
        # Dates come from a bisection, which misses a name that went and came back.
        is_looked_up = release in self._first_of_minors and query.partition(".")[0] in self.own.modules
        if is_looked_up and self.dating.looked_up(query, release) is not presence:
            return None
        return presence is Presence.PRESENT

    def has_attribute(self, query: str, release: Version) -> bool | None:
        found = self.has(query, release)
        return found and (self._holds(ATTRIBUTE, query, release) or None)

    def can_import(self, query: str, release: Version) -> bool | None:
        found = self.has(query, release)
        return found and (self._holds(STANDS_ALONE, query, release) or None)

    def is_definition(self, name: str, release: Version) -> bool:
        return name.partition(".")[0] in self.names and self._holds(DEFINITION, name, release)

    def _holds(self, question: str, name: str, release: Version) -> bool:
        """Returns whether the answer is yes on the first and on the last of the releases that have the name."""
        having = [one for one in self.in_question if self.dating.presence(name, one) is Presence.PRESENT]
        if release < self.floor or not having:
            return True
        ends = (
            min((one for one in self.dating.all_releases if one >= end), default=end) for end in (having[0], having[-1])
        )
        return all(self.dating.looked_up(question + name, end) is Presence.PRESENT for end in ends)


@dataclass(frozen=True)
class CertainRelease:
    """It knows nothing of other packages, devices or values, since a user may have any."""

    releases: Releases
    number: Version
    guesses: ClassVar[bool] = False

    def framework(self, name: str) -> Framework | None:
        return self.releases.own if name in self.releases.names else None

    def version_of(self, framework: Framework) -> Version | None:
        return Version(".".join(map(str, (self.number.major, self.number.minor, self.number.micro))))

    def has(self, query: str) -> bool | None:
        return self.releases.has_attribute(query, self.number)

    def is_definition(self, name: str) -> bool:
        return self.releases.is_definition(name, self.number)

    def refuses(self, function: str, keyword: str) -> bool:
        return False

    def lacks_member(self, name: str) -> bool:
        return False

    def lacks_device(self, name: str) -> bool:
        return False

    def rules_out_extra(self, name: str) -> bool:
        return False

    def rules_out(self, package: str) -> bool:
        return False
