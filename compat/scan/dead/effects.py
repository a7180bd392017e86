"""Whether leaving an expression out could be noticed."""

import ast
from collections.abc import Iterator

from compat.scan.dead import places
from compat.scan.flow import helpers
from compat.scan.flow.errors import Refusal
from compat.scan.flow.evaluator import Evaluator
from compat.scan.flow.program import Program
from compat.scan.flow.state import Class, Function, Scope, State
from compat.scan.flow.syntax import CHANGE_IN_PLACE, Definition, changed_in_place, variable_of
from compat.scan.flow.values import Arguments, Outside

_ONLY_LOOK = {
    *("isinstance", "issubclass", "hasattr", "getattr", "callable", "len", "bool", "int", "float", "str", "type"),
    *("any", "all", "min", "max", "abs", "tuple", "get", "getenv", "startswith", "endswith", "lower", "upper"),
    *("system", "machine", "processor", "device_count", "dim", "size", "numel", "parse", "Version", "find_spec"),
}
_ACT = {"print", "next", "input", "open", "exec", "eval", "setattr", "delattr", "warn", *CHANGE_IN_PLACE}
_BOOLEANS = {"isinstance", "issubclass", "hasattr", "callable", "bool", "any", "all", "startswith", "endswith"}
_LEAVES_A_MARK = (ast.NamedExpr, ast.Await, ast.Yield, ast.YieldFrom)
_ANYTHING = ast.Starred(ast.Constant(...))
_Seen = tuple[Evaluator, ast.AST]
_MAX_DEPTH = 8


class Effects:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._acts: dict[object, bool] = {}
        self._depth = 0

    def in_guard(self, at: Evaluator, node: ast.AST) -> bool:
        """Returns whether a test of the release does more than answer. The evaluator has followed its calls."""
        for one in ast.walk(node):
            if isinstance(one, _LEAVES_A_MARK):
                return True
            if isinstance(one, ast.Call) and self._does_act(at, one):
                return True
        return isinstance(node, ast.Name | ast.Attribute) and self._does_act(at, ast.Call(node, [_ANYTHING], []))

    def in_operand(self, at: Evaluator, node: ast.AST) -> bool:
        """Returns whether any other operand may do more than answer."""
        calls = [one for one in ast.walk(node) if isinstance(one, ast.Call)]
        if any(isinstance(one, _LEAVES_A_MARK) for one in ast.walk(node)):
            return True
        for call in calls:
            is_quiet = _is_named_for_looking(call) or at.value_or_unknown(call).origin
            if not is_quiet or self._does_act(at, call):
                return True
        return False

    def _does_act(self, at: Evaluator, call: ast.Call) -> bool:
        content = at.value_or_unknown(call.func).content
        if isinstance(content, Outside):
            name = content.name.rpartition(".")[2]
            return name in _ACT or helpers.insists(name)
        if not isinstance(content, Function | Class):
            return False
        try:
            arguments = at.arguments(call)
        except Refusal:
            return True
        key = content.node, arguments.key
        if key not in self._acts:
            self._acts[key] = False  # for one that calls itself
            self._depth += 1
            self._acts[key] = self._depth > _MAX_DEPTH or self._body_acts(content, arguments)
            self._depth -= 1
        return self._acts[key]

    def _body_acts(self, called: Function | Class, arguments: Arguments) -> bool:
        """Returns whether a function, or a method of a class, calls for effect or stores outside itself."""
        node = called.node
        scope = Scope(called.scope.syntax, node, called.scope, computes=True, depth=1)
        self._program.run(scope, arguments)
        outside = Evaluator(self._program, called.scope, State(called.scope.variables))
        nodes = list(_that_run(node, scope, outside))
        own = {one.id for _, one in nodes if isinstance(one, ast.Name) and isinstance(one.ctx, ast.Store)}
        if isinstance(node, ast.ClassDef):
            own.add("self")
        for at, one in nodes:
            if isinstance(one, ast.Global | ast.Nonlocal):
                if not all(_is_a_memo(outside, name) for name in one.names):
                    return True
            elif isinstance(one, ast.Expr) and not isinstance(one.value, ast.Constant):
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
        return places.last_name(call) in _ACT or self._does_act(at, call)


def only_looks(node: ast.AST) -> bool:
    """Returns whether each call in some code is, by its name, one that changes nothing."""
    nodes = list(ast.walk(node))
    is_quiet = all(_is_named_for_looking(one) for one in nodes if isinstance(one, ast.Call))
    return is_quiet and not any(isinstance(one, _LEAVES_A_MARK) for one in nodes)


def is_boolean(at: Evaluator, node: ast.expr) -> bool:
    """Returns whether an expression gives True or False, and not just something true or false."""
    if isinstance(node, ast.BoolOp):
        return all(is_boolean(at, one) for one in node.values)
    if isinstance(node, ast.Compare) or places.is_not(node) or type(at.value_or_unknown(node).content) is bool:
        return True
    return isinstance(node, ast.Call) and (
        places.last_name(node) in _BOOLEANS or _is_a_question(places.last_name(node))
    )


def _is_named_for_looking(call: ast.Call) -> bool:
    name = places.last_name(call)
    return name in _ONLY_LOOK or _is_a_question(name)


def _is_a_question(name: str) -> bool:
    return name.lstrip("_").startswith(("is_", "has_"))


def _is_a_memo(at: Evaluator, name: str) -> bool:
    """Returns whether a global starts as None, as one does in which a helper keeps its answer."""
    cell = at.cell_of(name)
    return cell is not None and cell.initial.value.content is None


def _that_run(node: ast.AST, scope: Scope, at: Evaluator, *, is_inner: bool = False) -> Iterator[_Seen]:
    """Yields the nodes that a run has come to, and all those in the functions that it defines."""
    for inner in ast.iter_child_nodes(node):
        visit = scope.visits.get(inner)
        if isinstance(inner, ast.stmt) and not visit and not is_inner:
            continue
        there = Evaluator(at.definitions, scope, visit.state) if visit else at
        yield there, inner
        if not isinstance(inner, ast.ClassDef):
            yield from _that_run(inner, scope, there, is_inner=is_inner or isinstance(inner, Definition))
