"""A wheel on disk: its requirements, its files and its binaries."""

import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from compat.binary.elf import MAGIC, Binary
from compat.system import archive, cache

_MAX_METADATA = 2**24


@dataclass(frozen=True)
class BuiltWheel:
    path: Path
    name: str
    requires: tuple[str, ...]
    extras: tuple[str, ...]
    files: tuple[str, ...]
    """As installed, relative to site-packages."""
    binaries: tuple[Binary, ...]
    metadata: str = ""
    requires_python: str = ""
    made: str = ""
    """The day of its newest member."""

    @classmethod
    def read(cls, path: Path, bundler: str | None = None) -> "BuiltWheel":
        """Raises ValueError for what is not a sound wheel."""
        from packaging.metadata import parse_email

        try:
            with zipfile.ZipFile(path) as wheel:
                archive.check([(one.filename, one.file_size, one.compress_size) for one in wheel.infolist()])
                members = [member for member in wheel.infolist() if not member.is_dir()]
                about = [m for m in members if re.fullmatch(r"[^/]+\.dist-info/METADATA", m.filename)]
                if not about:
                    raise ValueError("it has no METADATA")
                with wheel.open(about[0]) as stream:
                    metadata, _ = parse_email(text := stream.read(_MAX_METADATA))
                binaries = tuple(_binaries(wheel, members, bundler))
        except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError) as error:
            raise ValueError(str(error) or "it is cut short") from None
        return cls(
            path,
            metadata.get("name", ""),
            tuple(metadata.get("requires_dist", [])),
            tuple(metadata.get("provides_extra", [])),
            tuple(installed_as(member.filename) for member in members),
            binaries,
            text.decode(errors="replace"),
            metadata.get("requires_python", ""),
            "{:04}-{:02}-{:02}".format(*max(member.date_time for member in members)),
        )

    @property
    def top_levels(self) -> list[str]:
        names = {name.partition("/")[0].partition(".")[0] for name in self.files if name.endswith((".py", ".so"))}
        return sorted(filter(str.isidentifier, names))

    def has_module(self, dotted: str) -> bool:
        stem = dotted.replace(".", "/")
        return f"{stem}.py" in self.files or f"{stem}/__init__.py" in self.files


def installed_as(member: str) -> str:
    return re.sub(r"^[^/]+\.data/(pure|plat)lib/", "", member)


def _binaries(wheel: zipfile.ZipFile, members: Sequence[zipfile.ZipInfo], bundler: str | None) -> Iterator[Binary]:
    for member in members:
        with wheel.open(member) as stream:
            if stream.read(len(MAGIC)) != MAGIC:
                if re.search(r"\.(cpython-[^/]+|abi3)\.so$", member.filename):
                    raise ValueError(f"{member.filename} is not an ELF file")
                continue
            with tempfile.NamedTemporaryFile() as copy:
                cache.require_space(Path(copy.name).parent, member.file_size, member.filename)
                copy.write(MAGIC)
                shutil.copyfileobj(stream, copy)
                copy.flush()
                yield Binary.read(Path(copy.name), installed_as(member.filename), bundler=bundler)
