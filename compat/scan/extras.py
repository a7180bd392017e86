"""The floors that come with a project's extras, and with the optional packages in them."""

import sys
from collections.abc import Callable, Sequence
from functools import cache, cached_property

from packaging.utils import canonicalize_name
from packaging.version import Version

from compat import frameworks
from compat.history.partners import lowest_in, requirement
from compat.history.releases import History
from compat.project.declared import Declaration, Kind

Declared = Callable[[], Sequence[Declaration]]
"""Returns all that the project's manifests require."""


class Extras:
    def __init__(self, history: History, declared: Declared) -> None:
        self._own = history.framework.name
        self._index = history.index
        self._declared = declared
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

    def floor_of(self, name: str) -> Version | None:
        bounds = (one for one in self._for_users(self._own) if one.extra and not one.marker)
        extra = canonicalize_name(name.strip("_"))
        return max((one.version for one in bounds if canonicalize_name(one.extra or "") == extra), default=None)

    def _floor_with(self, package: str) -> Version | None:
        """Returns the lowest release beside which an extra of the project's can install a package."""
        if package in sys.stdlib_module_names:
            return None
        wanted = self._for_users(package)
        if not wanted or any(one.kind is Kind.RUNTIME for one in wanted):
            return None
        return min(map(self._floor_beside, wanted))

    def _floor_beside(self, wanted: Declaration) -> Version:
        floors = [one.version for one in self._for_users(self._own) if one.extra == wanted.extra and not one.marker]
        if wanted.floor:
            history = History(self._index.general, frameworks.get(wanted.package))
            for oldest in list(wanted.specifier.filter(history.releases))[:1]:
                floors.append(lowest_in(requirement(history, oldest, self._own)))
        return max(floors, default=Version("0"))
