"""Tries one release for a search, by full cells."""

from collections.abc import Sequence

from packaging.version import Version

from compat.cell.build.build import Watcher
from compat.commands.find.journal import Journal
from compat.engine import Engine
from compat.judge import search
from compat.judge.attempt import Conditions, Repeat
from compat.judge.evidence import Purpose
from compat.matrix.cells import Cell
from compat.results.model import Cause, CellResult, Outcome, Role, Verdict

_SAME_ON_EVERY_RELEASE = (Cause.NETWORK, Cause.DISK_FULL, Cause.READ_ONLY, Cause.MISSING_TOOL, Cause.SYSTEM_ERROR)
_PATIENCE = 3


class GiveUp(Exception):
    def __init__(self, *, broken: bool) -> None:
        self.broken = broken


class Prober:
    def __init__(
        self, engine: Engine, cells: Sequence[Cell], journal: Journal, newest: Version, watcher: Watcher
    ) -> None:
        self.engine = engine
        self.cells = cells
        self.journal = journal
        self.newest = newest
        self._watcher = watcher
        self._troubles = 0

    def build(self, release: Version) -> Outcome:
        stopper = self._first_not_passing(release)
        if not stopper:
            # An override that goes by the chosen Python can skip all that were left.
            return Outcome.PASSED if self.journal.has_passed(release) else Outcome.INCONCLUSIVE
        if stopper.verdict is Verdict.INCONCLUSIVE:
            self._troubles = self._troubles + 1 if stopper.cause in _SAME_ON_EVERY_RELEASE else 0
            if self._troubles >= _PATIENCE:
                raise GiveUp(broken=False)
            return Outcome.INCONCLUSIVE
        if release != self.newest and self._may_fail_everywhere(stopper):
            # If the newest agrees, there is no need to install all between.
            other = self._first_not_passing(self.newest)
            if other and (other.cause, other.place) == (stopper.cause, stopper.place):
                raise GiveUp(broken=True)
        return Outcome.FAILED

    def only_lacks_uses(self, release: Version) -> bool:
        """Returns whether the package imports on a release, and fails only for uses of what that lacks."""
        stopper = self._first_not_passing(release)
        return stopper is not None and stopper.cause == Cause.UNPROVED

    def fails_again(self, release: Version, floor: Version | None = None) -> bool:
        """Returns whether the failure that the floor rests on is still there, now that the floor has passed.

        One that compat recognised in this run needs no second look.
        """
        journal = self.journal
        for template in self.cells:
            cell = template.on(release, Role.SEARCH)
            before = journal.cells.get(cell.id)
            if before and before.verdict is Verdict.FAIL and cell.id in journal.controllable | journal.inherited:
                conditions = Conditions(limits=journal.limits[cell.id], repeat=Repeat.AFTER_A_PASS)
                again = self.engine.settle(cell, Purpose.SECOND_LOOK, conditions, passed_on=floor).result
                journal.keep_one_copy(self.engine.workspaces)
                if again.verdict is not Verdict.FAIL:
                    journal.cells[cell.id] = search.by_chance(before)
                    journal.controllable.clear()  # the others may have been chance too
                    return False
        return True

    def _may_fail_everywhere(self, failed: CellResult) -> bool:
        if not search.is_the_projects(failed) or failed.id in self.journal.controllable:
            return False
        alike = [cell for cell in self.journal.cells.values() if cell.lane == failed.lane]
        return not any(cell.verdict is Verdict.PASS for cell in alike)

    def _first_not_passing(self, release: Version) -> CellResult | None:
        for template in self.cells:
            cell = template.on(release, Role.SEARCH)
            if cell.id not in self.journal.cells:
                self._run(cell)
            if self.journal.cells[cell.id].verdict not in (Verdict.PASS, Verdict.SKIPPED):
                return self.journal.cells[cell.id]
        return None

    def _run(self, cell: Cell) -> None:
        journal = self.journal
        settled = self.engine.settle(cell, Purpose.SEARCH, watcher=self._watcher)
        journal.cells[cell.id] = settled.result
        journal.limits[cell.id] = settled.judgement.conditions.limits
        if settled.judgement.awaits_control:
            journal.controllable.add(cell.id)
        if settled.replay and settled.result.verdict is not Verdict.INCONCLUSIVE:
            journal.learn(settled.replay, settled.result)
        journal.save()
        journal.keep_one_copy(self.engine.workspaces)
