"""The pipeline files of GitHub Actions and GitLab CI."""

import json
import os
import re
from itertools import takewhile
from pathlib import Path

from compat.commands import origin
from compat.commands.ci import github, gitlab, runs
from compat.commands.ci.checkout import TO_THE_BASE, Checkout, repository_of
from compat.commands.ci.runs import Request
from compat.matrix.config import Matrix, values
from compat.system import git
from compat.system.errors import UsageError
from compat.system.paths import relative

_FILES = {"github": ".github/workflows/compat.yml", "gitlab": gitlab.MAIN}
_MARK = "# Written by `compat ci"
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


def is_generated(text: str) -> bool:
    return any(line.startswith(_MARK) for line in _header(text))


def with_header_of(saved: str | None, content: str) -> str:
    """Returns the content with the comments, such as a licence, that the saved file has around its first line."""
    if not saved or not is_generated(saved):
        return content
    mark, _, rest = content.partition("\n")
    return "".join(f"{mark if line.startswith(_MARK) else line}\n" for line in _header(saved)) + rest


def _header(text: str) -> list[str]:
    return list(takewhile(lambda line: line.strip() in ("", "---") or line.lstrip().startswith("#"), text.split("\n")))


def render(service: str, matrix: Matrix, source: str, path: Path) -> str:
    """`path` is where the file is to stand."""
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
    environment.filters["wheel_job"] = "{} wheel".format
    layers = [matrix.build, *(t.settings for t in matrix.frameworks.values()), *(o.settings for o in matrix.overrides)]
    # A manual run can ask for archs and releases that the matrix does not list.
    may_take_a_wheel = any("gpu_runner" in layer or "build_with" in layer for layer in layers)
    jobs = gitlab.jobs(matrix, by_tier) if service == "gitlab" else []
    every = [cell for cells in by_tier.values() for cell in cells]
    setups = [layer["container_setup"] for layer in layers if "container_setup" in layer]
    logins = sorted({setup.password_secret for setup in setups if setup.password_secret})
    builds = github.groups(False, by_tier.values(), logins)
    gpus = github.groups(True, by_tier.values(), logins) if may_take_a_wheel else {}
    return environment.get_template(f"{service}.yml").render(
        source=source,
        matrix_file=relative(matrix.path, repository_of(matrix)),
        ci=matrix.ci,
        folder=folder_of(matrix).as_posix(),
        suffix=f"-{matrix.name}" if matrix.name else "",
        checkout=Checkout.of(matrix),
        actions=_ACTIONS,
        secrets=_SECRETS.get(matrix.ci.sccache, ()),
        builds=list(builds),
        gpus=list(gpus),
        groups=builds | gpus,
        cache_size=github.cache_size(len({cell.id for cell in every if not cell.takes_a_wheel})),
        to_the_base=TO_THE_BASE,
        jobs=jobs,
        fit=gitlab.fit(matrix, path, len(jobs)) if service == "gitlab" else None,
        condition=gitlab.condition,
        runner=matrix.build.get("runner"),
        closed_to_forks=lambda runner: bool(runner) and runs.is_closed_to_forks(runner, matrix),
        minutes=runs.minutes,
        longest=max(map(runs.minutes, every), default=195),
        tags=gitlab.labels(matrix.build.get("runner")),
        image=matrix.build.get("container"),
        has_containers=any("container" in layer for layer in layers),
    )


def _github_text(value: object) -> str:
    if "${{" in (text := json.dumps(value)):
        raise UsageError(f"GitHub would evaluate {value!r} as an expression; take the ${{{{ out of it")
    return text


def _gitlab_text(value: object) -> str:
    return json.dumps(value).replace("$", "$$")
