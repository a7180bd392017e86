"""A framework's minor releases, and the day from which a support policy lets each be dropped."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date

from packaging.version import Version

from compat.index import Index
from compat.results.policy import Policy


@dataclass(frozen=True)
class Minor:
    first: Version
    ends: date | None = None
    """None with no policy, or while the day is not known."""
    is_outrun: bool = False
    """Whether as many later ones have come as the policy keeps."""

    @property
    def number(self) -> tuple[int, int]:
        return minor_of(self.first)

    def has_ended(self, today: date) -> bool:
        return self.is_outrun or (self.ends is not None and self.ends <= today)


def minor_of(release: Version) -> tuple[int, int]:
    return release.major, release.minor


def first_of_each_minor(releases: Iterable[Version]) -> list[Version]:
    firsts: dict[tuple[int, int], Version] = {}
    for release in releases:
        firsts.setdefault(minor_of(release), release)
    return list(firsts.values())


def minors(index: Index, name: str, policy: Policy | None) -> list[Minor]:
    """The newest is never dropped."""
    releases = first_of_each_minor(index.known(name))
    found = []
    for at, release in enumerate(releases):
        later = releases[at + 1 :]
        if not policy or not later or len(later) < policy.releases:
            found.append(Minor(release))
        elif policy.releases:
            found.append(Minor(release, index.day_of(name, later[policy.releases - 1]), is_outrun=True))
        else:
            came = index.day_of(name, release)
            found.append(Minor(release, policy.end_for(came) if came else None))
    return found
