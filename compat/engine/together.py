"""Which cells run side by side, and the processes in which they do."""

import contextlib
import queue
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import zip_longest

from compat.cell.build import prepare
from compat.cell.subject import Subject
from compat.matrix.cells import Cell
from compat.project.declared import Declaration
from compat.results.model import Cause, CellResult
from compat.system import background, elsewhere
from compat.system.errors import Unavailable

Turns = list[Cell]
"""Cells that run one after another."""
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


def width(cells: Sequence[Cell]) -> int:
    """Returns how many may run at once: as many as the compiles that the tightest of them allows."""
    return min(map(prepare.jobs_for, cells), default=1)


def groups(cells: Sequence[Cell], subject: Subject) -> list[Turns]:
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


def run(calls: Sequence[Callable[[], None]], at_once: int, hear: Callable[[object], None]) -> None:
    """Makes each call in a process of its own, and hands what they tell to `hear`, on this thread.

    A process that is killed only tells no more. An exception in `hear` or in a call stops them all.
    """
    events: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
    waiting = list(calls)
    running: set[contextlib.ExitStack] = set()

    def start(call: Callable[[], None], every: contextlib.ExitStack) -> None:
        own = every.enter_context(contextlib.ExitStack())
        worker = elsewhere.started(call, "a cell", hear=lambda said: events.put(partial(hear, said)), grace=_GRACE)
        outcome = background.start(own.enter_context(worker))
        running.add(own)
        outcome.add_done_callback(lambda _: events.put(partial(end, own, outcome.result)))

    def end(own: contextlib.ExitStack, result: Callable[[], None]) -> None:
        running.remove(own)
        with own, contextlib.suppress(Unavailable, OSError):
            result()

    with contextlib.ExitStack() as every:
        while waiting or running:
            if waiting and len(running) < at_once:
                start(waiting.pop(0), every)
            else:
                events.get()()
