"""Decides, for one floor, which dead guards in Python can be removed with nothing else changing."""

import ast
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from compat.results.model import Place
from compat.scan.dead import floor_checks, places
from compat.scan.dead.effects import Effects, is_boolean
from compat.scan.dead.files import Files
from compat.scan.dead.guard import Guard, Kind, Removal
from compat.scan.dead.search import Search
from compat.scan.dead.skips import NEVER_RUNS
from compat.scan.flow.evaluator import Evaluator
from compat.scan.flow.syntax import Definition, variable_of

FLOOR_CHECK = "it is the project's own check of the floor"
_SIDE_EFFECT = "a part of the test may have a side effect"
_SHAPES_ITS_FUNCTION = (ast.Yield, ast.YieldFrom, ast.Global, ast.Nonlocal)
_ASKS_FOR_A_PRIVATE_NAME = re.compile(r"(try:|.*\b(has|get)attr\().*([.\"']|import )_[^_]")
_ENDS = (ast.Return, ast.Raise, ast.Continue, ast.Break)
_Path = Sequence[ast.AST]


@dataclass(frozen=True)
class Promise:
    """What the project's declarations say of the framework."""

    is_optional: bool
    checks: Collection[Place]
    """The lines that enforce a floor."""


class _Stays(Exception):
    pass


class Removals:
    def __init__(self, files: Files, search: Search, promise: Promise) -> None:
        self._files = files
        self._project = search.project
        self._values = search.values
        self._names = search.names
        self._promise = promise
        self._effects = cache(lambda release: Effects(search.values.program(release)))
        self._doubt = cache(self._doubt_about)

    def of(self, dead: Sequence[Guard]) -> list[Removal]:
        """Returns what becomes of each guard, but for those that are part of another."""
        dead = _outermost(dead)
        reasons = {guard: doubt for guard in dead if (doubt := self._doubt(guard))}
        lines: dict[Guard, frozenset[int]] = {}
        while True:
            before = len(reasons)
            for path, guards in _by_condition([guard for guard in dead if guard not in reasons]):
                try:
                    going = self._lines_that_go(path, guards)
                    lines |= dict.fromkeys(guards, frozenset(going))
                except _Stays as why:
                    reasons |= dict.fromkeys(guards, str(why))
            gone = {(guard.file, line) for guard, own in lines.items() if guard not in reasons for line in own}
            staying = {guard: why for guard, why in reasons.items() if (guard.file, guard.spans[0].line) not in gone}
            reasons = self._needed_by(staying, dead) | reasons
            if len(reasons) == before:
                break
        return [Removal(one, staying.get(one), frozenset() if one in reasons else lines[one]) for one in dead]

    def is_idle(self, file: str, path: _Path) -> bool:
        """Returns whether nothing would miss the definition of a flag or a helper that nothing reads."""
        node = path[-1]
        if isinstance(node, Definition):
            return all(places.last_name(one).endswith("cache") for one in node.decorator_list)
        if not isinstance(node, ast.Assign | ast.AnnAssign) or not node.value:
            return False
        at, effects = self._at(file, path), self._effects(self._values.releases.newest)
        return at.value_or_unknown(node.value).is_known and not effects.in_guard(at, node.value)

    def _needed_by(self, staying: Mapping[Guard, str], dead: Sequence[Guard]) -> dict[Guard, str]:
        """Returns the guards in the flags and helpers that one which stays reads. It would mean nothing without."""
        readers: dict[ast.AST, Guard] = {}
        for guard in (guard for guard in staying if guard.kind is not Kind.TRY):
            for code in self._names.behind(guard, at_import_too=True)[len(guard.nodes) :]:
                readers.setdefault(code.node, guard)
        found = {}
        for guard in dead:
            if reader := next((readers[node] for node in (*guard.path, *guard.nodes) if node in readers), None):
                found[guard] = f"the guard at {reader.file}:{reader.spans[0].line}, which stays, reads it"
        return found

    def _at(self, file: str, path: _Path) -> Evaluator:
        return self._values.at(self._values.releases.newest, file, path)

    def _doubt_about(self, guard: Guard) -> str | None:
        """Returns why a guard stays, whatever becomes of the others."""
        if any(self._files.is_silenced(guard.file, span.line) for span in guard.spans):
            return "a comment silences it"
        if guard.doubt:
            return guard.doubt
        if _ASKS_FOR_A_PRIVATE_NAME.match(guard.code):
            return "it asks for a private name, which any release may drop"
        if any(isinstance(node, ast.JoinedStr) for node in guard.path):
            return "it stands inside a text"
        framework = self._values.releases.own
        is_there = any(name.partition(".")[0] in framework.modules for name in self._files.always_imports(guard.file))
        if self._promise.is_optional and not is_there and self._files.ships(guard.file):
            return f"{framework.name} is optional, and this file may run without it"
        for name, patch in self._names.patches_of(guard, at_import_too=False):
            return f"{patch.file}:{patch.line} replaces {name}"
        for name in re.findall(r"(\w+)[\"']|(\w+)$", guard.code) if re.search(r"attr\(|^try:", guard.code) else ():
            if file := self._files.deleting("".join(name)):
                return f"{file} deletes {''.join(name)}"
        path = [*guard.path, guard.nodes[0]]
        nodes = guard.nodes
        if guard.kind is Kind.KEYWORD:  # the helper is still called
            nodes = [getattr(guard.nodes[0], "value", guard.nodes[0])]
        for release in () if guard.kind is Kind.TRY else (guard.dead_from, self._values.releases.newest):
            at = self._values.at(release, guard.file, path)
            if any(self._effects(release).in_guard(at, one) for one in nodes):
                return _SIDE_EFFECT
        return None

    def _lines_that_go(self, path: _Path, guards: Sequence[Guard]) -> Iterator[int]:
        """Raises _Stays if the guards in one condition cannot be removed."""
        guard, (*_, parent, node) = guards[0], path
        if guard.kind is Kind.KEYWORD:
            return
        if guard.kind is Kind.SKIP:
            yield from _lines([node]) if node in getattr(parent, "decorator_list", ()) else ()
            return
        if isinstance(node, ast.Try):
            kept = [*node.body, *node.orelse] if guard.value else node.handlers[0].body
            dropped = node.handlers if guard.value else [*node.body, *node.handlers[1:], *node.orelse]
            self._check_floor(guard.file, path, [handler.body for handler in node.handlers] if guard.value else [])
            yield from self._choose(path, kept, dropped)
            return
        assert isinstance(node, ast.expr)
        known = {one: guard.value for guard in guards for one in guard.nodes}
        value = self._fold(self._at(guard.file, path), node, known, is_tested=places.is_tested(path))
        if isinstance(parent, ast.If):
            live = {True: parent.body, False: parent.orelse, None: None}[value]
            self._check_floor(guard.file, path, [one for one in (parent.body, parent.orelse) if one is not live])
        elif isinstance(parent, ast.Assert):
            self._check_floor(guard.file, path, [[ast.Raise()]])
        if value is not None:
            yield from self._when_settled(guard.file, path, value)

    def _when_settled(self, file: str, path: _Path, value: bool) -> Iterator[int]:
        """Yields the lines that go with a whole condition."""
        *_, parent, node = path
        skips_on = places.skips_on(path)
        if skips_on == value:
            raise _Stays(NEVER_RUNS)
        if skips_on is not None:
            yield from _lines([path[-3] if isinstance(parent, ast.keyword) else parent])
        elif isinstance(parent, ast.If):
            kept, dropped = (parent.body, parent.orelse) if value else (parent.orelse, parent.body)
            yield from self._choose(path[:-1], kept, dropped)
        elif isinstance(parent, ast.IfExp) and node is parent.test:
            _check_droppable([parent.orelse if value else parent.body])
        elif isinstance(parent, ast.Assert) or places.last_name(parent).startswith("assert"):
            if not value or not self._files.ships(file) or not isinstance(parent, ast.Assert):
                raise _Stays("it is all that this assertion checks")
            yield from _lines([parent])
        elif isinstance(parent, ast.While | ast.comprehension | ast.match_case) and not value:
            raise _Stays("what it guards would never run again, so delete that")
        elif isinstance(parent, ast.Assign | ast.AnnAssign) and not places.function_around(path):
            names = map(variable_of, parent.targets if isinstance(parent, ast.Assign) else [parent.target])
            offered = self._project.syntax(file).offered
            if self._files.ships(file) and any(name in offered or not name.startswith("_") for name in names):
                raise _Stays("it defines a public name")
            yield from _lines([parent])

    def _choose(self, path: _Path, kept: Sequence[ast.stmt], dropped: Sequence[ast.AST]) -> Iterator[int]:
        """Yields the lines that go when the last of these nodes gives way to one of its blocks."""
        *_, parent, node = path
        after: list[ast.stmt] = []
        for block in (getattr(parent, field, []) for field in ("body", "orelse", "finalbody")):
            if kept and isinstance(kept[-1], _ENDS) and node in block:
                after = block[block.index(node) + 1 :]
        _check_droppable([*dropped, *after])
        yield from set(_lines([node, *after])) - set(_lines(kept))

    def _check_floor(self, file: str, path: _Path, dropped: Sequence[Sequence[ast.stmt]]) -> None:
        if not self._files.ships(file):
            return
        if any(Place(file, line) in self._promise.checks for line in _lines(path[-1:])):
            raise _Stays(FLOOR_CHECK)
        function = places.function_around(path)
        if function is None and any(map(floor_checks.complains, dropped)):
            raise _Stays(FLOOR_CHECK)
        if function and floor_checks.is_one(function, self._files.is_called_at_import, self._project.spellings):
            raise _Stays(FLOOR_CHECK)

    def _fold(self, at: Evaluator, node: ast.expr, known: Mapping[ast.AST, bool], *, is_tested: bool) -> bool | None:
        """Returns the value of a condition, if its dead parts settle it. Raises _Stays if the rest has to run."""
        if node in known:
            return known[node]
        if isinstance(node, ast.UnaryOp) and places.is_not(node):
            value = self._fold(at, node.operand, known, is_tested=True)
            return None if value is None else not value
        if not isinstance(node, ast.BoolOp):
            return None
        goes_on = isinstance(node.op, ast.And)
        open_before: list[ast.expr] = []
        for index, operand in enumerate(node.values):
            value = self._fold(at, operand, known, is_tested=is_tested)
            is_last = index == len(node.values) - 1
            if value is None:
                open_before.append(operand)
                continue
            if (value != goes_on or is_last) and not is_tested and not all(is_boolean(at, one) for one in open_before):
                raise _Stays("the value of the operand before it is used")
            if value != goes_on:
                if any(self._effects(self._values.releases.newest).in_operand(at, one) for one in open_before):
                    raise _Stays(_SIDE_EFFECT)
                _check_droppable(node.values[index + 1 :])
                return value
        return None if open_before else goes_on


def _check_droppable(nodes: Sequence[ast.AST]) -> None:
    pending = list(nodes)
    for node in pending:
        if isinstance(node, _SHAPES_ITS_FUNCTION):
            raise _Stays("its dead branch has a `yield`, `global` or `nonlocal`, which bears on the whole function")
        if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda):
            pending += ast.iter_child_nodes(node)


def _lines(nodes: Sequence[ast.AST]) -> range:
    if not nodes:
        return range(0)
    first = [*getattr(nodes[0], "decorator_list", ()), nodes[0]][0]
    return range(vars(first)["lineno"], vars(nodes[-1])["end_lineno"] + 1)


def _outermost(dead: Sequence[Guard]) -> list[Guard]:
    """Returns the guards without those that another takes along, or says again."""
    alone = {guard.nodes[0]: guard.value for guard in dead if len(guard.nodes) == 1}

    def says_more(guard: Guard) -> bool:
        holder = guard.path[-1]
        if len(guard.nodes) == 1 or not isinstance(holder, ast.BoolOp):
            return True
        return _truth(ast.BoolOp(holder.op, [one for one in holder.values if one in guard.nodes]), alone) is None

    telling = list(filter(says_more, dead))
    holders = {node: guard for guard in telling for node in guard.nodes if guard.kind is not Kind.TRY}
    holders |= {node: guard for guard in telling for node in guard.nodes if len(guard.nodes) > 1}
    return [one for one in telling if all(holders.get(node, one) is one for node in (*one.path, one.nodes[0]))]


def _truth(node: ast.AST, known: Mapping[ast.AST, bool]) -> bool | None:
    if isinstance(node, ast.UnaryOp) and places.is_not(node):
        inner = _truth(node.operand, known)
        return None if inner is None else not inner
    if not isinstance(node, ast.BoolOp):
        return known.get(node)
    truths = {_truth(one, known) for one in node.values}
    ends = not isinstance(node.op, ast.And)
    if ends in truths:
        return ends
    return None if None in truths else not ends


def _by_condition(guards: Sequence[Guard]) -> list[tuple[_Path, list[Guard]]]:
    found: dict[ast.AST, tuple[_Path, list[Guard]]] = {}
    for guard in guards:
        path = places.condition_around([*guard.path, guard.nodes[0]])
        found.setdefault(path[-1], (path, []))[1].append(guard)
    return list(found.values())
