"""What the judge may ask that takes no attempt. engine/lookups.py finds the answers."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Generic, TypeVar

from packaging.version import Version

from compat.judge.attempt import Conditions, Side

Answer = TypeVar("Answer")


@dataclass(frozen=True)
class Lookup(Generic[Answer]):
    attempt: Conditions
    """The attempt that the question is about."""


class Where(Enum):
    """Which releases have a thing that the attempt's release seems to lack."""

    LATER = auto()
    EARLIER = auto()
    NOWHERE = auto()
    NOWHERE_BUT_PERHAPS_NATIVE = auto()
    """No release's files show it, but native code can add a name that no file shows."""
    UNCLEAR = auto()
    """The attempt's own release may have it, or other errors hide the answer."""
    NOT_FOUND_OUT = auto()
    """There is no other release to ask, or the index could not be read."""


@dataclass(frozen=True)
class Dating:
    where: Where
    release: Version | None = None
    """For LATER the first release that has it, and for EARLIER the first that no longer does."""


@dataclass(frozen=True)
class DateName(Lookup[Dating]):
    """Which releases have this module, attribute or header?"""

    name: str


@dataclass(frozen=True)
class DateSymbol(Lookup[Dating]):
    """Which releases define this symbol?"""

    symbol: str


@dataclass(frozen=True)
class DateCompile(Lookup[Dating]):
    """On which releases' headers does the failed compile get past this error?"""

    mark: str
    """What shows, in the compiler's output, that the error is still there."""
    name: str | None
    """The name that is missing. Without one, the answer is any release that compiles, not the first."""
    only_newest: bool = False


@dataclass(frozen=True)
class LeftOut:
    path: str
    is_ignored_by_git: bool


@dataclass(frozen=True)
class FileLeftOut(Lookup[LeftOut | None]):
    """Does the user have this file, though the copy that was built lacks it?"""

    name: str


@dataclass(frozen=True)
class FileInOtherReleases(Lookup[bool]):
    """May another release bring a header or library of this name?"""

    name: str


@dataclass(frozen=True)
class PackageWithLaterRelease(Lookup[bool]):
    """May a later release bring this module, in its own wheel or in one that it requires?"""

    name: str


@dataclass(frozen=True)
class MissedLibraries(Lookup[frozenset[str]]):
    """Which NVIDIA libraries, of those that the attempt did not have, does this error name?"""

    error: str


@dataclass(frozen=True)
class OlderReleases(Lookup[tuple[str, ...]]):
    """Which earlier releases do the other packages have? A lower bound each, or none if none differs."""

    side: Side
    age: float
    """How far back among each package's releases: 1 is that of the floor's day, and 0 is today's."""


@dataclass(frozen=True)
class ReleasesBetween(Lookup[tuple[Version, ...]]):
    """Which releases of a package lie on the way from one to another, in that order?"""

    name: str
    start: Version
    end: Version


@dataclass(frozen=True)
class Span:
    far_end: str
    """`latest`, or `min` for an attempt on the newest release."""
    between: tuple[Version, ...]
    """The admitted releases on the way there, the nearest first."""


@dataclass(frozen=True)
class OtherReleases(Lookup[Span | None]):
    """Which releases could be a control? None if the bound admits no other."""
