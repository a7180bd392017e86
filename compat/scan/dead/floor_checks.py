"""How a project tells its users that their release is too old. Such a test is dead by the bound, and has to stay."""

import ast
from collections.abc import Callable, Collection, Sequence

from compat.scan.dead import places
from compat.scan.flow import errors
from compat.scan.flow.syntax import Function

_TELLS = {"warn", "warning", "warning_once", "error", "critical", "print", "write"}


def complains(block: Sequence[ast.stmt]) -> bool:
    """Returns whether a block ends the program, or does nothing but warn."""
    rest = [one for one in block if not isinstance(one, ast.Import | ast.ImportFrom)]
    if any(map(errors.ends_in_error, rest)):
        return True
    return any(map(_tells, rest)) and all(_tells(one) or _is_a_message(one) for one in rest)


def is_one(function: Function, is_called_at_import: Callable[[str], bool], spellings: Collection[str]) -> bool:
    """Returns whether a function is there to complain of the release."""
    nodes = list(ast.walk(function))
    name = function.name.lower()
    is_about_it = "version" in name or any(one in name for one in spellings)
    if not is_about_it and not is_called_at_import(function.name):
        return False
    if any(isinstance(node, ast.Return) and node.value for node in nodes) and "version" not in name:
        return False
    return any(
        isinstance(node, ast.Assert) or errors.ends_in_error(node) or _tells(node)
        for node in nodes
        if isinstance(node, ast.stmt)
    )


def _tells(node: ast.stmt) -> bool:
    if not isinstance(node, ast.Expr) or not isinstance(node.value, ast.Call):
        return False
    name = places.last_name(node.value)
    return name in _TELLS or "warn" in name


def _is_a_message(node: ast.stmt) -> bool:
    return isinstance(node, ast.Assign) and isinstance(node.value, ast.JoinedStr | ast.Constant | ast.BinOp)
