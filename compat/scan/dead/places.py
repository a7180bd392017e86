"""What the place of an expression says: whether only its truth counts, and whether it stands as a skip."""

import ast
from collections.abc import Sequence
from itertools import pairwise

from compat.scan.flow.calls import SKIPS_ON
from compat.scan.flow.syntax import Function, variable_of


def is_not(node: ast.AST) -> bool:
    return isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not)


def is_tested(path: Sequence[ast.AST]) -> bool:
    """Returns whether nothing but the truth of the last node is used."""
    *_, parent, node = path
    if isinstance(parent, ast.BoolOp):
        return is_tested(path[:-1])
    if isinstance(parent, ast.comprehension):
        return node in parent.ifs
    if is_not(parent) or skips_on(path) is not None:
        return True
    return node in (getattr(parent, "test", None), getattr(parent, "guard", None))


def skips_on(path: Sequence[ast.AST]) -> bool | None:
    """Returns the truth of the last node on which a test is skipped, if it is the condition of a skip."""
    *_, parent, node = path
    if isinstance(parent, ast.keyword) and parent.arg == "condition":
        call = path[-3]
    elif isinstance(parent, ast.Call) and parent.args[:1] == [node]:
        call = parent
    else:
        return None
    return SKIPS_ON.get(last_name(call))


def last_name(node: ast.AST) -> str:
    """Returns the last word of a name, or of what a call calls."""
    named = getattr(node, "func", node)
    return named.attr if isinstance(named, ast.Attribute) else variable_of(named)


def is_a_mark(path: Sequence[ast.AST]) -> bool:
    """Returns whether the last node is a decorator or one of pytest's marks, and so can be left out."""
    *_, parent, node = path
    if isinstance(parent, ast.List | ast.Tuple):
        return is_a_mark(path[:-1])
    if isinstance(parent, ast.Assign):
        return node is parent.value and list(map(variable_of, parent.targets)) == ["pytestmark"]
    return node in getattr(parent, "decorator_list", ()) or (isinstance(parent, ast.keyword) and parent.arg == "marks")


def condition_around(path: Sequence[ast.AST]) -> Sequence[ast.AST]:
    """Returns the path to the whole of the `and`, `or` and `not` that the last node is an operand of."""
    while isinstance(path[-2], ast.BoolOp) or is_not(path[-2]):
        path = path[:-1]
    return path


def function_around(path: Sequence[ast.AST]) -> Function | None:
    """Returns the innermost function in whose body the last node stands."""
    inside = [node for node, inner in pairwise(path) if isinstance(node, Function) and inner in node.body]
    return inside[-1] if inside else None
