"""Sends the compiles of a build or of the checks through sccache, and adds up what it did."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from compat.cell.build.prepare import Prepared
from compat.judge.attempt import Failure, Obstacle
from compat.results.model import Cause, CompilerCache
from compat.system.errors import Unavailable
from compat.toolchain import sccache
from compat.toolchain.monitor import CompileMonitor


class Compiling:
    def __init__(self, prepared: Prepared, *, cached: bool) -> None:
        self.prepared = prepared
        self.cached = cached
        self.notes: list[str] = []
        self.counts: CompilerCache | None = None

    @contextlib.contextmanager
    def with_jobs(self, jobs: int) -> Iterator[None]:
        """Starts a server each time, since the kill that ended an earlier try may have hit that one's."""
        workspace, wrappers, project = self.prepared.workspace, self.prepared.wrappers, self.prepared.project
        with contextlib.ExitStack() as stack:
            server = self._serve(jobs, stack) if self.cached else None
            wrappers.configure(jobs, server, project, workspace.cell.settings.sccache_exclude)
            monitor = CompileMonitor(wrappers, jobs, workspace.runner.deadline, workspace.progress)
            try:
                with workspace.runner.watched_by(monitor):
                    yield
            finally:
                wrappers.configure(jobs, None, project, ())
                if server:
                    self._count(server)

    def with_what_is_kept(self, failure: Failure) -> Failure:
        """Returns a timeout with the remedy that a rerun is, once compiles are in the cache."""
        if not isinstance(failure, Obstacle) or failure.cause != Cause.TIMEOUT:
            return failure
        done = sum(bool(call.sources) and not call.code for call in self.prepared.wrappers.calls())
        if not self.counts or not done:
            return failure
        remedy = f"A rerun resumes, since sccache keeps what was compiled ({done}). {failure.remedy}"
        return replace(failure, remedy=remedy)

    def _serve(self, jobs: int, stack: contextlib.ExitStack) -> sccache.Server | None:
        workspace = self.prepared.workspace
        env = {**sccache.settings(), **self.prepared.variables(jobs), **sccache.users_folders()}
        try:
            server = stack.enter_context(sccache.serve(sccache.provide(workspace.progress), workspace.alias, env))
        except Unavailable as error:
            self.notes.append(f"built without sccache: {error}")
            return None
        if server.note:
            self.notes.append(server.note)
        return server

    def _count(self, server: sccache.Server) -> None:
        hits, misses = server.counts() or (0, 0)
        before = self.counts or CompilerCache(0, 0)
        calls = self.prepared.wrappers.calls()
        bypassed = {Path(call.sources[0]).name: call.bypassed for call in calls if call.bypassed}
        self.counts = CompilerCache(before.hits + hits, before.misses + misses, tuple(bypassed))
        if bypassed:
            why = next(iter(bypassed.values()))
            self.notes.append(f"sccache failed on {', '.join(bypassed)}, compiled without it: {why}")
