"""`compat explain`."""

import contextlib
import sys
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from compat import frameworks
from compat.cli import output, selection
from compat.frameworks import Framework
from compat.matrix.config import Matrix
from compat.report import words
from compat.results import model
from compat.results.model import Diagnosis, Exit
from compat.system import cache
from compat.system.errors import Unavailable, UsageError

if TYPE_CHECKING:
    from compat.commands.explain import Explained


def run(args: Namespace) -> int:
    from compat.judge.logs import Context, conclusion, diagnose
    from compat.system.logs import read_log
    from compat.system.redact import mask

    matrix = None
    with contextlib.suppress(UsageError):  # a matrix only adds frameworks to look for, and their indexes
        matrix = selection.matrix_or_bare(args)
    known = tuple(map(frameworks.get, dict.fromkeys([*frameworks.KNOWN, *(matrix.frameworks if matrix else ())])))
    try:
        with open(sys.stdin.fileno() if args.log == "-" else args.log, "rb", closefd=args.log != "-") as stream:
            lines = mask("\n".join(read_log(stream))).split("\n")
    except OSError as error:
        raise UsageError(f"{args.log}: cannot be read: {error.strerror}") from None
    suggested = diagnose(lines, Context(known))
    concluded = conclusion.over(suggested, lines)
    explained = _dated(concluded or suggested, known, matrix)
    found = concluded or explained.found
    fields = {name: getattr(found, name) or None for name in ("blame", "cause", "subject", "error", "place")}
    fields |= {"history": explained.history, "remedy": found.remedy or None}
    dates = {"product": explained.product, "since": explained.since, "removed": explained.removed}
    text = "".join(f"{name + ':':9}{words.printable(value)}\n" for name, value in fields.items() if value)
    output.result(args, {"format": model.FORMAT, **fields, **dates, "excerpt": found.excerpt}, lambda: text)
    return Exit.OK


def _dated(found: Diagnosis, known: Sequence[Framework], matrix: Matrix | None) -> "Explained":
    from compat.commands.explain import Explained, dated
    from compat.index import Index
    from compat.matrix import indexes

    def index_of(name: str) -> Index:
        progress(f"reading releases of {name}")
        if matrix and name in matrix.frameworks:
            return indexes.of(frameworks.get(name), matrix.settings(name), matrix.root)
        return Index(matrix.root if matrix else Path.cwd())

    try:
        with output.progress() as progress, cache.in_use():
            return dated(found, known, index_of)
    except (Unavailable, OSError) as error:
        output.say(f"compat: the releases could not be read, so this rests on the log alone: {error}")
        return Explained(found)
