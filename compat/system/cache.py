"""What is kept between runs: where it lives, who is using it, and pruning."""

import contextlib
import hashlib
import importlib.util
import os
import re
import shutil
import stat
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from compat.system.errors import Unavailable, UsageError

AREAS = {
    "work": "environments and source copies",
    "wheels": "wheels that passed",
    "sccache": "compiled objects",
    "releases": "index pages and files read from releases",
    "tools": "sccache, nvcc, libraries, compilers and Pythons from conda-forge",
    "uv": "downloaded packages",
}
_DEFAULT_LIMIT = "30GB"
_TAG = "Signature: 8a477f597d28d172789f06886806bc55\n# Made by compat. `compat cache prune` empties it.\n"


def root() -> Path:
    if chosen := os.environ.get("COMPAT_CACHE_DIR"):
        return Path(chosen).expanduser().resolve()
    import platformdirs

    return platformdirs.user_cache_path("compat", appauthor=False).resolve()


def limit() -> int:
    try:
        return parse_size(os.environ.get("COMPAT_CACHE_LIMIT") or _DEFAULT_LIMIT)
    except ValueError as error:
        raise UsageError(f"COMPAT_CACHE_LIMIT: {error}") from None


def over_limit_mark() -> Path:
    """Returns the file by which a run that could not free enough asks the next to prune."""
    return area("locks") / "over-limit"


def _area_path(name: str) -> Path:
    """COMPAT_CACHE_DIR may be a folder that others use too, so all of ours is under one name in it."""
    return root() / "compat-v1" / name


def area(name: str) -> Path:
    path = _area_path(name)
    try:
        if not path.is_dir():
            path.mkdir(parents=True, exist_ok=True)
            (path.parent / "CACHEDIR.TAG").write_text(_TAG)
            (path.parent / ".gitignore").write_text("*\n")
    except OSError as error:
        raise from_os_error(error) from None
    return path


def plain_alias(folder: Path) -> Path:
    """Returns the folder under a stable name that survives being split into words, as CC and CUDA_HOME are."""
    if re.fullmatch(r"[\w./+-]+", str(folder), re.ASCII):
        return folder
    if not hasattr(os, "getuid"):
        return folder  # Windows, where no cell runs
    links = Path(f"/tmp/compat-{os.getuid()}")
    links.mkdir(mode=0o700, exist_ok=True)
    if links.is_symlink() or links.stat().st_uid != os.getuid():
        raise Unavailable("read-only", f"{links} belongs to someone else", "Use a cache path without spaces.")
    alias = links / key(str(folder))
    with contextlib.suppress(FileExistsError):
        alias.symlink_to(folder)
    return alias


def from_os_error(error: OSError) -> Unavailable:
    import errno

    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return Unavailable("disk-full", str(error), "Free some disk; `compat cache prune` helps.", error.strerror)
    if error.errno in (errno.EACCES, errno.EPERM, errno.EROFS, errno.ENOTDIR, errno.EEXIST):
        return Unavailable("read-only", str(error), "Point COMPAT_CACHE_DIR at a writable folder.", error.strerror)
    return Unavailable("system-error", str(error), subject=error.strerror)


def key(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode(errors="backslashreplace")).hexdigest()[:20]


def file_digest(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as stream:
        while chunk := stream.read(2**20):
            digest.update(chunk)
    return digest.hexdigest()


def _lock_path(entry: Path) -> Path:
    return area("locks") / key(str(entry))


@contextlib.contextmanager
def locked(entry: Path, on_wait: Callable[[], None] = lambda: None) -> Iterator[None]:
    """Takes exclusive use of one entry. The system drops the lock when its holder dies."""
    import filelock

    lock = filelock.FileLock(_lock_path(entry))
    try:
        lock.acquire(timeout=0)
    except filelock.Timeout:
        on_wait()
        lock.acquire()
    try:
        yield
    finally:
        with contextlib.suppress(OSError):
            os.utime(entry)  # pruning goes by last use
        lock.release()


@contextlib.contextmanager
def if_free(entry: Path) -> Iterator[bool]:
    """Yields whether it has taken the entry, without waiting for whoever else holds it."""
    import filelock

    with contextlib.ExitStack() as held:
        try:
            held.enter_context(filelock.FileLock(_lock_path(entry), timeout=0))
        except filelock.Timeout:
            is_taken = False
        else:
            is_taken = True
        yield is_taken


@contextlib.contextmanager
def in_use(*, alone: bool = False) -> Iterator[None]:
    """Held, shared, by every run, and `alone` by pruning, which so never takes what a run is reading."""
    if not importlib.util.find_spec("fcntl"):
        yield  # Windows, where no cell runs
        return
    import fcntl

    with (area("locks") / "in-use").open("a") as handle:
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB if alone else fcntl.LOCK_SH)
        except BlockingIOError:
            raise Unavailable("cache-busy", "another compat is using the cache", "Prune when it ends.") from None
        yield


def claim(entry: Path, *, alone: bool = False) -> IO[str] | None:
    """Returns what keeps other runs from removing an entry, until it is closed. `alone` gives None if one holds it."""
    import fcntl

    handle = _lock_path(entry).with_suffix(".claim").open("a")
    try:
        fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB if alone else fcntl.LOCK_SH)
    except BlockingIOError:
        handle.close()
        return None
    return handle


def remove(path: Path) -> None:
    """Deletes a file, link or tree, read-only folders included. Never follows a link."""
    if path.is_symlink() or path.is_file():
        path.unlink()
    elif path.exists():
        shutil.rmtree(path, ignore_errors=True)
        if path.exists():
            path.chmod(stat.S_IRWXU)
            for child in path.iterdir():
                remove(child)
            path.rmdir()


def require_space(path: Path, needed: int, what: str) -> None:
    free = shutil.disk_usage(path).free
    if free < needed:
        raise Unavailable(
            "disk-full",
            f"{what} needs about {show_size(needed)} in {path}, and {show_size(free)} is free",
            "Free some disk (`compat cache prune`), or move COMPAT_CACHE_DIR.",
        )


def parse_size(text: str) -> int:
    if not (found := re.fullmatch(r"(\d+(?:\.\d+)?) ?([kmgt]?)(i?)b?", text.lower())):
        raise ValueError(f'expected a size such as "20GB", got "{text}"')
    return int(float(found[1]) * (1024 if found[3] else 1000) ** " kmgt".index(found[2] or " "))


def show_size(size: float) -> str:
    for unit in ("B", "kB", "MB"):
        if size < 1000:
            return f"{size:.0f} {unit}"
        size /= 1000
    return f"{size:.1f} GB"


@dataclass(frozen=True)
class Entry:
    area: str
    path: Path
    size: int
    used: float


def entries() -> list[Entry]:
    """Returns the least recently used first. A file that is hard-linked from the downloads counts there."""
    seen: set[tuple[int, int]] = set()
    found = []
    for name in reversed(AREAS):
        folder = _area_path(name)
        if not folder.is_dir() or folder.is_symlink():
            continue
        # uv's cache is only consistent as a whole.
        for path in [folder] if name == "uv" else sorted(folder.iterdir()):
            with contextlib.suppress(FileNotFoundError):  # a run is making room
                found.append(Entry(name, path, _size(path, seen), path.lstat().st_mtime))
    return sorted(found, key=lambda entry: (entry.area == "uv", entry.used))


def _size(path: Path, seen: set[tuple[int, int]]) -> int:
    total = 0
    files = (os.path.join(folder, name) for folder, _, names in os.walk(path) for name in names)
    for file in files if path.is_dir() and not path.is_symlink() else [str(path)]:
        with contextlib.suppress(OSError):
            status = os.lstat(file)
            if (status.st_dev, status.st_ino) not in seen:
                seen.add((status.st_dev, status.st_ino))
                total += status.st_size
    return total


def prune(areas: list[str], limit: int) -> list[Entry]:
    """Removes entries of `areas`, oldest first, until the whole cache fits in `limit` bytes."""
    with in_use(alone=True):
        present = entries()
        total = sum(entry.size for entry in present)
        removed = []
        for entry in present:
            if entry.area in areas and (total > limit or not limit):
                remove(entry.path)
                total -= entry.size
                removed.append(entry)
        return removed
