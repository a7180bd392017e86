"""The attempts that do not count, since one of compat's own shortcuts or guesses may have decided them."""

import re
from dataclasses import dataclass, replace

from compat.judge import bare, failures
from compat.judge.attempt import WHOLE, Attempt, Conditions, Needs, WheelOrigin
from compat.judge.evidence import Evidence, Experiment
from compat.judge.lookups import MissedLibraries
from compat.results.model import Cause, Diagnosis

_OF_A_LIBRARY = re.compile(r"undefined (symbol|reference)|\.so[\d.]*: (version|cannot open)|cannot find -l")


@dataclass(frozen=True)
class _Restart:
    reason: str
    conditions: Conditions
    notes: tuple[str, ...] = ()
    """What the result should say of it."""
    if_it_helps: tuple[str, ...] = ()
    """What it should say only if the attempt then gets past its failure."""


def attempt_that_counts(experiment: Experiment, evidence: Evidence) -> Attempt:
    """Returns the experiment's attempt, or the one that took its place."""
    attempt = evidence.attempt(experiment.conditions, experiment.reason)
    notes: list[str] = []
    while restart := _restart_after(attempt, evidence):
        notes += restart.notes
        before, attempt = attempt, evidence.attempt(restart.conditions, restart.reason)
        if WHOLE not in attempt.failures and attempt.failures.keys() != before.failures.keys():
            notes += restart.if_it_helps
    return replace(attempt, record=attempt.record.noting(*notes))


def _restart_after(attempt: Attempt, evidence: Evidence) -> _Restart | None:
    found = failures.of_whole(attempt)
    restarts = (
        _on_another_python(attempt, found),
        _with_real_libraries(attempt),
        _with_what_cuda_lacked(attempt, found, evidence),
        _fully_installed(attempt, found),
        _on_the_wheels_bound(attempt),
    )
    for restart in restarts:
        # Conditions only ever gain, so this ends.
        if restart and restart.conditions != attempt.conditions:
            return restart
    return _with_what_the_framework_needs(attempt, evidence) or _rebuilt(attempt, found)


def _needing(attempt: Attempt, needs: Needs) -> Conditions:
    return replace(attempt.conditions, needs=attempt.conditions.needs | needs)


def _with_real_libraries(attempt: Attempt) -> _Restart | None:
    if not attempt.stubs:
        return None
    if attempt.stubs.was_called:
        reason = "going on with the full install, which the project needs"
        return _Restart(reason, _needing(attempt, Needs(calls_libraries=True)))
    named = attempt.stubs.named_by_wheel
    if not named:
        return None
    listed = ", ".join(f"the real {name}" for name in sorted(named))
    return _Restart(f"going on with {listed}, which the project needs", _needing(attempt, Needs(real=named)))


def _with_what_cuda_lacked(attempt: Attempt, found: Diagnosis | None, evidence: Evidence) -> _Restart | None:
    if not found or not attempt.cuda:
        return None
    if found.cause == Cause.HOST_COMPILER_MISMATCH and attempt.cuda.gcc:
        older = attempt.cuda.gcc - 1
        needs = Needs(newest_gcc=frozenset([(attempt.cuda.nvcc, older)]))
        return _Restart(f"going on with g++ {older}, which the project needs", _needing(attempt, needs))
    missed = evidence.answer(MissedLibraries(attempt.conditions, f"{found.error}\n{found.excerpt}"))
    if not missed:
        return None
    reason = f"going on with {', '.join(sorted(missed))}, which the project needs"
    return _Restart(reason, _needing(attempt, Needs(libraries=missed)))


def _fully_installed(attempt: Attempt, found: Diagnosis | None) -> _Restart | None:
    release = attempt.record.version
    error = _trouble_with_stubs(attempt, found)
    if not release or not error:
        return None
    return _Restart(
        "going on with the full install, in case a stub was the cause",
        _needing(attempt, Needs(full_installs=frozenset([release]))),
        if_it_helps=(f"fully installed, after a lean try gave: {error}",),
    )


def _trouble_with_stubs(attempt: Attempt, found: Diagnosis | None) -> str | None:
    """Returns why a stub could not be made, loaded or linked. One that was called has left its mark instead."""
    if not attempt.stubs:
        return None
    if found and found.cause == Cause.NO_STUBS:
        return found.error
    for one in (*failures.of_parts(attempt).values(), *filter(None, [found])):
        for line in f"{one.error}\n{one.excerpt}".splitlines():
            if _OF_A_LIBRARY.search(line) and any(name in line.lower() for name in attempt.stubs.libraries):
                return line.strip()
    return None


def _on_another_python(attempt: Attempt, found: Diagnosis | None) -> _Restart | None:
    if not found or found.cause != Cause.OTHER_PYTHON:
        return None
    note = f"this is on Python {found.subject}, since {found.error}"
    return _Restart(f"going on with Python {found.subject}", replace(attempt.conditions, python=found.subject), (note,))


def _with_what_the_framework_needs(attempt: Attempt, evidence: Evidence) -> _Restart | None:
    limit = bare.limit_for(attempt, evidence)
    if not limit or limit in attempt.conditions.limits:
        return None
    reason = f"going on with {limit.dependency.requirement}, which the framework needs"
    return _Restart(reason, replace(attempt.conditions, limits=(*attempt.conditions.limits, limit)))


def _on_the_wheels_bound(attempt: Attempt) -> _Restart | None:
    if not attempt.restates_bound:
        return None
    reason = "starting again on the floor that the built wheel declares"
    return _Restart(reason, replace(attempt.conditions, is_on_wheels_bound=True))


def _rebuilt(attempt: Attempt, found: Diagnosis | None) -> _Restart | None:
    if not found or attempt.wheel is not WheelOrigin.CACHE or found.cause == Cause.TIMEOUT:
        return None
    if attempt.conditions.is_rebuilt or attempt.conditions.variation:
        return None
    return _Restart(
        "building again, in case the cached wheel was the cause",
        replace(attempt.conditions, is_rebuilt=True),
        if_it_helps=(f"a cached wheel failed ({found.cause}), so it was thrown out and rebuilt",),
    )
