"""What the evaluator is told about each release."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import ClassVar

from packaging.utils import canonicalize_name
from packaging.version import Version

from compat import frameworks
from compat.frameworks import Framework
from compat.history.partners import lowest_in, requirement
from compat.history.queries import CALLED, Presence
from compat.history.releases import History
from compat.project.declared import Declaration, Kind
from compat.scan.dating import Dating

Declared = Callable[[], Sequence[Declaration]]
"""Returns all that the project's manifests require."""


class Facts:
    def __init__(self, dating: Dating, beside: Framework | None, declared: Declared) -> None:
        self.dating = dating
        self.own = dating.history.framework
        self._declared = declared
        family = [self.own, beside] if beside else [self.own, *map(frameworks.get, self.own.partners)]
        self.family = {name: one for one in family for name in (*one.spellings, *one.modules, *one.distributions)}
        self.floor_with = cache(self._floor_with)

    def _for_users(self, package: str) -> list[Declaration]:
        return self._by_package.get(canonicalize_name(package), [])

    @cached_property
    def _by_package(self) -> dict[str, list[Declaration]]:
        found: dict[str, list[Declaration]] = {}
        for one in self._declared():
            if one.is_for_users:
                found.setdefault(one.package, []).append(one)
        return found

    def floor_of_extra(self, name: str) -> Version | None:
        bounds = (one for one in self._for_users(self.own.name) if one.extra and not one.marker)
        extra = canonicalize_name(name.strip("_"))
        return max((one.version for one in bounds if canonicalize_name(one.extra or "") == extra), default=None)

    def _floor_with(self, package: str) -> Version | None:
        """Returns the lowest release beside which an extra of the project's can install a package."""
        if package in self.family or package in sys.stdlib_module_names:
            return None
        wanted = self._for_users(package)
        if not wanted or any(one.kind is Kind.RUNTIME for one in wanted):
            return None
        return min(map(self._floor_beside, wanted))

    def _floor_beside(self, wanted: Declaration) -> Version:
        floors = [one.version for one in self._for_users(self.own.name) if one.extra == wanted.extra and not one.marker]
        if wanted.floor:
            history = History(self.dating.history.index.general, frameworks.get(wanted.package))
            for oldest in list(wanted.specifier.filter(history.releases))[:1]:
                floors.append(lowest_in(requirement(history, oldest, self.own.name)))
        return max(floors, default=Version("0"))


@dataclass(frozen=True)
class OneRelease:
    facts: Facts
    number: Version
    guesses: ClassVar[bool] = True

    def framework(self, name: str) -> Framework | None:
        return self.facts.family.get(name)

    def version_of(self, framework: Framework) -> Version | None:
        return self.number if framework == self.facts.own else self.facts.dating.partner_for(framework, self.number)

    def has(self, query: str) -> bool | None:
        presence = self.facts.dating.presence(query, self.number)
        return None if presence is Presence.PERHAPS else presence is Presence.PRESENT

    def is_definition(self, name: str) -> bool:
        return True

    def refuses(self, function: str, keyword: str) -> bool:
        return bool(self.has(function)) and self.facts.dating.lacks_any(self.number, [function + keyword])

    def lacks_member(self, name: str) -> bool:
        members = [f"{receiver}{CALLED}.{name}" for receiver in self.facts.own.receivers if name.isidentifier()]
        if any(self.has(member) for member in members):
            return False
        arrivals = (self.facts.dating.dates(member).came for member in members)
        return any(came and self.number < came.release for came in arrivals)

    def lacks_device(self, name: str) -> bool:
        own = self.facts.own
        return name in own.plug_ins and self.has(f"{own.module}.{name}") is False

    def rules_out_extra(self, name: str) -> bool:
        floor = self.facts.floor_of_extra(name)
        return floor is not None and self.number < floor

    def rules_out(self, package: str) -> bool:
        if any(self.lacks_device(device) for device, name in self.facts.own.plug_ins.items() if name == package):
            return True
        floor = self.facts.floor_with(package)
        return floor is not None and self.number < floor
