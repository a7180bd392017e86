"""Declarations that a setup.py hands to setuptools."""

import ast
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from compat.project.declared import sure
from compat.project.declared.declaration import Declaration, Kind
from compat.project.declared.flow import Flow
from compat.project.declared.listings import Listings
from compat.project.declared.requirement import UNKNOWN, Traced, has_unread_marker, names_a_file, parse, text_of
from compat.project.declared.scope import Bound, Scope, own_nodes

_KEYWORDS = {
    "install_requires": Kind.RUNTIME,
    "extras_require": Kind.EXTRA,
    "setup_requires": Kind.BUILD,
    "tests_require": Kind.GROUP,
}


@dataclass(frozen=True)
class Script:
    module: Scope
    listings: Listings
    requirement_files: Sequence[str]

    def possible(self, flow: Flow) -> list[Declaration]:
        """Returns all that it may hand over."""
        found = list(self._handed(flow, flow.strings))
        # What no keyword was seen to reach still states a bound.
        texts = [node for node in ast.walk(self.module.node) if isinstance(node, ast.Constant)]
        for traced in (traced for node in texts for traced in flow.strings(node, self.module)):
            for one in parse(self.listings.framework, traced, Kind.REQUIREMENTS):
                if one.floor and any(sign in one.bound for sign in "=>"):
                    found.append(one)
        return found

    def certain(self, flow: Flow) -> list[Declaration]:
        """Returns what it surely hands over, and to whom."""

        def strings(node: ast.AST, scope: Scope) -> list[Traced]:
            return [traced for traced in sure.strings(flow, node, scope) if not has_unread_marker(traced)]

        return list(self._handed(flow, strings))

    def _handed(self, flow: Flow, strings: Callable[[ast.AST, Scope], list[Traced]]) -> Iterator[Declaration]:
        for keyword, value in _arguments(self.module):
            kind = _KEYWORDS[keyword]
            for key, part in flow.entries(*value) if kind is Kind.EXTRA else [(None, value)]:
                extra, _, marker = (key or "").partition(":")
                own_kind = Kind.RUNTIME if key is not None and not extra else kind
                for traced in strings(*part):
                    if names_a_file(traced):
                        yield from self._listed(flow.project, text_of(traced), own_kind, extra or None)
                    else:
                        yield from parse(self.listings.framework, traced, own_kind, extra or None, marker or None)

    def _listed(self, project: Path, text: str, kind: Kind, extra: str | None) -> Iterator[Declaration]:
        # The folder is often joined on separately, so a file's name alone has to do.
        glob = text.replace(UNKNOWN, "*").removeprefix("./").removeprefix("*/")
        exact = [glob] if "*" not in glob and os.path.isfile(project / glob) else []
        for name in exact or [name for name in self.requirement_files if fnmatchcase(f"/{name}", f"*/{glob}")]:
            yield from self.listings.requirements(project / name, kind, extra)


def _arguments(scope: Scope) -> Iterator[tuple[str, Bound]]:
    for node in own_nodes(scope.node):
        pairs: list[tuple[object, ast.expr]] = []
        if isinstance(node, ast.FunctionDef):
            yield from _arguments(Scope(scope.file, node, scope))
        elif isinstance(node, ast.keyword):
            pairs = [(node.arg, node.value)]
        elif isinstance(node, ast.Dict):
            pairs = [(getattr(key, "value", None), value) for key, value in zip(node.keys, node.values, strict=True)]
        elif isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Subscript):
            pairs = [(getattr(node.targets[0].slice, "value", None), node.value)]
        yield from ((key, (value, scope)) for key, value in pairs if isinstance(key, str) and key in _KEYWORDS)
