"""The project's own build on a release's headers, with the release not installed.

It can show that the release fails, for 1% of the download. It never shows a pass.
"""

import contextlib
import os
import re
import shutil
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from compat.cell import run
from compat.cell.build import build, prepare, tools
from compat.cell.build.build import Built, Watcher
from compat.cell.build.compiling import Compiling
from compat.cell.build.prepare import Prepared
from compat.cell.environment.disk import UsedWorkspaces
from compat.cell.environment.workspace import INSIDE, Workspace
from compat.cell.failure import Failed
from compat.cell.observer import Observed, Observer
from compat.cell.resolve.choose import Choice
from compat.cell.resolve.providers import Provider
from compat.cell.resolve.requirements import Requirements
from compat.cell.subject import Subject
from compat.cell.task import Task
from compat.index import Index, Wheel
from compat.judge import failures
from compat.judge.attempt import Failure, Obstacle
from compat.matrix.cells import Cell
from compat.results.model import Stage
from compat.system import cache
from compat.system.progress import Progress

PATIENCE = 30.0
"""Seconds of other work, such as building a vendored library, after which an install would have been quicker."""
_UNDECIDED = Obstacle("not-installed", "only the installed release can tell")


class StandIn(Provider):
    """The release's headers and build helper, with no library behind them."""

    def name(self, choice: Choice) -> str:
        return f"{choice.release}-headers"

    def remaining(self, wanted: Requirements, cell: Cell) -> Requirements:
        assert cell.framework.stand_in
        beside = (*wanted.beside, *cell.framework.stand_in.requires)
        return replace(wanted, pins=(), beside=beside, excluded=cell.framework.distributions)

    def sites(self, workspace: Path) -> tuple[Path, ...]:
        return (workspace / "stand-in" / "site-packages",)


def can_rehearse(cell: Cell, subject: Subject) -> bool:
    """Returns False for a GPU build, which needs the toolkit headers that come with the release's dependencies."""
    if not cell.framework.stand_in or cell.target.archs or cell.settings.build_with:
        return False
    return subject.needs_extension(cell)


def attempt(task: Task, subject: Subject, used: UsedWorkspaces, progress: Progress) -> Observed:
    """Returns an attempt that failed at a compile, or else one that could not tell."""
    cell, provider = task.cell, StandIn()
    task = replace(task, blank=replace(task.blank, rehearsed=True))
    seen = Observer(task, progress, title="rehearsal, ")
    with seen.watching(), cache.in_use():
        seen.choice = provider.choose(cell, subject)
        seen.tools = tools.select(cell, seen.choice, provider, subject, task.needs, seen.say)
        with seen.workspace(seen.choice, provider) as workspace:
            seen.resolver, packages = run.equip(workspace, seen.tools, task, subject, used)
            with seen.stage(Stage.RESOLVE):
                lock = seen.resolver.to_build()
            seen.tools = tools.supply(workspace, seen.tools, lock)
            with seen.stage(Stage.ENVIRONMENT):
                packages.sync(lock)
                _lay_out(workspace, subject.index(cell))
            with seen.stage(Stage.TOOLCHAIN):
                source = subject.tree(cell.settings.project)
                prepared = seen.prepared = prepare.prepare(workspace, seen.tools, source, workspace.borrowed[0])
            with seen.stage(Stage.BUILD), workspace.runner.watched_by(_Impatience(prepared, task.watcher)):
                seen.built = build.run_backend(Compiling(prepared, cached=False), seen.resolver, packages, seen.meter)
                raise Failed(_what_it_shows(prepared, seen.built))
    return seen.observed()


class _Impatience:
    """A tick that ends a build which has long compiled nothing against the framework."""

    def __init__(self, prepared: Prepared, watcher: Watcher | None) -> None:
        self._watcher = watcher
        self._prepared = prepared
        self._last_compile = time.monotonic()

    def __call__(self) -> None:
        if build.watch(self._prepared, self._watcher):
            self._last_compile = time.monotonic()
        elif time.monotonic() - self._last_compile > PATIENCE:
            self._prepared.workspace.progress("given up, since the build is busy with other work")
            raise Failed(_UNDECIDED)


def _what_it_shows(prepared: Prepared, built: Built) -> Failure:
    workspace = prepared.workspace
    question = workspace.borrowed[0] / "unanswered"
    if question.exists():
        workspace.progress(f"given up, since the build asks for {question.read_text()}")
        return _UNDECIDED
    if isinstance(built.outcome, Path) or not _stopped_at_a_compile(prepared, built):
        return _UNDECIDED
    if not failures.compiler_message(failures.read(built.outcome, workspace.cell.framework.name)):
        return _UNDECIDED
    return built.outcome


def _stopped_at_a_compile(prepared: Prepared, built: Built) -> bool:
    """Returns False for a build that tried a compile, carried on, and failed on a library that was left empty."""
    if not built.replay or not built.replay.failed:
        return False
    calls = prepared.wrappers.calls()
    last_link = max((at for at, call in enumerate(calls) if "-c" not in call.command), default=-1)
    since_link = calls[last_link + 1 :]
    return all(call in since_link and Path(call.sources[0]).exists() for call in built.replay.calls)


def _lay_out(workspace: Workspace, index: Index) -> None:
    """Writes the stand-in, from copies, since a build may patch the framework."""
    framework, choice, (site,) = workspace.cell.framework, workspace.choice, workspace.borrowed
    assert framework.stand_in
    assert choice.file
    file = choice.file
    # Another Python's wheel has the same sources, and may have been read already.
    read = index.readable(framework.name, choice.release)
    if read and read.version == file.version:
        file = read
    wheel = Wheel(file, index.client)
    wanted = re.compile(rf"{framework.stand_in.members}|[^/]+\.dist-info/METADATA")
    helper = wheel.folder / f"helper-{wheel.key}"
    with cache.locked(helper):
        wheel.unpack(list(filter(wanted.fullmatch, wheel.members)), helper)
    shutil.copytree(helper, site)
    package = site / framework.module
    shutil.copytree(wheel.headers() / framework.module / "include", package / "include", copy_function=shutil.copyfile)
    shutil.copyfile(INSIDE / "stand_in.py", package / "_compat_stand_in.py")
    facts = {name: dict(own) for name, own in framework.stand_in.facts.items()}
    start = f"__import__('_compat_stand_in', globals(), level=1).stand_in(__name__, {facts!r})\n"
    (package / "__init__.py").write_text(start)
    others = re.compile(rf"{framework.module}/(?!include/)")
    _name_only(list(filter(others.match, wheel.members)), site)


def _name_only(names: Sequence[str], site: Path) -> None:
    """Makes empty files, since a build may ask whether the release has one."""
    blank = site / "blank"
    blank.touch()
    for parent in {name.rpartition("/")[0] for name in names}:
        (site / parent).mkdir(parents=True, exist_ok=True)
    for name in names:
        with contextlib.suppress(FileExistsError):
            os.link(blank, f"{site}/{name}")
