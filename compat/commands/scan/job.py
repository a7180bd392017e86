"""Gives the last scans again if nothing that they rest on has changed, and otherwise makes new ones."""

import contextlib
import os
import platform
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from packaging.version import Version

from compat import frameworks
from compat.commands.scan.subject import Indexes, Scans, Subject
from compat.matrix.config import Matrix
from compat.results.model import FrameworkResult
from compat.results.scan import Scan
from compat.system import background, cache, collector, jsonfile, watched
from compat.system.errors import Unavailable
from compat.system.progress import Progress


@dataclass(frozen=True)
class Outcome:
    scans: dict[str, tuple[FrameworkResult, Scan]]
    """Each framework that could be read, and after it its partners."""
    errors: Sequence[Unavailable]
    is_offline: bool


@dataclass(frozen=True)
class _Kept:
    key: str
    files: watched.Stamps
    listings: list[str]
    """What the indexes offered to each scan."""
    scans: Scans


def run(matrix: Matrix, names: Sequence[str], start: Version | None, progress: Progress) -> Outcome:
    """`names` are the frameworks that were asked for, if any were."""
    indexes = Indexes(matrix)
    path = cache.area("releases") / "scans" / f"{cache.key(str(matrix.path), names, start)}.json"
    key = cache.key(matrix, sys.version, platform.machine(), _own_code())
    errors: list[Unavailable] = []
    with collector.paused():
        kept = jsonfile.recall(path, _Kept)
        is_current = kept and kept.key == key and _is_current(kept, indexes)
    if kept and is_current:
        scans = kept.scans
    else:
        from compat.commands.scan import fresh

        with watched.recording() as files:
            scans, errors = fresh.scans(matrix, names, start, indexes, progress)
        if not errors and all(scan.is_whole for _, _, scan in scans):
            with contextlib.suppress(Unavailable):  # for a twin that the scan did not need
                listings = [_listings(subject, scan, indexes) for subject, _, scan in scans]
                jsonfile.save(path, _Kept(key, files, listings, scans))
    return Outcome(
        {one.name: (summary, replace(scan, bytes_read=indexes.received(one))) for one, summary, scan in scans},
        errors,
        is_offline=any(index.pages.offline for index in indexes.opened.values()),
    )


def _is_current(kept: _Kept, indexes: Indexes) -> bool:
    asked = [background.start(partial(_listings, subject, scan, indexes)) for subject, _, scan in kept.scans]
    is_same_project = watched.are_unchanged(kept.files)
    return [None if one.exception() else one.result() for one in asked] == kept.listings and is_same_project


def _listings(subject: Subject, scan: Scan, indexes: Indexes) -> str:
    index, own = indexes.of(subject), frameworks.get(subject.name).distributions
    return cache.key([*map(index.key, own), *map(index.general.key, scan.partners)])


def _own_code() -> list[str]:
    """Returns what changes when compat does, which its version does not between two commits."""
    folders = os.walk(Path(__file__).parents[2])
    return sorted(watched.stamp(f"{at}/{name}") for at, _, names in folders for name in names if name.endswith(".py"))
