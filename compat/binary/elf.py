"""One ELF file as a value."""

import hashlib
import mmap
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from compat.binary import fatbin

MAGIC = b"\x7fELF"
_WEAK, _LOCAL = 2, 0


class Symbol(NamedTuple):
    name: str
    version: str | None = None
    library: str | None = None
    """The library from which `version` is wanted."""


@dataclass(frozen=True)
class Binary:
    name: str
    """Its path in the wheel."""
    is_library: bool
    needed: tuple[str, ...]
    defined: frozenset[str]
    versions: frozenset[str]
    """The symbol versions that it defines."""
    undefined: tuple[Symbol, ...]
    code: str
    """A digest of the machine code, which stripping and changing the search path leave as it is."""
    archs: tuple[str, ...] = ()
    archs_error: str | None = None

    @property
    def file_name(self) -> str:
        return PurePosixPath(self.name).name

    @property
    def module(self) -> str | None:
        """The dotted name, if Python can import it."""
        parts = [*PurePosixPath(self.name).parent.parts, self.file_name.partition(".")[0]]
        parts = parts[:-1] if parts[-1] == "__init__" else parts
        importable = self.name.endswith(".so") and parts and all(part.isidentifier() for part in parts)
        return ".".join(parts) if importable and f"PyInit_{parts[-1]}" in self.defined else None

    @classmethod
    def read(cls, path: Path, name: str, *, symbols_only: bool = False, bundler: str | None = None) -> "Binary":
        """Raises ValueError for a damaged file."""
        from elftools.elf.elffile import ELFFile

        with path.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
            try:
                return _read(ELFFile(stream), data, name, symbols_only, bundler)
            except Exception as error:  # pyelftools raises many kinds on bad input
                raise ValueError(f"{name} is not a valid ELF file: {error}") from None


def _section_headers(elf: Any, data: mmap.mmap) -> list[Any]:
    """Returns the headers alone, since making pyelftools' section objects parses whole hash tables."""
    headers = []
    for index in range(elf.num_sections()):
        start = elf["e_shoff"] + index * elf["e_shentsize"]
        headers.append(elf.structs.Elf_Shdr.parse(data[start : start + elf["e_shentsize"]]))
    return headers


def _string_at(data: bytes | mmap.mmap, start: int) -> str:
    end = data.find(b"\0", start)
    if end < 0:
        raise ValueError("a name has no end")
    return data[start:end].decode(errors="replace")


def _read(elf: Any, data: mmap.mmap, name: str, symbols_only: bool, bundler: str | None) -> Binary:
    headers = _section_headers(elf, data)
    index_of = {}
    for index, header in enumerate(headers):
        names_start = headers[elf.get_shstrndx()]["sh_offset"]
        index_of[_string_at(data, names_start + header["sh_name"])] = index

    def span(section: str) -> tuple[int, int]:
        if section not in index_of:
            return 0, 0
        header = headers[index_of[section]]
        return header["sh_offset"], min(header["sh_offset"] + header["sh_size"], len(data))

    def contents(section: str) -> bytes:
        return data[slice(*span(section))]

    def versions(section: str) -> Iterator[tuple[Any, Any]]:
        return elf.get_section(index_of[section]).iter_versions() if section in index_of else iter(())

    strings = contents(".dynstr")

    def text(offset: int) -> str:
        return _string_at(strings, offset)

    if elf.elfclass != 64 or not elf.little_endian:
        return Binary(name, False, (), frozenset(), frozenset(), (), "")
    wanted = {
        aux["vna_other"]: (aux.name, need.name) for need, all_aux in versions(".gnu.version_r") for aux in all_aux
    }
    numbers = [number & 0x7FFF for (number,) in struct.iter_unpack("<H", contents(".gnu.version"))]
    defined, undefined = set(), []
    for index, (offset, info, section) in enumerate(struct.iter_unpack("<IBxH16x", contents(".dynsym"))):
        if section and info >> 4 != _LOCAL:
            defined.add(text(offset))
        elif not section and offset and info >> 4 != _WEAK:
            undefined.append(Symbol(text(offset), *wanted.get(numbers[index] if numbers else 0, ())))
    code = hashlib.sha256()
    archs: set[str] = set()
    error = None
    if not symbols_only:
        for start, end in map(span, (".text", ".rodata", ".nv_fatbin", ".hip_fatbin")):
            for at in range(start, end, 2**24):
                code.update(data[at : min(at + 2**24, end)])
                if hasattr(mmap, "MADV_DONTNEED"):  # or a 1 GB library counts as our memory
                    data.madvise(mmap.MADV_DONTNEED)
        try:
            archs.update(fatbin.cuda_archs(data, *span(".nv_fatbin")))
            archs.update(fatbin.rocm_archs(data, *span(".hip_fatbin"), bundler))
        except ValueError as unreadable:
            error = str(unreadable)
    return Binary(
        name,
        is_library=elf["e_type"] == "ET_DYN" and ".interp" not in index_of,
        needed=tuple(text(value) for tag, value in struct.iter_unpack("<qQ", contents(".dynamic")) if tag == 1),
        defined=frozenset(defined),
        versions=frozenset(next(all_aux).name for _, all_aux in versions(".gnu.version_d")),
        undefined=tuple(undefined),
        code=code.hexdigest(),
        archs=tuple(sorted(archs)),
        archs_error=error,
    )
