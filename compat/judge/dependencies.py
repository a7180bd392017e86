"""Whether another package's release is the cause of a failure, and not the framework's."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from compat.judge import between, chance, failures, narrow, restarts
from compat.judge.attempt import (
    WHOLE,
    Absent,
    Attempt,
    CheckId,
    Command,
    Limit,
    Module,
    Output,
    Owner,
    Side,
    Step,
    Test,
    Trial,
    Variation,
)
from compat.judge.case import Case, examine, unreviewed
from compat.judge.evidence import Evidence, Experiment
from compat.results.model import Blame, Cause, Dependency, Diagnosis, Stage, Verdict
from compat.system.search import CANNOT_TELL

_OF_ANOTHER_PACKAGE = (Cause.COMPANION_MISMATCH, Cause.COMPANION_TOO_NEW)
_MAY_BE_OF_ONE = (*_OF_ANOTHER_PACKAGE, Cause.MISSING_TOOL, Cause.BROKEN_TEST_TOOL, Cause.BROKEN_INSTALL)


def ruled_out(case: Case, evidence: Evidence) -> Case:
    """Returns the case with a limit on each package whose release explains one of its failures."""
    while True:
        found = _working_set(case, evidence)
        if not found:
            return _as_of_today(case, evidence)
        side, working, steady = found
        if not steady.suspects:
            return steady
        # What the limit leaves of the others is the next round's.
        first = dict([next(iter(steady.suspects.items()))])
        limit = _limit(replace(steady, suspects=first), working, side, evidence)
        conditions = case.attempt.conditions
        if not limit or limit in conditions.limits:
            return _unnamed(steady)
        limited = replace(conditions, limits=(*conditions.limits, limit))
        case = examine(Experiment(f"going on with {limit.dependency.requirement}", limited), evidence)


def _failures(case: Case) -> Mapping[CheckId, Diagnosis]:
    """Returns those that other versions may mend."""
    attempt = case.attempt
    is_settled = case.result.blame is Blame.RELEASE and not case.suspects
    if is_settled or not attempt.is_published:
        return {}
    found = dict(case.suspects)
    for check, one in failures.of_parts(attempt).items():
        if one.cause in _MAY_BE_OF_ONE or _may_be_undeclared(check, attempt):
            found.setdefault(check, one)
    has_failed_check = any(isinstance(check, Command | Test) for check in found)
    if case.diagnosis and not has_failed_check and _may_explain_whole(attempt, case.diagnosis):
        found = {WHOLE: case.diagnosis} | found
    return found


def _may_be_undeclared(check: CheckId, attempt: Attempt) -> bool:
    """Returns whether a module lacks a package that another release of a dependency may bring, or do without."""
    failure = attempt.failures[check]
    return isinstance(failure, Absent) and (failure.is_a_dependencys or attempt.is_lowest)


def _may_explain_whole(attempt: Attempt, found: Diagnosis) -> bool:
    whole = attempt.failures.get(WHOLE)
    if whole and found.cause == Cause.MISSING_PACKAGE:
        return True
    if not isinstance(whole, Output) or whole.step in (Step.RESOLVE, Step.INSTALL):
        return False
    # What compiles on no release may still compile with another package's older headers.
    is_the_builds = whole.step is Step.BUILD and found.blame is Blame.PROJECT and found.cause != Cause.SYNTAX_ERROR
    return is_the_builds or found.cause in _MAY_BE_OF_ONE


def _sides(case: Case) -> list[Side]:
    if case.result.reached not in (Stage.AUDIT, Stage.CHECK):
        return [Side.BUILD]
    if case.has_failed_to_import and case.attempt.has_own_binaries:
        return [Side.RUN, Side.BUILD]
    return [Side.RUN]


def _working_set(case: Case, evidence: Evidence) -> tuple[Side, Case, Case] | None:
    """Returns a side, a case with other versions there, and this case with the failures which those steadily mend."""
    failed = _failures(case)
    if not failed:
        return None
    for side in _sides(case):
        for other in _with_other_versions(case, side, evidence):
            cleared = other.clears(failed, case)
            if not cleared:
                continue
            steady = chance.beside(replace(case, suspects=_one_of_each(cleared)), other, evidence)
            hides_others = steady.result.cause == Cause.FLAKY and len(cleared) < len(failed)
            if not hides_others:
                return side, other, steady
    return None


def _one_of_each(failed: Mapping[CheckId, Diagnosis]) -> dict[CheckId, Diagnosis]:
    """Returns them less the modules that fail as an earlier one does, since each would take a process of its own."""
    kept: dict[CheckId, Diagnosis] = {}
    for check, found in failed.items():
        if not isinstance(check, Module) or not any(failures.is_same(found, other) for other in kept.values()):
            kept[check] = found
    return kept


def _plain(case: Case, side: Side, evidence: Evidence) -> Case:
    """Returns the case with today's versions on that side. Every round of a search starts from this one."""
    conditions = case.attempt.conditions
    kept = tuple(limit for limit in conditions.limits if limit.side is not side or limit.owner is Owner.FRAMEWORK)
    conditions = replace(conditions, limits=kept)
    if side is Side.RUN and case.attempt.is_lowest:
        conditions = replace(conditions, obeys_lowest=False)
    return examine(Experiment("trying today's dependencies", conditions), evidence)


def _with_other_versions(case: Case, side: Side, evidence: Evidence) -> Iterator[Case]:
    today = _plain(case, side, evidence)
    yield today
    failed = _failures(today)
    if not failed or side not in today.attempt.installed:
        return
    conditions = today.attempt.conditions
    for variation in between.older_sets(conditions, side, evidence):
        reason = "trying older build tools" if side is Side.BUILD else "trying older dependencies"
        only = narrow.scope(today, failed, evidence)
        older = examine(Experiment(reason, replace(conditions, variation=variation, only=only)), evidence)
        yield older
        # Another package may fail in its early releases too, and work in between.
        if older.fails_alike(failed) and not _involves_a_package(today, side):
            return


def _involves_a_package(case: Case, side: Side) -> bool:
    """Returns whether a failure was raised in another package, or names one."""
    for failure in case.attempt.failures.values():
        if isinstance(failure, Absent) and failure.is_a_dependencys:
            return True
    packages = case.attempt.installed[side].versions
    for check, found in _failures(case).items():
        failure = case.attempt.failures[check]
        if isinstance(failure, Output) and failures.passes_through_dependency(failure, case.result.framework):
            return True
        words = {word.lower().replace("_", "-") for word in re.findall(r"\w+", found.error)}
        if found.cause in _OF_ANOTHER_PACKAGE or not words.isdisjoint(packages):
            return True
    return False


def _as_of_today(case: Case, evidence: Evidence) -> Case:
    """Returns the case without `lowest`, if it fails that way too. The lower bounds may be hiding why."""
    if not case.attempt.is_lowest or case.verdict is Verdict.PASS or not _failures(case):
        return case
    today = _plain(case, Side.RUN, evidence)
    if today.verdict is Verdict.PASS or today.fails_alike(_failures(case)):
        return case
    return today.noting("this is with today's dependencies; it fails with the lowest too")


def _limit(case: Case, working: Case, side: Side, evidence: Evidence) -> Limit | None:
    checks = frozenset(case.suspects)
    is_short = chance.triable(case) == checks
    only = working.attempt.conditions.only

    def probe(variation: Variation, reason: str) -> between.Tried:
        trial = Trial(checks, times=1, expects_pass=True) if is_short else None
        conditions = replace(case.attempt.conditions, variation=variation, only=only, trial=trial)
        attempt = restarts.attempt_that_counts(Experiment(reason, conditions), evidence)
        tried = unreviewed(attempt)
        if _was_stopped(attempt, side):
            return between.Tried(attempt, CANNOT_TELL)
        if is_short:
            return between.Tried(attempt, attempt.steady == checks)
        return between.Tried(attempt, all(tried.gets_past(check, case) for check in checks))

    if side not in case.attempt.installed:
        return None
    found = between.culprit(case.attempt, working.attempt, side, probe, evidence)
    return Limit(found, side, _owner(found, case, side)) if found else None


def _was_stopped(attempt: Attempt, side: Side) -> bool:
    """Returns whether the attempt never came to show what these versions do."""
    whole, found = attempt.failures.get(WHOLE), failures.of_whole(attempt)
    if side not in attempt.installed or not attempt.record.reached:
        return True
    if isinstance(whole, Output) and whole.step in (Step.RESOLVE, Step.INSTALL):
        return True
    return found is not None and found.cause in failures.OF_THE_MACHINE


def _owner(found: Dependency, case: Case, side: Side) -> Owner:
    installed, framework = case.attempt.installed[side], case.result.framework
    seen = [case.attempt.failures[check] for check in case.suspects]
    breaks_framework = all(failures.is_of_framework_module(one, framework) for one in seen)
    # It is the project that lets a package be too old.
    if found.name in installed.for_framework and breaks_framework and not found.is_lower_bound:
        return Owner.FRAMEWORK
    return Owner.PROJECT if found.name in installed.for_users else Owner.COMPAT


def _unnamed(case: Case) -> Case:
    remedy = "It works with other versions of the other packages, but no one of them explains it. Read the logs."
    found = replace(next(iter(case.suspects.values())), blame=Blame.MACHINE, remedy=remedy)
    return replace(case.diagnosed(found), suspects={})
