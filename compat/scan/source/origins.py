"""Follows a name through the project's own modules and classes, to where it comes from."""

from collections.abc import Collection, Iterator, Mapping
from functools import cache

import msgspec

from compat.history import queries
from compat.history.queries import CALLED
from compat.scan.source.expressions import WHOLE
from compat.scan.source.mentions import SUPER, FileUses, How, Mention, OwnClass, split_call

_MAX_HOPS = 8
_EMPTY_BASES = ("abc.ABC", "typing.Generic", "typing.Protocol")


class Followed(msgspec.Struct, frozen=True, gc=False):
    name: str
    kept: int = WHOLE
    """How many of the name's last steps came through as they were. The project's aliases stand for the others."""


class Resolved(msgspec.Struct, frozen=True, gc=False):
    mention: Mention
    name: str
    arguments: str
    """Those of its call, with their brackets."""
    written: int


class Origins:
    def __init__(self, modules: Mapping[str, FileUses], roots: Collection[str]) -> None:
        """`roots` are the top-level modules of every framework that may be asked about."""
        self.modules = modules
        self.roots = roots
        self._starts = tuple(f"{root}." for root in roots)
        self._tops = {module.partition(".")[0] for module in modules}
        self._may_lead_out = ("*", *roots, *self._tops)
        self._followed = cache(self._follow)
        self._constructor = cache(self._find_constructor)
        self._choices = {name: choices for found in modules.values() for name, choices in found.choices.items()}
        self._theirs: dict[str, list[Resolved]] = {}

    def theirs(self, file: str, found: FileUses) -> list[Resolved]:
        """Returns the mentions in a file that lead to a framework."""
        if file not in self._theirs:
            self._theirs[file] = list(self._leading_out(found))
        return self._theirs[file]

    def _leading_out(self, found: FileUses) -> Iterator[Resolved]:
        for mention in (*found.imports, *found.mentions, *self._looped(found)):
            if not mention.name.startswith(self._may_lead_out):
                continue
            callee, arguments = split_call(mention.name)
            followed = self.of(callee, found)
            name = followed.name
            if name.startswith(self._starts):
                written = min(mention.written, followed.kept)
                if mention.how is not How.LISTED and (written or arguments):
                    yield Resolved(mention, name, arguments, written)
            elif mention.how is How.ATTRIBUTE:
                keyword = arguments if arguments.endswith("=)") else ""
                for target in self._chosen(name if arguments else name.rpartition(".")[0]):
                    yield Resolved(msgspec.structs.replace(mention, how=How.CHOSEN), target, keyword, WHOLE)
                if keyword and (constructor := self._constructor(name)):
                    yield Resolved(mention, constructor, keyword, 0)

    def _chosen(self, variable: str) -> list[str]:
        """Returns the framework's names that a variable with fallbacks may stand for."""
        if variable not in self._choices:
            return []
        targets = (self._followed(choice, 0).name for choice in self._choices[variable])
        return [target for target in targets if target.startswith(self._starts)]

    def _find_constructor(self, name: str) -> str | None:
        """Returns the framework's constructor that one of the project's classes inherits."""
        module, rest = self.place(name)
        if not module or len(rest) != 1 or rest[0] not in self.modules[module].classes:
            return None
        constructor = self._followed(f"{name}{CALLED}.__init__", 0).name
        return constructor if constructor.startswith(self._starts) else None

    def _looped(self, found: FileUses) -> Iterator[Mention]:
        for looped in found.looped:
            module, rest = self.place(self.of(looped.constant, found).name)
            if module and len(rest) == 1:
                for text in filter(str.isidentifier, self.modules[module].texts.get(rest[0], ())):
                    yield Mention(f"{looped.receiver}.{text}", How.ATTRIBUTE, looped.in_function, 1, [looped.site])

    def of(self, name: str, found: FileUses) -> Followed:
        """Returns the query behind a name with no call at its end."""
        if name.startswith("*."):
            first = queries.steps(name)[0]
            stars = [star for star in found.stars if star in self.modules and first in self.modules[star].aliases]
            return self.of(stars[-1] + name[1:], found) if stars else Followed("")
        return self._followed(name, 0)

    def place(self, name: str) -> tuple[str, list[str]]:
        """Returns the project's module in which a name is defined, and the steps from there."""
        module = name.partition("(")[0]
        while module and module not in self.modules:
            module = module.rpartition(".")[0]
        return module, queries.steps(name[len(module) :])

    def _follow(self, name: str, hops: int) -> Followed:
        if name.partition(".")[0] not in self._tops:
            return Followed(name)
        module, rest = self.place(name)
        if not module or not rest or hops > _MAX_HOPS:
            return Followed(name)
        target, steps = self._stands_for(module, rest)
        if target:
            onward = self._followed(queries.join([target, *steps]), hops + 1)
            return Followed(onward.name, min(onward.kept, len(steps)))
        own = self.modules[module].classes.get(rest[0])
        return (own and self._inherited(own, rest[1:], hops)) or Followed(name)

    def _stands_for(self, module: str, steps: list[str]) -> tuple[str, list[str]]:
        """Returns what the first steps in a module stand for, if anything else, and the steps after those."""
        found, first = self.modules[module], steps[0]
        alias = found.aliases.get(first)
        if alias and alias.target != f"{module}.{first}":
            return alias.target, steps[1:]
        if first in found.returns and steps[1:2] == [CALLED]:
            return found.returns[first], steps[2:]
        inside = steps[2:] if steps[1:2] == [CALLED] else steps[1:]
        if first not in found.classes or not inside:
            return "", steps
        if f"{first}.{inside[0]}" in found.returns and inside[1:2] == [CALLED]:
            return found.returns[f"{first}.{inside[0]}"], inside[2:]
        member = found.classes[first].members.get(inside[0], "")
        return (member, inside[1:]) if member.endswith(CALLED) else ("", steps)

    def _inherited(self, own: OwnClass, steps: list[str], hops: int) -> Followed | None:
        """Returns the query for a member that one of the project's classes gets from the framework."""
        is_super = steps[:1] == [SUPER]
        steps = steps[1:] if is_super else steps
        member = next((step for step in steps if step != CALLED), None)
        if not member or (member in own.members and not is_super):
            return None
        found = []
        for base in own.bases:
            if base not in _EMPTY_BASES:
                found.append(self._followed(queries.join([base, *steps]), hops + 1) if base else Followed(""))
        theirs = [one for one in found if one.name.partition(".")[0] in self.roots]
        # Any other base may define the member as well, unless it is one of the project's that has nothing of the kind.
        others = [one for one in found if one not in theirs and not self._plainly_lacks(one.name, member)]
        return theirs[0] if len(theirs) == 1 and not others else None

    def _plainly_lacks(self, name: str, member: str) -> bool:
        module, rest = self.place(name)
        own = self.modules[module].classes.get(rest[0]) if module and rest else None
        return own is not None and member not in own.members and set(own.bases) <= set(_EMPTY_BASES)
