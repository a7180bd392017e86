"""What the lines of inside/pytest_plugin.py say of one run of a check."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import IO

from compat.system.progress import Detail, Progress

_PYTEST_ITSELF_FAILED = {"3", "4"}


@dataclass(frozen=True)
class Line:
    name: str
    """A test, or what collects tests."""
    event: str
    text: str


@dataclass(frozen=True)
class Suite:
    lines: Sequence[Line]

    def _named(self, *events: str) -> dict[str, str]:
        return {line.name: line.text for line in self.lines if line.event in events}

    def _count(self, event: str) -> int:
        return sum(line.event == event for line in self.lines)

    @cached_property
    def failed(self) -> dict[str, str]:
        """Each with its traceback. A test can pass and then fail in its teardown."""
        return self._named("failed")

    @cached_property
    def started(self) -> list[str]:
        return list(self._named("started"))

    @cached_property
    def cut_short(self) -> list[str]:
        """The tests that never ended, or the file that was being collected when the process did."""
        over = self._named("ended", "failed")
        next_events = [*(line.event for line in self.lines[1:]), "loaded"]
        last = [line for line, following in zip(self.lines, next_events, strict=False) if following == "loaded"]
        collecting = [line.name for line in last if line.event == "collecting"]
        return [name for name in self.started if name not in over] + collecting

    @cached_property
    def passed(self) -> set[str]:
        return self._named("passed").keys() - self.failed.keys() - set(self.cut_short)

    @property
    def collected(self) -> set[str]:
        return self._named("collected").keys() - self.failed.keys()

    @property
    def skipped(self) -> set[str]:
        return self._named("skipped").keys() - self.failed.keys() - self.passed

    @property
    def is_finished(self) -> bool:
        return self._count("finished") >= self._count("loaded")

    @property
    def has_tool_failed(self) -> bool:
        """Whether pytest refused its arguments, or broke by itself."""
        statuses = {line.text for line in self.lines if line.event == "finished"}
        has_not_begun = self._count("begun") < self._count("loaded") and not self.cut_short
        return has_not_begun or bool(statuses & _PYTEST_ITSELF_FAILED)


@dataclass
class Tally:
    """Counts the tests while those lines are being written."""

    steps: IO[bytes]
    progress: Progress
    done: int = 0
    failed: int = 0

    def tell(self) -> None:
        new = self.steps.read()
        self.done += new.count(b'"event": "ended"')
        self.failed += new.count(b'"event": "failed"')
        if new and self.done:
            self.progress(Detail(f"{self.done} tests done, {self.failed} failed"))
