"""What a GitHub workflow's jobs are told by its plan job."""

import datetime
import json
import re
from collections.abc import Mapping, Sequence

from compat.commands.ci import runs
from compat.matrix.cells import Cell
from compat.system.errors import UsageError

JOBS_PER_MATRIX = 256
_WEEKS_CACHES = 2000
"""Megabytes. GitHub drops a cache a week after its last use, so those of two weeks are there at once."""
_ASKS_FOR_GPU = re.compile(r"--(gpus|device|runtime)\b")


def group(gpu: bool, number: int) -> str:
    return ("gpu" if gpu else "cells") + (f"-{number + 1}" if number else "")


def cache_size(builds: int) -> str:
    """Returns each build's share, as sccache takes it."""
    return f"{max(_WEEKS_CACHES // max(builds, 1), 1)}M"


def matrices(
    cells: Sequence[Cell], declared: Mapping[str, str | None], groups: Sequence[str], today: datetime.date
) -> dict[str, str]:
    """Returns the plan job's outputs: for each of the workflow's matrix jobs, its entries as JSON."""
    entries: dict[str, list[dict[str, object]]] = {name: [] for name in groups}
    for gpu in (False, True):
        stage = [cell for cell in cells if cell.takes_a_wheel == gpu]
        for index, cell in enumerate(stage):
            name = group(gpu, index // JOBS_PER_MATRIX)
            if name not in entries:
                raise UsageError(
                    "this run has more cells than the workflow has room for; run `compat ci github --write`"
                )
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
        "login": setup.password_secret or "",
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
