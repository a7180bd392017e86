"""`compat run`."""

import os
import sys
from argparse import Namespace
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import TextIO

from compat.cell.visit import Visit
from compat.cli import building, output, selection
from compat.engine import Engine
from compat.judge.attempt import Output
from compat.matrix.cells import Cell
from compat.matrix.config import Matrix, values
from compat.results.model import FORMAT, Exit
from compat.system import process
from compat.system.errors import UsageError

_LAST_LINES = 20


def run(args: Namespace) -> int:
    if (len(args.targets) > 1 or args.json) and not args.argv:
        raise UsageError("a shell takes one target, and no --json. To run a command, put `--` before it")
    matrix = selection.matrix_or_first(args, [target.partition("==")[0] for target in args.targets])
    cells = {target: _cell(args, matrix, target) for target in args.targets}
    building.keep_within_limit()
    codes = {}
    for target, cell in cells.items():
        with ExitStack() as held:
            with output.progress() as progress:
                visit = held.enter_context(Engine(matrix, building.options(args, matrix), progress).visit(cell))
            _tell_of_failure(visit)
            if visit.env is None:
                codes[target] = int(Exit.INCONCLUSIVE)
            elif len(cells) > 1 or args.json:
                codes[target] = _labelled(args.argv, visit.env, target, sys.stderr if args.json else sys.stdout)
            else:
                codes[target] = process.attached(args.argv or _shell(visit), {**visit.env, "PS1": _prompt(visit)})
    for target, code in codes.items() if len(cells) > 1 else ():
        output.say(f"compat: {target}: {process.describe_exit(code)}")
    if args.json:
        output.document({"format": FORMAT, "exits": codes})
    code = next(filter(None, codes.values()), 0)
    return code if code >= 0 else 128 - code


def _cell(args: Namespace, matrix: Matrix, target: str) -> Cell:
    """Of a framework's cells it takes the first that runs here, and one with no GPU arch before the others."""
    name, is_pinned, release = target.partition("==")
    try:
        version = values.parse_version(release) if is_pinned else None
    except ValueError as error:
        raise UsageError(f"{target}: {error}") from None
    cells = selection.cells(Namespace(**vars(args) | {"version": version}), matrix, [name])
    if not cells:
        raise UsageError(f"{target}: the matrix has no such cell in this tier")
    return min(cells, key=lambda cell: (bool(cell.left_out()), bool(cell.target.archs)))


def _tell_of_failure(visit: Visit) -> None:
    record, failure = visit.record, visit.failure
    if isinstance(failure, Output):
        output.say("\n".join(failure.lines[-_LAST_LINES:]))
        output.say(f"compat: {record.id}: that is the end of {record.log}")
    elif failure or record.error:
        error, remedy = (getattr(failure or record, field, None) or "" for field in ("error", "remedy"))
        output.say(f"compat: {record.id}: {error}. {remedy}".strip())
    if failure and visit.env:
        output.say(f"compat: going on in the environment as that left it. The copy that was built is in {visit.copy}")


def _shell(visit: Visit) -> list[str]:
    record = visit.record
    output.say(
        f"compat: {record.framework} {record.version} on Python {record.python}. `exit` leaves, and undoes installs."
    )
    shell = os.environ.get("SHELL") or "/bin/sh"
    return [shell, "--norc"] if shell.endswith("/bash") else [shell]  # the system's file would replace the prompt


def _prompt(visit: Visit) -> str:
    return f"({visit.record.framework} {visit.record.version}) $ "


def _labelled(argv: Sequence[str], env: Mapping[str, str], label: str, stream: TextIO) -> int:
    try:
        with process.started(argv, env=env) as child:
            for line in child.stdout or ():
                stream.buffer.write(b"[%s] %s\n" % (os.fsencode(label), line.removesuffix(b"\n")))
                stream.buffer.flush()
            return child.wait()
    except (FileNotFoundError, PermissionError) as error:
        output.say(f"compat: cannot start {argv[0]}: {error.strerror}")
        return process.CANNOT_START
