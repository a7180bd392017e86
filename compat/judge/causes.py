"""The causes of a cell's failing tests and modules, beyond the one that its result names."""

from dataclasses import replace

from compat.judge import failures, releases
from compat.judge.attempt import CheckId, Command, Kernel, Module, Test
from compat.judge.case import Case
from compat.judge.evidence import Evidence
from compat.results.model import Diagnosis, OtherCause, Verdict

_MOST_DATED = 10


def listed(case: Case, evidence: Evidence) -> Case:
    """Returns the case with an entry for each. Those that the release is blamed for come first."""
    if not case.diagnosis or case.verdict is Verdict.PASS:
        return case
    groups: dict[object, list[CheckId]] = {}
    parts = failures.of_parts(case.attempt)
    for check in sorted(parts, key=lambda check: check not in case.pinned):
        found = parts[check]
        is_named = (found.error, found.place) == (case.diagnosis.error, case.diagnosis.place)
        counts = isinstance(check, Command | Test) or check in case.pinned
        if counts and not is_named and _mark(found) != _mark(case.diagnosis):
            groups.setdefault((_mark(found), check in case.pinned), []).append(check)
    others: list[OtherCause] = []
    for checks in groups.values():
        found, is_regression = parts[checks[0]], checks[0] in case.pinned
        if is_regression and len(others) < _MOST_DATED:
            found = releases.review(found, case.attempt, evidence)
        names = tuple(map(name_of, checks))
        others.append(OtherCause(names, found.cause, found.error, found.place, found.history, is_regression))
    return replace(case, result=replace(case.result, other_causes=tuple(others)))


def name_of(check: CheckId) -> str:
    if isinstance(check, Test):
        return check.node
    if isinstance(check, Command):
        return " ".join(check.check)
    return check.name if isinstance(check, Module | Kernel) else ""


def _mark(found: Diagnosis) -> object:
    """Returns what two failures share if they have one cause. A bare assertion is known only by its place."""
    is_an_assertion = found.error.startswith("AssertionError")
    return found.cause, failures.without_details(found.error), found.place if is_an_assertion else None
