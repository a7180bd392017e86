"""The rules that turn the cells' verdicts into `verified`, drift and an exit code."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from packaging.version import Version

from compat.results.key import Lane
from compat.results.model import (
    FORMAT,
    RULES,
    Blame,
    Cause,
    CellResult,
    Drift,
    Exit,
    Finding,
    FrameworkResult,
    Outcome,
    Report,
    Role,
    SinceBase,
    Verdict,
)

EARLIER_RULES = "An earlier compat, which checked less, made some of these results. Run `compat verify` again."


def conclude(
    source: str,
    frameworks: Mapping[str, FrameworkResult],
    cells: Iterable[CellResult],
    on_drift: str,
    caveats: Sequence[str] = (),
) -> Report:
    """Returns a report whose `verified`, `drift` and `untested_floors` follow from its cells."""
    late = {Role.LATEST: 1, Role.CONTROL: 2}
    ordered = tuple(sorted(cells, key=lambda cell: late.get(cell.role, 0)))
    caveats = [caveat for caveat in caveats if caveat != EARLIER_RULES]
    if any(cell.rules < RULES for cell in ordered):
        caveats.append(EARLIER_RULES)
    concluded = {}
    for name, known in frameworks.items():
        own = [cell for cell in ordered if cell.framework == name]
        ran = [cell for cell in own if cell.verdict is not Verdict.SKIPPED]
        answered = [cell for cell in ran if cell.is_proof and cell.verdict is not Verdict.INCONCLUSIVE]
        tested = {known.declared, *(cell.declared for cell in answered if cell.version == cell.floor)}
        untested = tuple(marked for marked in known.untested_floors if marked.floor not in tested)
        known = replace(known, verified=verified(own), untested_floors=untested, unproved=_unproved(ran))
        known = replace(known, silenced=max((cell.silenced for cell in ran), default=0))
        known = replace(known, trusted=max((cell.trusted for cell in ran), default=0))
        known = replace(known, floor_shown=bool(known.verified and shows(known.verified, known, own)))
        own_findings = (one for cell in ran if cell.role is not Role.CONTROL for one in cell.dependencies)
        known = replace(known, dependencies=tuple(sorted(set(own_findings), key=repr)))
        stated = {cell.acknowledged for cell in own if cell.acknowledged and _is_on_its_own_floor(cell)}
        known = replace(known, acknowledged=tuple(sorted(stated, key=repr)))
        known = with_changes(known, own)
        drift = _with_conditions(_drift(known, ran), ran)
        if caveats and drift is Drift.HOLDS:
            drift = Drift.UNKNOWN
        concluded[name] = replace(known, drift=drift)
    return Report(FORMAT, source, concluded, ordered, on_drift, tuple(caveats))


def with_changes(framework: FrameworkResult, others: Sequence[CellResult | FrameworkResult]) -> FrameworkResult:
    """Returns the framework with all that these found a change to add, inherit and mend."""
    every = [framework, *others]
    added = {(one.use.file, one.use.line, one.use.column, one.use.name): one for each in every for one in each.added}
    return replace(
        framework,
        base=max((each.base for each in every if each.base), default=None),
        added=tuple(added[key] for key in sorted(added)),
        known=tuple(dict.fromkeys(one for each in every for one in each.known)),
        mended=max(each.mended for each in every),
    )


def is_inherited(cell: CellResult) -> bool:
    """Returns whether its failure is not shown to be a change's own."""
    return cell.since_base in (SinceBase.KNOWN, SinceBase.UNCLEAR)


def counts(name: str, report: Report) -> bool:
    """Returns whether the framework has drift that neither an acknowledged floor nor the base accounts for."""
    framework = report.frameworks[name]
    ran = [cell for cell in report.cells_of(name) if cell.verdict is not Verdict.SKIPPED]
    own = [cell for cell in ran if not is_inherited(cell)]
    if len(own) == len(ran):
        return _counts(framework.drift, ran)
    return _counts(_with_conditions(_drift(replace(framework, verified=verified(own)), own), own), own)


def _with_conditions(drift: Drift, ran: Sequence[CellResult]) -> Drift:
    return Drift.CONDITIONAL if not _counts(drift, ran) and any(map(is_conditional, ran)) else drift


def _counts(drift: Drift, ran: Sequence[CellResult]) -> bool:
    if drift not in (Drift.UNTESTED, Drift.UNDECLARED):
        return drift not in (Drift.HOLDS, Drift.UNKNOWN)
    for lane in _by_lane(cell for cell in ran if cell.is_proof).values():
        passes = [cell for cell in lane if cell.verdict is Verdict.PASS]
        holds = any(cell.version == cell.floor and cell.users_get_bound for cell in passes)
        if not holds and not any(map(_is_acknowledged, passes)):
            return True
    return not any(map(_is_acknowledged, ran))


def _is_acknowledged(cell: CellResult) -> bool:
    return _is_on_its_own_floor(cell) and not (cell.acknowledged and cell.acknowledged.has_ended)


def _is_on_its_own_floor(cell: CellResult) -> bool:
    """Returns whether the cell is on the floor that an override gives a reason for, above the declared one."""
    if not cell.acknowledged or not cell.admitted:
        return False
    return cell.version == cell.acknowledged.floor != cell.floor


def is_conditional(cell: CellResult) -> bool:
    """Returns whether the cell passed on a release that users may have, but a plain install would not."""
    is_users = cell.admitted and cell.role is not Role.CONTROL
    return is_users and cell.verdict is Verdict.PASS and bool(cell.install_problems)


def _by_lane(cells: Iterable[CellResult]) -> dict[Lane, list[CellResult]]:
    lanes: dict[Lane, list[CellResult]] = {}
    for cell in cells:
        lanes.setdefault(cell.lane, []).append(cell)
    return lanes


def verified(cells: Sequence[CellResult]) -> Version | None:
    """Returns the lowest release that every lane passed, was skipped on, or has a higher floor than."""
    proofs = [cell for cell in cells if cell.is_proof]
    ran = [cell for cell in proofs if cell.verdict is not Verdict.SKIPPED]
    spoiled = {cell.version for cell in ran if cell.verdict is not Verdict.PASS}
    clean = {cell.version for cell in ran} - spoiled
    lowest_floor = min((cell.floor for cell in ran if cell.floor), default=None)
    lanes = _by_lane(proofs)
    lowest = []
    for lane in _by_lane(ran):
        passes = [cell.version for cell in lanes[lane] if cell.version and cell.version in clean]
        if not passes:
            return None
        # A lane that holds at a higher floor of its own says nothing against the lower one.
        has_own_floor = any(cell.floor == min(passes) and cell.floor != lowest_floor for cell in lanes[lane])
        if not has_own_floor:
            lowest.append(min(passes))
    # An override can give each arch its own `floor`: the answer is then the highest of them.
    return max(lowest, default=None)


def shows(floor: Version, known: FrameworkResult, cells: Sequence[CellResult]) -> bool:
    """Returns whether the cells and searches show that a bound has to be this high."""
    proofs = [cell for cell in cells if cell.is_proof]
    declared = min((cell.floor for cell in proofs if cell.floor), default=None)
    if (declared and floor <= declared) or any(cell.version == floor and cell.uninstallable for cell in proofs):
        return True
    ruled_out = (Outcome.FAILED, Outcome.SCREENED, Outcome.UNINSTALLABLE)
    for search in known.searches:
        is_raised = any(tried.version < floor and tried.outcome in ruled_out for tried in search.releases)
        if search.settled and search.floor == floor and (is_raised or not declared):
            return True
    before = max((release for release in known.releases if release < floor), default=None)
    return any(cell.version == before and cell.blame is Blame.RELEASE for cell in proofs)


def _unproved(ran: Sequence[CellResult]) -> tuple[Finding, ...]:
    found: set[Finding] = set()
    for lane in _by_lane(cell for cell in ran if cell.is_proof and cell.version).values():
        speaking = [cell for cell in lane if cell.verdict is Verdict.PASS]
        speaking = speaking or [cell for cell in lane if cell.cause == Cause.UNPROVED]
        admitted = [cell for cell in speaking if cell.admitted] or speaking
        lowest = min((cell.version for cell in admitted if cell.version), default=None)
        found.update(use for cell in admitted if cell.version == lowest for use in cell.unproved)
    return tuple(sorted(found, key=lambda use: (use.file, use.line, repr(use))))


def _drift(known: FrameworkResult, ran: Sequence[CellResult]) -> Drift:
    if any(search.is_broken for search in known.searches):
        return Drift.BROKEN
    against = [cell for cell in ran if cell.blame is Blame.RELEASE and cell.admitted and cell.role is not Role.CONTROL]
    passes = _by_lane(cell for cell in ran if cell.verdict is Verdict.PASS and cell.admitted)
    proofs = [cell for cell in ran if cell.is_proof]
    if not all(_is_above_a_pass(cell, passes.get(cell.lane, ())) for cell in against) or _screened_out(known, proofs):
        return Drift.STALE
    if against:
        return Drift.CEILING
    if known.verified is None:
        return Drift.UNKNOWN
    if known.declared is None:
        return Drift.UNDECLARED
    stated = Version(known.declared)
    at_floor = [[cell for cell in lane if cell.version == (cell.floor or stated)] for lane in _by_lane(proofs).values()]
    if any(cell.verdict is not Verdict.PASS for lane in at_floor for cell in lane):
        return Drift.UNKNOWN
    if not all(cell.users_get_bound for lane in at_floor for cell in lane):
        return Drift.UNDECLARED
    return Drift.HOLDS if all(at_floor) else Drift.UNTESTED


def _is_above_a_pass(cell: CellResult, passes: Sequence[CellResult]) -> bool:
    if not cell.version or cell.version == cell.floor:
        return False
    return cell.role is Role.LATEST or any(other.version and other.version < cell.version for other in passes)


def _screened_out(known: FrameworkResult, proofs: Sequence[CellResult]) -> bool:
    """Returns whether headers alone ruled out an admitted release below the floor that a search found."""
    for search in known.searches:
        floor = min((cell.floor for cell in proofs if cell.floor and search.covers(cell)), default=None)
        screened = [tried.version for tried in search.releases if tried.outcome is Outcome.SCREENED]
        if floor and search.floor and any(floor <= release < search.floor for release in screened):
            return True
    return False


def exit_code(report: Report) -> Exit:
    warn = report.on_drift == "warn"
    drifts = {framework.drift for framework in report.frameworks.values()}
    if Drift.BROKEN in drifts or (not warn and any(counts(name, report) for name in report.frameworks)):
        return Exit.FAILED
    if not warn and any(framework.added for framework in report.frameworks.values()):
        return Exit.FAILED
    if any(framework.failing_guards for framework in report.frameworks.values()):
        return Exit.FAILED
    # A search fails cells on purpose, and a control only speaks about the cell before it.
    judged = [cell for cell in report.cells if cell.role not in (Role.SEARCH, Role.CONTROL)]
    failed = [cell for cell in judged if cell.verdict is Verdict.FAIL and not is_inherited(cell)]
    if any(not (warn and cell.blame is Blame.RELEASE) for cell in failed):
        return Exit.FAILED
    if (
        report.caveats
        or any(cell.verdict is Verdict.INCONCLUSIVE or cell.since_base is SinceBase.UNCLEAR for cell in judged)
        or any(not search.settled for framework in report.frameworks.values() for search in framework.searches)
        or all(cell.verdict is Verdict.SKIPPED and cell.cause != Cause.UNCHANGED for cell in report.cells)
    ):
        return Exit.INCONCLUSIVE
    return Exit.OK
