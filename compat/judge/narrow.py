"""Which experiments can run only the tests and modules that failed, and which need all the checks."""

from collections.abc import Mapping
from dataclasses import replace

from compat.judge import failures
from compat.judge.attempt import CheckId, Command, Module, Repeat, Test
from compat.judge.case import Case, examine
from compat.judge.evidence import Evidence, Experiment
from compat.results.model import Diagnosis, Verdict

_ALL: frozenset[CheckId] = frozenset()


def scope(case: Case, failed: Mapping[CheckId, Diagnosis], evidence: Evidence) -> frozenset[CheckId]:
    """Returns what an experiment about these failures has to run, which is empty if it is everything."""
    if not failed or not all(isinstance(check, Module | Test) for check in failed):
        return _ALL
    only = frozenset(check for check in case.attempt.failures if isinstance(check, Module | Test))
    if not any(isinstance(check, Test) for check in failed):
        return only  # each module is imported by itself in any case
    conditions = replace(case.attempt.conditions, only=only, repeat=Repeat.AT_ONCE)
    alone = examine(Experiment("running only what failed, with nothing changed", conditions), evidence)
    # A test's outcome may rest on those that run before it.
    return only if alone.fails_alike(failed) else _ALL


def control(experiment: Experiment, case: Case, evidence: Evidence) -> Case:
    """Returns a control's case. Tests that fail there by themselves may pass after others, so they get the suite."""
    only = scope(case, case.suspects, evidence)
    found = examine(replace(experiment, conditions=replace(experiment.conditions, only=only)), evidence)
    tests = [check for check in case.suspects if isinstance(check, Test)]
    has_cleared_any = any(check in found.attempt.passed for check in case.suspects)
    if only and tests and found.attempt.has_imported and not has_cleared_any:
        return examine(Experiment("running the whole suite in the control", experiment.conditions), evidence)
    return found


def without_company(case: Case, evidence: Evidence) -> Case:
    """Returns the case as it is when no other cell's checks run meanwhile. Two may want one port, or one file."""
    parts = failures.of_parts(case.attempt)
    failed: dict[CheckId, Diagnosis] = {one: found for one, found in parts.items() if isinstance(one, Command | Test)}
    if not case.attempt.had_company or not failed or scope(case, failed, evidence):
        return case
    conditions = replace(case.attempt.conditions, repeat=Repeat.AT_ONCE)
    again = examine(Experiment("running the checks again, with no other cell's beside them", conditions), evidence)
    if again.verdict is Verdict.PASS:
        return again.noting("a check failed while another cell ran, and passed when this one ran by itself")
    return case if again.fails_alike(failed) else again
