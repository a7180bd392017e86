"""A project's modules, functions and classes, as they are on one release."""

import ast
from collections.abc import Iterator, Sequence
from functools import cache, reduce
from itertools import pairwise

from compat.history.api.signatures import decorators_of
from compat.scan.flow import helpers, operations, syntax
from compat.scan.flow.errors import NO_MODULE, Error, Refusal, is_forgiven
from compat.scan.flow.evaluator import Evaluator
from compat.scan.flow.operations import Method
from compat.scan.flow.outside import Distribution, Listing, Outsiders
from compat.scan.flow.project import Project
from compat.scan.flow.release import Release
from compat.scan.flow.runner import Runner
from compat.scan.flow.state import UNSET, Class, Function, Instance, Module, Partial, Probe, Scope, State, Visit, Way
from compat.scan.flow.values import UNKNOWN, Arguments, Cell, Origin, Outside, Value, as_option, merged, unknown_from
from compat.scan.source.mentions import How, Point

_MAX_DEPTH = 7
_MAX_CALLS = 400
"""For one call that a test makes, with all that it calls in turn."""
_MAX_BASES = 20
_PASS_THROUGH = ("functools.wraps", "functools.lru_cache", "functools.cache")
_IMPORTS = ("importlib.import_module", "builtins.__import__")


class Program:
    def __init__(self, project: Project, release: Release) -> None:
        self.project = project
        self.release = release
        self.outsiders = Outsiders(release)
        self._scopes: dict[tuple[ast.AST, Scope | None], Scope] = {}
        self._failures: dict[str, Error | None] = {}
        self._calls = 0
        self._calls_made: dict[object, Scope] = {}
        self._seeking: set[tuple[str, str]] = set()
        self._needs_ruled_out = cache(self._any_ruled_out)
        self._stored = cache(self._stored_in)

    # Scopes

    def module(self, file: str) -> Scope:
        parsed = self.project.syntax(file)
        if (parsed.tree, None) not in self._scopes:
            scope = self._scopes[parsed.tree, None] = Scope(parsed, parsed.tree, None, is_general=True)
            Runner(self, scope).run(parsed.tree.body, State({}))
        return self._scopes[parsed.tree, None]

    def inside(self, node: syntax.Definition, outer: Scope) -> Scope:
        """Returns the run through a class, or through a function whose arguments may be any."""
        if (node, outer) not in self._scopes:
            scope = self._scopes[node, outer] = Scope(outer.syntax, node, outer, is_general=outer.is_general)
            self._run(scope, Arguments(self._receiver(node, outer), is_spread=True))
        return self._scopes[node, outer]

    def given(self, node: syntax.Function, outer: Scope, arguments: Arguments) -> Scope:
        """Returns the run through a function for one of its calls."""
        scope = Scope(outer.syntax, node, outer)
        self._run(scope, arguments.after(*self._receiver(node, outer)))
        return scope

    def _receiver(self, node: syntax.Definition, outer: Scope) -> tuple[Value, ...]:
        decorators = decorators_of(node)
        if not isinstance(outer.node, ast.ClassDef) or not outer.outer or "staticmethod" in decorators:
            return ()
        owner = Class(outer.node, outer.outer)
        return (Value(owner if "classmethod" in decorators else Instance(owner)),)

    def _run(self, scope: Scope, arguments: Arguments) -> None:
        node = scope.node
        if isinstance(node, ast.ClassDef):
            Runner(self, scope).run(node.body, State({}))
        elif isinstance(node, syntax.Function | ast.Lambda) and scope.outer:
            body = node.body if isinstance(node.body, list) else [ast.Return(node.body)]
            around = Evaluator(self, scope.outer, State(scope.outer.variables))
            Runner(self, scope).run(body, State(_parameters(node.args, arguments, around)))

    def is_plain(self, node: ast.AST, scope: Scope) -> bool:
        """Returns whether a test or a call was found to ignore the release, on an older and on a newer one."""
        seen = self.project.plain.get(node) if scope.is_general else None
        return seen is not None and seen[0] <= self.release.number <= seen[1]

    def note_plain(self, node: ast.AST, scope: Scope) -> None:
        if scope.is_general:
            number = self.release.number
            oldest, newest = self.project.plain.get(node, (number, number))
            self.project.plain[node] = min(oldest, number), max(newest, number)

    def visit(self, scope: Scope, path: Sequence[ast.AST]) -> Visit | None:
        """Returns how a run comes to the last of these nodes, which hold one another, or None if it does not."""
        at = max(index for index, node in enumerate(path) if isinstance(node, ast.stmt))
        found = scope.visits.get(path[at])
        state = found and self._descend(scope, found.state, path[at:])
        return found and state and Visit(state, found.catches)

    def _descend(self, scope: Scope, start: State, path: Sequence[ast.AST]) -> State | None:
        state: State | None = start
        for node, inner in pairwise(path):
            state = state and Evaluator(self, scope, state).into(node, inner)
        return state

    def lacking_in(self, scope: Scope, statement: ast.stmt, state: State) -> Iterator[Error]:
        """Yields the errors of the uses in a simple statement that the release lacks."""
        if not hasattr(statement, "lineno"):  # the body of a lambda
            return
        for weak in self.project.weak_in(scope.syntax.file, [statement]):
            if weak.how is not How.UNBOUND and weak.fails_on(self.release.number):
                path = scope.syntax.path_to(weak.site.start)
                path = path[path.index(statement) :]
                is_deferred = weak.in_function and isinstance(statement, syntax.Definition)
                if not is_deferred and self._descend(scope, state, path):
                    yield weak.error

    def require(self, name: str) -> None:
        """Raises Refusal if importing a name needs a package that the release rules out."""
        own = self.project.modules_behind(name)
        if self._needs_ruled_out(own[-1]) if own else self.release.rules_out(name.partition(".")[0]):
            raise Refusal(NO_MODULE)

    def _any_ruled_out(self, module: str) -> bool:
        return any(map(self.release.rules_out, self.project.packages_behind(module)))

    def failure(self, module: str) -> Error | None:
        """Returns the error with which importing one of the project's modules fails on this release."""
        if module not in self._failures:
            self._failures[module] = None  # for modules that import one another
            self._failures[module] = self._failure(module)
        return self._failures[module]

    def _failure(self, module: str) -> Error | None:
        for weak in self.project.weak_at_import(module):
            if weak.how is not How.UNBOUND and weak.fails_on(self.release.number):
                visit = self._at_module_level(weak.file, weak.site.start)
                if visit and visit.state.way is Way.OPEN and not is_forgiven(weak.error, visit.catches):
                    return weak.error
        return self.module(self.project.file_of[module]).refusal

    def _at_module_level(self, file: str, point: Point) -> Visit | None:
        scope = self.module(file)
        path = scope.syntax.path_to(point)
        return self.visit(scope, path) if len(path) > 1 else None

    # Names

    def imported(self, module: str, name: str | None = None) -> Value:
        if module in self.project.modules or module in self.project.packages:
            return self._global(module, name) if name else Value(Module(module))
        if self.project.modules_behind(module):  # a native module, or one that the build writes
            return UNKNOWN
        return self.outsiders.attribute(module, name) if name else Value(Outside(module))

    def _global(self, module: str, name: str) -> Value:
        """A name that modules only take from one another is unknown."""
        if (module, name) in self._seeking:
            return UNKNOWN
        self._seeking.add((module, name))
        try:
            return self._look_up(module, name)
        finally:
            self._seeking.remove((module, name))

    def _look_up(self, module: str, name: str) -> Value:
        child = f"{module}.{name}"
        is_child = child in self.project.modules or child in self.project.packages
        if module not in self.project.modules or (is_child and name not in self.project.modules[module].aliases):
            return Value(Module(child)) if is_child else UNKNOWN
        alias = self.project.modules[module].aliases.get(name)
        if alias and alias.target == child and is_child:
            return Value(Module(child))
        if alias and alias.target != child and alias.target in self.project.modules[module].always_imports:
            source, _, last = alias.target.rpartition(".")  # which spares reading a file that only passes it on
            if source != module:
                return self.imported(source, last) if source else self.imported(last)
        scope = self.module(self.project.file_of[module])
        if name in scope.variables:
            return as_option(scope.variables[name].value)
        return self.starred(scope, name) or UNKNOWN

    def starred(self, scope: Scope, name: str) -> Value | None:
        while scope.outer:
            scope = scope.outer
        for module in reversed(scope.stars):
            if module in self.project.modules and self.project.may_define(module, name):
                return self._global(module, name)
        return None

    def attribute(self, value: Value, name: str, caller: Scope) -> Value:
        content = value.content
        if isinstance(content, Outside):
            return self.outsiders.attribute(content.name, name)
        if isinstance(content, Module):
            return self._global(content.name, name)
        if isinstance(content, Instance | Class):
            return self._member(content, name, caller)
        if isinstance(content, Listing):
            return value
        if isinstance(content, Distribution):
            return operations.lenient(content.version) if name in ("version", "parsed_version") else UNKNOWN
        return operations.attribute(value, name)

    def lineage(self, own: Class) -> list[Value]:
        """Returns a class and its bases, each of which is a Class if it is the project's."""
        found = [Value(own)]
        for one in found:
            if isinstance(one.content, Class) and len(found) < _MAX_BASES:
                scope = one.content.scope
                at = Evaluator(self, scope, State(scope.variables))
                found += map(at.value_or_unknown, one.content.node.bases)
        return found

    def _member(self, of: Instance | Class, name: str, caller: Scope) -> Value:
        own = of.of if isinstance(of, Instance) else of
        if name == "__class__":
            return Value(own)
        owners = [one.content for one in self.lineage(own) if isinstance(one.content, Class)]
        values = []
        for owner in owners[1:] if isinstance(of, Instance) and of.is_super else owners:
            values += self._stored(owner, name)
            cell = self.inside(owner.node, owner.scope).variables.get(name)
            if cell and isinstance(cell.value.content, Function):
                return UNKNOWN if values else self._method(cell.value, of, caller)
            if cell:
                values.append(cell.value)
                break
        found = reduce(merged, values) if values else UNKNOWN
        is_set_by_callers = isinstance(of, Instance) and found.is_data and not found.origin and len(values) > 1
        return UNKNOWN if is_set_by_callers else as_option(found)

    def _stored_in(self, owner: Class, name: str) -> list[Value]:
        """Returns what each of a class's methods leaves in an attribute."""
        found = []
        for method, variable in owner.scope.syntax.setters(owner.node).get(name, ()):
            scope = self.inside(method, self.inside(owner.node, owner.scope))
            found.append(scope.variables.get(variable, UNSET).value)
        return found

    def _method(self, function: Value, of: Instance | Class, caller: Scope) -> Value:
        node = function.content.node
        decorators = [] if isinstance(node, ast.Lambda) else decorators_of(node)
        own = of.of if isinstance(of, Instance) else of
        if "classmethod" in decorators:
            return Value(Partial(function, (Value(own),)))
        if "staticmethod" in decorators or isinstance(of, Class):
            return function
        receiver = Value(Instance(own))
        if any(decorator.endswith("property") for decorator in decorators):
            return self.call(function, Arguments((receiver,)), caller)
        return Value(Partial(function, (receiver,)))

    # Calls

    def call(self, function: Value, arguments: Arguments, caller: Scope) -> Value:
        """Raises Refusal if the release makes the call raise."""
        content = function.content
        if isinstance(content, Outside):
            return self._call_outside(content.name, arguments, caller)
        if isinstance(content, Function):
            return self._call_own(content, arguments, caller).at_least(min(function.origin, Origin.DECIDED))
        if isinstance(content, Method):
            return content.call(arguments)
        if isinstance(content, Partial):
            named = {**dict(content.named), **arguments.named}
            whole = Arguments((*content.positional, *arguments.positional), named, arguments.is_spread)
            return self.call(content.function, whole, caller)
        if isinstance(content, Class):
            read = helpers.read(content.node.name, arguments, self.release)
            return read or (
                Value(Instance(content))
                if unknown_from(arguments.values) is UNKNOWN
                else unknown_from(arguments.values)
            )
        if isinstance(content, Probe):
            content.is_called = True
        if isinstance(content, Listing) or function.origin is Origin.VERSION:
            return function  # as `get_torch_version()` is, where only the name could be read
        return unknown_from(arguments.values)

    def _call_own(self, function: Function, arguments: Arguments, caller: Scope) -> Value:
        if not caller.depth:
            self._calls = 0
        self._calls += 1
        found = unknown_from(arguments.values)
        if caller.depth < _MAX_DEPTH and self._calls < _MAX_CALLS:
            scope = self._computed(function, arguments, caller.depth)
            if scope.refusal:
                raise Refusal(scope.refusal)
            caller.unread += scope.may_refuse_unread
            found = self._result(scope)
        if found.is_known or found.origin is Origin.DECIDED or isinstance(function.node, ast.Lambda):
            return found
        read = helpers.read(function.node.name, arguments, self.release)
        return read if read and read.is_known else found

    def _computed(self, function: Function, arguments: Arguments, depth: int) -> Scope:
        key = function, arguments.key
        earlier = self._calls_made.get(key)
        if earlier and earlier.depth <= depth + 1:
            return earlier
        scope = Scope(function.scope.syntax, function.node, function.scope, computes=True, depth=depth + 1)
        self._run(scope, arguments)
        self._calls_made[key] = scope
        return scope

    def _result(self, scope: Scope) -> Value:
        if not scope.returns or scope.syntax.yields(scope.node):
            return UNKNOWN
        is_decided, is_unread = bool(scope.decisions), bool(scope.unread)
        values = [cell.value for _, cell in scope.returns]
        found = reduce(lambda one, other: merged(one, other, is_unread=is_unread), values)
        return found.at_least(Origin.DECIDED) if is_decided else found

    def _call_outside(self, name: str, arguments: Arguments, caller: Scope) -> Value:
        first, *rest = arguments.positional or (UNKNOWN,)
        if name in ("builtins.hasattr", "builtins.getattr") and rest:
            return self._by_name(first, rest, caller, only_asks=name == "builtins.hasattr")
        if name in _IMPORTS and isinstance(first.content, str) and not first.content.startswith("."):
            caller.optional_imports += self.outsiders.is_optional(first.content)
            is_own = self.project.modules_behind(first.content)
            return self.imported(first.content) if is_own else self.outsiders.module(first.content)
        if name == "builtins.super":
            return self._super(caller)
        if name == "functools.partial":
            return Value(Partial(first, tuple(rest), tuple(arguments.named.items())))
        if name in _PASS_THROUGH:
            is_decorating = name != "functools.wraps" and isinstance(first.content, Function | Partial | Probe)
            return first if is_decorating else Value(Outside("functools.cache"))
        listed = operations.items(rest[0] if rest else first)
        if listed is not None and name == "builtins.map" and len(rest) == 1:
            return Value([self.call(first, Arguments((item,)), caller) for item in listed])
        if listed is not None and name in ("builtins.all", "builtins.any"):
            return Evaluator(self, caller, State({})).combined(iter(listed), is_and=name == "builtins.all")
        return self.outsiders.call(name, arguments)

    def _by_name(self, receiver: Value, rest: Sequence[Value], caller: Scope, *, only_asks: bool) -> Value:
        """Returns the value of `hasattr` or of `getattr`."""
        name, default = rest[0].content, rest[1] if len(rest) > 1 else None
        content = receiver.content
        if isinstance(content, Outside) and self.outsiders.owner(content.name):
            if not isinstance(name, str):
                return UNKNOWN
            return (
                self.outsiders.has(content.name, name)
                if only_asks
                else self.outsiders.member_or(content.name, name, default)
            )
        if not isinstance(name, str):
            return unknown_from([receiver])
        if only_asks:
            is_lacking = not receiver.is_data and self.release.lacks_member(name)
            return Value(False, Origin.DECIDED) if is_lacking else UNKNOWN
        is_optional = default is not None and isinstance(content, Outside)
        return UNKNOWN if is_optional else self.attribute(receiver, name, caller)

    def _super(self, caller: Scope) -> Value:
        body = caller.outer
        if body and body.outer and isinstance(body.node, ast.ClassDef):
            return Value(Instance(Class(body.node, body.outer), is_super=True))
        return UNKNOWN


def _parameters(given: ast.arguments, arguments: Arguments, around: Evaluator) -> dict[str, Cell]:
    positional = [one.arg for one in (*given.posonlyargs, *given.args)]
    defaults = dict(zip(positional[::-1], given.defaults[::-1], strict=False))
    defaults |= {one.arg: default for one, default in zip(given.kwonlyargs, given.kw_defaults, strict=True) if default}
    values = {**arguments.named, **dict(zip(positional, arguments.positional, strict=False))}
    found = {}
    for name in (*positional, *(one.arg for one in given.kwonlyargs)):
        if name in values:
            found[name] = Cell.of(values[name])
        elif name not in defaults:
            found[name] = UNSET
        elif arguments.is_spread:
            found[name] = _if_chosen(around.later(defaults[name]))
        else:
            found[name] = around.later(defaults[name])
    if given.vararg:
        more = Value(arguments.positional[len(positional) :])
        found[given.vararg.arg] = UNSET if arguments.is_spread else Cell.of(more)
    if given.kwarg:
        others = Value({name: value for name, value in arguments.named.items() if name not in found})
        found[given.kwarg.arg] = UNSET if arguments.is_spread else Cell.of(others)
    return found


def _if_chosen(default: Cell) -> Cell:
    """Returns a parameter's default if the release chose it. Any other is an option."""
    return Cell(lambda: default.value if default.value.origin else UNKNOWN)
