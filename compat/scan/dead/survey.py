"""A project's dead guards for one framework, under the declared floor and under each higher one."""

import contextlib
from collections.abc import Iterator
from functools import cached_property

from packaging.version import Version

from compat.history.releases import History
from compat.matrix import bounds
from compat.project import folders
from compat.project.declared import Bound, Kind
from compat.results.model import Place
from compat.scan.dating import Dating
from compat.scan.dead.directives import Directives
from compat.scan.dead.files import Files
from compat.scan.dead.guard import Flag, Guard, Removal
from compat.scan.dead.releases import Releases
from compat.scan.dead.removal import Promise, Removals
from compat.scan.dead.search import Search
from compat.system import collector, recursion
from compat.system.paths import relative
from compat.system.textfile import TextFile


class Survey:
    def __init__(self, files: Files, releases: Releases, promise: Promise) -> None:
        self.files = files
        self.floor = releases.floor
        self._releases = releases
        self._search = Search(files, releases)
        self._in_python = self._search.run()
        self._removals = Removals(files, self._search, promise)

    @property
    def flags(self) -> Iterator[Flag]:
        names = self._search.names
        for name, codes in names.definitions.items():
            yield from (Flag(file, name, None, self._removals.is_idle(file, [node])) for file, node in codes)
        for (name, function), (file, node) in names.locals.items():
            yield Flag(file, name, getattr(function, "name", ""), self._removals.is_idle(file, [function, node]))

    @cached_property
    def natives(self) -> dict[str, Directives]:
        framework, source = self._releases.own, self.files.shipped
        found = {}
        for file in source.natives.names if framework.version_macro else ():
            if f"{framework.version_macro}_M".encode() in folders.content(source.folder / file):
                found[file] = Directives(file, TextFile.read(source.folder / file).text, framework)
        return found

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
def surveyed(
    history: History, files: Files, bound: Bound, start: Version | None = None, *, higher_too: bool = False
) -> Iterator[Survey]:
    """Yields the survey from `start`, or else from the lowest release that any user may have.

    Only with `higher_too` can it be asked about a higher floor, which takes a run through the code on each release.
    """
    every = history.all_releases
    floor = start or bounds.lowest_for_anyone(bound, every)
    supplied = {name.rpartition(".")[2] for uses in files.source.files.values() for name in uses.set_on_others}
    checks = [one for one in bound.declarations if one.kind is Kind.ASSERT]
    promise = Promise(
        is_optional=bound.source is not None and bound.source.kind in (Kind.EXTRA, Kind.GROUP),
        checks={Place(relative(one.path, files.source.folder), one.line) for one in checks},
    )
    dating = Dating(history, [floor, *(release for release in every if release > floor)])
    releases = Releases(dating, supplied, dating.releases[-1] if higher_too else floor)
    with collector.paused(), recursion.deep(), contextlib.closing(dating):
        yield Survey(files, releases, promise)
