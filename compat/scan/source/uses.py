"""The queries that a project's Python files put to a framework."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache

import msgspec

from compat.history import queries
from compat.history.queries import CALLED, IMPORT
from compat.results.scan import Skipped
from compat.scan.source.mentions import SPREAD, UNTYPED, FileUses, How, Mention, Site, members_in, split_call
from compat.scan.source.origins import Origins


class Use(msgspec.Struct, frozen=True, gc=False):
    query: str
    file: str
    sites: Sequence[Site]
    in_function: bool = False
    how: How = How.ATTRIBUTE
    given: int = 0
    """How many of the query's first steps were taken elsewhere: by an import, an annotation or another call."""

    def needs(self, part: str) -> bool:
        """Returns whether the lack of this start of the query fails here, and not where the value came from."""
        return not self.given or part.endswith(")") or len(queries.steps(part)) > self.given

    def raises(self, part: str) -> type[Exception]:
        """Returns the error on a release that lacks this start of the query."""
        if self.how is How.UNBOUND:
            return NameError
        if self.how is How.CHOSEN:
            return TypeError
        if self.how is How.ATTRIBUTE:
            return TypeError if part.endswith(")") else AttributeError
        return ImportError if self.how is How.FROM and part == self.query else ModuleNotFoundError


@dataclass
class Uses:
    uses: list[Use] = field(default_factory=list)
    untyped: list[Use] = field(default_factory=list)
    """Members of values whose class is not plain. Their queries start with the dot."""
    skipped: list[Skipped] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)


class PythonUses:
    def __init__(self, files: Collection[FileUses], origins: Origins, roots: Collection[str]) -> None:
        """`roots` are the top-level modules that releases are asked about."""
        self.origins = origins
        self.roots = roots
        self._starts = tuple(f"{root}." for root in roots)
        self.defined = {name for found in files for name in found.defined}
        self._called = {name for found in files for name in found.called_at_import}
        patches = {module: self._patched_by(found) for module, found in origins.modules.items()}
        shared = [names for module, names in patches.items() if names and self._runs_for_others(module)]
        self.patched = tuple(name for names in shared for name in names)
        self._query_of = cache(self._query)

    def _runs_for_others(self, module: str) -> bool:
        """Returns whether a module is a package, or is imported by another."""
        modules = self.origins.modules
        imported = (one.name for found in modules.values() for one in found.imports)
        return any(f"{name}.".startswith(f"{module}.") for name in (*(modules.keys() - {module}), *imported))

    def _patched_by(self, found: FileUses) -> tuple[str, ...]:
        """Returns the starts of the names that a file sets in the framework when it is imported."""
        names = found.assigned.union(*(found.patches[name] for name in self._called & found.patches.keys()))
        followed = (self.origins.of(name, found).name for name in names)
        return tuple(f"{name}." for name in followed if name.partition(".")[0] in self.roots)

    def of(self, file: str, found: FileUses) -> list[Use]:
        uses = []
        patched = self._patched_by(found)
        for resolved in self.origins.theirs(file, found):
            mention, name = resolved.mention, resolved.name
            if not name.startswith(self._starts):
                continue
            query, held, steps = self._query_of(name, resolved.arguments)
            if not found.tested.isdisjoint(held) or (patched and f"{name}.".startswith(patched)):
                continue
            if query:
                given = max(steps - resolved.written, 0)
                uses.append(Use(query, file, mention.sites, mention.in_function, mention.how, given))
            if query and (module := _as_import(mention, name)):
                uses.append(Use(module, file, mention.sites, mention.in_function, mention.how, _before(module)))
        return uses

    def keywords(self, untyped: Sequence[Use], receivers: Sequence[str]) -> Iterator[Use]:
        """Yields the uses that keywords of unknown values' methods are, where the method's name tells whose it is.

        A method of several words, such as `load_state_dict`, is the framework's, or passes its keywords on to that.
        """
        for use in untyped:
            method, arguments = split_call(use.query)
            for receiver in receivers if arguments and "_" in method.strip("._") else ():
                name = f"{receiver}{CALLED}{method}"
                yield Use(name + arguments, use.file, use.sites, use.in_function, given=len(queries.steps(name)))

    def untyped(self, file: str, found: FileUses) -> Iterator[Use]:
        """Yields the members of values whose class is not plain."""
        for mention in found.untyped:
            query, held, _ = self._query_of(*split_call(mention.name))
            if query and found.tested.isdisjoint(held):
                yield Use(query.removeprefix(UNTYPED), file, mention.sites, mention.in_function)

    def _query(self, name: str, arguments: str) -> tuple[str, list[str], int]:
        """Returns the query if there is one, the members of values that are in it, and the number of its steps."""
        is_constructor = name.endswith(f"{CALLED}.__init__")
        name = name.removesuffix(f"{CALLED}.__init__")
        is_theirs = name.startswith(UNTYPED) or name.partition(".")[0] in self.roots
        is_empty = name.endswith(CALLED) or arguments == f"({SPREAD})" or (is_constructor and not arguments)
        if not is_theirs or is_empty or f"{name}.".startswith(self.patched):
            return "", [], 0
        # A value may be of one of the project's subclasses, which has more members than its annotation shows.
        held = members_in(name)
        if held and arguments.endswith("=)"):
            is_own = held[-1] + arguments in self.defined
        else:
            is_own = any(step in self.defined for step in held if step != queries.INDEXED)
        return "" if is_own else name + arguments, held, len(queries.steps(name))


def _as_import(mention: Mention, name: str) -> str:
    """Returns the query for the module that an import statement needs, if it names one of the framework's own."""
    module, _, last = name.rpartition(".")
    if name == mention.name and mention.how is How.IMPORT:
        return f"{name}.{IMPORT}"
    if name == mention.name and mention.how is How.FROM and "." in module:
        return f"{module}.{IMPORT}.{last}"
    return ""


def _before(query: str) -> int:
    """Returns how many steps of a query about `from module import name` are the module's, which has its own."""
    return 0 if query.endswith(f".{IMPORT}") else len(queries.steps(query)) - 1
