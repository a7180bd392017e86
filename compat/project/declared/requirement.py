"""Turns a requirement's text into a declaration that knows where its version is written."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from packaging.markers import InvalidMarker, Marker
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from compat.frameworks import Framework
from compat.project.declared.declaration import Declaration, Kind
from compat.system.textfile import TextFile

UNKNOWN = "\0"
"""Stands for a part of a string that only running the code would tell."""

_HEAD = re.compile(r"\s*([A-Za-z0-9][\w.-]*)\s*(\[[^\]]*\])?\s*\(?")
_CLAUSE = re.compile(r"\s*(===|==|~=|!=|<=|>=|<|>|\^|~|=|)\s*v?(\d[\w.!]*?)(\.\*|\*)?(\+[\w.]+)?(?=[\s,)=]|$)\s*,?")


@dataclass(frozen=True)
class Piece:
    """Text, and the stretch of a file that it was written in."""

    text: str
    file: TextFile
    start: int
    end: int


Traced = tuple[Piece, ...]


def text_of(traced: Traced) -> str:
    return "".join(piece.text for piece in traced)


def names_a_file(traced: Traced) -> bool:
    return text_of(traced).endswith((".txt", ".in", ".pip"))


def has_unread_marker(traced: Traced) -> bool:
    _, sign, marker = text_of(traced).partition(";")
    if not sign:
        return False
    try:
        Marker(marker)
    except InvalidMarker:
        return True
    return UNKNOWN in marker


def package_in(text: str) -> str:
    """Returns the name that a requirement starts with, or else ""."""
    head = _HEAD.match(text)
    return canonicalize_name(head[1]) if head else ""


def locate(traced: Traced, index: int, word: str) -> tuple[TextFile, int, tuple[int, int] | None]:
    """The file, offset and span at which `word`, found at `index` of the whole text, was written."""
    for piece in traced:
        if index < len(piece.text) or piece is traced[-1]:
            break
        index -= len(piece.text)
    # Quotes and escapes shift offsets, so count occurrences instead.
    places = [m.start() for m in re.finditer(re.escape(word), piece.file.text[piece.start : piece.end])]
    nth = piece.text.count(word, 0, index)
    if not word or not piece.text.startswith(word, index) or nth >= len(places):
        return piece.file, piece.start, None
    start = piece.start + places[nth]
    return piece.file, start, (start, start + len(word))


def parse(
    framework: Framework, traced: Traced, kind: Kind, extra: str | None = None, marker: str | None = None
) -> Iterator[Declaration]:
    """The declaration in `traced`, if it is a requirement on the framework."""
    text, _, own_marker = text_of(traced).partition(";")
    head = _HEAD.match(text)
    if not head:
        return
    name: str = canonicalize_name(head[1])
    if kind is Kind.CONDA and name in framework.aliases:
        name = framework.name
    if name in framework.distributions:
        marker = own_marker.strip() if own_marker.strip() and not has_unread_marker(traced) else marker
        yield from parse_bound(name, traced, head.end(), len(text), kind, extra, marker)


def parse_bound(
    package: str, traced: Traced, start: int, end: int, kind: Kind, extra: str | None, marker: str | None
) -> Iterator[Declaration]:
    """The declaration whose clauses are `start:end` of `traced`. Nothing, if that is prose."""
    text = text_of(traced)[:end]
    clauses = []
    at = start
    while clause := _CLAUSE.match(text, at):
        try:
            Version(clause[2])
        except InvalidVersion:
            break
        clauses.append(clause)
        at = clause.end()
    rest = text[at:].strip(" \t\r\n)*")
    computed = UNKNOWN in rest
    if rest and not computed and not rest.startswith(("@", "||")) and not (clauses and kind is Kind.CONDA):
        return
    lower = [clause for clause in clauses if clause[1] not in ("<", "<=", "!=")]
    highest = max(lower, key=lambda clause: Version(clause[2]), default=None)
    file, offset, span = locate(traced, highest.start(2), highest[2]) if highest else locate(traced, 0, "")
    yield Declaration(
        path=file.path,
        line=file.line_at(offset),
        kind=kind,
        package=package,
        bound=re.sub(r"[\s()]", "", text[start:]).replace(UNKNOWN, "?"),
        floor=highest[2] if highest else None,
        operator=(highest[1] or "==") if highest else "",
        specifier=SpecifierSet(",".join(map(_standard, clauses))),
        span=span,
        extra=extra,
        marker=marker,
        computed=computed and highest is None,
    )


def _standard(clause: re.Match[str]) -> str:
    """A clause of pip, Poetry or conda in the standard syntax, without its local version."""
    operator, version = clause[1], Version(clause[2])
    if operator in ("^", "~"):
        release = version.release
        first = next((i for i, number in enumerate(release) if number), len(release) - 1)
        kept = first if operator == "^" else min(1, len(release) - 1)
        return f">={version},<{'.'.join(map(str, [*release[:kept], release[kept] + 1]))}"
    if operator == "~=" and len(version.release) < 2:
        return f">={version}"
    if operator in ("", "=", "==", "===", "!="):
        is_prefix = (clause[3] or operator == "=") and str(version) == version.base_version
        return f"{'!=' if operator == '!=' else '=='}{version}{'.*' if is_prefix else ''}"
    return f"{operator}{version}"
