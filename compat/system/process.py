"""The one gateway for subprocesses. Nothing that it starts outlives the call, or compat itself."""

import contextlib
import copy
import os
import selectors
import shlex
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from compat.system.errors import Unavailable
from compat.system.redact import mask_bytes

Argv = Sequence[str | Path]
Tick = Callable[[], None]

OWNER = "COMPAT_WORKSPACE"
"""Marks every process of a cell, so that one which left its process group can still be found."""
CANNOT_START = 127
_TICK = 0.2
_CHUNK = 2**20


@dataclass(frozen=True)
class Captured:
    code: int
    out: str
    err: str


@dataclass(frozen=True)
class Logged:
    code: int
    start: int
    """Where this command's output begins in the log."""


def timed_out(name: str) -> Unavailable:
    return Unavailable("timeout", f"{name} ran past the time limit", "Raise `timeout` in matrix.toml.", name)


@contextlib.contextmanager
def started(
    argv: Argv,
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    stdout: int | IO[bytes] = subprocess.PIPE,
    stderr: int = subprocess.STDOUT,
) -> Iterator["subprocess.Popen[bytes]"]:
    """Starts a child in its own session, whose whole group is killed when the block ends."""
    with contextlib.ExitStack() as stack, _guard() as guard:
        child = subprocess.Popen(
            argv, cwd=cwd, env=env, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr, start_new_session=True
        )
        if guard and guard.stdin:
            os.write(guard.stdin.fileno(), b"%d\n" % child.pid)
        stack.enter_context(child)
        if not guard:
            stack.callback(child.kill)
        yield child


def _guard() -> "contextlib.AbstractContextManager[subprocess.Popen[bytes] | None]":
    """Returns a shell that kills the group that it is told once its input closes, as it does if compat is killed."""
    if os.name != "posix":
        return contextlib.nullcontext()
    return subprocess.Popen(
        ["/bin/sh", "-c", 'read -r group || exit; read -r _; kill -9 "-$group"'],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )


def capture(
    argv: Argv,
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    timeout: float = 120,
    stop: threading.Event | None = None,
) -> Captured:
    """Runs a command whose output is small. A program that cannot be started gives code 127.

    `stop` lets another thread end it, as its time limit would.
    """
    deadline = time.monotonic() + timeout
    try:
        with started(argv, cwd=cwd, env=env, stderr=subprocess.PIPE) as child:
            while time.monotonic() < deadline and not (stop and stop.is_set()):
                with contextlib.suppress(subprocess.TimeoutExpired):
                    out, err = child.communicate(timeout=_TICK)
                    return Captured(child.returncode, os.fsdecode(out), err.decode(errors="replace"))
    except OSError as error:
        return Captured(CANNOT_START, "", f"{argv[0]}: {error.strerror}")
    raise timed_out(Path(argv[0]).name)


def attached(argv: Argv, env: Mapping[str, str]) -> int:
    """Runs a command on this terminal. Ctrl-C is its affair, as in a debugger."""
    before = signal.signal(signal.SIGINT, lambda *_: None)  # not SIG_IGN, which the child would inherit
    try:
        return subprocess.run(argv, env=env).returncode
    except (FileNotFoundError, PermissionError) as error:
        sys.stderr.write(f"compat: cannot start {argv[0]}: {error.strerror}\n")
        return CANNOT_START
    finally:
        signal.signal(signal.SIGINT, before)


def kill_owned(owner: str) -> None:
    import psutil

    for _ in range(10):  # a build tool can start another compiler while we look
        found = []
        for other in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                if other.pid != os.getpid() and other.environ().get(OWNER) == owner:
                    other.kill()
                    found.append(other)
        if not found:
            return
        time.sleep(0.02)


def describe_exit(code: int) -> str:
    if code >= 0:
        return f"exit status {code}"
    try:
        return f"signal {-code} ({signal.Signals(-code).name})"
    except ValueError:
        return f"signal {-code}"


class Deadline:
    def __init__(self, seconds: float) -> None:
        self._end = time.monotonic() + seconds

    @property
    def seconds_left(self) -> float:
        return self._end - time.monotonic()

    def extend(self, seconds: float) -> None:
        self._end += seconds

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """Gives back the time that the block takes."""
        began = time.monotonic()
        yield
        self.extend(time.monotonic() - began)


class Runner:
    """Runs the commands of one cell: one log, one deadline, no credentials in the output."""

    def __init__(self, log: Path, seconds: float, tick: Tick, echo: Callable[[str], None] | None = None) -> None:
        """`tick` is called several times a second while any command runs."""
        self.log = log
        self._echo = echo
        self.deadline = Deadline(seconds)
        self._ticks: tuple[Tick, ...] = (tick,)

    @property
    def seconds_left(self) -> float:
        return self.deadline.seconds_left

    def aside(self, log: Path) -> "Runner":
        """Returns a runner for another thread: the same deadline, another log."""
        other = copy.copy(self)
        other.log, other._ticks, other._echo = log, (), None
        return other

    @contextlib.contextmanager
    def watched_by(self, tick: Tick) -> Iterator[None]:
        """Adds a tick meanwhile, which may end a command by raising."""
        before, self._ticks = self._ticks, (*self._ticks, tick)
        try:
            yield
        finally:
            self._ticks = before

    def write(self, text: str) -> int:
        """Appends a line, and returns the offset after it."""
        with self.log.open("ab") as log:
            self._append(log, text.encode(errors="replace") + b"\n")
            return log.tell()

    def _append(self, log: IO[bytes], lines: bytes) -> None:
        log.write(masked := mask_bytes(lines))
        if self._echo and masked:
            self._echo(masked.decode(errors="replace").removesuffix("\n"))

    def run(self, argv: Argv, *, cwd: Path, env: Mapping[str, str], name: str = "") -> Logged:
        start = self.write(f"\n$ {shlex.join(map(str, argv))}")
        name = name or Path(argv[0]).name
        with contextlib.ExitStack() as stack:
            try:
                child = stack.enter_context(started(argv, cwd=cwd, env=env))
            except (FileNotFoundError, PermissionError) as error:
                raise Unavailable(
                    "missing-tool",
                    f"cannot start {argv[0]}: {error.strerror}",
                    "Install it, or name its package in `requires` or, if conda-forge has it, in `system`.",
                    name,
                ) from None
            self._pump(child, stack.enter_context(self.log.open("ab", buffering=0)), name)
        if child.returncode:
            self.write(f"compat: {name} ended with {describe_exit(child.returncode)}")
        return Logged(child.returncode, start)

    def _pump(self, child: "subprocess.Popen[bytes]", log: IO[bytes], name: str) -> None:
        assert child.stdout is not None
        pending = b""
        ticked = time.monotonic()
        with selectors.DefaultSelector() as selector:
            selector.register(child.stdout, selectors.EVENT_READ)
            # A daemon that inherited the pipe never closes it, so the child's exit ends the loop too.
            while (ready := selector.select(_TICK if selector.get_map() else 0.005)) or child.poll() is None:
                if ready:
                    data = os.read(child.stdout.fileno(), _CHUNK)
                    if not data:
                        selector.unregister(child.stdout)
                    pending += data
                    # Whole lines only, or a secret could be split between two writes.
                    cut = len(pending) if len(pending) > _CHUNK else pending.rfind(b"\n") + 1
                    self._append(log, pending[:cut])
                    pending = pending[cut:]
                if time.monotonic() - ticked >= _TICK:
                    ticked = time.monotonic()
                    for tick in self._ticks:
                        tick()
                    if self.seconds_left <= 0:
                        raise timed_out(name)
        if pending:
            self._append(log, pending + b"\n")
