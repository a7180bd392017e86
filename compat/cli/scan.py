"""`compat scan`."""

from argparse import Namespace
from pathlib import Path

from compat import frameworks
from compat.cli import output, report, selection
from compat.commands import scan as job
from compat.matrix import earlier
from compat.report import exchange, marks, scans
from compat.results import model, store
from compat.results.model import Exit
from compat.system import cache, git
from compat.system.errors import UNREADABLE
from compat.system.paths import relative


def run(args: Namespace) -> int:
    names = list(dict.fromkeys(frameworks.get(selection.framework_in(name)).name for name in args.names))
    matrix = selection.matrix_or_bare(args, names)
    asked = job.Asked(matrix, names, args.start, args.tier, lists_guards=args.json or args.base is None)
    base = earlier.base_of(matrix, args.base) if args.base is not None else None
    with output.progress() as progress, cache.in_use():
        outcome = job.since(asked, base, progress) if base else job.run(asked, progress)
    found, problems = outcome.scans, problems_of(outcome)
    save(outcome, matrix.root, args.sarif, args.code_quality)
    if outcome.is_offline:
        output.say("compat: the index did not answer, so its last known releases were used")
    if outcome.errors and not found:
        raise outcome.errors[0]
    documents = {
        name: {"declared": summary.declared, "declarations": summary.declarations, **vars(scan)}
        for name, (summary, scan) in found.items()
    }
    document = {"format": model.FORMAT, "frameworks": documents, "errors": problems}
    output.result(args, document, lambda: text_of(outcome, every=args.every))
    report.annotate(args, _marks(outcome), matrix.root)
    for problem in problems:
        output.say(f"compat: {problem}")
    if any(scan.counted or scan.failing_guards for _, scan in found.values()):
        return Exit.FAILED
    return Exit.INCONCLUSIVE if problems else Exit.OK


def text_of(outcome: job.Outcome, *, every: bool) -> str:
    lines = [line for name, both in outcome.scans.items() for line in scans.lines(name, *both, every=every)]
    return "\n".join(lines or ["Neither torch nor jax is declared or imported."]) + "\n"


def problems_of(outcome: job.Outcome) -> list[str]:
    problems = [output.could_not_tell(error) for error in outcome.errors]
    for file in dict.fromkeys(file for _, scan in outcome.scans.values() for file in scan.unreadable):
        problems.append(f"could not tell: {file} cannot be parsed. {UNREADABLE}")
    return problems


def _marks(outcome: job.Outcome) -> list[marks.Mark]:
    return [mark for name, (_, scan) in outcome.scans.items() for mark in marks.of_scan(name, scan)]


def save(outcome: job.Outcome, root: Path, sarif: Path | None, code_quality: Path | None) -> None:
    if not sarif and not code_quality:
        return
    top = git.run(root, "rev-parse", "--show-toplevel")
    folder = relative(root, Path(top.rstrip("\n")).resolve() if top else root)
    if sarif:
        store.save(sarif, exchange.sarif(_marks(outcome), folder, problems_of(outcome)))
    if code_quality:
        store.save(code_quality, exchange.code_quality(_marks(outcome), folder))
