"""Blanks the rows of a generated table. Its syntax tree would take hundreds of times the memory of its text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

STRING = "|".join(
    [rf"{q * 3}[^{q}\\]*(?:(?:\\.|{q}(?!{q * 2}))[^{q}\\]*)*{q * 3}" for q in "\"'"]
    + [rf"{q}[^{q}\\\n]*(?:\\.[^{q}\\\n]*)*{q}?" for q in "\"'"]
)
_LITERAL = rf"\s+|\.?\d[\w.]*|[rbuRBU]{{0,2}}(?:{STRING})|#[^\n]*"
_TOKEN = re.compile(rf"(?:{_LITERAL}){{0,50}}(\w*(?:{STRING})|\w+|.|\Z)", re.DOTALL)
"""A token, after the literals before it."""
_TAKE_NAMES = ("getattr", "import_module")
"""The texts that these are given say what is used, so a row with one is like no other."""
_MIN_TEXT = 2**19
_MIN_RUN = 2**11


@dataclass
class _Bracket:
    row: list[object] = field(default_factory=list)
    """The current item so far, without its literals."""
    seen: set[tuple[object, ...]] = field(default_factory=set)
    start: int = 0
    end: int = 0
    """These two hold the current run of items that are like an earlier one, each with its comma."""

    def end_run(self) -> Iterator[tuple[int, int]]:
        if self.end - self.start > _MIN_RUN:
            yield self.start, self.end


def without_data(text: str) -> str:
    """Returns the text with spaces for items that differ from an earlier one only in their literals.

    All else keeps its line and its column. A text of ordinary size stays as it is.
    """
    if len(text) < _MIN_TEXT:
        return text
    parts, done = [], 0
    for start, end in sorted(_runs(text)):
        if start >= done:
            blanks = (" " * len(line.encode(errors="replace")) for line in text[start:end].split("\n"))
            parts += [text[done:start], "\n".join(blanks)]
            done = end
    return "".join([*parts, text[done:]])


def _runs(text: str) -> Iterator[tuple[int, int]]:
    brackets: list[_Bracket] = []
    for found in _TOKEN.finditer(text):
        token = found[1]
        if token in ("(", "[", "{"):
            brackets.append(_Bracket())
        elif not brackets:
            continue
        elif token == ",":
            inner = brackets[-1]
            row, inner.row = tuple(inner.row), []
            if row not in inner.seen:
                yield from inner.end_run()
                inner.seen.add(row)
                inner.start = found.end()
            inner.end = found.end()
        elif token in (")", "]", "}"):
            inner = brackets.pop()
            yield from inner.end_run()
            if brackets:
                brackets[-1].row.append((token, frozenset([*inner.seen, tuple(inner.row)])))
        else:
            brackets[-1].row.append(found.start() if token in _TAKE_NAMES else token)
