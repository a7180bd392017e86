"""When a cell's checks may run, while other cells of the same run do."""

import contextlib
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from compat.cell.environment.workspace import Workspace


@dataclass(frozen=True)
class Turn:
    lock: Path
    is_shared: bool
    """True for a cell's first attempt. The checks of an experiment run by themselves."""

    @contextlib.contextmanager
    def taken(self, workspace: Workspace, *, alone: bool) -> Iterator[None]:
        """The wait does not count towards the cell's time limit."""
        import fcntl

        kind = fcntl.LOCK_SH if self.is_shared and not alone else fcntl.LOCK_EX
        with self.lock.open("a") as handle:
            try:
                fcntl.flock(handle, kind | fcntl.LOCK_NB)
            except BlockingIOError:
                workspace.progress("waiting for another cell's checks to end")
                began = time.monotonic()
                fcntl.flock(handle, kind)
                workspace.runner.deadline.extend(time.monotonic() - began)
            yield
