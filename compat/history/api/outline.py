"""The statements of a module, with its functions and classes left as text. Few of those are ever asked about."""

import ast
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from compat.system.tables import STRING
from compat.system.textfile import syntax_tree

_BLOCK = re.compile(rf"""(?:[^"'#\n\\]+|\n(?=[\s#)\]}}])|{STRING}|#[^\n]*|\\.?)*\n?""", re.DOTALL)
"""A line that is not indented, and those below it that are, or that are inside a string."""
_HEAD = re.compile(r"(?:(class)|(?:async +)?def) +(\w+)")
BLOCKS = ("body", "orelse", "handlers", "finalbody", "cases")
"""The fields of a statement that hold others."""
Function = ast.FunctionDef | ast.AsyncFunctionDef


class Definition(NamedTuple):
    name: str
    is_class: bool
    text: str
    """With its decorators."""

    def parse(self) -> tuple[ast.stmt | None, list[str]]:
        """Returns its node, or None if this Python cannot parse it, and the lines that the node counts in."""
        is_indented = self.text[:1].isspace()
        text = f"if 1:\n{self.text}" if is_indented else self.text
        try:
            node = syntax_tree(text).body[0]
        except (SyntaxError, ValueError, RecursionError):
            return None, []
        return node.body[0] if isinstance(node, ast.If) else node, text.split("\n")


Statement = ast.AST | Definition


def statements(text: str) -> list[Statement]:
    """Raises what `syntax_tree` does."""
    try:
        return list(_split(text))
    except SyntaxError:  # a line inside brackets need not be indented
        return _parsed(text)


class Span(NamedTuple):
    """Where a function or a class stands at the top of a module, with its decorators."""

    start: int
    end: int
    name: str
    is_class: bool


def spans(text: str) -> Iterator[Span]:
    """One of them is cut short if a line inside brackets is not indented. The text after it then does not parse."""
    start = 0
    for block in _BLOCK.finditer(text):
        if head := _HEAD.match(text, block.start()):
            yield Span(start, block.end(), head[2], is_class=bool(head[1]))
        if not text.startswith("@", block.start()):
            start = block.end()


def _split(text: str) -> Iterator[Statement]:
    done = 0
    for span in spans(text):
        yield from _parsed(text[done : span.start]) if done < span.start else ()
        yield Definition(span.name, span.is_class, text[span.start : span.end])
        done = span.end
    yield from _parsed(text[done:])


def _parsed(text: str) -> list[Statement]:
    return _as_text(syntax_tree(text).body, text.split("\n"))


def _as_text(body: Sequence[ast.AST], lines: Sequence[str]) -> list[Statement]:
    """Returns the statements with a Definition for each function and class, those under `if` and `try` too."""
    found: list[Statement] = []
    for node in body:
        if isinstance(node, Function | ast.ClassDef):
            start = min(one.lineno for one in (node, *node.decorator_list))
            found.append(
                Definition(node.name, isinstance(node, ast.ClassDef), "\n".join(lines[start - 1 : node.end_lineno]))
            )
            continue
        for part in BLOCKS:
            if hasattr(node, part):
                setattr(node, part, _as_text(getattr(node, part), lines))
        found.append(node)
    return found
