"""What a release is asked, and what it answers.

A query is text in one of these forms:

    torch.nn.RMSNorm             a dotted name
    jax.config.import.config     `from jax.config import config`, for which an attribute `jax.config` is not enough
    torch.nn.Linear().compile    a member of what a call returns
    torch.load(mmap=)            a keyword of a call
    torch.load(_, _, mmap=_)     a whole call, for the number of its arguments
    torch.any(dim=[])            a tuple or a list for a keyword; `torch.any(_, [])` has one in the second place
    c10/core/SymInt.h            a header
    at::Tensor::const_data_ptr   a C++ name; a macro is written ::TORCH_CHECK
    -std=c++14                   a standard of C++ that the headers accept
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from compat.results.model import Word

CALLED = "()"
IMPORT = "import"
"""The step after a name that has to be a module. As a keyword, it is nothing else's name."""
INDEXED = "__getitem__"
SEQUENCE = "[]"
STANDARD = "-std=c++"
_STEP = re.compile(r"\w+|\(\)")


class Presence(Word):
    PRESENT = "present"
    PERHAPS = "perhaps"
    ABSENT = "absent"


@dataclass(frozen=True)
class Answer:
    presence: Presence
    name: str = ""
    """If absent, the shortest start of the query that is. If present, what the manual of the framework calls it."""
    stubbed: str = ""
    """The name or call, if the answer rests on a hand-written stub. Those lag behind the native code."""
    may_be_native: bool = False
    """Whether native code may supply what is absent, even if another release defines it in Python."""


PERHAPS = Answer(Presence.PERHAPS)


@dataclass(frozen=True)
class Call:
    keywords: tuple[str, ...]
    positional: int | None = None
    """None if only the keyword is asked about."""
    is_about_sequence: bool = False
    """Whether it only asks if its last argument may be a tuple or a list."""

    @classmethod
    def of(cls, arguments: str) -> "Call":
        if arguments.endswith("="):
            return cls((arguments[:-1],))
        if arguments.endswith(f"={SEQUENCE}"):
            return cls((arguments.partition("=")[0],), is_about_sequence=True)
        if arguments.endswith(SEQUENCE):
            return cls((), arguments.count("_") + 1, is_about_sequence=True)
        given = arguments.split(", ")
        return cls(tuple(one[:-2] for one in given if "=" in one), given.count("_"))

    def __str__(self) -> str:
        if self.positional is None:
            return f"({self.keywords[0]}={SEQUENCE if self.is_about_sequence else ''})"
        if self.is_about_sequence:
            return f"({'_, ' * (self.positional - 1)}{SEQUENCE})"
        return f"({', '.join(['_'] * self.positional + [f'{keyword}=_' for keyword in self.keywords])})"


def parse(query: str) -> tuple[list[str], Call | None]:
    """Returns the steps of a query about Python, each a name or CALLED, and the call that ends it."""
    if not query.endswith(")"):
        return steps(query), None
    head, _, arguments = query[:-1].rpartition("(")
    return steps(head), Call.of(arguments)


def steps(name: str) -> list[str]:
    """Returns those of a name that ends in no call."""
    return _STEP.findall(name)


def join(parts: Sequence[str]) -> str:
    return ".".join(parts).replace(f".{CALLED}", CALLED)


def is_header(query: str) -> bool:
    return "/" in query


def is_cxx(query: str) -> bool:
    return "::" in query or query.startswith(STANDARD)


def is_python(query: str) -> bool:
    return not (is_header(query) or is_cxx(query))


def is_import(query: str) -> bool:
    return IMPORT in query.split(".")


def is_dotted(query: str) -> bool:
    return not re.search("[(/:]", query)


def is_dotted_or_header(query: str) -> bool:
    return is_dotted(query) or is_header(query)
