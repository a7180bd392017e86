"""The names that one of a framework's modules binds, as far as its source shows."""

import ast
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from compat.history.api import definitions, outline, signatures
from compat.history.api.definitions import Class
from compat.history.api.outline import Definition, Statement
from compat.history.api.signatures import Signature, written
from compat.system.textfile import syntax_tree

_WRITES_ITSELF = re.compile(
    rb"globals\(\)\s*(\[[^\n]*\]\s*=[^=]|\.(update|setdefault))|=\s*(globals|vars)\(\)|[(,]\s*globals\(\)"
    rb"|modules\[__name__\]|modules\.get\(__name__|(?m:^\s{0,8}(exec\(|(locals|vars)\(\)[.\[]))|__path__\s*(=|\+=|\.)"
)
_SIGNS = (b"globals()", b"vars()", b"locals()", b"modules", b"exec(", b"__path__")
_WRAPS_ITSELF = re.compile(rb"(?m)^sys\.modules\[__name__\] = (\w+)\(sys\.modules\[__name__\], __name__\)")
"""How a module of torch's gives itself the properties of a class."""
_SAME_OBJECT = ("_add_docstr", "_add_doc", "export")
"""Functions that return their first argument."""
_UNPARSABLE = (SyntaxError, ValueError, RecursionError)


class Exports:
    def __init__(self, source: bytes | None, name: str = "", package: str = "") -> None:
        """`source` is None for a module that has none, such as a native one."""
        self.bound: dict[str, str] = {}
        """The dotted name that each stands for, or "" for a class, function or value."""
        self.functions: dict[str, list[Definition]] = {}
        """The overloads of each."""
        self.classes: dict[str, Definition] = {}
        self.stars: list[str] = []
        self.public: list[str] | None = None
        """`__all__`, when it is plain to read."""
        self._name = name
        self._package = package
        self._source = source or b""
        self._text = self._source.decode("utf-8-sig", errors="replace")
        self._is_unread = source is None
        self._for_checkers: set[str] = set()
        self._given: dict[str, set[str]] = {}
        """The members that each class gets after its definition."""
        self._classes: dict[str, Class] = {}
        try:
            self._statements(outline.statements(self._text), certain=True)
        except _UNPARSABLE:
            self._is_unread = True
        wrapper = _WRAPS_ITSELF.search(self._source) if b"[__name__]" in self._source else None
        if wrapper and wrapper[1].decode() in self.classes:
            self.bound = dict.fromkeys(self.class_named(wrapper[1].decode()).members, "") | self.bound
            self._source = self._source.replace(wrapper[0], b"")
        if self._source.count(b"__all__") > 1 and len(re.findall(rb"(?m)^ *__all__", self._source)) > 1:
            self.public = None

    @cached_property
    def always_imports(self) -> list[str] | None:
        """The dotted names that it cannot do without. None if it may refuse to load, or cannot be parsed."""
        try:
            pending = list(syntax_tree(self._text).body)
        except _UNPARSABLE:
            return None
        found = []
        for node in pending:
            if isinstance(node, ast.Import):
                found += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                found += [target for _, target in definitions.bindings(node, self._package)]
            elif isinstance(node, ast.Try) and any(_raises(handler.body) for handler in node.handlers):
                pending += node.body
            elif isinstance(node, ast.If) and "import" in ast.unparse(node).lower() and _raises(node.body):
                return None
        return found

    def deletes(self, name: str) -> bool:
        return bool(re.search(rf"(?m)^del .*\b{name}\b", self._text))

    def signatures(self, name: str) -> list[Signature]:
        """Returns the overloads of a function, or of a method as `Class.name`; none if one cannot be read."""
        owner, _, method = name.rpartition(".")
        if owner:
            return self.class_named(owner).methods[method]
        found = list(map(definitions.signature, self.functions[name]))
        return list(filter(None, found)) if all(found) else []

    def class_named(self, name: str) -> Class:
        if name not in self._classes:
            found, given = definitions.class_of(self.classes[name]), self._given.get(name, set())
            self._classes[name] = replace(
                found,
                members=found.members | given,
                methods={method: overloads for method, overloads in found.methods.items() if method not in given},
                open=found.open or bool(re.search(rf"setattr\(\s*{name}\b", self._text)),
            )
        return self._classes[name]

    @property
    def perhaps(self) -> set[str]:
        return self._at_run_time[0]

    @property
    def open(self) -> bool:
        """Whether running the module may add names that its source does not spell out."""
        return self._at_run_time[1]

    @property
    def may_add_modules(self) -> bool:
        return self._is_unread or any(word in self._text for word in ("sys.modules", "__path__", "meta_path"))

    @cached_property
    def _at_run_time(self) -> tuple[set[str], bool]:
        source = self._source
        declared = re.findall(r"\w+", " ".join(re.findall(r"  global ([\w, ]+)", self._text)))
        perhaps = self._for_checkers.union(declared)
        is_open = self._is_unread or (any(word in source for word in _SIGNS) and bool(_WRITES_ITSELF.search(source)))
        if not is_open and "__getattr__" not in self.bound and "sys.modules[" not in self._text:
            return perhaps, False
        try:
            served, removed, forwards = _lazy(syntax_tree(self._text))
        except _UNPARSABLE:
            return perhaps, True
        return (perhaps | served) - removed, is_open or forwards

    def _statements(self, body: Sequence[Statement], *, certain: bool) -> None:
        for node in body:
            bound = [(node.name, "")] if isinstance(node, Definition) else definitions.bindings(node, self._package)
            for name, target in bound:
                if name == "*":
                    self.stars.append(target)
                elif self._only_wraps(node, name):
                    continue
                elif certain:
                    self._bind(name, target or self._alias(node), node)
                else:
                    self._for_checkers.add(name)
            if isinstance(node, Definition):
                continue
            assigned = written(node.targets[0]) if isinstance(node, ast.Assign) else ""
            owner, _, member = assigned.partition(".")
            if assigned == "__all__":
                items = getattr(getattr(node, "value", None), "elts", [None])
                self.public = [i.value for i in items] if all(isinstance(i, ast.Constant) for i in items) else None
            elif member and owner in self.classes:
                self._given.setdefault(owner, set()).add(member)
            for_checkers = isinstance(node, ast.If) and written(node.test).endswith("TYPE_CHECKING")
            for part in outline.BLOCKS:
                self._statements(getattr(node, part, ()), certain=certain and not (for_checkers and part == "body"))

    def _only_wraps(self, node: Statement, name: str) -> bool:
        if name in self.classes:
            return signatures.is_decorated_again(node, name)
        return name in self.functions and signatures.wraps_itself(node, name)

    def _bind(self, name: str, target: str, node: Statement) -> None:
        """A name that is bound in two ways stands for nothing that can be followed."""
        is_new = name not in self.bound
        self.bound[name] = target if self.bound.get(name, target) == target else ""
        if isinstance(node, Definition) and not node.is_class and (is_new or name in self.functions):
            self.functions.setdefault(name, []).append(node)
        elif isinstance(node, Definition) and node.is_class and is_new:
            self.classes[name] = node
        else:
            self.functions.pop(name, None)
            self.classes.pop(name, None)

    def _alias(self, node: Statement) -> str:
        value = node.value if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name) else None
        if isinstance(value, ast.Call) and value.args and written(value.func).endswith(_SAME_OBJECT):
            value = value.args[0]
        head, dot, tail = ("" if isinstance(value, ast.Constant) else written(value)).partition(".")
        return head and (self.bound.get(head) or f"{self._name}.{head}") + dot + tail


def _raises(block: Sequence[ast.stmt]) -> bool:
    return any(isinstance(node, ast.Raise) for node in block)


def _lazy(module: ast.Module) -> tuple[set[str], set[object], bool]:
    """Returns the names that a module's `__getattr__` may serve, those that it refuses, and whether it forwards any."""
    served: set[str] = set()
    removed: set[object] = set()
    forwards = False
    for node in ast.walk(module):
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and len(node.value) < 200:
            served.add(node.value.rpartition(".")[2])
        elif isinstance(node, ast.Dict):
            # jax keeps a removed name in its table of deprecations, with None for a value.
            for key, value in zip(node.keys, node.values, strict=True):
                entry: list[ast.expr] = getattr(value, "elts", [])
                if isinstance(key, ast.Constant) and len(entry) == 2 and getattr(entry[1], "value", 0) is None:
                    removed.add(key.value)
        elif isinstance(node, ast.FunctionDef) and node.name == "__getattr__" and len(node.args.args) == 1:
            forwards |= _forwards(node.body)
        elif isinstance(node, ast.Assign) and "__getattr__" in written(node.targets[0]):
            forwards |= len(getattr(node.value, "args", ())) < 2 or "stub" in ast.unparse(node.value)
        elif isinstance(node, ast.ImportFrom):
            forwards |= any((alias.asname or alias.name) == "__getattr__" for alias in node.names)
    return served, removed, forwards


def _forwards(body: Sequence[ast.stmt]) -> bool:
    """Whether it can return something for a name that it has not compared with anything."""
    for node in body:
        if isinstance(node, ast.Return):
            return True
        if isinstance(node, ast.If):
            tests = [inner for inner in ast.walk(node.test) if isinstance(inner, ast.Compare)]
            selects = bool(tests) and all(isinstance(test.ops[0], ast.In | ast.Eq | ast.IsNot) for test in tests)
            if _forwards(node.orelse) or (not selects and _forwards(node.body)):
                return True
        elif not isinstance(node, ast.FunctionDef) and any(isinstance(inner, ast.Return) for inner in ast.walk(node)):
            return True
    return False
