"""Scans the base of a change in another process, while this one scans the change itself.

The base is held against today's releases, so that only the source differs.
"""

import contextlib
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path

from compat.commands.scan import job
from compat.commands.scan.job import Asked
from compat.matrix import earlier
from compat.matrix.config.matrix import Copied
from compat.project.base import Base
from compat.results.scan import Scan
from compat.system import elsewhere
from compat.system.errors import Unavailable, UsageError

Scans = tuple[dict[str, Scan], list[str]]
"""Those that could be made, and why the others could not."""


@contextlib.contextmanager
def started(asked: Asked, base: Base, copy: Path) -> Iterator[Callable[[], Scans]]:
    """Yields what waits for the scans. The copy is whole once that has returned."""
    with elsewhere.started(partial(_scan, asked, base, copy), "its scan") as outcome:

        def wait() -> Scans:
            try:
                return outcome()
            except (UsageError, Unavailable, OSError) as error:
                return {}, [str(error).replace(f"{copy}/", "")]

        yield wait


def _scan(asked: Asked, base: Base, copy: Path) -> Scans:
    read_from = cache(partial(earlier.matrix_for, today=asked.matrix, copied=Copied(base.top, copy)))
    base.copy_to_read(copy)
    outcome = job.run(asked, lambda _: None, read_from)
    return {name: scan for name, (_, scan) in outcome.scans.items()}, list(map(str, outcome.errors))
