"""`compat ci`: writing a pipeline, and the three steps that its jobs run."""

import os
import shutil
from argparse import Namespace
from pathlib import Path

from compat.cli import output, report, selection
from compat.commands import gather
from compat.commands.ci import runs, services
from compat.judge import drift
from compat.project import tree
from compat.report import pages, text
from compat.results import model, store
from compat.results.key import slug
from compat.results.model import Exit
from compat.system.errors import Unavailable, UsageError
from compat.system.redact import mask_own
from compat.system.textfile import TextFile, write_atomically


def pipeline(args: Namespace) -> int:
    matrix = selection.matrix(args)
    source = services.source_of(matrix, args.install)
    content = services.render(args.service, matrix, source)
    path = args.output or services.file_of(args.service, matrix)
    saved = TextFile.read(path).text.replace("\r\n", "\n") if path.is_file() else None
    shown = content
    if args.write:
        if saved and not saved.startswith(services.MARK):
            raise UsageError(f"{path}: was not written by compat, and is left as it is; name another with --output")
        write_atomically(path, content.encode())
        shown = f"wrote {path}\n"
    elif args.check:
        shown = (
            f"{path} is up to date\n"
            if saved == content
            else f"{path} is out of date; run `compat ci {args.service} --write`\n"
        )
    if services.is_only_here(source, matrix):
        output.say(f"compat: no runner has {source}, a path on this machine; set `install` under [ci] to a git URL")
    if args.write and args.service == "gitlab" and matrix.name:
        output.say(f"compat: name {path.name} under `include:` in .gitlab-ci.yml")
    if not (args.write or args.check) and mask_own(content) != content:
        output.say("compat: a password in this pipeline is masked here; --write saves it whole")
    document = {
        "format": model.FORMAT,
        "file": str(path),
        "stale": saved != content and not args.write,
        "pipeline": content,
    }
    output.result(args, document, lambda: shown)
    return Exit.FAILED if args.check and saved != content else Exit.OK


def make_plan(args: Namespace) -> int:
    matrix, request = selection.matrix(args), runs.Request.of(os.environ)
    planned = runs.make(matrix, request, tree.digest_of(matrix.path, matrix.projects))
    store.save(services.folder_of(matrix) / "plan.json", planned)
    if args.outputs:
        declared = {name: framework.declared for name, framework in planned.expected.frameworks.items()}
        matrices = services.github_matrices(planned.cells(matrix), declared, args.outputs)
        with open(os.environ.get("GITHUB_OUTPUT", os.devnull), "a", encoding="utf-8") as stream:
            stream.writelines(f"{name}={entries}\n" for name, entries in matrices.items())
    rows = [(cell.id, cell.error if cell.verdict is model.Verdict.SKIPPED else "") for cell in planned.expected.cells]
    output.result(args, planned, lambda: text.table((f"cells of the {request.tier} tier", "skipped"), rows))
    return Exit.OK


def _plan(folder: Path) -> runs.Plan:
    if not (folder / "plan.json").is_file():
        raise Unavailable("missing-plan", "the plan job left no plan", "Read that job's log.")
    return store.load(folder / "plan.json", runs.Plan, "a plan of compat")


def run(args: Namespace) -> int:
    from compat.engine import Engine, Options

    matrix, wanted = selection.matrix(args), os.environ.get("COMPAT_CELL")
    folder = services.folder_of(matrix)
    planned = _plan(folder)
    request, cells = planned.request, planned.cells(matrix)
    if args.unlisted:
        listed = set(map(runs.slot, runs.Request(request.tier).cells(matrix)))
        cells = [cell for cell in cells if runs.slot(cell) not in listed]
    elif wanted:
        cells = [cell for cell in cells if wanted in (cell.id, runs.slot(cell))]
    else:
        raise UsageError("set COMPAT_CELL to a cell's id")
    if not cells:
        output.result(args, {"format": model.FORMAT, "cells": []}, lambda: "This run has no cell for this job.\n")
        return Exit.OK
    toolkit = [f"--{kind}={request.toolkit}" for kind in ("cuda", "rocm") if request.toolkit]
    flags = ("--tier", request.tier, *toolkit, *selection.rerun_flags(args, matrix))
    with output.progress() as progress:
        found = Engine(matrix, Options(handover=(folder / "wheels").absolute(), flags=flags), progress).verify(cells)
    store.save(folder / "results" / f"{slug(cells[0].id)}.json", found)
    for cell in found.cells:
        if cell.log:
            shutil.copy(matrix.root / cell.log, folder / "results")
    report.show(args, found, matrix.root, tell_ci=False)
    return drift.exit_code(found)


def merge(args: Namespace) -> int:
    reports, folder = [], services.folder_of(selection.matrix_or_bare(args))
    for path in sorted((folder / "results").glob("*.json")):
        try:
            reports += gather.load([path])
        except UsageError as error:  # its cell then counts as missing
            output.say(f"compat: {error}")
    merged = runs.merge(_plan(folder), reports)
    store.save(folder / "report.json", merged)
    for template in report.TEMPLATES.values():
        write_atomically(
            folder / f"report{Path(template).suffix}", pages.render(merged, template, excerpts=True).encode()
        )
    report.show(args, merged, selection.matrix_path(args).parent.resolve())
    return drift.exit_code(merged)
