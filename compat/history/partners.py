"""A partner's answers, such as triton's, by the release of the framework that it goes with."""

import threading
from collections.abc import Iterator

from packaging.metadata import parse_email
from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from compat.history.queries import PERHAPS, Answer
from compat.history.releases import History
from compat.history.timeline import Timeline
from compat.index import Wheel
from compat.system import search

_LINUX = {"sys_platform": "linux", "platform_system": "Linux", "platform_machine": "x86_64", "extra": ""}


class Paired(Timeline):
    def __init__(self, main: History, partner: History) -> None:
        self.main = main
        self.partner = partner
        self.all_releases = main.all_releases
        self._pairs: dict[Version, Version | None] = {}
        self._wanted: dict[Version, SpecifierSet | None] = {}
        self._locks: dict[Version, threading.Lock] = {}

    def answer(self, release: Version, query: str) -> Answer:
        paired = self.release_for(release)
        return self.partner.answer(paired, query) if paired else PERHAPS

    def release_for(self, release: Version) -> Version | None:
        """Returns the partner's release that is installed beside this one of the framework."""
        with self._locks.setdefault(release, threading.Lock()):
            if release not in self._pairs:
                self._pairs[release] = self._pair(release)
        return self._pairs[release]

    def _pair(self, release: Version) -> Version | None:
        offered = self.partner.releases
        if self.partner.framework.name in self.main.framework.pins:
            pin = requirement(self.main, release, self.partner.framework.name)
            return max(pin.filter(offered), default=None) if pin else None
        newest = search.find(offered, lambda own: lowest_in(self._wanted_by(own)) > release).before
        if newest is None:
            return None
        wanted = self._wanted_by(newest)
        return newest if wanted and wanted.contains(release) else None

    def _wanted_by(self, own: Version) -> SpecifierSet | None:
        if own not in self._wanted:
            self._wanted[own] = requirement(self.partner, own, self.main.framework.name)
        return self._wanted[own]


def lowest_in(wanted: SpecifierSet | None) -> Version:
    starts = (one.version for one in wanted or () if one.operator in ("==", ">=", "~="))
    return max((Version(Version(start.removesuffix(".*")).public) for start in starts), default=Version("0"))


def requirement(history: History, release: Version, name: str) -> SpecifierSet | None:
    """Returns what the release's wheel asks of another distribution on Linux."""
    wanted = (one for wheel in history.wheels(release)[:1] for one in requirements(wheel))
    return next((one.specifier for one in wanted if canonicalize_name(one.name) == name), None)


def requirements(wheel: Wheel) -> Iterator[Requirement]:
    """Yields what a wheel asks for on Linux, with no extra."""
    for member in (member for member in wheel.members if member.endswith(".dist-info/METADATA")):
        for line in parse_email(wheel.read(member))[0].get("requires_dist", ()):
            try:
                found = Requirement(line)
            except InvalidRequirement:
                continue
            # A marker on Python says where a package has wheels, or is needed.
            pythons = ({**_LINUX, "python_version": minor} for minor in ("3.10", "3.13"))
            if not found.marker or any(map(found.marker.evaluate, pythons)):
                yield found
