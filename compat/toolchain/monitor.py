"""Shows how a cell's compiles get on, and keeps the wait for other runs out of its time limit."""

import time

from compat.system.process import Deadline
from compat.system.progress import Detail, Progress
from compat.toolchain.wrappers import Wrappers

WAITING = "waiting for a job slot that another run holds; this does not count towards `timeout`"
SHOWN_AFTER = 2.0


class CompileMonitor:
    """A tick for the commands that may compile."""

    def __init__(self, wrappers: Wrappers, jobs: int, deadline: Deadline, progress: Progress) -> None:
        self._wrappers = wrappers
        self._jobs = jobs
        self._deadline = deadline
        self._progress = progress
        self._ticked = time.monotonic()
        self._shown = wrappers.count_ended(), 0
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
        counts = self._wrappers.count_ended(), running
        if counts != self._shown and not self._blocked:
            self._shown = counts
            self._progress(Detail(f"sources: {self._done() - self._done_before} done, {running} compiling"))

    def _done(self) -> int:
        return sum(bool(call.sources) and not call.code for call in self._wrappers.calls())
