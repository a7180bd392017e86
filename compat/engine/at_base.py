"""Runs a failed cell again on the base of a change, and pairs the uses that the two lack."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial

from packaging.version import Version

from compat import scan
from compat.cell.observer import Observed
from compat.cell.subject import Subject
from compat.history.releases import History
from compat.judge.attempt import Attempt
from compat.judge.base import Before
from compat.matrix import earlier
from compat.matrix.cells import Cell, Planner
from compat.matrix.config.matrix import Copied, Matrix
from compat.project.base import Base
from compat.results.model import Finding, Place, Role
from compat.system import cache
from compat.system.errors import Unavailable, UsageError

Settle = Callable[[Matrix, Cell], Before]


class BaseRuns(contextlib.ExitStack):
    """The copy of the base is made when a cell first needs it, and removed when the block ends."""

    def __init__(self, base: Base, settle: Settle) -> None:
        super().__init__()
        self.base = base
        self._settle = settle

    @cached_property
    def _copied(self) -> Copied:
        self.enter_context(cache.in_use())
        copy = self.enter_context(self.base.room())
        self.base.copy_to_build(copy)
        return Copied(self.base.top, copy)

    def before(self, observed: Observed, subject: Subject) -> Before:
        attempt, cell = observed.attempt, observed.cell
        record = attempt.record
        if not record.version:
            return Before()
        matrix = earlier.matrix_for(cell.framework.name, subject.matrix, self._copied)
        key = replace(cell.key, lane=replace(cell.key.lane, python=record.python))
        then = Planner(matrix, cell.planner.tier, cell.planner.changes).cell(key, cell.role, record.version)
        old = Subject(matrix)
        found, widened = Before(), None
        try:
            widened = _widened_at(observed, subject, then, old)
            if widened:
                found = Before(note=f"the base was not held to {record.framework} {record.version}; see {widened}")
            elif then.settings.project.is_dir():
                found = self._settle(matrix, then)
        except UsageError as error:
            found = Before(note=f"nothing is known from the base: {str(error).replace(f'{self._copied.copy}/', '')}")
        try:
            return _with_uses(found, observed, subject, _uses(found.attempt, then, old), matrix, widened)
        except Unavailable as error:
            if attempt.has_read_uses or not attempt.is_published:
                return found
            # A failure that is known could hide any use.
            return Before(result=record.could_not_tell(error.cause, str(error), error.remedy))


def _widened_at(observed: Observed, subject: Subject, then: Cell, old: Subject) -> Place | None:
    """Returns the line by which the change holds the project to the cell's release, if the base was not."""
    record, floor = observed.attempt.record, then.settings.floor
    assert record.version
    before = old.bound(then, record.python)
    is_below_floor = then.key.release == Role.MIN and floor is not None and record.version < floor
    if is_below_floor or (record.admitted and not before.admits(record.version)):
        return earlier.widened_at(subject.matrix, subject.bound(observed.cell, record.python), old.matrix, before)
    return None


def _with_uses(
    found: Before, observed: Observed, subject: Subject, old: Sequence[Finding], matrix: Matrix, widened: Place | None
) -> Before:
    release = observed.attempt.record.version
    assert release
    new = _uses(observed.attempt, observed.cell, subject)
    change = scan.Change(matrix.root, subject.matrix.root)
    pairs = change.pairs(old, new)
    known = () if widened else tuple(use for use in new if use in pairs)
    added = []
    if len(known) < len(new):
        with _analysis(observed.cell, subject, release) as analysis:
            for use in (use for use in new if use not in known):
                one = analysis.added(use, change, release)
                added.append(replace(one, admitted_by=widened) if use in pairs else one)
    return replace(found, added=tuple(added), known=known, mended=len(old) - len(pairs))


def _uses(attempt: Attempt | None, cell: Cell, subject: Subject) -> Sequence[Finding]:
    """Returns those that the release lacks: in the wheel or, if the attempt never got that far, in the source."""
    if attempt and attempt.has_read_uses:
        return attempt.record.unproved
    release = attempt.record.version if attempt else None
    release = release or cell.version
    if not release:
        return ()
    with contextlib.suppress(UsageError), _analysis(cell, subject, release) as analysis:
        return analysis.scan([Version(release.base_version)]).findings
    return ()


@contextlib.contextmanager
def _analysis(cell: Cell, subject: Subject, release: Version) -> Iterator[scan.Analysis]:
    project = cell.settings.project
    source = scan.Source.of(project, cell.users_project)
    declared = partial(subject.requirements, project)
    request = scan.Request(source, cell.settings, subject.matrix.root, subject.bound(cell, None), declared)
    with scan.started(History(subject.index(cell), cell.framework), request, including=release) as analysis:
        yield analysis
