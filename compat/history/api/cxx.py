"""Whether one release has a header or a C++ name. A name counts as there if the headers have the word at all."""

import contextlib
import re
import threading
from functools import cached_property

from compat.frameworks import Framework
from compat.history.api.modules import Modules
from compat.history.queries import PERHAPS, STANDARD, Answer, Presence
from compat.index import Wheel
from compat.system import cache
from compat.system.textfile import write_atomically

_WORD_BYTES = bytes(code if chr(code).isascii() and re.match(r"[\w#]", chr(code)) else 32 for code in range(256))


class _Words:
    def __init__(self, words: set[bytes]) -> None:
        self.words = words

    @cached_property
    def _pasted(self) -> list[tuple[bytes, bytes]]:
        """The starts and ends that macros join to an argument, as `k##name` does."""
        joined = [word.split(b"##") for word in self.words if b"##" in word]
        return [pair for parts in joined for pair in ((parts[0], b""), (b"", parts[-1]), (parts[0], parts[-1]))]

    def __contains__(self, word: str) -> bool:
        text = word.encode()
        return text in self.words or any(
            text.startswith(start) and text.endswith(end) and text[len(start) : len(text) - len(end)] in self.words
            for start, end in self._pasted
        )


class Headers:
    def __init__(self, framework: Framework, modules: Modules) -> None:
        self.framework = framework
        self.modules = modules
        self._lock = threading.Lock()
        self._read: dict[bool, _Words] = {}

    @cached_property
    def _paths(self) -> set[str]:
        packages = self.modules.packages or [self.modules.own]
        paths = (name.split("/") for package in packages for name in package.members if "include/" in name)
        return {"/".join(parts[start:]) for parts in paths for start in range(1, len(parts) - 1)}

    def header(self, name: str) -> Answer:
        if name in self._paths:
            return Answer(Presence.PRESENT, name)
        return Answer(Presence.ABSENT, name) if self.modules.packages else PERHAPS

    def _words(self, *, only_common: bool) -> _Words:
        with self._lock:
            if only_common not in self._read:
                self._read[only_common] = _Words(
                    {
                        word
                        for package in self.modules.packages or ()
                        for is_common in {True, only_common}
                        for word in _words_of(package, self.framework.common_headers, is_common=is_common)
                    }
                )
        return self._read[only_common]

    def mentions(self, word: str) -> bool:
        return word in self._words(only_common=True) or word in self._words(only_common=False)

    def _text(self, header: str) -> bytes:
        own, name = self.modules.own, f"{self.framework.module}/include/{header}"
        return own.read(name) if name in own.members else b""

    def _accepts(self, standard: str) -> Answer:
        text = b"".join(map(self._text, self.framework.cxx_standard_in[:1]))
        demands = re.findall(rb"#error C\+\+(\d\d)", text)
        is_too_old = any(int(standard.removeprefix(STANDARD)) < int(year) for year in demands)
        return _said(text, not is_too_old, standard)

    def name(self, query: str) -> Answer:
        if query.startswith(STANDARD):
            return self._accepts(query)
        if query in self.framework.cxx_adopts:
            header, words = self.framework.cxx_adopts[query]
            text = self._text(header)
            return _said(text, words.encode() in text, query)
        owner, _, member = query.rpartition("::")
        if owner in self.framework.cxx_classes:
            text = b"".join(map(self._text, self.framework.cxx_classes[owner][1]))
            return _said(text, bool(re.search(rb"\b%b\b" % member.encode(), text)), query)
        if not (self._words(only_common=True).words or self._words(only_common=False).words):
            return PERHAPS
        parts = query.split("::")
        lacking = next((count for count, part in enumerate(parts[1:], 2) if not self.mentions(part)), None)
        return Answer(Presence.ABSENT, "::".join(parts[:lacking])) if lacking else Answer(Presence.PRESENT, query)


def _said(text: bytes, is_present: bool, query: str) -> Answer:
    """Returns what a header's text says, if the release has the header."""
    if not text:
        return PERHAPS
    return Answer(Presence.PRESENT if is_present else Presence.ABSENT, query)


def _words_of(package: Wheel, common: str, *, is_common: bool) -> set[bytes]:
    """Returns the words of the headers that match the pattern, or of the others."""
    path = package.folder / f"words-{cache.key(package.key, common, is_common)}"
    with contextlib.suppress(OSError):
        if (kept := path.read_bytes()).endswith(b"\n"):
            return set(kept.split())
    lines: set[bytes] = set()  # generated headers repeat most of theirs
    matches = re.compile(common).search
    for text in package.header_texts(lambda name: bool(matches(name)) == is_common):
        lines.update(text.split(b"\n"))
    words = set(b" ".join(lines).translate(_WORD_BYTES).split())
    write_atomically(path, b" ".join(words) + b"\n")
    return words
