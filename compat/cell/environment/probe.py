"""Runs inside/probe.py in a cell's environment."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import NamedTuple

from compat.cell.environment.workspace import INSIDE, Workspace
from compat.cell.failure import Failed
from compat.judge.attempt import Defect, Flaw, Step
from compat.system import jsonfile, redact

_PATIENCE = 60.0
"""Seconds for one module's import, or a fifth of the time that the cell has left if that is less."""


class Import(NamedTuple):
    module: str
    may_need_a_package: bool
    binary: str | None = None
    """The file that it should be."""


@dataclass(frozen=True)
class Fork:
    names: tuple[str, ...]
    """The modules that it imports, or the entry point that it loads."""
    parent: int | None = None
    """The number of the fork that it is a copy of."""


@dataclass(frozen=True)
class Request:
    imports: Sequence[Import] = ()
    """Those whose failure ends the attempt."""
    libraries: Sequence[str] = ()
    forks: Sequence[Fork] = ()
    """A failure in one of these costs only that fork, and its own."""
    computes: bool = True
    is_alone: bool = False
    """Whether the forks start from a bare Python, which has not even imported the framework."""


class State(Enum):
    IMPORTED = "imported"
    FAILED = "failed"
    EXITED = "exited"
    ENDED = "ended"
    CRASHED = "crashed"
    HUNG = "hung"


@dataclass(frozen=True)
class Swept:
    fork: int
    state: State
    name: str = ""
    """The last that it set out to import."""
    classes: frozenset[str] = frozenset()
    """That of the exception, and its bases."""
    text: str = ""
    """The traceback."""
    absent: str | None = None
    """The module of another distribution that is not installed."""
    is_conditional: bool = True


@dataclass(frozen=True)
class Probed:
    is_done: bool = False
    imported: tuple[str, ...] = ()
    absent: dict[str, str] = field(default_factory=dict)
    """Default imports that need a package which is not installed."""
    is_conditional: bool = True
    """Of the error that kept it from being done."""
    swept: dict[int, Swept] = field(default_factory=dict)
    """By fork. Those below one that failed are absent."""


def run(workspace: Workspace, env: Mapping[str, str], own: Sequence[str], request: Request) -> Probed:
    """Raises if anything but a fork fails."""
    framework = workspace.cell.framework
    spec = {
        **jsonfile.to_plain(request),
        "framework": framework.module if _has_module(workspace) else None,
        "computes": framework.computes if request.computes else "",
        "folders": [str(workspace.home), str(workspace.outside)],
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

    probed = jsonfile.recall(outcome, Probed) or Probed()
    swept = {one.fork: replace(one, text=redact.mask(one.text)) for one in jsonfile.lines(modules, Swept)}
    modules.unlink()
    if done.code:
        raise Failed(replace(workspace.output(Step.IMPORT, done.start, own), is_conditional=probed.is_conditional))
    if not probed.is_done:
        error = "an import ended the process before the checks were done"
        raise Failed(Flaw(Defect.EARLY_EXIT, error, "Read the log."))
    return replace(probed, swept=swept)


def _has_module(workspace: Workspace) -> bool:
    """Returns whether the framework's module is there. A distribution's name is only a guess at it."""
    module = workspace.cell.framework.module
    return any((site / module).is_dir() or any(site.glob(f"{module}.*")) for site in workspace.sites)
