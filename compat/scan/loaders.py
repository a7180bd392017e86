"""The calls with which a module compiles an extension at run time, each cut out as a program of its own.

A program is the call's function up to the call, less all that depends on the function's arguments.
"""

import ast
import copy
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

_Function = ast.FunctionDef | ast.AsyncFunctionDef
_BLOCKS = ("body", "orelse", "finalbody")


@dataclass(frozen=True)
class LoaderCall:
    module: str
    line: int
    loader: str
    program: str | None
    """To run among the module's globals. None if the call's arguments come from its caller."""
    has_gpu_code: bool
    owner: str | None = None
    """The class whose instances the program is run for, each as `_compat_self`."""


def calls_in(tree: ast.Module, module: str, loaders: Collection[str]) -> Iterator[LoaderCall]:
    bound: dict[str, str] = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                whole = f"{node.module}.{alias.name}" if isinstance(node, ast.ImportFrom) else alias.name
                if any(f"{loader}.".startswith(f"{whole}.") for loader in loaders):
                    bound[alias.asname or alias.name] = whole
    for call in (node for node in ast.walk(tree) if isinstance(node, ast.Call)):
        head, dot, tail = ast.unparse(call.func).partition(".")
        if (loader := bound.get(head, head) + dot + tail) in loaders:
            has_gpu_code = any(keyword.arg == "cuda_sources" for keyword in call.keywords)
            program, owner = _program(tree, call), None
            if not program and (owner := _owner(tree, call)):
                program = _program(tree, call, has_instance=True)
            yield LoaderCall(module, call.lineno, loader, program, has_gpu_code, owner)


def _owner(tree: ast.Module, call: ast.Call) -> str | None:
    """Returns the class of the method that makes a call."""
    for node in tree.body:
        if isinstance(node, ast.ClassDef) and _holds(node, call):
            return node.name
    return None


def _holds(node: ast.AST, call: ast.Call) -> bool:
    return any(inner is call for inner in ast.walk(node))


def _program(tree: ast.Module, call: ast.Call, *, has_instance: bool = False) -> str | None:
    around = [node for node in ast.walk(tree) if isinstance(node, _Function) and _holds(node, call)]
    if not around:  # the import has run all that stands before it
        cutter = _Cutter(call, set(), set())
        body = cutter.block([statement for statement in tree.body if _holds(statement, call)])
        return ast.unparse(ast.Module(body, [])) if cutter.is_read else None
    given = around[-1].args
    defaults = dict(zip([*given.posonlyargs, *given.args][::-1], given.defaults[::-1], strict=False))
    defaults |= {name: value for name, value in zip(given.kwonlyargs, given.kw_defaults, strict=True) if value}
    if has_instance and given.args and given.args[0].arg in ("self", "cls"):
        defaults[given.args[0]] = ast.Name("_compat_self")
    unknown = {node.arg for node in ast.walk(given) if isinstance(node, ast.arg) and node not in defaults}
    cutter = _Cutter(call, unknown, _stored(around[-1]) | {name.arg for name in defaults})
    head = ", ".join(f"{name.arg}={ast.unparse(value)}" for name, value in defaults.items())
    program = ast.parse(f"def _compat_call({head}): pass\n_compat_call()")
    assert isinstance(program.body[0], ast.FunctionDef)
    program.body[0].body = cutter.block(around[-1].body)
    return ast.unparse(program) if cutter.is_read else None


def _stored(node: ast.AST) -> set[str]:
    return {one.id for one in ast.walk(node) if isinstance(one, ast.Name) and isinstance(one.ctx, ast.Store)}


class _Cutter:
    def __init__(self, call: ast.Call, unknown: set[str], own: set[str]) -> None:
        """`unknown` are the names with no value here, and `own` the function's variables."""
        self.call = call
        self.unknown = unknown
        self.own = own
        self.is_read = False

    def block(self, statements: Sequence[ast.stmt]) -> list[ast.stmt]:
        kept: list[ast.stmt] = []
        for statement in statements:
            if _holds(statement, self.call):
                return [*kept, *self._up_to_call(statement)]
            if self._is_known(statement):
                kept.append(statement)
            else:
                self.unknown |= self._changed_by(statement)
        return kept

    def _up_to_call(self, statement: ast.stmt) -> list[ast.stmt]:
        parts: list[ast.AST] = [statement, *getattr(statement, "handlers", ())]
        for at, part in enumerate(parts):
            for name in _BLOCKS:
                if any(_holds(inner, self.call) for inner in getattr(part, name, ())):
                    return self._within(statement, at, name)
        self.is_read = self._is_known(self.call)
        return [ast.Expr(self.call)]

    def _within(self, statement: ast.stmt, at: int, name: str) -> list[ast.stmt]:
        """Returns a compound statement with one block cut short, or that block alone if the rest cannot run."""
        rest = copy.deepcopy(statement)
        original, emptied = ([one, *getattr(one, "handlers", ())][at] for one in (statement, rest))
        setattr(emptied, name, [])
        if isinstance(rest, ast.If):
            rest.body, rest.orelse = [ast.Pass()], []
        if not self._is_known(rest):
            self.unknown |= _stored(rest)
            return self.block(getattr(original, name))
        setattr(emptied, name, self.block(getattr(original, name)))
        return [rest]

    def _is_known(self, node: ast.AST) -> bool:
        return not any(isinstance(one, ast.Name) and one.id in self.unknown for one in ast.walk(node))

    def _changed_by(self, statement: ast.stmt) -> set[str]:
        """Returns the variables that it assigns, or may change in place as `flags.append(x)` does."""
        bases = (node.value for node in ast.walk(statement) if isinstance(node, ast.Attribute | ast.Subscript))
        return _stored(statement) | {base.id for base in bases if isinstance(base, ast.Name) and base.id in self.own}
