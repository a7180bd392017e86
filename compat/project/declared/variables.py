"""The variables that a setup.py puts into its own environment."""

import ast
import re
from collections.abc import Iterator, Sequence

from compat.project.declared.joins import literal
from compat.project.declared.scope import Scope

Variables = dict[str, str | None]
"""Each with its value in a plain build, or with None if that depends on the way through the script."""
_ENVIRONMENT = re.compile(r"(\w+\.)?environ")
_READS = re.compile(r"(\w+\.)?(getenv|environ\.get)")


def set_by(modules: Sequence[Scope]) -> Variables | None:
    """Returns None if they set one whose name is not written out, which may be any."""
    found: Variables = {}
    mentioned: set[object] = set()
    for statement in (one for module in modules for one in getattr(module.node, "body", ())):
        is_sure = isinstance(statement, ast.Assign | ast.Expr)
        for key, value in _settings(statement):
            if key is None:
                return None
            is_plain = is_sure and key not in mentioned and isinstance(value, ast.Constant)
            found[key] = str(getattr(value, "value", "")) if is_plain else None
        mentioned.update(node.value for node in ast.walk(statement) if isinstance(node, ast.Constant))
    return found


def is_read(call: ast.Call) -> bool:
    return isinstance(call.func, ast.Name | ast.Attribute) and bool(_READS.fullmatch(ast.unparse(call.func)))


def read_back(call: ast.Call, module: Scope) -> list[ast.expr]:
    """Returns what a call can give if it reads a variable that the module sets: those values, and its default."""
    name = literal(call.args[0]) if call.args and is_read(call) else None
    own = [value for key, value in _settings(module.node) if key == name] if name else []
    return [*own, *call.args[1:]] if own else []


def _settings(root: ast.AST) -> Iterator[tuple[str | None, ast.expr]]:
    """Yields None for a key that is not written out."""
    for node in ast.walk(root):
        if isinstance(node, ast.Assign):
            rows = [one for one in node.targets if isinstance(one, ast.Subscript) and _is_the_environment(one.value)]
            yield from ((literal(row.slice), node.value) for row in rows)
            if _is_the_environment(node.value):  # which can then be changed under the other name
                yield None, node.value
        elif isinstance(node, ast.AugAssign) and _is_the_environment(node.target):
            yield from _rows(node.value)
        elif isinstance(node, ast.Call):
            yield from _set_by_method(node)


def _set_by_method(call: ast.Call) -> Iterator[tuple[str | None, ast.expr]]:
    if not isinstance(call.func, ast.Attribute) or not _is_the_environment(call.func.value):
        return
    if call.func.attr == "setdefault" and len(call.args) == 2:
        yield literal(call.args[0]), call.args[1]
    if call.func.attr == "update":
        yield from ((keyword.arg, keyword.value) for keyword in call.keywords)
        yield from (row for table in call.args for row in _rows(table))


def _rows(table: ast.expr) -> Iterator[tuple[str | None, ast.expr]]:
    if isinstance(table, ast.Dict):
        yield from zip((key and literal(key) for key in table.keys), table.values, strict=True)
    else:
        yield None, table


def _is_the_environment(node: ast.expr) -> bool:
    return isinstance(node, ast.Name | ast.Attribute) and bool(_ENVIRONMENT.fullmatch(ast.unparse(node)))
