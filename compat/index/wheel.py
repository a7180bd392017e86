"""The members of a wheel on an index. What was read is kept, so that a second run works offline."""

import contextlib
import io
import itertools
import os
import re
import struct
import threading
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import IO

import msgspec

from compat.index import directory, http
from compat.index.directory import Member
from compat.index.pages import File
from compat.index.ranges import Ranges
from compat.system import cache, jsonfile
from compat.system.errors import Unavailable
from compat.system.textfile import write_atomically

MAX_TEXT = 64 * 2**20
_HEADER = re.compile(r"(^|/)include/.*[^/]$|\.(h|hh|hpp|hxx|cuh|inl|inc)$")
_WORTH_BRIDGING = 2**18
_REQUEST = 16 * 2**20
_UNPACKING = threading.Lock()
"""Threads that write many small files at once spend most of their time handing the interpreter back and forth."""
_UNPACKED: dict[tuple[Path, str, int, int], str] = {}
"""Where this process has written each content."""


class Wheel:
    def __init__(self, file: File, client: http.Client, key: str = "") -> None:
        self.file = file
        self.folder = cache.area("releases") / re.sub(r"[_.]+", "-", file.name.partition("-")[0].lower())
        self.key = key or file.key
        self._ranges = Ranges(file, client, self.folder / f"{self.key}.whl")
        self._members: dict[str, Member] | None = None
        self._lock = threading.Lock()

    def _damaged(self, why: object) -> Unavailable:
        cache.remove(self.folder / f"{self.key}.whl")
        cache.remove(self.folder / f"members-{self.key}.json")
        return Unavailable("bad-wheel", f"{self.file.name} cannot be read: {why}", "Check the index.", self.file.name)

    @property
    def members(self) -> dict[str, Member]:
        with self._lock:
            if self._members is None:
                path = self.folder / f"members-{self.key}.json"
                self._members = jsonfile.recall(path, dict[str, Member])
                if self._members is None:
                    self._members = self._list()
                    write_atomically(path, msgspec.json.encode(self._members))
            return self._members

    def _list(self) -> dict[str, Member]:
        try:
            return directory.read(self._ranges)
        except (ValueError, struct.error) as error:
            raise self._damaged(error) from None

    def content_key(self, name: str) -> str:
        """Equal for a member that is the same in two releases."""
        return cache.key(name, self.members[name].crc, self.members[name].size)

    def size(self, name: str) -> int:
        return self.members[name].size

    def read(self, name: str) -> bytes:
        member = self.members[name]
        if member.size > MAX_TEXT:
            raise self._damaged(f"{name} is larger than the limit of {MAX_TEXT >> 20} MB for a source file")
        path = self.folder / "files" / self.content_key(name)
        with contextlib.suppress(OSError):
            if zlib.crc32(kept := path.read_bytes()) == member.crc:
                return kept
        buffer = io.BytesIO()
        self.copy(name, buffer)
        write_atomically(path, buffer.getvalue())
        return buffer.getvalue()

    def copy(self, name: str, out: IO[bytes], read: Callable[[int, int], bytes] | None = None) -> None:
        """Unpacks a member of any size, in bounded memory."""
        member, read = self.members[name], read or self._ranges.read
        inflater = zlib.decompressobj(-zlib.MAX_WBITS)
        crc = size = 0
        try:
            if member.method not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise ValueError("an unknown compression")
            for data in _packed(member, read):
                while data:
                    plain = inflater.decompress(data, _REQUEST) if member.method else data
                    data = inflater.unconsumed_tail
                    crc, size = zlib.crc32(plain, crc), size + len(plain)
                    if size > member.size:
                        raise ValueError("larger than it claims")
                    out.write(plain)
            out.write(rest := inflater.flush())
            if zlib.crc32(rest, crc) != member.crc:
                raise ValueError("a wrong checksum")
        except (ValueError, zlib.error, struct.error) as error:
            raise self._damaged(f"{name}: {error}") from None

    def headers(self) -> Path:
        """Returns a folder with the wheel's C and C++ headers, laid out as if installed."""
        folder = self.folder / f"headers-{self.key}"
        with cache.locked(folder):
            self.unpack([name for name in self.members if _HEADER.search(name)], folder)
        return folder

    def header_texts(self, is_wanted: Callable[[str], bool] = bool) -> Iterator[bytes]:
        """Yields the content of each header, which for one reading is much quicker than writing them all out."""
        names = [name for name in self.members if is_wanted(name) and _HEADER.search(name)]
        names = [name for name in names if self.size(name) <= MAX_TEXT]
        if (self.folder / f"headers-{self.key}").exists():
            folder = self.headers()
            yield from ((folder / name).read_bytes() for name in names)
        else:
            yield from self.texts(names)

    def texts(self, names: Sequence[str]) -> Iterator[bytes]:
        """Yields the content of each member, with few requests, and keeps none."""
        for run in self._runs(names):
            read = self._fetch(run)
            for name in run:
                self.copy(name, out := io.BytesIO(), read)
                yield out.getvalue()

    def _fetch(self, run: Sequence[str]) -> Callable[[int, int], bytes]:
        """Returns a reader of these members' bytes, which have come in one request."""
        offset = self.members[run[0]].start
        block = self._ranges.read(offset, self.members[run[-1]].end)
        return lambda start, end: block[start - offset : end - offset]

    def unpack(self, names: Sequence[str], folder: Path) -> None:
        """Those that are absent or cut short. A header that the cache lost would look like one that never was."""
        members, is_new = self.members, not folder.exists()
        names = [name for name in names if members[name].size <= MAX_TEXT]
        wanted = [name for name in names if is_new or _size(f"{folder}/{name}") != members[name].size]
        for parent in {"", *(name.rpartition("/")[0] for name in wanted)}:
            (folder / parent).mkdir(parents=True, exist_ok=True)
        for run in self._runs(wanted):
            self._unpack_run(run, folder)

    def _unpack_run(self, run: Sequence[str], folder: Path) -> None:
        members, read = self.members, self._fetch(run)
        with _UNPACKING:
            for name in run:
                path, content = f"{folder}/{name}", (self.folder, name, members[name].crc, members[name].size)
                # Most headers are the same in the next release, and a link costs a fraction of a new file.
                if content not in _UNPACKED or not _link(_UNPACKED[content], path):
                    with open(path, "wb") as out:
                        self.copy(name, out, read)
                    _UNPACKED[content] = path

    def _runs(self, names: Sequence[str]) -> Iterator[list[str]]:
        """Neighbours in the archive, which one request can fetch."""
        run: list[str] = []
        for name in names:
            member = self.members[name]
            if run and (
                member.start - self.members[run[-1]].end > _WORTH_BRIDGING
                or member.end - self.members[run[0]].start > _REQUEST
            ):
                yield run
                run = []
            run.append(name)
        if run:
            yield run


def _link(source: str, path: str) -> bool:
    try:
        os.link(source, path)
    except OSError:
        return False
    return True


def _size(path: str) -> int | None:
    try:
        return os.stat(path).st_size
    except OSError:
        return None


def _packed(member: Member, read: Callable[[int, int], bytes]) -> Iterator[bytes]:
    blocks = (read(at, min(at + _REQUEST, member.end)) for at in range(member.start, member.end, _REQUEST))
    first = next(blocks, b"")
    left = member.packed
    for block in itertools.chain([first[30 + sum(struct.unpack_from("<HH", first, 26)) :]], blocks):
        yield block[:left]
        left = max(left - len(block), 0)
