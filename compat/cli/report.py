"""`compat report`, and how any command prints a report."""

import os
import sys
from argparse import Namespace
from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import date
from pathlib import Path

from compat.cli import output, selection
from compat.judge import drift
from compat.report import github, marks, pages, text
from compat.results import model
from compat.results.model import Exit, Report
from compat.system import cache
from compat.system.errors import Unavailable, UsageError
from compat.system.paths import relative
from compat.system.textfile import TextFile, write_atomically

TEMPLATES = {"markdown": "report.md", "html": "report.html", "junit": "junit.xml"}


def annotate(args: Namespace, found: Iterable[marks.Mark], root: Path) -> None:
    if os.environ.get("GITHUB_ACTIONS") == "true":
        # The runner reads commands from both streams, and standard output may have to be JSON alone.
        for line in github.commands(found, relative(root, Path(os.environ.get("GITHUB_WORKSPACE", ".")))):
            print(line, file=sys.stderr if args.json else sys.stdout, flush=True)


def show(args: Namespace, report: Report, root: Path, *, tell_ci: bool = True) -> None:
    output.result(args, report, lambda: text.render(report, colour=output.wants_colour()))
    if tell_ci:
        annotate(args, marks.of_report(report), root)
        summarise(lambda room: github.summary(report, room))


def summarise(markdown: Callable[[int], str]) -> None:
    """Adds to GitHub's step summary. `markdown` is told how many bytes are left."""
    summary = os.environ.get("GITHUB_STEP_SUMMARY")
    if summary:
        with open(summary, "ab") as stream:
            stream.write(markdown(github.SUMMARY_LIMIT - stream.tell()).encode())


def run(args: Namespace) -> int:
    from compat.commands.gather import OUTDATED, gather

    path = selection.matrix_path(args)
    root = path.parent.resolve()
    merged = gather(args.files, root, selection.matrix(args) if path.is_file() else None)
    if args.update:
        return _update(args, merged)
    if args.check:
        raise UsageError("--check goes with --update FILE")
    is_of_this_source = (path.is_file() or not args.files) and OUTDATED not in merged.caveats
    if is_of_this_source and args.format != "junit" and not any(cell.wheel for cell in merged.cells):
        merged = _with_floors(args, merged)
    if args.format == "text" or args.json:
        show(args, merged, root)
    else:
        sys.stdout.buffer.write(pages.render(merged, TEMPLATES[args.format], excerpts=True).encode())
    return drift.exit_code(merged)


def _with_floors(args: Namespace, merged: Report) -> Report:
    from compat.commands import floors

    names = list(merged.frameworks)
    with output.progress() as progress, cache.in_use():
        tables, errors = floors.tables(selection.matrix_or_bare(args, names), names, merged, date.today(), progress)
    for error in errors:
        output.say(f"compat: no table of floors: {error}")
    frameworks = {name: replace(one, floors=tables.get(name, ())) for name, one in merged.frameworks.items()}
    return replace(merged, frameworks=frameworks)


def _update(args: Namespace, merged: Report) -> int:
    if merged.caveats:
        raise Unavailable("outdated", f"{args.update} is left as it is", " ".join(merged.caveats))
    file = TextFile.read(args.update)
    new = pages.with_support_table(file.raw, merged, str(args.update))
    stale = new != file.raw
    if stale and not args.check:
        try:
            write_atomically(args.update, file.encode(new))
        except UnicodeEncodeError:
            raise UsageError(f"{args.update}: is not UTF-8; save it as UTF-8") from None
    state = "is up to date" if not stale else "is out of date" if args.check else "was updated"
    output.result(
        args,
        {"format": model.FORMAT, "file": str(args.update), "stale": stale},
        lambda: f"{args.update}: the table {state}\n",
    )
    return Exit.FAILED if stale and args.check else Exit.OK
