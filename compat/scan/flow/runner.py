"""Goes through the statements of one scope on one release, and notes how it comes to each."""

import ast
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol

from compat.history.api.definitions import absolute
from compat.scan.flow import errors, helpers, operations
from compat.scan.flow.errors import Catch, Error, Refusal
from compat.scan.flow.evaluator import Definitions, Evaluator
from compat.scan.flow.project import Project
from compat.scan.flow.state import UNSET, Class, Function, Place, Scope, State, Visit, Way, chosen_by_release, joined
from compat.scan.flow.syntax import Definition, changed_in_place, handlers_of, steps_of, variable_of
from compat.scan.flow.values import NONE, Arguments, Cell, Origin, Outside, Unknown, Value, decided
from compat.scan.source.mentions import Point

_Handler = tuple[Catch, Sequence[ast.stmt]]
_MAX_EFFECT_DEPTH = 3
_MAX_TURNS = 16
_ADDS = (".append", ".add")
_ASSERTS = ("torch._assert", "torch._check")
_OF_A_MISSING_NAME = {"AttributeError", "TypeError", "ImportError", "ModuleNotFoundError"}
_SOMETHING = Cell.of(Value(Unknown(truth=True), Origin.PLAIN))
_COMPOUND = {ast.If, ast.For, ast.AsyncFor, ast.While, ast.With, ast.AsyncWith, ast.Match, ast.Try}
_MAY_BRANCH = {*_COMPOUND, ast.Assert, ast.Expr}


class World(Definitions, Protocol):
    project: Project

    def place(self, file: str, point: Point) -> Place | None: ...

    def inside(self, node: Definition, outer: Scope) -> Scope: ...

    def run(self, scope: Scope, arguments: Arguments) -> None: ...

    def imported(self, module: str, name: str | None = None) -> Value: ...

    def require(self, name: str) -> None: ...

    def failure(self, module: str) -> Error | None: ...

    def lacking_in(self, scope: Scope, statement: ast.stmt, state: State) -> Iterator[Error]: ...


class Runner:
    def __init__(self, world: World, scope: Scope) -> None:
        self.world = world
        self.scope = scope
        self._catches: tuple[Catch, ...] = ()
        self._raised: list[tuple[Error, State]] = []
        self._breaks: list[State] = []
        self._continues: list[State] = []
        self._steps = steps_of(scope.node, scope.outer.node) if scope.outer and scope.is_general else {}
        is_core = isinstance(scope.node, ast.Module) and world.project.catalog.is_core(scope.syntax.module)
        self._may_refuse = not is_core
        """A package that raises when it is imported guards nothing. It has a higher floor than it declares."""

    def run(self, body: Sequence[ast.stmt], state: State) -> None:
        scope = self.scope
        if end := self._block(body, state):
            scope.returns.append((end, Cell.of(NONE)))
        if out := joined([state for state, _ in scope.returns]):
            scope.variables = out.variables
            scope.may_refuse_unread = out.way is Way.TRUSTED and bool(self._raised)
        elif self._raised and scope.decisions:
            scope.refusal = self._raised[-1][0]

    def _at(self, state: State) -> Evaluator:
        return Evaluator(self.world, self.scope, state)

    def _block(self, body: Sequence[ast.stmt], state: State | None) -> State | None:
        for statement in body:
            if not state:
                break
            self.scope.variables = state.variables
            self.scope.visits[statement] = Visit(state, self._catches)
            state = self._statement(statement, state)
        return state

    def _statement(self, node: ast.stmt, state: State) -> State | None:
        decisions = self.scope.decisions
        after = self._step(node, state)
        if after and node in self._steps:
            after = self._after_method(self._steps[node], after)
        if after and self.scope.decisions > decisions and type(node) in _MAY_BRANCH:
            return chosen_by_release(after, state, self.scope.syntax.stored(node))
        return after

    def _after_method(self, method: Definition, state: State) -> State:
        """Returns the state with the attributes that the release has had a say in there, as by refusing a value."""
        assert self.scope.outer
        if not self.world.project.catalog.is_defined_once(method.name):  # a subclass may leave the check out
            return state
        for name, cell in self.world.inside(method, self.scope.outer).variables.items():
            if name.startswith("self."):
                state = state.with_variable(name, _if_swayed(cell, state.variables.get(name, UNSET)))
        return state

    def _step(self, node: ast.stmt, state: State) -> State | None:
        handler = _HANDLERS.get(type(node))
        if type(node) in _COMPOUND and handler:
            return handler(self, node, state)
        for error in self.world.lacking_in(self.scope, node, state) if self._catches else ():
            if errors.is_forgiven(error, self._catches):
                self.scope.decisions += 1
                return self._raise(error, state)
        try:
            return handler(self, node, state) if handler else state
        except Refusal as refusal:
            self.scope.decisions += 1
            return self._raise(refusal.error, state.forgetting(self._bound_anyway(node)))

    def _bound_anyway(self, node: ast.stmt) -> frozenset[str]:
        return frozenset() if self._may_refuse or self._catches else self.scope.syntax.stored(node)

    def _raise(self, error: Error, state: State) -> State | None:
        if not self._may_refuse and not errors.is_forgiven(error, self._catches):
            return state
        self._raised.append((error, state))
        return None

    def _Raise(self, node: ast.Raise, state: State) -> State | None:
        return self._raise(errors.raised_by(node), state)

    def _Assert(self, node: ast.Assert, state: State) -> State | None:
        true, false = self._at(state).branches(node.test)
        return joined([true, false and self._raise(errors.named("AssertionError"), false)])

    def _Return(self, node: ast.Return, state: State) -> None:
        self.scope.returns.append((state, self._cell(node.value, state)))

    def _Break(self, node: ast.Break, state: State) -> None:
        self._breaks.append(state)

    def _Continue(self, node: ast.Continue, state: State) -> None:
        self._continues.append(state)

    def _Expr(self, node: ast.Expr, state: State) -> State | None:
        called = variable_of(getattr(node.value, "func", node))
        if isinstance(node.value, ast.Call) and (name := changed_in_place(node)):
            return self._changed(name, node.value, state)
        if isinstance(node.value, ast.Call) and node.value.args and called.endswith(_ASSERTS):
            return self._Assert(ast.Assert(node.value.args[0]), state)
        if errors.ends_in_error(node):
            return self._raise(errors.named("SystemExit"), state)
        if not isinstance(node.value, ast.Call) or not self._minds_errors(node.value):
            return state
        is_trusted = self._may_refuse_unread(node.value, self._at(state))
        if is_trusted:
            return state.trusted()
        if not self._catches:  # where a call may be an import, which its handler has to hear of
            self.world.note_plain(node.value, self.scope)
        return state

    def _changed(self, name: str, call: ast.Call, state: State) -> State:
        """Returns the state after a method has changed a variable in place."""
        method = variable_of(call.func)
        if not method.endswith(_ADDS):
            return state.forgetting([name])
        if not self.scope.computes or not method.endswith(".append") or len(call.args) != 1:
            return state.with_variable(name, _SOMETHING)
        before, item = state.variables.get(name, UNSET), self._at(state).later(call.args[0])

        def compute() -> Value:
            listed = before.value
            is_known = type(listed.content) is list
            return Value([*listed.content, item.value], listed.origin) if is_known else _SOMETHING.value

        return state.with_variable(name, Cell(compute))

    def _minds_errors(self, call: ast.Call) -> bool:
        """Returns whether it is worth finding out if the release makes a call raise."""
        is_near = self.scope.depth < _MAX_EFFECT_DEPTH
        return is_near and bool(self._may_refuse or self._catches) and not self.world.is_plain(call, self.scope)

    def _may_refuse_unread(self, call: ast.Call, at: Evaluator) -> bool:
        """Makes a call for its effect. Raises Refusal if the release makes it raise."""
        function = at.value(call.func)
        name = variable_of(call.func).rpartition(".")[2]
        is_foreign = isinstance(function.content, Outside)
        if not function.is_known or (is_foreign and not helpers.insists(name) and "import" not in name):
            return False
        arguments = at.arguments(call)
        unread = self.scope.unread
        found = self.world.call(function, arguments, self.scope)
        if is_foreign and found == decided(False):
            raise Refusal(errors.NO_MODULE)
        return found.is_unread if is_foreign else self.scope.unread > unread

    def _cell(self, node: ast.expr | None, state: State) -> Cell:
        """Returns the value of an expression. It is worked out at once if it may well raise on some release."""
        if isinstance(node, ast.Call) and (self._catches or _may_import(node)) and self._minds_errors(node):
            return Cell.of(self._at(state).value(node))
        return self._at(state).later(node)

    def _Assign(self, node: ast.Assign, state: State) -> State:
        cell = self._cell(node.value, state)
        for target in node.targets:
            state = self._at(state).bound(target, cell)
        return state

    def _AnnAssign(self, node: ast.AnnAssign, state: State) -> State:
        return self._at(state).bound(node.target, self._cell(node.value, state)) if node.value else state

    def _AugAssign(self, node: ast.AugAssign, state: State) -> State:
        at = self._at(state)
        return at.bound(node.target, at.later(ast.BinOp(node.target, node.op, node.value)))

    def _Global(self, node: ast.Global, state: State) -> State:
        """A helper that keeps its answer in a global is worked out as on its first call."""
        for name in node.names if self.scope.computes else ():
            state = state.with_variable(name, (self._at(state).cell_of(name) or UNSET).initial)
        return state

    def _FunctionDef(self, node: Definition, state: State) -> State:
        def define() -> Value:
            self.scope.syntax.complete(node)
            return Value(Class(node, self.scope) if isinstance(node, ast.ClassDef) else Function(node, self.scope))

        return state.with_variable(node.name, Cell(define))

    _AsyncFunctionDef = _ClassDef = _FunctionDef

    def _Import(self, node: ast.Import, state: State) -> State:
        for alias in node.names:
            self._load(alias.name)
            module = alias.name if alias.asname else alias.name.partition(".")[0]
            state = state.with_variable(alias.asname or module, self._from(module, None))
        return state

    def _ImportFrom(self, node: ast.ImportFrom, state: State) -> State:
        module = absolute(node, self.scope.syntax.package)
        variables = dict(state.variables)
        for alias in node.names:
            self._load(f"{module}.{alias.name}")
            if alias.name == "*":
                self.scope.stars.append(module)
            else:
                variables[alias.asname or alias.name] = self._from(module, alias.name)
        return State(variables, state.way)

    def _from(self, module: str, name: str | None) -> Cell:
        return Cell(lambda: self.world.imported(module, name))

    def _load(self, name: str) -> None:
        project = self.world.project
        own = project.catalog.modules_behind(name)
        if self._may_refuse or self._catches:
            self.world.require(name)
        if not own:
            self.scope.optional_imports += self.world.outsiders.is_optional(name)
        elif self._catches:
            if error := self.world.failure(own[-1]):
                raise Refusal(error)
            self.scope.optional_imports += not project.is_weak_at_import(own[-1])

    def _If(self, node: ast.If, state: State) -> State | None:
        unread = self.scope.unread
        true, false = self._at(state).branches(node.test)
        is_unread = self.scope.unread > unread
        ends = [self._block(node.body, true), self._block(node.orelse, false)]
        after = joined(ends, is_unread=is_unread)
        if after and is_unread and all(ends):  # what follows both branches of a version test does not lie behind it
            return State(after.variables, state.way)
        return after

    def _Match(self, node: ast.Match, state: State) -> State | None:
        ends = []
        rest: State | None = state
        for case in node.cases:
            if rest:
                named = (getattr(one, "name", None) for one in ast.walk(case.pattern))
                inside = rest.forgetting(filter(None, named))
                true, rest = self._at(inside).branches(_as_test(node.subject, case))
                ends.append(self._block(case.body, true))
        return joined([*ends, rest])

    def _For(self, node: ast.For | ast.AsyncFor, state: State) -> State | None:
        listed = operations.items(self._at(state).value_or_unknown(node.iter)) if self.scope.computes else None
        outer, self._breaks = self._breaks, []
        end: State | None = state
        if listed is not None and len(listed) <= _MAX_TURNS:
            for item in listed:
                end = end and self._turn(node.body, self._at(end).bound(node.target, Cell.of(item)))
        else:
            unsure = state.forgetting(self.scope.syntax.stored(node))
            end = joined([state, self._turn(node.body, self._at(unsure).looping(node.iter, node.target))])
        breaks, self._breaks = self._breaks, outer
        return joined([self._block(node.orelse, end), *breaks])

    _AsyncFor = _For

    def _While(self, node: ast.While, state: State) -> State | None:
        outer, self._breaks = self._breaks, []
        true, false = self._at(state).branches(node.test) if self.scope.computes else (state, state)
        for _ in range(_MAX_TURNS):
            if true and not false:
                end = self._turn(node.body, true)
                true, false = self._at(end).branches(node.test) if end else (None, None)
        if true:
            true, false = self._at(true.forgetting(self.scope.syntax.stored(node))).branches(node.test)
            self._turn(node.body, true)
        breaks, self._breaks = self._breaks, outer
        return joined([self._block(node.orelse, false), *breaks])

    def _turn(self, body: Sequence[ast.stmt], state: State | None) -> State | None:
        outer, self._continues = self._continues, []
        end = self._block(body, state)
        continues, self._continues = self._continues, outer
        return joined([end, *continues])

    def _With(self, node: ast.With | ast.AsyncWith, state: State) -> State | None:
        for item in node.items:
            try:
                state = self._Expr(ast.Expr(item.context_expr), state) or state
            except Refusal as refusal:
                self.scope.decisions += 1
                return self._raise(refusal.error, state)
            if item.optional_vars:
                state = self._at(state).bound(item.optional_vars, UNSET)
        catches = filter(None, (errors.of_manager(item.context_expr) for item in node.items))
        return self._attempt(node.body, [(catch, []) for catch in catches], [], state)

    _AsyncWith = _With

    def _Try(self, node: ast.Try | Any, state: State) -> State | None:
        spellings = self.world.project.spellings
        handlers = [(errors.of_handler(one, spellings, may_refuse=self._may_refuse), one.body) for one in node.handlers]
        named = [handler.name for handler in node.handlers if handler.name]
        for name in named:
            state = state.with_variable(name, _SOMETHING)
        after = self._attempt(node.body, handlers, node.orelse, state)
        if after:
            return self._block(node.finalbody, after)
        self._block(node.finalbody, state.forgetting(self.scope.syntax.stored(node)))
        return None

    _TryStar = _Try

    def _attempt(
        self, body: Sequence[ast.stmt], handlers: Sequence[_Handler], orelse: Sequence[ast.stmt], state: State
    ) -> State | None:
        if not handlers:
            return self._block(body, state)
        scope, outer = self.scope, (self._catches, self._raised)
        self._catches, self._raised = (*(catch for catch, _ in handlers), *self._catches), []
        optional_imports = scope.optional_imports
        end = self._block(body, state)
        raised, (self._catches, self._raised) = self._raised, outer
        if scope.optional_imports > optional_imports:
            raised.append((errors.NO_MODULE, state))
        ends, fallbacks = [self._block(orelse, end)], []
        for catch, block in handlers:
            taken = [one for error, one in raised if catch.takes(error)]
            raised = [(error, one) for error, one in raised if not catch.takes(error)]
            if taken:
                ends.append(self._block(block, joined(taken)))
            elif not self.world.outsiders.release.guesses and self._may_fail(body):
                unsure = state.forgetting(name for one in body for name in scope.syntax.stored(one))
                ends.append(self._block(block, unsure))
            else:
                fallbacks.append(self._in_case(catch, block, body, state))
        self._raised += raised
        return joined(ends) or joined(fallbacks)

    def _may_fail(self, body: Sequence[ast.stmt]) -> bool:
        """Returns whether a block that has been run does anything of which the outcome is not known."""
        if any(self.world.project.weak_in(self.scope.syntax.file, body)):
            return False
        for statement in body:
            visit = self.scope.visits.get(statement)
            if not visit:
                continue
            if isinstance(statement, ast.Assign | ast.Return) and statement.value:
                if not self._at(visit.state).value_or_unknown(statement.value).is_known:
                    return True
            elif not isinstance(statement, ast.Import | ast.ImportFrom) or self._imports_a_part(statement):
                return True
        return False

    def _imports_a_part(self, node: ast.Import | ast.ImportFrom) -> bool:
        """Returns whether it imports something from inside the framework."""
        start = f"{node.module}." if isinstance(node, ast.ImportFrom) and not node.level else ""
        names = [start + alias.name for alias in node.names if "version" not in alias.name]
        return any("." in name and self.world.outsiders.owner(name) for name in names)

    def _in_case(self, catch: Catch, block: Sequence[ast.stmt], body: Sequence[ast.stmt], state: State) -> State | None:
        """Visits a handler that nothing is known to lead to. What it sets only counts if no other path goes on."""
        scope = self.scope
        is_for_imports = catch.classes <= errors.NO_MODULE - errors.named("Exception")
        only_imports = all(isinstance(one, ast.Import | ast.ImportFrom | ast.Assign) for one in body)
        if self.world.project.is_weak_within(scope.syntax.file, body, catch) or (is_for_imports and only_imports):
            scope.decisions += self._names_framework(body, state)
            return None
        if scope.computes:
            return None
        if catch.classes <= _OF_A_MISSING_NAME and self._names_framework(body, state):
            state = state.trusted()
        return self._block(block, state.forgetting(name for one in body for name in scope.syntax.stored(one)))

    def _names_framework(self, body: Sequence[ast.stmt], state: State) -> bool:
        at = self._at(state)
        for node in (node for statement in body for node in ast.walk(statement)):
            name = getattr(node, "module", None) or getattr(node, "name", None)
            if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
                name = getattr(at.value_or_unknown(node.value).content, "name", None)
            if name and self.world.outsiders.owner(name):
                return True
        return False


_HANDLERS: dict[type, Callable[[Runner, Any, State], State | None]] = handlers_of(Runner, ast.stmt)


def _if_swayed(cell: Cell, otherwise: Cell) -> Cell:
    return Cell(lambda: cell.value if cell.value.origin else otherwise.value)


def _may_import(call: ast.Call) -> bool:
    """Returns whether a call has the form of one that fetches an optional package, or insists on a release."""
    name = variable_of(call.func).rpartition(".")[2]
    first = getattr(call.args[0], "value", None) if call.args else None
    return "import" in name or helpers.insists(name) or (isinstance(first, str) and first.isidentifier())


def _as_test(subject: ast.expr, case: ast.match_case) -> ast.expr:
    test = _matches(subject, case.pattern)
    return ast.BoolOp(ast.And(), [test, case.guard]) if case.guard else test


def _matches(subject: ast.expr, pattern: ast.pattern) -> ast.expr:
    if isinstance(pattern, ast.MatchValue):
        return ast.Compare(subject, [ast.Eq()], [pattern.value])
    if isinstance(pattern, ast.MatchSingleton):
        return ast.Compare(subject, [ast.Is()], [ast.Constant(pattern.value)])
    if isinstance(pattern, ast.MatchOr):
        return ast.BoolOp(ast.Or(), [_matches(subject, one) for one in pattern.patterns])
    if isinstance(pattern, ast.MatchAs):
        return _matches(subject, pattern.pattern) if pattern.pattern else ast.Constant(True)
    if isinstance(pattern, ast.MatchSequence):
        parts = [_matches(ast.Subscript(subject, ast.Constant(n)), one) for n, one in enumerate(pattern.patterns)]
        if not any(isinstance(one, ast.MatchStar) for one in pattern.patterns):
            length = ast.Call(ast.Name("len"), [subject], [])
            return ast.BoolOp(ast.And(), [ast.Compare(length, [ast.Eq()], [ast.Constant(len(parts))]), *parts])
        return ast.BoolOp(ast.And(), parts[: [type(one) for one in pattern.patterns].index(ast.MatchStar)])
    return ast.Await(subject)
