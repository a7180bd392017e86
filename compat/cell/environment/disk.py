"""Room for an environment's downloads, and the disk that a run's finished workspaces can give back."""

import contextlib
import os
import shutil
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from compat.cell.environment import linked
from compat.index import File, Index, http
from compat.system import cache
from compat.system.errors import Unavailable

_UNPACKED_PER_BYTE = 2
_RESERVE = 4 * 10**9
"""What a build may want. With less to spare, finished environments go."""


class UsedWorkspaces:
    """Those of one run, the latest last."""

    def __init__(self) -> None:
        self.needed: Path | None = None
        """A path in the workspace whose compiles a search still replays."""
        self._downloads: dict[Path, dict[str, File]] = {}

    def add(self, workspace: Path, downloads: Mapping[str, File]) -> None:
        self._downloads[workspace] = self._downloads.pop(workspace, {}) | dict(downloads)
        for name, file in downloads.items():
            mark_of(name, file).touch()

    def make_room(self, workspace: Path, downloads: Mapping[str, File], index: Index, what: str) -> None:
        """Raises if these downloads do not fit, even without the run's finished environments."""

        def size(file: File) -> int:
            with contextlib.suppress(Unavailable):  # uv may have it in its cache, and otherwise says the same
                return file.size or index.client.size(file.url)
            return 0

        new = [file for name, file in downloads.items() if not mark_of(name, file).exists()]
        with ThreadPoolExecutor(http.CONNECTIONS) as pool:
            needed = sum(pool.map(size, new)) * _UNPACKED_PER_BYTE
        if needed and shutil.disk_usage(workspace).free < needed + _RESERVE:
            self.drop_environments(downloads)
        cache.require_space(workspace, needed, what)

    def drop_sources(self) -> None:
        """Leaves one copy: the one that is needed, or else the last."""
        last = None if self.needed else next(reversed(self._downloads), None)
        for workspace in self._unused():
            if workspace != last:
                cache.remove(workspace / "src")
                cache.remove(workspace / "scratch")

    def drop_environments(self, wanted: Mapping[str, File]) -> None:
        """Removes their downloads too, which their files are links to, unless uv's cache is the user's."""
        files: list[tuple[str, File]] = []
        for workspace in self._unused():
            cache.remove(workspace)
            files += self._downloads.pop(workspace).items()
        unwanted = sorted({name for name, file in files if wanted.get(name) != file})
        if not unwanted or os.environ.get("UV_CACHE_DIR"):
            return
        linked.remove_from_uv(unwanted)
        for name in unwanted:
            for mark in _marks().glob(f"{name}=*"):
                mark.unlink(missing_ok=True)

    def _unused(self) -> Iterator[Path]:
        for workspace in list(self._downloads):
            is_needed = self.needed and self.needed.is_relative_to(workspace)
            with cache.if_free(workspace) as is_taken:
                if is_taken and not is_needed:
                    yield workspace


def mark_of(name: str, file: File) -> Path:
    """Returns the file that says that a wheel has been downloaded."""
    return _marks() / f"{name}={cache.key(file.url)}"


def _marks() -> Path:
    """Returns a folder in uv's cache, so that both are pruned together."""
    folder = cache.area("uv") / "compat-seen"
    folder.mkdir(exist_ok=True)
    return folder
