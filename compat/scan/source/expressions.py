"""Follows the expressions of one Python file to the dotted names and calls that they stand for."""

import ast
import contextlib
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import Any, ClassVar

from compat.history.api.definitions import absolute
from compat.history.queries import CALLED, INDEXED, SEQUENCE
from compat.scan.source.keywords import KeywordDicts, Written
from compat.scan.source.mentions import SPREAD, SUPER, UNTYPED, Binding, FileUses, How, Looped, OwnClass, Site
from compat.system.textfile import syntax_tree

UNKNOWN = Binding()
WHOLE = 99
"""More steps than any name has."""
_MAX_CALLS = 2
_INDEXER = "at"
"""As in `x.at[0].set(1)`, which tells a jax array whatever `x` is."""
_ITEM = f".{INDEXED}{CALLED}"
_NODES = {kind for kind in vars(ast).values() if isinstance(kind, type) and issubclass(kind, ast.AST)} - {ast.Constant}
_is_distinctive = lru_cache(maxsize=2**14)(re.compile(r"[a-z]{2,}(_[a-z\d]+)+_?|[a-z]{6,}").fullmatch)
_ATTRIBUTE = How.ATTRIBUTE
_NAMES_A_MEMBER = ("setattr", "register_buffer", "register_parameter", "add_module", "register_module")
_TAKES_A_NAME = frozenset(("hasattr", "getattr", "import_module", "find_spec", *_NAMES_A_MEMBER))
_SETS_AN_OPTION = ("config.update", "config.read")
_NOT_CODE = ("ctx", "op", "ops", "id", "attr", "name", "arg", "kind", "type_comment", "conversion", "is_async")
_MAY_SKIP = (ast.If, ast.IfExp, ast.BoolOp, ast.Try, ast.Match, ast.comprehension, ast.Break, ast.Return)
_Handler = Callable[[Any, Any], str | None]
_Loop = tuple[ast.expr, Sequence[ast.AST]]
"""What a loop goes through, and its body."""


class Expressions:
    _handlers: ClassVar[dict[type, _Handler]]

    def __init__(self, module: str, package: str) -> None:
        self.module = module
        self.package = package
        self.found = FileUses()
        self.scope = self.found.aliases
        self.is_module_level = True
        self.in_function = False
        """False in a kernel too, which fails whenever it is compiled."""
        self.is_for_checkers = False
        self.branches = 0
        self.own_class = ""
        self.sites: dict[tuple[str, How, bool, int], list[Site]] = {}
        self.attributes: set[str] = set()
        self.loops: dict[str, _Loop] = {}
        """Those around this point, by their variables."""
        self.dicts = KeywordDicts()
        self.called = self.found.called_at_import
        """The last names of what the current function, or else the module, has called."""
        self.patched: set[str] = set()
        """The attributes of other modules that the current function has set."""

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

    def use(self, name: str, how: How, written: int, site: Site) -> None:
        if not self.is_for_checkers and name.partition(".")[0] not in sys.stdlib_module_names:
            self.sites.setdefault((name, how, self.in_function, written), []).append(site)

    def binding(self, name: str) -> Binding:
        found = self.scope.get(name) or self.found.aliases.get(name)
        return found or (Binding(f"*.{name}") if self.found.stars else UNKNOWN)

    def dotted(self, node: ast.AST) -> str:
        if isinstance(node, ast.Attribute):
            return f"{base}.{node.attr}" if (base := self.dotted(node.value)) else ""
        return self.binding(node.id).target if isinstance(node, ast.Name) else ""

    def visit_Name(self, node: ast.Name) -> str:
        if type(node.ctx) is not ast.Load:
            self.scope[node.id] = UNKNOWN
            return ""
        found = self.scope.get(node.id) or self.binding(node.id)
        if found.may_be_unbound:
            self.use(found.target, How.UNBOUND, WHOLE, Site.of(node))
        return found.target

    def visit_Attribute(self, node: ast.Attribute) -> str:
        name, written = self._attribute(node)
        if type(node.ctx) is not ast.Load:
            self._gives(node.value, node.attr)
            self._patch(name)
        elif not name:
            if _is_distinctive(node.attr):
                self.use(f"{UNTYPED}.{node.attr}", _ATTRIBUTE, 1, _site(node))
        elif written and name not in self.patched:
            self.use(name, _ATTRIBUTE, written, _site(node))
        return name

    def _gives(self, receiver: ast.expr, member: str) -> None:
        self.found.defined.add(member)
        if getattr(receiver, "id", None) != "self":
            self.found.set_on_others.add(member)

    def _patch(self, name: str) -> None:
        if name and CALLED not in name and self.is_module_level:
            self.found.assigned.add(name)
        elif name and CALLED not in name:
            self.patched.add(name)

    def _attribute(self, node: ast.Attribute) -> tuple[str, int]:
        """Returns the query, and how many of its last steps are written here."""
        inner = node.value
        self.attributes.add(node.attr)
        if type(inner) is ast.Attribute:
            base, written = self._attribute(inner)
        else:
            base, written = self.visit(inner), 0
        if not base:
            return "", 0
        if base[-1] == ")" and (own := self.instance_of_own_class(base)) and node.attr in own.members:
            return own.members[node.attr], 0
        return f"{base}.{node.attr}", written + 1

    def instance_of_own_class(self, name: str) -> OwnClass | None:
        return self.found.classes[self.own_class] if name == f"{self.module}.{self.own_class}{CALLED}" else None

    def visit_Subscript(self, node: ast.Subscript) -> str:
        base = self.visit(node.value)
        self.visit(node.slice)
        if type(node.ctx) is not ast.Load:
            self.dicts.subscript(node)
            return ""
        if not base and getattr(node.value, "attr", "") == _INDEXER:
            return f"{UNTYPED}.{_INDEXER}{_ITEM}"
        return _if_an_array(base)

    def visit_BinOp(self, node: ast.BinOp) -> str:
        left, right = self.visit(node.left), self.visit(node.right)
        return _if_an_array(left) or _if_an_array(right)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> str:
        operand = self.visit(node.operand)
        return "" if type(node.op) is ast.Not else _if_an_array(operand)

    def visit_Compare(self, node: ast.Compare) -> str:
        left = self.visit(node.left)
        self.visit_all(node.comparators)
        return "" if isinstance(node.ops[0], ast.Is | ast.IsNot | ast.In | ast.NotIn) else _if_an_array(left)

    def visit_Call(self, node: ast.Call) -> str:
        called = node.func
        callee = self.visit(called)
        function = called.attr if type(called) is ast.Attribute else getattr(called, "id", "")
        self.visit_all(node.args)
        for keyword in node.keywords:
            self.visit(keyword.value)
        if function == "super" and self.own_class:
            return f"{self.module}.{self.own_class}.{SUPER}{CALLED}"
        self.called.add(function)
        if function == "import_module":  # so that the files which import by name can be found
            self.attributes.add(function)
        if function in _TAKES_A_NAME and (module := self._by_string(function, node)):
            return module
        if function == "partial" and node.args and (wrapped := self.dotted(node.args[0])):
            self._keywords(wrapped, node)
        if function == "isinstance" and len(node.args) == 2:
            self.needed(node.args[1])
        if type(called) is ast.Attribute and type(called.value) is ast.Name:
            self.dicts.method(called.value.id, function, node)
        if not callee:
            if node.keywords and type(called) is ast.Attribute and _is_distinctive(function):
                self._keywords(f"{UNTYPED}.{function}", node)
        elif callee[-1] != ")":
            self._arguments(callee, node)
            if callee.count(CALLED) - callee.count(INDEXED) < _MAX_CALLS:
                return f"{callee}{CALLED}"
        return ""

    def needed(self, node: ast.expr) -> None:
        """Notes a name that has to be a class, so that a None in its place fails."""
        if (name := self.dotted(node)) and name[-1] != ")":
            self.use(f"{name}({SPREAD})", _ATTRIBUTE, 0, Site.of(node))

    def decorator(self, node: ast.expr) -> None:
        callee = self.visit(node)
        if callee and callee[-1] != ")":
            self.use(f"{callee}(_)", _ATTRIBUTE, 0, Site.of(node))

    def _arguments(self, callee: str, node: ast.Call) -> None:
        self._keywords(callee, node)
        named = [f"{keyword.arg}=_" for keyword in node.keywords if keyword.arg]
        if len(named) < len(node.keywords) or ast.Starred in map(type, node.args):
            self.use(f"{callee}({SPREAD})", _ATTRIBUTE, 0, _site(node.func))
            return
        self.use(f"{callee}({', '.join(['_'] * len(node.args) + named)})", _ATTRIBUTE, 0, _site(node.func))
        for count, argument in enumerate(node.args):
            if _is_sequence(argument):
                self.use(f"{callee}({'_, ' * count}{SEQUENCE})", _ATTRIBUTE, 0, _within(argument, node))
        if callee.endswith(_SETS_AN_OPTION):
            for option in filter(str.isidentifier, texts_in(node.args[:1])):
                self.use(f"{callee.rpartition('.')[0]}.{option}", _ATTRIBUTE, 1, _within(node.args[0], node))

    def _keywords(self, callee: str, node: ast.Call) -> None:
        for keyword in node.keywords:
            given = {keyword.arg: keyword} if keyword.arg else self.dicts.keys_of(keyword.value)
            for name, where in given.items():
                self.use(f"{callee}({name}=)", _ATTRIBUTE, 0, _within(where, node))
            if keyword.arg and _is_sequence(keyword.value):
                self.use(f"{callee}({keyword.arg}={SEQUENCE})", _ATTRIBUTE, 0, _within(keyword, node))

    def _by_string(self, function: str, node: ast.Call) -> str:
        """Returns the module that the call imports, if it does."""
        texts = texts_in(node.args[:2])[:1]
        if function == "getattr" and len(node.args) == 2 and (listed := self._looped_over(node.args[1])):
            texts = texts_in(getattr(listed, "elts", ()))
            receiver = self.dotted(node.args[0])
            if receiver and (constant := self.dotted(listed)) and not self.is_for_checkers:
                self.found.looped.append(Looped(receiver, constant, self.in_function, Site.of(node)))
        for text in texts:
            if re.fullmatch(r"[\w.]+", text):
                self._by_text(function, node, text)
        is_an_import = function == "import_module" and texts_in(node.args[:1])
        return texts[0] if is_an_import and not texts[0].startswith(".") else ""

    def _looped_over(self, node: ast.expr) -> ast.expr | None:
        """Returns what a loop's variable goes through, unless the body may pass over or change one of its values."""
        if not isinstance(node, ast.Name) or node.id not in self.loops:
            return None
        listed, body = self.loops[node.id]
        for inner in (inner for statement in body for inner in ast.walk(statement)):
            is_set = isinstance(inner, ast.Name) and inner.id == node.id and not isinstance(inner.ctx, ast.Load)
            if is_set or isinstance(inner, _MAY_SKIP):
                return None
        return listed

    def _by_text(self, function: str, node: ast.Call, text: str) -> None:
        base = self.dotted(node.args[0]) or UNTYPED
        if function == "import_module":
            if isinstance(node.args[0], ast.Constant):
                relative = ast.ImportFrom(text.lstrip("."), [], len(text) - len(text.lstrip(".")))
                self.use(absolute(relative, self.package), How.IMPORT, WHOLE, Site.of(node))
        elif function == "find_spec":
            if parent := text.rpartition(".")[0]:  # it imports that
                self.use(parent, How.IMPORT, WHOLE, Site.of(node))
        elif function in _NAMES_A_MEMBER:
            self._gives(node.args[0], text)
            self._patch(f"{base}.{text}")
        elif function == "getattr" and len(node.args) == 2:
            self.use(f"{base}.{text}", _ATTRIBUTE, 1, Site.of(node))
        else:
            self.found.tested.add(text)

    def visit_ListComp(self, node: ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp) -> None:
        outer = self.scope, self.loops
        self.scope, self.loops = dict(self.scope), dict(self.loops)
        values = [node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt]
        for generator in node.generators:
            self.visit_all([generator.iter, generator.target, *generator.ifs])
            if isinstance(generator.target, ast.Name) and not generator.ifs:
                self.loops[generator.target.id] = generator.iter, values
        self.visit_all(values)
        self.scope, self.loops = outer

    visit_SetComp = visit_DictComp = visit_GeneratorExp = visit_ListComp

    def instance(self, annotation: ast.expr | None) -> str:
        """Returns the query for a value with this annotation."""
        if isinstance(annotation, ast.BinOp) and getattr(annotation.right, "value", 0) is None:
            return self.instance(annotation.left)
        if isinstance(annotation, ast.Subscript):
            is_optional = self.dotted(annotation.value).endswith(".Optional")
            return self.instance(annotation.slice) if is_optional else ""
        if isinstance(annotation, ast.Constant) and isinstance(annotation.value, str):
            return self.instance(_quoted(annotation.value))
        return f"{name}{CALLED}" if annotation and (name := self.dotted(annotation)) else ""


def texts_in(nodes: Sequence[ast.expr]) -> list[str]:
    """Returns the values of those that are string literals."""
    return [one.value for one in nodes if isinstance(one, ast.Constant) and isinstance(one.value, str)]


def _quoted(annotation: str) -> ast.expr | None:
    with contextlib.suppress(SyntaxError, ValueError):
        return next((getattr(one, "value", None) for one in syntax_tree(annotation).body), None)
    return None


def _if_an_array(value: str) -> str:
    """Returns the query for an item of a value, or for the result of an operator: an array if the value is one."""
    if CALLED not in value:
        return ""
    return value if value.endswith(_ITEM) else value + _ITEM


def _is_sequence(node: ast.expr) -> bool:
    if type(node) is ast.Call:
        return getattr(node.func, "id", "") in ("tuple", "list")
    return type(node) is ast.Tuple or type(node) is ast.List


def _site(node: ast.expr) -> Site:
    """Returns that of a dotted name, or of the last member of anything else, as in `load(x).member`."""
    root = node
    while type(root) is ast.Attribute:
        root = root.value
    if type(root) is ast.Name or type(node) is not ast.Attribute:
        return Site.of(node)
    column = (node.end_col_offset or 0) - len(node.attr.encode())
    return Site(node.end_lineno or node.lineno, column, node.lineno, node.col_offset)


def _within(argument: Written, call: ast.Call) -> Site:
    return Site(argument.lineno, argument.col_offset, call.lineno, call.col_offset)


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
