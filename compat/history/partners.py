"""A partner's answers, such as triton's, by the release of the framework that it goes with."""

import threading

from packaging.metadata import parse_email
from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from compat.history import search
from compat.history.queries import PERHAPS, Answer
from compat.history.releases import History
from compat.history.timeline import Timeline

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
    for wheel in history.wheels(release)[:1]:
        for member in (member for member in wheel.members if member.endswith(".dist-info/METADATA")):
            for line in parse_email(wheel.read(member))[0].get("requires_dist", ()):
                try:
                    found = Requirement(line)
                except InvalidRequirement:
                    continue
                # A marker on Python says where the partner has wheels. Every pin so far admits this one.
                applies = not found.marker or found.marker.evaluate({**_LINUX, "python_version": "3.10"})
                if applies and canonicalize_name(found.name) == name:
                    return found.specifier
    return None
