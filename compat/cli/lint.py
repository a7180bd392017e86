"""`compat lint`."""

import datetime
from argparse import Namespace

from compat.cli import output, selection
from compat.commands.lint import lint as check
from compat.report import text, words
from compat.results.model import Exit


def run(args: Namespace) -> int:
    found = check(selection.matrix_or_bare(args), datetime.date.today())
    rows = [(name, f.declared, words.declared_at(f), len(f.declarations)) for name, f in found.frameworks.items()]
    head = (
        text.table(("framework", "declared", "at", "declarations"), rows)
        if rows
        else "Neither torch nor jax is declared or imported.\n"
    )
    lines = [words.acknowledged(name, one) for name, f in found.frameworks.items() for one in f.acknowledged]
    lines += [*(f"note: {note}" for note in found.notes), *map(str, found.findings)]
    output.result(args, found, lambda: head + "".join(f"{line}\n" for line in lines))
    return Exit.FAILED if found.findings else Exit.OK
