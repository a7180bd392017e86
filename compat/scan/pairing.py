"""Pairs each finding with the one that it was before a change, through moved lines, edits and renamed files."""

import ast
import contextlib
import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cache, cached_property
from pathlib import Path

from compat.results.model import Finding
from compat.system.errors import UsageError
from compat.system.textfile import TextFile, parse_python

_VARIABLE = re.compile(r"(?<=[(,=])[^\W\d]\w*(?=[),])")
"""An argument that is a plain name, which changes when code moves into a helper."""
_ALIKE = 0.5
"""The share of its lines that a file keeps when it counts as renamed."""


class _File:
    def __init__(self, path: Path) -> None:
        self.file = TextFile(path, "")
        with contextlib.suppress(UsageError):
            self.file = TextFile.read(path)

    @cached_property
    def lines(self) -> list[str]:
        return [line.strip() for line in self.file.text.split("\n")]

    def code(self, line: int) -> str:
        return "".join(self.lines[line - 1 : line])

    @cached_property
    def _tree(self) -> ast.AST | None:
        with contextlib.suppress(UsageError):
            return parse_python(self.file) if self.file.path.suffix == ".py" else None
        return None

    def scope(self, line: int) -> tuple[str, ...]:
        """Returns the names of the classes and functions around a line."""
        names, node = [], self._tree
        while node:
            if isinstance(node, ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
                names.append(node.name)
            node = next((inner for inner in ast.iter_child_nodes(node) if _holds(inner, line)), None)
        return tuple(names)


def _holds(node: ast.AST, line: int) -> bool:
    if not isinstance(node, ast.stmt | ast.ExceptHandler):
        return False
    first = min(one.lineno for one in (node, *getattr(node, "decorator_list", ())))
    return first <= line <= (node.end_lineno or 0)


@dataclass(frozen=True)
class _Where:
    """A finding's place, in terms that are the same on both sides of the change."""

    file: str
    """Its name before the change."""
    stretch: tuple[int, int]
    """The lines that it had then: its own if that is untouched, or else all that one edit replaced."""
    is_edited: bool
    scope: tuple[str, ...]
    code: str


_KEYS: tuple[Callable[[_Where], Hashable | None], ...] = (
    lambda at: None if at.is_edited else (at.file, at.scope, at.stretch),
    lambda at: (at.file, at.scope, at.code),
    lambda at: None if at.is_edited else (at.file, at.stretch),
    lambda at: (at.scope, at.code),
    lambda at: (at.file, at.scope),
    lambda at: (at.file, at.stretch),
    lambda at: at.code,
    lambda at: at.scope or None,
    lambda at: _VARIABLE.sub("", at.code),
)
"""What two findings of one name can have in common, the surest first."""


class Change:
    """Two states of a project, each a folder from which the findings' paths start."""

    def __init__(self, before: Path, after: Path) -> None:
        self._before = before
        self._after = after
        self._file = cache(_File)
        self._edits = cache(self._edits_between)

    def code(self, finding: Finding) -> str:
        return self._file(self._after / finding.file).code(finding.line)

    def is_edited(self, finding: Finding) -> bool:
        return self._where(finding, finding.file, finding.file, is_old=False).is_edited

    def pairs(self, old: Sequence[Finding], new: Sequence[Finding]) -> dict[Finding, Finding]:
        """Returns the old finding for each new one that has any. No old one stands for two."""
        untouched = {one for one in set(old) & set(new) if self._is_untouched(one.file)}
        found = {one: one for one in untouched}
        old = [one for one in old if one not in untouched]
        new = [one for one in new if one not in untouched]
        old_names = self._old_names({one.file for one in old}, {one.file for one in new})
        new_names = {old_name: name for name, old_name in old_names.items()}
        left = {one: self._where(one, one.file, new_names.get(one.file, one.file), is_old=True) for one in old}
        places = {one: self._where(one, old_names.get(one.file, one.file), one.file, is_old=False) for one in new}
        for key in _KEYS:
            waiting: dict[Hashable, list[Finding]] = {}
            for one, at in left.items():
                waiting.setdefault((one.name, key(at)), []).append(one)
            for one, at in places.items():
                if one not in found and key(at) is not None and waiting.get((one.name, key(at))):
                    found[one] = waiting[one.name, key(at)].pop(0)
                    del left[found[one]]
        return found

    def _is_untouched(self, name: str) -> bool:
        return self._file(self._before / name).file.data == self._file(self._after / name).file.data

    def _old_names(self, old: set[str], new: set[str]) -> dict[str, str]:
        gone = sorted(name for name in old if not (self._after / name).exists())
        found = {}
        for name in sorted(name for name in new if not (self._before / name).exists()):
            lines = set(self._file(self._after / name).lines)
            shares = {other: _share(set(self._file(self._before / other).lines), lines) for other in gone}
            best = max(gone, key=shares.__getitem__, default=None)
            if best and shares[best] >= _ALIKE:
                found[name] = best
                gone.remove(best)
        return found

    def _edits_between(self, old: str, new: str) -> Sequence[tuple[str, int, int, int, int]]:
        return SequenceMatcher(
            None, self._file(self._before / old).lines, self._file(self._after / new).lines
        ).get_opcodes()

    def _where(self, finding: Finding, old: str, new: str, *, is_old: bool) -> _Where:
        file = self._file(self._before / old if is_old else self._after / new)
        stretch, is_edited = (0, 0), True
        for kind, old_start, old_end, new_start, new_end in self._edits(old, new):
            start, end = (old_start, old_end) if is_old else (new_start, new_end)
            if start < finding.line <= end:
                is_edited = kind != "equal"
                line = old_start + finding.line - start
                stretch = (old_start + 1, old_end) if is_edited else (line, line)
        return _Where(old, stretch, is_edited, file.scope(finding.line), "".join(file.code(finding.line).split()))


def _share(one: set[str], other: set[str]) -> float:
    return len(one & other) / max(len(one), len(other))
