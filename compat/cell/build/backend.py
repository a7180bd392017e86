"""Calls a project's build backend in the cell's environment, without isolation."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from compat.cell import failure
from compat.cell.build.prepare import Prepared
from compat.cell.build.reads import Recorder
from compat.judge.attempt import Defect, Flaw, Output, Step
from compat.project.declared import Manifest
from compat.system.errors import UsageError

if TYPE_CHECKING:
    from pyproject_hooks import BuildBackendHookCaller

T = TypeVar("T")


class Backend:
    def __init__(self, prepared: Prepared, manifest: Manifest) -> None:
        self._prepared = prepared
        self._manifest = manifest
        self.recorder = Recorder(prepared.workspace)
        self.start = 0
        """Where the last call begins in the log."""

    def more_requirements(self, jobs: int) -> Sequence[str]:
        if not self._manifest.asks_for_more:
            return []
        return self._call(jobs, lambda hooks: hooks.get_requires_for_build_wheel(self._settings()))

    def build_wheel(self, jobs: int) -> Path:
        output = self._prepared.workspace.scratch / "dist"
        output.mkdir(exist_ok=True)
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

        workspace, project, manifest = self._prepared.workspace, self._prepared.project, self._manifest
        runner = workspace.runner

        def run(cmd: Sequence[str], cwd: str | None = None, extra_environ: Mapping[str, str] | None = None) -> None:
            env = self.recorder.added_to({**self._prepared.variables(jobs), **(extra_environ or {})})
            archs = [f"{name}={env[name]}" for name in ("TORCH_CUDA_ARCH_LIST", "PYTORCH_ROCM_ARCH") if name in env]
            self.start = runner.write("")
            runner.write(" ".join([f"compat: jobs={jobs}", *archs]))
            if runner.run(cmd, cwd=project, env=env, name="the build").code:
                raise failure.Failed(workspace.output(Step.BUILD, self.start))

        try:
            caller = pyproject_hooks.BuildBackendHookCaller(
                str(project), manifest.backend, manifest.backend_path, run, str(workspace.python)
            )
        except ValueError as error:
            raise UsageError(f"pyproject.toml: build-system.backend-path: {error}") from None
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                return hook(caller)
        except pyproject_hooks.BackendUnavailable as error:
            runner.write(error.traceback or str(error))
            raise failure.Failed(Output(Step.BUILD, failure.lines_of(runner.log, self.start))) from None
        except FileNotFoundError:
            message = "the build exited with status 0 before it had made a wheel"
            raise failure.Failed(Flaw(Defect.NO_WHEEL_BUILT, message)) from None
