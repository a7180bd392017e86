"""What a GitHub workflow's jobs are told by its plan job."""

import datetime
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from compat.commands.ci import runs
from compat.matrix.cells import Cell
from compat.system.errors import UsageError

_JOBS_PER_MATRIX = 256
_WEEKS_CACHES = 2000
"""Megabytes. GitHub drops a cache a week after its last use, so those of two weeks are there at once."""
_ASKS_FOR_GPU = re.compile(r"--(gpus|device|runtime)\b")


def groups(gpu: bool, tiers: Iterable[Sequence[Cell]], logins: Iterable[str]) -> dict[str, str | None]:
    """Returns the workflow's matrix jobs of one stage, each with the secret by which it pulls its images.

    GitHub refuses empty credentials, so the cells that have some get jobs apart.
    """
    found = {_group(gpu, login, 0): login for login in (None, *logins)}
    for cells in tiers:
        found |= {name: _login(cell) for name, cell in _grouped(cells) if cell.takes_a_wheel == gpu}
    return found


def _login(cell: Cell) -> str | None:
    return cell.settings.container_setup.password_secret


def _group(gpu: bool, login: str | None, number: int) -> str:
    name = "gpu" if gpu else "cells"
    if login:
        name += f"-with-{login.lower()}"
    return f"{name}-{number + 1}" if number else name


def _grouped(cells: Sequence[Cell]) -> Iterator[tuple[str, Cell]]:
    counts: Counter[tuple[bool, str | None]] = Counter()
    for cell in cells:
        kind = cell.takes_a_wheel, _login(cell)
        yield _group(*kind, counts[kind] // _JOBS_PER_MATRIX), cell
        counts[kind] += 1


def cache_size(builds: int) -> str:
    """Returns each build's share, as sccache takes it."""
    return f"{max(_WEEKS_CACHES // max(builds, 1), 1)}M"


def matrices(
    cells: Sequence[Cell], declared: Mapping[str, str | None], names: Sequence[str], today: datetime.date
) -> dict[str, str]:
    """Returns the plan job's outputs: for each of the workflow's matrix jobs, its entries as JSON."""
    entries: dict[str, list[dict[str, object]]] = {name: [] for name in names}
    for name, cell in _grouped(cells):
        if name not in entries:
            raise UsageError("this run has cells that the workflow has no room for; run `compat ci github --write`")
        entries[name].append(_entry(cell, declared[cell.framework.name], today))
    return {name: json.dumps(found) for name, found in entries.items()}


def _entry(cell: Cell, declared: str | None, today: datetime.date) -> dict[str, object]:
    label, setup = runs.label(cell, declared), cell.settings.container_setup
    if cell.takes_a_wheel and not cell.gpu_job:
        label += "-check"
    return {
        "id": cell.id,
        "label": label,
        "wheel": runs.label(runs.builder(cell), declared),
        "runner": cell.runner,
        "container": _container(cell),
        "username": setup.username or "",
        "minutes": runs.minutes(cell),
        "week": today.strftime("%G-W%V"),
        # A torch, or a toolkit with its libraries, takes a third or more of a hosted runner's disk.
        "large": bool(cell.framework.stand_in or cell.target.archs),
    }


def _container(cell: Cell) -> str | dict[str, object]:
    """Returns the value of a job's `container`."""
    image, setup = cell.settings.container, cell.settings.container_setup
    if not image:
        return ""
    options = setup.options
    if cell.gpu_job and not _ASKS_FOR_GPU.search(options):
        devices = "--device=/dev/kfd --device=/dev/dri --group-add video" if cell.target.is_rocm else "--gpus all"
        options = f"{options} {devices}".strip()
    more = {key: value for key, value in (("options", options), ("env", setup.env)) if value}
    return {"image": image, **more} if more else image
