"""Text files as people save them, read so that they can be written back byte for byte."""

import ast
import os
import re
import threading
import warnings
from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from compat.system import watched
from compat.system.errors import UsageError
from compat.system.generics import without_type_parameters

MAX_BYTES = 16 * 2**20
_PREFERENCE = {
    "ascii": 0,
    "utf_8": 0,
    "utf_16": 0,
    "utf_32": 0,
    "latin_1": 1,
    "cp437": 2,
    "utf_16_le": 3,
    "utf_16_be": 3,
}
"""The two code pages give every byte a character of its own, so any other code page survives a rewrite."""
_NOT_TEXT = 3.0
"""charset-normalizer's measure of mess. Source code can pass its default; UTF-16 read as bytes has 4."""
_PARSING = threading.Lock()
"""Python 3.11 keeps one recursion count for the parsers of all threads, and raises SystemError if two overlap."""


def encoding_of(data: bytes) -> str:
    from charset_normalizer import from_bytes

    fitting = from_bytes(
        data, chunk_size=128, threshold=_NOT_TEXT, cp_isolation=[*_PREFERENCE], preemptive_behaviour=False
    )
    return min((match.encoding for match in fitting), key=_PREFERENCE.__getitem__, default="latin_1")


@dataclass(frozen=True)
class TextFile:
    path: Path
    raw: str
    """Line ends as they are on disk."""
    data: bytes = b""

    @classmethod
    def read(cls, path: Path) -> "TextFile":
        watched.note(path)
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
        return cls(path, data.decode(encoding_of(data)).removeprefix("\ufeff").removeprefix("\xef\xbb\xbf"), data)

    @cached_property
    def text(self) -> str:
        """`raw` with lone carriage returns as newlines. Offsets are the same in both."""
        return re.sub(r"\r(?!\n)", "\n", self.raw)

    @cached_property
    def line_starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer("\n", self.text))]

    def line_at(self, offset: int) -> int:
        return bisect_right(self.line_starts, offset)

    def encode(self, raw: str) -> bytes:
        """Returns `raw` in this file's encoding and byte order, after its byte-order mark."""
        forms = ("utf_8", "latin_1", "cp437", "utf_16_le", "utf_16_be", "utf_32_le", "utf_32_be")
        saved = {form: self.raw.encode(form, "replace") for form in forms}
        form = max((form for form in forms if self.data.endswith(saved[form])), key=lambda form: len(saved[form]))
        return self.data.removesuffix(saved[form]) + raw.encode(form)


def syntax_tree(source: str) -> ast.Module:
    with _PARSING, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # bad escapes in other people's code are not ours to report
        try:
            return ast.parse(source)
        except SyntaxError:
            return ast.parse(without_type_parameters(source))


def parse_python(file: TextFile) -> ast.Module:
    try:
        return syntax_tree(file.text)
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
