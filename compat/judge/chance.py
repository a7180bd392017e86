"""Rules out chance as the reason why a check failed on one release and passed on another.

A check that passes at random, at whatever rate, fails n times on the one and passes n times on the other with a
probability of at most 4^-n.
"""

import math
from dataclasses import replace

from compat.judge import narrow, restarts, search
from compat.judge.attempt import WHOLE, CheckId, Conditions, Kernel, Repeat, Trial
from compat.judge.case import Case, examine, unreviewed
from compat.judge.evidence import Evidence, Experiment
from compat.results.model import Blame, Verdict

_ONCE_IN = 1000
_TRIES = 4
"""On each of the two releases, tests get a trial alone, and perhaps another in their suite."""


def times_for(suspects: int) -> int:
    """Returns how often each must do the same for chance to explain any of them less than once in a thousand."""
    return math.ceil(math.log(_ONCE_IN * _TRIES * suspects, 4))


def beside(case: Case, passing: Case, evidence: Evidence) -> Case:
    """Returns the case with only the suspects that did not fail by chance, now that another case has got past them."""
    if triable(case):
        return ruled_out(case, passing.attempt.conditions, evidence)
    return once_more(case, Repeat.AFTER_A_PASS, evidence)


def once_more(case: Case, repeat: Repeat, evidence: Evidence) -> Case:
    """Returns the case with only the suspects that fail again."""
    conditions = replace(case.attempt.conditions, repeat=repeat, only=narrow.scope(case, case.suspects, evidence))
    again = examine(Experiment("trying again with nothing changed, in case it was chance", conditions), evidence)
    if case.verdict is not Verdict.PASS and again.verdict is Verdict.PASS and not conditions.only:
        return _flaky(case)
    if case.verdict is Verdict.FAIL and again.verdict is Verdict.INCONCLUSIVE:
        return replace(again, suspects={}, controls=case.controls)
    suspects = {}
    for check, found in case.suspects.items():
        if check in again.suspects or again.fails_alike({check: found}):
            suspects[check] = found
    return replace(case, suspects=suspects)


def _flaky(case: Case) -> Case:
    return replace(case, result=search.by_chance(case.result), suspects={})


def triable(case: Case) -> frozenset[CheckId]:
    """Returns the suspects that can be run again without a compile."""
    checks = (check for check in case.suspects if not isinstance(check, Kernel))
    return frozenset(check for check in checks if check != WHOLE or case.has_failed_to_import)


def ruled_out(case: Case, control: Conditions, evidence: Evidence) -> Case:
    """Returns the case with only the suspects that fail here every time, and pass in the control every time."""
    steady = triable(case)
    times = times_for(len(steady))
    for conditions, expects_pass in ((case.attempt.conditions, False), (control, True)):
        where = "where it worked" if expects_pass else "where it failed"
        trial = replace(conditions, only=control.only, trial=Trial(steady, times, expects_pass))
        reason = f"running it {times} times {where}, in case it was chance"
        attempt = restarts.attempt_that_counts(Experiment(reason, trial), evidence)
        trouble = unreviewed(attempt).diagnosis
        if trouble:
            return replace(case.diagnosed(replace(trouble, blame=Blame.MACHINE)), suspects={})
        steady &= attempt.steady
        if not steady:
            return _flaky(case.diagnosed(next(iter(case.suspects.values()))))
    return replace(case, suspects={check: one for check, one in case.suspects.items() if check in steady})
