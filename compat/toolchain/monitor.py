"""Shows how a cell's compiles get on, and keeps the wait for other runs out of its time limit."""

import time

from compat.system.process import Deadline
from compat.system.progress import Progress
from compat.toolchain.wrappers import Wrappers

WAITING = "waiting for a job slot that another run holds; this does not count towards `timeout`"
SHOWN_AFTER = 2.0
_EVERY = 60.0


class CompileMonitor:
    """A tick for the commands that may compile."""

    def __init__(
        self, wrappers: Wrappers, jobs: int, deadline: Deadline, progress: Progress, every: float = _EVERY
    ) -> None:
        self._wrappers = wrappers
        self._jobs = jobs
        self._deadline = deadline
        self._progress = progress
        self._every = every
        self._began = self._ticked = self._shown = time.monotonic()
        self._blocked = 0.0
        self._done_before = self._done()

    def __call__(self) -> None:
        now = time.monotonic()
        passed, self._ticked = now - self._ticked, now
        running, waiting = self._wrappers.count()
        # Those that wait for this run's own compiles would wait on an idle machine too.
        held_up = max(min(waiting, self._jobs - running), 0)
        self._deadline.extend(passed * held_up / (running + held_up or 1))
        before = self._blocked
        self._blocked = before + passed if held_up and not running else 0.0
        if before <= SHOWN_AFTER < self._blocked:
            self._progress(WAITING)
        if now - self._shown >= self._every or self._blocked < SHOWN_AFTER < before:
            self._shown = now
            done = self._done() - self._done_before
            if done or running or waiting:
                state = "waiting for a job slot" if self._blocked else f"{running} running"
                self._progress(f"{done} compiles done in {(now - self._began) / 60:.0f} min, {state}")

    def _done(self) -> int:
        return sum(bool(call.sources) and not call.code for call in self._wrappers.calls())
