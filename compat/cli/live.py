"""Progress in a terminal: a row for each cell, and beneath it the reason for its present attempt."""

import contextlib
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field

from rich.console import Console
from rich.live import Live
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from compat.report import words
from compat.results.model import Verdict
from compat.system.progress import Ended, Progress, Reason, parts
from compat.system.redact import mask_own

_MOST_ENDED = 8


@dataclass
class _Row:
    began: float = field(default_factory=time.monotonic)
    ended: float | None = None
    step: str = ""
    reason: str = ""


class _Board:
    def __init__(self) -> None:
        self._rows: dict[str, _Row] = {}
        self._lock = threading.Lock()
        self._spinner = Spinner("dots")

    def say(self, line: str) -> None:
        cell, text = parts(line)
        shown = " ".join(words.printable(mask_own(text)).split())
        with self._lock:
            self._rows.pop("", None)
            if cell not in self._rows or self._rows[cell].ended:
                self._rows[cell] = _Row()
            row = self._rows[cell]
            if isinstance(text, Reason):
                row.reason, row.step = shown, ""
            else:
                row.step = shown
            if isinstance(text, Ended):
                row.ended, row.reason = time.monotonic(), ""

    def __rich__(self) -> Table:
        table = Table.grid(padding=(0, 1), expand=True)
        table.add_column(width=1)
        table.add_column(ratio=1, no_wrap=True, overflow="ellipsis")
        table.add_column(justify="right", no_wrap=True)
        with self._lock:
            hidden = [cell for cell, row in self._rows.items() if row.ended][:-_MOST_ENDED]
            for cell, row in self._rows.items():
                if cell not in hidden:
                    self._add(table, cell, row)
        return table

    def _add(self, table: Table, cell: str, row: _Row) -> None:
        minutes, seconds = divmod(int((row.ended or time.monotonic()) - row.began), 60)
        mark = Text(words.MARKS[Verdict(row.step)] if row.step in list(Verdict) else " ")
        title = Text.assemble((f"{cell}  " if cell else "", "bold"), row.step)
        table.add_row(mark if row.ended else self._spinner, title, f"{minutes}:{seconds:02}")
        if row.reason:
            table.add_row("", Text(f"  {row.reason}", "dim"), "")


@contextlib.contextmanager
def rows() -> Iterator[Progress]:
    board = _Board()
    with Live(board, console=Console(stderr=True), transient=True, refresh_per_second=8):
        yield board.say
