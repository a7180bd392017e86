"""The experiments that a failure goes through before it counts against a release, in their order.

Each changes one thing. An unrecognised failure must stay with today's tools, stay when nothing changes, go when only
the framework moves, and still be there afterwards.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from compat.judge.logs import Context, diagnose_repeated
from compat.results.model import Blame, Cause, CellResult, Diagnosis, Stage, Verdict
from compat.verify.blame import controls, releases
from compat.verify.blame.case import WHOLE, Case, can_compare, examine
from compat.verify.dates import Age
from compat.verify.lab import Lab

Experiment = Callable[[Case, Lab], Case]

_AGE_MAY_EXPLAIN = (
    *(Cause.COMPANION_MISMATCH, Cause.COMPANION_TOO_NEW),
    *(Cause.MISSING_TOOL, Cause.MISSING_PACKAGE, Cause.BROKEN_TEST_TOOL),
)


def with_todays_tools(case: Case, lab: Lab) -> Case:
    attempt = case.attempt
    got_to_project = attempt.result.reached in (Stage.TOOLCHAIN, Stage.BUILD, Stage.AUDIT, Stage.CHECK)
    if not (attempt.dated and got_to_project and (case.suspects or attempt.result.cause in _AGE_MAY_EXPLAIN)):
        return case
    # Today's dependencies can be too new for the release, and then only the tools move.
    for age in (Age.TODAY, Age.TOOLS_OF_TODAY):
        again = examine(attempt.cell, lab, replace(case.conditions, age=age))
        if again.verdict is Verdict.PASS or (again.verdict is Verdict.FAIL and case.verdict is not Verdict.PASS):
            break
    else:
        if not case.suspects:
            return case
        return replace(case, suspects={}).noting(f"today's tools could not be tried: {again.attempt.result.error}")
    is_cured = case.verdict is Verdict.FAIL and again.verdict is Verdict.PASS
    if is_cured and (repeated := once_more(case, lab)).verdict is not Verdict.FAIL:  # by chance, not by the tools
        return repeated
    if case.verdict is Verdict.PASS and case.suspects.keys() <= again.suspects.keys():
        return replace(case, has_repeated=True)  # the same modules fail, so the pass stands as it was
    what = "the project's requirements" if age is Age.TODAY else "the tools of the build and the checks"
    again = again.noting(f"{what} are as of today; those of the release's time failed")
    # What passed with the older tools is no fault of the release.
    suspects = {name: one for name, one in again.suspects.items() if name not in attempt.checked.passed}
    return replace(again, suspects=suspects, has_repeated=suspects.keys() <= case.suspects.keys())


def unchanged(case: Case, lab: Lab) -> Case:
    return (
        once_more(case, lab)
        if case.suspects and not case.has_repeated and can_compare(case.attempt.cell, lab)
        else case
    )


def once_more(case: Case, lab: Lab) -> Case:
    """Returns the case with only the suspects that fail again."""
    again = examine(case.attempt.cell, lab, replace(case.conditions, is_repeat=True))
    if case.verdict is not Verdict.PASS and again.verdict is Verdict.PASS:
        return replace(case, attempt=replace(case.attempt, result=by_chance(case.attempt.result)), suspects={})
    if case.verdict is Verdict.FAIL and again.verdict is Verdict.INCONCLUSIVE:
        return replace(again, suspects={}, controls=case.controls)
    return replace(
        case, suspects={n: one for n, one in case.suspects.items() if n in again.suspects}, has_repeated=True
    )


def on_other_releases(case: Case, lab: Lab) -> Case:
    if not (case.suspects and can_compare(case.attempt.cell, lab)):
        return case
    conditions = replace(case.conditions, like=case.attempt.locks, watcher=None)
    for cell in controls.of(case.attempt, lab.inputs):
        control = examine(cell, lab, conditions)
        case = replace(case, controls=(*case.controls, control.attempt.result))
        if cleared := {name: one for name, one in case.suspects.items() if control.clears(name, case.attempt)}:
            return _pinned(once_more(replace(case, suspects=cleared), lab), control.attempt.result, lab)
        if all(controls.is_same(one, _failure_of(name, control)) for name, one in case.suspects.items()):
            return _not_the_bound(case, control.attempt.result)
        if control.verdict is Verdict.SKIPPED:
            break
    return _unsettled(case)


def modules_on_other_releases(case: Case, lab: Lab) -> Case:
    """Settles the modules of a cell that passes otherwise, for which no later pass of a search is a control."""
    return on_other_releases(case, lab) if case.verdict is Verdict.PASS else case


FOR_A_CELL: Sequence[Experiment] = (with_todays_tools, unchanged, on_other_releases)
FOR_A_SEARCH: Sequence[Experiment] = (with_todays_tools, unchanged, modules_on_other_releases)
"""The floor's pass is a search's control, which `beside_a_pass` applies."""


def beside_a_pass(failed: CellResult, passed: CellResult, names: Collection[str] = ()) -> CellResult:
    """Returns a failure as it stands once the same source, or these tests and modules, passed on another release."""
    if failed.python != passed.python:
        remedy = f"This ran on Python {failed.python} and the pass on {passed.python}. Search again with --python."
        return replace(failed, verdict=Verdict.INCONCLUSIVE, blame=Blame.MACHINE, remedy=remedy)
    remedy = f"Change the bound (`compat find {failed.framework}` gives the floor), or guard this use."
    regressions = tuple(names or (name for check in failed.checks for name in check.failed_tests))
    blamed = replace(failed, verdict=Verdict.FAIL, blame=Blame.RELEASE, remedy=remedy, regressions=regressions)
    how = "passes" if passed.verdict is Verdict.PASS else "gets past this"
    return blamed.noting(f"the same source {how} on {failed.framework} {passed.version}")


def by_chance(failed: CellResult) -> CellResult:
    """Returns a failure as it stands once the same cell has not repeated it."""
    remedy = "It failed, and then did not, with nothing changed. Mend what depends on chance, and run it again."
    return replace(failed, verdict=Verdict.INCONCLUSIVE, blame=Blame.MACHINE, cause="flaky", remedy=remedy)


def _failure_of(name: str, case: Case) -> Diagnosis | None:
    checked = case.attempt.checked
    found = case.attempt.diagnosis if name == WHOLE else case.suspects.get(name)
    return found or checked.modules.get(name) or checked.tests.get(name)


def _pinned(case: Case, control: CellResult, lab: Lab) -> Case:
    if not case.suspects or not case.attempt.workspace:
        return _unsettled(case)
    name, found = next(iter(case.suspects.items()))
    if name in case.attempt.checked.tests:
        found = releases.review(found, case.attempt.workspace, lab.inputs, None)
    attempt = case.attempt.diagnosed(found)
    result = beside_a_pass(attempt.result, control, [name for name in case.suspects if name != WHOLE])
    return replace(case, attempt=replace(attempt, result=result), suspects={})


def _not_the_bound(case: Case, control: CellResult) -> Case:
    found, cell = case.attempt.diagnosis, case.attempt.cell
    there = f"{cell.framework.name} {control.version}"
    if not found:
        return _unsettled(case).noting(f"the modules that fail here fail alike on {there}")
    in_build = found.cause == Cause.UNRECOGNISED and case.attempt.result.reached is Stage.TOOLCHAIN
    if in_build and (meant := diagnose_repeated(found, Context((cell.framework,)))):
        found = meant
    elif found.blame is Blame.UNKNOWN:
        remedy = f"It fails in the same way on {there}, so the bound is not the cause. Read the log."
        found = replace(found, remedy=remedy)
    else:
        found = replace(found, remedy=f"{found.remedy} It fails alike on {there}, so the bound is not the cause.")
    return replace(case, attempt=case.attempt.diagnosed(found), suspects={})


def _unsettled(case: Case) -> Case:
    # A cell that passes shows no control, since none of them was about its verdict.
    return replace(case, suspects={}, controls=case.controls if case.attempt.diagnosis else ())
