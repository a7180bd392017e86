"""Which project, and which state of it, a report speaks of."""

import re
from dataclasses import replace
from datetime import datetime, timezone
from pathlib import Path

from compat.matrix.config import Matrix
from compat.project import folders
from compat.results.model import About, Report
from compat.system import git
from compat.system.errors import UsageError
from compat.system.tomlfile import TomlFile

_IN_SETUP = r"(?m)(?:^|[(,])\s*{}\s*=\s*(?:[\"']([\w.+!-]+)[\"']|([\w.+!-]+)\s*$)"


def with_about(report: Report, matrix: Matrix | None, *, is_current: bool) -> Report:
    """`is_current` says whether the results are of the source as it is. If not, its commit may be another."""
    ended = max((cell.ended for cell in report.cells), default=0)
    day = datetime.fromtimestamp(ended, timezone.utc).date().isoformat() if ended else None
    wheels = sorted({cell.wheel.name for cell in report.cells if cell.wheel})
    if wheels:
        name, version = wheels[0].split("-")[:2]
        return replace(report, about=About(name, version, date=day))
    if not matrix or not matrix.frameworks:
        return replace(report, about=About(date=day))
    project = matrix.projects[0]
    name = _stated(project, "name") or project.resolve().name
    if not is_current:
        return replace(report, about=About(name, date=day))
    commit = (git.run(project, "rev-parse", "--verify", "--quiet", "HEAD") or "").strip()
    is_edited = bool(
        commit and git.run(project, "--no-optional-locks", "status", "--porcelain", "--untracked-files=no")
    )
    version = _stated(project, "version") or (git.run(project, "describe", "--tags") or "").strip()
    return replace(report, about=About(name, version or None, commit or None, is_edited, day))


def _stated(project: Path, key: str) -> str | None:
    try:
        manifest = TomlFile.read(project / "pyproject.toml")
        stated = manifest.get("project", key) or manifest.get("tool", "poetry", key)
    except UsageError:
        stated = None
    if isinstance(stated, str):
        return stated
    in_cfg = re.search(_IN_SETUP.format(key), folders.content(project / "setup.cfg").decode(errors="replace"))
    if in_cfg:
        return in_cfg[1] or in_cfg[2]
    in_script = re.search(_IN_SETUP.format(key), folders.content(project / "setup.py").decode(errors="replace"))
    return in_script[1] if in_script else None
