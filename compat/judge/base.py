"""Which of a cell's failures a change only inherits. What is left is judged as if they had never been."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from compat.judge import drift, failures
from compat.judge.attempt import WHOLE, Absent, Attempt, CheckId, Command, Failure, Kernel, Module, Obstacle, Test
from compat.judge.case import Case, of_unproved
from compat.judge.evidence import Evidence
from compat.judge.lookups import Lookup
from compat.results.model import (
    Added,
    Blame,
    Cause,
    CellResult,
    Diagnosis,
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

_VARYING = re.compile(r"0x[0-9a-f]+|\S*/\S*|(?<=line )\d+|(?<=:)\d+|\b\d+\.\d+(e[-+]?\d+)?\b|\b\d{3,}\b")
"""Addresses, paths, lines, and numbers that may be measured or drawn by chance."""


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
    on_drift = evidence.facts.on_drift
    if not _fails_the_run(case.result, on_drift):
        return replace(case, result=replace(case.result, base=evidence.facts.base))
    before = evidence.answer(AtBase(case.attempt.conditions))
    attempt = case.attempt
    inherited = _inherited(attempt, before.attempt)
    if WHOLE in inherited:
        rest = _beside_a_known_end(case, before)
    else:
        rest = settle(replace(evidence, attempts=[_without(one, before) for one in evidence.attempts]))
    new, debts = _less_known_drift(rest.result, before.result)

    if new.verdict is Verdict.INCONCLUSIVE:
        case, since = rest, None
    elif _fails_the_run(new, on_drift) and not (new.verdict is Verdict.PASS and _has_drifted_alike(new, before)):
        case, since = replace(rest, result=new), SinceBase.NEW
    else:
        since = SinceBase.KNOWN
        if _fails_the_run(new, on_drift) and new.verdict is Verdict.PASS:
            debts.append(Known("drift", _alone(new, on_drift).frameworks[new.framework].drift))
    result = replace(
        case.result.noting(*filter(None, [before.note])),
        base=evidence.facts.base,
        since_base=since,
        unproved=tuple(use for use in case.result.unproved if use not in before.known),
        added=before.added if attempt.fails_on_unproved else (),
        known=(*_listed(inherited, attempt, before), *debts),
        mended=before.mended + _mended(attempt, before.attempt),
    )
    if WHOLE in inherited:
        result = result.noting("it stops where the base does, so what comes after that was only scanned")
    if since is SinceBase.NEW and not result.added and before.result and before.result.blame is Blame.MACHINE:
        result = replace(result, since_base=SinceBase.UNCLEAR).noting(
            f"the base gave no verdict: {before.result.error}"
        )
    return replace(case, result=result)


def _alone(result: CellResult, on_drift: str) -> Report:
    return drift.conclude("", {result.framework: FrameworkResult(result.declared)}, [result], on_drift)


def _fails_the_run(result: CellResult, on_drift: str) -> bool:
    return drift.exit_code(_alone(result, on_drift)) is Exit.FAILED


def _as_passed(result: CellResult) -> CellResult:
    return replace(result, verdict=Verdict.PASS, blame=None, cause=None)


def _inherited(attempt: Attempt, before: Attempt | None) -> dict[CheckId, Diagnosis]:
    """Returns the failures that the base has too. WHOLE is among them only if it is not a check's."""
    if not before:
        return {}
    theirs = _read(before)
    # What the change has renamed is gone under the one name, and new under the other.
    gone = {check: one for check, one in theirs.items() if not _has_run(check, attempt)}
    found = {}
    for check, one in _read(attempt).items():
        if check == WHOLE and attempt.record.reached is not before.record.reached:
            continue
        if check in theirs and _is_alike(one, theirs[check]):
            found[check] = one
        elif isinstance(check, Module | Kernel | Test) and not _has_run(check, before):
            was = next((old for old in gone if _may_have_been(old, check) and _is_alike(one, gone[old])), None)
            if was:
                found[check] = one
                del gone[was]
    return found


def _may_have_been(old: CheckId, new: CheckId) -> bool:
    """A test keeps its file or its name, since many tests fail with the same words."""
    if isinstance(old, Test) and isinstance(new, Test):
        (old_file, _, old_name), (new_file, _, new_name) = old.node.partition("::"), new.node.partition("::")
        return old_file == new_file or old_name == new_name
    return type(old) is type(new)


def _read(attempt: Attempt) -> dict[CheckId, Diagnosis]:
    """Returns the failures that say something about the project, and not only about the machine."""
    of_checks = _of_checks(attempt.failures)
    found = {}
    for check, failure in attempt.failures.items():
        one = failures.read(failure, attempt.record.framework)
        is_the_machines = one.blame is Blame.MACHINE and one.cause != Cause.MISSING_PACKAGE
        if not is_the_machines and not isinstance(failure, Obstacle) and not (check == WHOLE and failure in of_checks):
            found[check] = one
    return found


def _of_checks(failed: Mapping[CheckId, Failure]) -> list[Failure]:
    return [failure for check, failure in failed.items() if isinstance(check, Command | Test)]


def _has_run(check: CheckId, attempt: Attempt) -> bool:
    return check in attempt.passed or check in attempt.failures


def _is_alike(one: Diagnosis, other: Diagnosis) -> bool:
    return one.cause == other.cause and _VARYING.sub("", one.error) == _VARYING.sub("", other.error)


def _without(attempt: Attempt, before: Before) -> Attempt:
    if attempt.conditions.control or attempt.conditions.is_bare:
        return attempt
    inherited = _inherited(attempt, before.attempt)
    left = {check: failure for check, failure in attempt.failures.items() if check == WHOLE or check not in inherited}
    record = replace(attempt.record, unproved=tuple(use for use in attempt.record.unproved if use not in before.known))
    if attempt.failures.get(WHOLE) in _of_checks(attempt.failures):
        del left[WHOLE]
        if _of_checks(left):
            left[WHOLE] = _of_checks(left)[0]
        else:
            record = replace(record, reached=Stage.CHECK)
    return replace(attempt, failures=left, record=record)


def _beside_a_known_end(case: Case, before: Before) -> Case:
    """Returns what is new in a cell whose build or import fails as the base's does. Only a use can be."""
    if not before.added or not case.attempt.fails_on_unproved:
        return replace(case, result=_as_passed(case.result))
    result = replace(case.result, unproved=tuple(one.use for one in before.added))
    return replace(case, result=result).diagnosed(of_unproved(result))


def _less_known_drift(result: CellResult, before: CellResult | None) -> tuple[CellResult, list[Known]]:
    theirs = before.install_problems if before else ()
    new = tuple(problem for problem in result.install_problems if problem not in theirs)
    known = [Known("install", problem.error) for problem in result.install_problems if problem in theirs]
    return replace(result, install_problems=new), known


def _has_drifted_alike(result: CellResult, before: Before) -> bool:
    """Returns whether the base's bound was as untested or undeclared, and no higher."""
    if not before.result or result.install_problems:
        return False
    theirs = replace(_as_passed(before.result), install_problems=())
    drifts = {_alone(one, "fail").frameworks[one.framework].drift for one in (result, theirs)}
    is_lowered = theirs.floor and (not result.floor or result.floor < theirs.floor)
    return drifts in ({Drift.UNTESTED}, {Drift.UNDECLARED}) and _fails_the_run(theirs, "fail") and not is_lowered


def _listed(inherited: Mapping[CheckId, Diagnosis], attempt: Attempt, before: Before) -> list[Known]:
    found = [use.as_known() for use in before.known]
    names = {use.name for use in before.known}
    for check, one in inherited.items():
        failure = attempt.failures[check]
        is_optional = isinstance(failure, Absent) and not failure.is_conditional
        if not is_optional and (isinstance(check, Test) or one.subject not in names):
            found.append(replace(_named(check, attempt), error=one.error))
    return found


def _named(check: CheckId, attempt: Attempt) -> Known:
    if isinstance(check, Module):
        return Known("module", check.name)
    if isinstance(check, Kernel):
        return Known("kernel", check.name)
    if isinstance(check, Test):
        return Known("test", check.node)
    if isinstance(check, Command):
        return Known("check", " ".join(check.check))
    return Known("cell", attempt.record.id)


def _mended(attempt: Attempt, before: Attempt | None) -> int:
    return sum(isinstance(check, Test) and check in attempt.passed for check in before.failures) if before else 0
