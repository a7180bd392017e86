"""Reads Python's and pytest's tracebacks out of a log."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from itertools import pairwise

from compat.results.model import Place

WRAPPER = re.compile(
    r"Error compiling objects|Error building extension|CalledProcessError|CompileError|LinkError|BackendException"
    r"|non-?zero exit|(failed|exited) with (exit |return |error )?(code|status)|(build|configuration) (failed|stopped)"
)
"""What a parent says of a child that failed, which tells nothing new."""
_EXCEPTION = re.compile(r"[\s|\u2502]*(?:E\s+)?((?:\w+\.)*(?:[A-Z]\w*)?(?:Error|Exception))(?::\s*(.*)|$)")
_ANY_EXCEPTION = re.compile(r"((?:\w+\.)*[A-Z]\w*): (.*)")
"""One of any name, as `Unsupported` is. It counts only where Python's own traceback ends."""
_FRAME = re.compile(r'[\s|\u2502]*(?:E\s+)?File "(.+)", line (\d+)(?:, in (\S+))?|(\S+\.py):(\d+):(?: in (\S+)| \w*|)$')
_CHAINED = re.compile(r"direct cause of the following|During handling of the above")
_LONGEST_CHAIN = 20


@dataclass(frozen=True)
class Frame:
    place: Place
    function: str


@dataclass(frozen=True)
class Raised:
    at: int
    """The number of its line in the log."""
    text: str
    frames: tuple[Frame, ...]
    sources: tuple[str, ...]
    """The code that is shown for each frame, or else the lines before the exception."""


def last_chain(lines: list[str]) -> list[Raised]:
    """Returns the exceptions of the last traceback and of those chained to it. An earlier one was survived."""
    chain: list[Raised] = []
    frames: dict[int, Frame] = {}
    is_linked = is_inside = False
    for at, line in enumerate(lines):
        frame = _FRAME.match(line)
        if frame:
            place = Place(frame[1] or frame[4], int(frame[2] or frame[5]))
            frames[at] = Frame(place, frame[3] or frame[6] or "")
        elif line.startswith("Traceback (most recent call last)"):
            is_inside = True
        elif _CHAINED.search(line):
            is_linked = True
        elif _EXCEPTION.match(line) or (is_inside and frames and _ANY_EXCEPTION.match(line)):
            raised = _raised(lines, at, frames)
            is_a_bare_repeat = not frames
            if is_linked or is_a_bare_repeat or WRAPPER.search(raised.text):
                chain = [*chain[-_LONGEST_CHAIN:], raised]
            else:
                chain = [raised]
            frames, is_linked, is_inside = {}, False, False
        elif not line.startswith(" "):
            is_inside = False
    return chain


def every(lines: list[str]) -> list[Raised]:
    """Returns the exception of each traceback, as a test runner prints several."""
    ends = [at + 1 for at, line in enumerate(lines) if _EXCEPTION.match(line)]
    chains = (last_chain(lines[start:end]) for start, end in pairwise([0, *ends]))
    return [raised for chain in chains for raised in chain if raised.frames]


def _raised(lines: list[str], at: int, frames: dict[int, Frame]) -> Raised:
    found = _EXCEPTION.match(lines[at]) or _ANY_EXCEPTION.match(lines[at])
    assert found
    more = []
    if not found[2]:  # its message starts on the next line
        more = lines[at + 1 : at + 4]
    elif lines[at].endswith("expected one of:"):
        more = lines[at + 1 : at + 9]
    elif lines[at].endswith(":"):  # it quotes the error that it stands for
        more = lines[at + 1 : at + 2]
    more = [line for line in more if not line.startswith(("compat: ", "$ "))]
    text = " ".join([f"{found[1]}: {found[2] or ''}".strip(), *map(str.strip, more)]).strip()
    starts = list(frames) or [max(at - 3, -1)]
    shown = (lines[start + 1 : min(end, start + 9)] for start, end in pairwise([*starts, at]))
    return Raised(at, text, tuple(frames.values()), tuple(" ".join(map(str.strip, part)) for part in shown))


def ended_a_process(chain: list[Raised], uncaught: Collection[str]) -> bool:
    # A traceback gives a type's module too, and a syntax error words its place in another way.
    texts = [re.sub(r"^(\w+\.)+", "", raised.text) for raised in chain]
    ends = [re.sub(r" \(.*line \d+\)$", "", text).strip() for text in uncaught]
    return any(_opening(text).startswith(_opening(end)) for text in texts for end in ends)


def _opening(text: str) -> str:
    """Returns the start of a message with single spaces, since a tool that wraps it does not keep them."""
    return " ".join(text.split())[:80]


def without_tracebacks(lines: list[str]) -> list[str]:
    kept = []
    is_inside = False
    for line in lines:
        if line.lstrip().startswith("Traceback (most recent call last)"):
            is_inside = True
        if not is_inside and not _CHAINED.search(line):
            kept.append(line)
        if not line.startswith((" ", "Traceback")) or _EXCEPTION.match(line):
            is_inside = False
    return kept
