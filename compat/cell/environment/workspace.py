"""The folder in which an attempt works. For a project, release and Python, all GPU archs share one."""

import contextlib
import os
import tempfile
from collections.abc import Iterator, Sequence
from importlib import metadata
from pathlib import Path

from packaging.version import Version

from compat.cell import failure
from compat.cell.environment import alias, linked
from compat.cell.resolve.choose import Choice
from compat.cell.resolve.providers import Provider
from compat.judge.attempt import Output, Step
from compat.matrix.cells import Cell
from compat.project.tree import Tree
from compat.system import cache, process, redact
from compat.system.errors import Unavailable
from compat.system.process import Runner
from compat.system.progress import Progress

INSIDE = Path(__file__).parents[1] / "inside"
_TEMPORARY = "compat-tmp-"
_LASTING = ("env", "inventory", "alias.json", "downloads.json", "computes-*")


class Workspace:
    def __init__(self, cell: Cell, choice: Choice, provider: Provider, runner: Runner, progress: Progress) -> None:
        self.cell = cell
        self.choice = choice
        self.provider = provider
        self.runner = runner
        self.progress = progress
        self._owner = cache.key(str(cell.users_project))[:8]
        device = "-gpu" if cell.target.archs else ""
        name = f"{cell.framework.name}-{provider.name(choice)}-py{choice.python.minor}{device}-{self._owner}"
        self.path = cache.area("work") / name
        self.alias = self.path
        """The path by which sccache knows it, while it is entered."""
        self.env = self.path / "env"
        self.python = self.env / "bin" / "python"
        self.site = self.env / "lib" / f"python{choice.python.minor}" / "site-packages"
        self.borrowed = provider.sites(self.path)
        self.sites = (self.site, *self.borrowed)
        self.source = self.path / "src"
        self.scratch = self.path / "scratch"
        self.home = self.scratch / "home"
        self.outside = self.scratch / "outside"
        """Where checks run, so that they cannot import from the source tree."""
        self._temporary = self.path / "tmp"
        self.uncaught = self.scratch / "uncaught"
        """Lists the exceptions that have ended one of its Python processes."""

    @property
    def temporary(self) -> Path:
        """It lies outside the workspace, since a socket's path may have only about 100 bytes."""
        return self._temporary.readlink()

    @property
    def framework_site(self) -> Path:
        return next((site for site in self.sites if (site / self.cell.framework.module).is_dir()), self.site)

    def output(self, step: Step, start: int, own: Sequence[str] = ()) -> Output:
        """Returns what the command printed that begins at `start`. `own` are the project's top-level names."""
        ended = []
        if self.uncaught.exists():
            ended = redact.mask(self.uncaught.read_text("utf-8", "replace")).splitlines()
        return Output(step, failure.lines_of(self.runner.log, start), frozenset(own), frozenset(ended))

    def shortened(self, text: str) -> str:
        """Returns the text without the paths in the cache, which are long and differ between machines."""
        for folder in (self.source, self.framework_site, self.site, self.path):
            text = text.replace(f"{folder}/", "")
        return text

    def logging_to(self, log: Path) -> "Workspace":
        """Returns this workspace for another thread."""
        return Workspace(self.cell, self.choice, self.provider, self.runner.aside(log), self.progress)

    @contextlib.contextmanager
    def entered(self, hold: contextlib.ExitStack | None) -> Iterator[None]:
        """Other runs are kept out until the block ends, or else until `hold` is closed."""
        waiting = "waiting for this environment, which another cell is using"
        with contextlib.ExitStack() as own:
            with self.runner.deadline.paused():
                (hold or own).enter_context(cache.locked(self.path, lambda: self.progress(waiting)))
            self._clear_up()  # after a run that was killed
            self._empty()
            self.home.mkdir(parents=True)
            self.outside.mkdir()
            self.runner.log.write_bytes(b"")  # only now, when no other run of this cell is writing to it
            try:
                self._temporary.symlink_to(tempfile.mkdtemp(prefix=_TEMPORARY))
                with alias.held(self.path, self._owner) as self.alias:
                    yield
            finally:
                self._clear_up()

    def _empty(self) -> None:
        """Removes all but what compat keeps here. A build may have written beside its source."""
        self.path.mkdir(exist_ok=True)
        for path in self.path.iterdir():
            if not any(map(path.match, _LASTING)):
                cache.remove(path)

    def _clear_up(self) -> None:
        """Ends the attempt's processes, and undoes what they did beyond the workspace."""
        process.kill_owned(str(self.path))
        self.uncaught.unlink(missing_ok=True)  # it is not masked
        if self._temporary.is_symlink():
            if self.temporary.name.startswith(_TEMPORARY) and os.access(self.temporary, os.W_OK):
                cache.remove(self.temporary)
            self._temporary.unlink()
        linked.discard_altered()

    def copy(self, source: Tree) -> Path:
        """Makes a clean copy of the source, and returns the project's folder in it."""
        source.copy_to(self.source)
        project = self.source / self.cell.settings.project.relative_to(source.root)
        project.mkdir(parents=True, exist_ok=True)
        return project

    def import_names(self, distribution: str) -> set[str]:
        """Returns the top-level modules of one that is installed."""
        installed = metadata.distributions(name=distribution, path=list(map(str, self.sites)))
        return {file.parts[0].partition(".")[0] for one in installed for file in one.files or ()}

    def require_release(self) -> None:
        name = self.cell.framework.name
        installed = metadata.distributions(name=name, path=list(map(str, self.sites)))
        found = next((one.version for one in installed), None)
        if not found or Version(found).public != self.choice.release.public:
            message = f"the environment now has {name} {found or 'removed'}, not {self.choice.release}"
            raise Unavailable("floor-moved", message, "Keep the build and the checks from installing packages.", name)
