"""Whether one release has a header or a C++ name. A name counts as there if the headers have the word at all."""

import contextlib
import re
import threading
from functools import cached_property

from compat.frameworks import Framework
from compat.scan.api.modules import Modules, Package
from compat.scan.queries import PERHAPS, Answer, Presence
from compat.system.textfile import write_atomically

_WORD_BYTES = bytes(code if chr(code).isascii() and re.match(r"[\w#]", chr(code)) else 32 for code in range(256))


class Headers:
    def __init__(self, framework: Framework, modules: Modules) -> None:
        self.framework = framework
        self.modules = modules
        self._lock = threading.Lock()
        self._all_words: set[bytes] | None = None

    @cached_property
    def _paths(self) -> set[str]:
        packages = self.modules.packages or [self.modules.own]
        paths = (name.split("/") for package in packages for name in package.members if "include/" in name)
        return {"/".join(parts[start:]) for parts in paths for start in range(1, len(parts) - 1)}

    def header(self, name: str) -> Answer:
        if name in self._paths:
            return Answer(Presence.PRESENT, name)
        return Answer(Presence.ABSENT, name) if self.modules.packages else PERHAPS

    def _words(self) -> set[bytes]:
        with self._lock:
            if self._all_words is None:
                self._all_words = set().union(*map(_words_of, self.modules.packages or ()))
        return self._all_words

    @cached_property
    def _pasted(self) -> list[tuple[bytes, bytes]]:
        """The starts and ends that macros join to an argument, as `k##name` does."""
        joined = [word.split(b"##") for word in self._words() if b"##" in word]
        return [pair for parts in joined for pair in ((parts[0], b""), (b"", parts[-1]), (parts[0], parts[-1]))]

    def mentions(self, word: str) -> bool:
        words, text = self._words(), word.encode()
        return text in words or any(
            text.startswith(start) and text.endswith(end) and text[len(start) : len(text) - len(end)] in words
            for start, end in self._pasted
        )

    def name(self, query: str) -> Answer:
        owner, _, member = query.rpartition("::")
        if owner in self.framework.cxx_classes:
            own = self.modules.own
            files = (f"{self.framework.module}/include/{name}" for name in self.framework.cxx_classes[owner][1])
            text = b"".join(own.read(name) for name in files if name in own.members)
            if not text:
                return PERHAPS
            return Answer(Presence.PRESENT if re.search(rb"\b%b\b" % member.encode(), text) else Presence.ABSENT, query)
        if not self._words():
            return PERHAPS
        parts = query.split("::")
        lacking = next((count for count, part in enumerate(parts[1:], 2) if not self.mentions(part)), None)
        return Answer(Presence.ABSENT, "::".join(parts[:lacking])) if lacking else Answer(Presence.PRESENT, query)


def _words_of(package: Package) -> set[bytes]:
    path = package.folder / f"words-{package.key}"
    with contextlib.suppress(OSError):
        if (kept := path.read_bytes()).endswith(b"\n"):
            return set(kept.split())
    lines: set[bytes] = set()  # generated headers repeat most of theirs
    for text in package.header_texts():
        lines.update(text.split(b"\n"))
    words = set(b" ".join(lines).translate(_WORD_BYTES).split())
    write_atomically(path, b" ".join(words) + b"\n")
    return words
