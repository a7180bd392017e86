"""What `verify` and `find` share."""

import contextlib
import os
from argparse import Namespace
from typing import TYPE_CHECKING

from compat.cli import output, selection
from compat.matrix import earlier
from compat.matrix.config import Matrix
from compat.system import cache
from compat.system.errors import Unavailable

if TYPE_CHECKING:
    from compat.engine import Options


def options(args: Namespace, matrix: Matrix) -> "Options":
    from compat.engine import Options

    ref = vars(args).get("base")
    base = earlier.base_of(matrix, ref) if ref is not None else None
    flags = selection.rerun_flags(args, matrix)
    return Options(
        control=not vars(args).get("no_control"),
        read_wheels=not (args.no_cache or args.refresh),
        resume=not (args.no_cache or args.refresh),
        write_wheels=not args.no_cache,
        flags=(*flags, "--base", base.commit) if base else flags,
        base=base,
        echo=(lambda _, lines: output.say(lines)) if vars(args).get("verbose") else None,
    )


def keep_within_limit() -> None:
    """Measuring the cache takes seconds, so by default only a run that downloads does that."""
    limit = cache.limit()
    with contextlib.suppress(Unavailable, OSError):  # another run is using it, and the next will prune
        if os.environ.get("COMPAT_CACHE_LIMIT") or cache.over_limit_mark().exists():
            cache.prune(list(cache.AREAS), limit)
            cache.over_limit_mark().unlink(missing_ok=True)
