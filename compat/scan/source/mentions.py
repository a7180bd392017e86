"""What one Python file says, before it is known which of its names are a framework's."""

import ast
from enum import IntEnum, auto

import msgspec

from compat.history import queries

SUPER = "__super__"
"""As an attribute of a class, it stands for what `super()` finds."""
UNTYPED = "?"
"""The start of a name whose receiver is not plain."""
SPREAD = "*"
"""The first argument of a call that spreads some of its arguments."""
Point = tuple[int, int]
"""A line from 1, and a byte in it from 0, as in a syntax tree."""


class How(IntEnum):
    IMPORT = auto()
    FROM = auto()
    ATTRIBUTE = auto()
    UNBOUND = auto()
    """The use of a variable whose import may not have run."""
    CHOSEN = auto()
    """The use of a variable that stands for one of several things, as an import with a fallback does."""
    LISTED = auto()
    """A key in the table of a package that imports its submodules lazily."""


class Site(msgspec.Struct, frozen=True, array_like=True, gc=False):
    line: int
    column: int
    """These two say where the name, the member or the keyword is written."""
    start_line: int
    start_column: int
    """These two say where the expression that needs it starts."""

    @classmethod
    def of(cls, node: ast.expr | ast.stmt | ast.alias) -> "Site":
        return cls(node.lineno, node.col_offset, node.lineno, node.col_offset)

    @property
    def point(self) -> Point:
        return self.line, self.column

    @property
    def start(self) -> Point:
        return self.start_line, self.start_column


class Binding(msgspec.Struct, frozen=True, array_like=True, gc=False):
    target: str = ""
    """The query that a variable stands for, or "" if that is not plain."""
    may_be_unbound: bool = False


class Mention(msgspec.Struct, array_like=True, gc=False):
    name: str
    how: How
    in_function: bool
    written: int
    """How many of the name's last steps stand at the sites. The others were taken where a variable was bound."""
    sites: list[Site]


class Looped(msgspec.Struct, array_like=True, gc=False):
    """A `getattr` of each text in a constant."""

    receiver: str
    constant: str
    in_function: bool
    site: Site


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
    looped: list[Looped] = []
    aliases: dict[str, Binding] = {}
    """What the file's importers can take from it."""
    choices: dict[str, list[str]] = {}
    """What each variable that is bound in several ways may stand for, where that is plain."""
    texts: dict[str, list[str]] = {}
    """Its constants that list texts."""
    returns: dict[str, str] = {}
    """What each function, or method as `Class.name`, is annotated to return."""
    classes: dict[str, OwnClass] = {}
    stars: list[str] = []
    always_imports: set[str] = set()
    """The names that it imports outside every block."""
    assigned: set[str] = set()
    """Attributes of other modules that the file sets when it is imported."""
    patches: dict[str, set[str]] = {}
    """Those that each of its functions sets, itself or through another."""
    called_at_import: set[str] = set()
    """The last names of what it calls outside functions."""
    tested: set[str] = set()
    """Members that it passes to `hasattr`, or to `getattr` with a default."""
    defined: set[str] = set()
    """Members that it gives to any object, and its methods' keywords as `name(keyword=)`."""
    set_on_others: set[str] = set()
    """Attributes that it sets on anything but `self`."""
    names: str = ""
    """Every name at its top level, each between spaces."""
    attributes: str = ""
    """Every attribute that it reads, each between spaces."""
    silenced: set[int] = set()


def split_call(name: str) -> tuple[str, str]:
    """Returns what a mention calls, and its arguments with their brackets."""
    callee, bracket, arguments = name.rpartition("(") if name.endswith(")") else (name, "", "")
    return callee, bracket + arguments


def members_in(name: str) -> list[str]:
    """Returns the steps that a name with no call at its end takes from a value, as opposed to a module or a class."""
    return queries.steps(name if name.startswith(UNTYPED) else name.partition(queries.CALLED)[2])
