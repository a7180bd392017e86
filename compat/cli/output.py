"""Standard output for results, standard error for progress and refusals."""

import contextlib
import io
import os
import sys
import threading
import time
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence

from compat.system import jsonfile
from compat.system.errors import Unavailable
from compat.system.progress import Detail, Ended, Progress, parts
from compat.system.redact import mask_own

_HEARTBEAT = 60


def tolerate_any_text() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def say(text: str) -> None:
    print(mask_own(text), file=sys.stderr, flush=True)


def could_not_tell(error: Unavailable) -> str:
    return f"could not tell: {error}. {error.remedy}".strip()


def refuse(args: Namespace, code: int, problems: Sequence[str]) -> int:
    for problem in problems:
        say(f"compat: {problem}")
    if args.json:
        document({"format": 1, "exit": code, "errors": problems})
    return code


def result(args: Namespace, value: object, text: Callable[[], str]) -> None:
    if args.json:
        document(value)
    else:
        write(text())


def document(value: object) -> None:
    write(jsonfile.to_json(value))


def write(text: str) -> None:
    print(mask_own(text), end="", flush=True)


def wants_colour() -> bool:
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR")


def progress() -> contextlib.AbstractContextManager[Progress]:
    """Returns live rows for a terminal, and a few plain lines for a log."""
    if sys.stderr.isatty() and not os.environ.get("CI"):
        from compat.cli import live

        return live.rows()
    return _lines()


@contextlib.contextmanager
def _lines() -> Iterator[Progress]:
    """Says all but the details, and each minute what every cell that is still running is at."""
    steps: dict[str, tuple[str, float]] = {}
    ended = threading.Event()

    def announce(line: str) -> None:
        cell, text = parts(line)
        steps.pop("", None)
        is_new = cell not in steps
        steps[cell] = line, time.monotonic() if is_new else steps[cell][1]
        if isinstance(text, Ended):
            del steps[cell]
        if not isinstance(text, Detail):
            say(f"compat: {line}")
        elif cell and is_new:
            say(f"compat: {cell}: started")

    def beat() -> None:
        while not ended.wait(_HEARTBEAT):
            for line, since in list(steps.values()):
                if (waited := time.monotonic() - since) >= _HEARTBEAT:
                    say(f"compat: {line} ({waited / 60:.0f} min)")

    threading.Thread(target=beat, daemon=True).start()
    try:
        yield announce
    finally:
        ended.set()
