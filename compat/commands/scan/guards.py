"""The dead guards that a scan lists, and those of them that fail it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from packaging.version import Version

from compat.history.releases import History
from compat.matrix import bounds
from compat.results.model import DeadGuard
from compat.results.scan import Scan
from compat.scan import Request, dead
from compat.system.errors import Unavailable
from compat.system.paths import relative


@dataclass(frozen=True)
class Dead:
    guards: tuple[DeadGuard, ...]
    floor: Version

    def added_to(self, scan: Scan, *, fail: bool) -> Scan:
        failing = tuple(guard for guard in self.guards if fail and not guard.stays)
        return replace(scan, dead_guards=self.guards, dead_from=self.floor, failing_guards=failing)


def sought(wanted: Iterable[tuple[History, Request]], start: Version | None) -> dict[str, Dead | Unavailable]:
    """Returns those of each framework that has a floor, or why they cannot be told."""
    files = cache(dead.Files)
    found: dict[str, Dead | Unavailable] = {}
    for history, request in wanted:
        if not start and not request.bound.floor:
            continue
        try:
            floor = start or bounds.lowest_for_anyone(request.bound, history.all_releases)
            guards = dead.listed(history, files(request.source), request.bound, floor)
            found[history.framework.name] = Dead(shown(guards, request.source.folder, request.root), floor)
        except Unavailable as error:
            found[history.framework.name] = error
    return found


def shown(guards: Iterable[DeadGuard], folder: Path, root: Path) -> tuple[DeadGuard, ...]:
    """Returns those of the project in `folder` with paths from `root`."""
    return tuple(replace(guard, file=relative(folder / guard.file, root)) for guard in guards)


def added(today: Sequence[DeadGuard], before: Sequence[DeadGuard]) -> tuple[DeadGuard, ...]:
    """Returns the guards beyond those that the base has with the same code. One that moves to another file is old."""
    in_place = Counter((guard.file, guard.code) for guard in before)
    elsewhere = []
    for guard in today:
        if in_place[guard.file, guard.code]:
            in_place[guard.file, guard.code] -= 1
        else:
            elsewhere.append(guard)
    moved = Counter(code for _, code in in_place.elements())
    found = []
    for guard in elsewhere:
        if moved[guard.code]:
            moved[guard.code] -= 1
        else:
            found.append(guard)
    return tuple(found)
