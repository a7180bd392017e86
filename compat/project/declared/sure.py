"""Which strings a list in a setup.py surely holds, of those that it may."""

import ast

from compat.project.declared.flow import Flow
from compat.project.declared.requirement import UNKNOWN, Traced, names_a_file, text_of
from compat.project.declared.scope import Bound, Scope

_MAX_DEPTH = 12


def strings(flow: Flow, node: ast.AST, scope: Scope, depth: int = 0) -> list[Traced]:
    if not flow.runs.get(node, True) or depth > _MAX_DEPTH:
        return []
    if (built := flow.built(node, scope)) is not None:
        return built if len(built) == 1 else []
    parts = _parts(flow, node, scope)
    if parts is not None:
        return [traced for part in parts for traced in strings(flow, *part, depth + 1)]
    # Whatever the code does with the name of a single file, it is taken to read that.
    files = [traced for traced in flow.strings(node, scope) if names_a_file(traced)]
    return files if len(files) == 1 and UNKNOWN not in text_of(files[0]) else []


def _parts(flow: Flow, node: ast.AST, scope: Scope) -> list[Bound] | None:
    """Returns None for an expression that cannot be taken apart."""
    if isinstance(node, ast.List | ast.Tuple | ast.Set):
        return [(element, scope) for element in node.elts]
    if isinstance(node, ast.Starred):
        return [(node.value, scope)]
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
        return [(node.left, scope), (node.right, scope)]
    sources = [source for source in flow.sources(node, scope) if flow.runs.get(source[0]) is not False]
    if not sources:
        return None
    parts = sources if len(sources) == 1 else []
    for name, home in flow.owners(node, scope):
        if name in home.items or name in home.shrunk:
            return []
        parts += home.added.get(name, [])
    return parts
