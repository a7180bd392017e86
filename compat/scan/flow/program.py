"""A project's modules, functions and classes, as they are on one release."""

import ast
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import pairwise

from compat.history.api.signatures import decorators_of
from compat.scan.flow import operations, syntax
from compat.scan.flow.calls import Calls
from compat.scan.flow.errors import NO_MODULE, Error, Refusal, is_forgiven
from compat.scan.flow.evaluator import Evaluator
from compat.scan.flow.members import Members
from compat.scan.flow.outside import Distribution, Listing, Outsiders
from compat.scan.flow.project import Project
from compat.scan.flow.release import Release
from compat.scan.flow.runner import Runner
from compat.scan.flow.state import UNSET, Class, Instance, Module, Place, Scope, State, Variables, Visit, Way
from compat.scan.flow.values import UNKNOWN, Arguments, Cell, Outside, Value, as_option
from compat.scan.source.mentions import Point


class Program:
    def __init__(self, project: Project, release: Release, *, is_sketch: bool) -> None:
        """A sketch takes the tests and calls that ignore another release as unknown, without working them out."""
        self.project = project
        self.release = release
        self._plain = project.plain if is_sketch else set()
        self.outsiders = Outsiders(release)
        self._scopes: dict[tuple[ast.AST, Scope | None], Scope] = {}
        self._failures: dict[str, Error | None] = {}
        self._seeking: set[tuple[str, str]] = set()
        self._needs_ruled_out = cache(self._any_ruled_out)
        self.members = Members(self)
        self._calls = Calls(self)

    def module(self, file: str) -> Scope:
        parsed = self.project.syntax(file)
        if (parsed.tree, None) not in self._scopes:
            scope = self._scopes[parsed.tree, None] = Scope(parsed, parsed.tree, None, is_general=True)
            Runner(self, scope).run(parsed.tree.body, State({}))
            set_later = {
                name: self._set_later(scope, name) for name in parsed.global_setters if name in scope.variables
            }
            scope.variables = {**scope.variables, **set_later}
        return self._scopes[parsed.tree, None]

    def _set_later(self, module: Scope, name: str) -> Cell:
        """Returns a global that one function sets from the release, as that leaves it. Any other stays as it is."""
        initial, setters = module.variables[name], module.syntax.global_setters[name]

        def compute() -> Value:
            if initial.value.content is not None and not self.release.guesses:
                return UNKNOWN
            if len(setters) > 1:
                return initial.value
            later = self.inside(setters[0], module).variables.get(name, UNSET).value
            return later if later.origin else initial.value

        return Cell(compute, initial=initial)

    def inside(self, node: syntax.Definition, outer: Scope) -> Scope:
        """Returns the run through a class, or through a function whose arguments may be any."""
        if (node, outer) not in self._scopes:
            scope = self._scopes[node, outer] = Scope(outer.syntax, node, outer, is_general=outer.is_general)
            self.run(scope, Arguments(self._receiver(node, outer), is_spread=True))
        return self._scopes[node, outer]

    def given(self, node: syntax.Function, outer: Scope, arguments: Arguments) -> Scope:
        """Returns the run through a function for one of its calls."""
        scope = Scope(outer.syntax, node, outer)
        self.run(scope, arguments.after(*self._receiver(node, outer)))
        return scope

    def _receiver(self, node: syntax.Definition, outer: Scope) -> tuple[Value, ...]:
        decorators = decorators_of(node)
        if not isinstance(outer.node, ast.ClassDef) or not outer.outer or "staticmethod" in decorators:
            return ()
        owner = Class(outer.node, outer.outer)
        return (Value(owner if "classmethod" in decorators else Instance(owner)),)

    def run(self, scope: Scope, arguments: Arguments, attributes: Variables | None = None) -> None:
        """`attributes` are those that the receiver of a method is known to have, as `self.name`."""
        node = scope.node
        if isinstance(node, ast.ClassDef):
            Runner(self, scope).run(node.body, State({}))
        elif isinstance(node, syntax.Function | ast.Lambda) and scope.outer:
            body = node.body if isinstance(node.body, list) else [ast.Return(node.body)]
            around = Evaluator(self, scope.outer, State(scope.outer.variables))
            Runner(self, scope).run(body, State({**(attributes or {}), **_parameters(node.args, arguments, around)}))

    def is_plain(self, node: ast.AST, scope: Scope) -> bool:
        return scope.is_general and node in self._plain

    def note_plain(self, node: ast.AST, scope: Scope) -> None:
        if scope.is_general:
            self._plain.add(node)
            self.project.plain.add(node)

    def place(self, file: str, point: Point) -> Place | None:
        """Returns None if the branches of the function or module around the point keep the release from it."""
        scope = self.module(file)
        path = scope.syntax.path_to(point)
        for node, inner in pairwise(path):
            if isinstance(node, syntax.Definition) and inner in node.body:
                if node not in scope.visits:
                    return None
                scope = self.inside(node, scope)
        visit = self.visit(scope, path)
        return Place(scope, path, visit) if visit else None

    def visit(self, scope: Scope, path: Sequence[ast.AST]) -> Visit | None:
        """Returns how a run comes to the last of these nodes, which hold one another, or None if it does not."""
        at = max(index for index, node in enumerate(path) if isinstance(node, ast.stmt))
        found = scope.visits.get(path[at])
        if not found:
            return None
        state = self._descend(scope, found.state, path[at:])
        return Visit(state, found.catches) if state else None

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
            if weak.is_direct and weak.fails_on(self.release.number):
                path = scope.syntax.path_to(weak.site.start)
                path = path[path.index(statement) :]
                is_deferred = weak.in_function and isinstance(statement, syntax.Definition)
                if not is_deferred and self._descend(scope, state, path):
                    yield weak.error

    def require(self, name: str) -> None:
        """Raises Refusal if importing a name needs a package that the release rules out."""
        own = self.project.catalog.modules_behind(name)
        if self._needs_ruled_out(own[-1]) if own else self.release.rules_out(name.partition(".")[0]):
            raise Refusal(NO_MODULE)

    def _any_ruled_out(self, module: str) -> bool:
        return any(map(self.release.rules_out, self.project.catalog.packages_behind(module)))

    def failure(self, module: str) -> Error | None:
        """Returns the error with which importing one of the project's modules fails on this release."""
        if module not in self._failures:
            self._failures[module] = None  # for modules that import one another
            self._failures[module] = self._failure(module)
        return self._failures[module]

    def _failure(self, module: str) -> Error | None:
        for weak in self.project.weak_at_import(module):
            if weak.is_direct and weak.fails_on(self.release.number):
                visit = self._at_module_level(weak.file, weak.site.start)
                if visit and visit.state.way is Way.OPEN and not is_forgiven(weak.error, visit.catches):
                    return weak.error
        return self.module(self.project.catalog.file_of(module)).refusal

    def _at_module_level(self, file: str, point: Point) -> Visit | None:
        scope = self.module(file)
        path = scope.syntax.path_to(point)
        return self.visit(scope, path) if len(path) > 1 else None

    def imported(self, module: str, name: str | None = None) -> Value:
        if self.project.catalog.is_importable(module):
            return self._global(module, name) if name else Value(Module(module))
        if self.project.catalog.modules_behind(module):  # a native module, or one that the build writes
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
        catalog, child = self.project.catalog, f"{module}.{name}"
        alias = catalog.alias(module, name) if catalog.has_module(module) else ""
        if catalog.is_importable(child) and alias in ("", child):
            return Value(Module(child))
        if not catalog.has_module(module):
            return UNKNOWN
        if alias and alias != child and catalog.always_imports(module, alias):
            source, _, last = alias.rpartition(".")  # which spares reading a file that only passes it on
            if source != module:
                return self.imported(source, last) if source else self.imported(last)
        scope = self.module(self.project.catalog.file_of(module))
        if name in scope.variables:
            return as_option(scope.variables[name].value)
        return self.starred(scope, name) or UNKNOWN

    def starred(self, scope: Scope, name: str) -> Value | None:
        while scope.outer:
            scope = scope.outer
        for module in reversed(scope.stars):
            if self.project.catalog.has_module(module) and self.project.catalog.may_define(module, name):
                return self._global(module, name)
        return None

    def attribute(self, value: Value, name: str, caller: Scope) -> Value:
        content = value.content
        if isinstance(content, Outside):
            return self.outsiders.attribute(content.name, name)
        if isinstance(content, Module):
            return self._global(content.name, name)
        if isinstance(content, Instance | Class):
            return self.members.of(content, name, caller)
        if isinstance(content, Listing):
            return value
        if isinstance(content, Distribution):
            return operations.lenient(content.version) if name in ("version", "parsed_version") else UNKNOWN
        return operations.attribute(value, name)

    def untyped(self, variable: str, name: str, caller: Scope) -> Value:
        """Returns an attribute of a parameter with no annotation, if the release has a say in it on its namesake."""
        namesake = self.project.catalog.namesake(variable, name)
        own = self._global(*namesake).content if namesake else None
        if not isinstance(own, Class):
            return UNKNOWN
        found = self.members.of(Instance(own), name, caller)
        return found if found.origin else UNKNOWN

    def call(self, function: Value, arguments: Arguments, caller: Scope) -> Value:
        return self._calls.call(function, arguments, caller)


def _parameters(given: ast.arguments, arguments: Arguments, around: Evaluator) -> dict[str, Cell]:
    positional = [one.arg for one in (*given.posonlyargs, *given.args)]
    defaults = dict(zip(positional[::-1], given.defaults[::-1], strict=False))
    defaults |= {one.arg: default for one, default in zip(given.kwonlyargs, given.kw_defaults, strict=True) if default}
    values = {**arguments.named, **dict(zip(positional, arguments.positional, strict=False))}
    annotations = {one.arg: one.annotation for one in (*given.posonlyargs, *given.args, *given.kwonlyargs)}
    found = {}
    for name in annotations:
        if name in values:
            found[name] = Cell.of(values[name])
        elif name not in defaults:
            found[name] = _of_class(around.later(annotations[name])) if arguments.is_spread else UNSET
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


def _of_class(annotation: Cell) -> Cell:
    """Returns a parameter with this annotation, if that is one of the project's classes."""

    def compute() -> Value:
        named = annotation.value.content
        return Value(Instance(named)) if isinstance(named, Class) else UNKNOWN

    return Cell(compute)


def _if_chosen(default: Cell) -> Cell:
    """Returns a parameter's default if the release chose it. Any other is an option."""
    return Cell(lambda: default.value if default.value.origin else UNKNOWN)
