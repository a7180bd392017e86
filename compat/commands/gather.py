"""The results that `compat report` shows, with what they leave unknown about the project as it is now."""

import datetime
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from compat.commands.about import with_about
from compat.judge import drift, merging
from compat.matrix import bounds, plan
from compat.matrix.config import Matrix
from compat.project import tree
from compat.results import store
from compat.results.model import CellResult, Report
from compat.system.errors import UsageError

OUTDATED = "The source or the matrix has changed since these results. Run `compat verify` again."


def load(paths: Sequence[Path]) -> list[Report]:
    files = []
    for path in paths:
        if path.is_dir():
            files += sorted(path.rglob("*.json"))
        else:
            files.append(path)
    return [store.load(file, Report, "a result of compat") for file in files]


def gather(paths: Sequence[Path], root: Path, matrix: Matrix | None) -> Report:
    """Returns the results in `paths`, or else the project's own. With no matrix, nothing says what is missing."""
    reports, caveats = (load(paths), []) if paths else store.Folder(root).stored()
    if not reports:
        raise UsageError(*caveats, "there are no results. Run `compat verify`, or name result files")
    if all(cell.wheel for report in reports for cell in report.cells):  # these speak about a file, not the source
        return with_about(merging.merge(reports), None, is_current=False)
    named = [path.resolve() for path in paths]
    if matrix:
        source = tree.digest_of(matrix.path, matrix.projects, named)
    elif paths:
        source = reports[-1].source
    else:
        source = tree.digest_of(root / "matrix.toml", [root])
    merged = merging.merge(reports if paths else store.of_source(reports, source))
    frameworks, cells = dict(merged.frameworks), list(map(_as_of_today, merged.cells))
    if merged.source != source:
        caveats.append(OUTDATED)
    elif matrix:
        cells += _missing(matrix, merged.cells)
        for name in matrix.frameworks:
            if name not in frameworks:
                frameworks[name] = bounds.summary(bounds.bound(matrix, name), matrix.root)
    found = drift.conclude(merged.source, frameworks, cells, merged.on_drift, [*merged.caveats, *caveats])
    own = matrix or (None if paths else bounds.bare_matrix(root, list(frameworks)))
    return with_about(found, own, is_current=merged.source == source)


def _as_of_today(result: CellResult) -> CellResult:
    acknowledged = result.acknowledged and result.acknowledged.on(datetime.date.today().isoformat())
    return replace(result, acknowledged=acknowledged)


def _missing(matrix: Matrix, results: Sequence[CellResult]) -> list[CellResult]:
    """Returns a result for each cell of the matrix that has none, on whatever release."""
    proofs = [result for result in results if result.is_proof]
    lanes = {
        (result.framework, replace(result.lane, python=python, toolkit=toolkit))
        for result in proofs
        for python in (None, result.asked_python)
        for toolkit in (None, result.asked_toolkit)
    }
    # A framework that names no platform is for whichever ran it, as a pipeline's runner may have.
    selection = plan.Selection(platform=proofs[0].platform) if proofs else plan.Selection()
    cells = plan.select(matrix, selection)
    absent = [cell for cell in cells if (cell.framework.name, cell.blank().lane) not in lanes]
    return [cell.left_out() or cell.missing() for cell in absent]
