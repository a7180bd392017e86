"""`compat doctor`."""

from argparse import Namespace

from compat.cli import output, selection
from compat.commands.doctor import examine
from compat.report import text
from compat.results.model import Exit
from compat.system import cache as kept


def run(args: Namespace) -> int:
    found = examine(selection.matrix(args) if args.matrix or selection.matrix_path(args).exists() else None)
    rows = [
        ("limits", f"{found.cores} cores, {kept.show_size(found.memory)} of memory"),
        ("cache", f"{found.cache}, {kept.show_size(found.disk_free)} of disk free"),
        ("compiler", found.compiler or "none; g++ is fetched when needed"),
        ("sccache", found.sccache or "none; it is fetched when needed"),
        *(("toolkit", toolkit) for toolkit in found.toolkits or ["none; nvcc is fetched when needed"]),
        ("GPUs", ", ".join(found.gpus) or "none"),
        ("Pythons", ", ".join(found.pythons)),
    ]
    cells = [(cell.id, "yes" if cell.can_run else "no", cell.detail) for cell in found.cells]
    tables = [
        text.table(("platform", found.platform), rows),
        *([text.table(("cell", "runs here", ""), cells)] if cells else []),
    ]
    output.result(args, found, lambda: "\n".join(tables))
    return Exit.OK
