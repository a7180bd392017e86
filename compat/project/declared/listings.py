"""Files with a requirement on each line: requirements files, setup.cfg and conda's."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from compat.frameworks import Framework
from compat.project.declared.declaration import Declaration, Kind
from compat.project.declared.requirement import Piece, parse
from compat.system.textfile import TextFile

_LOGICAL_LINE = re.compile(r"(?:(?![ \t]*#)[^\n]*\\\r?\n)*[^\n]+")
_INCLUDE = re.compile(r"\s*(?:-r|--requirement)[\s=]*[\"']?(.+?)[\"']?\s*$")
_INVISIBLE = re.compile("\\\\(?=\r?\n)|[\r\n\u00a0\u202f\u3000\u200b\ufeff\x00\x1a]")


class Listings:
    """Remembers which files a manifest has wired in, so that the rest count as wired to nothing."""

    def __init__(self, framework: Framework) -> None:
        self.framework = framework
        self.wired: set[str] = set()

    def requirements(
        self, path: Path, kind: Kind, extra: str | None = None, seen: set[str] | None = None
    ) -> Iterator[Declaration]:
        seen = set() if seen is None else seen
        real = os.path.realpath(path)
        if real in seen or not os.path.isfile(path):
            return
        seen.add(real)
        if kind in (Kind.RUNTIME, Kind.EXTRA, Kind.BUILD):
            self.wired.add(real)
        file = TextFile.read(Path(os.path.normpath(path)))
        for line in _LOGICAL_LINE.finditer(file.text):
            text = re.split(r"(?:^|\s)#", _INVISIBLE.sub(" ", line[0]), maxsplit=1)[0]
            if include := _INCLUDE.match(text):
                yield from self.requirements(path.parent / include[1].replace("\\", "/"), kind, extra, seen)
            else:
                text = re.split(r"\s--", text, maxsplit=1)[0]
                yield from parse(self.framework, (Piece(text, file, *line.span()),), kind, extra)

    def setup_cfg(self, path: Path) -> Iterator[Declaration]:
        file = TextFile.read(path)
        section = key = ""
        for line in re.finditer(r"[^\r\n]+", file.text):
            text = re.split(r"(?:^|\s)#|^\s*;", line[0], maxsplit=1)[0]
            start = line.start()
            if header := re.match(r"\[(.+)\]", text):
                section, key = header[1].strip(), ""
                continue
            if option := re.match(r"([\w.-]+)\s*[=:]", text):
                key, text, start = option[1], text[option.end() :], start + option.end()
            kinds = {"install_requires": Kind.RUNTIME, "setup_requires": Kind.BUILD, "tests_require": Kind.GROUP}
            kind = kinds.get(key.replace("-", "_")) if section == "options" else None
            extra = key if section == "options.extras_require" else None
            if not (kind := Kind.EXTRA if extra else kind):
                continue
            if text.strip().startswith("file:"):
                for name in text.strip().removeprefix("file:").split(","):
                    yield from self.requirements(path.parent / name.strip(), kind, extra)
                continue
            # On the key's own line a semicolon separates requirements, unless a marker follows it.
            for item in re.finditer(r"[^;]+(?:;[^;]*[\"'][^;]*)?", text):
                piece = Piece(item[0], file, start + item.start(), start + item.end())
                yield from parse(self.framework, (piece,), kind, extra)

    def conda(self, path: Path) -> Iterator[Declaration]:
        file = TextFile.read(path)
        for item in re.finditer(r"(?m)^[ \t]*-[ \t]+[\"']?(?:[\w/-]+::)?([^#\r\n\"']+)", file.text):
            yield from parse(self.framework, (Piece(item[1], file, *item.span(1)),), Kind.CONDA)
