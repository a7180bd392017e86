"""The variables that a setup.py puts into its own environment."""

import ast
import re
from collections.abc import Iterator

from compat.project.declared.scope import Scope

_ENVIRONMENT = re.compile(r"(\w+\.)?environ")


def set_by(module: Scope) -> dict[str, str | None]:
    """Returns each with its value in a plain build, or with None if that depends on the way through the script."""
    found: dict[str, str | None] = {}
    mentioned: set[object] = set()
    for statement in getattr(module.node, "body", ()):
        is_sure = isinstance(statement, ast.Assign | ast.Expr)
        for key, value in _settings(statement):
            is_plain = is_sure and key not in mentioned and isinstance(value, ast.Constant)
            found[str(key)] = str(getattr(value, "value", "")) if is_plain else None
        mentioned.update(node.value for node in ast.walk(statement) if isinstance(node, ast.Constant))
    return found


def _settings(statement: ast.stmt) -> Iterator[tuple[object, ast.expr]]:
    for node in ast.walk(statement):
        if isinstance(node, ast.Assign):
            rows = [one for one in node.targets if isinstance(one, ast.Subscript) and _is_the_environment(one.value)]
            yield from ((getattr(row.slice, "value", None), node.value) for row in rows)
        elif isinstance(node, ast.Call):
            yield from _set_by_method(node)


def _set_by_method(call: ast.Call) -> Iterator[tuple[object, ast.expr]]:
    if not isinstance(call.func, ast.Attribute) or not _is_the_environment(call.func.value):
        return
    if call.func.attr == "setdefault" and len(call.args) == 2:
        yield getattr(call.args[0], "value", None), call.args[1]
    if call.func.attr == "update":
        yield from ((keyword.arg, keyword.value) for keyword in call.keywords)
        for table in (one for one in call.args if isinstance(one, ast.Dict)):
            yield from zip((getattr(key, "value", None) for key in table.keys), table.values, strict=True)


def _is_the_environment(node: ast.expr) -> bool:
    return isinstance(node, ast.Name | ast.Attribute) and bool(_ENVIRONMENT.fullmatch(ast.unparse(node)))
