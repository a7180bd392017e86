"""Which cells run side by side, and the processes in which they do."""

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import zip_longest
from pathlib import Path

from compat.cell.build import prepare
from compat.cell.subject import Subject
from compat.engine.tasks import Options
from compat.matrix.cells import Cell
from compat.matrix.config import Matrix
from compat.project.declared import Declaration
from compat.project.shipped import Shipped
from compat.results.model import Cause, CellResult
from compat.system import cache, elsewhere
from compat.system.progress import Progress, Reason, of_cell

Turns = list[Cell]
"""Cells that run one after another."""
Work = Callable[[Matrix, Options, Shipped | None, Turns], None]
"""What a worker does. It tells its progress, and a `Done` for each cell."""
_GRACE = 10
_SOURCES_PER_JOB = 2
_FOR_WANT_OF_ROOM = (Cause.DISK_FULL, Cause.OUT_OF_MEMORY, Cause.TIMEOUT)


@dataclass(frozen=True)
class Done:
    cell: str
    results: Sequence[CellResult]
    """Its own, and then its controls'."""
    restated: tuple[Declaration, ...] | None

    @property
    def was_starved(self) -> bool:
        return any(result.cause in _FOR_WANT_OF_ROOM for result in self.results)


@dataclass(frozen=True)
class _Logged:
    cell: str
    lines: str


def run(
    cells: Sequence[Cell],
    subject: Subject,
    options: Options,
    work: Work,
    progress: Progress,
    take: Callable[[Done], None],
) -> None:
    """Runs those cells that gain by it side by side, and gives each to `take` as it ends.

    It leaves out one that was killed, or that the others may have taken its disk, memory or time from.
    """
    here = [cell for cell in cells if not cell.left_out()]
    groups = _groups(here, subject) if len(here) > 1 else []
    width = min(map(prepare.jobs_for, here)) if groups else 1
    if len(groups) < 2 or width < 2:
        return

    def hear(said: object) -> None:
        if isinstance(said, _Logged) and options.echo:
            options.echo(said.cell, "\n".join(f"[{said.cell}] {line}" for line in said.lines.split("\n")))
        elif isinstance(said, str):
            progress(said)
        elif isinstance(said, Done) and said.was_starved:
            of_cell(said.cell, progress)(Reason("it will run again, with the machine to itself"))
        elif isinstance(said, Done):
            take(said)

    with tempfile.TemporaryDirectory() as scratch, cache.in_use():
        theirs = replace(options, source=subject.source, checks_lock=Path(scratch, "checks"))
        theirs = replace(theirs, echo=_tell_of_log if options.echo else None)
        calls = [partial(work, subject.matrix, theirs, subject.given, group) for group in groups]
        elsewhere.each(calls, width, hear, grace=_GRACE)


def _tell_of_log(cell: str, lines: str) -> None:
    elsewhere.tell(_Logged(cell, lines))


def _groups(cells: Sequence[Cell], subject: Subject) -> list[Turns]:
    """Returns them in the order in which to start: the frameworks by turns, so that their downloads overlap."""
    found: dict[object, Turns] = {}
    for cell in cells:
        found.setdefault(_what_it_shares(cell, subject), []).append(cell)
    by_framework: dict[str, list[Turns]] = {}
    for group in sorted(found.values(), key=lambda one: (len(one), bool(one[0].target.archs)), reverse=True):
        by_framework.setdefault(group[0].framework.name, []).append(group)
    return [group for each in zip_longest(*by_framework.values()) for group in each if group]


def _what_it_shares(cell: Cell, subject: Subject) -> object:
    settings, key = cell.settings, cell.key
    # Such a build keeps every job busy by itself, and leaves its objects in sccache for the next.
    is_large = subject.count_sources(settings.project) > _SOURCES_PER_JOB * prepare.jobs_for(cell)
    if is_large:
        return settings.project
    if settings.build_with:
        return settings.project, cell.framework.name
    return settings.project, cell.framework.name, key.release, key.lane.python, bool(cell.target.archs)
