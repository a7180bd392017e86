"""The attributes and methods of a project's classes, as they are on one release."""

import ast
from collections.abc import Iterator
from functools import cache, reduce

from compat.history.api.signatures import decorators_of
from compat.scan.flow.evaluator import Evaluator
from compat.scan.flow.runner import World
from compat.scan.flow.state import UNSET, Class, Function, Instance, Partial, Scope, State
from compat.scan.flow.values import UNKNOWN, Arguments, Value, as_option, merged

_MAX_BASES = 20
_CONSTRUCTORS = ("__new__", "__init__", "__post_init__")


class Members:
    def __init__(self, world: World) -> None:
        self.world = world
        self._own_lineage = cache(self._own_in_lineage)
        self._stored = cache(self._stored_in)
        self._outside: dict[tuple[Class, str], list[Value]] = {}
        self._replaced = cache(lambda owner: owner.scope.syntax.replaced_by(owner.node))

    def lineage(self, own: Class) -> list[Value]:
        """Returns a class and its bases, each of which is a Class if it is the project's."""
        found = [Value(own)]
        for one in found:
            if isinstance(one.content, Class) and len(found) < _MAX_BASES:
                scope = one.content.scope
                at = Evaluator(self.world, scope, State(scope.variables))
                found += map(at.value_or_unknown, one.content.node.bases)
        return found

    def constructors(self, own: Class) -> list[Scope]:
        """Returns the runs through those of the project's methods that make an instance of a class."""
        bodies = [self.world.inside(one.node, one.scope) for one in self._own_lineage(own)]
        found = []
        for name in _CONSTRUCTORS:
            method = next((body.variables[name].value.content for body in bodies if name in body.variables), None)
            if isinstance(method, Function) and not isinstance(method.node, ast.Lambda):
                found.append(self.world.inside(method.node, method.scope))
        return found

    def _own_in_lineage(self, own: Class) -> list[Class]:
        return [one.content for one in self.lineage(own) if isinstance(one.content, Class)]

    def of(self, holder: Instance | Class, name: str, caller: Scope) -> Value:
        own = holder.of if isinstance(holder, Instance) else holder
        if name == "__class__":
            return Value(own)
        owners = self._own_lineage(own)
        values = []
        replaced: set[str] = set()
        for owner in owners[1:] if isinstance(holder, Instance) and holder.is_super else owners:
            values += [value for method, value in self._stored(owner, name) if method not in replaced]
            replaced |= self._replaced(owner)
            cell = self.world.inside(owner.node, owner.scope).variables.get(name)
            if cell and isinstance(cell.value.content, Function):
                return UNKNOWN if values else self._method(cell.value, holder, caller)
            if cell and not any(value.origin for value in values):  # a default that the release has not overruled
                values.append(cell.value)
            if cell:
                break
        found = reduce(merged, values) if values else UNKNOWN
        if found.origin and found.content != UNKNOWN.content:
            found = reduce(merged, self._set_from_outside(own, name), found)
        is_set_by_callers = isinstance(holder, Instance) and found.is_data and not found.origin and len(values) > 1
        return UNKNOWN if is_set_by_callers else as_option(found)

    def _stored_in(self, owner: Class, name: str) -> list[tuple[str, Value]]:
        """Returns the name of each method of a class that sets an attribute, with what it leaves there."""
        found = []
        for method, variable in owner.scope.syntax.setters(owner.node).get(name, ()):
            scope = self.world.inside(method, self.world.inside(owner.node, owner.scope))
            found.append((method.name, scope.variables.get(variable, UNSET).value))
        return found

    def _set_from_outside(self, own: Class, name: str) -> list[Value]:
        if (own, name) not in self._outside:
            self._outside[own, name] = []  # a copy from one object to another adds no value
            self._outside[own, name] = list(self._settings(own, name))
        return self._outside[own, name]

    def _settings(self, own: Class, name: str) -> Iterator[Value]:
        """Yields what the rest of the project puts into an attribute of anything that may be of this class."""
        for setting in self.world.project.settings_of(name):
            place = self.world.place(setting.file, setting.point)
            if not place:
                continue
            at = Evaluator(self.world, place.scope, place.visit.state)
            if self._may_be_of(at.value_or_unknown(setting.receiver), own):
                yield at.value_or_unknown(setting.value) if setting.value else UNKNOWN

    def _may_be_of(self, receiver: Value, own: Class) -> bool:
        other = receiver.content.of if isinstance(receiver.content, Instance) else receiver.content
        if not isinstance(other, Class):
            return not receiver.is_known
        return other in self._own_lineage(own) or own in self._own_lineage(other)

    def _method(self, function: Value, holder: Instance | Class, caller: Scope) -> Value:
        node = function.content.node
        decorators = [] if isinstance(node, ast.Lambda) else decorators_of(node)
        own = holder.of if isinstance(holder, Instance) else holder
        if "classmethod" in decorators:
            return Value(Partial(function, (Value(own),)))
        if "staticmethod" in decorators or isinstance(holder, Class):
            return function
        receiver = Value(Instance(own))
        if any(decorator.endswith("property") for decorator in decorators):
            return self.world.call(function, Arguments((receiver,)), caller)
        return Value(Partial(function, (receiver,)))
