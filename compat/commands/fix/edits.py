"""The new text of each file that declares a bound."""

import ast
import difflib
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from compat.commands.fix import meaning
from compat.commands.fix.floors import Floor
from compat.matrix import bounds
from compat.matrix.config import Matrix
from compat.project.declared import Declaration, Kind
from compat.results.model import DeadGuard
from compat.system.paths import relative
from compat.system.textfile import TextFile, parse_python


@dataclass(frozen=True)
class Change:
    file: str
    line: int
    package: str
    old: str
    new: str


@dataclass(frozen=True)
class Left:
    file: str
    line: int
    package: str
    bound: str
    reason: str


@dataclass(frozen=True)
class Rewrite:
    changes: tuple[Change, ...]
    left: tuple[Left, ...]
    files: dict[Path, tuple[bytes, bytes]]
    """The old and the new content."""
    guards: tuple[DeadGuard, ...] = ()
    """The dead ones: those that go, and those that stay."""

    def diff(self, root: Path) -> str:
        lines: list[str] = []
        for path, contents in self.files.items():
            old, new = (re.split(r"\r\n?|\n", TextFile.of(path, one).raw.rstrip("\r\n")) for one in contents)
            name, around = relative(path, root), 3 if self.guards else 1
            lines += difflib.unified_diff(old, new, f"a/{name}", f"b/{name}", n=around, lineterm="")
        return "".join(f"{line}\n" for line in lines)


_OLD_MESSAGE = "this message still has the old number"


class _Cannot(Exception):
    pass


def rewrite(matrix: Matrix, floors: Mapping[str, Floor], *, lower: bool = False) -> Rewrite:
    files: dict[Path, TextFile] = {}
    edits: dict[Path, dict[tuple[int, int], str]] = {}
    changes, left = [], []
    for name, shown_floor in floors.items():
        bound = bounds.bound(matrix, name)
        if not bound.declarations:
            left.append(Left(".", 0, name, "", "nothing declares a bound; add one"))
        for found in bound.declarations:
            shown, path = relative(found.path, matrix.root), Path(os.path.realpath(found.path))
            floor = shown_floor.of(found)
            if (found.floor and found.version == floor) or (found.package != name and not found.floor):
                continue
            try:
                if not floor:
                    whose = "another distribution" if found.nested else found.marker or found.device or "it"
                    raise _Cannot(f"no cell has shown a floor for {whose}")
                file = files.setdefault(path, TextFile.read(path))
                span, text = _edit(found, name, floor, file, lower=lower)
                is_new = text != file.raw[slice(*span)]
                if is_new and (other := meaning.also_changed(matrix, name, file, span, text)):
                    raise _Cannot(f"this text also gives {other}")
                if edits.setdefault(path, {}).setdefault(span, text) != text:
                    raise _Cannot("another framework's bound shares this text")
                if is_new:
                    changes.append(Change(shown, found.line, name, file.raw[slice(*span)], text))
                    left += [Left(shown, line, name, found.bound, _OLD_MESSAGE) for line in _old_messages(found, file)]
            except _Cannot as why:
                left.append(Left(shown, found.line, found.package, found.bound, str(why)))
    texts = {path: _applied(files[path].raw, spans) for path, spans in edits.items()}
    texts = {path: text for path, text in texts.items() if text != files[path].raw}
    return Rewrite(
        tuple(dict.fromkeys(changes)),
        tuple(dict.fromkeys(left)),
        {path: (files[path].encode(files[path].raw), files[path].encode(text)) for path, text in texts.items()},
    )


def _edit(found: Declaration, name: str, floor: Version, file: TextFile, *, lower: bool) -> tuple[tuple[int, int], str]:
    if found.package != name:
        raise _Cannot(f"{found.package} has version numbers of its own")
    if found.kind is Kind.TARGET:
        raise _Cannot("a new target changes what the build may use")
    if found.is_of_a_release:
        raise _Cannot("it says what one release of the project needs")
    if found.computed or (found.floor and not found.span):
        raise _Cannot("the bound is computed")
    if not found.span:
        raise _Cannot("it states no floor")
    if found.exact:
        raise _Cannot("an exact pin")
    if found.version > floor and not lower:
        raise _Cannot(f"it is above {floor}; --lower would lower it")
    if found.operator == ">":
        raise _Cannot(f"`>` would exclude {floor} itself")
    if found.version < floor and not found.specifier.contains(floor, prereleases=True):
        raise _Cannot(f"its cap or an exclusion rules out {floor}")
    return found.span, _spelled(found, floor, file.raw[slice(*found.span)], file.raw[found.span[0] - 1 : found.span[0]])


def _old_messages(found: Declaration, file: TextFile) -> Iterator[int]:
    """Yields the lines on which the message of a version test spells out its floor."""
    if found.kind is not Kind.ASSERT:
        return
    short = re.sub(r"^(\d+\.\d+)(\.0)+$", r"\1", found.floor or "")
    number = re.compile(rf"(?<![\d.]){re.escape(short)}(\.0)*(?!\.?\d)")
    for test in ast.walk(parse_python(file)):
        if isinstance(test, ast.Assert | ast.If) and test.lineno <= found.line <= (test.test.end_lineno or 0):
            said = [test.msg] if isinstance(test, ast.Assert) else [*test.body, *test.orelse]
            for node in (node for part in filter(None, said) for node in ast.walk(part)):
                if isinstance(node, ast.Constant) and isinstance(node.value, str) and number.search(node.value):
                    yield node.lineno


def _spelled(found: Declaration, floor: Version, old: str, before: str) -> str:
    """Returns the floor as it is to be written. Where the number of parts has a meaning, it stays."""
    count = len(found.version.release)
    parts = [*floor.release, 0, 0][: max(count, 1)]
    short = ".".join(map(str, parts))
    if found.kind is Kind.ASSERT and "." not in old:
        numbers = iter(parts)
        return re.sub(r"\d+", lambda number: str(next(numbers, number[0])), old)
    if found.kind is Kind.ASSERT and before not in "\"'":
        raise _Cannot("a float cannot hold every version")
    if found.operator == "~=" and Version(short) != floor:
        raise _Cannot(f"`~={floor}` would change its cap")
    return short if Version(short) == floor and (found.operator == "~=" or found.kind is Kind.ASSERT) else str(floor)


def _applied(text: str, edits: Mapping[tuple[int, int], str]) -> str:
    for (start, end), new in sorted(edits.items(), reverse=True):
        text = text[:start] + new + text[end:]
    return text
