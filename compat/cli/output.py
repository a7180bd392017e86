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
from compat.system.progress import Detail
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


@contextlib.contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """Shows a live line on a terminal. In a log it is a line for each step, repeated while a step is long."""
    if sys.stderr.isatty() and not os.environ.get("CI"):
        from rich.console import Console
        from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

        columns = (SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn())
        with Progress(*columns, console=Console(stderr=True), transient=True) as live:
            task = live.add_task("starting")

            def show(text: str) -> None:
                change = live.update if isinstance(text, Detail) else live.reset
                change(task, description=mask_own(text))

            yield show
        return
    step, since = "", time.monotonic()
    ended = threading.Event()

    def announce(text: str) -> None:
        nonlocal step, since
        step = text
        if not isinstance(text, Detail):
            since = time.monotonic()
            say(f"compat: {text}")

    def beat() -> None:
        while not ended.wait(_HEARTBEAT):
            if step and (waited := time.monotonic() - since) >= _HEARTBEAT:
                say(f"compat: {step} ({waited / 60:.0f} min)")

    threading.Thread(target=beat, daemon=True).start()
    try:
        yield announce
    finally:
        ended.set()
