"""GitLab's jobs, which are fixed in the file, and how that file fits into the project's own pipeline."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from compat.commands.ci import runs
from compat.commands.ci.checkout import repository_of
from compat.matrix import bounds
from compat.matrix.cells import Cell
from compat.matrix.config import Matrix
from compat.results.key import slug
from compat.system import yamlfile
from compat.system.paths import relative

MAIN = ".gitlab-ci.yml"
_MOST_NEEDS = 50
_TAGS = {
    "linux-aarch64": "saas-linux-small-arm64",
    "windows-x86_64": "saas-windows-medium-amd64",
    "macos-aarch64": "saas-macos-medium-m1",
}
_NO_JOBS = {"include", "stages", "workflow", "variables", "default", "image", "services", "cache", "spec"}
_NO_JOBS |= {"before_script", "after_script"}
_STARTED_BY = {"nightly": "schedule", "manual": "web|api|trigger"}
"""Any other source of a pipeline starts the `pr` tier."""
_WITH_THE_GPU = {"NVIDIA_VISIBLE_DEVICES": "all", "NVIDIA_DRIVER_CAPABILITIES": "compute,utility"}


@dataclass
class Job:
    name: str
    cell: Cell
    tags: Sequence[str]
    label: str
    tiers: list[str] = field(default_factory=list)
    builds: list[str] = field(default_factory=list)
    """For a job that takes a wheel, the names of those that build it."""
    gives_a_wheel: bool = False

    @property
    def variables(self) -> dict[str, str]:
        settings = self.cell.settings
        wants_gpu = self.cell.gpu_job and settings.container and self.cell.target.is_cuda
        own = {"COMPAT_CELL": runs.slot(self.cell), "COMPAT_LABEL": self.label}
        return {**(_WITH_THE_GPU if wants_gpu else {}), **settings.container_setup.env, **own}


@dataclass(frozen=True)
class Fit:
    """GitLab takes `stages` and `workflow` from one file only, so an included file sets neither."""

    is_main: bool = True
    stage: str = "test"
    last_stage: str = "test"
    is_for_branches: bool = False
    """Whether the project has no pipelines for merge requests. One with only compat's jobs would pass for its own."""

    @property
    def last_has_needs(self) -> bool:
        return self.stage == self.last_stage


def fit(matrix: Matrix, path: Path, jobs: int) -> Fit:
    main = repository_of(matrix) / MAIN
    is_main = path.resolve() == main or not (main.is_file() or matrix.name)
    own = yamlfile.read(main) if main.is_file() and not is_main else {}
    stages = [stage for stage in yamlfile.sequence(own.get("stages", "test")) if isinstance(stage, str)]
    stage = "test" if "test" in stages else next((one for one in stages if not one.startswith(".")), ".post")
    if not is_main and not main.is_file():
        stage = ".post"  # which every pipeline has
    has_jobs = any(name not in _NO_JOBS and not name.startswith(".") for name in own)
    is_for_branches = has_jobs and "workflow" not in own and "merge_request" not in json.dumps(own).lower()
    if jobs + 2 <= _MOST_NEEDS:
        return Fit(is_main, stage, stage, is_for_branches)
    return Fit(is_main, ".pre" if stage == ".post" else stage, ".post", is_for_branches)


def advice(matrix: Matrix, path: Path) -> str | None:
    top = repository_of(matrix)
    if fit(matrix, path, 0).is_main:
        return None
    said = f"name {relative(path.resolve(), top)} under `include:` in {MAIN}"
    return said if (top / MAIN).is_file() else f"{said}, and then write it again, so that it takes one of its stages"


def condition(tiers: Sequence[str]) -> str:
    """Returns the rule's `if` for a job of these tiers."""
    if "pr" not in tiers:
        return f"$CI_PIPELINE_SOURCE =~ /^({'|'.join(_STARTED_BY[tier] for tier in tiers)})$/"
    others = [sources for tier, sources in _STARTED_BY.items() if tier not in tiers]
    return f"$CI_PIPELINE_SOURCE !~ /^({'|'.join(others)})$/" if others else "$CI_PIPELINE_SOURCE"


def labels(runner: str | Sequence[str] | None) -> list[str]:
    return [runner] if isinstance(runner, str) else list(runner or ())


def jobs(matrix: Matrix, by_tier: Mapping[str, Sequence[Cell]]) -> list[Job]:
    """Returns a job for each way in which a cell's tiers route it."""
    declared = {name: bounds.bound(matrix, name).floor for name in matrix.frameworks}
    found: dict[tuple[object, ...], Job] = {}
    named = set()
    for tier, cells in by_tier.items():
        for cell in cells:
            settings = cell.settings
            runner = settings.gpu_runner if cell.gpu_job else settings.runner
            tags = labels(runner or _TAGS.get(cell.platform))
            label = runs.label(cell, declared[cell.framework.name])
            name = slug(cell.id)
            if matrix.name:
                name += f"-{matrix.name}"
            if cell.id in named:
                name += f" ({tier})"
            route = (cell.id, *tags, settings.container, repr(settings.container_setup), label)
            found.setdefault(route, Job(name, cell, tags, label)).tiers.append(tier)
            named.add(cell.id)
    for job in found.values():
        if job.cell.takes_a_wheel and job.cell.platform.startswith("linux"):
            for other in (other for other in found.values() if other.cell.id == runs.builder(job.cell).id):
                other.gives_a_wheel = True
                job.builds.append(other.name)
    return list(found.values())
