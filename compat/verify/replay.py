"""A build's compile commands, run with -fsyntax-only on another release's headers. Nothing is installed."""

import io
import re
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from compat.frameworks import Framework
from compat.index import Wheel
from compat.judge.logs import Context, diagnose
from compat.results.model import Diagnosis
from compat.system import cache, process
from compat.system.errors import Unavailable
from compat.system.logs import read_log
from compat.system.progress import Progress
from compat.toolchain import launcher
from compat.toolchain.pace import SHOWN_AFTER, WAITING
from compat.toolchain.wrappers import SYNTAX_ONLY, Call

_WITH_VALUE = ("-o", "-MF", "-MT", "-MQ")
_DROPPED = ("-c", "-MD", "-MMD", "-MP", "-shared")
# Flags that a framework's own build helper sets by release, and that do not decide what compiles.
_INCIDENTAL = re.compile(r"-D(_GLIBCXX_USE_CXX11_ABI|PYBIND11_)|-std=|-[^DU]|[^-]")


@dataclass(frozen=True)
class Limit:
    """What a replay obeys: the job cap, the cell's time limit, and a search that no longer wants its answer."""

    deadline: process.Deadline
    progress: Progress
    stop: threading.Event = field(default_factory=threading.Event)

    def run(self, argv: Sequence[str], cwd: Path, jobs: int) -> process.Captured:
        began, is_shown = time.monotonic(), False

        def waiting() -> None:
            nonlocal is_shown
            if self.stop.is_set():
                raise process.timed_out(argv[0])
            if not is_shown and time.monotonic() - began > SHOWN_AFTER:
                is_shown = True
                self.progress(WAITING)

        with launcher.slot(str(cache.area("locks")), jobs, waiting):
            self.deadline.extend(time.monotonic() - began)
            return process.capture(argv, cwd=cwd, timeout=self.deadline.seconds_left, stop=self.stop)


@dataclass(frozen=True)
class Replay:
    framework: Framework = field(compare=False)
    site: Path
    calls: tuple[Call, ...]
    jobs: int

    @classmethod
    def of(cls, framework: Framework, site: Path, calls: Sequence[Call], jobs: int) -> "Replay | None":
        """Returns the compiles that failed, or all of them if none did.

        Only the host's count, since another release may need another nvcc.
        """
        uses_headers = [
            call
            for call in calls
            if len(call.sources) == 1
            and call.name not in ("nvcc", "hipcc", "cc1", "cc1plus")
            and any(f"{site}/{module}" in word for word in call.command for module in framework.modules)
        ]
        chosen = [call for call in uses_headers if call.code] or uses_headers
        return cls(framework, site, tuple(chosen), jobs) if chosen else None

    @property
    def failed(self) -> bool:
        return any(call.code for call in self.calls)

    @property
    def macros(self) -> dict[str, frozenset[str]]:
        """By source. If these differ between two releases, the build adapts to the release and a replay misleads."""
        return {
            Path(call.sources[0]).name: frozenset(word for word in call.command if not _INCIDENTAL.match(word))
            for call in self.calls
        }

    def run(self, wheels: Sequence[Wheel], limit: Limit) -> Diagnosis | None:
        """Returns the first error, or None if all compiles."""
        errors = self.errors(wheels, limit, first_only=True)
        return (
            diagnose(read_log(io.BytesIO(errors.encode()), "utf_8"), Context((self.framework,), frozenset()))
            if errors
            else None
        )

    def errors(self, wheels: Sequence[Wheel], limit: Limit, *, first_only: bool = False) -> str:
        """Returns the output of the compiles that fail."""
        folders = [wheel.headers() for wheel in wheels]
        text = ""
        for call in self.calls:
            said = self._compile(call, folders, limit)
            # A framework's build helper raises the standard when a release needs it.
            if standard := re.search(r"error: #error .{0,60}(C\+\+\d\d)", said):
                said = self._compile(call, folders, limit, f"-std={standard[1].lower()}")
            if (text := text + said) and first_only:
                break
        for folder in folders:
            text = text.replace(str(folder), str(self.site))
        return text

    def _compile(self, call: Call, folders: Sequence[Path], limit: Limit, *flags: str) -> str:
        argv = [*self._command(call, folders), *SYNTAX_ONLY, "-fdiagnostics-color=never", *flags]
        done = limit.run(argv, Path(call.cwd), self.jobs)
        if done.code not in (0, 1):
            raise Unavailable("killed", f"the compiler ended with {process.describe_exit(done.code)}")
        return (done.err or "error") if done.code else ""

    def _command(self, call: Call, folders: Sequence[Path]) -> Iterator[str]:
        words = iter(call.command)
        for word in words:
            if word in _WITH_VALUE:
                next(words, None)
            elif word not in _DROPPED:
                for module in self.framework.modules:
                    folder = next((f for f in folders if (f / module).is_dir()), folders[0])
                    word = re.sub(
                        rf"{re.escape(str(self.site))}(?=/{module}(/|$))", str(folder).replace("\\", r"\\"), word
                    )
                yield word


def message_of(diagnosis: Diagnosis) -> str:
    """Returns a compiler error without its place, which moves between releases."""
    return diagnosis.error.partition("error: ")[2]
