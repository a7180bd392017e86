"""What the tests in a setup.py come to in one build, worked out without running it."""

import ast
import contextlib
import operator
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from compat.project.declared import variables
from compat.project.declared.flow import Flow
from compat.project.declared.scope import Scope, called_name

TOOLKIT = "CUDA_HOME"
GPU = "cuda.is_available()"
_SPELLINGS = {
    TOOLKIT: re.compile(r"(\w+\.)*(CUDA_HOME|ROCM_HOME)|(shutil\.)?which\('nvcc'\)"),
    GPU: re.compile(r".*cuda\.is_available\(\)"),
}
_COMPARISONS: dict[type, Callable[[Any, Any], object]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Is: operator.is_,
    ast.IsNot: operator.is_not,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.In: lambda item, among: item in among,
    ast.NotIn: lambda item, among: item not in among,
}
_CONVERSIONS: dict[str, Callable[[Any], object]] = {"int": int, "bool": bool, "str": str}
_METHODS = ("lower", "upper", "strip", "startswith", "endswith")
_MAX_DEPTH = 48


class _Unknown(Exception):
    pass


def both(one: bool | None, other: bool | None) -> bool | None:
    return False if False in (one, other) else one and other


def branched(
    node: ast.If | ast.IfExp, holds: bool | None, runs: bool | None
) -> tuple[list[tuple[Sequence[ast.AST], bool | None]], bool | None]:
    """Returns the two branches, each with whether it runs, and whether what follows them does."""
    is_skipped = None if holds is None else not holds
    first, second = both(runs, holds), both(runs, is_skipped)
    if isinstance(node, ast.IfExp):
        return [([node.body], first), ([node.orelse], second)], runs
    after = second if isinstance(node.body[-1], ast.Return) else runs
    return [(node.body, first), (node.orelse, second)], after


class Conditions:
    def __init__(self, flow: Flow, env: Mapping[str, str | None] | None, machine: Mapping[str, object]) -> None:
        """`env` has all the variables that are set, with None for one that may be set to anything.

        It is None if any may be set. `machine` has the value of expressions such as `sys.platform`.
        """
        self._flow = flow
        self._env = env
        self._known = {"__name__": "__main__", "sys.argv": ("setup.py", "bdist_wheel"), **machine}

    def truth(self, node: ast.expr, scope: Scope, depth: int = 0) -> bool | None:
        """Returns None if it depends on more than is known."""
        if isinstance(node, ast.BoolOp):
            parts = [self.truth(value, scope, depth + 1) for value in node.values]
            deciding = isinstance(node.op, ast.Or)
            if deciding in parts:
                return deciding
            return None if None in parts else not deciding
        with contextlib.suppress(_Unknown, ValueError, TypeError, LookupError):
            return bool(self._value(node, scope, depth + 1))
        return None

    def _variables(self) -> Mapping[str, str | None]:
        if self._env is None:
            raise _Unknown
        return self._env

    def _value(self, node: ast.AST, scope: Scope, depth: int) -> Any:
        def of(inner: ast.AST) -> Any:
            return self._value(inner, scope, depth + 1)

        if depth > _MAX_DEPTH:
            raise _Unknown
        if (text := _spelt(node, scope)) in self._known:
            return self._known[text]
        if text == "os.environ":
            return self._variables()
        if isinstance(node, ast.Constant) and self._env and self._env.get(str(node.value), "") is None:
            raise _Unknown
        if isinstance(node, ast.Constant):
            return node.value
        if isinstance(node, ast.Tuple | ast.List | ast.Set):
            return tuple(map(of, node.elts))
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            return not of(node.operand)
        if isinstance(node, ast.BoolOp) and (truth := self.truth(node, scope, depth + 1)) is not None:
            return truth
        if isinstance(node, ast.Compare):
            sides = [of(side) for side in (node.left, *node.comparators)]
            pairs = zip(node.ops, sides, sides[1:], strict=False)
            return all(_COMPARISONS[type(kind)](left, right) for kind, left, right in pairs)
        if isinstance(node, ast.Slice):
            return slice(*(part and of(part) for part in (node.lower, node.upper, node.step)))
        if isinstance(node, ast.Subscript):
            return of(node.value)[of(node.slice)]
        if isinstance(node, ast.Call):
            function = called_name(node)
            if variables.is_read(node):
                return self._variables().get(*map(of, [*node.args, *(keyword.value for keyword in node.keywords)]))
            if function in _CONVERSIONS and len(node.args) == 1:
                return _CONVERSIONS[function](of(node.args[0]))
            if function in _METHODS and isinstance(node.func, ast.Attribute):
                return getattr(str(of(node.func.value)), function)(*map(of, node.args))
        if isinstance(node, ast.Name | ast.Call) and len(sources := self._flow.sources(node, scope)) == 1:
            return self._value(*sources[0], depth + 1)
        raise _Unknown


def _spelt(node: ast.AST, scope: Scope) -> str:
    """Returns an expression as the keys of `machine` have it, however its first name was imported."""
    text = ast.unparse(node)
    for name, pattern in _SPELLINGS.items():
        if pattern.fullmatch(text):
            return name
    first = re.split(r"\W", text, maxsplit=1)[0]
    for outer in scope.outwards():
        for module, _, member in outer.imports.get(first, [])[-1:]:
            return ".".join(filter(None, [module, member])) + text.removeprefix(first)
    return text
