"""Operators and functions on plain data. Only those listed here are ever called, and none has an effect."""

import ast
import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from compat.scan.flow.values import (
    UNKNOWN,
    Arguments,
    Origin,
    Outside,
    Symbol,
    Unknown,
    Value,
    origin_of,
    unknown_from,
)

COMPARISONS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_MAX_ITEMS = 200
_WHOLE = (str, int, float, slice, Version, SpecifierSet, re.Pattern, re.Match, Outside, Symbol)
"""What holds no values in turn."""
_METHODS: dict[type, str] = {
    str: "split rsplit partition rpartition strip lstrip rstrip lower upper startswith endswith replace join count "
    "find index isdigit isnumeric isdecimal removeprefix removesuffix __ge__ __gt__ __le__ __lt__",
    tuple: "index count",
    list: "index count copy",
    dict: "get keys values items copy",
    re.Pattern: "match fullmatch search findall split sub",
    re.Match: "group groups groupdict",
    SpecifierSet: "contains",
}
_VERSION_FIELDS = "major minor micro release base_version public local pre dev post is_prerelease is_devrelease"
_BUILD = re.compile(r"\+|cu|rocm|hip|cpu|xpu|git|nv")


class LenientVersion(str):
    """A version's text that compares as a version, with texts, tuples and versions. `torch.__version__` is one."""

    __slots__ = ()
    __hash__ = str.__hash__

    def _compare(self, other: Any, comparison: Callable[[Any, Any], bool]) -> bool:
        text = ".".join(map(str, other)) if isinstance(other, tuple | list) else str(other)
        return comparison(Version(self), Version(text))

    def __eq__(self, other: object) -> bool:
        try:
            return self._compare(other, operator.eq)
        except ValueError:
            return False

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __lt__(self, other: Any) -> bool:
        return self._compare(other, operator.lt)

    def __le__(self, other: Any) -> bool:
        return self._compare(other, operator.le)

    def __gt__(self, other: Any) -> bool:
        return self._compare(other, operator.gt)

    def __ge__(self, other: Any) -> bool:
        return self._compare(other, operator.ge)


@dataclass(frozen=True)
class Method(Symbol):
    """One of those that plain data may be asked for."""

    receiver: Value
    name: str

    @property
    def key(self) -> object:
        return self.name, Arguments((self.receiver,)).key

    def call(self, arguments: Arguments) -> Value:
        return apply(
            lambda own, *rest, **named: getattr(own, self.name)(*rest, **named), arguments.after(self.receiver)
        )


class _NotData(Exception):
    pass


def _data(value: Value) -> Any:
    content = value.content
    if isinstance(content, Unknown):
        raise _NotData
    if type(content) in (tuple, list):
        return type(content)(map(_data, content))
    if type(content) is dict:
        return {key: _data(item) for key, item in content.items()}
    return content


def value_of(data: Any, origin: Origin) -> Value:
    if isinstance(data, bool) or data is None:
        return Value(data, min(origin, Origin.DECIDED))
    if isinstance(data, _WHOLE):
        return Value(data, origin)
    if isinstance(data, dict):
        return Value({key: value_of(item, origin) for key, item in data.items()}, origin)
    found = [value_of(item, origin) for _, item in zip(range(_MAX_ITEMS + 1), data, strict=False)]
    if len(found) > _MAX_ITEMS:
        raise _NotData
    return Value(tuple(found) if isinstance(data, tuple) else found, origin)


def apply(function: Callable[..., Any], arguments: Arguments) -> Value:
    """Returns what one of the listed functions gives, if all its arguments are data."""
    if function is len and len(arguments.positional) == 1 and type(arguments.positional[0].content) in (tuple, list):
        return Value(len(arguments.positional[0].content), arguments.positional[0].origin)
    if arguments.is_spread or not all(value.is_data for value in arguments.values):
        return unknown_from(arguments.values)
    try:
        named = {name: _data(value) for name, value in arguments.named.items()}
        return value_of(function(*map(_data, arguments.positional), **named), origin_of(arguments.values))
    except (_NotData, ArithmeticError, AttributeError, LookupError, TypeError, ValueError, re.error):
        return unknown_from(arguments.values)


def _times(one: Any, other: Any) -> Any:
    numbers = [side for side in (one, other) if isinstance(side, int | float)]
    size = max(map(abs, numbers)) if len(numbers) == 1 else 0
    if size > _MAX_ITEMS or any(abs(number) > 2**64 for number in numbers):
        raise _NotData
    return _small(one * other)


def _modulo(one: Any, other: Any) -> Any:
    if isinstance(one, str):  # a format can ask for any width
        raise _NotData
    return one % other


def _small(data: Any) -> Any:
    if isinstance(data, str) and len(data) > _MAX_ITEMS:
        raise _NotData
    return data


_ARITHMETIC: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: lambda one, other: _small(one + other),
    ast.Sub: operator.sub,
    ast.Mult: _times,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: _modulo,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
}


def binary(kind: ast.operator, left: Value, right: Value) -> Value:
    if type(kind) not in _ARITHMETIC:
        return unknown_from([left, right])
    return apply(_ARITHMETIC[type(kind)], Arguments((left, right)))


def negated(value: Value) -> Value:
    if value.truth is not None:
        return Value(not value.truth, min(value.origin, Origin.DECIDED))
    trusted = frozenset(truth for truth in (True, False) if value.is_trusted(not truth))
    return Value(Unknown(trusted=trusted), value.origin)


def compare(kind: ast.cmpop, left: Value, right: Value) -> Value:
    if isinstance(kind, ast.Is | ast.Eq):
        return _equal(left, right)
    if isinstance(kind, ast.IsNot | ast.NotEq):
        return negated(_equal(left, right))
    if isinstance(kind, ast.In):
        return _contains(right, left)
    if isinstance(kind, ast.NotIn):
        return negated(_contains(right, left))
    return apply(COMPARISONS[type(kind)], Arguments((left, right)))


def _equal(left: Value, right: Value) -> Value:
    if left.is_data and right.is_data:
        return apply(operator.eq, Arguments((left, right)))
    constant, other = (left, right) if left.is_data else (right, left)
    if constant.is_data and not other.is_unread and _surely_differs(other, constant):
        return Value(False, min(max(left.origin, right.origin), Origin.DECIDED))
    return unknown_from([left, right])


def _surely_differs(value: Value, constant: Value) -> bool:
    is_excluded = not value.is_known and any(constant.content == one for one in value.content.excluded)
    return is_excluded or value.truth not in (None, constant.truth)


def _contains(container: Value, item: Value) -> Value:
    if isinstance(container.content, str) and isinstance(item.content, str) and _BUILD.search(item.content):
        return UNKNOWN  # a release has builds for several devices, which its version names
    if type(container.content) is dict:
        container = value_of(list(container.content), container.origin)
    listed = items(container)
    if listed is not None and not item.is_data:
        found = [_equal(item, one) for one in listed]
        if all(one.truth is False for one in found):
            return Value(False, min(origin_of([container, item]), Origin.DECIDED))
    return apply(operator.contains, Arguments((container, item)))


def subscript(container: Value, key: Value) -> Value:
    """Returns the item with its own origin, so that a table with a version in it does not become one."""
    if type(container.content) not in (tuple, list, dict) or not key.is_data:
        return apply(operator.getitem, Arguments((container, key)))
    try:
        found = container.content[_data(key)]
    except (_NotData, LookupError, TypeError, ValueError):
        return unknown_from([key])
    value = found if isinstance(found, Value) else Value(found)
    return value.at_least(min(max(container.origin, key.origin), Origin.DECIDED))


def items(value: Value) -> list[Value] | None:
    """Returns what a loop over it goes through, if that is known."""
    if type(value.content) in (tuple, list):
        return [item.at_least(min(value.origin, Origin.DECIDED)) for item in value.content]
    if isinstance(value.content, str | dict):
        return [value_of(item, value.origin) for item in value.content]
    return None


def lenient(version: Value) -> Value:
    return apply(LenientVersion, Arguments((version,)))


def attribute(value: Value, name: str) -> Value:
    if not value.is_data:
        return unknown_from([value])
    if isinstance(value.content, Version | LenientVersion) and name in _VERSION_FIELDS.split():
        return apply(lambda own: getattr(Version(str(own)), name), Arguments((value,)))
    for kind, names in _METHODS.items():
        if isinstance(value.content, kind) and name in names.split():
            return Value(Method(value, name))
    return unknown_from([value])
