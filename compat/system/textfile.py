"""Text files as people save them, read so that they can be written back byte for byte."""

import ast
import codecs
import contextlib
import io
import os
import re
import threading
import tokenize
import warnings
from bisect import bisect_right
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from compat.system.errors import UsageError
from compat.system.generics import without_type_parameters
from compat.system.tables import without_data

MAX_BYTES = 16 * 2**20
_SUPPOSED: ContextVar[Mapping[Path, bytes] | None] = ContextVar("supposed", default=None)
_PARSING = threading.Lock()
"""Python 3.11 keeps one recursion count for the parsers of all threads, and raises SystemError if two overlap."""


@contextlib.contextmanager
def supposing(contents: Mapping[Path, bytes]) -> Iterator[None]:
    """Has these files read meanwhile as if they held this. Their paths have no links."""
    token = _SUPPOSED.set(contents)
    try:
        yield
    finally:
        _SUPPOSED.reset(token)


def encoding_of(data: bytes) -> str | None:
    """Returns None for bytes that are no text."""
    from charset_normalizer import from_bytes

    # Otherwise a README's example of `encoding="latin-1"` would be taken for the README's own encoding.
    match = from_bytes(data, preemptive_behaviour=False).best()
    return match.encoding if match else None


def _python_encoding_of(path: Path, data: bytes) -> str:
    """Returns the encoding that `tokenize.open` takes. That itself would change the line ends."""
    try:
        encoding, _ = tokenize.detect_encoding(io.BytesIO(data).readline)
    except SyntaxError as error:
        raise UsageError(f"{path}:1: {error.msg}; save it as UTF-8") from None
    return encoding


@dataclass(frozen=True)
class TextFile:
    path: Path
    raw: str
    """Line ends as they are on disk."""
    data: bytes = b""
    encoding: str = "utf_8"

    @classmethod
    def read(cls, path: Path) -> "TextFile":
        supposed = _SUPPOSED.get()
        if supposed and (real := Path(os.path.realpath(path))) in supposed:
            return cls.of(path, supposed[real])
        try:
            with path.open("rb") as stream:
                data = stream.read(MAX_BYTES + 1)
        except OSError as error:
            raise UsageError(f"{path}: cannot be read: {error.strerror}") from None
        if len(data) > MAX_BYTES:
            raise UsageError(f"{path}: larger than the limit of {MAX_BYTES >> 20} MB for a text file")
        return cls.of(path, data)

    @classmethod
    def of(cls, path: Path, data: bytes) -> "TextFile":
        is_python = path.suffix in (".py", ".pyi")
        encoding = _python_encoding_of(path, data) if is_python else encoding_of(data)
        if not encoding:
            raise UsageError(f"{path}: is not text in any known encoding; save it as UTF-8")
        # Python imports a module that has stray bytes in a comment.
        raw = data.decode(encoding, "replace")
        return cls(path, raw.removeprefix("\ufeff"), data, encoding)

    @cached_property
    def text(self) -> str:
        """`raw` with lone carriage returns as newlines. Offsets are the same in both."""
        return re.sub(r"\r(?!\n)", "\n", self.raw)

    @cached_property
    def line_starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer("\n", self.text))]

    def line_at(self, offset: int) -> int:
        return bisect_right(self.line_starts, offset)

    def characters_before(self, line: int, column: int) -> int:
        """Returns how many stand before a column of Python's parser, which counts bytes."""
        start = self.line_starts[line - 1]
        before = self.text[start : start + column].encode(errors="replace")[:column]
        return len(before.decode(errors="replace"))

    def encode(self, raw: str) -> bytes:
        """Returns `raw` in this file's encoding and byte order, after its byte-order mark."""
        codec = self.encoding
        if codec in ("utf_16", "utf_32"):  # these two write the machine's byte order, whatever the file's is
            codec += "_le" if self.data.startswith(codecs.BOM_UTF16_LE) else "_be"
        elif codec in ("utf-8-sig", "ascii"):  # the first would write a second mark, and new text may be beyond ASCII
            codec = "utf_8"
        old = self.raw.encode(codec, "replace")
        if not self.data.endswith(old):
            raise UsageError(f"{self.path}: cannot be rewritten without changing other bytes; save it as UTF-8")
        mark = self.data.removesuffix(old)
        return mark + raw.encode(codec)


def syntax_tree(source: str) -> ast.Module:
    with _PARSING, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # bad escapes in other people's code are not ours to report
        try:
            return ast.parse(source)
        except SyntaxError:
            return ast.parse(without_type_parameters(source))


def parse_python(file: TextFile) -> ast.Module:
    try:
        return syntax_tree(without_data(file.text))
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        line, reason = getattr(error, "lineno", None) or 1, getattr(error, "msg", error)
        raise UsageError(f"{file.path}:{line}: this Python cannot parse it: {reason}") from None


def write_atomically(path: Path, data: bytes) -> None:
    """Readers see the old content or the new, whenever the writer is killed."""
    path = Path(os.path.realpath(path))
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.urandom(4).hex()}.compat-partial")
    try:
        partial.write_bytes(data)
        if path.exists():
            partial.chmod(path.stat().st_mode)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
