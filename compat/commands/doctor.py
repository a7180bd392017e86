"""`compat doctor`: what this machine has, and which cells it can run. Downloads nothing large."""

import os
import shutil
from dataclasses import dataclass

from compat.cell.build import tools
from compat.cell.resolve.providers import Provider
from compat.cell.subject import Subject
from compat.engine.needs import KnownNeeds
from compat.judge.attempt import Needs
from compat.matrix import plan
from compat.matrix.cells import Cell, this_platform
from compat.matrix.config import Matrix
from compat.results import model
from compat.system import cache
from compat.system.errors import Unavailable, UsageError
from compat.toolchain import cuda, gpus, host, pythons, rocm, sccache
from compat.toolchain.limits import Limits


@dataclass(frozen=True)
class Prospect:
    id: str
    can_run: bool
    detail: str


@dataclass(frozen=True)
class Machine:
    format: int
    platform: str
    cores: int
    memory: int
    cache: str
    disk_free: int
    compiler: str | None
    sccache: str | None
    toolkits: tuple[str, ...]
    gpus: tuple[str, ...]
    pythons: tuple[str, ...]
    cells: tuple[Prospect, ...]


class _WouldFetch(Exception):
    pass


def _refuse_to_fetch(what: str) -> None:
    """Stops a download, which is announced before it starts."""
    raise _WouldFetch(what)


def examine(matrix: Matrix | None) -> Machine:
    limits, compilers = Limits.here(), host.on_machine(os.environ)
    toolkits = [*cuda.on_machine(), *rocm.on_machine()] if os.name == "posix" else []
    prospects = []
    if matrix:
        subject = Subject(matrix)
        prospects = [_prospect(cell, subject) for cell in plan.select(matrix, plan.Selection())]
    return Machine(
        model.FORMAT,
        this_platform(),
        limits.cores,
        limits.memory,
        str(cache.root()),
        shutil.disk_usage(next(path for path in (cache.root(), *cache.root().parents) if path.exists())).free,
        compilers.version if compilers else None,
        sccache.on_machine(),
        tuple(" ".join([t.compiler.name, t.version, f"in {t.root}", *t.archs]) for t in toolkits),
        tuple(gpus.present()),
        tuple(dict.fromkeys(python.version for python in pythons.candidates(None) if python.path)),
        tuple(prospects),
    )


def _prospect(cell: Cell, subject: Subject) -> Prospect:
    if left_out := cell.left_out():
        return Prospect(cell.id, False, left_out.error or "")
    detail, provider = [], Provider()
    try:
        chosen = provider.choose(cell, subject)
        python = f"Python {chosen.python.minor}" + ("" if chosen.python.path else " from conda-forge")
        detail += [f"{cell.framework.name} {chosen.release}", python]
        needs = KnownNeeds().with_these(cell.settings.project, Needs())
        detail += filter(None, [str(tools.select(cell, chosen, provider, subject, needs, _refuse_to_fetch))])
    except _WouldFetch as what:
        detail.append(f"after {what}")
    except (Unavailable, UsageError) as error:
        return Prospect(cell.id, False, str(error))
    return Prospect(cell.id, True, ", ".join(detail))
