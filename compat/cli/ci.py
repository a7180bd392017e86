"""`compat ci`: writing a pipeline, and the three steps that its jobs run."""

import datetime
import os
import shutil
from argparse import Namespace
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from compat.cli import output, report, selection
from compat.commands import gather
from compat.commands.about import with_about
from compat.commands.ci import github, gitlab, runs, services
from compat.judge import drift
from compat.matrix import earlier
from compat.matrix.config import Matrix
from compat.project.base import Base
from compat.report import pages, text
from compat.results import model, store
from compat.results.key import slug
from compat.results.model import Exit
from compat.system import cache
from compat.system.errors import Unavailable, UsageError
from compat.system.redact import mask_own
from compat.system.textfile import TextFile, write_atomically


def pipeline(args: Namespace) -> int:
    matrix = selection.matrix(args)
    source = services.source_of(matrix, args.install)
    path = args.output or services.file_of(args.service, matrix)
    saved = TextFile.read(path).text.replace("\r\n", "\n") if path.is_file() else None
    content = services.with_header_of(saved, services.render(args.service, matrix, source, path))
    shown = content
    if args.write:
        if saved and not services.is_generated(saved):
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
    advice = gitlab.advice(matrix, path) if args.write and args.service == "gitlab" else None
    if advice:
        output.say(f"compat: {advice}")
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
    base = _base(matrix, args.base) if args.base and request.tier == "pr" else None
    planned = runs.make(matrix, request, base.commit if base else None)
    if args.scan and request.tier != "manual":
        planned = _scanned(planned, matrix, base)
    store.save(services.folder_of(matrix) / "plan.json", planned)
    if args.outputs:
        declared = {name: framework.declared for name, framework in planned.expected.frameworks.items()}
        matrices = github.matrices(planned.cells(matrix), declared, args.outputs, datetime.date.today())
        _set_outputs(matrices)
    rows = [(cell.id, cell.error if cell.verdict is model.Verdict.SKIPPED else "") for cell in planned.expected.cells]
    output.result(args, planned, lambda: text.table((f"cells of the {request.tier} tier", "skipped"), rows))
    return Exit.OK


def _set_outputs(values: Mapping[str, str]) -> None:
    with open(os.environ.get("GITHUB_OUTPUT") or os.devnull, "a", encoding="utf-8") as stream:
        stream.writelines(f"{name}={value}\n" for name, value in values.items())


def _base(matrix: Matrix, ref: str) -> Base | None:
    """Returns None for a first or a forced push, which has no base. The run then answers for every failure."""
    try:
        return earlier.base_of(matrix, ref)
    except UsageError as error:
        output.say(f"compat: old failures count too in this run: {error}")
        return None


def _scanned(planned: runs.Plan, matrix: Matrix, base: Base | None) -> runs.Plan:
    """With no base the findings are only shown, and the cells decide. So they do if the scan cannot tell."""
    from compat.cli import scan
    from compat.commands import scan as job

    names = list(dict.fromkeys(cell.framework.name for cell in planned.cells(matrix)))
    if not names:
        return planned
    asked = job.Asked(matrix, names, tier=planned.request.tier, is_whole_debt=not base)
    with output.progress() as progress, cache.in_use():
        outcome = job.since(asked, base, progress) if base else job.run(asked, progress)
    scan.save(outcome, matrix.root, None, services.folder_of(matrix) / "code-quality.json")
    for problem in scan.problems_of(outcome):
        output.say(f"compat: {problem}")
    if not outcome.scans:
        return planned
    shown = scan.text_of(outcome, every=True)
    output.say(shown)
    if base:
        return runs.with_scans(planned, matrix, outcome.scans)
    report.summarise(lambda room: pages.fenced(mask_own(shown)[: room // 8]) + "\n")
    return planned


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
    options = Options(handover=(folder / "wheels").absolute(), flags=flags, source=planned.source_here(matrix))
    base = _base(matrix, planned.base) if planned.base else None
    if base:
        options = replace(options, base=base, flags=(*flags, "--base", base.commit))
    with output.progress() as progress:
        found = Engine(matrix, options, progress).verify(cells)
    store.save(folder / "results" / f"{slug(cells[0].id)}.json", found)
    for cell in found.cells:
        if cell.log:
            shutil.copy(matrix.root / cell.log, folder / "results")
    _set_outputs({"ended": "timeout" if any(cell.cause == model.Cause.TIMEOUT for cell in found.cells) else "in-time"})
    report.show(args, found, matrix.root, tell_ci=False)
    return drift.exit_code(found)


def merge(args: Namespace) -> int:
    matrix = selection.matrix_or_bare(args)
    reports, folder = [], services.folder_of(matrix)
    for path in sorted((folder / "results").glob("*.json")):
        try:
            reports += gather.load([path])
        except UsageError as error:  # its cell then counts as missing
            output.say(f"compat: {error}")
    merged = with_about(runs.merge(_plan(folder), reports), matrix if matrix.path.is_file() else None, is_current=True)
    store.save(folder / "report.json", merged)
    for template in report.TEMPLATES.values():
        write_atomically(
            folder / f"report{Path(template).suffix}", pages.render(merged, template, excerpts=True).encode()
        )
    report.show(args, merged, selection.matrix_path(args).parent.resolve())
    return drift.exit_code(merged)
