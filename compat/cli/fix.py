"""`compat fix`."""

from argparse import Namespace

from compat.cli import output, selection
from compat.commands import fix as fixing
from compat.project import tree
from compat.results import model
from compat.results.model import Exit


def run(args: Namespace) -> int:
    floors = {name: fixing.Floor(version) for name, version in args.to}
    matrix = selection.matrix_or_bare(args, list(floors) or selection.stored_frameworks(args))
    for path in [] if args.dry_run else fixing.finish_interrupted(matrix.root):
        output.say(f"compat: finished an interrupted fix of {path}")
    if not floors:
        matrix, floors = fixing.verified_floors(matrix, tree.digest_of(matrix.path, matrix.projects))
    done = fixing.rewrite(matrix, floors, lower=args.lower)
    if done.files and not args.dry_run:
        fixing.apply(matrix.root, done.files)
    lines = [f"left {left.file}:{left.line}: {left.package}{left.bound}: {left.reason}" for left in done.left]
    lines.append(f"{len(done.changes)} declaration(s) {'would change' if args.dry_run else 'changed'}.")
    document = {
        "format": model.FORMAT,
        "floors": {name: floor.version for name, floor in floors.items()},
        "dry_run": args.dry_run,
        "changes": done.changes,
        "left": done.left,
        "diff": done.diff,
    }
    output.result(args, document, lambda: done.diff + "\n".join(lines) + "\n")
    return Exit.OK
