"""Calls a project's build backend in the cell's environment, without isolation."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from compat.judge.logs import Context
from compat.project.declared import Manifest
from compat.results.model import Blame, Diagnosis
from compat.system.errors import UsageError
from compat.system.process import Tick
from compat.verify import failure
from compat.verify.stages.toolchain import Prepared

if TYPE_CHECKING:
    from pyproject_hooks import BuildBackendHookCaller

T = TypeVar("T")


class Backend:
    def __init__(self, prepared: Prepared, manifest: Manifest, tick: Tick) -> None:
        self._prepared = prepared
        self._manifest = manifest
        self._tick = tick
        self.start = 0
        """Where the last call begins in the log."""

    def more_requirements(self, jobs: int) -> Sequence[str]:
        if not self._manifest.asks_for_more:
            return []
        return self._call(jobs, lambda hooks: hooks.get_requires_for_build_wheel(self._settings()))

    def build_wheel(self, jobs: int) -> Path:
        (output := self._prepared.workspace.scratch / "dist").mkdir(exist_ok=True)
        return output / self._call(jobs, lambda hooks: hooks.build_wheel(str(output), self._settings()))

    def _settings(self) -> dict[str, str | list[str]]:
        workspace = self._prepared.workspace
        given = dict(workspace.cell.settings.config_settings)
        # These backends otherwise build in a new temporary folder, where sccache always misses.
        if self._manifest.backend.startswith(("mesonpy", "scikit_build_core.build")) and "builddir" not in given:
            given.setdefault("build-dir", str(workspace.scratch / "build"))
        return given

    def _call(self, jobs: int, hook: Callable[["BuildBackendHookCaller"], T]) -> T:
        import pyproject_hooks

        runner, project, manifest = self._prepared.workspace.runner, self._prepared.project, self._manifest

        def run(cmd: Sequence[str], cwd: str | None = None, extra_environ: Mapping[str, str] | None = None) -> None:
            env = {**self._prepared.variables(jobs), **(extra_environ or {})}
            archs = [f"{name}={env[name]}" for name in ("TORCH_CUDA_ARCH_LIST", "PYTORCH_ROCM_ARCH") if name in env]
            self.start = runner.write("")
            runner.write(" ".join([f"compat: jobs={jobs}", *archs]))
            if runner.run(cmd, cwd=project, env=env, name="the build").code:
                raise failure.Failed(self._prepared.workspace.diagnose(self.start))

        try:
            caller = pyproject_hooks.BuildBackendHookCaller(
                str(project), manifest.backend, manifest.backend_path, run, str(self._prepared.workspace.python)
            )
        except ValueError as error:
            raise UsageError(f"pyproject.toml: build-system.backend-path: {error}") from None
        try:
            with warnings.catch_warnings(), runner.watched_by(self._tick):
                warnings.simplefilter("ignore")
                return hook(caller)
        except pyproject_hooks.BackendUnavailable as error:
            runner.write(error.traceback or str(error))
            context = Context((self._prepared.workspace.cell.framework,), frozenset())
            raise failure.Failed(failure.from_log(runner.log, self.start, context)) from None
        except FileNotFoundError:
            message = "the build exited with status 0 before it had made a wheel"
            found = Diagnosis(Blame.UNKNOWN, "no-wheel-built", error=message, wants_control=True)
            raise failure.Failed(found) from None
