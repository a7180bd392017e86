"""Blanks the data in a generated module. Its syntax tree would take hundreds of times the memory of its text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

_STRING = "|".join(
    [rf"{q * 3}[^{q}\\]*(?:(?:\\.|{q}(?!{q * 2}))[^{q}\\]*)*{q * 3}" for q in "\"'"]
    + [rf"{q}[^{q}\\\n]*(?:\\.[^{q}\\\n]*)*{q}" for q in "\"'"]
)
_TOKEN = re.compile(
    rf"(?P<comma>,)|(?P<data>[-+:\s]*(?:\.?\d[\w.]*|[rbuRBU]{{0,2}}(?:{_STRING})|(?:None|True|False)\b|#[^\n]*|[-+:\s]))"
    rf"|(?P<open>[(\[{{])|(?P<close>[)\]}}])|\w*(?:{_STRING})|\w+|.",
    re.DOTALL,
)
_MIN_TEXT = 2**19
_MIN_RUN = 2**11


@dataclass
class _Bracket:
    start: int | None = None
    """Just past the comma at which the current run of literal items starts."""
    end: int = 0
    """Just past the last comma of that run."""
    is_data: bool = True
    """Whether all that it holds so far is literal."""


def without_data(text: str) -> str:
    """Returns the text with spaces for each long run of literal items. All else keeps its line and its column."""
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
    brackets = [_Bracket()]
    for token in _TOKEN.finditer(text):
        kind, inner = token.lastgroup, brackets[-1]
        if kind == "data":
            continue
        if kind == "open":
            brackets.append(_Bracket())
        elif kind == "comma":
            inner.start, inner.end = inner.start or token.end(), token.end()
        elif kind == "close" and len(brackets) > 1:
            yield from _end_run(brackets.pop())
            if not inner.is_data:
                yield from _interrupt(brackets)
        else:
            yield from _interrupt(brackets)


def _interrupt(brackets: list[_Bracket]) -> Iterator[tuple[int, int]]:
    inner = brackets[-1]
    if len(brackets) > 1:
        yield from _end_run(inner)
    inner.start, inner.is_data = None, False


def _end_run(bracket: _Bracket) -> Iterator[tuple[int, int]]:
    if bracket.start and bracket.end - bracket.start > _MIN_RUN:
        yield bracket.start, bracket.end
