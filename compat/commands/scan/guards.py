"""The dead guards that a scan lists, and those of them that fail it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from packaging.version import Version

from compat.results.model import DeadGuard
from compat.results.scan import Scan
from compat.scan import Analysis, dead
from compat.system.paths import relative


def with_dead_guards(scan: Scan, analysis: Analysis, files: dead.Files, start: Version | None, *, fail: bool) -> Scan:
    bound = analysis.request.bound
    with dead.surveyed(analysis.history, files, bound, start) as survey:
        found = listed(survey.under(survey.floor), files.source.folder, analysis.request.root)
    failing = tuple(guard for guard in found if fail and not guard.stays)
    return replace(scan, dead_guards=found, dead_from=survey.floor, failing_guards=failing)


def listed(removals: Sequence[dead.Removal], folder: Path, root: Path) -> tuple[DeadGuard, ...]:
    found = []
    for removal in removals:
        guard, (line, column, *_) = removal.guard, removal.guard.spans[0]
        file = relative(folder / guard.file, root)
        found.append(DeadGuard(file, line, column + 1, guard.code, guard.value, removal.stays))
    return tuple(found)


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
