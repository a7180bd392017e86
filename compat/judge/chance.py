"""Rules out chance as the reason why a check failed on one release and passed on another.

A check that passes at random, at whatever rate, fails n times on the one and passes n times on the other with a
probability of at most 4^-n.
"""

import math
from dataclasses import replace

from compat.judge import restarts, search
from compat.judge.attempt import WHOLE, CheckId, Conditions, Kernel, Trial
from compat.judge.case import Case, unreviewed
from compat.judge.evidence import Evidence, Experiment
from compat.results.model import Blame

_ONCE_IN = 1000
_TRIES = 4
"""On each of the two releases, tests get a trial alone, and perhaps another in their suite."""


def times_for(suspects: int) -> int:
    """Returns how often each must do the same for chance to explain any of them less than once in a thousand."""
    return math.ceil(math.log(_ONCE_IN * _TRIES * suspects, 4))


def can_be_tried(case: Case) -> bool:
    """Returns whether a suspect can be run again without a compile."""
    return bool(_triable(case))


def _triable(case: Case) -> frozenset[CheckId]:
    checks = (check for check in case.suspects if not isinstance(check, Kernel))
    return frozenset(check for check in checks if check != WHOLE or case.has_failed_to_import)


def ruled_out(case: Case, control: Conditions, evidence: Evidence) -> Case:
    """Returns the case with only the suspects that fail here every time, and pass in the control every time."""
    steady = _triable(case)
    times = times_for(len(steady))
    for conditions, expects_pass in ((case.attempt.conditions, False), (control, True)):
        where = "in the control" if expects_pass else "on this release"
        trial = replace(conditions, trial=Trial(steady, times, expects_pass))
        reason = f"running what failed {times} times {where}, in case it was chance"
        attempt = restarts.attempt_that_counts(Experiment(reason, trial), evidence)
        trouble = unreviewed(attempt).diagnosis
        if trouble:
            return replace(case.diagnosed(replace(trouble, blame=Blame.MACHINE)), suspects={})
        steady &= attempt.steady
        if not steady:
            doubted = case.diagnosed(next(iter(case.suspects.values())))
            return replace(doubted, result=search.by_chance(doubted.result), suspects={})
    return replace(case, suspects={check: one for check, one in case.suspects.items() if check in steady})
