"""A project's dead guards for one framework, under the declared floor and under each higher one."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from packaging.version import Version

from compat import frameworks
from compat.history.releases import History
from compat.matrix import bounds
from compat.project.declared import Bound, Kind
from compat.results.model import DeadGuard, Place
from compat.scan.dating import Dating
from compat.scan.dead.directives import Directives
from compat.scan.dead.files import Files
from compat.scan.dead.guard import Flag, Guard, Removal
from compat.scan.dead.releases import Releases
from compat.scan.dead.removal import Promise, Removals
from compat.scan.dead.search import Search
from compat.scan.flow import Catalog, Project
from compat.system import collector, recall, recursion
from compat.system.paths import relative


@dataclass(frozen=True)
class _Given:
    framework: str
    promise: Promise
    highest_floor: Version


class Survey:
    def __init__(self, given: _Given, files: Files, catalog: Catalog, dating: Dating) -> None:
        own = frameworks.get(given.framework)
        self._files = files
        self._releases = Releases(own, dating, files.supplies, given.highest_floor)
        self.floor = self._releases.floor
        self._search = Search(files, Project(catalog, own), self._releases)
        self._in_python = self._search.run()
        self._removals = Removals(files, self._search, given.promise)

    @property
    def flags(self) -> Iterator[Flag]:
        names = self._search.names
        for name, codes in names.definitions.items():
            yield from (Flag(file, name, None, self._removals.is_idle(file, [node])) for file, node in codes)
        for (name, function), (file, node) in names.locals.items():
            yield Flag(file, name, getattr(function, "name", ""), self._removals.is_idle(file, [function, node]))

    @cached_property
    def natives(self) -> dict[str, Directives]:
        framework = self._releases.own
        texts = self._files.natives_with(f"{framework.version_macro}_M") if framework.version_macro else {}
        return {file: Directives(file, text, framework) for file, text in texts.items()}

    @cached_property
    def _in_natives(self) -> dict[str, list[Guard]]:
        return {file: list(directives.guards(self._releases)) for file, directives in self.natives.items()}

    def under(self, floor: Version) -> list[Removal]:
        """Returns the guards that are dead under a floor, in the order of their places."""
        found = self._removals.of([guard for guard in self._in_python if guard.dead_from <= floor])
        for file, guards in self._in_natives.items():
            found += self.natives[file].removals([guard for guard in guards if guard.dead_from <= floor])
        return sorted(found, key=lambda one: (one.guard.file, one.guard.spans))


@contextlib.contextmanager
def surveyed(history: History, files: Files, bound: Bound, *, higher_too: bool = False) -> Iterator[Survey]:
    """Yields the survey from the lowest release that any user may have.

    Only with `higher_too` can it be asked about a higher floor, which takes a run through the code on each release.
    """
    floor = bounds.lowest_for_anyone(bound, history.all_releases)
    with _dating(history, floor) as dating:
        given = _Given(history.framework.name, _promise(bound, files), dating.releases[-1] if higher_too else floor)
        yield Survey(given, files, Catalog(files.source, history.framework), dating)


def listed(history: History, files: Files, bound: Bound, floor: Version) -> list[DeadGuard]:
    """Returns the guards that are dead under a floor, with paths from the project's folder."""
    name = history.framework.name
    with _dating(history, floor) as dating:
        subjects = [files, Catalog(files.source, history.framework), dating]
        path = files.source.kept_at("dead guards", name, str(floor))
        return recall.result_of(_listed, _Given(name, _promise(bound, files), floor), subjects, list[DeadGuard], path)


def _listed(given: _Given, files: Files, catalog: Catalog, dating: Dating) -> list[DeadGuard]:
    return [removal.as_listed() for removal in Survey(given, files, catalog, dating).under(given.highest_floor)]


@contextlib.contextmanager
def _dating(history: History, floor: Version) -> Iterator[Dating]:
    dating = Dating(history, [floor, *(release for release in history.all_releases if release > floor)])
    with collector.paused(), recursion.deep(), contextlib.closing(dating):
        yield dating


def _promise(bound: Bound, files: Files) -> Promise:
    checks = [one for one in bound.declarations if one.kind is Kind.ASSERT]
    return Promise(
        is_optional=bound.source is not None and bound.source.kind in (Kind.EXTRA, Kind.GROUP),
        checks=[Place(relative(one.path, files.source.folder), one.line) for one in checks],
    )
