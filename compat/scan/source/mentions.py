"""What one Python file says, before it is known which of its names are a framework's."""

from enum import IntEnum, auto

import msgspec

from compat.history import queries
from compat.scan.source.guards import ALWAYS, Test

SUPER = "__super__"
"""As an attribute of a class, it stands for what `super()` finds."""
UNTYPED = "?"
"""The start of a name whose receiver is not plain."""
SPREAD = "*"
"""The first argument of a call that spreads some of its arguments."""


class How(IntEnum):
    IMPORT = auto()
    FROM = auto()
    ATTRIBUTE = auto()
    UNBOUND = auto()
    """The use of a variable whose import was allowed to fail."""
    LISTED = auto()
    """A key in the table of a package that imports its submodules lazily."""


class Binding(msgspec.Struct, frozen=True, array_like=True):
    target: str = ""
    """The query that a variable stands for, or "" if that is not plain."""
    guard: Test = ALWAYS
    is_swallowed: bool = False


class Mention(msgspec.Struct, array_like=True, gc=False):
    name: str
    how: How
    in_function: bool
    guard: int
    """An index into the file's `guards`."""
    lines: list[int]


class OwnClass(msgspec.Struct, array_like=True):
    bases: list[str]
    members: dict[str, str]
    """The query that each stands for, where that is plain."""


class FileUses(msgspec.Struct):
    imports: list[Mention] = []
    """Those that a lazy table lists too."""
    mentions: list[Mention] = []
    """The other names whose start is plain."""
    untyped: list[Mention] = []
    guards: list[Test] = []
    aliases: dict[str, Binding] = {}
    """What the file's importers can take from it."""
    flags: dict[str, Test] = {}
    """When its variables, and its functions of no arguments, are true."""
    classes: dict[str, OwnClass] = {}
    stars: list[str] = []
    assigned: set[str] = set()
    """Attributes of other modules that the file sets."""
    tested: set[str] = set()
    """Names that it passes to `hasattr`, or to `getattr` with a default."""
    defined: set[str] = set()
    """Members that it gives to any object, and its methods' keywords as `name(keyword=)`."""
    silenced: set[int] = set()


def split_call(name: str) -> tuple[str, str]:
    """Returns what a mention calls, and its arguments with their brackets."""
    callee, bracket, arguments = name.rpartition("(") if name.endswith(")") else (name, "", "")
    return callee, bracket + arguments


def members_in(name: str) -> list[str]:
    """Returns the steps that a name with no call at its end takes from a value, as opposed to a module or a class."""
    return queries.steps(name if name.startswith(UNTYPED) else name.partition(queries.CALLED)[2])
