"""Calls in other processes, so that each has a core of its own."""

import contextlib
import pickle
import queue
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from compat.system import background, process
from compat.system.errors import Unavailable, UsageError

T = TypeVar("T")
# With this process's path, since the folder that compat runs in may have a `compat` of its own.
_PROGRAM = f"import sys; sys.path[:] = sys.argv[2:]; import {__name__} as own; own.main(sys.argv[1])"
_STANDARD_ERROR = 2
_writing = threading.Lock()


@contextlib.contextmanager
def started(
    call: Callable[[], T], name: str, *, hear: Callable[[Any], None] = lambda _: None, grace: float = 0
) -> Iterator[Callable[[], T]]:
    """Yields what waits for the result, or raises what the call raised. The call and its result are pickled.

    While that waits, `hear` gets all that the call passes to `tell`. If the block ends sooner, the call has `grace`
    seconds to leave its own blocks in order.
    """
    with tempfile.TemporaryDirectory() as folder:
        order = Path(folder, "order")
        order.write_bytes(pickle.dumps(call))
        with process.started([sys.executable, "-c", _PROGRAM, order, *sys.path], stderr=_STANDARD_ERROR) as child:
            has_answered = False

            def wait() -> T:
                nonlocal has_answered
                assert child.stdout
                while not has_answered:
                    try:
                        has_answered, said = pickle.load(child.stdout)
                    except (EOFError, pickle.UnpicklingError):
                        raise Unavailable(
                            "killed", f"{name} ended with {process.describe_exit(child.wait())}"
                        ) from None
                    if not has_answered:
                        hear(said)
                if isinstance(said, Exception):
                    raise said
                found: T = said
                return found

            try:
                yield wait
            finally:
                if grace and not has_answered:
                    child.terminate()
                    with contextlib.suppress(subprocess.TimeoutExpired):
                        child.wait(grace)
                child.kill()


def each(calls: Sequence[Callable[[], None]], at_once: int, hear: Callable[[object], None], *, grace: float) -> None:
    """Makes each call in a process of its own, and hands what they tell to `hear`, on this thread.

    A process that is killed only tells no more. An exception in `hear` or in a call stops them all.
    """
    events: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
    waiting = list(calls)
    running: set[contextlib.ExitStack] = set()

    def start(call: Callable[[], None], every: contextlib.ExitStack) -> None:
        own = every.enter_context(contextlib.ExitStack())
        worker = started(call, "a worker", hear=lambda said: events.put(partial(hear, said)), grace=grace)
        outcome = background.start(own.enter_context(worker))
        running.add(own)
        outcome.add_done_callback(lambda _: events.put(partial(end, own, outcome.result)))

    def end(own: contextlib.ExitStack, result: Callable[[], None]) -> None:
        running.remove(own)
        with own, contextlib.suppress(Unavailable, OSError):
            result()

    with contextlib.ExitStack() as every:
        while waiting or running:
            if waiting and len(running) < at_once:
                start(waiting.pop(0), every)
            else:
                events.get()()


def tell(message: object, *, is_last: bool = False) -> None:
    with _writing:
        sys.stdout.buffer.write(pickle.dumps((is_last, message)))
        sys.stdout.flush()


def main(order: str) -> None:
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        found = pickle.loads(Path(order).read_bytes())()
    except (UsageError, Unavailable, OSError) as error:
        found = error
    tell(found, is_last=True)
