"""Plans the forks in which modules are imported, so that each sees only what its own import would have run."""

import sys
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache

from compat.cell.environment.probe import Fork
from compat.project import importing
from compat.project.package import Package

_DEEPEST = 40
"""Below this many forks, each module gets one of its own. Every fork waits for those that it makes."""


@dataclass(frozen=True)
class Plan:
    forks: list[Fork] = field(default_factory=list)
    last_fork: dict[str, int] = field(default_factory=dict)
    """For each module or entry point, the fork that imports it."""

    def way_to(self, name: str) -> list[int]:
        """Returns its forks, the first one first."""
        found: list[int] = []
        number: int | None = self.last_fork[name]
        while number is not None:
            found.insert(0, number)
            number = self.forks[number].parent
        return found

    def add(self, names: Sequence[str], parent: int | None) -> int:
        self.forks.append(Fork(tuple(names), parent))
        return len(self.forks) - 1


def apart(names: Collection[str]) -> Plan:
    """Returns the plan that shares nothing."""
    plan = Plan()
    for name in names:
        plan.last_fork[name] = plan.add([name], None)
    return plan


def shared(names: Collection[str], package: Package) -> Plan:
    """Returns a plan in which what most of them start by importing is imported first, and once."""
    first = _first_imports(package)

    @cache
    def loaded_with(module: str) -> frozenset[str]:
        before = loaded_with(module.rpartition(".")[0]) if "." in module else frozenset()
        return before | _closure(module, first, before)

    modules = {name: name.partition(":")[0] for name in names}
    # Python runs a module's packages before anything else.
    packages = {name: importing.with_parents(module)[:-1] for name, module in modules.items()}
    needs = {}
    for name, module in modules.items():
        needs[name] = _closure(module, first, loaded_with(packages[name][-1]) if packages[name] else frozenset())
    demand = Counter(need for own in needs.values() for need in own)
    routes = {}
    for name, module in modules.items():
        # What no other module needs is left to the module.
        common = [need for need in needs[name] if demand[need] > 1 and need != module]
        common.sort(key=lambda need: (-demand[need], need))
        routes[name] = list(dict.fromkeys([*packages[name], *common, module, name]))
    plan = Plan()
    _branch(plan, routes, 0, None, 0)
    return plan


def _branch(plan: Plan, routes: Mapping[str, Sequence[str]], start: int, parent: int | None, depth: int) -> None:
    """Adds forks for routes that are the same before `start`."""
    groups: dict[str, dict[str, Sequence[str]]] = {}
    for name, route in routes.items():
        groups.setdefault(route[start] if depth < _DEEPEST else name, {})[name] = route
    for group in groups.values():
        end = start
        steps = zip(*(route[start:] for route in group.values()), strict=False)
        while len(set(next(steps, ()))) == 1:
            end += 1
        number = plan.add(next(iter(group.values()))[start:end], parent)
        plan.last_fork.update({name: number for name, route in group.items() if len(route) == end})
        _branch(plan, {name: route for name, route in group.items() if len(route) > end}, end, number, depth + 1)


def _first_imports(package: Package) -> dict[str, set[str]]:
    """Returns, for each module, those that it imports before it does anything else, but for Python's own."""
    own = set(package.shipped.values())
    found = {}
    for file, module in package.shipped.items():
        modules = set()
        for base, names in importing.first_imports(file, module, package.read(file)):
            modules.update(importing.with_parents(base))
            modules.update(own.intersection(f"{base}.{name}" for name in names))
        found[module] = {one for one in modules if one.partition(".")[0] not in sys.stdlib_module_names}
    return found


def _closure(module: str, first: Mapping[str, set[str]], loaded: frozenset[str]) -> set[str]:
    found: set[str] = set()
    fresh = {module} - loaded
    while fresh:
        found |= fresh
        fresh = set().union(*(first.get(one, ()) for one in fresh)) - found - loaded
    return found
