"""Declarations that a setup.py hands to setuptools."""

import ast
import os
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from compat.project.declared.declaration import Declaration, Kind
from compat.project.declared.flow import Bound, Flow, Scope, own_nodes
from compat.project.declared.listings import Listings
from compat.project.declared.requirement import UNKNOWN, Traced, parse, text_of

_KEYWORDS = {
    "install_requires": Kind.RUNTIME,
    "extras_require": Kind.EXTRA,
    "setup_requires": Kind.BUILD,
    "tests_require": Kind.GROUP,
}


def read(flow: Flow, module: Scope, listings: Listings, requirement_files: Sequence[str]) -> Iterator[Declaration]:
    def declared(traced: Traced, kind: Kind, extra: str | None, marker: str | None) -> Iterator[Declaration]:
        text = text_of(traced)
        if not text.endswith((".txt", ".in", ".pip")):
            yield from parse(listings.framework, traced, kind, extra, marker)
            return
        # The folder is often joined on separately, so a file's name alone has to do.
        glob = text.replace(UNKNOWN, "*").removeprefix("./").removeprefix("*/")
        exact = [glob] if "*" not in glob and os.path.isfile(flow.project / glob) else []
        for name in exact or [name for name in requirement_files if fnmatchcase(f"/{name}", f"*/{glob}")]:
            yield from listings.requirements(flow.project / name, kind, extra)

    for keyword, value in _arguments(module):
        kind = _KEYWORDS[keyword]
        for key, part in flow.entries(*value) if kind is Kind.EXTRA else [(None, value)]:
            extra, _, marker = (key or "").partition(":")
            for traced in flow.strings(*part):
                is_conditional_runtime = key is not None and not extra
                yield from declared(
                    traced, Kind.RUNTIME if is_conditional_runtime else kind, extra or None, marker or None
                )
    # What no keyword was seen to reach still states a bound.
    for node in ast.walk(module.node):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            for found in parse(listings.framework, (module.piece(node.value, node),), Kind.REQUIREMENTS):
                if found.floor and any(sign in found.bound for sign in "=>"):
                    yield found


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
