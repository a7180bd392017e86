"""`judge`, and the experiments that a failure goes through before it counts against a release.

Each changes one thing. A failure that is not recognised must stay with other packages, stay when nothing changes, go
when only the framework moves, and still be there afterwards. chance.py says how often.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from compat import frameworks
from compat.judge import base, causes, chance, dependencies, narrow, releases, search
from compat.judge.attempt import WHOLE, Attempt, Command, Conditions, Control, Repeat, Test
from compat.judge.case import Case, examine, with_missing_uses
from compat.judge.evidence import Evidence, Experiment, Facts, Needed, Purpose
from compat.judge.logs import Context, diagnose_repeated
from compat.judge.lookups import Lookup, OtherReleases
from compat.results.model import Blame, Cause, CellResult, Stage, Verdict


@dataclass(frozen=True)
class Judgement:
    result: CellResult
    conditions: Conditions
    """Those of the attempt that the result is of."""
    awaits_control: bool = False
    """Whether a pass on another release would pin this failure on the cell's."""
    controls: tuple["Judgement", ...] = ()


def judge(attempts: Sequence[Attempt], facts: Facts) -> Judgement | Experiment | Lookup[Any]:
    """Returns a cell's verdict, or the next thing that it takes to reach one."""
    try:
        evidence = Evidence(attempts, facts)
        case = _settle(evidence)
        return _judgement(base.compared(case, evidence, _settle) if facts.base else case)
    except Needed as needed:
        return needed.wanted


def _judgement(case: Case) -> Judgement:
    awaits_control = bool(case.suspects) and case.verdict is Verdict.FAIL
    controls = tuple(map(_judgement, case.controls))
    return Judgement(case.result, case.attempt.conditions, awaits_control, controls)


def _settle(evidence: Evidence) -> Case:
    return causes.listed(_blamed(evidence), evidence)


def _blamed(evidence: Evidence) -> Case:
    purpose = evidence.facts.purpose
    first = Experiment("the cell as it was asked for", evidence.facts.first)
    case = examine(first, evidence)
    if purpose is Purpose.REHEARSAL:
        return case
    if purpose is Purpose.SECOND_LOOK:
        return _second_look(case, evidence)

    case = dependencies.ruled_out(case, evidence)
    if purpose is Purpose.SHARED_BUILD:
        return case
    if not evidence.facts.may_compare:
        return with_missing_uses(case)
    if case.suspects and case.verdict is not Verdict.PASS:
        case = chance.once_more(case, Repeat.AT_ONCE, evidence)
    if purpose is Purpose.SEARCH and case.verdict is Verdict.FAIL:
        return case  # the floor's pass will be its control
    if case.suspects:
        case = _on_other_releases(case, evidence)
    return with_missing_uses(case)


def _second_look(case: Case, evidence: Evidence) -> Case:
    floor = evidence.facts.passed_on
    if not floor or not evidence.facts.may_compare or not chance.triable(case):
        return case
    return chance.ruled_out(case, _control_on(str(floor), case), evidence)


def _on_other_releases(case: Case, evidence: Evidence) -> Case:
    for experiment in _controls(case, evidence):
        control = _with_the_cells_env(experiment, case, evidence) or _control(experiment, case, evidence)
        if case.attempt.has_imported and not control.attempt.has_imported:
            control = dependencies.ruled_out(control, evidence)  # the cell's packages may be too new for it
        case = replace(case, controls=(*case.controls, control))
        cleared = control.clears(case.suspects, case)
        if cleared:
            return _pinned(chance.beside(replace(case, suspects=cleared), control, evidence), control, evidence)
        if control.fails_alike(case.suspects) and not _goes_by_version(case):
            return _not_the_bound(case, control)
    alike = next((control for control in case.controls if control.fails_alike(case.suspects)), None)
    return _not_the_bound(case, alike) if alike else _unsettled(case)


def _with_the_cells_env(experiment: Experiment, case: Case, evidence: Evidence) -> Case | None:
    """Returns None if that settles nothing, as on a release that does not build without its own variables."""
    asked = experiment.conditions.control
    if not asked or not evidence.facts.env_goes_by_release:
        return None
    conditions = replace(experiment.conditions, control=replace(asked, keeps_env=True))
    control = _control(replace(experiment, conditions=conditions), case, evidence)
    if control.clears(case.suspects, case) or control.fails_alike(case.suspects):
        return control
    return None


def _control(experiment: Experiment, case: Case, evidence: Evidence) -> Case:
    """Returns a control's case. A test that fails there by itself may pass after others.

    So the whole suite runs, unless other tests already pin the failure on the release.
    """
    only = narrow.scope(case, case.suspects, evidence)
    control = examine(replace(experiment, conditions=replace(experiment.conditions, only=only)), evidence)
    cleared = control.clears(case.suspects, case)
    is_open = any(isinstance(check, Test) and check not in cleared for check in case.suspects)
    if not only or not is_open or not control.attempt.has_imported:
        return control
    if cleared and chance.beside(replace(case, suspects=cleared), control, evidence).suspects:
        return control
    return examine(Experiment("running the whole suite in the control", experiment.conditions), evidence)


def _goes_by_version(case: Case) -> bool:
    """Returns whether a failure shows a test of the version, which may refuse both ends and take what lies between."""
    shown = [f"{one.error} {one.excerpt}" for one in case.suspects.values()]
    named = [one.error for one in case.suspects.values()]
    return any("__version__" in text for text in shown) or any(str(case.result.version) in text for text in named)


def _control_on(release: str, case: Case) -> Conditions:
    conditions = case.attempt.conditions
    return Conditions(Control(release, like=conditions), obeys_lowest=False, needs=conditions.needs)


def _controls(case: Case, evidence: Evidence) -> Iterator[Experiment]:
    """Yields the far end of the bound, and then releases in between.

    A project can be too old for the newest release, which then fails in a way of its own.
    """
    span = evidence.answer(OtherReleases(case.attempt.conditions))
    if not span:
        return
    others = [span.far_end]
    if span.between:
        others.append(str(span.between[len(span.between) // 2]))
        others.append(str(span.between[len(span.between) // 4]))
    if span.between and _goes_by_version(case):
        others.append(str(span.between[len(span.between) * 3 // 4]))
    for release in dict.fromkeys(others):
        yield Experiment(f"trying {release} as a control, with nothing else changed", _control_on(release, case))


def _pinned(case: Case, control: Case, evidence: Evidence) -> Case:
    """Returns the case with the release blamed for the suspects that are left."""
    if not case.suspects:
        return _unsettled(case)
    first, found = next(iter(case.suspects.items()))
    if isinstance(first, Test):  # the others have been reviewed
        found = releases.review(found, case.attempt, evidence)
    case = case.diagnosed(found)
    names = [causes.name_of(check) for check in case.suspects if check != WHOLE and not isinstance(check, Command)]
    result = search.beside_a_pass(case.result, control.result, names)
    return replace(case, result=result, suspects={}, pinned=frozenset(case.suspects))


def _not_the_bound(case: Case, control: Case) -> Case:
    found = case.diagnosis
    there = f"{control.result.framework} {control.result.version}"
    if not found:
        return replace(case, suspects={}, controls=()).noting(f"the modules that fail here fail alike on {there}")
    meant = None
    if found.cause == Cause.UNRECOGNISED and case.result.reached is Stage.TOOLCHAIN:
        meant = diagnose_repeated(found, Context((frameworks.get(case.result.framework),)))
    if meant:
        found = meant
    elif found.blame is Blame.UNKNOWN:
        remedy = f"It fails in the same way on {there}, so the bound is not the cause. Read the log."
        found = replace(found, remedy=remedy)
    else:
        found = replace(found, remedy=f"{found.remedy} It fails alike on {there}, so the bound is not the cause.")
    return replace(case.diagnosed(found), suspects={})


def _unsettled(case: Case) -> Case:
    if case.diagnosis:
        return replace(case, suspects={})
    stopped = [control for control in case.controls if control.verdict is Verdict.INCONCLUSIVE]
    for check, found in case.suspects.items():
        has_run_elsewhere = any(control.failure_of(check) for control in case.controls)
        if stopped and not has_run_elsewhere:
            remedy = f"No other release could be tried, so this may be the release's doing: {stopped[0].result.error}"
            return replace(case.diagnosed(replace(found, blame=Blame.MACHINE, remedy=remedy)), suspects={})
    # A cell that passes shows no control, since none of them was about its verdict.
    return replace(case, suspects={}, controls=())
