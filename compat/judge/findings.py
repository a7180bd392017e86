"""What a result says of the things that its attempt had, and that a plain install does not get."""

from dataclasses import replace

from compat.judge.attempt import Attempt, Limit, Owner, Side
from compat.results.model import CellResult, InstallProblem


def recorded(attempt: Attempt) -> CellResult:
    """Returns the attempt's record, with its limits and what an isolated build would do."""
    record = attempt.record
    for limit in attempt.conditions.limits:
        record = _with_limit(record, limit)
    if attempt.refused_build:
        name = record.framework
        problem = InstallProblem(
            f"A plain install builds on {name} {attempt.refused_build}, and {name} {record.version} cannot load that.",
            f'Pin the build requirement, as in "{name}=={record.version}". '
            "If users get wheels, or build without isolation, set `build-isolation = false`.",
        )
        record = replace(record, install_problems=(*record.install_problems, problem))
    return record


def _with_limit(record: CellResult, limit: Limit) -> CellResult:
    found, release = limit.dependency, f"{record.framework} {record.version}"
    change = f"{found.name} {found.fails} fails, and {found.works} works"
    if limit.owner is Owner.COMPAT:
        return record.noting(f"the tools of this cell have {found.requirement}: {change}")
    record = replace(record, dependencies=(*record.dependencies, found))
    if limit.owner is Owner.FRAMEWORK:
        return record.noting(f"{release} itself needs {found.requirement}: {change}")
    if limit.side is Side.BUILD:
        remedy = f'Add "{found.requirement}" to the build\'s requirements.'
    elif found.is_lower_bound:
        remedy = f'Require "{found.requirement}". `compat fix` raises a `>=` bound.'
    else:
        remedy = f'Add "{found.requirement}" to the dependencies.'
    problem = InstallProblem(f"Beside {release}, {change}.", remedy)
    return replace(record, install_problems=(*record.install_problems, problem))
