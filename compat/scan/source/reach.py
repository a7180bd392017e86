"""The surest way in which each of a project's modules comes to be imported."""

import heapq
from collections.abc import Collection, Mapping
from functools import cache

import msgspec

from compat.scan.source.guards import ALWAYS, NEVER, OPAQUE, Op, Test, all_of, is_sure
from compat.scan.source.mentions import FileUses, How
from compat.scan.source.resolver import Resolver


class Reach(msgspec.Struct, frozen=True):
    guard: Test = ALWAYS
    in_function: bool = False

    @property
    def rank(self) -> int:
        return int(self.in_function) if is_sure(self.guard) else 2 + self.guard.contains(Op.OPAQUE)


class Imports:
    """Which of a project's modules import which, before it is known what their guards mean for a framework."""

    def __init__(self, modules: Mapping[str, FileUses]) -> None:
        self.modules = modules
        self.own = cache(self._own)
        self.of = {module: self._in(module, found) for module, found in modules.items()}

    def _own(self, dotted: str) -> tuple[str, ...]:
        """Returns the project's modules that run when a name is imported, the outermost first."""
        parents = self.own(dotted.rpartition(".")[0]) if "." in dotted else ()
        return (*parents, dotted) if dotted in self.modules else parents

    def _in(self, module: str, found: FileUses) -> list[tuple[str, int, bool, bool]]:
        """Returns each target, its guard's index, whether it is in a function, and whether it is only listed."""
        parents = self.own(module)
        ways = dict.fromkeys(
            (self.own(one.name), one.guard, one.in_function, one.how is How.LISTED) for one in found.imports
        )
        return [
            (target, guard, in_function, is_listed)
            for targets, guard, in_function, is_listed in ways
            for target in targets
            if target not in parents
        ]


def reached(imports: Imports, resolver: Resolver, asked_for: Collection[str]) -> dict[str, Reach]:
    """Returns the way to every module. Users import those that no other module does."""
    modules, own = imports.modules, imports.own
    edges: dict[str, dict[tuple[str, Reach], None]] = {module: {} for module in modules}
    lazy: set[str] = set()
    for module, found in modules.items():
        for target, index, in_function, is_listed in imports.of[module]:
            guard = resolver.test(found.guards[index], found)
            if is_listed:
                lazy.update([target] if is_sure(guard) else [])
            elif guard != NEVER:
                edges[module][target, Reach(guard, in_function)] = None
    imported = {target for targets in edges.values() for target, _ in targets}
    lazy.update(target for targets in edges.values() for target, how in targets if how.rank == 1)
    lazy = {module for module in lazy if "._" not in module}
    for module in (modules.keys() - imported) | lazy:
        for parent in own(module)[-2:-1]:
            edges[parent][module, Reach()] = None
    packages = {parent for module in modules for parent in own(module)[:-1]}
    roots = {module for module in modules if len(own(module)) == 1 and (module not in imported or module in packages)}
    roots |= {parent for module in asked_for if module in modules for parent in own(module)}
    found_ways: dict[str, Reach] = {}

    def spread(starts: Mapping[str, Reach]) -> None:
        pending = [(how.rank, count, module, how) for count, (module, how) in enumerate(sorted(starts.items()))]
        count = len(pending)
        while pending:
            _, _, module, how = heapq.heappop(pending)
            if module in found_ways:
                continue
            if how.guard.contains(Op.UNCAUGHT):
                how = Reach(all_of(how.guard, _imports_work(modules[module], resolver)), how.in_function)
            found_ways[module] = how
            for target, edge in edges[module]:
                if target not in found_ways:
                    onward = Reach(all_of(how.guard, edge.guard), how.in_function or edge.in_function)
                    heapq.heappush(pending, (onward.rank, count := count + 1, target, onward))

    spread(dict.fromkeys(roots, Reach()))
    # Modules that only import one another come last, when all that has a way in has been reached.
    for module in sorted(modules):
        above = found_ways.get(own(module)[-2], Reach(OPAQUE)) if len(own(module)) > 1 else Reach()
        spread({module: above})
    return found_ways


def _imports_work(found: FileUses, resolver: Resolver) -> Test:
    """Returns when a module gets past its imports, of which a failure may be caught by whoever imports it."""
    imports = [one for one in found.imports if one.how <= How.FROM and not one.in_function]
    return all_of(*(resolver.test(Test(Op.HAS, one.name), found) for one in imports))
