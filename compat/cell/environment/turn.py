"""Cells that run side by side take turns at their checks.

Two that used one port or one file could fail each other, or pass on each other's results.
"""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from compat.cell.environment.workspace import Workspace
from compat.system.progress import Detail


@contextlib.contextmanager
def taken(lock: Path, workspace: Workspace) -> Iterator[None]:
    """The wait does not count towards the cell's time limit."""
    import fcntl

    with lock.open("a") as handle:
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            workspace.progress(Detail("waiting for another cell's checks"))
            with workspace.runner.deadline.paused():
                fcntl.flock(handle, fcntl.LOCK_EX)
        yield
