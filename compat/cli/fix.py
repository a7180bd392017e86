"""`compat fix`."""

from argparse import Namespace

from compat.cli import output, selection
from compat.commands import fix as fixing
from compat.matrix.config import Matrix
from compat.project import tree
from compat.report import words
from compat.results import model, store
from compat.results.model import Exit
from compat.system import cache
from compat.system.errors import UsageError


def run(args: Namespace) -> int:
    floors = {name: fixing.Floor(version) for name, version in args.to}
    matrix = selection.matrix_or_bare(args, list(floors) or selection.stored_frameworks(args))
    names = list(floors or matrix.frameworks)
    for path in [] if args.dry_run else fixing.finish_interrupted(matrix.root):
        output.say(f"compat: finished an interrupted fix of {path}")
    if not floors:
        matrix, floors = _verified(matrix, may_have_none=args.guards)
    done = fixing.rewrite(matrix, floors, lower=args.lower)
    if args.guards:
        from compat.commands.fix.guards import without_guards

        with output.progress() as progress, cache.in_use():
            done = without_guards(matrix, names, done, progress)
    if done.files and not args.dry_run:
        fixing.apply(matrix.root, done.files)
    document = {
        "format": model.FORMAT,
        "floors": {name: floor.version for name, floor in floors.items()},
        "dry_run": args.dry_run,
        "changes": done.changes,
        "left": done.left,
        "removed_guards": [guard for guard in done.guards if not guard.stays],
        "left_guards": [guard for guard in done.guards if guard.stays],
        "diff": (diff := done.diff(matrix.root)),
    }
    output.result(args, document, lambda: diff + _summary(done, args))
    return Exit.OK


def _verified(matrix: Matrix, *, may_have_none: bool) -> tuple[Matrix, dict[str, fixing.Floor]]:
    try:
        return fixing.verified_floors(matrix, tree.digest_of(matrix.path, matrix.projects))
    except UsageError as why:
        if not may_have_none:
            raise
        if any(store.Folder(matrix.root).stored()):
            output.say(f"compat: the bounds stay as they are, since {why}")
        return matrix, {}


def _summary(done: fixing.Rewrite, args: Namespace) -> str:
    lines = [f"left {left.file}:{left.line}: {left.package}{left.bound}: {left.reason}" for left in done.left]
    lines += [words.printable(f"left {words.dead_guard(guard)}") for guard in done.guards if guard.stays]
    lines.append(f"{words.counted(len(done.changes), 'declaration')} {'would change' if args.dry_run else 'changed'}.")
    if args.guards:
        count = sum(not guard.stays for guard in done.guards)
        lines.append(f"{words.counted(count, 'dead guard')} {'would be removed' if args.dry_run else 'removed'}.")
    return "\n".join(lines) + "\n"
