"""Holds what the stages of one attempt return, and makes an `Attempt` of that for the judge."""

import contextlib
import os
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.version import Version

from compat.cell import failure
from compat.cell.build import metadata
from compat.cell.build.audit import Audited
from compat.cell.build.build import Built
from compat.cell.build.prepare import Prepared
from compat.cell.build.replay import Replay
from compat.cell.build.tools import Tools
from compat.cell.build.wheels import Ready
from compat.cell.check.check import Checked
from compat.cell.environment.bare import BrokenFramework
from compat.cell.environment.workspace import Workspace
from compat.cell.resolve.available import Available
from compat.cell.resolve.choose import Choice, NoChoice
from compat.cell.resolve.lock import Lock
from compat.cell.resolve.providers import Provider
from compat.cell.resolve.resolver import Resolver
from compat.cell.task import Task
from compat.judge.attempt import WHOLE, Attempt, CheckId, CudaCompilers, Failure, Stubbing, WheelOrigin
from compat.matrix.cells import Cell
from compat.project.declared import Declaration
from compat.results.model import CellResult, CompilerCache, Stage
from compat.system.process import Runner
from compat.system.progress import Detail, Progress
from compat.toolchain import pythons
from compat.toolchain.limits import Meter


@dataclass(frozen=True)
class Observed:
    """An attempt, and the things of it that the judge must not touch: later attempts and lookups use them."""

    attempt: Attempt
    cell: Cell
    workspace: Workspace | None = None
    prepared: Prepared | None = None
    locks: tuple[Lock, ...] = ()
    available: Available | None = None
    replay: Replay | None = None
    """The build's compiles."""
    failed_compiles: Replay | None = None
    """Those at run time, or else the build's."""
    ready: Ready | None = None
    restated: tuple[Declaration, ...] | None = None


class Observer:
    """A field is None until its stage has returned."""

    def __init__(self, task: Task, progress: Progress, title: str = "") -> None:
        """`title` stands before each line of progress."""
        self._task = task
        self._progress = progress
        self._title = title
        self._started = time.monotonic()
        self._release: Version | None = task.blank.version
        self._reached: Stage | None = None
        self._failure: Failure | None = None
        self._workspace: Workspace | None = None
        self.meter = Meter()
        self.notes: list[str] = []
        self.choice: Choice | None = None
        self.tools: Tools | None = None
        self.resolver: Resolver | None = None
        self.ready: Ready | None = None
        self.prepared: Prepared | None = None
        self.built: Built | None = None
        self.audited: Audited | None = None
        self.checked: Checked | None = None
        self.refused_build: Version | None = None
        self.stubbing = Stubbing()

    def say(self, text: str) -> None:
        release = self.choice.release if self.choice else self._release
        shown = f"{release}, " if release else ""
        self._progress(type(text)(f"{shown}{self._title}{text}"))

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        """Takes note of the failure that ends the block."""
        try:
            yield
        except failure.STOPS as error:
            self._failure = failure.of(error)
            if isinstance(error, NoChoice):
                self._release = error.release or self._release
            if isinstance(error, BrokenFramework):
                self._reached = Stage.RESOLVE

    @contextlib.contextmanager
    def stage(self, stage: Stage) -> Iterator[None]:
        self.say(Detail(stage))
        if self._workspace:
            self._workspace.runner.write(f"compat: stage {stage}")
        yield
        self._reached = stage

    @contextlib.contextmanager
    def workspace(self, choice: Choice, provider: Provider) -> Iterator[Workspace]:
        """Opens the cell's log and its workspace, with its Python fetched if need be."""
        cell = self._task.cell
        choice = replace(choice, python=pythons.provide(choice.python, self.say))
        log = self._task.results.file("logs", self._task.log)
        runner = Runner(log, cell.settings.timeout, self.meter.sample, self._task.echo)
        workspace = Workspace(cell, choice, provider, runner, self.say)
        with workspace.entered(self._task.hold):
            self._workspace = workspace
            yield workspace

    def observed(self) -> Observed:
        task, built = self._task, self.built
        locks = self.resolver.locks if self.resolver else ()
        replay = built.replay if built else None
        replays = (self.checked.replay if self.checked else None, replay)
        failed_compiles = next((one for one in replays if one and one.failed), None)
        has_failed_build = bool(built and built.has_failed_compile and not isinstance(built.outcome, Path))
        restated = self.audited.restated if self.audited else None
        failures: dict[CheckId, Failure] = dict(self.checked.failed) if self.checked else {}
        if self._failure:
            failures[WHOLE] = self._failure
        origin = self.ready.origin if self.ready else WheelOrigin.BUILD
        is_own = origin not in (WheelOrigin.ELSEWHERE, WheelOrigin.BUILD_JOB)
        stubbed = frozenset(library for lock in locks for library in lock.stubbed_libraries)
        attempt = Attempt(
            conditions=task.conditions,
            record=self._record(locks),
            failures=failures,
            passed=frozenset(self.checked.passed if self.checked else ()),
            wheel=origin,
            is_published=bool(self._workspace and self._workspace.provider.is_published),
            is_of_sdist=(task.cell.settings.project / "PKG-INFO").is_file(),
            installed=self.resolver.installed if self.resolver else {},
            has_own_binaries=is_own and bool(self.audited and self.audited.contents.wheel.binaries),
            refused_build=self.refused_build,
            has_compile_error=has_failed_build or failed_compiles is not None,
            can_replay=failed_compiles is not None,
            steady=self.checked.steady if self.checked else frozenset(),
            restates_bound=bool(restated),
            fails_on_unproved=task.cell.settings.on_unproved == "fail",
            has_read_uses=bool(self.checked and self.checked.uses.is_read),
            stubs=replace(self.stubbing, libraries=stubbed) if stubbed else None,
            cuda=self._cuda(),
        )
        return Observed(
            attempt,
            task.cell,
            workspace=self._workspace,
            prepared=self.prepared,
            locks=locks,
            available=self.resolver.available if self.resolver else None,
            replay=replay,
            failed_compiles=failed_compiles,
            ready=self.ready,
            restated=restated,
        )

    def _cuda(self) -> CudaCompilers | None:
        cell, tools = self._task.cell, self.tools
        if not (self.prepared and tools and tools.toolkit and cell.target.is_cuda):
            return None
        nvcc = tools.toolkit.version
        is_the_users = {**os.environ, **cell.settings.env}.get("CXX")
        if not tools.host or is_the_users or self._task.needs.gcc_for(nvcc):
            return CudaCompilers(nvcc, gcc=None)
        return CudaCompilers(nvcc, tools.host.major)

    def _record(self, locks: tuple[Lock, ...]) -> CellResult:
        record = replace(
            self._task.blank,
            version=self._release,
            reached=self._reached,
            is_partial=bool(self._task.conditions.only),
            lean=any(lock.stubbed for lock in locks),
            seconds=round(time.monotonic() - self._started, 1),
            peak_memory=self.meter.total or None,
            ended=round(time.time(), 3),
        )
        if self.choice:
            record = _with_choice(record, self.choice)
        if self.resolver:
            record = replace(record.noting(*self.resolver.notes), lowest=self.resolver.is_lowest)
        if self.tools and (self.tools.are_used or self.tools.toolkit):
            record = replace(record.noting(*self.tools.notes), toolchain=str(self.tools))
        if self._workspace:
            record = replace(record.noting(*self.notes), log=self._task.results.shown(self._workspace.runner.log))
        if self.ready:
            is_reused = self.ready.origin is not WheelOrigin.ELSEWHERE
            record = replace(
                record, wheel_reused=is_reused, archs_built=self.ready.proved.archs, built_with=self.ready.built_with
            )
        if self.prepared:
            record = replace(record, jobs=self.prepared.jobs)
        if self.built:
            built = self.built
            record = replace(
                record.noting(*built.notes), jobs=built.jobs, compiled=built.compiled, sccache=built.sccache
            )
        if self.audited and self.choice:
            is_given = metadata.gives_bound(self.audited.contents.wheel, self._task.cell, self.choice)
            record = replace(record, archs_built=self.audited.proved.archs, users_get_bound=is_given)
        if self.checked:
            record = _with_checks(record, self.checked)
        return record


def _with_choice(record: CellResult, choice: Choice) -> CellResult:
    return replace(
        record.noting(*choice.notes),
        version=choice.release,
        python=choice.python.minor,
        declared=choice.bound.floor,
        floor=choice.floor,
        admitted=choice.bound.admits(choice.release),
        uninstallable=choice.uninstallable,
    )


def _with_checks(record: CellResult, checked: Checked) -> CellResult:
    counts = record.sccache
    if checked.sccache and checked.compiled:
        before = counts or CompilerCache(0, 0)
        hits, misses = before.hits + checked.sccache.hits, before.misses + checked.sccache.misses
        counts = replace(checked.sccache, hits=hits, misses=misses)
    return replace(
        record.noting(*checked.notes),
        archs_built=tuple(sorted({*record.archs_built, *checked.archs})),
        compiled=record.compiled + checked.compiled,
        sccache=counts,
        checks=tuple(checked.checks),
        ran_on_gpu=checked.ran_on_gpu,
        failed_imports=checked.failed_imports,
        unproved=checked.uses.missing,
        silenced=checked.uses.silenced,
        trusted=checked.uses.trusted,
    )
