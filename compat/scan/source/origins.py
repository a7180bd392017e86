"""Follows a name through the project's own modules and classes, to where it comes from."""

from collections.abc import Collection, Iterator, Mapping
from functools import cache

from compat.history import queries
from compat.history.queries import CALLED
from compat.scan.source.guards import ALWAYS, Test, all_of
from compat.scan.source.mentions import SUPER, FileUses, How, Mention, OwnClass, split_call

Resolved = tuple[Mention, str, str, Test]
"""With the name that it stands for, the arguments of its call, and the guard around the imports on the way."""
_MAX_HOPS = 8
_NOTHING = ("", ALWAYS)
_EMPTY_BASES = ("abc.ABC", "typing.Generic", "typing.Protocol")


class Origins:
    def __init__(self, modules: Mapping[str, FileUses], roots: Collection[str]) -> None:
        """`roots` are the top-level modules of every framework that may be asked about."""
        self.modules = modules
        self.roots = roots
        self._starts = tuple(f"{root}." for root in roots)
        self._tops = {module.partition(".")[0] for module in modules}
        self._followed = cache(self._follow)
        self._theirs: dict[str, list[Resolved]] = {}

    def theirs(self, file: str, found: FileUses) -> list[Resolved]:
        """Returns the mentions in a file that lead to a framework."""
        if file not in self._theirs:
            self._theirs[file] = list(self._leading_out(found))
        return self._theirs[file]

    def _leading_out(self, found: FileUses) -> Iterator[Resolved]:
        passed_on = {binding.target for binding in found.aliases.values()}
        for mention in (*found.imports, *found.mentions):
            callee, call = split_call(mention.name)
            name, imported = self.of(callee, found)
            # Importing what another of the project's files has imported is not a second use.
            if name.startswith(self._starts) and not (
                mention.how is How.LISTED or (mention.how is How.FROM and name != callee and callee in passed_on)
            ):
                yield mention, name, call, imported

    def of(self, name: str, found: FileUses) -> tuple[str, Test]:
        """Returns the query behind a name with no call at its end, and the guard around the imports on the way."""
        if name.startswith("*."):
            first = queries.steps(name)[0]
            stars = [star for star in found.stars if star in self.modules and first in self.modules[star].aliases]
            return self.of(stars[-1] + name[1:], found) if stars else _NOTHING
        return self._followed(name, 0) if name.partition(".")[0] in self._tops else (name, ALWAYS)

    def place(self, name: str) -> tuple[str, list[str]]:
        """Returns the project's module in which a name is defined, and the steps from there."""
        module = name.partition("(")[0]
        while module and module not in self.modules:
            module = module.rpartition(".")[0]
        return module, queries.steps(name[len(module) :])

    def _follow(self, name: str, hops: int) -> tuple[str, Test]:
        module, rest = self.place(name)
        if not module or not rest or hops > _MAX_HOPS:
            return name, ALWAYS
        found = self.modules[module]
        alias = found.aliases.get(rest[0])
        if alias and alias.target != f"{module}.{rest[0]}":
            target, guard = self._followed(queries.join([alias.target, *rest[1:]]), hops + 1)
            return target, all_of(guard, alias.guard)
        if rest[0] in found.classes and (inherited := self._inherited(found.classes[rest[0]], rest[1:], hops)):
            return inherited, ALWAYS
        return name, ALWAYS

    def _inherited(self, own: OwnClass, steps: list[str], hops: int) -> str | None:
        """Returns the query for a member that one of the project's classes gets from the framework."""
        is_super = steps[:1] == [SUPER]
        steps = steps[1:] if is_super else steps
        member = next((step for step in steps if step != CALLED), None)
        if not member or (member in own.members and not is_super):
            return None
        found = []
        for base in own.bases:
            if base not in _EMPTY_BASES:
                found.append(self._followed(queries.join([base, *steps]), hops + 1)[0] if base else "")
        theirs = [name for name in found if name.partition(".")[0] in self.roots]
        # Any other base may define the member as well, unless it is one of the project's that has nothing of the kind.
        others = [name for name in found if name not in theirs and not self._plainly_lacks(name, member)]
        return theirs[0] if len(theirs) == 1 and not others else None

    def _plainly_lacks(self, name: str, member: str) -> bool:
        module, rest = self.place(name)
        own = self.modules[module].classes.get(rest[0]) if module and rest else None
        return own is not None and member not in own.members and set(own.bases) <= set(_EMPTY_BASES)
