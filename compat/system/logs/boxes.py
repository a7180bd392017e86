"""Takes text out of the boxes that rich, typer and the like draw around errors and tracebacks."""

import re
from collections.abc import Iterator, Sequence

_BORDER = re.compile(r"\s*(?:[\u256d\u250c\u250f\u2554\u2570\u2514\u2517\u255a][\u2500\u2501\u2550]|\+-.*-\+$)")
_WALLS = "\u2502\u2503\u2551"
_FRAME = re.compile(r"(\S+\.py):(\d+) in (\S+)$")
_SOURCE = re.compile(r"\s*(?P<is_marked>[\u2771>])?\s*\d+ [\u2502| ]*(?P<code>.*)")


def unboxed(lines: Sequence[str]) -> Iterator[str]:
    """Yields the lines as they would be with no box: wrapped ones joined, and a traceback in Python's own form."""
    rows: list[str] = []
    is_after_border = is_traceback = False
    held = ""
    for line in lines:
        bare = line.strip()
        if len(bare) > 3 and bare[0] == bare[-1] and bare[0] in _WALLS + ("|" if is_after_border else ""):
            rows.append(bare[2:-2])
            continue
        if rows:
            yield from _as_traceback(_joined(rows)) if is_traceback else _joined(rows)
        if _BORDER.match(line) and bare[-1] in "\u256e\u2510\u2513\u2557\u256f\u2518\u251b\u255d+":
            is_traceback = is_traceback if rows else "Traceback" in line
            is_after_border = True
        elif is_traceback and line.endswith(" ") and bare:  # the exception under the box is wrapped too
            held += line
        else:
            yield held + line
            held, is_after_border, is_traceback = "", False, False
        rows = []
    yield from [*_joined(rows), *filter(None, [held])]


def _joined(rows: Sequence[str]) -> list[str]:
    parts: list[list[str]] = []
    last = ""
    for row in rows:
        text = row.rstrip()
        first_word = text.partition(" ")[0]
        if last and first_word and first_word != "\u2771" and len(last) + 1 + len(first_word) > len(row):
            is_cut_word = len(last) >= len(row) and " " not in last
            parts[-1].append(text if is_cut_word else f" {text}")
        else:
            parts.append([text])
        last = text
    return ["".join(pieces) for pieces in parts]


def _as_traceback(lines: Sequence[str]) -> Iterator[str]:
    yield "Traceback (most recent call last):"
    for line in lines:
        if frame := _FRAME.match(line):
            yield f'  File "{frame[1]}", line {frame[2]}, in {frame[3]}'
        elif (source := _SOURCE.match(line)) and source["is_marked"]:
            yield f"    {source['code']}"
