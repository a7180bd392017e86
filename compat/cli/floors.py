"""`compat floors`."""

import datetime
from argparse import Namespace

from compat import frameworks
from compat.cli import output, selection
from compat.commands import floors as job
from compat.commands.gather import gather
from compat.report import text
from compat.results import model, store
from compat.results.model import Exit
from compat.system import cache


def run(args: Namespace) -> int:
    names = list(dict.fromkeys(frameworks.get(name).name for name in args.names))
    matrix = selection.matrix_or_bare(args, names)
    stored, _ = store.Folder(matrix.root).stored()
    results = gather([], matrix.root, matrix if matrix.path.is_file() else None) if stored else None
    with output.progress() as progress, cache.in_use():
        tables, errors = job.tables(matrix, names, results, datetime.date.today(), progress)
    if errors and not tables:
        raise errors[0]
    problems = [output.could_not_tell(error) for error in errors]
    document = {"format": model.FORMAT, "frameworks": {n: {"floors": t} for n, t in tables.items()}, "errors": problems}
    shown = (
        text.floor_tables(tables, colour=output.wants_colour()) or "Neither torch nor jax is declared or imported.\n"
    )
    output.result(args, document, lambda: shown)
    for problem in (*problems, *(results.caveats if results else ())):
        output.say(f"compat: {problem}")
    return Exit.INCONCLUSIVE if errors else Exit.OK
