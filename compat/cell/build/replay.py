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
from compat.judge.attempt import Output, Step
from compat.system import cache, process
from compat.system.errors import Unavailable
from compat.system.logs import read_log
from compat.system.progress import Progress
from compat.toolchain import launcher
from compat.toolchain.monitor import SHOWN_AFTER, WAITING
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
        began = time.monotonic()
        is_shown = False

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
        """Returns the compiles against the framework that failed, or all of them if none did.

        Only the host's count, since another release may need another nvcc.
        """
        folders = [f"{site}/{module}" for module in framework.modules]
        on_host = [call for call in calls if call.name not in ("nvcc", "hipcc", "cc1", "cc1plus")]
        single = [call for call in on_host if len(call.sources) == 1]
        uses_headers = [call for call in single if any(folder in word for word in call.command for folder in folders)]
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

    def first_failure(self, wheels: Sequence[Wheel], limit: Limit) -> Output | None:
        said = next(self.errors(wheels, limit), None)
        if not said:
            return None
        return Output(Step.BUILD, tuple(read_log(io.BytesIO(said.encode()), "utf_8")))

    def errors(self, wheels: Sequence[Wheel], limit: Limit) -> Iterator[str]:
        """Yields the output of each compile that fails on these wheels' headers."""
        folders = [wheel.headers() for wheel in wheels]
        for call in self.calls:
            done = self._compile(call, folders, limit)
            # A framework's build helper raises the standard when a release needs it.
            standard = re.search(r"error: #error .{0,60}(C\+\+\d\d)", done.err)
            if standard:
                done = self._compile(call, folders, limit, f"-std={standard[1].lower()}")
            if not done.code:
                continue
            said = done.err or "error"
            for folder in folders:
                said = said.replace(str(folder), str(self.site))
            yield said

    def _compile(self, call: Call, folders: Sequence[Path], limit: Limit, *flags: str) -> process.Captured:
        argv = [*self._command(call, folders), *SYNTAX_ONLY, "-fdiagnostics-color=never", *flags]
        done = limit.run(argv, Path(call.cwd), self.jobs)
        if done.code not in (0, 1):
            raise Unavailable("killed", f"the compiler ended with {process.describe_exit(done.code)}")
        return done

    def _command(self, call: Call, folders: Sequence[Path]) -> Iterator[str]:
        words = iter(call.command)
        for word in words:
            if word in _WITH_VALUE:
                next(words, None)
            elif word not in _DROPPED:
                yield self._redirected(word, folders)

    def _redirected(self, word: str, folders: Sequence[Path]) -> str:
        for module in self.framework.modules:
            folder = next((one for one in folders if (one / module).is_dir()), folders[0])
            installed = rf"{re.escape(str(self.site))}(?=/{module}(/|$))"
            word = re.sub(installed, str(folder).replace("\\", r"\\"), word)
        return word
