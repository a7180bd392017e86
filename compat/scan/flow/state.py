"""What is known at one point of a function or a module, and what its definitions stand for."""

import ast
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import reduce

from msgspec import Struct

from compat.scan.flow import syntax
from compat.scan.flow.errors import Catch, Error
from compat.scan.flow.syntax import Syntax
from compat.scan.flow.values import UNKNOWN, UNREAD, Arguments, Cell, Origin, Symbol, Value, merged, unknown_from

Variables = Mapping[str, Cell]
"""An attribute that is set or tested is one too, as `self.name`. They are copied, and never changed."""
UNSET = Cell.of(UNKNOWN)


class Way(IntEnum):
    """How a release gets to a place. Of two ways the lower counts, and of two steps on a way the higher."""

    OPEN = 0
    TRUSTED = 1
    """Only past a version test that cannot be read."""
    CLOSED = 2


class State(Struct, frozen=True):
    variables: Variables
    way: Way = Way.OPEN

    def with_variable(self, name: str, cell: Cell) -> "State":
        variables = dict(self.variables)
        if name in variables and not cell.is_assumed:
            start = f"{name}."
            for attribute in [other for other in variables if other.startswith(start)]:
                del variables[attribute]
        variables[name] = cell
        return State(variables, self.way)

    def forgetting(self, names: Iterable[str]) -> "State":
        """Returns the state with these unknown. One that came from a version is then a test that cannot be read."""
        fresh = {name: _forgotten(self.variables.get(name, UNSET)) for name in names}
        return State({**self.variables, **fresh}, self.way)

    def trusted(self) -> "State":
        return State(self.variables, Way.TRUSTED)


class Visit(Struct, frozen=True):
    """How a run came to a statement."""

    state: State
    catches: tuple[Catch, ...]


@dataclass(eq=False)
class Scope:
    """One run through a module, the body of a class, or a function."""

    syntax: Syntax
    node: ast.AST
    outer: "Scope | None"
    computes: bool = False
    """Whether it works out a call. Otherwise it stands for every call, and only the release settles a branch."""
    is_general: bool = False
    """Whether it is the one run that stands for its code, so that other releases have one like it."""
    depth: int = 0
    variables: Variables = field(default_factory=dict)
    """As they are at its end, or so far."""
    stars: list[str] = field(default_factory=list)
    visits: dict[ast.AST, Visit] = field(default_factory=dict)
    returns: list[tuple[State, Cell]] = field(default_factory=list)
    refusal: Error | None = None
    """What it always raises, if the release makes it do so."""
    may_refuse_unread: bool = False
    """Whether it raises unless a version test that cannot be read lets it go on."""
    decisions: int = 0
    """How often the release has settled a test."""
    unread: int = 0
    optional_imports: int = 0
    has_swayed_calls: bool = False
    """Whether the release had a say in any function that it called, even one whose result it drops."""

    @property
    def is_swayed(self) -> bool:
        return bool(self.decisions or self.unread or self.has_swayed_calls)


class Place(Struct, frozen=True):
    """A point in a file that a run has come to."""

    scope: Scope
    path: Sequence[ast.AST]
    visit: Visit


class Module(Symbol, Struct, frozen=True):
    name: str


class Function(Symbol, Struct, frozen=True):
    node: syntax.Function | ast.Lambda
    scope: Scope


class Class(Symbol, Struct, frozen=True):
    node: ast.ClassDef
    scope: Scope


class Instance(Symbol, Struct, frozen=True):
    of: Class
    is_super: bool = False
    is_true = False


class Partial(Symbol, Struct, frozen=True):
    """A function with its first arguments, as a bound method is."""

    function: Value
    positional: tuple[Value, ...]
    named: tuple[tuple[str, Value], ...] = ()

    @property
    def key(self) -> object:
        return Arguments((self.function, *self.positional), dict(self.named)).key


class Skip(Symbol, Struct, frozen=True):
    """A test tool's decorator or mark that skips a test, or else leaves it as it is."""

    applies: bool


@dataclass(eq=False)
class Probe(Symbol):
    """What a decorator is given in place of the function, to see whether that gets called."""

    is_called: bool = False


def joined(states: Sequence[State | None], *, is_unread: bool = False) -> State | None:
    """Returns the state after branches. None stands for a branch that does not get there."""
    reached = [state for state in states if state]
    return reduce(lambda one, other: _join(one, other, is_unread), reached) if reached else None


def _join(one: State, other: State, is_unread: bool) -> State:
    way = min(one.way, other.way)
    if one.variables is other.variables:
        return State(one.variables, way)
    variables = {**one.variables, **other.variables}
    for name, _ in one.variables.items() ^ other.variables.items():
        first, second = one.variables.get(name), other.variables.get(name)
        if first and second and one.way is not other.way:
            variables[name] = _partly_trusted(*((first, second) if one.way is way else (second, first)))
        elif first and second:
            variables[name] = _either(first, second, is_unread)
        elif variables[name].is_assumed:
            del variables[name]
        elif "." in name:
            variables[name] = UNSET
    return State(variables, way)


def _either(one: Cell, other: Cell, is_unread: bool) -> Cell:
    is_assumed = one.is_assumed and other.is_assumed
    return Cell(lambda: merged(one.value, other.value, is_unread=is_unread), is_assumed=is_assumed)


def _partly_trusted(open_side: Cell, trusted_side: Cell) -> Cell:
    """Returns a variable that an unread version test lets be more than it is known to be without that test."""

    def compute() -> Value:
        found = merged(open_side.value, trusted_side.value)
        return found if found.content == open_side.value.content else UNREAD

    return Cell(compute, is_assumed=open_side.is_assumed and trusted_side.is_assumed)


def chosen_by_release(state: State, before: State, stored: Iterable[str]) -> State:
    """Returns the state after a statement in which the release settled a test, and so chose what it left in these."""
    changed = {name for name, _ in state.variables.items() - before.variables.items()}
    names = (changed | set(stored)) & state.variables.keys()
    if not names:
        return state
    return State({**state.variables, **{name: _chosen(state.variables[name]) for name in names}}, state.way)


def _forgotten(cell: Cell) -> Cell:
    return cell if cell is UNSET else Cell(lambda: unknown_from([cell.value]))


def _chosen(cell: Cell) -> Cell:
    return Cell(lambda: cell.value.at_least(Origin.DECIDED), is_assumed=cell.is_assumed)
