"""The one evaluator: what an expression comes to on a release, at one point of a run."""

import ast
import builtins
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import Any, Protocol

from compat.scan.flow import operations
from compat.scan.flow.errors import Refusal
from compat.scan.flow.outside import Listing, Outsiders
from compat.scan.flow.state import Function, Scope, State, joined
from compat.scan.flow.syntax import handlers_of, targets_in, variable_of
from compat.scan.flow.values import (
    NONE,
    UNKNOWN,
    UNREAD,
    Arguments,
    Cell,
    Origin,
    Outside,
    Unknown,
    Value,
    as_option,
    decided,
    merged,
    origin_of,
    unknown_from,
)

Comprehension = ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp
_Scalar = str | int | float | None
_MAX_ITEMS = 64
_GETATTR = Outside("builtins.getattr")


class Definitions(Protocol):
    """What the project defines elsewhere."""

    outsiders: Outsiders

    def is_plain(self, node: ast.AST, scope: Scope) -> bool: ...

    def note_plain(self, node: ast.AST, scope: Scope) -> None: ...

    def starred(self, scope: Scope, name: str) -> Value | None: ...

    def attribute(self, value: Value, name: str, caller: Scope) -> Value: ...

    def untyped(self, variable: str, name: str, caller: Scope) -> Value: ...

    def call(self, function: Value, arguments: Arguments, caller: Scope) -> Value: ...


class Evaluator:
    def __init__(self, definitions: Definitions, scope: Scope, state: State) -> None:
        self.definitions = definitions
        self.scope = scope
        self.state = state

    def at(self, state: State) -> "Evaluator":
        return Evaluator(self.definitions, self.scope, state)

    def value(self, node: ast.expr) -> Value:
        """Raises Refusal if the release makes it raise."""
        handler = _HANDLERS.get(type(node))
        return handler(self, node) if handler else UNKNOWN

    def value_or_unknown(self, node: ast.expr) -> Value:
        try:
            return self.value(node)
        except Refusal:
            return UNKNOWN

    def later(self, node: ast.expr | None) -> Cell:
        return Cell(lambda: self.value_or_unknown(node) if node else NONE)

    def truth(self, value: Value) -> bool | None:
        """Returns None where both outcomes have to be reckoned with."""
        if value.origin is Origin.PLAIN and not self.scope.computes:
            return None
        if value.truth is not None and value.origin:
            self.scope.decisions += 1
        elif value.is_trusted(True) or value.is_trusted(False):
            self.scope.unread += 1
        return value.truth

    def branches(self, test: ast.expr) -> tuple[State | None, State | None]:
        """Returns the state in which a test is true, and the one in which it is false. None is one that cannot be."""
        if isinstance(test, ast.Constant):
            return (self.state, None) if test.value else (None, self.state)
        if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
            return self.branches(test.operand)[::-1]
        if isinstance(test, ast.BoolOp):
            return self._branches_of_several(test)
        value = self._tested(test)
        truth = self.truth(value)
        here = self.at(self._after_walruses(test))
        if truth is not None:
            return (here.state, None) if truth else (None, here.state)
        return here._assuming(test, value, True), here._assuming(test, value, False)

    def _tested(self, test: ast.expr) -> Value:
        if self.definitions.is_plain(test, self.scope):
            return UNKNOWN
        value = self.value_or_unknown(test)
        if not value.origin:
            self.definitions.note_plain(test, self.scope)
        return value

    def _branches_of_several(self, test: ast.BoolOp) -> tuple[State | None, State | None]:
        is_and = isinstance(test.op, ast.And)
        onward: State | None = self.state
        stopped = []
        for operand in test.values:
            if not onward:
                break
            # An operand that ends the test does so whatever an unread one before it says.
            true, false = self.at(State(onward.variables, self.state.way)).branches(operand)
            going, ending = (true, false) if is_and else (false, true)
            onward = going and State(going.variables, max(going.way, onward.way))
            stopped.append(ending)
        return (onward, joined(stopped)) if is_and else (joined(stopped), onward)

    def _after_walruses(self, test: ast.expr) -> State:
        node = test.left if isinstance(test, ast.Compare) else test
        if isinstance(node, ast.NamedExpr):
            return self.state.with_variable(node.target.id, self.later(node.value))
        return self.state

    def _assuming(self, test: ast.expr, value: Value, truth: bool) -> State:
        """Returns the state with what the outcome of an open test shows of the variable in it."""
        state = self.state.trusted() if value.is_trusted(truth) else self.state
        subject = test.left if isinstance(test, ast.Compare) else test
        name = variable_of(subject)
        if not name or (isinstance(test, ast.Compare) and not _is_about_identity(test)):
            return state
        return state.with_variable(name, Cell(lambda: self._shown(test, subject, truth), is_assumed=True))

    def _shown(self, test: ast.expr, subject: ast.expr, truth: bool) -> Value:
        before = self.value_or_unknown(subject)
        if not isinstance(test, ast.Compare):
            return before if before.truth == truth else _narrowed(before, Unknown(truth))
        kind, other = test.ops[0], self.value_or_unknown(test.comparators[0])
        listed = operations.items(other) if isinstance(kind, ast.In | ast.NotIn) else [other]
        if not listed or before.is_unread:
            return before
        if truth == isinstance(kind, ast.Eq | ast.Is | ast.In):
            return Value(listed[0].content) if len(listed) == 1 and listed[0].is_known else before
        return _narrowed(before, Unknown(excluded=frozenset(one.content for one in listed if _is_constant(one))))

    def bound(self, target: ast.expr, cell: Cell) -> State:
        """Returns the state after an assignment."""
        if name := variable_of(target):
            return self.state.with_variable(name, cell)
        if not isinstance(target, ast.Tuple | ast.List):
            return self.state.forgetting(targets_in(target))
        state, count = self.state, len(target.elts)
        is_past_star = False
        for index, inner in enumerate(target.elts):
            is_past_star |= isinstance(inner, ast.Starred)
            state = self.at(state).bound(inner, _item(cell, index - count if is_past_star else index))
        return state

    def arguments(self, call: ast.Call) -> Arguments:
        positional, is_whole = self._listed(call.args)
        named: dict[str, Value] = {}
        for keyword in call.keywords:
            if keyword.arg:
                named[keyword.arg] = self.value(keyword.value)
            elif self.definitions.outsiders.release.guesses:
                is_whole = False
            elif type(spread := self.value(keyword.value).content) is dict:
                named |= spread
            else:
                is_whole = False
        return Arguments(tuple(positional), named, is_spread=not is_whole)

    def cell_of(self, name: str) -> Cell | None:
        """Returns the variable as this point, or a scope around it, has it."""
        if name in self.state.variables:
            return self.state.variables[name]
        scope = self.scope.outer
        while scope:
            if name in scope.variables and not isinstance(scope.node, ast.ClassDef):
                return scope.variables[name]
            scope = scope.outer
        return None

    def _Constant(self, node: ast.Constant) -> Value:
        return Value(node.value) if isinstance(node.value, _Scalar) else UNKNOWN

    def _Name(self, node: ast.Name) -> Value:
        if cell := self.cell_of(node.id):
            return cell.value if node.id in self.state.variables else as_option(cell.value)
        if found := self.definitions.starred(self.scope, node.id):
            return found
        if node.id == "__package__":
            return Value(self.scope.syntax.package)
        if node.id == "__name__" and self.scope.syntax.is_package:  # any other module may be run as a script
            return Value(self.scope.syntax.module)
        if callable(getattr(builtins, node.id, None)):
            return Value(Outside(f"builtins.{node.id}"))
        return self.definitions.outsiders.attribute("*", node.id)  # from another package's `import *`

    def _Attribute(self, node: ast.Attribute) -> Value:
        if cell := self.state.variables.get(variable_of(node)):
            return cell.value
        holder = self.value(node.value)
        if not holder.is_known and not holder.origin and self._is_untyped_parameter(node.value):
            return self.definitions.untyped(variable_of(node.value), node.attr, self.scope)
        return self.definitions.attribute(holder, node.attr, self.scope)

    def _is_untyped_parameter(self, node: ast.expr) -> bool:
        """Returns whether a variable is one of which the function shows nothing but its name."""
        function = self.scope.node
        if not isinstance(node, ast.Name) or not isinstance(function, ast.FunctionDef | ast.AsyncFunctionDef):
            return False
        parameters = (*function.args.posonlyargs, *function.args.args, *function.args.kwonlyargs)
        if not any(one.arg == node.id and not one.annotation for one in parameters):
            return False
        return not any(node.id in self.scope.syntax.stored(statement) for statement in function.body)

    def _of_untyped_parameter(self, call: ast.Call) -> ast.Attribute | None:
        """Returns `config.name` for `getattr(config, "name", False)`."""
        name = getattr(call.args[1], "value", None) if len(call.args) > 1 else None
        if not isinstance(name, str) or not self._is_untyped_parameter(call.args[0]):
            return None
        return ast.Attribute(call.args[0], name)

    def _Call(self, node: ast.Call) -> Value:
        function = self.value(node.func)
        if function.content == _GETATTR and (spelt := self._of_untyped_parameter(node)):
            return self.value(spelt)
        if self.definitions.outsiders.only_computes(function):
            return UNKNOWN  # which spares working out the arguments, and so most of the project
        if not function.is_known and not function.origin and not self.scope.syntax.may_name_a_version(node):
            return UNKNOWN
        return self.definitions.call(function, self.arguments(node), self.scope)

    def _Lambda(self, node: ast.Lambda) -> Value:
        return Value(Function(node, replace(self.scope, variables=self.state.variables)))

    def _NamedExpr(self, node: ast.NamedExpr) -> Value:
        return self.value(node.value)

    def _UnaryOp(self, node: ast.UnaryOp) -> Value:
        operand = self.value(node.operand)
        if isinstance(node.op, ast.Not):
            return operations.negated(operand)
        if isinstance(node.op, ast.USub):
            return operations.binary(ast.Sub(), Value(0), operand)
        return unknown_from([operand])

    def _BinOp(self, node: ast.BinOp) -> Value:
        left, right = self.value(node.left), self.value(node.right)
        if isinstance(node.op, ast.BitAnd | ast.BitOr) and bool in (type(left.content), type(right.content)):
            return self.combined(iter([left, right]), is_and=isinstance(node.op, ast.BitAnd))
        return operations.binary(node.op, left, right)

    def _BoolOp(self, node: ast.BoolOp) -> Value:
        return self.combined(map(self.value, node.values), is_and=isinstance(node.op, ast.And))

    def combined(self, operands: Iterator[Value], *, is_and: bool) -> Value:
        """Returns the value of `and` or of `or`."""
        unsettled: list[Value] = []
        origin, last = Origin.PLAIN, Value(is_and)
        for last in operands:
            truth = last.truth if last.origin or self.scope.computes else None
            if truth is None:
                unsettled.append(last)
                continue
            origin = max(origin, min(last.origin, Origin.DECIDED))
            if truth != is_and:
                return Value(Unknown(truth), origin) if unsettled else last.at_least(origin)
        if not unsettled:
            return last.at_least(origin)
        if unsettled == [last]:
            return last if not last.is_known or not origin else UNKNOWN
        trusted = set()
        if any(value.is_trusted(is_and) for value in unsettled):
            trusted.add(is_and)
        if all(value.is_trusted(not is_and) for value in unsettled):
            trusted.add(not is_and)
        return Value(Unknown(trusted=frozenset(trusted)), Origin.DECIDED if trusted else origin)

    def _Compare(self, node: ast.Compare) -> Value:
        sides = [self.value(side) for side in (node.left, *node.comparators)]
        return self.combined(map(self._compared, node.ops, sides, sides[1:]), is_and=True)

    def _compared(self, kind: ast.cmpop, left: Value, right: Value) -> Value:
        if isinstance(right.content, Listing) and isinstance(kind, ast.In | ast.NotIn):
            found = self.definitions.outsiders.listed(right.content, left)
            return found if isinstance(kind, ast.In) else operations.negated(found)
        if isinstance(left.content, Listing):  # such as how many parameters there are, or which is the first
            return UNREAD
        is_a_name = isinstance(kind, ast.Eq | ast.NotEq) and isinstance(right.content, str) and not left.is_known
        if is_a_name and self.definitions.outsiders.release.lacks_device(right.content):
            return decided(isinstance(kind, ast.NotEq))
        return operations.compare(kind, left, right)

    def _IfExp(self, node: ast.IfExp) -> Value:
        decisions, unread = self.scope.decisions, self.scope.unread
        sides = zip(self.branches(node.test), (node.body, node.orelse), strict=True)
        is_decided, is_unread = self.scope.decisions > decisions, self.scope.unread > unread
        values = [self.at(state).value(side) for state, side in sides if state]
        found = merged(values[0], values[-1], is_unread=is_unread)
        return found.at_least(Origin.DECIDED) if is_decided else found

    def _Subscript(self, node: ast.Subscript) -> Value:
        container = self.value(node.value)
        if isinstance(container.content, Listing):
            return container
        return operations.subscript(container, self.value(node.slice))

    def _Slice(self, node: ast.Slice) -> Value:
        parts = [self.value(part) if part else NONE for part in (node.lower, node.upper, node.step)]
        return operations.apply(slice, Arguments(tuple(parts)))

    def _JoinedStr(self, node: ast.JoinedStr) -> Value:
        parts = tuple(map(self.value, node.values))
        return operations.apply(lambda *texts: "".join(map(str, texts)), Arguments(parts))

    def _FormattedValue(self, node: ast.FormattedValue) -> Value:
        found = self.value(node.value)
        return unknown_from([found]) if node.format_spec or node.conversion != -1 else found

    def _listed(self, nodes: Sequence[ast.expr]) -> tuple[list[Value], bool]:
        """Returns the items up to the first spread that is not known, and whether those are all."""
        found: list[Value] = []
        for node in nodes:
            spread = operations.items(self.value(node.value)) if isinstance(node, ast.Starred) else [self.value(node)]
            if spread is None or len(found) > _MAX_ITEMS:
                return found, False
            found += spread
        return found, True

    def _List(self, node: ast.List | ast.Set | ast.Tuple) -> Value:
        found, is_whole = self._listed(node.elts)
        if not is_whole:
            return unknown_from(found)
        return Value(tuple(found) if isinstance(node, ast.Tuple) else found)

    _Set = _Tuple = _List

    def _Dict(self, node: ast.Dict) -> Value:
        keys = [self.value(key) if key else UNKNOWN for key in node.keys[: _MAX_ITEMS + 1]]
        if len(keys) > _MAX_ITEMS or not all(map(_is_constant, keys)):
            return UNKNOWN
        return Value({key.content: self.value(value) for key, value in zip(keys, node.values, strict=True)})

    def _ListComp(self, node: ast.ListComp | ast.SetComp | ast.GeneratorExp) -> Value:
        generator, source = node.generators[0], self.value(node.generators[0].iter)
        listed = operations.items(source)
        if listed is None or len(listed) > _MAX_ITEMS or len(node.generators) > 1:
            return UNREAD if isinstance(source.content, Listing) else unknown_from([source])
        found, origin = [], source.origin
        for item in listed:
            inner = self.at(self.bound(generator.target, Cell.of(item)))
            tests = [inner.value(test) for test in generator.ifs]
            if any(test.truth is None for test in tests):
                return unknown_from([source, *tests])
            origin = max(origin, min(origin_of(tests), Origin.DECIDED))
            if all(test.truth for test in tests):
                found.append(inner.value(node.elt))
        return Value(found, origin)

    _SetComp = _GeneratorExp = _ListComp

    def into(self, node: ast.AST, inner: ast.AST) -> State | None:
        """Returns the state in which a part of an expression is worked out, or None if it never is."""
        if isinstance(node, ast.IfExp) and inner is not node.test:
            return self.branches(node.test)[0 if inner is node.body else 1]
        if isinstance(node, ast.BoolOp) and inner is not node.values[0]:
            before = ast.BoolOp(node.op, node.values[: node.values.index(inner)])  # type: ignore[arg-type]
            return self.branches(before)[0 if isinstance(node.op, ast.And) else 1]
        if isinstance(node, ast.Lambda) and inner is node.body:
            return self.state.forgetting(one.arg for one in ast.walk(node.args) if isinstance(one, ast.arg))
        if isinstance(node, Comprehension):
            return self._through(
                [(loop, loop.ifs) for loop in takewhile(lambda one: one is not inner, node.generators)]
            )
        if isinstance(node, ast.comprehension) and inner in node.ifs:
            return self._through([(node, node.ifs[: node.ifs.index(inner)])])
        return self.state

    def _through(self, loops: Sequence[tuple[ast.comprehension, list[ast.expr]]]) -> State | None:
        state: State | None = self.state
        for loop, tests in loops:
            state = state and self.at(state).looping(loop.iter, loop.target)
            state = state and self.at(state).branches(ast.BoolOp(ast.And(), tests))[0]
        return state

    def looping(self, source: ast.expr, target: ast.expr) -> State | None:
        """Returns the state in the body of a loop, or None if the release leaves it nothing to go through."""
        value = self._tested(source)
        if value.origin and self.truth(value) is False:
            return None
        return self.bound(target, Cell.of(UNREAD if value.origin is Origin.VERSION else UNKNOWN))


_HANDLERS: dict[type, Callable[[Evaluator, Any], Value]] = handlers_of(Evaluator, ast.expr)


def _is_about_identity(test: ast.Compare) -> bool:
    return len(test.ops) == 1 and not isinstance(test.ops[0], ast.Lt | ast.LtE | ast.Gt | ast.GtE)


def _is_constant(value: Value) -> bool:
    return isinstance(value.content, _Scalar)


def _narrowed(value: Value, shown: Unknown) -> Value:
    if value.is_unread:
        return value
    if value.is_known:
        return Value(shown) if value.is_data or shown.truth is False else value
    known = value.content
    truth = known.truth if shown.truth is None else shown.truth
    return Value(Unknown(truth, known.excluded | shown.excluded, known.trusted), value.origin)


def _item(cell: Cell, index: int) -> Cell:
    return Cell(lambda: operations.subscript(cell.value, Value(index)))
