"""Finds out what is in conflict when requirements cannot be installed together."""

import re
from dataclasses import replace

from packaging.version import Version

from compat.cell.resolve.lock import Lock
from compat.cell.resolve.requirements import Requirements, name_of
from compat.cell.resolve.solver import Problem, Solver, Unsolvable
from compat.frameworks import Framework
from compat.judge.attempt import Defect, Flaw, Obstacle
from compat.results.model import Cause


def behind(
    unsolvable: Unsolvable, needs: Requirements, solver: Solver, framework: Framework, release: Version
) -> Flaw | Obstacle:
    """Returns a flaw only if the project's requirements and the release each resolve without the other."""

    def resolves(*wanted: str) -> bool:
        return solver.can_solve(Problem(wanted, excluded=needs.excluded))

    together = [*needs.pins, *needs.project]
    is_between_them = (
        bool(needs.pins)
        and not resolves(*together)
        and resolves(*needs.pins)
        and resolves(*framework.distributions, *needs.project)
    )
    if not is_between_them:
        remedy = "These cannot be installed together here. Check `requires`, `python` and the index."
        return Obstacle("dependency-conflict", _reasons(unsolvable), remedy, excerpt=_excerpt(unsolvable))
    if framework.twin and resolves(*together, solver.empty_wheel(framework.twin, release)):
        remedy = f"The index lacks {framework.twin} {release}, which these requirements need. Test the next release."
        return Obstacle(Cause.NO_WHEEL, _reasons(unsolvable), remedy, framework.twin, _excerpt(unsolvable))
    return _exclusion(unsolvable, needs, framework)


def with_floor(floor: Version, needs: Requirements, solver: Solver, framework: Framework) -> Flaw | None:
    """Returns how the project's requirements exclude a floor that could not have been installed anyway."""
    others = [text for text in needs.project if name_of(text) not in framework.distributions]
    if not others:
        return None
    empty = [solver.empty_wheel(name, floor) for name in framework.distributions]
    tried = solver.solve(Problem([*empty, *others], excluded=needs.excluded))
    if not isinstance(tried, Unsolvable):
        return None
    flaw = _exclusion(tried, needs, framework)
    return replace(flaw, error=f"the floor, {floor}, is excluded: {flaw.error}")


def with_needs(needs: Requirements, solver: Solver, framework: Framework, release: Version) -> Flaw | None:
    """Returns how the project's requirements keep from its users what the release itself needs."""
    known = framework.needs(release)
    if needs.is_for_build or not known:
        return None
    tried = solver.solve(Problem([*needs.pins, *needs.project], known, needs.excluded))
    if isinstance(tried, Lock) or not solver.can_solve(Problem([*needs.pins, *known], excluded=needs.excluded)):
        return None
    flaw = _exclusion(tried, needs, framework)
    return replace(flaw, error=f"{framework.name} {release} itself needs {', '.join(known)}. {flaw.error}")


def _exclusion(unsolvable: Unsolvable, needs: Requirements, framework: Framework) -> Flaw:
    remedy = f"Raise the bound on {framework.name}, or loosen the requirement that excludes it."
    named = (name for name in map(name_of, needs.project) if re.search(rf"\b{re.escape(name)}\b", unsolvable.error))
    return Flaw(Defect.EXCLUDED_BY_REQUIREMENTS, _reasons(unsolvable), remedy, next(named, None), _excerpt(unsolvable))


def _reasons(unsolvable: Unsolvable) -> str:
    text = " ".join(unsolvable.error.partition("hint:")[0].split())
    start = max(text.find("Because"), 0)
    return text[start : start + 600]


def _excerpt(unsolvable: Unsolvable) -> str:
    return unsolvable.error[-2000:].strip()
