"""When a cell's checks may run, while other cells of the same run do."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from compat.cell.environment.workspace import Workspace
from compat.system.progress import Detail
from compat.toolchain import gpus


@dataclass(frozen=True)
class Turn:
    lock: Path
    is_shared: bool
    """True for a cell's first attempt. The checks of an experiment run by themselves."""

    @contextlib.contextmanager
    def taken(self, workspace: Workspace) -> Iterator[None]:
        """The wait does not count towards the cell's time limit."""
        import fcntl

        uses_gpu = any(check.needs_gpu for check in workspace.cell.settings.checks) and gpus.present()
        kind = fcntl.LOCK_SH if self.is_shared and not uses_gpu else fcntl.LOCK_EX
        with self.lock.open("a") as handle:
            try:
                fcntl.flock(handle, kind | fcntl.LOCK_NB)
            except BlockingIOError:
                workspace.progress(Detail("waiting for another cell's checks"))
                with workspace.runner.deadline.paused():
                    fcntl.flock(handle, kind)
            yield
