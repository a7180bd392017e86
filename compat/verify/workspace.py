"""The folder in which a cell works, and the environment in it.

There is one for a project, release and Python, which all archs share.
"""

import contextlib
import csv
import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import Version

from compat.index import File, Index, http
from compat.index.routes import Routes
from compat.judge.logs import Context
from compat.matrix.cells import Cell
from compat.project import tree
from compat.results.model import Diagnosis
from compat.system import cache, process, uv
from compat.system.errors import Unavailable
from compat.system.process import Runner
from compat.system.progress import Progress
from compat.system.textfile import write_atomically
from compat.verify import alias, bytecode, failure
from compat.verify.leftovers import Leftovers, mark_of
from compat.verify.lock import Lock
from compat.verify.providers import Provider
from compat.verify.stages.choose import Choice
from compat.verify.stubs import CALLED, Stubs

INSIDE = Path(__file__).with_name("inside")
_UNPACKED_PER_BYTE = 2
_RESERVE = 4 * 10**9
"""What a build may want. With less to spare, finished environments go, and none is installed ahead of its cell."""


class Workspace:
    def __init__(self, cell: Cell, choice: Choice, provider: Provider, runner: Runner, progress: Progress) -> None:
        self.cell = cell
        self.choice = choice
        self.provider = provider
        self.runner = runner
        self.progress = progress
        self._owner = cache.key(str(cell.settings.project))[:8]
        name = f"{cell.framework.name}-{provider.name(choice)}-py{choice.python.minor}-{self._owner}"
        self.path = cache.area("work") / name
        self.alias = self.path
        """The path by which sccache knows it, while it is entered."""
        self.env = self.path / "env"
        self.python = self.env / "bin" / "python"
        self.site = self.env / "lib" / f"python{choice.python.minor}" / "site-packages"
        self.source = self.path / "src"
        self.scratch = self.path / "scratch"
        self.uncaught = self.scratch / "uncaught"
        """Lists the exceptions that have ended one of its Python processes."""
        self.borrowed = provider.sites(self.path)
        self.sites = (self.site, *self.borrowed)
        self._synced: Lock | None = None
        self._leftovers: Leftovers | None = None

    @property
    def framework_site(self) -> Path:
        return next((site for site in self.sites if (site / self.cell.framework.module).is_dir()), self.site)

    def diagnose(self, start: int, own: Sequence[str] = ()) -> Diagnosis:
        """Returns why the command failed whose output begins at `start`. `own` are the project's top-level names."""
        ended = self.uncaught.read_text("utf-8", "replace").splitlines() if self.uncaught.exists() else []
        context = Context((self.cell.framework,), frozenset(own), frozenset(ended))
        return failure.from_log(self.runner.log, start, context)

    def shortened(self, text: str) -> str:
        """Returns the text without the paths in the cache, which are long and differ between machines."""
        for folder in (self.source, self.framework_site, self.site, self.path):
            text = text.replace(f"{folder}/", "")
        return text

    def logging_to(self, log: Path) -> "Workspace":
        """Returns this workspace for another thread."""
        return Workspace(self.cell, self.choice, self.provider, self.runner.aside(log), self.progress)

    @contextlib.contextmanager
    def entered(self, leftovers: Leftovers) -> Iterator["Workspace"]:
        waiting = "waiting for this environment, which another run is using or which is still downloading"
        with cache.locked(self.path, lambda: self.progress(waiting)):
            process.kill_owned(str(self.path))
            for path in (self.scratch, *self.marks_of_stubs()):
                cache.remove(path)
            self.scratch.mkdir(parents=True)
            self.runner.log.write_bytes(b"")  # only now, when no other run of this cell is writing to it
            self._leftovers = leftovers
            leftovers.add(self.path, {})
            with alias.held(self.path, self._owner) as self.alias:
                try:
                    yield self
                finally:
                    process.kill_owned(str(self.path))

    def marks_of_stubs(self) -> list[Path]:
        """Returns a file for each stub that has been called."""
        return list(self.site.glob(f"nvidia/*/lib/*{CALLED}"))

    def sync(self, lock: Lock, routes: Routes) -> None:
        """Makes the environment hold exactly the lock."""
        if lock is self._synced:
            return
        downloads = {name: file for name, file in lock.files.items() if name not in lock.stubbed}
        self._require_space(downloads, routes.index)
        identity = cache.key(self.choice.python, self.borrowed, self.choice.file)
        whole = self.env / f".whole-{identity}"
        if not (whole.exists() and self.python.exists() and self._has_all_files()):
            cache.remove(self.env)
            self._uv(routes, "venv", "--no-project", "--python", str(self.choice.python.path), str(self.env))
        stubs = Stubs(self.cell.framework, lock, routes.index)
        with self._changing(whole):
            if not stubs.are_made:
                self._sync(lock, routes, {})
                stubs.make(self.site, os.environ)
            self._sync(lock, routes, stubs.paths)
            shutil.copyfile(INSIDE / "guard.py", self.site / "_compat_guard.py")
            shutil.copyfile(INSIDE / "pytest_plugin.py", self.site / "_compat_pytest.py")
            lines = ["import _compat_guard", *(f"import site; site.addsitedir({str(s)!a})" for s in self.borrowed)]
            (self.site / "_compat_guard.pth").write_text("\n".join(lines) + "\n")
        bytecode.share_packages(self.site)
        bytecode.share_standard_library(self.python, self.choice.python.minor)
        for name, file in downloads.items():
            mark_of(name, file).touch()
        if self._leftovers:
            self._leftovers.add(self.path, downloads)
        self._synced = lock

    def _sync(self, lock: Lock, routes: Routes, stubs: Mapping[str, Path]) -> None:
        lines = [*lock.pins(self.path), *(f"{name} @ {path.as_uri()}" for name, path in stubs.items())]
        (pins := self.path / "pins.txt").write_text("\n".join(lines), encoding="utf-8")
        # uv would take a stub, or any other wheel from a file, for the index's wheel of the same version.
        from_files = {canonicalize_name(p.parent.name.partition("-")[0]) for p in self.site.glob("*/direct_url.json")}
        flags = [f"--reinstall-package={name}" for name in sorted(from_files & {*lock.from_indexes} - {*lock.stubbed})]
        flags += ["--python", str(self.python), "--allow-empty-requirements"]
        self._uv(routes, "pip", "sync", str(pins), *flags, routed=[n for n in lock.routed if n not in lock.stubbed])

    def install(self, wheel: Path, top_levels: Sequence[str], routes: Routes) -> None:
        with self._changing(next(self.env.glob(".whole-*"))):
            # Without uv's cache, which knows a wheel by its name and could hand back an earlier build.
            flags = ["--no-deps", "--no-cache", "--reinstall", "--python", str(self.python)]
            self._uv(routes, "pip", "install", *flags, str(wheel))
        bytecode.forget_modules(self.site, top_levels)

    def edit_framework(self, *, for_cpu: bool) -> None:
        """Gives the framework's build files the form that the cell needs. All archs share the environment."""
        for member, edits in self.cell.framework.cpu_edits.items():
            installed, original = self.site / member, self.env / "originals" / member
            if not installed.is_file():
                continue
            if not original.exists():
                write_atomically(original, installed.read_bytes())
            content = original.read_bytes()
            for pattern, replacement in edits if for_cpu else ():
                content = re.sub(pattern.encode(), replacement.encode(), content)
            if content != installed.read_bytes():
                (edited := self.scratch / installed.name).write_bytes(content)
                edited.replace(installed)  # never through the file, which is a link into uv's cache

    def copy(self, source: tree.Tree) -> Path:
        """Makes a clean copy of the source, and returns the project's folder in it."""
        source.copy_to(self.source)
        bytecode.forget(self.source)
        project = self.source / self.cell.settings.project.relative_to(source.root)
        project.mkdir(parents=True, exist_ok=True)
        return project

    def require_release(self) -> None:
        name = self.cell.framework.name
        found = next((one.version for one in metadata.distributions(name=name, path=list(map(str, self.sites)))), None)
        if not found or Version(found).public != self.choice.release.public:
            message = f"the environment now has {name} {found or 'removed'}, not {self.choice.release}"
            raise Unavailable("floor-moved", message, "Keep the build and the checks from installing packages.", name)

    @contextlib.contextmanager
    def _changing(self, whole: Path) -> Iterator[None]:
        """Takes the mark away meanwhile, so that an environment whose change was cut short is made again."""
        whole.unlink(missing_ok=True)
        yield
        whole.touch()

    def _has_all_files(self) -> bool:
        """Returns whether the release is whole. uv trusts its record, and a lost header would look like none."""
        for name in self.cell.framework.distributions:
            for record in self.site.glob(f"{name.replace('-', '_')}-*.dist-info/RECORD"):
                for path, _, size in (
                    row for row in csv.reader(record.read_text("utf-8").splitlines()) if len(row) == 3
                ):
                    if size and not os.path.exists(f"{self.site}/{path}"):
                        return False
        return True

    def _require_space(self, downloads: Mapping[str, File], index: Index) -> None:
        def size(file: File) -> int:
            with contextlib.suppress(Unavailable):  # uv may have it in its cache, and otherwise says the same
                return file.size or index.client.size(file.url)
            return 0

        with ThreadPoolExecutor(http.CONNECTIONS) as pool:
            new = [file for name, file in downloads.items() if not mark_of(name, file).exists()]
            needed = sum(pool.map(size, new)) * _UNPACKED_PER_BYTE
        if self._leftovers and needed and shutil.disk_usage(self.path).free < needed + _RESERVE:
            self._leftovers.drop_environments(downloads)
        reserve = 0 if self._leftovers else _RESERVE
        cache.require_space(self.path, needed + reserve, f"{self.cell.framework.name} {self.choice.release}")

    def _uv(self, routes: Routes, *arguments: str, routed: Sequence[str] = ()) -> None:
        with routes.command(arguments, routed) as argv:
            done = self.runner.run(argv, cwd=self.cell.planner.matrix.root, env=uv.environment())
        if done.code:
            found = failure.from_log(self.runner.log, done.start)
            raise failure.Failed(failure.of_machine(found, "install-failed", "Read the log, and run again."))
