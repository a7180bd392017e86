"""A decorator or a mark that one of the project's helpers makes from the release, as `RunIf(min_torch="2.0")`."""

import ast
from collections.abc import Iterator
from enum import Enum, auto

from packaging.version import Version

from compat.scan.dead.guard import Guard, Kind
from compat.scan.dead.text import Path, code_of, span_of
from compat.scan.dead.values import Values
from compat.scan.flow.errors import Refusal
from compat.scan.flow.evaluator import Evaluator
from compat.scan.flow.program import Program
from compat.scan.flow.state import Class, Function, Instance, Probe, Scope, Skip, Variables
from compat.scan.flow.values import Arguments, Value

NEVER_RUNS = "the test would never run again, so delete it"


class Effect(Enum):
    NONE = auto()
    SKIPS = auto()
    WRAPS = auto()
    """It puts a function of its own around the test, which then runs."""
    MET = auto()
    UNMET = auto()
    """These two are all that the name and the arguments of another package's decorator show."""


_DOUBTS = {
    Effect.SKIPS: NEVER_RUNS,
    Effect.WRAPS: "its wrapper may do more than skip",
    Effect.MET: "another package makes this decorator",
    Effect.UNMET: "another package makes this decorator",
}


def dead_skips(values: Values, file: str, path: Path) -> Iterator[Guard]:
    """Yields the last of these nodes if it is dead as a whole, and else those of its keywords that are."""
    node, syntax = path[-1], values.project.syntax(file)
    assert isinstance(node, ast.expr)

    def effect(mark: ast.expr, release: Version) -> Effect | None:
        return _effect(values.program(release), values.at(release, file, path), mark)

    def guard(kind: Kind, part: ast.AST, around: Path, settled: tuple[Effect, Version]) -> Guard:
        span = span_of(syntax, part)
        applies = settled[0] in (Effect.SKIPS, Effect.UNMET)
        return Guard(
            file, kind, (span,), code_of(syntax, span), applies, settled[1], [part], around, _DOUBTS.get(settled[0])
        )

    if _ignores_the_release(values, file, path):
        return
    whole = values.releases.settled(lambda release: effect(node, release))
    if whole:
        yield guard(Kind.SKIP, node, path[:-1], whole)
    if not isinstance(node, ast.Call) or node.args or len(node.keywords) < 2 or (whole and whole[0] is Effect.SKIPS):
        return
    if effect(_with(node, []), values.releases.newest) is not Effect.NONE:
        return
    for keyword in node.keywords:
        alone = _with(node, [keyword])
        others = _with(node, [other for other in node.keywords if other is not keyword])

        def own_effect(release: Version, alone: ast.Call = alone, others: ast.Call = others) -> Effect | None:
            found = effect(alone, release)
            return None if found is Effect.NONE and effect(others, release) is not effect(node, release) else found

        if keyword.arg and (settled := values.releases.settled(own_effect)):
            yield guard(Kind.KEYWORD, keyword, path, settled)


def _ignores_the_release(values: Values, file: str, path: Path) -> bool:
    """Returns True for a mark that is worked out without a test of the release, and so is the same on all."""
    mark, newest = path[-1], values.releases.newest
    assert isinstance(mark, ast.expr)
    at = values.at(newest, file, path)
    effect = _effect(values.program(newest), at, mark)
    return effect in (Effect.NONE, Effect.WRAPS) and not at.scope.is_swayed and not at.value_or_unknown(mark).origin


def _with(call: ast.Call, keywords: list[ast.keyword]) -> ast.Call:
    return ast.copy_location(ast.Call(call.func, [], keywords), call)


def _effect(program: Program, at: Evaluator, mark: ast.expr) -> Effect | None:
    probe = Probe()
    given = Arguments((Value(probe),))
    try:
        made = at.value(mark)
        if isinstance(made.content, Instance) and isinstance(mark, ast.Call):
            result = _called(program, made.content.of, at.arguments(mark), given, at.scope)
        elif made.origin and made.truth is not None and (made.is_data or not made.is_known):
            return Effect.MET if made.truth else Effect.UNMET
        else:
            result = program.call(made, given, at.scope)
        if result.content is probe:
            return Effect.NONE
        if isinstance(result.content, Skip):
            return Effect.SKIPS
        if isinstance(result.content, Function):
            program.call(result, Arguments(is_spread=True), at.scope)
    except Refusal:
        return Effect.SKIPS
    return Effect.WRAPS if probe.is_called else None


def _called(program: Program, own: Class, making: Arguments, given: Arguments, caller: Scope) -> Value:
    """Returns what an instance gives when it is called, with the attributes that its `__init__` has set."""
    methods = program.inside(own.node, own.scope).variables
    instance = Value(Instance(own))
    attributes: Variables = {}
    result = instance
    for name, arguments in (("__init__", making), ("__call__", given)):
        method = methods[name].value.content if name in methods else None
        if not isinstance(method, Function):
            return instance
        scope = Scope(method.scope.syntax, method.node, method.scope, computes=True, depth=1)
        program.run(scope, arguments.after(instance), attributes)
        attributes = {name: cell for name, cell in scope.variables.items() if name.startswith("self.")}
        results = [cell.value for _, cell in scope.returns]
        result = results[0] if len(results) == 1 else instance
        caller.has_swayed_calls |= scope.is_swayed
    return result
