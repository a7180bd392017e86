"""The names that one of a framework's modules binds, as far as its source shows."""

import ast
import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

_WRITES_ITSELF = re.compile(
    rb"globals\(\)\s*(\[[^\n]*\]\s*=[^=]|\.(update|setdefault))|=\s*(globals|vars)\(\)|[(,]\s*globals\(\)"
    rb"|modules\[__name__\]|modules\.get\(__name__|(?m:^\s{0,8}(exec\(|(locals|vars)\(\)[.\[]))|__path__\s*(=|\+=|\.)"
)


@dataclass
class Exports:
    bound: dict[str, str] = field(default_factory=dict)
    """The dotted name that each stands for, or "" for a class, function or value."""
    perhaps: set[str] = field(default_factory=set)
    stars: list[str] = field(default_factory=list)
    public: list[str] | None = None
    """`__all__`, when it is plain to read."""
    open: bool = False
    """Whether running the module may add names that its source does not spell out."""


def absolute(node: ast.ImportFrom, package: str) -> str:
    parts = package.split(".")
    base = parts[: max(len(parts) - node.level + 1, 0)] if node.level else []
    return ".".join(filter(None, [*base, node.module]))


def read(source: bytes, package: str) -> Exports:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            module = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError):
        return Exports(open=True)
    exports = Exports(open=bool(_WRITES_ITSELF.search(source)))
    _statements(module.body, package, exports, certain=True)
    for names in re.findall(rb"(?m)^\s+global ([\w, ]+)", source):
        exports.perhaps.update(re.findall(r"\w+", names.decode()))
    if len(re.findall(rb"(?m)^\s*__all__", source)) > 1:
        exports.public = None
    if "__getattr__" in exports.bound or exports.open:
        _lazy(module, exports)
    return exports


def _statements(body: Sequence[ast.AST], package: str, exports: Exports, *, certain: bool) -> None:
    for node in body:
        for name, target in _bindings(node, package):
            if name == "*":
                exports.stars.append(target)
            elif certain:
                exports.bound[name] = target if exports.bound.get(name, target) == target else ""
            else:
                exports.perhaps.add(name)
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "__all__":
            items = getattr(node.value, "elts", [None])
            exports.public = [i.value for i in items] if all(isinstance(i, ast.Constant) for i in items) else None
        elif not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            for_checkers = isinstance(node, ast.If) and ast.unparse(node.test).endswith("TYPE_CHECKING")
            for part in ("body", "orelse", "handlers", "finalbody", "cases"):
                sure = certain and not (for_checkers and part == "body")
                _statements(getattr(node, part, ()), package, exports, certain=sure)


def _bindings(node: ast.AST, package: str) -> Iterator[tuple[str, str]]:
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        yield node.name, ""
    elif isinstance(node, ast.Import):
        for alias in node.names:
            top = alias.name.partition(".")[0]
            yield (alias.asname, alias.name) if alias.asname else (top, top)
    elif isinstance(node, ast.ImportFrom):
        source = absolute(node, package)
        for alias in node.names:
            yield alias.asname or alias.name, source if alias.name == "*" else f"{source}.{alias.name}"
    else:
        targets = [*getattr(node, "targets", ()), *(getattr(node, part, None) for part in ("target", "name"))]
        targets += [item.optional_vars for item in getattr(node, "items", ())]
        for target in targets:
            for inner in ast.walk(target) if isinstance(target, ast.AST) else ():
                if isinstance(inner, ast.Name) and isinstance(inner.ctx, ast.Store):
                    yield inner.id, ""


def _lazy(module: ast.Module, exports: Exports) -> None:
    """A module's `__getattr__` serves the names that the module spells in strings, unless it forwards any name."""
    removed = set()
    for node in ast.walk(module):
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and len(node.value) < 200:
            exports.perhaps.add(node.value.rpartition(".")[2])
        elif isinstance(node, ast.Dict):
            # jax keeps a removed name in its table of deprecations, with None for a value.
            for key, value in zip(node.keys, node.values, strict=True):
                entry: list[ast.expr] = getattr(value, "elts", [])
                if isinstance(key, ast.Constant) and len(entry) == 2 and ast.unparse(entry[1]) == "None":
                    removed.add(key.value)
        elif isinstance(node, ast.FunctionDef) and node.name == "__getattr__" and len(node.args.args) == 1:
            exports.open |= _forwards(node.body)
        elif isinstance(node, ast.Assign) and "__getattr__" in ast.unparse(node.targets[0]):
            exports.open |= len(getattr(node.value, "args", ())) < 2 or "stub" in ast.unparse(node.value)
        elif isinstance(node, ast.ImportFrom):
            exports.open |= any((alias.asname or alias.name) == "__getattr__" for alias in node.names)
    exports.perhaps -= removed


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
