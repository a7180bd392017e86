"""The condition under which a use runs, kept as a formula so that each release can be put into it."""

# Python 3.10 leaves a quoted name inside `tuple[...]` a string, which msgspec cannot decode to.
from __future__ import annotations

import operator
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from enum import IntEnum, auto

import msgspec
from packaging.version import Version

_COMPARISONS = {
    ">=": operator.ge,
    ">": operator.gt,
    "<=": operator.le,
    "<": operator.lt,
    "==": operator.eq,
    "!=": operator.ne,
}


class Op(IntEnum):
    ALWAYS = auto()
    NEVER = auto()
    FREE = auto()
    """Up to the user or the data, so it comes out either way on any release."""
    OPAQUE = auto()
    """It may test the release in a way that cannot be read, so it guards."""
    NOT = auto()
    AND = auto()
    OR = auto()
    HAS = auto()
    """The name in `text` exists."""
    VERSION = auto()
    """As in `torch >= 2.4`."""
    UNCAUGHT = auto()
    """The use's exception is none of those in `text`."""
    FLAG = auto()
    """The project's flag or function in `text`, or else the one part."""


class Test(msgspec.Struct, frozen=True, array_like=True, cache_hash=True):
    op: Op
    text: str = ""
    parts: tuple[Test, ...] = ()

    def contains(self, op: Op) -> bool:
        return self.op is op or any(part.contains(op) for part in self.parts)


ALWAYS, NEVER, FREE, OPAQUE = Test(Op.ALWAYS), Test(Op.NEVER), Test(Op.FREE), Test(Op.OPAQUE)
_OPPOSITES = {ALWAYS: NEVER, NEVER: ALWAYS, FREE: FREE, OPAQUE: OPAQUE}


def negated(test: Test) -> Test:
    return test.parts[0] if test.op is Op.NOT else _OPPOSITES.get(test) or Test(Op.NOT, "", (test,))


def all_of(*tests: Test) -> Test:
    return _joined(Op.AND, tests, ALWAYS, NEVER)


def any_of(*tests: Test) -> Test:
    return _joined(Op.OR, tests, NEVER, ALWAYS)


def _joined(op: Op, tests: Iterable[Test], neutral: Test, deciding: Test) -> Test:
    parts: dict[Test, None] = {}
    for test in tests:
        if test.op is op:
            parts.update(dict.fromkeys(test.parts))
        elif test.op is deciding.op:
            return deciding
        elif test.op is not neutral.op:
            parts[test] = None
    return Test(op, "", tuple(parts)) if len(parts) > 1 else next(iter(parts), neutral)


@dataclass(frozen=True)
class Facts:
    """What is known of one release. The defaults know nothing."""

    has: Callable[[str, bool], bool] = lambda name, wanted: False
    """Whether the name plainly exists, or plainly does not if `wanted` is False."""
    release: Callable[[str], Version | None] = lambda name: None
    """That of a framework, by any of its spellings."""
    raised: Collection[str] | None = None
    """The exception classes that would catch the failure of the use."""


def can(test: Test, facts: Facts, wanted: bool = True) -> bool:
    """Returns whether the test surely can come out as wanted."""
    match test.op:
        case Op.ALWAYS | Op.NEVER:
            return wanted == (test.op is Op.ALWAYS)
        case Op.NOT:
            return can(test.parts[0], facts, not wanted)
        case Op.AND | Op.OR:
            combined = all if wanted == (test.op is Op.AND) else any
            return combined(can(part, facts, wanted) for part in test.parts)
        case Op.HAS:
            return facts.has(test.text, wanted)
        case Op.VERSION:
            return _compared(test.text, facts) is wanted
        case Op.UNCAUGHT:
            return wanted and facts.raised is not None and set(test.text.split()).isdisjoint(facts.raised)
    return test.op is Op.FREE


def is_sure(test: Test) -> bool:
    """Returns whether the test keeps no release out."""
    return test is ALWAYS or can(test, Facts())


def _compared(text: str, facts: Facts) -> bool | None:
    name, comparison, number = text.split()
    release, bound = facts.release(name), Version(number)
    if release is None:
        return None
    # Whether 2.4.1 is above 2.4 depends on how many of its parts the project keeps.
    is_on_the_edge = release.release[: len(bound.release)] == bound.release and not bound.is_prerelease
    return None if is_on_the_edge and comparison not in (">=", "<") else _COMPARISONS[comparison](release, bound)
