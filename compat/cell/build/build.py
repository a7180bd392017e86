"""The build stage: a wheel from the clean copy, with fewer jobs if memory runs out."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from compat.cell import failure
from compat.cell.build import prepare
from compat.cell.build.backend import Backend
from compat.cell.build.compiling import Compiling
from compat.cell.build.prepare import Prepared
from compat.cell.build.reads import Reads, Requested
from compat.cell.build.replay import Replay
from compat.cell.environment.bare import BareCheck
from compat.cell.environment.packages import Packages
from compat.cell.resolve.lock import Lock
from compat.cell.resolve.resolver import Resolver
from compat.judge import failures
from compat.judge.attempt import Failure, Obstacle
from compat.results.model import Cause, CompilerCache
from compat.system import cache
from compat.toolchain.limits import Limits, Meter

Watcher = Callable[[Replay, int], None]
"""Hears, several times a second, what a build is compiling against the framework and how many jobs it leaves unused."""


@dataclass(frozen=True)
class Built:
    outcome: Path | Failure
    """The wheel, or why there is none."""
    jobs: int
    start: int
    """Where the build's output begins in the log."""
    compiled: int
    has_failed_compile: bool
    sccache: CompilerCache | None
    replay: Replay | None
    reads: Reads | None
    notes: tuple[str, ...]


def watch(prepared: Prepared, watcher: Watcher | None) -> bool:
    """Returns whether a compile is running against the framework's headers, and tells `watcher` of those that are."""
    workspace, calls = prepared.workspace, prepared.wrappers.running()
    running = Replay.of(workspace.cell.framework, workspace.framework_site, calls, prepared.jobs)
    if running and watcher:
        watcher(running, max(prepared.jobs - len(calls), 0))
    return running is not None


def tell(watcher: Watcher | None, prepared: Prepared) -> None:
    if watcher:
        watch(prepared, watcher)


def build(prepared: Prepared, lock: Lock, resolver: Resolver, packages: Packages, meter: Meter) -> Built:
    """Returns what became of the build. Raises if the framework fails by itself, which overrules that."""
    workspace = prepared.workspace
    bare = BareCheck(workspace, lock)
    cached = workspace.cell.settings.sccache and prepared.tools.are_used
    with workspace.runner.watched_by(bare.raise_if_failed):
        built = run_backend(Compiling(prepared, cached=cached), resolver, packages, meter, before_sync=bare.wait)
    prepare.remember_peak(workspace.cell, meter.compile)
    bare.wait()
    return built


def run_backend(
    compiling: Compiling,
    resolver: Resolver,
    packages: Packages,
    meter: Meter,
    before_sync: Callable[[], None] = lambda: None,
) -> Built:
    """`before_sync` is called before the environment changes, as it does if the backend asks for more packages."""
    prepared, workspace = compiling.prepared, compiling.prepared.workspace
    backend = Backend(prepared, resolver.requirer.manifest)
    tries = _Tries(backend, meter, compiling)
    outcome: Path | Failure
    reads = None
    try:
        more = backend.more_requirements(prepared.jobs)
        requested = None
        if more:
            before_sync()
            packages.sync(resolver.to_build(more))
            requested = Requested(tuple(more), resolver.key_of_build(more))
        outcome = tries.wheel()
        reads = backend.recorder.reads(requested)
    except failure.STOPS as error:
        outcome = compiling.with_what_is_kept(failure.of(error))
    workspace.require_release()
    calls = prepared.wrappers.calls()
    return Built(
        outcome=outcome,
        jobs=tries.jobs,
        start=backend.start,
        compiled=len({source for call in calls if not call.code for source in call.sources}),
        has_failed_compile=any(call.code and "-c" in call.command for call in calls),
        sccache=compiling.counts,
        replay=Replay.of(workspace.cell.framework, workspace.framework_site, calls, tries.jobs),
        reads=reads,
        notes=(*tries.notes, *compiling.notes),
    )


class _Tries:
    """Runs the backend until it ends for another reason than memory."""

    def __init__(self, backend: Backend, meter: Meter, compiling: Compiling) -> None:
        self._workspace = compiling.prepared.workspace
        self._backend = backend
        self._meter = meter
        self._compiling = compiling
        self.jobs = compiling.prepared.jobs
        self.notes: list[str] = []

    def wheel(self) -> Path:
        has_retried = False
        while True:
            try:
                with self._compiling.with_jobs(self.jobs):
                    return self._backend.build_wheel(self.jobs)
            except failure.Failed as failed:
                found = failures.read(failed.failure, self._workspace.cell.framework.name)
                if found.cause != Cause.OUT_OF_MEMORY:
                    raise
            if self.jobs == 1 and has_retried:
                peak, limit = cache.show_size(self._meter.total), cache.show_size(Limits.here().memory)
                error = f"{found.error} (with one job: peak {peak}, limit {limit})"
                remedy = "Use a machine with more memory, or build fewer archs in one cell."
                raise failure.Failed(Obstacle(found.cause, error, remedy, found.subject, found.excerpt))
            self.jobs = max(self.jobs // 2, 1)
            has_retried = True
            self.notes.append(f"a compiler was killed for memory, and the build went on with jobs = {self.jobs}")
            self._workspace.progress(self.notes[-1])
