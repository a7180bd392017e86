"""How code that must not print says what it is doing."""

from collections.abc import Callable

Progress = Callable[[str], None]


class Detail(str):
    """How far the work has come. It may change several times a second, so a log gets it only during a long wait."""


class Reason(str):
    """Why a cell gets another attempt."""


class Ended(str):
    """What became of a cell."""


class OfCell(str):
    """Any of those, or a plain message, about one of the cells that are running."""

    cell: str
    text: str


def parts(line: str) -> tuple[str, str]:
    """Returns the cell that a line is about, which is empty if there is none, and what it says."""
    return (line.cell, line.text) if isinstance(line, OfCell) else ("", line)


def of_cell(cell: str, progress: Progress) -> Progress:
    def say(text: str) -> None:
        line = OfCell(f"{cell}: {text}")
        line.cell, line.text = cell, text
        progress(line)

    return say
