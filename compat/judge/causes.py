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
    regressions = set(case.result.regressions)
    groups: dict[object, tuple[Diagnosis, list[str]]] = {}
    for check, found in failures.of_parts(case.attempt).items():
        name = name_of(check)
        is_named = (found.error, found.place) == (case.diagnosis.error, case.diagnosis.place)
        is_of_a_check = isinstance(check, Command | Test)
        if is_named or _mark(found) == _mark(case.diagnosis) or not (is_of_a_check or name in regressions):
            continue
        groups.setdefault((_mark(found), name in regressions), (found, []))[1].append(name)
    others: list[OtherCause] = []
    for found, names in sorted(groups.values(), key=lambda group: group[1][0] not in regressions):
        is_regression = names[0] in regressions
        if is_regression and len(others) < _MOST_DATED:
            found = releases.review(found, case.attempt, evidence)
        others.append(OtherCause(tuple(names), found.cause, found.error, found.place, found.history, is_regression))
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
