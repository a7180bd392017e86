"""`compat verify`."""

from argparse import Namespace

from compat.cli import building, output, report, selection
from compat.engine import Engine
from compat.judge import drift
from compat.system.errors import UsageError


def run(args: Namespace) -> int:
    if args.wheel and args.base is not None:
        raise UsageError("--base compares two states of the source, so it does not go with --wheel")
    if args.wheel:
        from compat.cli import given

        return given.run(args, args.names, Engine.verify)
    matrix = selection.matrix_or_first(args, args.names)
    cells = selection.cells(args, matrix, args.names)
    building.keep_within_limit()
    with output.progress() as progress:
        found = Engine(matrix, building.options(args, matrix), progress).verify(cells)
    report.show(args, found, matrix.root)
    return drift.exit_code(found)
