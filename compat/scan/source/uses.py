"""The queries that a project's Python files put to a framework."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache

import msgspec

from compat.history.queries import CALLED, IMPORT, Call
from compat.results.model import Place
from compat.results.scan import Skipped
from compat.scan.source.guards import ALWAYS, NEVER, OPAQUE, Op, Test, all_of
from compat.scan.source.mentions import SPREAD, UNTYPED, FileUses, How, Mention, members_in, split_call
from compat.scan.source.origins import Resolved
from compat.scan.source.reach import Reach
from compat.scan.source.resolver import Resolver

_ANY = ("Exception", "BaseException")


class Use(msgspec.Struct, frozen=True):
    query: str
    file: str
    lines: tuple[int, ...]
    in_function: bool = False
    guard: Test = ALWAYS
    how: How = How.ATTRIBUTE

    @property
    def places(self) -> list[Place]:
        return [Place(self.file, line) for line in self.lines]

    def raised(self, lacking: str) -> tuple[str, ...]:
        """Returns the exception classes that catch the failure of this use on a release that lacks that part of it."""
        if self.how is How.UNBOUND:
            return ("NameError", *_ANY)
        if self.how is How.ATTRIBUTE:
            # Old releases of torch raise a RuntimeError for an operator that they lack.
            kinds = ["TypeError"] if lacking.endswith(")") else ["AttributeError"]
            return (*kinds, *(["RuntimeError"] if ".ops." in lacking else []), *_ANY)
        is_a_name = self.how is How.FROM and lacking == self.query
        return ("ImportError", *([] if is_a_name else ["ModuleNotFoundError"]), *_ANY)


@dataclass
class Uses:
    uses: list[Use] = field(default_factory=list)
    untyped: list[Use] = field(default_factory=list)
    """Members of values whose class is not plain. Their queries start with the dot."""
    guarded: list[str] = field(default_factory=list)
    """The modules that the project imports only behind a guard."""
    skipped: list[Skipped] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)


class PythonUses:
    def __init__(self, files: Collection[FileUses], resolver: Resolver) -> None:
        self.resolver = resolver
        self.defined = {name for found in files for name in found.defined}
        patched = {resolver.name(name, found)[0] for found in files for name in found.assigned}
        self.patched = tuple(f"{name}." for name in patched if name.partition(".")[0] in resolver.roots)
        self._queries_of = cache(lambda name, call, tested: tuple(self._queries(name, call, tested)))

    def of(self, file: str, found: FileUses, reach: Reach) -> tuple[list[Use], list[Use]]:
        """Returns the uses in one file, and its members of values whose class is not plain."""
        typed = [
            (mention, name, call, imported)
            for mention, name, call, imported in self.resolver.origins.theirs(file, found)
            if name.partition(".")[0] in self.resolver.roots and not f"{name}.".startswith(self.patched)
        ]
        uses = list(self._uses(file, found, reach, typed)) if typed else []
        untyped = ((one, *split_call(one.name), ALWAYS) for one in found.untyped)
        return uses, list(self._uses(file, found, reach, untyped)) if uses else []

    def _uses(self, file: str, found: FileUses, reach: Reach, mentions: Iterable[Resolved]) -> Iterator[Use]:
        tested = {self.resolver.name(name, found)[0] or name for name in found.tested}
        members = frozenset(name.rpartition(".")[2] for name in tested)
        starts = tuple(f"{name}." for name in tested)
        only_at_import = reach.guard.contains(Op.UNCAUGHT)

        @cache
        def guard_of(index: int, *more: Test) -> Test | None:
            guard = all_of(reach.guard, self.resolver.test(all_of(found.guards[index], *more), found))
            return None if guard in (NEVER, OPAQUE) or (guard.op is Op.AND and OPAQUE in guard.parts) else guard

        for mention, name, call, imported in mentions:
            is_tested = f"{name}.".startswith(starts)
            asked = [Test(Op.HAS, one) for one in tested if f"{name}.".startswith(f"{one}.")] if is_tested else ()
            if not (mention.in_function and only_at_import) and (guard := guard_of(mention.guard, imported, *asked)):
                in_function = mention.in_function or reach.in_function
                for query in (*self._queries_of(name, call, members), *_as_import(mention, name)):
                    yield Use(query.removeprefix(UNTYPED), file, tuple(mention.lines), in_function, guard, mention.how)

    def _queries(self, name: str, arguments: str, tested: Collection[str]) -> Iterator[str]:
        if name.endswith(f"{CALLED}.__init__"):
            name = name.removesuffix(f"{CALLED}.__init__")
            if not arguments:
                return
        # A value may be of one of the project's subclasses, which has more members than its annotation shows.
        held = members_in(name)
        is_own = any(step in self.defined or step in tested for step in held)
        if not arguments:
            yield from [] if is_own or name.endswith(CALLED) else [name]
        elif not name.endswith(CALLED):
            call = Call.of(arguments[1:-1])
            yield from [] if is_own or arguments.startswith(f"({SPREAD}") else [name + arguments]
            for keyword in call.keywords:
                if not (held and (f"{held[-1]}({keyword}=)" in self.defined or held[-1] in tested)):
                    yield f"{name}({keyword}=)"


def _as_import(mention: Mention, name: str) -> list[str]:
    """Returns the query for the module that an import statement needs, if it names one of the framework's own."""
    module, _, last = name.rpartition(".")
    if name == mention.name and mention.how is How.IMPORT:
        return [f"{name}.{IMPORT}"]
    return [f"{module}.{IMPORT}.{last}"] if name == mention.name and mention.how is How.FROM and "." in module else []


def without_lines(use: Use, silenced: Collection[int]) -> Use:
    if not silenced:
        return use
    return msgspec.structs.replace(use, lines=tuple(line for line in use.lines if line not in silenced))
