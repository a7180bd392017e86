"""What an expression comes to on one release, and whether the release had a say in it."""

from collections.abc import Callable, Iterable, Mapping
from enum import IntEnum
from typing import Any

from msgspec import Struct


class Origin(IntEnum):
    PLAIN = 0
    """It is the same on every release."""
    DECIDED = 1
    """A test of the release chose it."""
    VERSION = 2
    """It is computed from the release's number. If it is unknown, it is a version test that cannot be read."""


class Unknown(Struct, frozen=True):
    truth: bool | None = None
    excluded: frozenset[object] = frozenset()
    """The constants that it is known not to be."""
    trusted: frozenset[bool] = frozenset()
    """The truths that it only has with the consent of a version test that cannot be read."""


class Outside(Struct, frozen=True):
    """A module or a name that is not the project's."""

    name: str
    is_definition: Callable[[str], bool] | None = None
    """What can tell it from a setting, where that is not to be guessed."""

    @property
    def is_true(self) -> bool:
        return not self.is_definition or self.is_definition(self.name)


class Symbol:
    """The base of what stands for an object that is not data, such as one of the project's functions."""

    __slots__ = ()
    is_true = True
    """False if it may also be None, or be empty."""

    @property
    def key(self) -> object:
        return self


_NOT_DATA = (Unknown, Outside, Symbol)


class Value(Struct, frozen=True):
    content: Any
    """A tuple, a list or a dict holds values in turn."""
    origin: Origin = Origin.PLAIN

    @property
    def is_known(self) -> bool:
        return not isinstance(self.content, Unknown)

    @property
    def is_data(self) -> bool:
        return not isinstance(self.content, _NOT_DATA)

    @property
    def is_unread(self) -> bool:
        return self.origin is Origin.VERSION and not self.is_known

    @property
    def truth(self) -> bool | None:
        if isinstance(self.content, Unknown):
            return self.content.truth
        if isinstance(self.content, Outside):
            # A name that a release test chose is a function or a class. Any other may be a setting.
            return True if self.origin and self.content.is_true else None
        return None if isinstance(self.content, Symbol) and not self.content.is_true else bool(self.content)

    def is_trusted(self, truth: bool) -> bool:
        """Returns whether it only has this truth with the consent of a version test that cannot be read."""
        return self.is_unread or (isinstance(self.content, Unknown) and truth in self.content.trusted)

    def at_least(self, origin: Origin) -> "Value":
        return self if self.origin >= origin else Value(self.content, origin)


UNKNOWN = Value(Unknown())
UNREAD = Value(Unknown(), Origin.VERSION)
NONE = Value(None)


class Arguments(Struct, frozen=True):
    positional: tuple[Value, ...] = ()
    named: Mapping[str, Value] = {}
    is_spread: bool = False
    """Whether there may be more."""

    @property
    def values(self) -> list[Value]:
        return [*self.positional, *self.named.values()]

    @property
    def key(self) -> object:
        """The same for two calls that are given the same."""
        return tuple(map(_key, self.values)), tuple(self.named), self.is_spread

    def after(self, *first: Value) -> "Arguments":
        return Arguments((*first, *self.positional), self.named, self.is_spread)


def _key(value: Value) -> object:
    content = value.content
    if type(content) in (tuple, list):
        return type(content), value.origin, *map(_key, content)
    if type(content) is dict:
        return value.origin, *content, *map(_key, content.values())
    if not value.is_data:
        return value.origin, content if isinstance(content, Unknown | Outside) else content.key
    return type(content), value.origin, repr(content)


class Cell:
    """A variable's value, which is worked out when it is first needed. Most never are."""

    __slots__ = ("_compute", "_value", "initial", "is_assumed")

    def __init__(
        self, compute: Callable[[], Value], *, is_assumed: bool = False, initial: "Cell | None" = None
    ) -> None:
        self._compute = compute
        self._value: Value | None = None
        self.initial = initial or self
        """A global before any function has set it."""
        self.is_assumed = is_assumed
        """Whether it only holds what a branch's test has shown of a variable."""

    @classmethod
    def of(cls, value: Value) -> "Cell":
        return cls(lambda: value)

    @property
    def value(self) -> Value:
        if self._value is None:
            self._value = UNKNOWN  # for one that is defined by itself
            self._value = self._compute()
        return self._value


def decided(truth: bool | None) -> Value:
    """Returns the outcome of a test of the release. None stands for one that cannot be read."""
    return UNREAD if truth is None else Value(truth, Origin.DECIDED)


def origin_of(values: Iterable[Value]) -> Origin:
    """Returns the highest among the values, and all that they hold."""
    found = Origin.PLAIN
    for value in values:
        found = max(found, value.origin)
        if type(value.content) in (tuple, list):
            found = max(found, origin_of(value.content))
        elif type(value.content) is dict:
            found = max(found, origin_of(value.content.values()))
    return found


def unknown_from(values: Iterable[Value]) -> Value:
    """Returns the result of what cannot be worked out from these values."""
    return UNREAD if origin_of(values) is Origin.VERSION else UNKNOWN


def as_option(value: Value) -> Value:
    """Returns what a global or an attribute holds when it is read. Others may set a switch, or fill a table."""
    is_switch = value.content is None or isinstance(value.content, bool)
    is_empty = type(value.content) in (list, dict) and not value.content
    return UNKNOWN if value.origin is Origin.PLAIN and (is_switch or is_empty) else value


def merged(one: Value, other: Value, *, is_unread: bool = False) -> Value:
    """Returns a value that is either of two. `is_unread` says that an unread version test chooses between them."""
    origin = max(one.origin, other.origin)
    if type(one.content) is type(other.content) and one.content == other.content:
        return Value(one.content, origin)
    if origin is Origin.VERSION and Origin.PLAIN in (one.origin, other.origin):
        # The plain one stands in for a framework that is not installed, as "0.0" does.
        return one if one.origin else other
    if origin is Origin.VERSION or (is_unread and None not in (one.truth, other.truth)):
        return UNREAD
    truth = one.truth if one.truth == other.truth else None
    trusted = frozenset(wanted for wanted in (True, False) if _is_trusted_in_both(one, other, wanted))
    return Value(Unknown(truth, _excluded(one, other) | _excluded(other, one), trusted), origin)


def _is_trusted_in_both(one: Value, other: Value, truth: bool) -> bool:
    able = [value for value in (one, other) if value.truth in (truth, None)]
    return bool(able) and all(value.is_trusted(truth) for value in able)


def _excluded(one: Value, other: Value) -> frozenset[object]:
    """Returns the constants that the first is known not to be, and that the second is not either."""
    if one.is_known:
        return frozenset()
    if other.is_known:
        return frozenset(constant for constant in one.content.excluded if constant != other.content)
    return frozenset(one.content.excluded & other.content.excluded)
