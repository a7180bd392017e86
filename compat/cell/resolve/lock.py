"""A resolved set of packages."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from packaging.utils import canonicalize_name
from packaging.version import Version

from compat.cell.resolve.folders import Folders
from compat.index import File
from compat.project import nvidia
from compat.system import cache

FORMAT = ("--format=requirements.txt", "--annotation-style=line", "--no-header")
"""For a pylock.toml, uv downloads each wheel that its index gives no hash for, and says nothing of what needs what."""
_LINE = re.compile(r"(?P<name>[\w.-]+)(==(?P<version>\S+)| @ (?P<url>.+))")


@dataclass(frozen=True)
class Lock:
    versions: Mapping[str, Version]
    """Of the packages that come from an index."""
    addresses: Mapping[str, str]
    """Of the others."""
    required_by: Mapping[str, frozenset[str]]
    has_unnamed: bool = False
    """Whether it lacks folders, which uv lists without their names."""
    is_for_build: bool = False
    routed: tuple[str, ...] = ()
    """The packages that came from an index of their own."""
    files: Mapping[str, File] = field(default_factory=dict)
    """What uv will install of each package, as far as the indexes tell."""
    on_disk: dict[str, str] = field(default_factory=dict)
    """For each package that may come from disk, a key of its files, which can be replaced under their names."""
    stubbed: tuple[str, ...] = ()
    """The large NVIDIA libraries that a lean cell does without."""

    @classmethod
    def read(cls, text: str) -> "Lock":
        """Reads what `uv pip compile` writes in `FORMAT`."""
        versions, addresses, required_by = {}, {}, {}
        has_unnamed = False
        for line in text.splitlines():
            requirement, _, parents = line.partition(" # via ")
            found = _LINE.fullmatch(requirement.strip())
            if not found:
                has_unnamed = has_unnamed or bool(parents)
                continue
            name: str = canonicalize_name(found["name"])
            required_by[name] = frozenset(parents.strip().split(", "))
            if found["version"]:
                versions[name] = Version(found["version"])
            else:
                addresses[name] = found["url"]
        return cls(versions, addresses, required_by, has_unnamed)

    @property
    def names(self) -> set[str]:
        return {*self.versions, *self.addresses}

    @property
    def key(self) -> str:
        """Changes with whatever tells one lock from another."""
        return cache.key(list(self._lines(self.addresses)), self.on_disk, self.stubbed)

    @property
    def downloads(self) -> dict[str, File]:
        return {name: file for name, file in self.files.items() if file.is_wheel and not file.path}

    @property
    def stubbed_libraries(self) -> set[str]:
        """The NVIDIA libraries for which it has stubs."""
        return set(filter(None, map(nvidia.in_wheel, self.stubbed)))

    def needed_by(self, roots: Iterable[str], without: Collection[str] = ()) -> frozenset[str]:
        """Returns these packages and all that they require. Nothing is followed through those in `without`."""
        found: set[str] = set()
        more = self.names.intersection(roots)
        while more:
            found |= more.difference(without)
            more = {name for name, parents in self.required_by.items() if parents & found}
            more = more.difference(found, without)
        return frozenset(found)

    def pins(self, folders: Folders) -> Iterator[str]:
        """Yields the packages that are not stubbed, as requirements."""
        return self._lines({name: folders.url(url) for name, url in self.addresses.items()}, self.stubbed)

    def _lines(self, addresses: Mapping[str, str], without: Collection[str] = ()) -> Iterator[str]:
        for name in sorted(self.names.difference(without)):
            if name in addresses:
                yield f"{name} @ {addresses[name]}"
            else:
                yield f"{name}=={self.versions[name]}"
