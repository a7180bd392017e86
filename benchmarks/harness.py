"""Runs a command and takes its measures."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

BIN = Path(sys.executable).parent
WHERE_IT_WENT: list[str] = []
"""Lines to print below the table."""
IN_STEPS = ("python", str(Path(__file__).with_name("steps.py")))
"""In place of `compat`, it also says what each kind of step took."""
REPEATS = int(os.environ.get("REPEATS", "3"))


@dataclass(frozen=True)
class Measure:
    seconds: float
    received: int
    """Bytes that the whole machine received meanwhile."""
    memory: int
    code: int
    output: str
    processor_seconds: float


def _received() -> int:
    counters = psutil.net_io_counters()
    return counters.bytes_recv if counters else 0


def measure(argv: Sequence[str | Path], cwd: Path, env: Mapping[str, object], codes: Sequence[int] = (0,)) -> Measure:
    merged = {**os.environ, **{name: str(value) for name, value in env.items()}}
    merged.pop("PYTHONDONTWRITEBYTECODE", None)
    with tempfile.TemporaryFile("w+") as log:
        before, started = _received(), time.perf_counter()
        child = subprocess.Popen([BIN / argv[0], *argv[1:]], cwd=cwd, env=merged, stdout=log, stderr=log)
        _, status, usage = os.wait4(child.pid, 0)
        seconds, child.returncode = time.perf_counter() - started, os.waitstatus_to_exitcode(status)
        log.seek(0)
        received, busy = _received() - before, usage.ru_utime + usage.ru_stime
        found = Measure(seconds, received, usage.ru_maxrss * 1024, child.returncode, log.read(), busy)
    if found.code not in codes:
        raise SystemExit(f"{argv} ended with {found.code}:\n{found.output[-3000:]}")
    return found


def median(run: Callable[[], Measure], repeats: int = REPEATS) -> float:
    return statistics.median(run().seconds for _ in range(repeats))


def emptied(folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder


def note_steps(work: str, done: Measure) -> None:
    steps = json.loads(done.output.rpartition("\nsteps: ")[2].partition("\n")[0])
    steps["the rest"] = done.seconds - sum(steps.values())
    listed = ", ".join(f"{name} {seconds:.1f}" for name, seconds in steps.items())
    WHERE_IT_WENT.append(f"{work}, in {done.seconds:.1f} s: {listed}")


def show(work: str, ours: float, baseline: float, *, at_most: float, unit: str = "s") -> None:
    """Every target is put as a ceiling on ours divided by the baseline."""
    ratio = ours / baseline
    miss = "" if ratio <= at_most else " (missed)"
    print(f"| {work} | {ours:.2f} {unit} | {baseline:.2f} {unit} | {ratio:.3f} | {at_most:.3f}{miss} |", flush=True)
