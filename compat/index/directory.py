"""Where each member of a wheel lies, from the list at the wheel's end.

Dating a name reads that list for many releases of over 10,000 members each, and `zipfile` takes twice as long.
The tests hold this reader against `zipfile`.
"""

import struct
from itertools import pairwise

import msgspec

from compat.index.ranges import Ranges
from compat.system import archive

_END = struct.Struct("<4s8xII2x")
_LONG_END = struct.Struct("<4s36xQQ4s16x")
"""The zip64 record and its locator, which stand before the other."""
_ENTRY = struct.Struct("<4s4xHH4xIIIHHH8xI")
_LONGEST_COMMENT = 2**16
_IS_UTF8 = 0x800
_IN_EXTRA = 2**32 - 1
"""Stands for a number that is too large for its field."""


class Member(msgspec.Struct, array_like=True, gc=False):
    start: int
    end: int
    packed: int
    size: int
    crc: int
    method: int


def read(ranges: Ranges) -> dict[str, Member]:
    """Returns the files in the order in which they lie. Raises ValueError or struct.error for an unsound wheel."""
    listing, start = _listing(ranges)
    entries: list[tuple[str, Member]] = []
    at = 0
    while at < len(listing):
        mark, flags, method, crc, packed, size, in_name, in_extra, in_comment, offset = _ENTRY.unpack_from(listing, at)
        if mark != b"PK\1\2":
            raise ValueError("its list of members is damaged")
        at += _ENTRY.size + in_name
        name = listing[at - in_name : at]
        if _IN_EXTRA in (size, packed, offset):
            size, packed, offset = _widened((size, packed, offset), listing[at : at + in_extra])
        at += in_extra + in_comment
        text = name.decode("utf-8" if flags & _IS_UTF8 or name.isascii() else "cp437")
        entries.append((text, Member(offset, start, packed, size, crc, method)))
    archive.check([(name, member.size, member.packed) for name, member in entries])
    entries.sort(key=lambda entry: entry[1].start)
    for (_, member), (_, following) in pairwise(entries):
        member.end = following.start
    return {name: member for name, member in entries if not name.endswith("/")}


def _listing(ranges: Ranges) -> tuple[bytes, int]:
    """Returns the list, and where it starts. A short one takes no request of its own."""
    tail_start = max(ranges.size - _LONG_END.size - _END.size - _LONGEST_COMMENT, 0)
    tail = ranges.read(tail_start, ranges.size) if ranges.size else b""
    at = tail.rfind(b"PK\5\6")
    if at < 0:
        raise ValueError("it is not a zip file")
    _, size, start = _END.unpack_from(tail, at)
    if at >= _LONG_END.size:
        mark, long_size, long_start, locator = _LONG_END.unpack_from(tail, at - _LONG_END.size)
        if mark == b"PK\6\6" and locator == b"PK\6\7":
            size, start = long_size, long_start
            at -= _LONG_END.size
    if size > archive.MAX_DIRECTORY:
        raise ValueError(f"its list of members is larger than the limit of {archive.MAX_DIRECTORY >> 20} MB")
    if start + size != tail_start + at:
        raise ValueError("its list of members is not where it should be")
    head = ranges.read(start, tail_start) if start < tail_start else b""
    return head + tail[max(start - tail_start, 0) : at], start


def _widened(numbers: tuple[int, ...], extra: bytes) -> list[int]:
    """Returns the numbers with those filled in that the member's zip64 field holds."""
    kind, length = struct.unpack_from("<HH", extra)
    while kind != 1:
        extra = extra[4 + length :]
        kind, length = struct.unpack_from("<HH", extra)
    wide = iter(struct.unpack_from(f"<{numbers.count(_IN_EXTRA)}Q", extra, 4))
    return [next(wide) if number == _IN_EXTRA else number for number in numbers]
