"""`compat scan`."""

from argparse import Namespace

from compat import frameworks
from compat.cli import output, report, selection
from compat.commands import scan as job
from compat.report import scans
from compat.results import model
from compat.results.model import Exit
from compat.system import cache
from compat.system.errors import UNREADABLE


def run(args: Namespace) -> int:
    matrix = selection.matrix_or_bare(args, args.names)
    with output.progress() as progress, cache.in_use():
        outcome = job.run(matrix, [frameworks.get(name).name for name in args.names], args.start, progress)
    found, errors = outcome.scans, outcome.errors
    if outcome.is_offline:
        output.say("compat: the index did not answer, so its last known releases were used")
    if errors and not found:
        raise errors[0]
    documents = {
        name: {"declared": summary.declared, "declarations": summary.declarations, **vars(scan)}
        for name, (summary, scan) in found.items()
    }
    lines = [line for name, both in found.items() for line in scans.lines(name, *both, every=args.every)]
    text = "\n".join(lines or ["Neither torch nor jax is declared or imported."]) + "\n"
    problems = [f"could not tell: {error}. {error.remedy}".strip() for error in errors]
    for file in dict.fromkeys(file for _, scan in found.values() for file in scan.unreadable):
        problems.append(f"could not tell: {file} cannot be parsed. {UNREADABLE}")
    output.result(args, {"format": model.FORMAT, "frameworks": documents, "errors": problems}, lambda: text)
    report.annotate(
        args, (one for name, (_, scan) in found.items() for one in scans.annotations(name, scan)), matrix.root
    )
    for problem in problems:
        output.say(f"compat: {problem}")
    if any(scan.counted for _, scan in found.values()):
        return Exit.FAILED
    return Exit.INCONCLUSIVE if problems else Exit.OK
