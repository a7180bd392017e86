"""Which releases define a symbol."""

import re
import tempfile
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from compat.binary import Binary
from compat.frameworks import Framework
from compat.index import Index, Wheel
from compat.system import cache, jsonfile, search
from compat.system.errors import Unavailable
from compat.system.progress import Progress


@dataclass(frozen=True)
class Exports:
    defined: frozenset[str]
    versions: frozenset[str]
    needed: tuple[str, ...]


def of_library(wheel: Wheel, member: str, progress: Progress) -> Exports:
    """Downloads the whole library, once, since its table of names is at its end."""
    path = wheel.folder / f"symbols-{wheel.content_key(member)}.json"
    if not (found := jsonfile.recall(path, Exports)):
        progress(f"reading {member} of {wheel.file.version} ({cache.show_size(wheel.members[member].packed)})")
        cache.require_space(Path(tempfile.gettempdir()), wheel.members[member].size, member)
        with tempfile.NamedTemporaryFile() as copy:
            wheel.copy(member, copy)
            copy.flush()
            try:
                binary = Binary.read(Path(copy.name), member, symbols_only=True)
            except ValueError as error:
                raise Unavailable("bad-wheel", str(error)) from None
        jsonfile.save(path, found := Exports(binary.defined, binary.versions, binary.needed))
    return found


def is_stable(symbol: str, framework: Framework) -> bool:
    return symbol.startswith(framework.stable_prefixes)


class Symbols:
    def __init__(self, index: Index, framework: Framework, progress: Progress) -> None:
        self._index = index
        self._framework = framework
        self._progress = progress
        self.releases = [one for one in index.releases(framework.name) if index.readable(framework.name, one)]
        self.features = sorted({one.release[:2]: one for one in reversed(self.releases)}.values())
        """The first release of each X.Y."""
        self._stable: dict[Version, frozenset[str]] = {}
        self._homes: dict[str, str] = {}
        """The library in which each symbol has been seen."""

    def _wheel(self, release: Version) -> Wheel:
        file = self._index.readable(self._framework.name, release)
        assert file
        return Wheel(file, self._index.client)

    def stable(self, release: Version) -> frozenset[str]:
        """Returns the functions of the stable ABI that the release's headers declare."""
        if release not in self._stable:
            wheel = self._wheel(release)
            headers = filter(re.compile(self._framework.stable_headers).search, wheel.members)
            text = "\n".join(wheel.read(name).decode(errors="replace") for name in headers)
            names = re.findall(r"(\w+)\s*\(", re.sub(r"//.*|(?s:/\*.*?\*/)", "", text))
            self._stable[release] = frozenset(name for name in names if is_stable(name, self._framework))
        return self._stable[release]

    def lowest_with(self, stable: Collection[str]) -> Version:
        """Returns the first release that has all of these, which the newest has. The stable ABI only grows."""
        newest = self.features[-1]
        found = search.find(self.features[:-1], lambda release: self.stable(release).issuperset(stable))
        return found.after or newest

    def has(self, release: Version, symbol: str) -> bool:
        if is_stable(symbol, self._framework):
            return symbol in self.stable(release)
        wheel = self._wheel(release)
        own = [name for name in wheel.members if re.fullmatch(r"[^/]+/(lib/)?[^/]+\.so", name) and "test" not in name]
        for_gpu = re.search("(?i)cuda|cudnn|cublas|nccl", symbol)
        likely = [name for name in own if for_gpu or not re.search("cuda|cud?nn|nv|hip", name)]
        home = self._homes.get(symbol, "")
        for name in [home] if home in own else sorted(likely, key=lambda name: wheel.members[name].packed):
            if symbol in of_library(wheel, name, self._progress).defined:
                self._homes[symbol] = name
                return True
        return False

    def change(self, symbol: str, lacking: Version, likely: Sequence[Version]) -> tuple[Version, bool] | None:
        """Returns when the symbol came or went, and whether it came. Only `likely` releases are searched for it."""
        having = next((one for one in likely if one != lacking and self.has(one, symbol)), None)
        if not having:
            return None
        came = having > lacking
        low, high = sorted([having, lacking])
        between = [release for release in self.releases if low < release < high]
        found = search.find(between, lambda release: self.has(release, symbol) == came)
        return found.after or high, came
