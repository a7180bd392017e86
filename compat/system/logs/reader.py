"""Brings a log of any size and encoding down to a bounded list of clean lines."""

import codecs
import re
from collections import deque
from collections.abc import Iterator
from typing import IO

from compat.system.logs.boxes import unboxed
from compat.system.logs.cmake import unwrapped
from compat.system.logs.margins import without_margins
from compat.system.textfile import encoding_of

_BLOCK = 2**18
_LONGEST_LINE = 3000
_MAX_MIDDLE = 4000
_CONTEXT = 12
# Not "error" alone: `-Werror -I` is in every compile command of some projects. The corner ends a drawn box.
_WORDS = (b"error:", b" error ", b"fatal", b"undefined", b"cannot import", "\u2570\u2500".encode())
# However long the log, a line that shows the machine at fault is never dropped.
_DECISIVE = (b"killed", b"memory", b"no space", b"quota", b"signal", b"bad_alloc", b"sccache: ", b" 137")
_ESCAPES = re.compile(
    r"\x1b\[[0-9;?]*[A-Za-z]|\x1b\][^\x07\x1b\n]{0,500}(\x07|\x1b\\)|\[(\d\d;)?\d{0,2}m\[K|[\0\ufeff]|##\[error\]"
)
_TYPOGRAPHY = str.maketrans("\u2018\u2019\u00a0\u2007\u202f", "''   ")


def read_log(stream: IO[bytes], encoding: str | None = None) -> list[str]:
    """Returns the start and the end whole, and of the middle the lines around errors."""
    blocks = _blocks(stream, encoding)
    kept = [next(blocks, b"")]
    tail: deque[bytes] = deque()
    room = {_WORDS: _MAX_MIDDLE, _DECISIVE: _MAX_MIDDLE}
    seen: set[bytes] = set()
    for block in blocks:
        tail.append(block)
        if len(tail) > 2:
            old = tail.popleft()
            for words in room:
                found = _around(old, words, seen, room[words])
                room[words] -= len(found)
                kept += found
    text = b"".join([*kept, *tail]).decode(errors="replace")
    text = _ESCAPES.sub("", text).translate(_TYPOGRAPHY)
    lines = without_margins(re.split(r"\r\n|[\r\n]", text))
    lines = [line.rstrip() for line in unboxed(lines)]
    return [line[:_LONGEST_LINE].rstrip() for line in unwrapped(lines)]


def _blocks(stream: IO[bytes], encoding: str | None) -> Iterator[bytes]:
    """Yields UTF-8, cut at line ends."""
    data, rest = stream.read(_BLOCK), b""
    encoding = encoding or encoding_of(data)
    # A log that looks like a code page, or like no text, is UTF-8 into which some program wrote stray bytes.
    decoder = None
    if encoding and encoding.startswith(("utf_16", "utf_32")):
        decoder = codecs.getincrementaldecoder(encoding)("replace")
    while data:
        if decoder:
            data = decoder.decode(data).encode()
        data = rest + data
        cut = data.rfind(b"\n") + 1 or len(data) * (len(data) >= _BLOCK)
        yield data[:cut]
        rest, data = data[cut:], stream.read(_BLOCK)
    yield rest


def _around(block: bytes, words: tuple[bytes, ...], seen: set[bytes], room: int) -> list[bytes]:
    if room <= 0:
        return []
    lowered = block.lower()
    starts = set()
    for word in words:
        at = 0
        while (at := lowered.find(word, at)) >= 0:
            starts.add(block.rfind(b"\n", 0, at) + 1)
            at = block.find(b"\n", at) + 1 or len(block)
    found: list[bytes] = []
    for start in sorted(starts):
        end = block.find(b"\n", start) + 1 or len(block)
        shape = block[start:end][:_LONGEST_LINE].translate(None, b"0123456789")
        if shape not in seen and len(found) < room:
            seen.add(shape)
            before = block[max(start - 1000, 0) : start].split(b"\n")[1:-1][-_CONTEXT:] if words is _WORDS else []
            found += [line + b"\n" for line in (*before, block[start:end][:_LONGEST_LINE].rstrip())]
    return found
