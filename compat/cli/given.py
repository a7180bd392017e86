"""`verify --wheel` and `find --wheel`: from files to their cells, and from those to one report."""

from argparse import Namespace
from collections.abc import Callable, Sequence
from dataclasses import replace

from compat import frameworks
from compat.cell.resolve.installable import admits
from compat.cli import building, output, report, selection
from compat.engine import Engine
from compat.judge import drift, merging
from compat.matrix import plan
from compat.matrix.cells import Cell
from compat.matrix.config import Matrix
from compat.project import shipped
from compat.project.shipped import Shipped
from compat.results.archs import Target
from compat.results.model import Report
from compat.system import cache
from compat.system.errors import UsageError
from compat.toolchain import gpus, home
from compat.toolchain.pythons import Python

_OF_A_BUILD = {"floor": None, "build_with": None, "python": None, "pythons": (), "cudas": ()}
"""The wheel itself has settled these."""


def run(args: Namespace, names: Sequence[str], work: Callable[[Engine, Sequence[Cell]], Report]) -> int:
    # `--wheel FILE torch` is as natural as `torch --wheel FILE`.
    trailing = [path for path in args.wheel if str(path) in frameworks.KNOWN and not path.exists()]
    if ids := [name for name in names if selection.framework_in(name) != name]:
        raise UsageError(f"{ids[0]}: --wheel takes a framework, not a cell. Choose with --version, --latest or --arch")
    names = [frameworks.get(str(name)).name for name in (*names, *trailing)]
    wheels = shipped.in_paths([path for path in args.wheel if path not in trailing])
    left_out = [f"{one.path.name}: {one.why_not_here}" for one in wheels if one.why_not_here]
    if not (asked := {one: names or one.frameworks for one in wheels if not one.why_not_here}):
        raise UsageError(*left_out or ["--wheel needs a file or a folder"])
    if unrelated := [one.path.name for one, own in asked.items() if not own]:
        raise UsageError(*(f"{name} neither requires nor uses torch or jax; name its framework" for name in unrelated))
    matrix = selection.matrix_or_bare(args, list(dict.fromkeys(name for own in asked.values() for name in own)))
    cells = {one: _cells(args, matrix, one, own, is_one_of_many=len(asked) > 1) for one, own in asked.items()}
    building.keep_within_limit()
    reports = []
    with output.progress() as progress, cache.in_use():
        for one, own in cells.items():
            progress(one.path.name)
            reports.append(work(Engine(matrix, building.options(args, matrix), progress, one), own))
    source = reports[0].source if len(reports) == 1 else f"wheels:{cache.key(sorted(one.digest for one in asked))}"
    found = replace(merging.merge([replace(one, source=source) for one in reports]), untested_wheels=tuple(left_out))
    report.show(args, found, matrix.root)
    return drift.exit_code(found)


def _cells(args: Namespace, matrix: Matrix, one: Shipped, names: Sequence[str], *, is_one_of_many: bool) -> list[Cell]:
    if args.python and one.python and not f"{args.python}.".startswith(f"{one.python}."):
        raise UsageError(f"{one.path.name} is for Python {one.python}, not {args.python}")
    tables = {name: replace(matrix.frameworks[name], platforms=()) for name in names}
    cells = []
    for name in names:
        pythons = _pythons(args.python or one.python, matrix.settings(name).pythons, one)
        asked = selection.of(args, [name])
        archs = asked.archs or [_target(one)]
        for python in pythons:
            chosen = replace(asked, archs=archs, changes={**_OF_A_BUILD, **asked.changes, "python": python})
            lists_python = bool(python) and (is_one_of_many or len(pythons) > 1)
            for cell in plan.select(replace(matrix, frameworks=tables), chosen):
                cells.append(cell.planner.cell(replace(cell.key, lists_python=lists_python), cell.role))
    return cells


def _pythons(settled: str | None, listed: Sequence[str], one: Shipped) -> Sequence[str | None]:
    """Returns the matrix's list, less what the wheel is not for, unless the wheel or a flag has settled it."""
    if settled:
        return [settled]
    return [minor for minor in listed if admits(one.manifest.requires_python, Python(minor))] or [None]


def _target(one: Shipped) -> Target:
    """Returns a GPU arch only if one is here to run it, or if the wheel needs the toolkit's stub of the driver."""
    binaries = one.wheel.binaries
    targets = [Target.parse([arch]) for arch in sorted({a for b in binaries for a in b.archs if a.startswith("sm_")})]
    if runnable := [target for target in targets if any(map(target.runs_on, gpus.present()))]:
        return runnable[-1]
    needs_driver = any(name in home.DRIVER_STUBS for binary in binaries for name in binary.needed)
    common = Target.parse(["sm_80"])
    return (common if common in targets or not targets else targets[-1]) if needs_driver else Target()
