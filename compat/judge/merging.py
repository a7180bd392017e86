"""One report from many. No failure is lost, and their order changes no verdict."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from packaging.version import Version

from compat.judge import drift
from compat.results.key import Lane
from compat.results.model import RULES, Blame, CellResult, FrameworkResult, Report, Role, Search, Verdict
from compat.system.errors import UsageError

_WEIGHT = (Verdict.SKIPPED, Verdict.INCONCLUSIVE, Verdict.PASS, Verdict.FAIL)


def merge(reports: Sequence[Report]) -> Report:
    sources = {report.source for report in reports}
    if len(sources) > 1:
        raise UsageError(
            f"these results come from different sources ({', '.join(sorted(s[:19] for s in sources))}); "
            "merge only results of one commit"
        )
    reports = _without_superseded(reports)
    passes = [cell for report in reports for cell in report.cells if cell.verdict is Verdict.PASS]
    reports = [_without_refuted_searches(report, passes) for report in reports]
    names = dict.fromkeys(name for report in reports for name in report.frameworks)
    merged = drift.conclude(
        reports[0].source,
        {name: _framework([r.frameworks[name] for r in reports if name in r.frameworks]) for name in names},
        _cells(cell for report in reports for cell in report.cells),
        "warn" if all(report.on_drift == "warn" for report in reports) else "fail",
        sorted({caveat for report in reports for caveat in report.caveats}),
    )
    return replace(merged, untested_wheels=tuple(sorted({one for r in reports for one in r.untested_wheels})))


def _without_superseded(reports: Sequence[Report]) -> list[Report]:
    """Returns the reports less what an earlier compat found in a lane that this one has run."""
    current = (cell for report in reports for cell in report.cells if cell.rules >= RULES)
    run_again = {(cell.framework, cell.lane) for cell in current if cell.is_proof and cell.log}
    found = []
    for report in reports:
        old = [cell for cell in report.cells if cell.rules < RULES and (cell.framework, cell.lane) in run_again]
        cells = tuple(cell for cell in report.cells if cell not in old)
        frameworks = dict(report.frameworks)
        for name in {cell.framework for cell in old} & frameworks.keys():
            searched = [cell for cell in old if cell.framework == name and cell.role is Role.SEARCH]
            searches = [search for search in frameworks[name].searches if not any(map(search.covers, searched))]
            frameworks[name] = replace(frameworks[name].with_searches(searches), at_least=None)
            if not any(cell.framework == name for cell in cells):
                del frameworks[name]
        found.append(replace(report, frameworks=frameworks, cells=cells))
    return found


def _framework(found: Sequence[FrameworkResult]) -> FrameworkResult:
    def rank(one: FrameworkResult) -> tuple[bool, bool, Version, int, str]:
        # A result that never reached the index knows less about the bound than one that did.
        declared = Version(one.declared or "0")
        return not one.releases, not one.declared, declared, -len(one.releases), repr(one.declarations)

    best = drift.with_changes(min(found, key=rank), found)
    return replace(
        best,
        at_least=max((one.at_least for one in found if one.at_least), default=None),
        floors=(),
        failing_guards=max((one.failing_guards for one in found), key=len),
        untested_floors=tuple(sorted({marked for one in found for marked in one.untested_floors}, key=repr)),
    ).with_searches(search for one in found for search in one.searches)


def _cells(cells: Iterable[CellResult]) -> list[CellResult]:
    """Returns one result for each cell that differs in anything which can decide its verdict."""
    groups: dict[tuple[object, ...], list[CellResult]] = {}
    for cell in cells:
        groups.setdefault((cell.id, cell.role, cell.lane, cell.settings), []).append(cell)
    kept: list[CellResult] = []
    for group in groups.values():
        distinct: list[CellResult] = []
        for cell in sorted(group, key=_weight, reverse=True) if len(group) > 1 else group:
            if not any(_speaks_for(other, cell) for other in distinct):
                distinct.append(cell)
        kept += distinct
    return kept


def _weight(cell: CellResult) -> tuple[int, bool, int, float, str]:
    known = sum(fact is not None for fact in _facts(cell))
    return _WEIGHT.index(cell.verdict), cell.blame is Blame.RELEASE, known, cell.ended, repr(cell)


def _facts(cell: CellResult) -> tuple[object, ...]:
    return cell.version, cell.python, cell.toolkit


def _speaks_for(weightier: CellResult, cell: CellResult) -> bool:
    if drift.is_inherited(weightier) and not drift.is_inherited(cell) and cell.verdict is Verdict.FAIL:
        return False
    if cell.verdict is Verdict.FAIL:
        # Under `on-drift = "warn"` a failure that is the release's does not fail the run, and any other does.
        return _facts(weightier) == _facts(cell) and weightier.blame is cell.blame
    if cell.verdict is Verdict.PASS:
        return _facts(weightier) == _facts(cell)
    # A cell that stopped early never learnt its release, Python or toolkit.
    return all(own in (None, other) for own, other in zip(_facts(cell), _facts(weightier), strict=True))


def _without_refuted_searches(report: Report, passes: Sequence[CellResult]) -> Report:
    """Returns the report less each search, with its cells, that found no release to pass before one did."""
    frameworks, cells = dict(report.frameworks), report.cells
    for name, framework in report.frameworks.items():
        for search in framework.searches:
            own = [cell for cell in report.cells_of(name) if cell.role is Role.SEARCH and search.covers(cell)]
            lanes = search.lanes or tuple({cell.lane for cell in own})
            if search.is_broken and _is_refuted(search, lanes, [cell for cell in passes if cell.framework == name]):
                frameworks[name] = frameworks[name].with_searches(set(frameworks[name].searches) - {search})
                cells = tuple(cell for cell in cells if cell not in own)
    return replace(report, frameworks=frameworks, cells=cells)


def _is_refuted(search: Search, lanes: Sequence[Lane], passes: Sequence[CellResult]) -> bool:
    def is_in(lane: Lane, cell: CellResult) -> bool:
        return (
            (lane.platform, lane.arch) == (cell.platform, cell.arch)
            and lane.python in (None, cell.asked_python, cell.python)
            and lane.toolkit in (None, cell.asked_toolkit)
        )

    later = {cell.version for cell in passes if cell.ended >= search.ended}
    return any(
        all(any(cell.version == release and is_in(lane, cell) for cell in passes) for lane in lanes)
        for release in later
    )
