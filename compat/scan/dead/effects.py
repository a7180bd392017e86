"""Whether leaving an expression out could be noticed."""

import ast
from collections.abc import Iterator

from compat.scan.dead import places
from compat.scan.dead.values import Values
from compat.scan.flow import helpers
from compat.scan.flow.evaluator import Evaluator
from compat.scan.flow.state import Class, Function, State
from compat.scan.flow.syntax import CHANGE_IN_PLACE, Definition, changed_in_place, variable_of
from compat.scan.flow.values import Outside

_ONLY_LOOK = {
    *("isinstance", "issubclass", "hasattr", "getattr", "callable", "len", "bool", "int", "float", "str", "type"),
    *("any", "all", "min", "max", "abs", "tuple", "get", "getenv", "startswith", "endswith", "lower", "upper"),
    *("system", "machine", "processor", "device_count", "dim", "size", "numel", "parse", "Version", "find_spec"),
}
_ACT = {"print", "next", "input", "open", "exec", "eval", "setattr", "delattr", "warn", *CHANGE_IN_PLACE}
_BOOLEANS = {"isinstance", "issubclass", "hasattr", "callable", "bool", "any", "all", "startswith", "endswith"}
_LEAVES_A_MARK = (ast.NamedExpr, ast.Await, ast.Yield, ast.YieldFrom)


class Effects:
    def __init__(self, values: Values) -> None:
        self._values = values
        self._acts: dict[ast.AST, bool] = {}

    def in_guard(self, at: Evaluator, node: ast.AST) -> bool:
        """Returns whether a test of the release does more than answer. The evaluator has followed its calls."""
        for one in ast.walk(node):
            if isinstance(one, _LEAVES_A_MARK):
                return True
            if isinstance(one, ast.Call) and self._does_act(at, one.func):
                return True
        return isinstance(node, ast.Name | ast.Attribute) and self._does_act(at, node)

    def in_operand(self, at: Evaluator, node: ast.AST) -> bool:
        """Returns whether any other operand may do more than answer."""
        calls = [one for one in ast.walk(node) if isinstance(one, ast.Call)]
        if any(isinstance(one, _LEAVES_A_MARK) for one in ast.walk(node)):
            return True
        for call in calls:
            name = places.last_name(call)
            only_looks = name in _ONLY_LOOK or _is_a_question(name) or at.value_or_unknown(call).origin
            if not only_looks or self._does_act(at, call.func):
                return True
        return False

    def _does_act(self, at: Evaluator, called: ast.expr) -> bool:
        content = at.value_or_unknown(called).content
        if isinstance(content, Function | Class):
            if content.node not in self._acts:
                self._acts[content.node] = False  # for one that calls itself
                inside = Evaluator(at.definitions, content.scope, State(content.scope.variables))
                self._acts[content.node] = self._body_acts(inside, content.node)
            return self._acts[content.node]
        if isinstance(content, Outside):
            name = content.name.rpartition(".")[2]
            return name in _ACT or helpers.insists(name)
        return False

    def _body_acts(self, at: Evaluator, node: ast.AST) -> bool:
        """Returns whether a function, or a method of a class, calls for effect or stores outside itself."""
        nodes = list(_that_run(node))
        own = {one.id for one in nodes if isinstance(one, ast.Name) and isinstance(one.ctx, ast.Store)}
        if isinstance(node, ast.ClassDef):
            own.add("self")
        declared = {name for one in nodes if isinstance(one, ast.Global | ast.Nonlocal) for name in one.names}
        if any(at.value_or_unknown(ast.Name(name)).is_known and not _is_a_memo(at, name) for name in declared):
            return True
        for one in nodes:
            if isinstance(one, ast.Expr) and not isinstance(one.value, ast.Constant):
                if changed_in_place(one) not in own:
                    return True
            elif isinstance(one, ast.Attribute | ast.Subscript) and not isinstance(one.ctx, ast.Load):
                if variable_of(one.value) not in own:
                    return True
            elif isinstance(one, ast.Call) and self._call_acts(at, one, own):
                return True
        return False

    def _call_acts(self, at: Evaluator, call: ast.Call, own: set[str]) -> bool:
        if isinstance(call.func, ast.Attribute) and variable_of(call.func.value) in own:
            return False
        return places.last_name(call) in _ACT or self._does_act(at, call.func)


def is_boolean(at: Evaluator, node: ast.expr) -> bool:
    """Returns whether an expression gives True or False, and not just something true or false."""
    if isinstance(node, ast.BoolOp):
        return all(is_boolean(at, one) for one in node.values)
    if isinstance(node, ast.Compare) or places.is_not(node) or type(at.value_or_unknown(node).content) is bool:
        return True
    return isinstance(node, ast.Call) and (
        places.last_name(node) in _BOOLEANS or _is_a_question(places.last_name(node))
    )


def _is_a_question(name: str) -> bool:
    return name.lstrip("_").startswith(("is_", "has_"))


def _is_a_memo(at: Evaluator, name: str) -> bool:
    """Returns whether a global starts as None, as one does in which a helper keeps its answer."""
    cell = at.cell_of(name)
    return cell is not None and cell.initial.value.content is None


def _that_run(node: ast.AST) -> Iterator[ast.AST]:
    """Yields the nodes in a definition, but for those in a class that it makes."""
    for inner in ast.iter_child_nodes(node):
        yield inner
        if not isinstance(inner, ast.ClassDef) or not isinstance(node, Definition):
            yield from _that_run(inner)
