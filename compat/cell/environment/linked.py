"""The files that an environment shares with uv's cache, by hard links. A write to one reaches every other user of it.

A small file is replaced by a copy. A large one would fill the disk, so it stays shared and is watched: compat keeps
one more link to it, whose name says how the file was. A package whose file has changed is thrown out of uv's cache.
"""

import contextlib
import errno
import os
import stat
from collections.abc import Mapping
from importlib import metadata
from pathlib import Path

from packaging.utils import canonicalize_name

from compat.system import background, cache, process, uv

LARGE = 2 * 2**20
"""Of torch and jax, only native libraries and programs are larger."""


def unshare(env: Path, site: Path, files: Mapping[str, os.stat_result]) -> dict[str, os.stat_result]:
    """Copies or watches each of these files of the environment that is shared. Returns the copies."""
    shared = {name: status for name, status in files.items() if stat.S_ISREG(status.st_mode) and status.st_nlink > 1}
    _watch(env, site, {name: status for name, status in shared.items() if status.st_size >= LARGE})
    small = [name for name, status in shared.items() if status.st_size < LARGE]

    def copy_all(names: list[str]) -> dict[str, os.stat_result]:
        return {name: _replace_with_copy(f"{env}/{name}", files[name]) for name in names}

    # A torch has ten thousand of them, and the time goes to the kernel. Each thread gets folders of its own.
    half = len(small) // 2
    other_half = background.start(lambda: copy_all(small[half:]))
    try:
        copies = copy_all(small[:half])
    finally:
        other_half.exception()  # waits, so that nothing is written once the workspace has been left
    return copies | other_half.result()


def _watch(env: Path, site: Path, large: Mapping[str, os.stat_result]) -> None:
    watched = {name.partition("=")[2] for name in os.listdir(_links())}
    new = {name: status for name, status in large.items() if _state(status) not in watched}
    if not new:
        return
    for package, record in _records(site).items():
        for name, status in new.items():
            if f"{os.path.relpath(env / name, site)}," in record:
                with contextlib.suppress(FileExistsError):
                    os.link(env / name, _links() / f"{package}={_state(status)}")


def discard_altered() -> None:
    """Throws each package out of uv's cache whose large file has been written to, and forgets those that are gone."""
    altered: dict[Path, str] = {}
    for link in _links().iterdir():
        package, _, state = link.name.partition("=")
        with contextlib.suppress(FileNotFoundError):  # another run is doing the same
            status = link.stat()
            if status.st_nlink == 1:
                link.unlink()
            elif _state(status) != state:
                altered[link] = package
    if altered and _clean(sorted(set(altered.values()))):
        _unlink_in_uv([link.stat() for link in altered if link.exists()])
        for link in altered:
            link.unlink(missing_ok=True)


def remove_from_uv(packages: list[str]) -> None:
    """Frees the disk of these packages. uv keeps a file for as long as anything else links to it."""
    for link in _links().iterdir():
        if link.name.partition("=")[0] in packages:
            link.unlink(missing_ok=True)
    _clean(packages)


def _clean(packages: list[str]) -> bool:
    """Returns whether uv has removed these packages from its cache."""
    done = process.capture([uv.program(), "cache", "clean", "--no-config", *packages], env=uv.environment())
    return not done.code


def _unlink_in_uv(files: list[os.stat_result]) -> None:
    """uv also keeps a file under the hash that it had when it was unpacked, and links the next download to that."""
    for folder, _, names in os.walk(uv.environment()["UV_CACHE_DIR"]):
        for path in (Path(folder, name) for name in names):
            with contextlib.suppress(FileNotFoundError):
                if any(os.path.samestat(path.lstat(), file) for file in files):
                    path.unlink()


def _links() -> Path:
    """Returns a folder in uv's cache, so that both are pruned together."""
    folder = cache.area("uv") / "compat-linked"
    folder.mkdir(exist_ok=True)
    return folder


def _state(status: os.stat_result) -> str:
    return f"{status.st_ino}-{status.st_size}-{status.st_mtime_ns}-{status.st_mode}"


def _records(site: Path) -> dict[str, str]:
    """Returns the list of each package's files."""
    installed = metadata.distributions(path=[str(site)])
    return {canonicalize_name(one.name): one.read_text("RECORD") or "" for one in installed}


def _replace_with_copy(path: str, status: os.stat_result) -> os.stat_result:
    """Returns the status of the copy. Python's file objects would double the number of system calls."""
    shared = os.open(path, os.O_RDONLY)
    try:
        os.unlink(path)
        copy = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, stat.S_IMODE(status.st_mode))
        try:
            if os.sendfile(copy, shared, 0, status.st_size) < status.st_size:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), path)
            return os.fstat(copy)
        finally:
            os.close(copy)
    finally:
        os.close(shared)
