"""From cells to a report."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace

from compat.judge import drift
from compat.matrix import bounds
from compat.matrix.cells import Cell, this_platform
from compat.matrix.config import Matrix
from compat.project.shipped import Shipped
from compat.results.key import slug
from compat.results.model import CellResult, FrameworkResult, Report, Role
from compat.system import cache
from compat.system.errors import Unavailable
from compat.system.progress import Progress
from compat.toolchain import pythons
from compat.verify.attempt import Conditions
from compat.verify.blame import experiments
from compat.verify.blame.case import Case, examine
from compat.verify.blame.experiments import Experiment
from compat.verify.downloader import Downloader
from compat.verify.given import GivenInputs
from compat.verify.inputs import Inputs, Options
from compat.verify.lab import Lab
from compat.verify.offers import admits

_AHEAD = 8
"""How many cells are looked through for the next that needs a download."""


class Engine:
    def __init__(self, matrix: Matrix, options: Options, progress: Progress, given: Shipped | None = None) -> None:
        self._lab = Lab(GivenInputs(matrix, options, progress, given) if given else Inputs(matrix, options, progress))

    @property
    def inputs(self) -> Inputs:
        return self._lab.inputs

    def verify(self, cells: Sequence[Cell]) -> Report:
        for cell in cells:  # a bad project is bad usage, and is said before anything is built
            self.inputs.manifest(cell.settings.project)
            self.inputs.bound(cell, None)
        found: list[CellResult] = []
        for at, cell in enumerate(cells):
            conditions = Conditions(when_installed=Downloader(cells[at + 1 : at + 1 + _AHEAD], self.inputs).start)
            results = self.settle(cell, conditions, experiments.FOR_A_CELL).results
            # Each as it ends, so that an interrupted run loses none.
            self.store(slug(cell.id), cell, self.report([cell], results))
            found += results
        return self.report(cells, found)

    def settle(self, cell: Cell, conditions: Conditions, steps: Sequence[Experiment]) -> Case:
        _ = self.inputs.source  # taken before the build, which the user may go on editing through
        case = examine(cell, self._lab, conditions)
        for experiment in steps:
            case = experiment(case, self._lab)
        self.inputs.progress(f"{cell.id}: {case.attempt.result.verdict}")
        return case

    def store(self, name: str, cell: Cell, report: Report) -> None:
        """Keeps a result in place of the last that was asked for in the same way."""
        if self.inputs.given:  # it says nothing of the source, which `report` and `fix` speak about
            return
        planner = cell.planner
        asked = [planner.tier, *(planner.changes.get(setting) for setting in ("python", "cuda", "rocm"))]
        with contextlib.suppress(OSError, Unavailable):  # a full disk must not hide the verdict
            self.inputs.folder.store(f"{name}-{cache.key(asked)[:8]}" if any(asked) else name, report)

    def report(self, cells: Sequence[Cell], found: Sequence[CellResult]) -> Report:
        names = dict.fromkeys(cell.framework.name for cell in cells)
        frameworks = {name: self._framework([c for c in cells if c.framework.name == name], found) for name in names}
        return drift.conclude(self.inputs.source, frameworks, found, self.inputs.matrix.on_drift)

    def _framework(self, cells: Sequence[Cell], found: Sequence[CellResult]) -> FrameworkResult:
        inputs, first = self.inputs, cells[0]
        own = (r for r in found if r.framework == first.framework.name and r.log and r.role is not Role.CONTROL)
        ran = {replace(result.lane, wheel=None): result for result in own}
        releases = []
        with contextlib.suppress(Unavailable, OSError):
            if ran and first.role is not Role.INSTALLED:
                releases = inputs.index(first).known(first.framework.name)
        bound = bounds.lowest(
            inputs.bound(cell, ran[cell.key.lane].python if cell.key.lane in ran else cell.settings.python)
            for cell in [c for c in cells if c.key.lane in ran]
            or [c for c in cells if c.platform == this_platform()]
            or cells
        )
        allowed = inputs.manifest(first.settings.project).requires_python
        supported = [minor for minor in pythons.FETCHABLE if admits(allowed, pythons.Python(minor))]
        marked = bounds.marked_floors(first.framework, bound, supported, first.key.lane.arch, inputs.matrix.root)
        return replace(bounds.summary(bound, inputs.matrix.root, releases), untested_floors=marked)
