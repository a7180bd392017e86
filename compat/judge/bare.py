"""A framework that does not work by itself on today's packages. Its users have older ones, so the cell gets those."""

from dataclasses import replace

from compat.judge import between, failures
from compat.judge.attempt import WHOLE, Attempt, Conditions, Limit, Output, Owner, Side, Step, Variation
from compat.judge.evidence import Evidence
from compat.system.search import CANNOT_TELL, Reply


def limit_for(attempt: Attempt, evidence: Evidence) -> Limit | None:
    """Returns one thing that the framework needs, if the attempt failed for lack of it."""
    if not attempt.is_published or _works(attempt) is not False:
        return None
    asked = attempt.conditions
    limits = tuple(limit for limit in asked.limits if limit.owner is Owner.FRAMEWORK)
    alone = Conditions(control=asked.control, needs=asked.needs, python=asked.python, limits=limits, is_bare=True)

    def probe(variation: Variation, reason: str) -> between.Tried:
        tried = evidence.attempt(replace(alone, variation=variation), f"{reason}, with the framework alone")
        return between.Tried(tried, _works(tried))

    today = evidence.attempt(alone, "trying the framework alone")
    if _works(today) is not False:
        return None
    for variation in between.older_sets(alone, Side.RUN, evidence):
        older = probe(variation, "trying older packages")
        if older.works is True:
            found = between.culprit(today, older.attempt, Side.RUN, probe, evidence)
            return Limit(found, Side.RUN, Owner.FRAMEWORK) if found else None
    return None


def _works(attempt: Attempt) -> Reply:
    failure = attempt.failures.get(WHOLE)
    if not failure:
        return True
    if not isinstance(failure, Output) or failure.step is not Step.BARE_FRAMEWORK:
        return CANNOT_TELL
    if failures.read(failure, attempt.record.framework).cause in failures.OF_THE_MACHINE:
        return CANNOT_TELL
    return False
