"""From the matrix, and what the command line picks, to cells. Needs no network."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from packaging.utils import canonicalize_name
from packaging.version import Version

from compat.matrix.cells import Cell, Planner, this_platform
from compat.matrix.config import Matrix
from compat.matrix.config.matrix import Layer
from compat.matrix.config.reader import MAX_CELLS
from compat.results.archs import Target
from compat.results.key import CellKey, toolkit_label
from compat.results.model import Acknowledged, Role
from compat.system.errors import UsageError, did_you_mean
from compat.system.platforms import PLATFORMS

PIPELINE_PLATFORM = "linux-x86_64"


@dataclass(frozen=True)
class Selection:
    names: Sequence[str] = ()
    """Frameworks and cell ids; none means all."""
    archs: Sequence[Target] = ()
    version: Version | None = None
    role: Role = Role.MIN
    tier: str | None = None
    changes: Layer = field(default_factory=dict)
    """Settings that win over the matrix."""
    platform: str = field(default_factory=this_platform)
    """For frameworks that name none."""


def select(matrix: Matrix, selection: Selection) -> list[Cell]:
    planner = Planner(matrix, selection.tier, selection.changes)
    whole = [canonicalize_name(name) for name in selection.names if canonicalize_name(name) in matrix.frameworks]
    ids = [name for name in selection.names if canonicalize_name(name) not in whole]
    single = [cell for text in ids for cell in _by_id(planner, selection, text)]
    # `nox -s min_torch -- CELL` names both the framework and one of its cells, and means the cell.
    narrowed = {cell.framework.name for cell in single}
    names = [name for name in (whole if selection.names else matrix.frameworks) if name not in narrowed]
    if selection.version and len({*names, *narrowed}) > 1:
        raise UsageError(f"--version needs one framework; name one of {', '.join(matrix.frameworks)}")
    cells: dict[str, Cell] = {}
    for cell in (cell for name in names for cell in _of_framework(planner, selection, name)):
        cells[cell.id] = cell
        if len(cells) > MAX_CELLS:
            raise UsageError(f"{matrix.path.name}: its overrides make more cells than the limit of {MAX_CELLS}")
    return list({**cells, **{cell.id: cell for cell in single}}.values())


def of_pipeline(matrix: Matrix, selection: Selection) -> list[Cell]:
    """Returns the cells that a pipeline runs: at night on the newest release too, and with their GPU jobs."""
    selection = replace(selection, platform=PIPELINE_PLATFORM)
    found = select(matrix, selection)
    if selection.tier == "nightly" and not selection.version:
        found += select(matrix, replace(selection, role=Role.LATEST))
    cells = list({cell.id: cell for cell in found}.values())
    return [*cells, *(_gpu_job(cell) for cell in cells if cell.has_gpu_job and not cell.settings.skip)]


def _gpu_job(cell: Cell) -> Cell:
    return cell.planner.cell(replace(cell.key, lane=replace(cell.key.lane, gpu_job=True)), cell.role)


def acknowledged(matrix: Matrix, name: str, tier: str | None = None) -> list[Acknowledged | None]:
    """Returns what each of the framework's cells at the floor acknowledges."""
    if not any(override.settings.get("acknowledged") for override in matrix.overrides):
        return [None]
    cells = select(matrix, Selection([name], tier=tier))
    return [cell.settings.acknowledged for cell in cells if cell.role is Role.MIN and not cell.settings.skip]


def lowest_acknowledged(matrix: Matrix, name: str, tier: str | None = None) -> Acknowledged | None:
    """Returns None if any cell is still held to the declared floor."""
    found = acknowledged(matrix, name, tier)
    if any(not one or one.has_ended for one in found):
        return None
    return min(filter(None, found), key=lambda one: one.floor, default=None)


def _of_framework(planner: Planner, selection: Selection, name: str) -> Iterator[Cell]:
    table = planner.matrix.frameworks[name]
    # A manual run may pick any cell of the full, nightly set.
    tiers = {"manual", "nightly"} if selection.tier == "manual" else {selection.tier}
    for where in table.platforms or [selection.platform]:
        for target in selection.archs or table.archs:
            for key in planner.keys(name, str(selection.version or selection.role), where, target):
                cell = planner.cell(key, Role.NAMED if selection.version else selection.role)
                # One wheel has to work at both ends of the bound.
                is_shipped = cell.role is Role.MIN and cell.settings.build_with
                for one in (cell, *([cell.on(Role.LATEST, Role.LATEST)] if is_shipped else [])):
                    if not selection.tier or tiers & set(one.settings.tiers):
                        yield one


def _by_id(planner: Planner, selection: Selection, text: str) -> list[Cell]:
    matrix = planner.matrix
    for name in sorted(matrix.frameworks, key=len, reverse=True):
        if (spelt := CellKey.parse(name, text)) and spelt.lane.platform in PLATFORMS:
            with contextlib.suppress(ValueError):
                if cells := list(_spelt_as(planner, selection, spelt)):
                    return cells
    known = [*matrix.frameworks, *(cell.id for cell in select(matrix, Selection()))]
    raise UsageError(f'{matrix.path.name} has no framework or cell "{text}"{did_you_mean(text, known)}')


def _spelt_as(planner: Planner, selection: Selection, spelt: CellKey) -> Iterator[Cell]:
    """Yields the cells that an id stands for: all that the matrix lists, where it names no Python or toolkit."""
    roles = {"min": selection.role, "latest": Role.LATEST, "installed": Role.INSTALLED}
    version = selection.version or (None if spelt.release in roles else Version(spelt.release))
    role = Role.NAMED if version else roles[spelt.release]
    target, python, toolkit = Target.parse([spelt.lane.arch]), spelt.lane.python, spelt.lane.toolkit
    keys = list(planner.keys(spelt.framework, str(version or role), spelt.lane.platform, target))
    # As with an arch, an id may name a Python or a CUDA version that the matrix does not list for this release.
    if python and "python" not in planner.changes:
        keys = [key for key in keys if key.lane.python == python] or [
            replace(key, lane=replace(key.lane, python=python), lists_python=True) for key in keys
        ]
    if toolkit and "cuda" not in planner.changes:
        keys = [key for key in keys if toolkit_label(key.lane.toolkit or "") == toolkit] or [
            replace(key, lane=replace(key.lane, toolkit=toolkit), lists_toolkit=True)
            for key in keys
            if target.is_cuda and toolkit[0].isdigit()
        ]
    return (planner.cell(key, role) for key in keys)
