"""Floors that code enforces: `assert version >= (2, 1)`, `if version < "2.1": raise`, `TORCH_MIN_VER`."""

import ast
import re
from collections.abc import Iterator, Sequence

from packaging.specifiers import SpecifierSet

from compat.frameworks import Framework
from compat.project.declared.declaration import Declaration, Kind
from compat.project.declared.flow import Flow
from compat.project.declared.requirement import locate
from compat.project.declared.scope import Scope, called_name, own_nodes

_OPERATORS = {ast.GtE: ">=", ast.Gt: ">", ast.Lt: "<", ast.LtE: "<="}
_NEGATED = {"<": ">=", "<=": ">", ">=": "<", ">": "<="}
_MIRRORED = {"<": ">", "<=": ">=", ">=": "<=", ">": "<"}
_MINIMUM = {"min", "minimum", "minimal"}
_FILLER = {"", "ver", "version", "required", "supported", "str"}


class Asserts:
    def __init__(self, framework: Framework, flow: Flow) -> None:
        self.framework = framework
        self.flow = flow
        self._visited: set[ast.AST] = set()
        names = "|".join(map(re.escape, framework.spellings))
        self._is_version = re.compile(
            rf"(?<![a-z])({names})(\.version)?\.__version(_info)?__"
            rf"|(version|get_distribution)\w*\(['\"]({names})['\"]\)"
            rf"|(?<![a-z])({names})_?ver(sion)?(?![a-z])(?!_(cuda|hip))",
            re.IGNORECASE,
        )

    def read(self, scope: Scope) -> Iterator[Declaration]:
        """What runs whenever this module or function does. A test inside a branch is a feature gate."""
        if scope.node in self._visited:
            return
        self._visited.add(scope.node)
        yield from self._statements(getattr(scope.node, "body", []), scope)
        for name, values in scope.assigned.items() if scope.parent is None else ():
            words = set(name.lower().split("_"))
            if (
                words & _MINIMUM
                and len(rest := words - _MINIMUM - _FILLER) == 1
                and rest <= {*self.framework.spellings}
            ):
                yield from self._literal(*values[0], ">=")

    def _statements(self, body: Sequence[ast.stmt], scope: Scope) -> Iterator[Declaration]:
        for statement in body:
            if isinstance(statement, ast.Assert):
                yield from self._required(statement.test, scope, holds=True)
            elif isinstance(statement, ast.If) and "__name__" in ast.unparse(statement.test):
                yield from self._statements(statement.body, scope)
            elif isinstance(statement, ast.If):
                if _stops(statement.body) or _stops(statement.orelse):
                    yield from self._required(statement.test, scope, holds=not _stops(statement.body))
            elif isinstance(statement, ast.Try):
                if not any(
                    ast.unparse(h.type or ast.Name("Exception")).endswith("Exception") for h in statement.handlers
                ):
                    yield from self._statements([*statement.body, *statement.orelse], scope)
            elif isinstance(statement, ast.Expr | ast.Assign):
                for call in own_nodes(statement):
                    for inner in self.flow.bodies(call, scope) if isinstance(call, ast.Call) else ():
                        yield from self.read(inner)

    def _required(self, test: ast.expr, scope: Scope, holds: bool) -> Iterator[Declaration]:
        """The floors implied by `test` having to be `holds`."""
        if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
            yield from self._required(test.operand, scope, not holds)
        elif isinstance(test, ast.BoolOp) and isinstance(test.op, ast.And) == holds:
            for value in test.values:
                yield from self._required(value, scope, holds)
        elif isinstance(test, ast.Compare) and (holds or len(test.ops) == 1):
            for left, op, right in zip([test.left, *test.comparators], test.ops, test.comparators, strict=False):
                if not (operator := _OPERATORS.get(type(op))):
                    continue
                operator = operator if holds else _NEGATED[operator]
                for version, limit, sign in ((left, right, operator), (right, left, _MIRRORED[operator])):
                    if sign in (">=", ">") and self._names_version(version, scope):
                        yield from self._literal(limit, scope, sign)

    def _names_version(self, node: ast.AST, scope: Scope, depth: int = 0) -> bool:
        text = ast.unparse(node)
        if re.search(r"cuda|cudnn|hip\b|rocm|nccl", text, re.IGNORECASE):
            return False
        if self._is_version.search(text):
            return True
        return depth < 3 and any(
            self._names_version(*source, depth + 1)
            for inner in ast.walk(node)
            if isinstance(inner, ast.Name | ast.Call)
            for source in self.flow.sources(inner, scope)
            if not isinstance(source[0], ast.FunctionDef)
        )

    def _literal(self, node: ast.AST, scope: Scope, operator: str, depth: int = 0) -> Iterator[Declaration]:
        if isinstance(node, ast.Call) and len(node.args) == 1:  # Version("2.1"), parse(MINIMUM)
            node = node.args[0]
        span: tuple[int, int] | None
        if isinstance(node, ast.Constant) and re.fullmatch(r"\d+(\.\d+)+((a|b|rc|\.dev)\d+)?", str(node.value)):
            floor = str(node.value)
            _, offset, span = locate((scope.piece(floor, node),), 0, floor)
        elif isinstance(node, ast.Tuple | ast.List) and node.elts and all(_is_int(e) for e in node.elts):
            floor = ".".join(map(ast.unparse, node.elts))
            offset = scope.span(node.elts[0])[0]
            span = (offset, scope.span(node.elts[-1])[1])
        else:
            for source in self.flow.sources(node, scope)[:1] if depth < 4 else ():
                yield from self._literal(*source, operator, depth + 1)
            return
        line, bound = scope.file.line_at(offset), operator + floor
        yield Declaration(
            scope.file.path, line, Kind.ASSERT, self.framework.name, bound, floor, operator, SpecifierSet(bound), span
        )


def _is_int(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and type(node.value) is int


def _stops(body: Sequence[ast.stmt]) -> bool:
    return any(isinstance(s, ast.Raise) or called_name(getattr(s, "value", s)) == "exit" for s in body)
