"""The environment stage: the lock's packages are installed, and the bare framework works."""

import shutil

from compat.index.routes import Routes
from compat.system import background, cache
from compat.verify import failure, probe
from compat.verify.lock import Lock
from compat.verify.stages.learnt import Learnt
from compat.verify.workspace import Workspace


def install(workspace: Workspace, lock: Lock, routes: Routes) -> Learnt:
    workspace.sync(lock, routes)
    workspace.require_release()
    return Learnt(locks=(lock,))


class BrokenFramework(failure.Failed):
    """The environment stage has failed, though a later stage has begun."""


class BareCheck:
    """The last step of this stage, which runs while the build starts."""

    def __init__(self, workspace: Workspace, lock: Lock) -> None:
        self._log = workspace.runner.log
        # With a log of its own, or its output would be read as part of the build's.
        self._aside = workspace.logging_to(workspace.scratch / "bare.log")
        self._outcome = background.start(lambda: self._run(lock))

    def _run(self, lock: Lock) -> None:
        passed = self._aside.env / f".computes-{cache.key(lock.text, lock.stubbed)}"
        if not (self._aside.provider.is_published and passed.exists()):
            probe.bare_framework(self._aside)
            passed.touch()

    def raise_if_failed(self) -> None:
        if self._outcome.done() and self._outcome.exception():
            self.wait()

    def wait(self) -> None:
        """Raises if the framework fails by itself."""
        error, log = self._outcome.exception(), self._aside.runner.log
        if log.exists():
            with log.open("rb") as said, self._log.open("ab") as main:
                shutil.copyfileobj(said, main)
            log.unlink()
        if isinstance(error, failure.STOPS):
            raise BrokenFramework(failure.of(error))
        if error:
            raise error
