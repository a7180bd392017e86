"""Follows the expressions of one Python file to the dotted names and calls that they stand for."""

import ast
import re
import sys
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any, ClassVar

from compat.history.api.definitions import absolute
from compat.history.queries import CALLED
from compat.scan.source.conditions import Conditions, texts_in
from compat.scan.source.guards import ALWAYS, FREE, NEVER, OPAQUE, Op, Test, all_of, negated
from compat.scan.source.mentions import SPREAD, SUPER, UNTYPED, Binding, FileUses, How, OwnClass

UNKNOWN = Binding()
_MAX_CALLS = 2
_NODES = {kind for kind in vars(ast).values() if isinstance(kind, type) and issubclass(kind, ast.AST)} - {ast.Constant}
_is_distinctive = lru_cache(maxsize=2**14)(re.compile(r"[a-z]{2,}(_[a-z\d]+)+_?|[a-z]{6,}").fullmatch)
_ATTRIBUTE = How.ATTRIBUTE
_NAMES_A_MEMBER = ("setattr", "register_buffer", "register_parameter", "add_module", "register_module")
_TAKES_A_NAME = frozenset(("hasattr", "getattr", "import_module", *_NAMES_A_MEMBER))
_NOT_CODE = ("ctx", "op", "ops", "id", "attr", "name", "arg", "kind", "type_comment", "conversion", "is_async")
_Handler = Callable[[Any, Any], str | None]
Key = tuple[str, How, bool, Test, str]
"""A name, how it is used, whether in a function, the guard within that, and the function's name."""


class Expressions:
    _handlers: ClassVar[dict[type, _Handler]]

    def __init__(self, source: str, module: str, package: str) -> None:
        self.module = module
        self.package = package
        self.found = FileUses()
        self.conditions = Conditions(source, self.dotted)
        self.scope = self.found.aliases
        self.guard = ALWAYS
        """Of the branches around this point, within the current function."""
        self.unleft = ALWAYS
        """When no `return` or `raise` above has been taken."""
        self.caught = ALWAYS
        self.function = ""
        self.in_function = False
        """False in a kernel too, which fails whenever it is compiled."""
        self.own_class = ""
        self.lines: dict[Key, list[int]] = {}
        self.functions: set[str] = set()
        self.references: dict[str, list[tuple[str, Test]]] = {}
        """The functions in which each of those is named, and under which guards."""
        self.looped: dict[str, list[str]] = {}
        """The texts that each variable of the loops around this point stands for in turn."""
        self.tries = 0
        self.recent: list[tuple[str, How]] = []
        """The uses inside a `try`."""

    def __init_subclass__(cls) -> None:
        cls._handlers = {kind: getattr(cls, f"visit_{kind.__name__}", None) or _visitor_of(kind) for kind in _NODES}

    def visit(self, node: ast.AST) -> str:
        """Notes the uses in a node, and returns the query that it stands for, if that is plain."""
        handler = self._handlers.get(type(node))
        return (handler and handler(self, node)) or ""

    def visit_all(self, nodes: Iterable[ast.AST | None]) -> None:
        handlers = self._handlers
        for node in nodes:
            if handler := handlers.get(type(node)):
                handler(self, node)

    def under(self, test: Test, nodes: Iterable[ast.AST | None]) -> None:
        before = self.guard
        self.guard = before if test is FREE or test is ALWAYS else all_of(before, test)
        self.visit_all(nodes)
        self.guard = before

    def condition(self, node: ast.expr) -> Test:
        return self.conditions.of(node, FREE if self.function else OPAQUE)

    @property
    def here(self) -> Test:
        return self.guard if self.unleft is ALWAYS else all_of(self.guard, self.unleft)

    def use(self, name: str, how: How, line: int, guard: Test = ALWAYS) -> None:
        if name.partition(".")[0] not in sys.stdlib_module_names:
            if not (self.guard is self.unleft is self.caught is ALWAYS):
                guard = all_of(self.guard, self.unleft, self.caught, guard)
            self.lines.setdefault((name, how, self.in_function, guard, self.function), []).append(line)
            if self.tries:
                self.recent.append((name, how))

    def binding(self, name: str) -> Binding:
        found = self.scope.get(name) or self.found.aliases.get(name)
        return found or (Binding(f"*.{name}") if self.found.stars else UNKNOWN)

    def dotted(self, node: ast.AST) -> str:
        if isinstance(node, ast.Attribute):
            return f"{base}.{node.attr}" if (base := self.dotted(node.value)) else ""
        return self.binding(node.id).target if isinstance(node, ast.Name) else ""

    def guard_of(self, node: ast.AST) -> Test:
        """Returns the condition under which the variable at the start of an expression was bound."""
        while type(node) is not ast.Name:
            if not (inner := node.func if type(node) is ast.Call else getattr(node, "value", None)):
                return ALWAYS
            node = inner
        return (self.scope.get(node.id) or self.binding(node.id)).guard

    def visit_Name(self, node: ast.Name) -> str:
        if type(node.ctx) is not ast.Load:
            self.scope[node.id] = UNKNOWN
            return ""
        found = self.scope.get(node.id) or self.binding(node.id)
        if found.is_swallowed and not self.function:
            self.use(found.target, How.UNBOUND, node.lineno)
        elif node.id in self.functions and not (self.function and node.id in self.scope):
            self._refer(node.id)
        return found.target

    def _refer(self, name: str) -> None:
        self.references.setdefault(name, []).append((self.function, all_of(self.guard, self.unleft, self.caught)))

    def visit_Attribute(self, node: ast.Attribute) -> str:
        name = self._attribute(node)
        if type(node.ctx) is not ast.Load:
            self.found.defined.add(node.attr)
            self.found.assigned.update([name] if name and CALLED not in name else [])
        elif not name:
            if _is_distinctive(node.attr):
                self.use(f"{UNTYPED}.{node.attr}", _ATTRIBUTE, node.lineno)
        elif name[-1] != ")":  # or else a value that was made elsewhere
            self.use(name, _ATTRIBUTE, node.lineno, self.guard_of(node))
        return name

    def _attribute(self, node: ast.Attribute) -> str:
        inner = node.value
        if type(inner) is ast.Name:
            base = self.visit_Name(inner)
        else:
            base = self._attribute(inner) if type(inner) is ast.Attribute else self.visit(inner)
        if not base:
            return ""
        if base[-1] == ")" and (own := self.instance_of_own_class(base)):
            if node.attr in self.functions:
                self._refer(node.attr)
            if node.attr in own.members:
                return own.members[node.attr]
        return f"{base}.{node.attr}"

    def instance_of_own_class(self, name: str) -> OwnClass | None:
        return self.found.classes[self.own_class] if name == f"{self.module}.{self.own_class}{CALLED}" else None

    def visit_Call(self, node: ast.Call) -> str:
        called, keywords = node.func, node.keywords
        if type(called) is ast.Attribute:
            callee, function = self.visit_Attribute(called), called.attr
        else:
            callee, function = self.visit(called), getattr(called, "id", "")
        self.visit_all(node.args)
        named = []
        for keyword in keywords:
            self.visit(keyword.value)
            if keyword.arg:
                named.append(f"{keyword.arg}=_")
        if function == "super" and self.own_class:
            return f"{self.module}.{self.own_class}.{SUPER}{CALLED}"
        if function in _TAKES_A_NAME:
            self._by_string(function, node)
        if not callee:
            if named and type(called) is ast.Attribute and _is_distinctive(function):
                self.use(f"{UNTYPED}.{function}({', '.join([SPREAD, *named])})", _ATTRIBUTE, node.lineno)
        elif callee[-1] != ")":
            is_spread = len(named) < len(keywords) or ast.Starred in map(type, node.args)
            arguments = ", ".join(([SPREAD] if is_spread else ["_"] * len(node.args)) + named)
            self.use(f"{callee}({arguments})", _ATTRIBUTE, node.lineno, self.guard_of(called))
            if callee.count(CALLED) < _MAX_CALLS:
                return f"{callee}{CALLED}"
        return ""

    def _by_string(self, function: str, node: ast.Call) -> None:
        looped = self.looped.get(getattr(node.args[1], "id", ""), []) if len(node.args) > 1 else []
        for text in texts_in(node.args[:2])[:1] or looped:
            if re.fullmatch(r"[\w.]+", text):
                self._by_text(function, node, text)

    def _by_text(self, function: str, node: ast.Call, text: str) -> None:
        base = self.dotted(node.args[0]) or UNTYPED
        if function == "import_module":
            if isinstance(node.args[0], ast.Constant):
                relative = ast.ImportFrom(text.lstrip("."), [], len(text) - len(text.lstrip(".")))
                self.use(absolute(relative, self.package), How.IMPORT, node.lineno)
        elif function in _NAMES_A_MEMBER:
            self.found.defined.add(text)
            self.found.assigned.add(f"{base}.{text}")
        elif function == "getattr" and len(node.args) == 2:
            self.use(f"{base}.{text}", How.ATTRIBUTE, node.lineno, self.guard_of(node.args[0]))
        else:
            self.found.tested.add(f"{base}.{text}")

    def visit_IfExp(self, node: ast.IfExp) -> None:
        self.visit(node.test)
        test = self.condition(node.test)
        self.under(test, [node.body])
        self.under(negated(test), [node.orelse])

    def visit_BoolOp(self, node: ast.BoolOp) -> None:
        before = self.guard
        for value in node.values:
            self.visit(value)
            if value is not node.values[-1] and (test := self.condition(value)) is not FREE:
                self.guard = all_of(self.guard, test if isinstance(node.op, ast.And) else negated(test))
        self.guard = before

    def visit_ListComp(self, node: ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp) -> None:
        self.visit(node.generators[0].iter)
        outer, self.scope = self.scope, dict(self.scope)
        values = [node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt]
        tests = [test for generator in node.generators for test in (generator.iter, *generator.ifs)]
        self.under(self.loop(tests), [*node.generators, *values])
        self.scope = outer

    visit_SetComp = visit_DictComp = visit_GeneratorExp = visit_ListComp

    def loop(self, sources: Iterable[ast.expr]) -> Test:
        """Returns when the body of a loop over these runs."""
        return FREE if all(self.condition(one) in (FREE, NEVER) for one in sources) else OPAQUE

    def instance(self, annotation: ast.expr | None) -> str:
        """Returns the query for a value with this annotation."""
        if isinstance(annotation, ast.BinOp) and getattr(annotation.right, "value", 0) is None:
            return self.instance(annotation.left)
        if isinstance(annotation, ast.Subscript):
            is_optional = self.dotted(annotation.value).endswith(".Optional")
            return self.instance(annotation.slice) if is_optional else ""
        if isinstance(annotation, ast.Constant) and isinstance(annotation.value, str):
            head, dot, tail = annotation.value.partition(".")
            name = self.binding(head).target if re.fullmatch(r"[\w.]+", annotation.value) else ""
            return f"{name}{dot}{tail}{CALLED}" if name else ""
        return f"{name}{CALLED}" if annotation and (name := self.dotted(annotation)) else ""


def _visitor_of(kind: type[ast.AST]) -> _Handler:
    fields = [name for name in kind._fields if name not in _NOT_CODE]

    def visit_children(reader: Expressions, node: ast.AST) -> None:
        handlers = reader._handlers
        for name in fields:
            value = getattr(node, name)
            if type(value) is list:
                reader.visit_all(value)
            elif handler := handlers.get(type(value)):
                handler(reader, value)

    return visit_children


def has(name: str) -> Test:
    return Test(Op.HAS, name)
