"""Which experiments can run only the tests and modules that failed, and which need all the checks."""

from collections.abc import Mapping
from dataclasses import replace

from compat.judge.attempt import CheckId, Module, Repeat, Test
from compat.judge.case import Case, examine
from compat.judge.evidence import Evidence, Experiment
from compat.results.model import Diagnosis

_ALL: frozenset[CheckId] = frozenset()


def scope(case: Case, failed: Mapping[CheckId, Diagnosis], evidence: Evidence) -> frozenset[CheckId]:
    """Returns what an experiment about these failures has to run, which is empty if it is everything."""
    if failed and all(isinstance(check, Module) for check in failed):
        return _parts(case)  # each module is imported by itself in any case
    return _parts(case) if _fail_by_themselves(case, failed, evidence) else _ALL


def _parts(case: Case) -> frozenset[CheckId]:
    return frozenset(check for check in case.attempt.failures if isinstance(check, Module | Test))


def _fail_by_themselves(case: Case, failed: Mapping[CheckId, Diagnosis], evidence: Evidence) -> bool:
    """Returns False if they cannot be run so. A test's outcome may rest on those that run before it."""
    if not failed or not failed.keys() <= _parts(case):
        return False
    conditions = replace(case.attempt.conditions, only=_parts(case), repeat=Repeat.AT_ONCE)
    alone = examine(Experiment("running only what failed, with nothing changed", conditions), evidence)
    return alone.fails_alike(failed)
