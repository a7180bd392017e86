"""Reads one Python file: what it binds, and where it uses each name."""

import ast
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from compat.history.api.definitions import absolute
from compat.history.api.signatures import written
from compat.history.queries import CALLED
from compat.scan.source.expressions import UNKNOWN, WHOLE, Expressions, texts_in
from compat.scan.source.keywords import KeywordDicts
from compat.scan.source.mentions import UNTYPED, Binding, FileUses, How, Mention, OwnClass, Site, split_call

SILENCED = re.compile(r"(#|//|/\*).*\bcompat: *ignore\b")
_MAX_HOPS = 3
_KERNELS = ("triton.jit", "triton.runtime.jit.jit")
_SERVES_LAZILY = re.compile(r"sys\.modules\[__name__\] *=|def __getattr__\(\w+\b(?!,)")
_Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


@dataclass(frozen=True)
class _Deferred:
    node: _Function
    scope: dict[str, Binding]
    own_class: str
    is_kernel: bool


def read(tree: ast.Module, source: str, module: str, package: str) -> FileUses:
    reader = _Reader(source, module, package)
    reader.visit_all(tree.body)
    # A function runs after the module has, so it sees imports that stand below it.
    for function in reader.deferred:
        reader.function_body(function)
    if "compat:" in source:
        reader.found.silenced = {n for n, line in enumerate(source.split("\n"), 1) if SILENCED.search(line)}
    return reader.finished()


class _Reader(Expressions):
    def __init__(self, source: str, module: str, package: str) -> None:
        super().__init__(module, package)
        self.deferred: list[_Deferred] = []
        self.calls: dict[str, set[str]] = {}
        self.lazy_annotations = False
        self.is_lazy = module == package and bool(_SERVES_LAZILY.search(source))
        self.class_body: OwnClass | None = None

    def finished(self) -> FileUses:
        found = self.found
        for (name, how, in_function, steps), sites in self.sites.items():
            if self._is_own_member(name):
                continue
            if how is not How.ATTRIBUTE and how is not How.UNBOUND:
                kind = found.imports
            elif name.startswith(UNTYPED):
                kind = found.untyped
            else:
                kind = found.mentions
            kind.append(Mention(name, how, in_function, steps, sites))
        for _ in range(_MAX_HOPS if found.patches else 0):
            for caller, called in self.calls.items():
                for callee in called & found.patches.keys():
                    found.patches[caller] = found.patches.get(caller, set()) | found.patches[callee]
        found.names = f" {' '.join(found.aliases)} "
        found.aliases = {name: binding for name, binding in found.aliases.items() if binding.target}
        found.attributes = f" {' '.join(self.attributes)} "
        return found

    def _is_own_member(self, name: str) -> bool:
        """Returns whether this file alone shows that a name puts no query. A keyword or a constructor may."""
        if name.endswith("=)") or not (f"{CALLED}." in name or name.startswith(UNTYPED)):
            return False
        member = split_call(name)[0].rpartition(".")[2]
        return member != "__init__" and member in self.found.defined

    def bind(self, name: str, target: str, *, may_be_unbound: bool = False) -> None:
        known = self.scope.get(name) if self.branches else None
        if self.class_body:
            self.class_body.members[name] = target if target.endswith(CALLED) and not known else ""
            self.found.defined.add(name)
        if known and known.target != target:
            self.scope[name] = Binding(self._one_of(name, [known.target, target]))
        elif not target:
            self.scope[name] = UNKNOWN
        elif not known:
            self.scope[name] = Binding(target, may_be_unbound)

    def _one_of(self, name: str, targets: Sequence[str]) -> str:
        """Returns what stands for a variable that is any of these. Each release may choose another."""
        choices = self.found.choices
        named = [one for target in targets for one in choices.get(target, [target]) if one and "(" not in one]
        if not named or self.class_body:
            return ""
        whole = f"{self.module}.{name}" if self.is_module_level else f"{self.module}.{name}__{len(choices)}"
        choices[whole] = list(dict.fromkeys(named))
        return whole

    def _alternatives(self, value: ast.expr | None) -> list[str]:
        if isinstance(value, ast.IfExp):
            return [*self._alternatives(value.body), *self._alternatives(value.orelse)]
        if isinstance(value, ast.BoolOp):
            return [one for operand in value.values for one in self._alternatives(operand)]
        if isinstance(value, ast.Call) and written(value.func) == "getattr" and len(value.args) == 3:
            receiver, member, default = value.args
            named = [f"{self.dotted(receiver)}.{text}" for text in texts_in([member]) if self.dotted(receiver)]
            return [*named, *self._alternatives(default)]
        return [self.dotted(value)] if value else []

    def branch(self, body: Sequence[ast.AST]) -> None:
        self.branches += 1
        self.visit_all(body)
        self.branches -= 1

    def _imported(self, name: str, target: str, whole: str) -> None:
        self.bind(name, target, may_be_unbound=bool(self.branches) and not self.is_for_checkers)
        if self.is_module_level and not self.branches:
            self.found.always_imports.add(whole)

    def visit_Import(self, node: ast.Import) -> None:
        for alias in node.names:
            self.use(alias.name, How.IMPORT, WHOLE, Site.of(alias))
            top = alias.name.partition(".")[0]
            self._imported(alias.asname or top, alias.name if alias.asname else top, alias.name)

    def visit_ImportFrom(self, node: ast.ImportFrom) -> None:
        source = absolute(node, self.package)
        self.use(source, How.IMPORT, WHOLE, Site.of(node))
        for alias in node.names:
            self.lazy_annotations |= (source, alias.name) == ("__future__", "annotations")
            name = f"{source}.{alias.name}".lstrip(".")
            if alias.name == "*":
                self.found.stars.append(source)
                if not self.branches:
                    self.found.always_imports.add(source)
            else:
                self.use(name, How.FROM, 1, Site(alias.lineno, alias.col_offset, node.lineno, node.col_offset))
                self._imported(alias.asname or alias.name, name, name)

    def visit_Dict(self, node: ast.Dict) -> None:
        self._listed(node.keys)
        self.visit_all([*node.keys, *node.values])

    def _listed(self, keys: Sequence[ast.expr | None]) -> None:
        """Notes the submodules that a package's table offers to import when they are first asked for."""
        if not (self.is_lazy and self.is_module_level):
            return
        for key in keys:
            if isinstance(key, ast.Constant) and isinstance(key.value, str) and re.fullmatch(r"[\w.]+", key.value):
                self.use(f"{self.package}.{key.value.lstrip('.')}", How.LISTED, WHOLE, Site.of(key))

    def visit_Assign(self, node: ast.Assign) -> None:
        target = self.visit(node.value)
        for place in node.targets:
            self._assign(place, node.value, target)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> None:
        if self.is_module_level and not self.lazy_annotations:
            self.visit(node.annotation)
        target = self.visit(node.value) if node.value else ""
        declared = self.instance(node.annotation)
        # A field's default, as `field(...)` is, says less than its annotation.
        self._assign(node.target, node.value, declared if self.class_body else target or declared)

    def _assign(self, place: ast.expr, value: ast.expr | None, target: str) -> None:
        if isinstance(place, ast.Name):
            self.dicts.assign(place.id, value)
            texts = texts_in(getattr(value, "elts", ()))
            if texts and self.is_module_level and not self.class_body and not self.branches:
                self.found.texts[place.id] = texts
                target = f"{self.module}.{place.id}"
            self.bind(place.id, target or self._one_of(place.id, self._alternatives(value)))
            return
        if isinstance(place, ast.Attribute) and (own := self.instance_of_own_class(self.dotted(place.value))):
            is_plain = not self.branches and own.members.get(place.attr, target) == target
            own.members[place.attr] = target if is_plain else ""
        elif isinstance(place, ast.Subscript):
            self._listed([place.slice])
        self.visit(place)

    def visit_If(self, node: ast.If | ast.While) -> None:
        self.visit(node.test)
        is_negated = isinstance(node.test, ast.UnaryOp) and isinstance(node.test.op, ast.Not)
        asks_for_checkers = written(getattr(node.test, "operand", node.test)).endswith("TYPE_CHECKING")
        taken = self._side(node.body, is_for_checkers=asks_for_checkers and not is_negated)
        taken.only_replaced(node.test)
        self.dicts.join(taken, self._side(node.orelse, is_for_checkers=asks_for_checkers and is_negated))

    def _side(self, body: Sequence[ast.stmt], *, is_for_checkers: bool) -> KeywordDicts:
        """Visits one branch of an `if`, and returns the dicts as it leaves them."""
        before = self.dicts, self.is_for_checkers
        inside = self.dicts = self.dicts.for_a_branch()
        self.is_for_checkers |= is_for_checkers
        self.branch(body)
        self.dicts, self.is_for_checkers = before
        return inside

    visit_While = visit_If

    def visit_For(self, node: ast.For) -> None:
        self.visit_all([node.iter, node.target])
        outer = self.loops
        if isinstance(node.target, ast.Name):
            self.loops = outer | {node.target.id: (node.iter, node.body)}
        self.branch([*node.body, *node.orelse])
        self.loops = outer

    def visit_Match(self, node: ast.Match) -> None:
        self.visit(node.subject)
        self.branch(node.cases)

    def visit_With(self, node: ast.With) -> None:
        self.visit_all(node.items)
        if any(written(getattr(item.context_expr, "func", None)).endswith("suppress") for item in node.items):
            self.branch(node.body)
        else:
            self.visit_all(node.body)

    def visit_Try(self, node: ast.Try) -> None:
        self.branch([*node.body, *node.orelse, *node.handlers])
        self.visit_all(node.finalbody)

    def visit_TryStar(self, node: Any) -> None:
        self.visit_Try(node)

    def visit_TypeAlias(self, node: ast.AST) -> None:
        """Its value is evaluated only when asked for."""

    def visit_ClassDef(self, node: ast.ClassDef) -> None:
        for decorator in node.decorator_list:
            self.decorator(decorator)
        self.visit_all(node.keywords)
        for base in node.bases:
            self.needed(base)
        own = OwnClass([self.visit(base) for base in node.bases], {})
        self.found.classes[node.name] = own
        outer = self.scope, self.class_body, self.own_class
        self.scope, self.class_body, self.own_class = dict(self.scope), own, node.name
        self.visit_all(node.body)
        self.scope, self.class_body, self.own_class = outer
        self.bind(node.name, f"{self.module}.{node.name}")

    def visit_FunctionDef(self, node: _Function) -> None:
        given = node.args
        arguments = [*given.posonlyargs, *given.args, *given.kwonlyargs]
        rest = [argument for argument in (given.vararg, given.kwarg) if argument]
        decorators = getattr(node, "decorator_list", [])
        for decorator in decorators:
            self.decorator(decorator)
        self.visit_all([*given.defaults, *given.kw_defaults])
        if not self.lazy_annotations:
            self.visit_all([*(argument.annotation for argument in (*arguments, *rest)), getattr(node, "returns", None)])
        scope = {} if self.is_module_level else dict(self.scope)
        scope.update((argument.arg, UNKNOWN) for argument in rest)
        scope.update((argument.arg, Binding(self.instance(argument.annotation))) for argument in arguments)
        kinds = [self.dotted(getattr(one, "func", one)) or written(one) for one in decorators]
        if not self.is_for_checkers:
            is_kernel = not self.in_function and any(kind in _KERNELS for kind in kinds)
            self.deferred.append(_Deferred(node, scope, self.own_class, is_kernel))
        if isinstance(node, ast.Lambda):
            return
        if self.class_body:
            self.found.defined.update(f"{node.name}({argument.arg}=)" for argument in arguments)
            if arguments and arguments[0].arg == "self":
                scope["self"] = Binding(f"{self.module}.{self.own_class}{CALLED}")
        self._define(node, kinds)

    visit_AsyncFunctionDef = visit_Lambda = visit_FunctionDef

    def _define(self, node: ast.FunctionDef | ast.AsyncFunctionDef, decorators: Sequence[str]) -> None:
        """Binds a function's name, so that what it is annotated to return can be followed."""
        returned = self.instance(node.returns)
        is_followed = self.is_module_level and not self.branches and isinstance(node, ast.FunctionDef)
        if not (returned and is_followed) or any(one.endswith(("contextmanager", "overload")) for one in decorators):
            self.bind(node.name, "")
        elif any(one.endswith("property") for one in decorators):
            self.bind(node.name, returned)
        elif self.class_body:
            self.bind(node.name, "")
            self.found.returns[f"{self.own_class}.{node.name}"] = returned
            self.class_body.members[node.name] = f"{self.module}.{self.own_class}.{node.name}"
        else:
            self.found.returns[node.name] = returned
            self.bind(node.name, f"{self.module}.{node.name}")

    def function_body(self, function: _Deferred) -> None:
        self.scope, self.own_class, self.in_function = function.scope, function.own_class, not function.is_kernel
        self.is_module_level, self.dicts, self.patched = False, KeywordDicts(), set()
        body = function.node.body
        name = getattr(function.node, "name", "")
        self.called = self.calls.setdefault(name, set())
        self.visit_all(body if isinstance(body, list) else [body])
        if self.patched:
            self.found.patches.setdefault(name, set()).update(self.patched)
