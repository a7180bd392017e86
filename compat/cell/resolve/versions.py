"""Which versions the packages beside the framework get: today's, unless an experiment or `lowest` asks for others."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from packaging.requirements import Requirement
from packaging.version import Version

from compat.cell.resolve.available import Available
from compat.cell.resolve.lock import Lock
from compat.cell.resolve.requirements import Requirements, name_of
from compat.cell.resolve.solver import Problem, Solver, Unsolvable
from compat.judge.attempt import Conditions, Owner

_LOWER_BOUNDS = (">=", ">", "~=", "==")


def limited(needs: Requirements, conditions: Conditions) -> Requirements:
    """Returns the requirements with the limits that have been found, and with those of an experiment."""
    pins, constraints = list(needs.pins), list(needs.constraints)
    for limit in conditions.limits:
        if limit.owner is Owner.FRAMEWORK:  # a project that refuses it refuses the release
            pins.append(limit.dependency.requirement)
        elif limit.side is needs.side:
            constraints.append(limit.dependency.requirement)
    variation = conditions.variation
    if variation and variation.side is needs.side:
        constraints += variation.held
    return replace(needs, pins=tuple(pins), constraints=tuple(constraints))


def with_lower_bounds(needs: Requirements, but: Sequence[str]) -> list[Requirement]:
    """Returns those of the project's requirements that have one."""
    found = [one for one in map(Requirement, needs.project) if one.name not in but]
    return [one for one in found if any(clause.operator in _LOWER_BOUNDS for clause in one.specifier)]


def solve(
    needs: Requirements, problem: Problem, lowered: Sequence[Requirement], solver: Solver, available: Available
) -> Lock | Unsolvable:
    """Returns a lock with those in `lowered` as old as they can be together, and all else as new."""
    lowest = _lowest(needs, problem, lowered, solver, available)
    if lowest:
        held = [f"{name}=={version}" for name, version in lowest.items()]
        tried = solver.solve(replace(problem, constraints=[*problem.constraints, *held]))
        if isinstance(tried, Lock):
            return tried
    return solver.solve(replace(problem, like={**problem.like, **lowest}))


def _lowest(
    needs: Requirements, problem: Problem, lowered: Sequence[Requirement], solver: Solver, available: Available
) -> Mapping[str, Version]:
    """Returns their versions in a resolution of their own. Asked for all at once, uv takes every package back years."""
    # An old sdist rarely builds with today's tools, and says nothing of the release that it holds.
    with_wheels = [one for one in lowered if available.has_wheel(one)]
    if not with_wheels:
        return {}
    names = sorted({one.name for one in with_wheels})
    others = [Requirement(text) for text in problem.wanted]
    constraints = [*problem.constraints, *(f"{one.name}{one.specifier}" for one in others if one.specifier)]
    wanted = [*needs.pins[:1], *map(str, with_wheels)]
    wanted += [text for text in problem.wanted if Requirement(text).url and name_of(text) not in names]
    flags = [f"--only-binary={name}" for name in names]
    tried = solver.solve(Problem(wanted, constraints, problem.excluded, flags, resolution="lowest-direct"))
    if isinstance(tried, Unsolvable):
        return {}
    return {name: tried.versions[name] for name in names if name in tried.versions}
