"""Finds a Python for which the dependencies have wheels."""

import contextlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from packaging.requirements import Requirement

from compat.cell.failure import Failed
from compat.cell.resolve.available import Available
from compat.cell.resolve.installable import Installable, admits
from compat.cell.resolve.requirements import Requirer
from compat.cell.resolve.solver import Problem, Solver
from compat.judge.attempt import Obstacle
from compat.results.model import Cause
from compat.system.errors import Unavailable
from compat.system.progress import Progress
from compat.toolchain import pythons
from compat.toolchain.pythons import Python


@dataclass(frozen=True)
class OtherPythons:
    """Each method ends the attempt if the cell had better run on another Python."""

    requirer: Requirer
    progress: Progress

    def with_more_wheels(self, wanted: Sequence[Requirement], available: Available) -> None:
        lacking = [str(one) for one in wanted if not available.has_wheel(one)]
        if not lacking:
            return
        lacks = {python: sum(not available.has_wheel(one, python) for one in wanted) for python in self._suitable()}
        better = [python for python in lacks if lacks[python] < len(lacking)]
        self._move(sorted(better, key=lacks.__getitem__), f"has no wheel of {', '.join(lacking)}")

    def that_solve(self, problem: Problem, solver: Solver) -> None:
        def solves(python: Python) -> bool:
            with contextlib.suppress(Failed):  # an old sdist may not even tell its requirements
                return solver.can_solve(replace(problem, flags=[f"--python-version={python.minor}"]))
            return False

        self._move(filter(solves, self._suitable()), "cannot install the dependencies")

    def _suitable(self) -> list[Python]:
        """Returns one of each other minor version that the project and the release support, the nearest first."""
        cell, choice, subject = self.requirer.cell, self.requirer.choice, self.requirer.subject
        supported = self.requirer.manifest.requires_python
        installable = Installable(subject.index(cell), cell.framework, choice.bound, supported)
        found: dict[str, Python] = {}
        for python in pythons.candidates(None):
            is_other = python.minor != choice.python.minor
            if is_other and admits(supported, python) and installable.here(choice.release, python):
                found.setdefault(python.minor, python)
        return list(found.values())

    def _move(self, better: Iterable[Python], why: str) -> None:
        for python in better:
            try:
                pythons.provide(python, self.progress)
            except Unavailable:
                continue
            error = f"Python {self.requirer.choice.python.minor} {why}"
            raise Failed(Obstacle(Cause.OTHER_PYTHON, error, f'Set `python = "{python.minor}"`.', python.minor))
