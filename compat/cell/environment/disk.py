"""Room for an environment's downloads: on the disk, and within the cache's limit."""

import contextlib
import os
import shutil
import weakref
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import IO

from compat.cell.environment import linked
from compat.index import File, Index, http
from compat.system import cache, jsonfile
from compat.system.errors import Unavailable

_UNPACKED_PER_BYTE = 2
_RESERVE = 4 * 10**9
"""What a build may want. With less to spare, finished environments go."""
_WORTH_MEASURING = 1000
"""The cache is not measured for a download of less than this part of its limit."""
_LIST = "downloads.json"


class UsedWorkspaces:
    """Those of one run, the latest last."""

    def __init__(self) -> None:
        self.needed: Path | None = None
        """A path in the workspace whose compiles a search still replays."""
        self._claims: dict[Path, IO[str] | None] = {}
        weakref.finalize(self, _release, self._claims)

    def add(self, workspace: Path, downloads: Mapping[str, File]) -> None:
        self._claims[workspace] = self._claims.pop(workspace, None) or cache.claim(workspace)
        if downloads:
            keys = {name: cache.key(file.url) for name, file in downloads.items()}
            jsonfile.save(workspace / _LIST, _downloads_of(workspace) | keys)
        for name, file in downloads.items():
            mark_of(name, file).touch()

    def make_room(self, workspace: Path, downloads: Mapping[str, File], index: Index, what: str) -> int:
        """Returns the bytes to download. Raises if they do not fit, even without the environments that no run needs."""

        def size(file: File) -> int:
            with contextlib.suppress(Unavailable):  # uv may have it in its cache, and otherwise says the same
                return file.size or index.client.size(file.url)
            return 0

        new = [file for name, file in downloads.items() if not mark_of(name, file).exists()]
        with ThreadPoolExecutor(http.CONNECTIONS) as pool:
            total = sum(pool.map(size, new))
        needed = total * _UNPACKED_PER_BYTE
        is_short = needed and _is_short_of(needed, workspace)
        for other in self._removable() if is_short else ():
            self._drop(other, downloads)
            if not (is_short := _is_short_of(needed, workspace)):
                break
        if is_short:
            cache.over_limit_mark().touch()
        cache.require_space(workspace, needed, what)
        return total

    def drop_sources(self) -> None:
        """Leaves one copy: the one that is needed, or else the last."""
        last = None if self.needed else next(reversed(self._claims), None)
        for workspace in self._unused(list(self._claims)):
            if workspace != last:
                cache.remove(workspace / "src")
                cache.remove(workspace / "scratch")

    def _removable(self) -> Iterator[Path]:
        """Yields the workspaces that no other run has used, the one used longest ago first."""
        used = {}
        for path in cache.area("work").glob(f"*/{_LIST}"):
            with contextlib.suppress(FileNotFoundError):  # another run is making room too
                used[path.parent] = path.parent.stat().st_mtime
        for workspace in self._unused(sorted(used, key=used.__getitem__)):
            if own := self._claims.pop(workspace, None):
                own.close()
            if alone := cache.claim(workspace, alone=True):
                with alone:
                    yield workspace

    def _drop(self, workspace: Path, wanted: Mapping[str, File]) -> None:
        """Removes its downloads too, which its files are links to, unless uv's cache is the user's."""
        own = _downloads_of(workspace)
        cache.remove(workspace)
        others = [_downloads_of(path.parent) for path in cache.area("work").glob(f"*/{_LIST}")]
        still_used = {key for one in others for key in one.values()} | {cache.key(one.url) for one in wanted.values()}
        unwanted = sorted(name for name, key in own.items() if key not in still_used)
        if not unwanted or os.environ.get("UV_CACHE_DIR"):
            return
        linked.remove_from_uv(unwanted)
        for name in unwanted:
            for mark in _marks().glob(f"{name}=*"):
                mark.unlink(missing_ok=True)

    def _unused(self, among: Sequence[Path]) -> Iterator[Path]:
        for workspace in among:
            is_needed = self.needed and self.needed.is_relative_to(workspace)
            with cache.if_free(workspace) as is_taken:
                if is_taken and not is_needed:
                    yield workspace


def _release(claims: Mapping[Path, IO[str] | None]) -> None:
    for claim in filter(None, claims.values()):
        claim.close()


def _downloads_of(workspace: Path) -> dict[str, str]:
    return jsonfile.recall(workspace / _LIST, dict[str, str]) or {}


def _is_short_of(needed: int, workspace: Path) -> bool:
    if shutil.disk_usage(workspace).free < needed + _RESERVE:
        return True
    limit = cache.limit()
    return needed * _WORTH_MEASURING > limit and sum(entry.size for entry in cache.entries()) + needed > limit


def mark_of(name: str, file: File) -> Path:
    """Returns the file that says that a wheel has been downloaded."""
    return _marks() / f"{name}={cache.key(file.url)}"


def _marks() -> Path:
    """Returns a folder in uv's cache, so that both are pruned together."""
    folder = cache.area("uv") / "compat-seen"
    folder.mkdir(exist_ok=True)
    return folder
