"""A guard that is dead from some release up."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from packaging.version import Version

from compat.results.model import DeadGuard


class Kind(Enum):
    TEST = auto()
    """An expression. Several operands of one `and` or `or` count as one, if only together they have one value."""
    SKIP = auto()
    """A decorator or a mark that comes from a helper."""
    KEYWORD = auto()
    """One of several conditions that such a helper is given."""
    TRY = auto()
    DIRECTIVE = auto()
    """A condition, or a part of one, in an `#if` or an `#elif`."""


class Span(NamedTuple):
    """Lines count from 1, and the characters in them from 0."""

    line: int
    column: int
    end_line: int
    end_column: int


@dataclass(frozen=True, eq=False)
class Guard:
    file: str
    kind: Kind
    spans: tuple[Span, ...]
    code: str
    value: bool
    dead_from: Version
    """The lowest of the releases in question from which it has that value."""
    nodes: Sequence[ast.AST] = ()
    path: Sequence[ast.AST] = ()
    """The nodes that hold `nodes`, from the module down."""
    doubt: str | None = None
    """Why it cannot be removed, wherever it stands."""


@dataclass(frozen=True)
class Flag:
    """A definition of a variable or a helper that the release has a say in."""

    file: str
    name: str
    function: str | None
    """The one that it is local to."""
    is_idle: bool
    """Whether it does nothing but answer."""


@dataclass(frozen=True)
class Removal:
    """What would become of a guard under one floor."""

    guard: Guard
    stays: str | None
    lines: frozenset[int]
    """Those that would go with it."""

    def as_listed(self) -> DeadGuard:
        guard, start = self.guard, self.guard.spans[0]
        return DeadGuard(guard.file, start.line, start.column + 1, guard.code, guard.value, self.stays)
