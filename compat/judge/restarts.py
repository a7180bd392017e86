"""The attempts that do not count, since one of compat's own shortcuts or guesses may have decided them."""

import re
from dataclasses import dataclass, replace

from compat.judge import failures
from compat.judge.attempt import Attempt, Conditions, Defect, Kernel, Module, Needs, WheelOrigin
from compat.judge.evidence import Evidence, Experiment
from compat.judge.lookups import MissedLibraries
from compat.results.model import Blame, Cause, Diagnosis

_ENDINGS = (Defect.EARLY_EXIT.value, Defect.HANG.value)
_OF_THE_SOURCE = (
    *(Cause.MISSING_NAME, Cause.MISSING_MODULE, Cause.MISSING_ATTRIBUTE, Cause.MISSING_ARGUMENT, Cause.REMOVED_API),
    *(Cause.VERSION_ASSERT, Cause.SYNTAX_ERROR, Cause.PYTHON_TOO_NEW, Cause.MISSING_PACKAGE, Cause.MISSING_TOOL),
)
_OF_A_LIBRARY = re.compile(r"undefined (symbol|reference)|\.so[\d.]*: (version|cannot open)|cannot find -l")


@dataclass(frozen=True)
class _Restart:
    reason: str
    conditions: Conditions
    notes: tuple[str, ...] = ()
    """What the result should say of it."""


def attempt_that_counts(experiment: Experiment, evidence: Evidence) -> Attempt:
    """Returns the experiment's attempt, or the one that took its place."""
    attempt = evidence.attempt(experiment.conditions, experiment.reason)
    notes: list[str] = []
    while restart := _restart_after(attempt, evidence):
        notes += restart.notes
        attempt = evidence.attempt(restart.conditions, restart.reason)
    return replace(attempt, record=attempt.record.noting(*notes))


def _restart_after(attempt: Attempt, evidence: Evidence) -> _Restart | None:
    found = failures.of_whole(attempt)
    restarts = (
        _with_real_libraries(attempt),
        _with_what_cuda_lacked(attempt, found, evidence),
        _fully_installed(attempt, found),
        _on_the_wheels_bound(attempt),
        _rebuilt(attempt, found),
    )
    for restart in restarts:
        # Conditions only ever gain, so this ends.
        if restart and restart.conditions != attempt.conditions:
            return restart
    return None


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
    record = attempt.record
    if not attempt.stubs or not record.version or not record.reached:
        return None
    seen = []
    for check, one in failures.of_parts(attempt).items():
        # Most such modules want a GPU or a package, which no full install brings.
        if not isinstance(check, Module | Kernel) or (one.blame is not Blame.MACHINE and one.cause not in _ENDINGS):
            seen.append(one)
    if found:
        seen.append(found)
    errors = [one.error or one.cause for one in seen if _could_be_a_stubs(one, attempt)]
    errors += [one.error for one in record.failed_imports if _OF_A_LIBRARY.search(one.error)]
    if not errors:
        return None
    return _Restart(
        "going on with the full install, in case a stub was the cause",
        _needing(attempt, Needs(full_installs=frozenset([record.version]))),
        (f"fully installed, after a lean try gave: {errors[0]}",),
    )


def _could_be_a_stubs(found: Diagnosis, attempt: Attempt) -> bool:
    """Returns True unless the failure is plainly of another kind. The headers and the Python files are all real."""
    if found.blame is Blame.MACHINE and found.cause in failures.OF_THE_MACHINE:
        return False
    if found.cause in (Cause.MISSING_SYMBOL, Cause.CXX11_ABI_MISMATCH):  # these are the framework's own
        return False
    if _OF_A_LIBRARY.search(f"{found.error} {found.excerpt}"):
        return True
    is_compile_error = attempt.has_compile_error and found.place is not None
    return not is_compile_error and found.cause not in _OF_THE_SOURCE


def _on_the_wheels_bound(attempt: Attempt) -> _Restart | None:
    if not attempt.restates_bound:
        return None
    reason = "starting again on the floor that the built wheel declares"
    return _Restart(reason, replace(attempt.conditions, is_on_wheels_bound=True))


def _rebuilt(attempt: Attempt, found: Diagnosis | None) -> _Restart | None:
    if not found or attempt.wheel is not WheelOrigin.CACHE or found.cause == Cause.TIMEOUT:
        return None
    return _Restart(
        "building again, in case the cached wheel was the cause",
        replace(attempt.conditions, is_rebuilt=True),
        (f"a cached wheel failed ({found.cause}), so it was thrown out and rebuilt",),
    )
