"""The parts that an expression in a setup.py puts together into one text."""

import ast
import itertools
import re
import string

from compat.project.declared.requirement import UNKNOWN
from compat.project.declared.scope import Scope

Parts = list[str | ast.expr]


def parts_of(node: ast.AST, scope: Scope) -> Parts:
    """Returns none for an expression of any other kind."""
    if isinstance(node, ast.JoinedStr):
        return [part for value in node.values for part in _formatted(value)]
    if isinstance(node, ast.AugAssign):
        return [node.target, node.value]
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
        return [node.left, node.right] if any(node in one.joins for one in scope.outwards()) else []
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mod) and (text := literal(node.left)):
        values = node.right.elts if isinstance(node.right, ast.Tuple) else [node.right]
        pairs = itertools.zip_longest(re.split(r"%[sd]", text), values, fillvalue="")
        return [part for pair in pairs for part in pair]
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr == "format":
        return _format_parts(literal(node.func.value) or "", node)
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr == "join":
        glue, items = literal(node.func.value), getattr(node.args[0], "elts", []) if node.args else []
        return [part for item in items for part in (glue, item)][1:] if glue else []
    return []


def literal(node: ast.AST) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


def _formatted(part: ast.expr) -> Parts:
    """Returns what one part of an f-string puts into it."""
    if not isinstance(part, ast.FormattedValue):
        return [literal(part) or ""]
    return ["'", part.value, "'"] if part.conversion == ord("r") else [part.value]


def _format_parts(template: str, call: ast.Call) -> Parts:
    given: dict[str | None, ast.expr] = {str(i): argument for i, argument in enumerate(call.args)}
    given.update({keyword.arg: keyword.value for keyword in call.keywords})
    parts: Parts = []
    try:
        for position, (text, name, _, _) in enumerate(string.Formatter().parse(template)):
            parts += [text] if name is None else [text, given.get(name or str(position), UNKNOWN)]
    except ValueError:
        return []
    return parts
