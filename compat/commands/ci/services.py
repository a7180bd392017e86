"""The pipeline files of GitHub Actions and GitLab CI."""

import json
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from compat.commands import origin
from compat.commands.ci import runs
from compat.commands.ci.checkout import Checkout, repository_of
from compat.commands.ci.runs import Request
from compat.matrix import bounds
from compat.matrix.cells import Cell
from compat.matrix.config import Matrix, values
from compat.results.key import slug
from compat.system import git
from compat.system.errors import UsageError
from compat.system.paths import relative

_FILES = {"github": ".github/workflows/compat.yml", "gitlab": ".gitlab-ci.yml"}
MARK = "# Written by `compat ci"
JOBS_PER_MATRIX = 256
_ACTIONS = {
    "checkout": "actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1",
    "uv": "astral-sh/setup-uv@20cfd1bf945f4377ade1205e4dbc17946fc9a30d # v10.0.1",
    "restore": "actions/cache/restore@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0",
    "save": "actions/cache/save@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0",
    "upload": "actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1",
    "download": "actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1",
    "sccache": "mozilla-actions/sccache-action@fc920bf0ec8de6ee65d409111f7ec508035751ba # v0.0.11",
}
_SECRETS = {
    "s3": ("SCCACHE_BUCKET", "SCCACHE_REGION", "SCCACHE_ENDPOINT", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"),
    "redis": ("SCCACHE_REDIS_ENDPOINT", "SCCACHE_REDIS_USERNAME", "SCCACHE_REDIS_PASSWORD"),
}
_GITLAB_TAGS = {
    "linux-aarch64": "saas-linux-small-arm64",
    "windows-x86_64": "saas-windows-medium-amd64",
    "macos-aarch64": "saas-macos-medium-m1",
}


def file_of(service: str, matrix: Matrix) -> Path:
    named = {"github": f".github/workflows/compat-{matrix.name}.yml", "gitlab": f".gitlab/compat-{matrix.name}.yml"}
    return repository_of(matrix) / (named if matrix.name else _FILES)[service]


def folder_of(matrix: Matrix) -> Path:
    """Returns where jobs exchange files. It never counts as source, so all see the same whatever they downloaded."""
    return Path(".compat", f"ci-{matrix.name}" if matrix.name else "ci")


def source_of(matrix: Matrix, install: str | None) -> str:
    if source := install or matrix.ci.install or origin.source():
        return source
    raise UsageError("say where the pipeline gets compat: `install` under [ci] in matrix.toml, or --install")


def is_only_here(source: str, matrix: Matrix) -> bool:
    """Returns whether the source is a path that a runner's checkout does not have."""
    where = source.rpartition(" @ ")[2]
    if re.match(r"(git\+)?file:|~", where):
        return True
    if "://" in where or not re.search(r"^\.|/|\.whl$", where):
        return False
    top = repository_of(matrix)
    path = Path(os.path.normpath(top / where))
    is_ignored = git.run(top, "check-ignore", "--", path) is not None
    return os.path.isabs(where) or not (path.is_relative_to(top) and path.exists()) or is_ignored


def _minutes(cell: Cell) -> int:
    """Returns a job's time limit: that of the cell, its second try and its control."""
    return int(cell.settings.timeout * 3 // 60) + 15


@dataclass
class _Job:
    name: str
    cell: Cell
    tags: Sequence[str]
    label: str
    tiers: list[str] = field(default_factory=list)
    builds: list[str] = field(default_factory=list)
    """For a job that takes a wheel, the names of those that build its wheel."""


def render(service: str, matrix: Matrix, source: str) -> str:
    import jinja2

    by_tier = {tier: [c for c in Request(tier).cells(matrix) if not c.settings.skip] for tier in values.TIERS}
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        variable_start_string="<<",
        variable_end_string=">>",
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["text"] = _github_text if service == "github" else _gitlab_text
    environment.filters["script"] = _github_text if service == "github" else json.dumps
    counts = {
        gpu: max(sum(cell.takes_a_wheel == gpu for cell in cells) for cells in by_tier.values())
        for gpu in (False, True)
    }
    layers = [matrix.build, *(t.settings for t in matrix.frameworks.values()), *(o.settings for o in matrix.overrides)]
    # A manual run can ask for archs and releases that the matrix does not list.
    may_take_a_wheel = any("gpu_runner" in layer or "build_with" in layer for layer in layers)
    counts = {False: counts[False] or 1, True: counts[True] or may_take_a_wheel}
    return environment.get_template(f"{service}.yml").render(
        source=source,
        matrix_file=relative(matrix.path, repository_of(matrix)),
        ci=matrix.ci,
        folder=folder_of(matrix).as_posix(),
        suffix=f"-{matrix.name}" if matrix.name else "",
        checkout=Checkout.of(matrix),
        actions=_ACTIONS,
        secrets=_SECRETS.get(matrix.ci.sccache, ()),
        builds=[_group(False, n) for n in range(-(-counts[False] // JOBS_PER_MATRIX))],
        gpus=[_group(True, n) for n in range(-(-counts[True] // JOBS_PER_MATRIX))],
        jobs=_gitlab_jobs(matrix, by_tier) if service == "gitlab" else [],
        runner=matrix.build.get("runner"),
        closed_to_forks=lambda runner: bool(runner) and runs.is_closed_to_forks(runner, matrix),
        minutes=_minutes,
        longest=max((_minutes(cell) for cells in by_tier.values() for cell in cells), default=195),
        tags=_labels(matrix.build.get("runner")),
        image=matrix.build.get("container"),
        has_containers=any("container" in layer for layer in layers),
        slot=runs.slot,
    )


def _github_text(value: object) -> str:
    if "${{" in (text := json.dumps(value)):
        raise UsageError(f"GitHub would evaluate {value!r} as an expression; take the ${{{{ out of it")
    return text


def _gitlab_text(value: object) -> str:
    return json.dumps(value).replace("$", "$$")


def _labels(runner: str | Sequence[str] | None) -> list[str]:
    return [runner] if isinstance(runner, str) else list(runner or ())


def _group(gpu: bool, number: int) -> str:
    return ("gpu" if gpu else "cells") + (f"-{number + 1}" if number else "")


def _gitlab_jobs(matrix: Matrix, by_tier: dict[str, list[Cell]]) -> list[_Job]:
    """GitLab's jobs are fixed in the file, so a cell has one for each way in which its tiers route it."""
    declared = {name: bounds.bound(matrix, name).floor for name in matrix.frameworks}
    jobs: dict[tuple[object, ...], _Job] = {}
    names = set()
    for tier, cells in by_tier.items():
        for cell in cells:
            runner = cell.settings.gpu_runner if cell.gpu_job else cell.settings.runner
            tags, label = (
                _labels(runner or _GITLAB_TAGS.get(cell.platform)),
                runs.label(cell, declared[cell.framework.name]),
            )
            name = (
                slug(cell.id) + (f"-{matrix.name}" if matrix.name else "") + (f" ({tier})" if cell.id in names else "")
            )
            jobs.setdefault(
                (cell.id, *tags, cell.settings.container, label), _Job(name, cell, tags, label)
            ).tiers.append(tier)
            names.add(cell.id)
    for job in (job for job in jobs.values() if job.cell.takes_a_wheel):
        job.builds = [other.name for other in jobs.values() if other.cell.id == runs.builder(job.cell).id]
    return list(jobs.values())


def github_matrices(cells: Sequence[Cell], declared: dict[str, str | None], groups: Sequence[str]) -> dict[str, str]:
    """Returns the plan job's outputs: for each of the workflow's matrix jobs, its entries as JSON."""
    entries: dict[str, list[dict[str, object]]] = {group: [] for group in groups}
    for gpu in (False, True):
        stage = [cell for cell in cells if cell.takes_a_wheel == gpu]
        for index, cell in enumerate(stage):
            group = _group(gpu, index // JOBS_PER_MATRIX)
            if group not in entries:
                raise UsageError(
                    "this run has more cells than the workflow has room for; run `compat ci github --write`"
                )
            label = runs.label(cell, declared[cell.framework.name])
            entries[group].append(
                {
                    "id": cell.id,
                    "label": label + ("-check" if gpu and not cell.gpu_job else ""),
                    "wheel": runs.label(runs.builder(cell), declared[cell.framework.name]),
                    "runner": cell.runner,
                    "container": cell.settings.container or "",
                    "minutes": _minutes(cell),
                    # A torch, or a toolkit with its libraries, takes a third or more of a hosted runner's disk.
                    "large": bool(cell.framework.stand_in or cell.target.archs),
                }
            )
    return {group: json.dumps(found) for group, found in entries.items()}
