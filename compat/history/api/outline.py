"""The statements of a module, with its functions and classes left as text. Few of those are ever asked about."""

import ast
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from compat.system.textfile import syntax_tree

_STRING = "|".join(
    [rf"{q * 3}[^{q}\\]*(?:(?:\\.|{q}(?!{q * 2}))[^{q}\\]*)*{q * 3}" for q in "\"'"]
    + [rf"{q}[^{q}\\\n]*(?:\\.[^{q}\\\n]*)*{q}?" for q in "\"'"]
)
_BLOCK = re.compile(rf"""(?:[^"'#\n\\]+|\n(?=[\s#)\]}}])|{_STRING}|#[^\n]*|\\.?)*\n?""", re.DOTALL)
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


def _split(text: str) -> Iterator[Statement]:
    start = end = 0  # of the statements since the last definition; decorators may follow them
    for block in _BLOCK.finditer(text):
        if head := _HEAD.match(text, block.start()):
            yield from _parsed(text[start:end]) if start < end else ()
            yield Definition(head[2], bool(head[1]), text[end : block.end()])
            start = block.end()
        if not text.startswith("@", block.start()):
            end = block.end()
    yield from _parsed(text[start:])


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
