"""Whether the framework works by itself. If it does not, nothing can be said about the project."""

import shutil
from dataclasses import replace

from compat.cell import failure
from compat.cell.environment import probe, variables
from compat.cell.environment.workspace import Workspace
from compat.cell.resolve.lock import Lock
from compat.judge.attempt import Output, Step
from compat.system import background, cache


class BrokenFramework(failure.Failed):
    """The environment stage has failed, though a later stage has begun."""


def require_working(workspace: Workspace) -> None:
    try:
        probe.run(workspace, variables.of(workspace), (), probe.Request())
    except failure.Failed as failed:
        seen = failed.failure
        if isinstance(seen, Output):
            raise failure.Failed(replace(seen, step=Step.BARE_FRAMEWORK)) from None
        raise failure.Failed(Output(Step.BARE_FRAMEWORK, ("importing it ended the process",))) from None


class BareCheck:
    """The last step of the environment stage, which runs while the build starts."""

    def __init__(self, workspace: Workspace, lock: Lock) -> None:
        self._log = workspace.runner.log
        # With a log of its own, or its output would be read as part of the build's.
        self._aside = workspace.logging_to(workspace.scratch / "bare.log")
        self._outcome = background.start(lambda: self._run(lock))

    def _run(self, lock: Lock) -> None:
        passed = self._aside.path / f"computes-{cache.key(lock.key, self._aside.choice.python)}"
        if self._aside.provider.is_published and passed.exists():
            return
        require_working(self._aside)
        passed.touch()

    def raise_if_failed(self) -> None:
        if self._outcome.done() and self._outcome.exception():
            self.wait()

    def wait(self) -> None:
        """Raises if the framework fails by itself."""
        error = self._outcome.exception()
        log = self._aside.runner.log
        if log.exists():
            with log.open("rb") as said, self._log.open("ab") as main:
                shutil.copyfileobj(said, main)
            log.unlink()
        if isinstance(error, failure.STOPS):
            raise BrokenFramework(failure.of(error))
        if error:
            raise error
