"""A call in another process, so that it has a core of its own."""

import contextlib
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

from compat.system import process
from compat.system.errors import Unavailable, UsageError

T = TypeVar("T")
# With this process's path, since the folder that compat runs in may have a `compat` of its own.
_PROGRAM = f"import sys; sys.path[:] = sys.argv[2:]; import {__name__} as own; own.main(sys.argv[1])"


@contextlib.contextmanager
def started(call: Callable[[], T], name: str) -> Iterator[Callable[[], T]]:
    """Yields what waits for the result, or raises what the call raised. The call and its result are pickled."""
    with tempfile.TemporaryDirectory() as folder:
        order = Path(folder, "order")
        order.write_bytes(pickle.dumps(call))
        with process.started([sys.executable, "-c", _PROGRAM, order, *sys.path], stderr=subprocess.DEVNULL) as child:

            def wait() -> T:
                assert child.stdout
                try:
                    found: T | Exception = pickle.load(child.stdout)
                except (EOFError, pickle.UnpicklingError):
                    raise Unavailable("crash", f"{name} ended with {process.describe_exit(child.wait())}") from None
                if isinstance(found, Exception):
                    raise found
                return found

            yield wait


def main(order: str) -> None:
    try:
        found = pickle.loads(Path(order).read_bytes())()
    except (UsageError, Unavailable, OSError) as error:
        found = error
    sys.stdout.buffer.write(pickle.dumps(found))
    sys.stdout.flush()
