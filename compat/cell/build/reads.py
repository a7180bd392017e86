"""What a build asked for from outside its workspace. A kept wheel stands only while that stays as it was."""

import functools
import os
import stat
import sys
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from compat.cell.environment import variables
from compat.cell.environment.workspace import Workspace
from compat.project import folders
from compat.system import cache, process
from compat.toolchain import host

_SOURCE = Path(__file__).with_name("reads.c")
_NOT_FILES = ("/proc/", "/sys/", "/run/")
_ABSENT = "absent"


@dataclass(frozen=True)
class Requested:
    """The packages that the backend asked for, beyond those in the manifest."""

    requirements: tuple[str, ...]
    key: str
    """Of all that was then installed."""


@dataclass(frozen=True)
class Reads:
    stamps: dict[str, str] = field(default_factory=dict)
    """For each path that was opened or asked after, what changes whenever it does."""
    listings: dict[str, str] = field(default_factory=dict)
    """For each folder that was listed, a key of the names in it."""
    requested: Requested | None = None

    def still_hold(self) -> bool:
        if any(_stamp(path) != before for path, before in self.stamps.items()):
            return False
        return all(_listing(path) == before for path, before in self.listings.items())


class Recorder:
    """Records by a small preloaded library, which sees setup.py, CMake, the compilers and `cat` alike."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._library = _library()
        self._notes = workspace.scratch / "reads"
        self._whole = self._notes / "whole"
        self._searched: set[str] = set()
        """The folders on PATH. A program that a build tries in vain may come to any of them."""
        self._notes.mkdir()
        self._whole.touch()
        self._began = self._whole.stat().st_ctime_ns

    def added_to(self, env: Mapping[str, str]) -> dict[str, str]:
        if not self._library:
            return dict(env)
        self._searched.update(env.get("PATH", "").split(os.pathsep))
        return {
            **env,
            "COMPAT_READS": str(self._notes),
            "LD_PRELOAD": f"{env.get('LD_PRELOAD', '')} {self._library}".strip(),
            # A program that was built with the sanitizer would refuse to start behind another library.
            "ASAN_OPTIONS": f"verify_asan_link_order=0:{env.get('ASAN_OPTIONS', '')}",
        }

    def reads(self, requested: Requested | None) -> Reads | None:
        """Returns None if they are not all known, or if one has changed since the build began."""
        notes = [note for note in self._notes.iterdir() if note != self._whole]
        if not notes or not self._whole.exists():
            return None
        found = Reads(requested=requested)
        passing = self._passing()
        asked = [(os.readlink(note), note.name.startswith("l")) for note in notes]
        asked += [(folder, True) for folder in self._searched if os.path.isabs(folder)]
        real_folder = functools.cache(os.path.realpath)  # most of the thousand paths share a few folders
        for path, is_listing in asked:
            folder, name = os.path.split(path)
            if f"{os.path.normpath(os.path.join(real_folder(folder), name))}/".startswith(passing):
                continue
            if path.startswith(f"{self._workspace.path}/"):  # which will be gone, though the file is outside
                path = os.path.realpath(path)
            if (is_listing or os.path.isfile(path)) and self._has_changed(path):
                return None
            if is_listing:
                found.listings[path] = _listing(path)
            else:
                found.stamps[path] = _stamp(path)
        return found

    def _passing(self) -> tuple[str, ...]:
        """Returns the starts of the paths that are the attempt's own, or that every build writes to."""
        own = [self._workspace.path, self._workspace.temporary, variables.bytecode_folder()]
        own += [cache.area("locks"), cache.area("sccache"), cache.plain_alias(self._workspace.path)]
        cargo = os.path.realpath(os.environ.get("CARGO_HOME") or os.path.expanduser("~/.cargo"))
        spellings = {spelling for folder in own for spelling in (str(folder), os.path.realpath(folder))}
        # /dev/shm holds files like any other folder, apart from the semaphores of `multiprocessing`.
        devices = [f"/dev/{name}" for name in folders.names_in(Path("/dev")) if name != "shm"]
        return (*_NOT_FILES, *devices, "/dev/shm/sem.", *(f"{folder}/" for folder in spellings), f"{cargo}/.")

    def _has_changed(self, path: str) -> bool:
        try:
            return os.stat(path).st_mtime_ns > self._began
        except OSError:
            return False


def _stamp(path: str) -> str:
    if os.path.islink(path):
        return f"{os.path.realpath(path)}: {_stamp_of_target(path)}"
    return _stamp_of_target(path)


def _stamp_of_target(path: str) -> str:
    try:
        status = os.stat(path)
    except OSError:
        return _ABSENT
    if not stat.S_ISREG(status.st_mode):
        return stat.filemode(status.st_mode)[0]
    if status.st_nlink > 1:  # its ctime moves with each new link, as when uv installs it elsewhere
        return f"{status.st_size}-{status.st_mtime_ns}-{status.st_ino}"
    return f"{status.st_size}-{status.st_mtime_ns}-{status.st_ctime_ns}"


def _listing(path: str) -> str:
    try:
        return cache.key(sorted(set(os.listdir(path)) - {"__pycache__"}))
    except OSError:
        return _ABSENT


def _library() -> Path | None:
    """Returns the compiled recorder, or None on a machine that cannot make one. No wheel is kept there."""
    compilers = host.on_machine({"PATH": os.environ.get("PATH", os.defpath)})
    if not compilers:
        return None
    folder = cache.area("tools") / f"reads-{cache.key(_SOURCE.read_bytes(), compilers.version, os.uname().machine)}"
    library = folder / "reads.so"
    if not library.exists():
        folder.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            made = Path(scratch, library.name)
            if process.capture([*compilers.cc, "-shared", "-fPIC", "-w", _SOURCE, "-ldl", "-o", made]).code:
                return None
            tried = process.capture(
                [sys.executable, "-I", "-S", "-c", ""], cwd=made.parent, env={"LD_PRELOAD": "./reads.so"}
            )
            if tried.code or tried.err:
                return None
            made.replace(library)
    return cache.plain_alias(folder) / library.name  # LD_PRELOAD is split at spaces
