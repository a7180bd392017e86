"""Follows a dotted name through one release's modules and classes."""

import re
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ContextDecorator
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property

from compat.history.api.modules import Modules
from compat.history.api.natives import NativeApi
from compat.history.api.signatures import Signature
from compat.history.queries import CALLED, INDEXED, Presence

_MAX_HOPS = 12
_EMPTY_BASES = ("object", "Generic", "ABC", "Protocol")
_STANDARD_BASES = {one.__name__: one for one in (tuple, list, dict, str, ContextDecorator, AbstractContextManager)}


class Kind(Enum):
    UNKNOWN = auto()
    ALIAS = auto()
    """A dotted name that is not followed until it has to be, since that reads another file."""
    MODULE = auto()
    CLASS = auto()
    INSTANCE = auto()
    FUNCTION = auto()
    NATIVE = auto()
    """A function of the native table."""
    FIELD = auto()
    """An instance of the class whose name is written in a module. It is not followed until it has to be."""
    INDEXER = auto()
    """What gives an instance of the named class when it is indexed."""
    STANDARD = auto()
    """A base class from Python's own library."""


@dataclass(frozen=True)
class Thing:
    kind: Kind = Kind.UNKNOWN
    module: str = ""
    name: str = ""


@dataclass(frozen=True)
class Step:
    presence: Presence
    thing: Thing = Thing()
    is_stubbed: bool = False
    owner: Thing | None = None
    """The class that defines a member."""
    is_unbound: bool = False
    """Whether a member was taken from the class, not from an instance."""
    may_be_native: bool = False


_PERHAPS = Step(Presence.PERHAPS)


class Names:
    def __init__(self, modules: Modules, natives: NativeApi, *, uses_table: bool) -> None:
        self.modules = modules
        self.natives = natives
        self._declares = natives.declares if uses_table else lambda _: False
        self._followed: dict[str, Step] = {}

    def walk(self, steps: Sequence[str], hops: int = 0) -> tuple[Step, int]:
        """Returns the last step, or the first that is not plainly there, and how many were taken."""
        if hops > _MAX_HOPS or not self.modules.has(steps[0]):
            return _PERHAPS, 1
        step = Step(Presence.PRESENT, Thing(Kind.MODULE, steps[0]))
        for count, name in enumerate(steps[1:], 2):
            thing = self.settled(step, hops).thing
            child = f"{thing.module}.{name}"
            if name == CALLED:
                step = self._result(thing, hops)
            elif name == INDEXED:
                step = self._indexed(thing)
            elif thing.kind is Kind.MODULE and hops and count < len(steps) and self.modules.has(child):
                step = Step(Presence.PRESENT, Thing(Kind.MODULE, child))
            elif thing.kind is Kind.MODULE:
                step = self.in_module(thing.module, name, hops)
            elif thing.kind in (Kind.CLASS, Kind.INSTANCE) and not name.startswith("__"):
                step = replace(self.member(thing, name, hops), is_unbound=thing.kind is Kind.CLASS)
            else:
                step = _PERHAPS
            if step.presence is not Presence.PRESENT:
                return step, count
        return step, len(steps)

    def settled(self, step: Step, hops: int = 0) -> Step:
        """Returns the step with its alias followed."""
        if step.thing.kind is Kind.FIELD:
            return self._instance(self.written_in(step.thing.module, step.thing.name, hops))
        return self.follow(step.thing.name, hops + 1) if step.thing.kind is Kind.ALIAS else step

    def follow(self, dotted: str, hops: int = 1) -> Step:
        if dotted in self._followed:
            return self._followed[dotted]
        if "._C." in dotted and self._declares(dotted):
            return Step(Presence.PRESENT, Thing(Kind.NATIVE, name=dotted))
        step = self.settled(self.walk(dotted.split("."), hops)[0], hops)
        if step.thing.kind is not Kind.UNKNOWN:
            self._followed[dotted] = step
        return step

    def written_in(self, module: str, name: str, hops: int = 0) -> Thing:
        return self.follow(f"{module}.{name}", hops + 1).thing if name else Thing()

    def signatures(self, thing: Thing) -> list[Signature]:
        if thing.kind is Kind.NATIVE:
            return self.natives.signatures(thing.name)
        return self.modules.read(thing.module).signatures(thing.name) if thing.kind is Kind.FUNCTION else []

    def _result(self, thing: Thing, hops: int) -> Step:
        if thing.kind is not Kind.CLASS:
            returns = {signature.returns for signature in self.signatures(thing)}
            name = returns.pop() if len(returns) == 1 else ""
            thing = self.array if name and thing.kind is Kind.NATIVE else self.written_in(thing.module, name, hops)
        return self._instance(thing)

    def _instance(self, thing: Thing) -> Step:
        return Step(Presence.PRESENT, replace(thing, kind=Kind.INSTANCE)) if thing.kind is Kind.CLASS else _PERHAPS

    def _indexed(self, thing: Thing) -> Step:
        """Returns the class of an item, which the call of `__getitem__` that follows makes an instance of."""
        if thing.kind is Kind.INDEXER:
            return Step(Presence.PRESENT, Thing(Kind.ALIAS, name=thing.name))
        is_array = thing.kind is Kind.INSTANCE and replace(thing, kind=Kind.CLASS) == self.array
        return Step(Presence.PRESENT, self.array) if is_array else _PERHAPS

    @cached_property
    def array(self) -> Thing:
        return self.follow(self.natives.where.array).thing if self.natives.where.array else Thing()

    def in_module(self, module: str, name: str, hops: int) -> Step:
        found, child = self.modules.read(module), f"{module}.{name}"
        is_stub = self.modules.is_stub(module)
        is_generated = module in self.natives.where.generated_stubs and not name.startswith("_")
        if self.modules.has(child):
            # A package may put a function under the name of the module that defines it.
            target = found.bound.get(name, child)
            if target == child:
                return Step(Presence.PRESENT, Thing(Kind.MODULE, child), self.modules.is_stub(child))
            return Step(Presence.PRESENT, Thing(Kind.ALIAS, name=target) if target == f"{child}.{name}" else Thing())
        if is_stub and self._declares(child):
            return Step(Presence.PRESENT, Thing(Kind.NATIVE, name=child))
        if name in found.bound:
            if is_stub and not is_generated and not self.natives.has_binary:
                return _PERHAPS
            kind = Kind.CLASS if name in found.classes else Kind.FUNCTION if name in found.functions else Kind.UNKNOWN
            target = found.bound[name]
            thing = Thing(Kind.ALIAS, name=target) if target and target != child else Thing(kind, module, name)
            return Step(Presence.PRESENT, thing, is_stub and not is_generated)
        if hops > _MAX_HOPS or name.startswith("__") or re.fullmatch(self.natives.where.unlisted, child):
            return _PERHAPS
        starred = self._starred(module, name, hops)
        if starred.presence is Presence.PRESENT:
            return starred
        filled = self._filled(module, name, hops) if module in self.natives.where.stub_filled else None
        if filled and filled.presence is not Presence.ABSENT:
            return filled
        if starred.presence is Presence.PERHAPS or name in found.perhaps:
            return _PERHAPS
        if filled:
            return filled
        if found.open or (is_stub and not (self.natives.has_binary and self.natives.has_table)):
            return _PERHAPS
        stub = self.natives.where.natively_filled.get(module)
        may_be_native = stub is not None and not self.modules.has(stub)
        return Step(Presence.ABSENT, is_stubbed=is_stub or may_be_native, may_be_native=may_be_native)

    def _starred(self, module: str, name: str, hops: int) -> Step:
        is_unsure = False
        for source in reversed(self.modules.read(module).stars):
            star = source if self.modules.has(source) else self.follow(source, hops + 1).thing.module
            if source in self.natives.where.stub_filled.get(module, ()):
                continue
            public = self.modules.read(star).public if star else None
            if public is not None and name not in public:
                continue
            step = self.in_module(star, name, hops + 1) if star else _PERHAPS
            if step.presence is Presence.PRESENT and (public or not name.startswith("_")):
                return step
            is_unsure |= step.presence is not Presence.ABSENT or step.is_stubbed or public is not None
        return _PERHAPS if is_unsure else Step(Presence.ABSENT)

    def _filled(self, module: str, name: str, hops: int) -> Step:
        if self._declares(f"{module}.{name}"):
            return Step(Presence.PRESENT, Thing(Kind.NATIVE, name=f"{module}.{name}"))
        if name in self.natives.dtypes:
            return Step(Presence.PRESENT)
        sources = self.natives.where.stub_filled[module]
        for source in sources:
            target = self.modules.read(source).bound.get(name)
            if target == "" or (target or "").startswith(sources):  # what a stub imports is for its annotations
                return self.in_module(source, name, hops + 1)
        is_plain = all(map(self.modules.has, sources)) and not self.natives.stubs_may_omit(name)
        return Step(Presence.ABSENT, is_stubbed=True) if is_plain else _PERHAPS

    def lineage(self, thing: Thing, hops: int = 0) -> Iterator[Thing]:
        """Yields a class and its bases, depth first. A base that cannot be read is UNKNOWN."""
        if thing.kind not in (Kind.CLASS, Kind.INSTANCE) or hops > _MAX_HOPS:
            yield Thing()
            return
        yield replace(thing, kind=Kind.CLASS)
        for base in self.modules.read(thing.module).class_named(thing.name).bases:
            last = base.rpartition(".")[2]
            if last in _STANDARD_BASES:
                yield Thing(Kind.STANDARD, name=last)
            elif last not in _EMPTY_BASES:
                yield from self.lineage(self.written_in(thing.module, base), hops + 1)

    def member(self, thing: Thing, name: str, hops: int = 0, *, inherited: bool = False) -> Step:
        is_hidden = is_unsure = is_stubbed = is_array = False
        for owner in self.lineage(thing, hops):
            if owner.kind is Kind.STANDARD and not hasattr(_STANDARD_BASES[owner.name], name):
                continue
            if owner == self.array and name in self.natives.where.indexers:
                return Step(Presence.PRESENT, Thing(Kind.INDEXER, name=self.natives.where.indexers[name]), owner=owner)
            if owner.kind is not Kind.CLASS:
                is_hidden = is_unsure = True
                continue
            exports, is_stub = self.modules.read(owner.module), self.modules.is_stub(owner.module)
            found, method = exports.class_named(owner.name), f"{owner.name}.{name}"
            if name in found.members and not (inherited and (owner.module, owner.name) == (thing.module, thing.name)):
                is_known = name in found.methods and not is_hidden
                defined = Thing(Kind.FUNCTION, owner.module, method) if is_known else Thing()
                if found.types.get(name) and not is_hidden and thing.kind is Kind.INSTANCE:
                    defined = Thing(Kind.FIELD, owner.module, found.types[name])
                return Step(Presence.PRESENT, defined, is_stub and not is_array, self.array if is_array else owner)
            if owner == self.array:
                is_array, native = True, f"{self.natives.where.array}.{name}"
                if self._declares(native):
                    return Step(Presence.PRESENT, Thing(Kind.NATIVE, name=native), owner=owner)
                if self._array_has(name):
                    return Step(Presence.PRESENT, owner=owner)
            is_open = found.open or (found.has_metaclass and thing.kind is Kind.CLASS)
            is_unsure |= name in found.perhaps or (is_open and not is_array)
            is_stubbed |= is_stub and not is_array
        if (
            is_unsure
            or (is_array and self.natives.array_may_have(name))
            or (is_stubbed and not self.natives.has_binary)
        ):
            return _PERHAPS
        return Step(Presence.ABSENT, is_stubbed=is_stubbed, may_be_native=is_stubbed)

    def _array_has(self, name: str) -> bool:
        """Returns whether the array class's stub, or the class that implements it, has a member."""
        module, _, concrete = self.natives.where.concrete_array.rpartition(".")
        places = [(self.modules.stub_beside(self.array.module), self.array.name), (self.modules.read(module), concrete)]
        return any(own in exports.classes and name in exports.class_named(own).members for exports, own in places)

    def public_name(self, thing: Thing) -> str:
        """Returns the shortest dotted name of a class."""
        parts = thing.module.split(".")
        names = (".".join([*parts[:count], thing.name]) for count in range(1, len(parts) + 1))
        return next((name for name in names if self.follow(name).thing == thing), f"{thing.module}.{thing.name}")
