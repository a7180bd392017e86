"""Scans the base of a change in another process, while this one scans the change itself.

The base is held against today's releases, so that only the source differs.
"""

import contextlib
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path

from compat.commands.scan import job
from compat.commands.scan.job import Asked
from compat.matrix import earlier
from compat.matrix.config.matrix import Copied
from compat.project.base import Base
from compat.results.scan import Scan
from compat.system import process
from compat.system.errors import Unavailable, UsageError

Scans = tuple[dict[str, Scan], list[str]]
"""Those that could be made, and why the others could not."""
# With this process's path, since the folder that compat runs in may have a `compat` of its own.
_PROGRAM = f"import sys; sys.path[:] = sys.argv[2:]; import {__name__} as own; own.main(sys.argv[1])"


@contextlib.contextmanager
def started(asked: Asked, base: Base, copy: Path) -> Iterator[Callable[[], Scans]]:
    """Yields what waits for the scans. The copy is whole once that has returned."""
    order = copy.parents[1] / "order"
    order.write_bytes(pickle.dumps((asked, base, copy)))
    with process.started([sys.executable, "-c", _PROGRAM, order, *sys.path], stderr=subprocess.DEVNULL) as child:

        def wait() -> Scans:
            said = child.stdout.read() if child.stdout else b""
            if not said:
                return {}, [f"its scan ended with {process.describe_exit(child.wait())}"]
            found: Scans = pickle.loads(said)
            return found

        yield wait


def main(order: str) -> None:
    asked, base, copy = pickle.loads(Path(order).read_bytes())
    read_from = cache(partial(earlier.matrix_for, today=asked.matrix, copied=Copied(base.top, copy)))
    found: Scans
    try:
        base.copy_to_read(copy)
        outcome = job.run(asked, lambda _: None, read_from)
        found = {name: scan for name, (_, scan) in outcome.scans.items()}, list(map(str, outcome.errors))
    except (UsageError, Unavailable, OSError) as error:
        found = {}, [str(error).replace(f"{copy}/", "")]
    sys.stdout.buffer.write(pickle.dumps(found))
