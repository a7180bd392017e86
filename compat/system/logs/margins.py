"""Takes off what a service or a person has put before the lines of a log, such as a time, a name or a quote mark."""

import re
from collections.abc import Sequence

_LABEL = re.compile(
    r"""
      \d*>+[ ]?                                              # a quote mark
    | \[[^\]]{1,200}\](?::?[ ]|:)  |  \([^)]{1,200}\):?[ ]   # anything in brackets
    | [A-Za-z][\w.-]*[ ]+\|[ ]                               # a name before a bar
    | (?:[^\t]{1,200}\t){0,3}\d+[:.-][\d:.,TZ+-]*[ ]         # a date or a time, after any columns
    | \#\d+[ ]  |  \d\d[A-Z][+ ]                             # the number of a step or of a stream
    """,
    re.VERBOSE,
)
"""What is a margin by its form. No compiler and no interpreter begins a message so."""
_STARTS = (
    r'Traceback \(most recent call last\)|File "[^"]+", line \d|CMake Error\b'
    r"|[^\s:]+(?::\d+:\d+|\(\d+\)): (?:fatal )?error"
)
"""What begins a line where it is printed, so that anything before it was added."""
_BEFORE_A_START = re.compile(rf"([^/\\]{{0,200}}?[^\w\s/\\|\u2502] ) *(?:{_STARTS})")
"""A margin of any form. With a slash it may be the start of a path, and a bar alone is the wall of a box."""
_SPACE = "(?: |$)"
_NEAR = 3
"""So many lines on, a margin must come again. The lines between may be another process's."""
_MOST_LAYERS = 10


def without_margins(lines: list[str]) -> list[str]:
    """Returns the lines as they were printed. Margins come off one layer at a time, from the outside."""
    for _ in range(_MOST_LAYERS):
        patterns = _margins([line for line in lines if line.strip()])
        if not patterns:
            break
        margin = re.compile(f"^(?:{'|'.join(sorted(sorted(patterns), key=len, reverse=True))})")
        lines = [margin.sub("", line) for line in lines]
    return lines


def _margins(lines: Sequence[str]) -> set[str]:
    """Returns a pattern for each outermost margin: the start of a line that looks like one, and is repeated."""
    found = set()
    for at, line in enumerate(lines):
        label = _LABEL.match(line)
        if label and label[0] == line:  # an empty line does not show where its margin ends
            continue
        before = _BEFORE_A_START.match(line)
        if label:
            pattern = _like(label[0])
        elif before:
            pattern = _like(before[1])
        else:
            continue
        if pattern in found:
            continue
        # People often paste only the line with the error.
        needs_no_repeat = label and (len(lines) == 1 or before or "error:" in line.lower())
        near = [*lines[max(at - _NEAR, 0) : at], *lines[at + 1 : at + 1 + _NEAR]]
        if needs_no_repeat or any(re.match(pattern, other) for other in near):
            found.add(pattern)
    # If text ever touches a margin, a space after that margin is the line's own.
    return found - {pattern + _SPACE for pattern in found}


def _like(margin: str) -> str:
    """Returns a pattern for the margin with any numbers and any padding, and for the space after it."""
    words = [re.sub(r"\d+", r"\\d+", re.escape(word)) for word in re.split(" +", margin.rstrip(" "))]
    end = _SPACE if margin.endswith(" ") else ""
    return " +".join(words) + end
