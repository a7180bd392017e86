"""What a call gives on one release: of the project's own function, or of one that is handed such things."""

import ast
from collections.abc import Sequence
from functools import reduce

from compat.scan.flow import helpers, operations
from compat.scan.flow.errors import Refusal
from compat.scan.flow.evaluator import Evaluator
from compat.scan.flow.operations import Method
from compat.scan.flow.outside import Listing
from compat.scan.flow.runner import World
from compat.scan.flow.state import Class, Function, Instance, Partial, Probe, Scope, Skip, State
from compat.scan.flow.values import UNKNOWN, UNREAD, Arguments, Origin, Outside, Value, merged, origin_of, unknown_from

_MAX_DEPTH = 7
_MAX_CALLS = 400
"""For one call that a test makes, with all that it calls in turn."""
_PASS_THROUGH = ("functools.wraps", "functools.lru_cache", "functools.cache")
SKIPS_ON = {"skipif": True, "skipIf": True, "skipUnless": False}
"""The truth of its condition on which each of the test tools' decorators skips."""
_ALWAYS_SKIP = ("pytest.mark.skip", "unittest.skip")
_IMPORTS = ("importlib.import_module", "builtins.__import__")


class Calls:
    def __init__(self, world: World) -> None:
        self.world = world
        self.outsiders = world.outsiders
        self._count = 0
        self._made: dict[object, Scope] = {}

    def call(self, function: Value, arguments: Arguments, caller: Scope) -> Value:
        """Raises Refusal if the release makes the call raise."""
        found = self._call(function, arguments, caller)
        caller.has_swayed_calls |= bool(function.origin or found.origin)
        return found

    def _call(self, function: Value, arguments: Arguments, caller: Scope) -> Value:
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
            release = self.outsiders.release
            read = helpers.read(content.node.name, arguments, release) if release.guesses else None
            holds_a_version = origin_of(arguments.values) is Origin.VERSION
            return read or (UNREAD if holds_a_version else Value(Instance(content)))
        if isinstance(content, Skip) and arguments.positional:
            return function if content.applies else arguments.positional[0].at_least(function.origin)
        if isinstance(content, Probe):
            content.is_called = True
        if isinstance(content, Listing) or function.origin is Origin.VERSION:
            return function  # as `get_torch_version()` is, where only the name could be read
        return unknown_from(arguments.values)

    def _call_own(self, function: Function, arguments: Arguments, caller: Scope) -> Value:
        if not caller.depth:
            self._count = 0
        self._count += 1
        found = unknown_from(arguments.values)
        if caller.depth < _MAX_DEPTH and self._count < _MAX_CALLS:
            scope = self._computed(function, arguments, caller.depth)
            if scope.refusal:
                raise Refusal(scope.refusal)
            caller.unread += scope.may_refuse_unread
            found = self._result(scope)
            caller.has_swayed_calls |= scope.is_swayed
        if found.is_known or found.origin is Origin.DECIDED or isinstance(function.node, ast.Lambda):
            return found
        if not found.is_unread and not self.outsiders.release.guesses:
            return found
        read = helpers.read(function.node.name, arguments, self.outsiders.release)
        return read if read and read.is_known else found

    def _computed(self, function: Function, arguments: Arguments, depth: int) -> Scope:
        key = function, arguments.key
        earlier = self._made.get(key)
        if earlier and earlier.depth <= depth + 1:
            return earlier
        scope = Scope(function.scope.syntax, function.node, function.scope, computes=True, depth=depth + 1)
        self.world.run(scope, arguments)
        self._made[key] = scope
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
            is_own = self.world.project.catalog.modules_behind(first.content)
            return self.world.imported(first.content) if is_own else self.outsiders.module(first.content)
        if not self.outsiders.release.guesses and (skip := _skip(name, arguments)):
            return skip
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
            return Evaluator(self.world, caller, State({})).combined(iter(listed), is_and=name == "builtins.all")
        return self.outsiders.call(name, arguments)

    def _by_name(self, receiver: Value, rest: Sequence[Value], caller: Scope, *, only_asks: bool) -> Value:
        """Returns the value of `hasattr` or of `getattr`."""
        name, default = rest[0].content, rest[1] if len(rest) > 1 else None
        content = receiver.content
        if isinstance(content, Outside) and self.outsiders.owner(content.name):
            if not isinstance(name, str):
                return UNKNOWN
            if only_asks:
                return self.outsiders.has(content.name, name)
            return self.outsiders.member_or(content.name, name, default)
        if not isinstance(name, str):
            return unknown_from([receiver])
        if only_asks:
            is_lacking = not receiver.is_data and self.outsiders.release.lacks_member(name)
            return Value(False, Origin.DECIDED) if is_lacking else UNKNOWN
        is_optional = default is not None and isinstance(content, Outside)
        return UNKNOWN if is_optional else self.world.attribute(receiver, name, caller)

    def _super(self, caller: Scope) -> Value:
        body = caller.outer
        if body and body.outer and isinstance(body.node, ast.ClassDef):
            return Value(Instance(Class(body.node, body.outer), is_super=True))
        return UNKNOWN


def _skip(name: str, arguments: Arguments) -> Value | None:
    """Returns None unless the call makes a test tool's skip, and it is known whether that applies."""
    if name in _ALWAYS_SKIP:
        return Value(Skip(applies=True))
    skips_on = SKIPS_ON.get(name.rpartition(".")[2])
    condition = arguments.positional[0] if arguments.positional else arguments.named.get("condition", UNKNOWN)
    if skips_on is None or condition.truth is None or isinstance(condition.content, str):  # pytest runs a text
        return None
    return Value(Skip(condition.truth == skips_on), min(condition.origin, Origin.DECIDED))
