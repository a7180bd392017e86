"""The packages in a workspace's environment."""

import os
import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

import psutil
from packaging.utils import canonicalize_name

from compat.cell import failure
from compat.cell.environment import inventory, linked
from compat.cell.environment.disk import UsedWorkspaces
from compat.cell.environment.stubs import CALLED, Stubs
from compat.cell.environment.workspace import INSIDE, Workspace
from compat.cell.resolve.folders import Folders
from compat.cell.resolve.lock import Lock
from compat.index.routes import Routes
from compat.judge.attempt import Output, Step
from compat.system import cache, uv
from compat.system.process import Tick
from compat.system.progress import Detail, Progress
from compat.system.textfile import write_atomically

_OUR_MODULES = {"_compat_bytecode": "bytecode.py", "_compat_guard": "guard.py", "_compat_pytest": "pytest_plugin.py"}


class Packages:
    def __init__(self, workspace: Workspace, routes: Routes, folders: Folders, used: UsedWorkspaces) -> None:
        self._workspace = workspace
        self._routes = routes
        self._folders = folders
        self._used = used
        self._has_synced = False
        self._was_a_stub_called = False

    def was_a_stub_called(self) -> bool:
        """Returns whether this attempt has called one. The mark that a stub leaves lasts only until the next sync."""
        if self._has_synced and any(self._workspace.site.glob(f"nvidia/*/lib/*{CALLED}")):
            self._was_a_stub_called = True
        return self._was_a_stub_called

    def sync(self, lock: Lock) -> None:
        """Makes the environment hold exactly the lock, with nothing of what has run in it so far."""
        workspace, choice = self._workspace, self._workspace.choice
        self.was_a_stub_called()
        downloads = {name: file for name, file in lock.downloads.items() if name not in lock.stubbed}
        what = f"{workspace.cell.framework.name} {choice.release}"
        to_download = self._used.make_room(workspace.path, downloads, self._routes.index, what)
        stubs = Stubs(workspace.cell.framework, lock, self._routes.index)
        ours = [(INSIDE / name).read_bytes() for name in _OUR_MODULES.values()]
        base = cache.key(choice.python, workspace.borrowed, choice.file, self._routes.key)
        contents = cache.key(lock.key, stubs.paths, self._edits(), ours)

        found = inventory.restore(workspace.env)
        with workspace.runner.watched_by(_download_counter(to_download, workspace.progress)):
            if not found or found.base != base or not workspace.python.exists():
                self._create()
                self._change(lock, stubs, base, contents, installed={})
            # Only uv can tell whether a folder or an address that the lock names is still the same.
            elif found.contents != contents or lock.addresses:
                self._change(lock, stubs, base, contents, installed=found.on_disk)
        self._has_synced = True
        self._used.add(workspace.path, downloads)

    def install(self, wheel: Path) -> None:
        """Adds the project's wheel, until the next sync."""
        # Without uv's cache, which knows a wheel by its name and could hand back an earlier build.
        flags = ["--no-deps", "--no-cache", "--reinstall", "--python", str(self._workspace.python)]
        self._uv(["pip", "install", *flags, str(wheel)])

    def _create(self) -> None:
        workspace = self._workspace
        inventory.forget(workspace.env)
        cache.remove(workspace.env)
        self._uv(["venv", "--no-project", "--python", str(workspace.choice.python.path), str(workspace.env)])

    def _change(self, lock: Lock, stubs: Stubs, base: str, contents: str, installed: Mapping[str, str]) -> None:
        """`installed` has the keys of the files on disk that the environment was made from."""
        workspace = self._workspace
        # In an environment and in its cache, uv knows a wheel from `find-links` by its name alone.
        renewed = {name for name in lock.names if lock.on_disk.get(name) != installed.get(name)}
        inventory.forget(workspace.env)
        linked.discard_altered()
        for name, file in lock.files.items():
            if not file.is_wheel and name != workspace.cell.framework.name:
                workspace.progress(f"building {name} {file.version} from its source, since it has no wheel here")
        if stubs.are_made:
            self._uv_sync(lock, stubs.paths, renewed)
        else:
            self._uv_sync(lock, {}, renewed)
            stubs.make(workspace.site, os.environ)
            self._uv_sync(lock, stubs.paths, renewed=set())
        self._add_our_modules()
        self._edit_framework()
        inventory.take(workspace.env, workspace.site, base, contents, lock.on_disk)

    def _uv_sync(self, lock: Lock, stubs: Mapping[str, Path], renewed: set[str]) -> None:
        workspace = self._workspace
        lines = list(lock.pins(self._folders))
        lines += [f"{name} @ {path.as_uri()}" for name, path in stubs.items()]
        pins = workspace.path / "pins.txt"
        pins.write_text("\n".join(lines), encoding="utf-8")
        # uv would take a stub, or any other wheel from a file, for the index's wheel of the same version.
        marks = workspace.site.glob("*/direct_url.json")
        from_files = {canonicalize_name(mark.parent.name.partition("-")[0]) for mark in marks}
        again = from_files.intersection(lock.versions) - set(lock.stubbed)
        flags = [f"--reinstall-package={name}" for name in sorted(again | renewed)]
        flags += ["--python", str(workspace.python), "--allow-empty-requirements"]
        self._uv(["pip", "sync", str(pins), *flags], [name for name in lock.routed if name not in lock.stubbed])

    def _add_our_modules(self) -> None:
        site = self._workspace.site
        for module, file in _OUR_MODULES.items():
            shutil.copyfile(INSIDE / file, site / f"{module}.py")
        lines = ["import _compat_bytecode", "import _compat_guard"]
        lines += [f"import site; site.addsitedir({str(folder)!a})" for folder in self._workspace.borrowed]
        (site / "_compat_guard.pth").write_text("\n".join(lines) + "\n")

    def _edits(self) -> dict[str, Sequence[tuple[str, str]]]:
        """Returns what to replace in each of the framework's build files."""
        cell = self._workspace.cell
        return {} if cell.target.archs else dict(cell.framework.cpu_edits)

    def _edit_framework(self) -> None:
        for member, edits in self._edits().items():
            installed = self._workspace.site / member
            if not installed.is_file():
                continue
            content = installed.read_bytes()
            for pattern, replacement in edits:
                content = re.sub(pattern.encode(), replacement.encode(), content)
            write_atomically(installed, content)  # never through the file, which may be a link into uv's cache

    def _uv(self, arguments: Sequence[str], routed: Sequence[str] = ()) -> None:
        runner, root = self._workspace.runner, self._workspace.cell.planner.matrix.root
        with self._routes.command(arguments, routed) as argv:
            done = runner.run(argv, cwd=root, env=uv.environment())
        if done.code:
            raise failure.Failed(Output(Step.INSTALL, failure.lines_of(runner.log, done.start)))


def _download_counter(total: int, progress: Progress) -> Tick:
    """Returns what shows the bytes that the machine has received since, as uv tells only a terminal of its own."""

    def received() -> int:
        counters = psutil.net_io_counters()
        return counters.bytes_recv if counters else 0

    before = received() if total else 0

    def tick() -> None:
        if total and (done := min(received() - before, total)) > 0:
            progress(Detail(f"{cache.show_size(done)} of {cache.show_size(total)} downloaded"))

    return tick
