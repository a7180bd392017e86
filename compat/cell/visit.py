"""A cell's environment for a person to work in: the project is built and installed, and nothing is checked or kept."""

import contextlib
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from compat.cell import run
from compat.cell.check import check
from compat.cell.environment import variables
from compat.cell.environment.disk import UsedWorkspaces
from compat.cell.environment.workspace import Workspace
from compat.cell.observer import Observer
from compat.cell.subject import Subject
from compat.cell.task import Task
from compat.judge.attempt import WHOLE, Failure
from compat.results.model import CellResult
from compat.system import cache, uv
from compat.system.progress import Progress


@dataclass(frozen=True)
class Visit:
    record: CellResult
    failure: Failure | None
    env: Mapping[str, str] | None = None
    """None if it failed before there was an environment."""
    copy: Path | None = None
    """The project's folder in the copy that was built."""


@contextlib.contextmanager
def entered(task: Task, subject: Subject, used: UsedWorkspaces, progress: Progress) -> Iterator[Visit]:
    """If the build fails, the environment is the build's."""
    seen = Observer(task, progress)
    env = None
    with contextlib.ExitStack() as held:
        with seen.watching():
            held.enter_context(cache.in_use())
            workspace, packages = held.enter_context(run.opened(seen, task, subject, used))
            try:
                run.up_to_the_wheel(seen, workspace, packages, task, subject)
            finally:
                env = seen.prepared.variables(seen.prepared.jobs) if seen.prepared else None
                if seen.prepared and seen.audited:
                    run.install(seen, packages)
                    env = check.variables_for(seen.prepared, seen.audited.contents, seen.prepared.jobs)
                if env:
                    _add_pip(workspace)
        attempt = seen.observed().attempt
        copy = seen.prepared.project if seen.prepared else None
        yield Visit(attempt.record, attempt.failures.get(WHOLE), env and variables.for_a_person(env), copy)


def _add_pip(workspace: Workspace) -> None:
    """Keeps `pip install` out of the user's own environment, until the next attempt removes it."""
    for name in ("pip", "pip3"):
        script = workspace.env / "bin" / name
        if not script.exists():
            script.write_text(f'#!/bin/sh\nexec {shlex.quote(uv.program())} --no-cache pip "$@"\n')
            script.chmod(0o755)
