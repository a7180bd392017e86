"""Runs inside/probe.py in a cell's environment."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import NamedTuple

from compat.cell.environment.workspace import INSIDE, Workspace
from compat.cell.failure import Failed
from compat.judge.attempt import Defect, Flaw, Step
from compat.system import jsonfile

_PATIENCE = 60.0
"""Seconds for one module's import, or a fifth of the time that the cell has left if that is less."""


class Import(NamedTuple):
    module: str
    may_need_a_package: bool
    binary: str | None = None
    """The file that it should be."""


@dataclass(frozen=True)
class Request:
    imports: Sequence[Import] = ()
    """Those whose failure ends the attempt."""
    libraries: Sequence[str] = ()
    modules: Sequence[str] = ()
    """Those whose failure costs only themselves."""
    computes: bool = True


class State(Enum):
    IMPORTED = "imported"
    ABSENT = "absent"
    """It needs a package that is not installed."""
    FAILED = "failed"
    EXITED = "exited"
    CRASHED = "crashed"
    STARTED = "started"
    """It hung, or ended the process."""


@dataclass(frozen=True)
class Swept:
    module: str
    state: State
    text: str = ""
    """The traceback, or the package that is absent."""

    @property
    def ended_the_process(self) -> bool:
        return self.state in (State.STARTED, State.CRASHED)


@dataclass(frozen=True)
class Probed:
    imported: tuple[str, ...]
    absent: dict[str, str]
    """Default imports that need a package which is not installed."""
    swept: dict[str, Swept] = field(default_factory=dict)
    code: int = 0


def run(workspace: Workspace, env: Mapping[str, str], own: Sequence[str], request: Request) -> Probed:
    """Raises if the process fails before it comes to `request.modules`."""
    framework = workspace.cell.framework
    spec = {
        **vars(request),
        "framework": framework.module if _has_module(workspace) else None,
        "computes": framework.computes if request.computes else "",
        "ours": [*own, *framework.modules],
        "patience": max(min(_PATIENCE, workspace.runner.seconds_left / 5), 1),
    }
    given = workspace.scratch / "probe.json"
    outcome = workspace.scratch / "probed.json"
    modules = workspace.scratch / "probed.json.modules"
    given.write_text(json.dumps(spec))
    outcome.unlink(missing_ok=True)
    modules.write_text("")
    argv = [workspace.python, INSIDE / "probe.py", given, outcome]
    done = workspace.runner.run(argv, cwd=workspace.outside, env=env)

    probed = jsonfile.recall(outcome, Probed)
    swept = {one.module: one for one in jsonfile.lines(modules, Swept)}
    for name, one in swept.items():
        if one.ended_the_process and done.code < 0:
            swept[name] = Swept(name, State.CRASHED)
    if done.code and not (probed and swept):
        raise Failed(workspace.output(Step.IMPORT, done.start, own))
    if not probed:
        error = "an import ended the process before the checks were done"
        raise Failed(Flaw(Defect.EARLY_EXIT, error, "Read the log."))
    return replace(probed, swept=swept, code=done.code)


def _has_module(workspace: Workspace) -> bool:
    """Returns whether the framework's module is there. A distribution's name is only a guess at it."""
    module = workspace.cell.framework.module
    return any((site / module).is_dir() or any(site.glob(f"{module}.*")) for site in workspace.sites)
