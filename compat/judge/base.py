"""Which of a cell's failures a change only inherits. What is left is judged as if they had never been."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

from compat.judge import causes, drift, failures, inherited
from compat.judge.attempt import WHOLE, Absent, Attempt, CheckId, Command, Kernel, Module, Test
from compat.judge.case import Case, of_unproved
from compat.judge.evidence import Evidence
from compat.judge.lookups import Lookup
from compat.results.model import (
    Added,
    Blame,
    CellResult,
    Drift,
    Exit,
    Finding,
    FrameworkResult,
    Known,
    Report,
    SinceBase,
    Stage,
    Verdict,
)

_KINDS = {Module: "module", Kernel: "kernel", Test: "test", Command: "check"}


@dataclass(frozen=True)
class Before:
    """The cell at the base, on the same release and Python."""

    attempt: Attempt | None = None
    result: CellResult | None = None
    """These two are None if the base has no such project, or did not promise this release."""
    added: tuple[Added, ...] = ()
    known: tuple[Finding, ...] = ()
    mended: int = 0
    """These three are about uses."""
    note: str | None = None


@dataclass(frozen=True)
class AtBase(Lookup[Before]):
    pass


def compared(case: Case, evidence: Evidence, settle: Callable[[Evidence], Case]) -> Case:
    """Returns the case of what is new or, if nothing is, the whole case marked as known."""
    facts, attempt = evidence.facts, case.attempt
    if not _fails_the_run(case.result, facts.on_drift):
        return replace(case, result=replace(case.result, base=facts.base))
    before = evidence.answer(AtBase(attempt.conditions))
    unsteady = inherited.unsteady(attempt, before.attempt, evidence)
    old = inherited.of(attempt, before.attempt, unsteady)
    if WHOLE in old:
        case = case.noting("it stops where the base does, so what comes after that was only scanned")
        rest = _beside_a_known_end(case, before)
    else:
        rest = settle(replace(evidence, attempts=[_without(one, before, unsteady) for one in evidence.attempts]))

    case = _marked(case, rest, before, facts.on_drift)
    result = replace(
        case.result.noting(*filter(None, [before.note])),
        base=facts.base,
        unproved=tuple(use for use in case.result.unproved if use not in before.known),
        added=before.added if attempt.fails_on_unproved else (),
        known=(*_listed(old, attempt, before), *case.result.known),
        mended=before.mended + _mended(attempt, before.attempt),
    )
    return replace(case, result=_unless_unclear(result, before))


def _marked(whole: Case, rest: Case, before: Before, on_drift: str) -> Case:
    """`rest` is the case without the known failures. Its pass is never shown, since the cell did not pass."""
    if rest.verdict is Verdict.INCONCLUSIVE:
        return rest
    if rest.verdict is Verdict.FAIL and _fails_the_run(rest.result, on_drift):
        return replace(rest, result=replace(rest.result, since_base=SinceBase.NEW))

    theirs = before.result.install_problems if before.result else ()
    problems = tuple(problem for problem in rest.result.install_problems if problem not in theirs)
    known = [Known("install", problem.error) for problem in rest.result.install_problems if problem in theirs]
    left = replace(rest.result, install_problems=problems)
    result = replace(whole.result, since_base=SinceBase.KNOWN)
    if _fails_the_run(left, on_drift):
        word = _drift_of(left)
        if _has_drifted_alike(left, before):
            known.append(Known("drift", word))
        else:
            result = replace(result, since_base=SinceBase.NEW, install_problems=problems)
            result = result.noting(f"whatever else is known, the drift `{word}` counts")
    return replace(whole, result=replace(result, known=tuple(known)))


def _unless_unclear(result: CellResult, before: Before) -> CellResult:
    if result.since_base is not SinceBase.NEW or result.added:
        return result
    if not before.result or before.result.blame is not Blame.MACHINE:
        return result
    return replace(result, since_base=SinceBase.UNCLEAR).noting(f"the base gave no verdict: {before.result.error}")


def _drift_of(result: CellResult) -> Drift:
    return _alone(result, "fail").frameworks[result.framework].drift


def _alone(result: CellResult, on_drift: str) -> Report:
    return drift.conclude("", {result.framework: FrameworkResult(result.declared)}, [result], on_drift)


def _fails_the_run(result: CellResult, on_drift: str) -> bool:
    return drift.exit_code(_alone(result, on_drift)) is Exit.FAILED


def _as_passed(result: CellResult) -> CellResult:
    return replace(result, verdict=Verdict.PASS, blame=None, cause=None)


def _without(attempt: Attempt, before: Before, unsteady: Collection[CheckId]) -> Attempt:
    if attempt.conditions.control or attempt.conditions.is_bare:
        return attempt
    old = inherited.of(attempt, before.attempt, unsteady)
    left = {check: failure for check, failure in attempt.failures.items() if check == WHOLE or check not in old}
    record = replace(attempt.record, unproved=tuple(use for use in attempt.record.unproved if use not in before.known))
    if attempt.failures.get(WHOLE) in inherited.of_checks(attempt.failures):
        del left[WHOLE]
        if inherited.of_checks(left):
            left[WHOLE] = inherited.of_checks(left)[0]
        else:
            record = replace(record, reached=Stage.CHECK)
    return replace(attempt, failures=left, record=record)


def _beside_a_known_end(case: Case, before: Before) -> Case:
    """Returns what is new in a cell whose build or import fails as the base's does. Only a use can be."""
    if not before.added or not case.attempt.fails_on_unproved:
        return replace(case, result=_as_passed(case.result))
    result = replace(case.result, unproved=tuple(one.use for one in before.added))
    return replace(case, result=result).diagnosed(of_unproved(result))


def _has_drifted_alike(result: CellResult, before: Before) -> bool:
    """Returns whether the base's bound was as untested or undeclared, and no higher."""
    if not before.result or result.install_problems or (result.acknowledged and result.acknowledged.has_ended):
        return False
    theirs = replace(_as_passed(before.result), install_problems=())
    drifts = {_drift_of(result), _drift_of(theirs)}
    is_lowered = theirs.floor and (not result.floor or result.floor < theirs.floor)
    return drifts in ({Drift.UNTESTED}, {Drift.UNDECLARED}) and _fails_the_run(theirs, "fail") and not is_lowered


def _listed(old: Collection[CheckId], attempt: Attempt, before: Before) -> list[Known]:
    found = [use.as_known() for use in before.known]
    names = {use.name for use in before.known}
    for check in old:
        failure = attempt.failures[check]
        one = failures.read(failure, attempt.record.framework)
        is_optional = isinstance(failure, Absent) and not failure.is_conditional
        if not is_optional and (isinstance(check, Test) or one.subject not in names):
            found.append(replace(_named(check, attempt), error=one.error))
    return found


def _named(check: CheckId, attempt: Attempt) -> Known:
    if check == WHOLE:
        return Known("cell", attempt.record.id)
    return Known(_KINDS[type(check)], causes.name_of(check))


def _mended(attempt: Attempt, before: Attempt | None) -> int:
    return sum(isinstance(check, Test) and check in attempt.passed for check in before.failures) if before else 0
