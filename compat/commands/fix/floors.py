"""The floors that stored results have verified for today's source."""

from collections.abc import Sequence
from dataclasses import dataclass

from packaging.version import Version

from compat.judge import drift, merging
from compat.matrix import bounds
from compat.matrix.config import Matrix
from compat.project.declared import Declaration
from compat.results import store
from compat.results.model import CellResult, FrameworkResult
from compat.system.errors import UsageError


@dataclass(frozen=True)
class Floor:
    version: Version
    known: FrameworkResult | None = None
    cells: Sequence[CellResult] = ()
    """The results that show it. There are none for a floor that the user gave, which is for every declaration."""

    def of(self, declaration: Declaration) -> Version | None:
        """Returns the floor where the declaration applies, or None if no cell has shown one there."""
        covering = [cell for cell in self.cells if _covers(cell, declaration)]
        if not self.known:
            return self.version if covering or not self.cells else None
        floor = drift.verified(covering)
        return floor if floor and drift.shows(floor, self.known, covering) else None


def _covers(cell: CellResult, declaration: Declaration) -> bool:
    return not declaration.nested and declaration.applies(bounds.markers(cell.python, cell.platform, cell.arch))


def verified_floors(matrix: Matrix, source: str) -> tuple[Matrix, dict[str, Floor]]:
    """Returns the floors of the frameworks and of the dependencies, and the matrix with a table for each."""
    stored, problems = store.Folder(matrix.root).stored()
    if problems:
        raise UsageError(*problems)
    if not stored:
        raise UsageError("there is no result yet. Run `compat find FRAMEWORK`, or give --to NAME==VERSION")
    report = merging.merge(store.of_source(stored, source))
    if drift.EARLIER_RULES in report.caveats:
        raise UsageError("an earlier compat made the last results. Run `compat find` again, or give --to")
    floors = {}
    for name, framework in report.frameworks.items():
        if not all(search.settled for search in framework.searches):
            raise UsageError(f"the search for {name} left a release open. Run `compat find {name}` again, or give --to")
        if framework.verified and name in matrix.frameworks:
            floors[name] = Floor(framework.verified, framework, report.cells_of(name))
    for name in floors.keys() & report.frameworks.keys():
        raised = _of_dependencies(report.cells_of(name))
        matrix = bounds.including(matrix, raised, matrix.settings(name).project)
        floors = raised | floors
    if not floors:
        raise UsageError("the last results verify no floor. Run `compat find FRAMEWORK`, or give --to NAME==VERSION")
    # After a fix the results are outdated by that very fix, and a second one has nothing to do.
    if report.source != source and not all(_is_declared(matrix, name, floor) for name, floor in floors.items()):
        raise UsageError("the source has changed since the last result. Run `compat find` again, or give --to")
    if report.source != source:
        return matrix, {}
    unshown = [name for name, floor in floors.items() if floor.known and not floor.known.floor_shown]
    if len(unshown) == len(floors):
        name = unshown[0]
        raise UsageError(
            f"{name} {floors[name].version} passes, but nothing shows that the release before it fails. "
            f"Run `compat find {name}`, or give --to"
        )
    return matrix, floors


def _of_dependencies(cells: Sequence[CellResult]) -> dict[str, Floor]:
    """Returns the release from which each works, of those whose lower bound is false."""
    found: dict[str, Floor] = {}
    for cell in filter(drift.is_conditional, cells):
        for one in cell.dependencies:
            if one.is_lower_bound:
                before = found.get(one.name, Floor(one.works))
                found[one.name] = Floor(max(before.version, one.works), cells=[*before.cells, cell])
    return found


def _is_declared(matrix: Matrix, name: str, floor: Floor) -> bool:
    source = bounds.bound(matrix, name).source
    return source is not None and source.version == floor.of(source)
