"""The workspaces that a run has finished with, and the disk that they can give back."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from compat.index import File
from compat.system import cache, process, uv


class Leftovers:
    def __init__(self) -> None:
        self.needed: Path | None = None
        """A path in the workspace whose compiles a search still replays."""
        self._downloads: dict[Path, dict[str, File]] = {}

    def add(self, workspace: Path, downloads: Mapping[str, File]) -> None:
        self._downloads[workspace] = self._downloads.pop(workspace, {}) | dict(downloads)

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
        unwanted = [(name, file) for name, file in files if wanted.get(name) != file]
        if unwanted and not os.environ.get("UV_CACHE_DIR"):
            names = sorted({name for name, _ in unwanted})
            process.capture([uv.program(), "cache", "clean", "--no-config", *names], env=uv.environment())
            for mark in (mark for name in names for mark in _marks().glob(f"{name}=*")):
                mark.unlink(missing_ok=True)

    def _unused(self) -> Iterator[Path]:
        for workspace in list(self._downloads):
            with cache.if_free(workspace) as is_taken:
                if is_taken and not (self.needed and self.needed.is_relative_to(workspace)):
                    yield workspace


def mark_of(name: str, file: File) -> Path:
    """Returns the file that says that a wheel has been downloaded."""
    return _marks() / f"{name}={cache.key(file.url)}"


def _marks() -> Path:
    """They live in uv's cache, so that both are pruned together."""
    (folder := cache.area("uv") / "compat-seen").mkdir(exist_ok=True)
    return folder
