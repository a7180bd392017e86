"""The answers of one release, read from its files. None of its code runs."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from compat.frameworks import Framework
from compat.history import queries
from compat.history.api import calls
from compat.history.api.cxx import Headers
from compat.history.api.loading import Loading
from compat.history.api.modules import READER, Modules
from compat.history.api.names import Kind, Names, Step, Thing
from compat.history.api.natives import NativeApi
from compat.history.api.options import OptionNames
from compat.history.queries import PERHAPS, Answer, Call, Presence
from compat.index import Wheel

__all__ = ["IN_BINARY", "READER", "Api"]

IN_BINARY = "binary "
"""Starts a query that holds the `stubbed` of an answer against the native library, at the cost of downloading it."""


class Api:
    def __init__(self, framework: Framework, own: Wheel, twin: Callable[[], Wheel | None]) -> None:
        self._modules = Modules(own, framework.twin, twin)
        self._natives = NativeApi(framework, own)
        self._names = Names(self._modules, self._natives, uses_table=True)
        self._stubs = Names(self._modules, self._natives, uses_table=False)
        self._options = OptionNames(framework, own)
        self._headers = Headers(framework, self._modules)
        self._loading = Loading(framework, self._modules, self._names)

    def answer(self, query: str) -> Answer:
        if query.startswith(IN_BINARY):
            return Answer(self._natives.in_binary(query.removeprefix(IN_BINARY)))
        for start, holds in self._loading.questions.items():
            if query.startswith(start):
                return Answer(Presence.PRESENT) if holds(query.removeprefix(start)) else PERHAPS
        if queries.is_header(query):
            return self._headers.header(query)
        if queries.is_cxx(query):
            return self._headers.name(query)
        steps, call = queries.parse(query)
        if not call and self._options.is_asked(steps):
            return self._options.answer(steps)
        if queries.is_import(query):
            at = steps.index(queries.IMPORT)
            return self._imported(steps[:at], steps[at + 1 :])
        if queries.join(steps[:3]) == self._natives.where.operators and len(steps) > 3:
            return self._operator(steps, call)
        step, taken = self._names.walk(steps)
        stubbed = steps[taken - 1] if step.is_stubbed else ""
        if step.presence is not Presence.PRESENT:
            return Answer(step.presence, queries.join(steps[:taken]), stubbed, step.may_be_native)
        name = self._shown(steps, step)
        if not call:
            return Answer(Presence.PRESENT, name, stubbed)
        presence, stubbed = self._takes(steps, step, call)
        return Answer(presence, f"{name}{call}" if presence is Presence.PRESENT else query, stubbed)

    def _shown(self, steps: Sequence[str], step: Step) -> str:
        """Returns what the framework's manual calls a name. A member goes by the class that defines it."""
        indexers = self._natives.where.indexers
        if len(steps) > 4 and steps[-3] == queries.INDEXED and steps[-4] in indexers:
            return f"{self._natives.where.array}.{steps[-4]}[...].{steps[-1]}"
        if step.owner and (queries.CALLED in steps or step.owner == self._names.array):
            return f"{self._names.public_name(step.owner)}.{steps[-1]}"
        return queries.join(steps)

    def _imported(self, path: Sequence[str], names: Sequence[str]) -> Answer:
        """Says absent only what the dotted name does not, since an attribute stands where the module would."""
        module, attribute = queries.join(path), self._names.walk(path)[0]
        if not self._modules.has(module):
            is_absent = attribute.presence is Presence.PRESENT and self._modules.has_only_files(queries.join(path[:-1]))
            return Answer(Presence.ABSENT, queries.join([module, queries.IMPORT])) if is_absent else PERHAPS
        if not names:
            return Answer(Presence.PRESENT, f"{module} (as a module)")
        step = self._names.in_module(module, names[0], 0)
        if step.presence is Presence.PRESENT:
            return Answer(Presence.PRESENT, queries.join([module, *names]))
        if step.presence is Presence.ABSENT and not step.is_stubbed and attribute.thing != Thing(Kind.MODULE, module):
            return Answer(Presence.ABSENT, queries.join([module, queries.IMPORT, *names]))
        return PERHAPS

    def _operator(self, steps: Sequence[str], call: Call | None) -> Answer:
        for count in range(4, min(len(steps), 5) + 1):
            presence = self._natives.operator(*steps[3:count]) if steps[count - 1] != queries.CALLED else None
            if presence is not Presence.PRESENT:
                return Answer(presence, queries.join(steps[:count])) if presence else PERHAPS
        return PERHAPS if call or len(steps) > 5 else Answer(Presence.PRESENT, queries.join(steps))

    def _takes_sequence(self, function: Thing, call: Call, presence: Presence) -> Presence:
        """Says absent only of an argument that is taken at all, since that has a query of its own."""
        plain = replace(call, is_about_sequence=False)
        signatures = self._names.signatures(function)
        if call.keywords:
            is_taken = any(one.takes(plain) is Presence.PRESENT for one in signatures)
        else:
            is_taken = any(len(one.positional) >= (call.positional or 0) for one in signatures)
        return presence if is_taken else Presence.PERHAPS

    def _takes(self, steps: Sequence[str], step: Step, call: Call) -> tuple[Presence, str]:
        """Returns whether the call is taken, and the `stubbed` of that answer."""
        function = calls.function_of(self._names, step)
        presence = calls.takes(self._names, function, call, is_unbound=step.is_unbound)
        if call.is_about_sequence:
            return self._takes_sequence(function, call, presence), ""
        stubbed = f"{function.name.removesuffix('.__init__').rpartition('.')[2]}{call}"
        if function.kind is Kind.NATIVE and presence is Presence.ABSENT:
            # Some bindings are written by hand, and take more than the table says.
            by_hand = calls.function_of(self._stubs, self._stubs.walk(steps)[0])
            if calls.takes(self._stubs, by_hand, call) is Presence.PRESENT:
                presence = Presence.PRESENT
            return presence, stubbed
        if function.kind is not Kind.FUNCTION or not self._modules.is_stub(function.module):
            return presence, ""
        return (presence, stubbed) if self._natives.has_binary else (Presence.PERHAPS, "")
