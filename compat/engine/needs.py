"""Remembers what a project's cells have turned out to need, so that later cells and runs get it from the start."""

import contextlib
from dataclasses import replace
from pathlib import Path

from compat.judge.attempt import Needs
from compat.system import cache, jsonfile
from compat.system.errors import Unavailable


class KnownNeeds:
    def __init__(self) -> None:
        self._known: dict[Path, Needs] = {}

    def with_these(self, project: Path, needs: Needs) -> Needs:
        """Adds these to the project's, and returns them all."""
        if project not in self._known:
            self._known[project] = _kept(project)
        together = self._known[project] | needs
        if together != self._known[project]:
            self._known[project] = together
            # That a stub may have caused a failure is only a doubt, which lasts for this run.
            lasting = replace(_kept(project) | together, full_installs=frozenset())
            with contextlib.suppress(OSError, Unavailable):
                jsonfile.save(_file(project), lasting)
        return together


def _kept(project: Path) -> Needs:
    with contextlib.suppress(Unavailable):  # the attempt meets the same trouble with the cache, and reports it
        return jsonfile.recall(_file(project), Needs) or Needs()
    return Needs()


def _file(project: Path) -> Path:
    return cache.area("work") / f"needs-{cache.key(str(project))}.json"
