"""What compat installed in an environment, so that whatever a build or a check did to it can be undone."""

import os
import stat
from dataclasses import dataclass
from pathlib import Path

import msgspec

from compat.cell.environment import linked
from compat.system import cache
from compat.system.textfile import write_atomically

Stamp = tuple[int, ...]
_UVS_LOCK = ".lock"


@dataclass(frozen=True)
class Inventory:
    base: str
    """A key of the Python, the release and the indexes. An environment with another is made anew."""
    contents: str
    """A key of the packages."""
    on_disk: dict[str, str]
    """The lock's keys of the files on disk."""
    stamps: dict[str, Stamp]


def take(env: Path, site: Path, base: str, contents: str, on_disk: dict[str, str]) -> None:
    """Records the environment as it is now, once nothing that is written in it can reach uv's cache unseen."""
    files = _files(env)
    files |= linked.unshare(env, site, files)
    stamps = {name: _stamp(status) for name, status in files.items()}
    write_atomically(_path(env), msgspec.msgpack.encode(Inventory(base, contents, on_disk, stamps)))


def forget(env: Path) -> None:
    """Comes before each change, so that an environment whose change was cut short is made anew."""
    _path(env).unlink(missing_ok=True)


def restore(env: Path) -> Inventory | None:
    """Removes all that was added since the inventory, and returns that. None if anything was changed or removed."""
    try:
        recorded = msgspec.msgpack.decode(_path(env).read_bytes(), type=Inventory)
        files = _files(env)
    except (OSError, msgspec.DecodeError):
        return None
    for name, stamp in recorded.stamps.items():
        if name not in files or _stamp(files[name]) != stamp:
            return None
    for name in files.keys() - recorded.stamps.keys():
        cache.remove(env / name)
    return recorded


def _path(env: Path) -> Path:
    return env.with_name("inventory")


def _files(env: Path) -> dict[str, os.stat_result]:
    """Returns every file, link and folder, by its relative path."""
    found = {}
    pending = [""]
    while pending:
        prefix = pending.pop()
        with os.scandir(f"{env}/{prefix}") as listing:
            for entry in listing:
                status = found[prefix + entry.name] = entry.stat(follow_symlinks=False)
                if stat.S_ISDIR(status.st_mode):
                    pending.append(f"{prefix}{entry.name}/")
    found.pop(_UVS_LOCK, None)
    return found


def _stamp(status: os.stat_result) -> Stamp:
    if stat.S_ISDIR(status.st_mode):
        return (status.st_mode,)
    if status.st_size >= linked.LARGE:  # its ctime moves whenever another environment links to it
        return status.st_mode, status.st_size, status.st_mtime_ns, status.st_ino
    # A program can set a file's mtime back, but not its ctime.
    return status.st_mode, status.st_size, status.st_ctime_ns
