"""Reads one Python file: what it binds, and the guard around each of its uses."""

import ast
import builtins
import contextlib
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from compat.history.api.definitions import absolute
from compat.history.api.signatures import written
from compat.history.queries import CALLED
from compat.scan.source.conditions import looped_texts, may_test_release
from compat.scan.source.expressions import UNKNOWN, Expressions, has
from compat.scan.source.guards import ALWAYS, FREE, NEVER, OPAQUE, Op, Test, all_of, any_of, is_sure, negated
from compat.scan.source.mentions import UNTYPED, Binding, FileUses, How, Mention, OwnClass, members_in, split_call

SILENCED = re.compile(r"(#|//|/\*).*\bcompat: *ignore\b")
_KERNELS = ("triton.jit", "triton.runtime.jit.jit")
_FORGIVES = re.compile(r"(?i)suppress|raises|import|ignore|optional|lazy")
_SERVES_LAZILY = re.compile(r"sys\.modules\[__name__\] *=|def __getattr__\(\w+\b(?!,)")
_MAX_HOPS = 3
_Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


@dataclass(frozen=True)
class _Deferred:
    node: _Function
    scope: dict[str, Binding]
    guard: Test
    own_class: str
    is_kernel: bool


def read(tree: ast.Module, source: str, module: str, package: str) -> FileUses:
    reader = _Reader(source, module, package)
    reader.under(ALWAYS, tree.body)
    # A function runs after the module has, so it sees imports that stand below it.
    for function in reader.deferred:
        reader.function_body(function)
    if "compat:" in source:
        reader.found.silenced = {n for n, line in enumerate(source.split("\n"), 1) if SILENCED.search(line)}
    del reader.conditions  # which refers back to it, and the cycle collector is paused
    return reader.finished()


class _Reader(Expressions):
    def __init__(self, source: str, module: str, package: str) -> None:
        super().__init__(source, module, package)
        self.deferred: list[_Deferred] = []
        self.entries: dict[str, Test] = {"": ALWAYS}
        """The guard around the definition of each function, by its name and line."""
        self.lazy_annotations = False
        self.is_lazy = module == package and bool(_SERVES_LAZILY.search(source))
        self.branches = 0
        self.exits: list[Test] = []
        """When each `return`, `raise` or `assert` so far lets the code go on."""
        self.class_body: OwnClass | None = None

    def finished(self) -> FileUses:
        found = self.found
        indexes: dict[Test, int] = {}
        entries = self.entries
        for _ in range(_MAX_HOPS):
            before, entries = entries, {function: self._entry(function, entries) for function in entries}
            if entries == before:
                break
        merged: dict[tuple[str, How, bool, int], list[int]] = {}
        for (name, how, in_function, guard, function), lines in self.lines.items():
            if self._is_own_member(name):
                continue
            entry = entries[function]
            index = indexes.setdefault(guard if entry is ALWAYS else all_of(entry, guard), len(indexes))
            merged.setdefault((name, how, in_function, index), []).extend(lines)
        for (name, how, in_function, index), lines in merged.items():
            is_import = how is not How.ATTRIBUTE and how is not How.UNBOUND
            kind = found.imports if is_import else found.untyped if name.startswith(UNTYPED) else found.mentions
            kind.append(Mention(name, how, in_function, index, lines))
        found.guards = list(indexes)
        found.aliases = {name: binding for name, binding in found.aliases.items() if binding.target}
        return found

    def _is_own_member(self, name: str) -> bool:
        """Returns whether this file alone shows that a name puts no query. A keyword or a constructor may."""
        if "=" in name or "__init__" in name or not (f"{CALLED}." in name or name.startswith(UNTYPED)):
            return False
        return not self.found.defined.isdisjoint(members_in(split_call(name)[0]))

    def _entry(self, function: str, entries: Mapping[str, Test]) -> Test:
        """A function that this file only calls behind a guard is behind it; a private one, behind its callers' too."""
        name = function.partition(":")[0]
        if not (references := self.references.get(name)):
            return self.entries[function]
        ways = [all_of(entries[caller], guard) if name.startswith("_") else guard for caller, guard in references]
        is_guarded = not any(map(is_sure, ways))
        return all_of(self.entries[function], any_of(*ways)) if is_guarded else self.entries[function]

    def bind(self, name: str, target: str, guard: Test = ALWAYS) -> None:
        """A name that can stand for two things stands for nothing that can be checked."""
        known = self.scope.get(name) if self.branches else None
        if self.class_body:
            self.class_body.members[name] = ""
            self.found.defined.add(name)
        if not target or (known and known.target != target):
            self.scope[name] = UNKNOWN
        elif known:
            self.scope[name] = Binding(target, any_of(known.guard, all_of(self.guard, guard)))
        else:
            self.scope[name] = Binding(target, all_of(self.guard, guard))

    def flag(self, name: str, value: Test) -> None:
        if not self.function and not self.class_body:
            before = self.found.flags.get(name, OPAQUE if self.branches and value is OPAQUE else NEVER)
            self.found.flags[name] = any_of(all_of(self.here, value), all_of(negated(self.here), before))

    def branch(self, test: Test, body: Sequence[ast.AST]) -> None:
        self.branches += 1
        self.under(test, body)
        self.branches -= 1

    def _imported(self, name: str, target: str) -> None:
        self.bind(name, target, ALWAYS if self.caught is ALWAYS else has(target))
        if self.branches:
            self.flag(name, has(target))

    def visit_Import(self, node: ast.Import) -> None:
        for alias in node.names:
            self.use(alias.name, How.IMPORT, alias.lineno)
            top = alias.name.partition(".")[0]
            self._imported(alias.asname or top, alias.name if alias.asname else top)

    def visit_ImportFrom(self, node: ast.ImportFrom) -> None:
        source = absolute(node, self.package)
        self.use(source, How.IMPORT, node.lineno)
        for alias in node.names:
            self.lazy_annotations |= (source, alias.name) == ("__future__", "annotations")
            if alias.name == "*":
                self.found.stars.append(source)
            else:
                self.use(name := f"{source}.{alias.name}".lstrip("."), How.FROM, alias.lineno)
                self._imported(alias.asname or alias.name, name)

    def visit_Dict(self, node: ast.Dict) -> None:
        self._listed(node.keys)
        self.visit_all([*node.keys, *node.values])

    def _listed(self, keys: Sequence[ast.expr | None]) -> None:
        """Notes the submodules that a package's table offers to import when they are first asked for."""
        for key in keys if self.is_lazy and not self.function else ():
            if isinstance(key, ast.Constant) and isinstance(key.value, str) and re.fullmatch(r"[\w.]+", key.value):
                self.use(f"{self.package}.{key.value.lstrip('.')}", How.LISTED, key.lineno)

    def visit_Global(self, node: ast.Global) -> None:
        self.found.flags.update(dict.fromkeys(node.names, OPAQUE))

    def visit_Assign(self, node: ast.Assign) -> None:
        target = self.visit(node.value)
        for place in node.targets:
            self._assign(place, node.value, target)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> None:
        if not (self.lazy_annotations or self.function):
            self.visit(node.annotation)
        target = self.visit(node.value) if node.value else ""
        self._assign(node.target, node.value, target or self.instance(node.annotation))

    def _assign(self, place: ast.expr, value: ast.expr | None, target: str) -> None:
        guard = self.guard_of(value) if value and target else ALWAYS
        if isinstance(place, ast.Name):
            if value and self.function:
                self.conditions.values.setdefault(place.id, []).append(value)
            elif value and (test := self.conditions.of(value, FREE)) is not FREE:
                self.flag(place.id, test)
            elif place.id in self.found.flags:
                self.flag(place.id, OPAQUE)
            is_flag = not self.function and not self.class_body and place.id in self.found.flags
            if is_flag and (not target or target.endswith(CALLED)) and place.id not in self.scope:
                target = f"{self.module}.{place.id}"
            self.bind(place.id, target, guard)
            return
        if isinstance(place, ast.Attribute) and (own := self.instance_of_own_class(self.dotted(place.value))):
            is_plain = guard is self.guard is ALWAYS and own.members.get(place.attr, target) == target
            own.members[place.attr] = target if is_plain else ""
            self.conditions.attributes.setdefault(place.attr, []).extend([value] if value else [])
        elif isinstance(place, ast.Subscript):
            self._listed([place.slice])
        self.visit(place)

    def visit_If(self, node: ast.If | ast.While) -> None:
        self.visit(node.test)
        test = self.condition(node.test)
        self.branch(test, node.body)
        self.branch(negated(test), node.orelse)

    def visit_While(self, node: ast.While) -> None:
        with self._loop():
            self.visit_If(node)

    @contextlib.contextmanager
    def _loop(self) -> Iterator[None]:
        """A `continue` guards only the rest of its loop, where a `return` also guards what follows it."""
        before, start = self.unleft, len(self.exits)
        yield
        self.unleft = all_of(before, *self.exits[start:])

    def visit_Return(self, node: ast.Return | ast.Raise | ast.Continue) -> None:
        """What follows `if old: return` is guarded too. A module that raises states a floor instead."""
        self.under(ALWAYS, ast.iter_child_nodes(node))
        if (self.function or self.tries) and self.guard is not ALWAYS:
            self._go_on_if(negated(self.guard), is_exit=not isinstance(node, ast.Continue))

    visit_Raise = visit_Continue = visit_Return

    def visit_Assert(self, node: ast.Assert) -> None:
        self.visit(node.test)
        if (self.function or self.tries) and (test := self.condition(node.test)) not in (FREE, NEVER):
            self._go_on_if(test, is_exit=True)

    def _go_on_if(self, test: Test, *, is_exit: bool) -> None:
        self.unleft = all_of(self.unleft, test)
        self.exits += [test] if is_exit else []

    def visit_For(self, node: ast.For) -> None:
        self.under(ALWAYS, [node.iter, node.target])
        outer, texts = self.looped, looped_texts(node)
        self.looped = outer | texts
        with self._loop():
            self.branch(ALWAYS if texts else self.loop([node.iter]), [*node.body, *node.orelse])
        self.looped = outer

    def visit_Match(self, node: ast.Match) -> None:
        self.visit(node.subject)
        self.branch(self.loop([node.subject]), node.cases)

    def visit_With(self, node: ast.With) -> None:
        self.under(ALWAYS, node.items)
        manager = node.items[0].context_expr
        if isinstance(manager, ast.Call) and written(manager.func).endswith("suppress"):
            self._attempt(node.body, [name for one in manager.args for name in _exceptions(one)])
        elif _FORGIVES.search(self.conditions.text(manager)):
            self.branch(OPAQUE, node.body)
        else:
            self.under(ALWAYS, node.body)

    def visit_Try(self, node: ast.Try) -> None:
        forgiving = [handler for handler in node.handlers if not isinstance(handler.body[-1], ast.Raise)]
        before = dict(self.scope)
        completed = self._attempt(node.body, [name for handler in forgiving for name in _exceptions(handler.type)])
        fresh = {name: one for name, one in self.scope.items() if name not in before and one.target}
        for handler in node.handlers:
            self.branch(negated(all_of(completed, OPAQUE)), handler.body)
        self.branch(completed, node.orelse)
        if forgiving and not self.function and not any("exit" in self.conditions.text(h.body[-1]) for h in forgiving):
            for name, one in fresh.items():
                if self.scope[name] is one and not one.target.startswith(f"{self.module}."):
                    self.scope[name] = Binding(one.target, one.guard, is_swallowed=True)
        self.under(ALWAYS, node.finalbody)

    def visit_TryStar(self, node: Any) -> None:
        self.visit_Try(node)

    def _attempt(self, body: Sequence[ast.stmt], exceptions: Sequence[str]) -> Test:
        """Visits a block whose exceptions of these classes are swallowed, and returns when it runs to its end."""
        if not exceptions:
            self.under(ALWAYS, body)
            return ALWAYS
        guard, caught, unleft, exits, completed = self.guard, self.caught, self.unleft, len(self.exits), ALWAYS
        self.caught = all_of(caught, Test(Op.UNCAUGHT, " ".join(exceptions)))
        self.tries += 1
        catches_names = not {"AttributeError", "Exception", "BaseException"}.isdisjoint(exceptions)
        for statement in body:
            start = len(self.recent)
            self.branch(completed, [statement])
            needed = [name for name, how in self.recent[start:] if catches_names or how is not How.ATTRIBUTE]
            may_refuse = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call) and not self.function
            completed = all_of(completed, *map(has, needed), OPAQUE if may_refuse else ALWAYS)
        self.tries -= 1
        completed = all_of(completed, self.unleft)
        self.guard, self.caught = guard, caught
        if not self.function:
            self.unleft, self.exits = unleft, self.exits[:exits]
        return completed

    def visit_TypeAlias(self, node: ast.AST) -> None:
        """Its value is evaluated only when asked for."""

    def visit_ClassDef(self, node: ast.ClassDef) -> None:
        self.under(ALWAYS, [*node.decorator_list, *node.keywords])
        own = OwnClass([self.visit(base) for base in node.bases], {})
        self.found.classes[node.name] = own
        guard = all_of(*map(self.guard_of, node.bases), self._gate(node))
        outer = self.scope, self.class_body, self.own_class
        self.scope, self.class_body, self.own_class = dict(self.scope), own, node.name
        self.under(guard, node.body)
        self.scope, self.class_body, self.own_class = outer
        self.bind(node.name, f"{self.module}.{node.name}")

    def _gate(self, node: ast.AST) -> Test:
        decorators = getattr(node, "decorator_list", ())
        is_kernel = any(self.dotted(getattr(one, "func", one)) in _KERNELS for one in decorators)
        return (
            OPAQUE if not is_kernel and any(may_test_release(self.conditions.text(d)) for d in decorators) else ALWAYS
        )

    def visit_FunctionDef(self, node: _Function) -> None:
        given, name = node.args, getattr(node, "name", "")
        arguments = [*given.posonlyargs, *given.args, *given.kwonlyargs]
        rest = [argument for argument in (given.vararg, given.kwarg) if argument]
        decorators = getattr(node, "decorator_list", [])
        annotations = [*(argument.annotation for argument in (*arguments, *rest)), getattr(node, "returns", None)]
        self.under(ALWAYS, [*decorators, *given.defaults, *given.kw_defaults])
        self.under(ALWAYS, [] if self.lazy_annotations else annotations)
        scope = {**(self.scope if self.function else {}), **{argument.arg: UNKNOWN for argument in rest}}
        scope.update((argument.arg, Binding(self.instance(argument.annotation))) for argument in arguments)
        kinds = [self.dotted(getattr(one, "func", one)) or written(one) for one in decorators]
        if self.class_body and name:
            self.found.defined.update(f"{name}({argument.arg}=)" for argument in arguments)
            if arguments and arguments[0].arg == "self":
                scope["self"] = Binding(f"{self.module}.{self.own_class}{CALLED}")
        guard = all_of(self.entries[self.function], self.here, self._gate(node))
        is_kernel = not self.in_function and any(kind in _KERNELS for kind in kinds)
        self.deferred.append(_Deferred(node, scope, guard, self.own_class, is_kernel))
        if name:
            self.functions.add(name)
            is_question = not (self.function or self.class_body or arguments or rest)
            self.bind(name, f"{self.module}.{name}" if is_question else "")

    visit_AsyncFunctionDef = visit_Lambda = visit_FunctionDef

    def function_body(self, function: _Deferred) -> None:
        node, name = function.node, getattr(function.node, "name", "")
        self.function = f"{name}:{node.lineno}:{node.col_offset}"
        self.entries[self.function] = function.guard
        self.scope, self.own_class, self.in_function = function.scope, function.own_class, not function.is_kernel
        self.guard = self.unleft = self.caught = ALWAYS
        self.conditions.values = {}
        body = node.body if isinstance(node.body, list) else [node.body]
        self.under(ALWAYS, body)
        if self.found.aliases.get(name, UNKNOWN).target == f"{self.module}.{name}" and not function.own_class:
            code = [one for one in body if not isinstance(getattr(one, "value", None), ast.Constant)]
            text = " ".join(map(self.conditions.text, code))
            if len(code) == 1 and isinstance(code[0], ast.Return) and code[0].value:
                self.found.flags[name] = self.conditions.of(code[0].value, FREE)
            elif re.search(r"(?i)version|hasattr|\bfrom .* import ", text):
                self.found.flags[name] = OPAQUE


def _exceptions(node: ast.expr | None) -> Iterator[str]:
    """Yields the classes that a handler names. A variable may hold any."""
    for one in node.elts if isinstance(node, ast.Tuple) else [node]:
        name = written(one).rpartition(".")[2]
        yield name if hasattr(builtins, name) or re.fullmatch(r"_?[A-Z]+[a-z]\w*", name) else "BaseException"
