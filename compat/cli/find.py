"""`compat find`."""

from argparse import Namespace
from dataclasses import replace
from functools import partial

from compat.cli import building, output, report, selection
from compat.commands.find import Scope, find, find_each
from compat.engine import Engine
from compat.judge import drift
from compat.system import cache
from compat.system.errors import UsageError


def run(args: Namespace) -> int:
    scope = Scope(args.below, args.above or args.candidates, args.candidates, args.all)
    if args.wheel:
        from compat.cli import given

        return given.run(args, [args.name] if args.name else [], partial(find_each, scope=scope))
    if not args.name:
        raise UsageError("name a framework, as in `compat find torch`, or give --wheel")
    matrix = selection.matrix_or_first(args, [args.name])
    cells = selection.cells(args, matrix, [args.name])
    building.keep_within_limit()
    with output.progress() as progress, cache.in_use():
        # A search learns from the compile commands, and a reused wheel has none.
        options = replace(building.options(args, matrix), read_wheels=False)
        found = find(Engine(matrix, options, progress), cells, scope)
    report.show(args, found, matrix.root)
    return drift.exit_code(found)
