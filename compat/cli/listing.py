"""`compat list`."""

from argparse import Namespace
from dataclasses import replace

from compat.cli import output, selection
from compat.matrix import plan
from compat.matrix.cells import Cell, this_platform
from compat.report import text
from compat.results import model
from compat.results.model import Exit
from compat.system.redact import mask_variables


def run(args: Namespace) -> int:
    matrix, asked = selection.matrix(args), selection.of(args, args.names)
    cells = plan.of_pipeline(matrix, asked) if args.tier else plan.select(matrix, asked)
    here = this_platform()

    def described(cell: Cell) -> dict[str, object]:
        own: dict[str, object] = {
            "id": cell.id,
            "framework": cell.key.framework,
            "version": cell.version,
            "platform": cell.platform,
        }
        own |= {"arch": cell.key.lane.arch, "role": cell.role, "runner": cell.runner}
        settings = {name: value for name, value in vars(cell.settings).items() if name not in ("pythons", "cudas")}
        setup = replace(cell.settings.container_setup, env=mask_variables(cell.settings.container_setup.env))
        return {**own, **settings, **own, "env": mask_variables(cell.settings.env), "container_setup": setup}

    def row(cell: Cell) -> tuple[object, ...]:
        runner = cell.runner if isinstance(cell.runner, str) else ", ".join(cell.runner)
        left_out = "" if cell.platform == here else "not for this machine"
        if cell.settings.skip:
            left_out = f"skip: {cell.settings.skip}"
        release = cell.version or ("declared floor" if cell.role is model.Role.MIN else cell.role)
        return cell.id, release, runner, ", ".join(cell.settings.tiers), left_out

    if args.json:
        output.document({"format": model.FORMAT, "cells": list(map(described, cells))})
    else:
        output.write(text.table(("cell", "release", "runner", "tiers", ""), list(map(row, cells))))
    return Exit.OK
