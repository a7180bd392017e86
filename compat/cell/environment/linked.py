"""The files that an environment shares with uv's cache, by hard links. A write to one reaches every other user of it.

A small file is replaced by a copy. A large one would fill the disk, so it stays shared and is watched: compat keeps
one more link to it, whose name says how the file was. A package whose file has changed is thrown out of uv's cache.
"""

import contextlib
import os
import stat
from collections.abc import Mapping
from importlib import metadata
from pathlib import Path

from packaging.utils import canonicalize_name

from compat.system import cache, process, uv

LARGE = 2 * 2**20
"""Of torch and jax, only native libraries and programs are larger."""


def unshare(env: Path, site: Path, files: Mapping[str, os.stat_result]) -> list[str]:
    """Copies or watches each of these files of the environment that is shared. Returns those that it replaced."""
    watched = {name.partition("=")[2] for name in os.listdir(_links())}
    copied, large = [], []
    for name, status in files.items():
        if not stat.S_ISREG(status.st_mode) or status.st_nlink == 1:
            continue
        if status.st_size < LARGE:
            _replace_with_copy(f"{env}/{name}", status)
            copied.append(name)
        elif _state(status) not in watched:
            large.append(name)
    records = _records(site) if large else {}
    for name in large:
        listed = os.path.relpath(env / name, site)
        for package in (package for package, record in records.items() if f"{listed}," in record):
            with contextlib.suppress(FileExistsError):
                os.link(env / name, _links() / f"{package}={_state(files[name])}")
    return copied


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
    if altered and remove_from_uv(sorted(set(altered.values()))):
        for link in altered:
            link.unlink(missing_ok=True)


def remove_from_uv(packages: list[str]) -> bool:
    """Returns whether uv has removed these packages from its cache."""
    done = process.capture([uv.program(), "cache", "clean", "--no-config", *packages], env=uv.environment())
    return not done.code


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


def _replace_with_copy(path: str, status: os.stat_result) -> None:
    with open(path, "rb") as shared:
        content = shared.read()
    os.unlink(path)
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, stat.S_IMODE(status.st_mode)), "wb") as copy:
        copy.write(content)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
