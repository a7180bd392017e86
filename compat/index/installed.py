"""The files of an installed distribution, offered as a wheel's are."""

import os
import zlib
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

from compat.system import cache


class Installed:
    def __init__(self, site: Path, name: str, packages: Sequence[str]) -> None:
        self.site = site
        self.packages = packages
        self.folder = cache.area("releases") / name

    @cached_property
    def members(self) -> set[str]:
        start = len(str(self.site)) + 1
        return {
            f"{at[start:]}/{file}"
            for package in self.packages
            for at, _, files in os.walk(self.site / package)
            for file in files
            if not file.endswith(".pyc")
        }

    @cached_property
    def key(self) -> str:
        records = (path for package in self.packages for path in self.site.glob(f"{package}-*.dist-info/RECORD"))
        return cache.key(list(map(cache.file_digest, records)) or str(self.site))

    def content_key(self, name: str) -> str:
        data = self.read(name)
        return cache.key(name, zlib.crc32(data), len(data))

    def read(self, name: str) -> bytes:
        return (self.site / name).read_bytes()

    def size(self, name: str) -> int:
        return (self.site / name).stat().st_size

    def header_texts(self, is_wanted: Callable[[str], bool]) -> Iterator[bytes]:
        return (self.read(name) for name in self.members if "/include/" in name and is_wanted(name))
