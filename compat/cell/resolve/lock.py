"""A resolved set of packages, as uv's pylock.toml."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from packaging.pylock import Package, Pylock, PylockValidationError
from packaging.version import Version

from compat.cell.resolve.folders import Folders
from compat.index import File
from compat.project import nvidia
from compat.system.errors import Unavailable
from compat.system.tomlfile import tomllib


@lru_cache(maxsize=8)
def packages_in(text: str) -> dict[str, Package]:
    try:
        return {package.name: package for package in Pylock.from_dict({"packages": [], **tomllib.loads(text)}).packages}
    except PylockValidationError as error:
        raise Unavailable("resolve-failed", f"uv wrote a lock that cannot be read: {error}") from None


@dataclass(frozen=True)
class Lock:
    text: str
    lifted: tuple[str, ...] = ()
    """Packages that are newer than the release."""
    dated: bool = False
    made: float = 0.0
    is_for_build: bool = False
    routed: tuple[str, ...] = ()
    """The packages that came from an index of their own."""

    only_for_framework: tuple[str, ...] = ()
    """The large NVIDIA libraries that nothing else requires."""
    stubbed: tuple[str, ...] = ()
    """Those of them that a lean cell does without."""

    @property
    def packages(self) -> dict[str, Package]:
        return packages_in(self.text)

    @property
    def from_indexes(self) -> list[str]:
        return [name for name, one in self.packages.items() if not (one.archive or one.directory or one.vcs)]

    def version_of(self, name: str) -> Version | None:
        return self.packages[name].version if name in self.packages else None

    @property
    def files(self) -> dict[str, File]:
        """One wheel of each package that has to be downloaded."""
        found = {}
        for name, package in self.packages.items():
            wheels = [File(one.filename, one.url, one.size) for one in package.wheels or () if one.url]
            remote = [file for file in wheels if not file.path]
            if remote:
                found[name] = max(reversed(remote), key=lambda file: file.is_for_this_machine)
        return found

    @property
    def stubbed_libraries(self) -> set[str]:
        """The NVIDIA libraries for which it has stubs."""
        return set(filter(None, map(nvidia.in_wheel, self.stubbed)))

    def pins(self, start: Path, folders: Folders) -> Iterator[str]:
        """Yields the packages that are not stubbed, as requirements. Relative paths begin at `start`.

        Given the pylock.toml itself, uv files its downloads under that file's path, and so fetches torch again
        for every environment.
        """
        for name, package in self.packages.items():
            if name in self.stubbed:
                continue
            direct = package.archive or package.directory or package.vcs
            if not direct:
                yield f"{name}=={package.version}"
                continue
            url = getattr(direct, "url", None) or (start / (direct.path or "")).resolve().as_uri()
            if package.vcs:
                url = f"{package.vcs.type}+{url}@{package.vcs.commit_id}"
            if package.directory:
                url = folders.url(url)
            if direct.subdirectory:
                url += f"#subdirectory={direct.subdirectory}"
            yield f"{name} @ {url}"
