"""Goes from a place in a file's text to the nodes that hold it, and back."""

import ast
import re
from collections.abc import Iterable, Iterator

from compat.scan.dead.guard import Span
from compat.scan.flow import Project
from compat.scan.flow.syntax import Syntax

Path = list[ast.AST]
"""The nodes that hold a place, from the module down."""


def paths_at(project: Project, file: str, offsets: Iterable[int], lines: range | None = None) -> Iterator[Path]:
    """Yields the nodes around each byte of a file's text in UTF-8, or around those on some lines."""
    syntax = project.syntax(file)
    content = utf8(syntax)
    line, counted = 1, 0
    for offset in sorted(offsets):
        start = content.rfind(b"\n", 0, offset) + 1
        line += content.count(b"\n", counted, start)
        counted = start
        if lines is None or line in lines:
            yield syntax.path_to((line, offset - start))


def word_in(content: bytes, word: str) -> Iterator[re.Match[bytes]]:
    # A pattern that starts with its text, not with a boundary, is sought many times faster.
    spelt = re.escape(word.encode())
    return re.finditer(rb"%s(?!\w)(?<!\w%s)" % (spelt, spelt), content)


def utf8(syntax: Syntax) -> bytes:
    return syntax.text.text.encode(errors="replace")


def span_of(syntax: Syntax, node: ast.AST) -> Span:
    """Returns where a node stands, in characters."""
    column = syntax.text.characters_before
    place = vars(node)
    line, end_line = place["lineno"], place["end_lineno"]
    return Span(line, column(line, place["col_offset"]), end_line, column(end_line, place["end_col_offset"]))


def code_of(syntax: Syntax, span: Span) -> str:
    """Returns the text in a span, on one line."""
    starts = syntax.text.line_starts
    text = syntax.text.text[starts[span.line - 1] + span.column : starts[span.end_line - 1] + span.end_column]
    return " ".join(text.split())
