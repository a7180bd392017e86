"""The way by which a user gets to a place on one release: through its branches, its callers and its importers."""

import ast
import importlib.util
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial

from compat.scan.flow import errors, operations, references, syntax
from compat.scan.flow.errors import NO_ERROR, Error, Refusal
from compat.scan.flow.evaluator import Evaluator
from compat.scan.flow.program import Program
from compat.scan.flow.project import Project, Weak
from compat.scan.flow.references import Reference
from compat.scan.flow.release import Release
from compat.scan.flow.state import Class, Function, Probe, Scope, State, Way
from compat.scan.flow.values import Arguments, Cell, Origin, Outside, Value, origin_of
from compat.scan.source.mentions import How, Point

_Path = Sequence[ast.AST]
_Found = Way | None
"""None stands for a way that only leads back to where the search has been."""


class Reach:
    def __init__(
        self, project: Project, release: Release, every: Callable[[], Iterable["Reach"]], *, is_sketch: bool = False
    ) -> None:
        """`every` gives one of these for each release."""
        self.project = project
        self._every = every
        self.named_at = cache(self._named_at)
        self.program = Program(project, release, is_sketch=is_sketch)
        self._settled: dict[object, Way] = {}
        self._searched: dict[object, _Found] = {}
        self._searching: set[object] = set()
        self._place = cache(self.program.place)

    def of_use(self, weak: Weak) -> Way:
        """Returns the way to a use on which it fails in front of the user."""
        if weak.how is How.UNBOUND and not self._is_unbound(weak.file, weak.site.point):
            return Way.CLOSED
        if weak.how is How.CHOSEN and not self._is_unfit(weak):
            return Way.CLOSED
        # A keyword may be put into a dict under one condition, and passed under another.
        written = self._place(weak.file, weak.site.point)
        if not written:
            return Way.CLOSED
        return max(written.visit.state.way, self._search(partial(self._to, weak.file, weak.site.start, weak.error)))

    def of_module(self, module: str, error: Error) -> Way:
        """Returns the way by which a module comes to be imported so that its failure gets to the user."""
        if not self.project.catalog.has_module(module):
            return Way.OPEN
        return self._search(partial(self._module, module, error))

    def _search(self, start: Callable[[], _Found]) -> Way:
        self._searched = {}
        found = start()
        if found is Way.CLOSED:
            self._settled |= {key: way for key, way in self._searched.items() if way is Way.CLOSED}
        return found or Way.OPEN

    def _once(self, key: object, search: Callable[[], _Found]) -> _Found:
        if key in self._settled:
            return self._settled[key]
        if key in self._searching:
            return None
        if key not in self._searched:
            self._searching.add(key)
            try:
                found = search()
            finally:
                self._searching.remove(key)
            if found is Way.OPEN:
                self._settled[key] = found
                self._searched = {}  # what was found while this was being searched may lead through it
                return found
            self._searched[key] = found
        return self._searched[key]

    def _is_unbound(self, file: str, point: Point) -> bool:
        place = self._place(file, point)
        if not place or not isinstance(place.path[-1], ast.Name):
            return False
        return not Evaluator(self.program, place.scope, place.visit.state).cell_of(place.path[-1].id)

    def _is_unfit(self, weak: Weak) -> bool:
        """Returns whether the release has left None in a variable, or a function that refuses the keyword."""
        place = self._place(weak.file, weak.site.start)
        if not place:
            return False
        at = Evaluator(self.program, place.scope, place.visit.state)
        spelt = [node for node in place.path if isinstance(node, ast.Name | ast.Attribute) and syntax.variable_of(node)]
        values = list(map(at.value_or_unknown, spelt))
        if not weak.arguments:
            return Value(None, Origin.DECIDED) in values
        chosen = values[0].content if values else None
        return isinstance(chosen, Outside) and self.program.release.refuses(chosen.name, weak.arguments)

    def _to(self, file: str, point: Point, error: Error) -> _Found:
        place = self._place(file, point)
        if not place or errors.is_forgiven(error, place.visit.catches):
            return Way.CLOSED
        return _each_of([lambda: place.visit.state.way, partial(self._into, place.scope, place.path, error)])

    def _into(self, scope: Scope, path: _Path, error: Error) -> _Found:
        """Returns the way into the scope that holds the last of these nodes."""
        node, outer = scope.node, scope.outer
        if not outer:
            return Way.CLOSED if scope.refusal else self._module(scope.syntax.module, error)
        if isinstance(node, ast.ClassDef):
            return self._to(scope.syntax.file, syntax.start_of(node), error)
        assert isinstance(node, syntax.Function)
        return _each_of([partial(self._standing, node, outer), partial(self._called, node, outer, path, error)])

    def _standing(self, node: syntax.Definition, outer: Scope) -> Way:
        """Returns the way to having a function or a class, which says nothing yet of whether it is called."""
        visit = outer.visits.get(node)
        if not visit:
            return Way.CLOSED

        def search() -> _Found:
            gates = [partial(self._gate, decorator, outer, visit.state) for decorator in node.decorator_list]
            return _each_of([lambda: visit.state.way, *gates, partial(self._around, node, outer)])

        return self._once(node, search) or Way.OPEN

    def _around(self, node: syntax.Definition, outer: Scope) -> _Found:
        """Returns the way to what a definition stands in."""
        file, module = outer.syntax.file, outer.syntax.module
        if not outer.outer:
            return Way.CLOSED if outer.refusal else self._module(module, self.program.failure(module) or NO_ERROR)
        if not isinstance(outer.node, ast.ClassDef):
            return self._to(file, syntax.start_of(node), NO_ERROR)
        owner, around = outer.node, outer.outer
        used = partial(self._called, owner, around, (), NO_ERROR)
        return _each_of([partial(self._standing, owner, around), used, partial(self._constructed, node, outer)])

    def _constructed(self, method: syntax.Definition, body: Scope) -> Way:
        """Returns the way past a class's constructors, for a method that needs an instance."""
        first = [one.arg for one in method.args.args[:1]] if isinstance(method, syntax.Function) else []
        if first != ["self"] or not isinstance(body.node, ast.ClassDef) or not body.outer:
            return Way.OPEN
        constructors = self.program.members.constructors(Class(body.node, body.outer))
        if any(run.node is method for run in constructors):
            return Way.OPEN
        return max(map(self._past, constructors), default=Way.OPEN)

    def _past(self, run: Scope) -> Way:
        if run.refusal:
            return Way.CLOSED
        assert isinstance(run.node, syntax.Function)
        assert run.outer
        gates = [self._gate(one, run.outer, State(run.outer.variables)) for one in run.node.decorator_list]
        return max([Way.TRUSTED if run.may_refuse_unread else Way.OPEN, *gates])

    def _gate(self, decorator: ast.expr, outer: Scope, state: State) -> Way:
        """Returns whether a decorator lets the release through to what it decorates."""
        scope = Scope(outer.syntax, decorator, outer)
        at, probe = Evaluator(self.program, scope, State(state.variables)), Probe()
        try:
            value = at.value(decorator)
            if value.origin and (value.is_data or value.is_unread):  # another package's, read from its arguments
                return _of_foreign_gate(value)
            wrapped = self.program.call(value, Arguments((Value(probe),)), scope)
            if wrapped.content is probe:
                return Way.OPEN
            is_replaced = wrapped.origin is Origin.DECIDED and isinstance(wrapped.content, Function)
            is_refused = self.program.call(wrapped, Arguments(is_spread=True), scope) == Value(None, Origin.DECIDED)
        except Refusal:
            return Way.CLOSED
        if (is_replaced or is_refused) and not probe.is_called:
            return Way.CLOSED
        return Way.TRUSTED if scope.unread else Way.OPEN

    def _called(self, node: syntax.Definition, outer: Scope, path: _Path, error: Error) -> _Found:
        """Returns the way through the callers of a function, or the users of a class, to the last of these nodes."""

        def search() -> _Found:
            found = references.to(self.program, node, outer)
            if found is None:
                return Way.OPEN
            return _any_of(partial(self._through, one, node, outer, path, error) for one in found)

        # A caller's arguments may close the way to one place in the function, and not to another.
        return self._once((node, error, *path[-1:]), search)

    def _through(
        self, reference: Reference, node: syntax.Definition, outer: Scope, path: _Path, error: Error
    ) -> _Found:
        if reference.subclass:
            place = self._place(reference.file, syntax.start_of(reference.subclass))
            if not place:
                return Way.CLOSED
            standing = partial(self._standing, reference.subclass, place.scope)
            return _each_of([standing, partial(self._called, reference.subclass, place.scope, (), NO_ERROR)])
        onward = error if reference.call else NO_ERROR
        given = partial(self._with_arguments, reference, node, outer, path)
        return _each_of([partial(self._to, reference.file, reference.point, onward), given])

    def _with_arguments(self, reference: Reference, node: syntax.Definition, outer: Scope, path: _Path) -> Way:
        """Returns the way to a place in a function, for a call that hands it what the release has chosen."""
        place = self._place(reference.file, reference.point)
        if not (place and reference.call and path and isinstance(node, syntax.Function)):
            return Way.OPEN
        try:
            arguments = Evaluator(self.program, place.scope, place.visit.state).arguments(reference.call)
        except Refusal:
            return Way.CLOSED
        if not origin_of(arguments.values):
            return Way.OPEN
        visit = self.program.visit(self.program.given(node, outer, arguments), path)
        return visit.state.way if visit else Way.CLOSED

    def _module(self, module: str, error: Error) -> _Found:
        return self._once((module, error), partial(self._imported, module, error))

    def _imported(self, module: str, error: Error) -> _Found:
        project = self.project
        if project.catalog.is_core(module):
            return Way.OPEN
        sites = project.catalog.imported_at(module)
        ways: list[Callable[[], _Found]] = [partial(self._to_import, *site, error) for site in sites]
        ways = ways or list(self._by_name(module, error))
        if not ways and self.program.release.rules_out_extra(module.rpartition(".")[2]):
            return Way.CLOSED
        if not ways:
            return self._of_parent(module, error)
        return _each_of([partial(_any_of, ways), partial(self._of_parent, module, NO_ERROR)])

    def _to_import(self, file: str, point: Point, error: Error) -> _Found:
        place = self._place(file, point)
        # A module that refuses the release only after an import does not guard that import.
        if place and not place.scope.outer and place.scope.refusal:
            return Way.CLOSED if errors.is_forgiven(error, place.visit.catches) else place.visit.state.way
        return self._to(file, point, error)

    def _by_name(self, module: str, error: Error) -> Iterator[Callable[[], _Found]]:
        """Yields the way through each call of `import_module` that takes the module on some release."""
        for file, point in self.project.imports_by_name(module):
            here = self.named_at(file, point)
            if any(name.content == module for name in here):
                yield partial(self._to, file, point, error)
            elif origin_of(here) and any(self._is_named_on(other, file, point, module) for other in self._every()):
                yield lambda: Way.CLOSED

    @staticmethod
    def _is_named_on(other: "Reach", file: str, point: Point, module: str) -> bool:
        return any(name.content == module for name in other.named_at(file, point))

    def _named_at(self, file: str, point: Point) -> list[Value]:
        """Returns the modules that a call of `import_module` takes, or None for them if the release avoids it."""
        place = self._place(file, point)
        if not place:
            return [Value(None, Origin.DECIDED)]
        call = place.path[-2]
        if not isinstance(call, ast.Call):
            return []
        turns = [Evaluator(self.program, place.scope, place.visit.state)]
        for loop in [node for node in place.path if isinstance(node, ast.For)][-1:]:
            items = operations.items(turns[0].value_or_unknown(loop.iter)) or ()
            turns += [turns[0].at(turns[0].bound(loop.target, Cell.of(item))) for item in items]
        given = [*call.args, *(keyword.value for keyword in call.keywords), ast.Constant(None)][:2]
        return [operations.apply(_resolved, Arguments(tuple(map(at.value_or_unknown, given)))) for at in turns]

    def _of_parent(self, module: str, error: Error) -> Way:
        """Returns the way to the package that a module is in."""
        parents = self.project.catalog.modules_behind(module)[:-1]
        if not parents or self.project.catalog.is_core(parents[-1]):
            return Way.OPEN
        if self.program.module(self.project.catalog.file_of(parents[-1])).refusal:
            return Way.CLOSED
        return self._module(parents[-1], error) or Way.OPEN


def _resolved(name: str, package: str | None) -> str:
    try:
        return importlib.util.resolve_name(name, package)
    except ImportError as error:
        raise ValueError(name) from error


def _of_foreign_gate(value: Value) -> Way:
    if value.is_unread:
        return Way.TRUSTED
    return Way.OPEN if value.truth else Way.CLOSED


def _each_of(steps: Iterable[Callable[[], _Found]]) -> _Found:
    """Returns the way that takes all these steps."""
    found: list[_Found] = []
    for step in steps:
        found.append(step())
        if found[-1] is Way.CLOSED:
            return Way.CLOSED
    return None if None in found else max(way for way in found if way is not None)


def _any_of(ways: Iterable[Callable[[], _Found]]) -> _Found:
    """Returns the best of these ways."""
    found = []
    for search in ways:
        way = search()
        if way is Way.OPEN:
            return way
        if way is not None:
            found.append(way)
    return min(found, default=None)
