"""A Python file's syntax tree, with the ways to find a place and a name in it."""

import ast
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from compat.history.api import outline
from compat.history.api.signatures import written
from compat.scan.flow.skeleton import Skeleton
from compat.scan.source.mentions import Point
from compat.system.textfile import TextFile

Function = outline.Function
Definition = Function | ast.ClassDef
_WITH_A_PLACE = (ast.stmt, ast.expr, ast.keyword, ast.alias, ast.arg, ast.excepthandler)
CHANGE_IN_PLACE = {"append", "extend", "insert", "add", "update", "setdefault", "pop", "remove", "discard", "clear"}


class Setting(NamedTuple):
    """A place that gives an object's attribute a value."""

    file: str
    point: Point
    receiver: ast.expr
    value: ast.expr | None
    """None if it is not written out, as in a tuple of targets."""


class Syntax:
    def __init__(self, file: str, module: str, text: str) -> None:
        self.file = file
        self.module = module
        self.is_package = file.endswith("__init__.py")
        self.package = module if self.is_package else module.rpartition(".")[0]
        self.text = TextFile(Path(file), text)
        skeleton = Skeleton(self.text.text)
        self.tree, self.complete = skeleton.tree, skeleton.complete
        self._stored: dict[ast.AST, frozenset[str]] = {}
        self._setters: dict[ast.ClassDef, dict[str, list[tuple[Function, str]]]] = {}
        self._paths: dict[Point, list[ast.AST]] = {}

    def path_to(self, point: Point) -> list[ast.AST]:
        """Returns the nodes that hold a point, from the module down."""
        if point not in self._paths:
            path: list[ast.AST] = [self.tree]
            while inner := next((one for one in ast.iter_child_nodes(path[-1]) if _holds(one, point)), None):
                self.complete(inner)
                path.append(inner)
            self._paths[point] = path
        return self._paths[point]

    def stored(self, node: ast.AST) -> frozenset[str]:
        """Returns the variables that a statement may set or change, with attributes as in `self.name`."""
        if node not in self._stored:
            self._stored[node] = frozenset(_stored(node, self))
        return self._stored[node]

    def setters(self, owner: ast.ClassDef) -> dict[str, list[tuple[Function, str]]]:
        """Returns the methods that set each attribute of an instance, with the variable that it is there."""
        if owner not in self._setters:
            found = self._setters[owner] = {}
            for method in owner.body:
                if isinstance(method, Function) and method.args.args:
                    variables = {name for statement in method.body for name in self.stored(statement)}
                    if method.name == "__post_init__":  # it can refuse a field's value without setting it
                        for part in (method, *steps_of(method, owner).values()):
                            variables.update(map(variable_of, ast.walk(part)))
                    for variable in variables:
                        receiver, _, attribute = variable.partition(".")
                        if receiver == method.args.args[0].arg:
                            found.setdefault(attribute, []).append((method, variable))
        return self._setters[owner]

    def replaced_by(self, owner: ast.ClassDef) -> set[str]:
        """Returns the methods of a class that do not call their base's method of the same name."""
        methods = [method for method in owner.body if isinstance(method, Function)]
        return {method.name for method in methods if f".{method.name}(" not in self.lines_of(method)}

    def settings_of(self, attribute: str) -> Iterator[Setting]:
        """Yields each assignment to an attribute, and each `setattr` of it, on anything but `self`."""
        for point, (*_, parent, node) in self.naming(attribute):
            if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
                value = parent.value if isinstance(parent, ast.Assign | ast.AnnAssign) else None
                found = Setting(self.file, point, node.value, value)
            elif isinstance(parent, ast.Call) and written(parent.func) == "setattr" and parent.args[1:-1] == [node]:
                found = Setting(self.file, point, parent.args[0], parent.args[2])
            else:
                continue
            if variable_of(found.receiver) != "self":
                yield found

    @cached_property
    def global_setters(self) -> dict[str, list[Function]]:
        """The functions at the top that declare each global."""
        found: dict[str, list[Function]] = {}
        for declaration in re.finditer("global ", self.text.text):
            line = self.text.line_at(declaration.start())
            indent = self.text.text[self.text.line_starts[line - 1] : declaration.start()]
            if not indent.isspace():
                continue
            path = self.path_to((line, len(indent)))
            if isinstance(path[-1], ast.Global) and isinstance(path[1], Function):
                for name in path[-1].names:
                    found.setdefault(name, []).append(path[1])
        return found

    def naming(self, name: str) -> Iterator[tuple[Point, list[ast.AST]]]:
        """Yields each variable, attribute, imported name and text that is this word, with the nodes that hold it."""
        text, offset = self.text.text, -1
        while (offset := text.find(name, offset + 1)) >= 0:
            around = text[max(offset - 1, 0) : offset] + text[offset + len(name) : offset + len(name) + 1]
            if any(character.isalnum() or character == "_" for character in around):
                continue
            line = self.text.line_at(offset)
            point = line, len(text[self.text.line_starts[line - 1] : offset].encode(errors="replace"))
            path = self.path_to(point)
            if name in (getattr(path[-1], field, None) for field in ("id", "attr", "name", "value")):
                yield point, path

    @cached_property
    def offered(self) -> set[object]:
        """The names in its `__all__`."""
        found: set[object] = set()
        for _, path in self.naming("__all__"):
            statement = next(node for node in reversed(path) if isinstance(node, ast.stmt))
            found.update(node.value for node in ast.walk(statement) if isinstance(node, ast.Constant))
        return found

    def yields(self, function: ast.AST) -> bool:
        """Returns whether a function, or one inside it, is a generator."""
        may = "yield" in self.lines_of(function)
        return may and any(isinstance(node, ast.Yield | ast.YieldFrom) for node in ast.walk(function))

    def may_name_a_version(self, node: ast.AST) -> bool:
        return "ver" in self.lines_of(node).lower()

    def lines_of(self, node: ast.AST) -> str:
        starts = self.text.line_starts
        first, last = getattr(node, "lineno", 1), getattr(node, "end_lineno", len(starts))
        return self.text.text[starts[first - 1] : starts[last] if last < len(starts) else None]


def steps_of(constructor: ast.AST, owner: ast.AST) -> dict[ast.AST, Function]:
    """Returns the statements such as `self._validate()` in a constructor's own body, each with its method."""
    if not isinstance(constructor, Function) or constructor.name not in ("__init__", "__post_init__"):
        return {}
    methods = {f"self.{one.name}": one for one in getattr(owner, "body", ()) if isinstance(one, Function)}
    calls = [one for one in constructor.body if isinstance(one, ast.Expr) and isinstance(one.value, ast.Call)]
    named = {one: variable_of(getattr(one.value, "func", one)) for one in calls}
    return {statement: methods[name] for statement, name in named.items() if name in methods}


def handlers_of(owner: type, base: type[ast.AST]) -> dict[type, Any]:
    """Returns the methods that are named for a kind of node, as `_Call` is."""
    methods = {kind: vars(owner).get(f"_{kind.__name__}") for kind in base.__subclasses__()}
    return {kind: method for kind, method in methods.items() if method}


def is_about_all(node: ast.Assign | ast.AugAssign) -> bool:
    return written(node.targets[0] if isinstance(node, ast.Assign) else node.target) == "__all__"


def start_of(node: ast.stmt | ast.expr) -> Point:
    return node.lineno, node.col_offset


def _holds(node: ast.AST, point: Point) -> bool:
    if not isinstance(node, _WITH_A_PLACE):
        return any(_holds(inner, point) for inner in ast.iter_child_nodes(node))
    if (node.end_lineno or 0, node.end_col_offset or 0) <= point:
        return False
    decorators = getattr(node, "decorator_list", None)
    return start_of(decorators[0] if decorators else node) <= point  # type: ignore[arg-type]


def changed_in_place(node: ast.AST) -> str:
    """Returns the variable whose content a statement such as `names.append(name)` changes, or else ""."""
    call = node.value if isinstance(node, ast.Expr) else None
    if isinstance(call, ast.Call) and isinstance(call.func, ast.Attribute) and call.func.attr in CHANGE_IN_PLACE:
        return variable_of(call.func.value)
    return ""


def variable_of(node: ast.AST) -> str:
    """Returns the name under which a variable, or an attribute of one, is kept; or else ""."""
    if type(node) is ast.Name:
        return node.id
    return written(node) if type(node) is ast.Attribute else ""


def targets_in(node: ast.AST | None) -> Iterator[str]:
    """Yields the variables that the left side of an assignment sets or changes."""
    if isinstance(node, ast.Tuple | ast.List):
        for inner in node.elts:
            yield from targets_in(inner)
    elif isinstance(node, ast.Starred | ast.Subscript):
        yield from targets_in(node.value)
    elif node and (name := variable_of(node)):
        yield name


def _stored(node: ast.AST, syntax: Syntax) -> Iterator[str]:
    if isinstance(node, Definition):
        yield node.name
        return
    if isinstance(node, ast.Import | ast.ImportFrom):
        yield from (alias.asname or alias.name.partition(".")[0] for alias in node.names)
    if name := changed_in_place(node):
        yield name
    managed = (item.optional_vars for item in getattr(node, "items", ()))
    for target in (*getattr(node, "targets", ()), getattr(node, "target", None), *managed):
        yield from targets_in(target)
    for part in outline.BLOCKS:
        for inner in getattr(node, part, ()):
            yield from syntax.stored(inner)
