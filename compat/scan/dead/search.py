"""Finds a project's dead guards in Python: from each lead, and then wherever what was found there is used."""

import ast
from collections import deque
from collections.abc import Iterable, Iterator
from functools import partial

from packaging.version import Version

from compat.scan.dead import places, skips
from compat.scan.dead.attempts import dead_try
from compat.scan.dead.files import Files, Places
from compat.scan.dead.guard import Guard, Kind
from compat.scan.dead.names import Names
from compat.scan.dead.releases import Releases
from compat.scan.dead.text import Path, code_of, paths_at, span_of, utf8, word_in
from compat.scan.dead.values import Values
from compat.scan.flow import Project
from compat.scan.flow.calls import SKIPS_ON
from compat.scan.flow.outside import Listing
from compat.scan.flow.syntax import Definition, Function
from compat.scan.flow.values import Origin, Value

_Operand = ast.Name | ast.Attribute | ast.Call | ast.Compare
_BLOCKS = (ast.If, ast.Try)


class Search:
    def __init__(self, files: Files, project: Project, releases: Releases) -> None:
        self._files = files
        self._releases = releases
        self.project = project
        self.values = Values(self.project, releases)
        self.names = Names(files, self.values)
        self._found: list[Guard] = []
        self._pending: deque[tuple[str, Path]] = deque()
        self._seen: dict[ast.AST, Value] = {}
        self._asked: set[object] = set()

    def run(self) -> list[Guard]:
        framework = self._releases.own.name
        # These come first, since the evaluator has to know their outcomes.
        for file, path in list(self._at(self._files.tries(framework))):
            if found := dead_try(self._files, self.project, self._releases, file, path):
                self._found.append(found[0])
                self.project.weak.setdefault(file, []).append(found[1])
                self._follow(file, path, Origin.DECIDED)
        self._pending += self._at(self._files.tests(framework))
        while self._pending:
            self._look(*self._pending.popleft())
        return [guard for guard in self._found if not self.names.can_change(guard)]

    def _at(self, leads: Places) -> Iterator[tuple[str, Path]]:
        for file, offsets in leads:
            yield from ((file, path) for path in paths_at(self.project, file, offsets))

    def _is_new(self, question: object) -> bool:
        is_new = question not in self._asked
        self._asked.add(question)
        return is_new

    def _look(self, file: str, path: Path) -> None:
        """Looks at each expression around a place."""
        if isinstance(path[-1], ast.alias):
            self.names.note_import(file, path[-1])
            if path[-1].asname:
                self._seek(path[-1].asname, [file, *self._files.taking(path[-1].asname)])
            return
        self.names.note_patch(file, path)
        origin = Origin.PLAIN
        for count, node in enumerate(path, 1):
            around = path[:count]
            if isinstance(node, ast.BoolOp) and self._is_new(node):
                self._found += self._dead_together(file, around)
            if not isinstance(node, _Operand) or not isinstance(getattr(node, "ctx", ast.Load()), ast.Load):
                continue
            if node not in self._seen:
                self._seen[node] = self.values.of(self._releases.newest, file, around, node)
                self._found += self._dead_at(file, around, self._seen[node])
            is_listing = isinstance(self._seen[node].content, Listing)
            origin = max(origin, Origin.DECIDED if is_listing else self._seen[node].origin)
        if origin or self.names.is_a_helper(places.last_name(path[-1])):
            self._follow(file, path, origin)

    def _dead_at(self, file: str, path: Path, newest: Value) -> Iterator[Guard]:
        if places.is_a_mark(path):
            if places.last_name(path[-1]) not in SKIPS_ON:
                yield from skips.dead_skips(self.values, file, path)
        elif newest.origin and not isinstance(path[-2], ast.Expr) and not self._is_no_test(file, path):
            yield from self._dead(file, path[:-1], path[-1:], path[-1], is_tested=places.is_tested(path))

    def _is_no_test(self, file: str, path: Path) -> bool:
        """Returns True for a check of some result that the release only has a say in, and for a search in its text."""
        node = path[-1]
        if not isinstance(node, ast.Compare):
            return False
        sides = [self.values.of(self._releases.newest, file, path, one) for one in (node.left, *node.comparators)]
        if isinstance(node.ops[0], ast.In | ast.NotIn):
            return sides[1].origin is Origin.VERSION and type(sides[1].content) not in (tuple, list, dict)
        return not isinstance(node.ops[0], ast.Is | ast.IsNot) and all(
            one.origin is not Origin.VERSION for one in sides
        )

    def _dead_together(self, file: str, path: Path) -> Iterator[Guard]:
        """Yields operands such as `major == 1 and minor < 8`, of which at least one is live by itself."""
        node = path[-1]
        assert isinstance(node, ast.BoolOp)
        newest = self._releases.newest
        about_it = [one for one in node.values if self._is_about_the_release(file, [*path, one], newest)]
        if len(about_it) > 1:
            whole = ast.copy_location(ast.BoolOp(node.op, about_it), node)
            yield from self._dead(file, path, about_it, whole, is_tested=places.is_tested(path))

    def _is_about_the_release(self, file: str, path: Path, release: Version) -> bool:
        node = path[-1]
        assert isinstance(node, ast.expr)
        value = self.values.of(release, file, path, node)
        return bool(value.origin) and type(value.content) is bool and "TYPE_CHECKING" not in ast.dump(node)

    def _dead(
        self, file: str, around: Path, nodes: Iterable[ast.AST], whole: ast.AST, *, is_tested: bool
    ) -> Iterator[Guard]:
        nodes = list(nodes)
        assert isinstance(whole, ast.expr)

        def outcome(release: Version) -> bool | None:
            value = self.values.of(release, file, [*around, nodes[0]], whole)
            return value.truth if is_tested or type(value.content) is bool else None

        if outcome(self._releases.highest_floor) != outcome(self._releases.newest):
            return
        if settled := self._releases.settled(outcome):
            syntax = self.project.syntax(file)
            spans = tuple(map(partial(span_of, syntax), nodes))
            between = " and " if isinstance(getattr(whole, "op", None), ast.And) else " or "
            code = between.join(code_of(syntax, span) for span in spans)
            yield Guard(file, Kind.TEST, spans, code, *settled, nodes, around)

    def _follow(self, file: str, path: Path, origin: Origin) -> None:
        """Seeks the uses of the variables and the helper that the release has a say in, by way of this place."""
        syntax = self.project.syntax(file)
        statement = next((node for node in reversed(path) if isinstance(node, ast.stmt)), None)
        if statement is None or isinstance(statement, Definition):
            return
        top, function = path[1], places.function_around(path)
        if not isinstance(top, Definition):
            for name in syntax.stored(statement) - {*self._releases.own.modules} if origin else ():
                self.names.note_definition(name, file, top)
                if self._may_settle(file, ast.Name(name, ast.Load())):
                    self._seek(name, [file, *self._files.taking(name)])
            return
        is_stored = origin and not isinstance(statement, _BLOCKS)
        for name in syntax.stored(statement) if is_stored and function else ():
            self.names.note_local(name, file, function, statement)
            self._seek(name, [file], function)
        if _is_a_helper(top, statement, origin, syntax.lines_of(top)):
            self.names.note_definition(top.name, file, top)
            if not _only_has_switches(top) or self._may_settle(file, ast.Call(ast.Name(top.name, ast.Load()), [], [])):
                self._seek(top.name, [file, *self._files.taking(top.name)])

    def _may_settle(self, file: str, read: ast.expr) -> bool:
        """Returns False for a module's flag or helper whose value a user's machine has a say in too."""
        value = self.values.at_the_end(self._releases.newest, file).value_or_unknown(read)
        return value.is_known or value.truth is not None or value.origin is Origin.VERSION

    def _seek(self, word: str, files: Iterable[str], inside: Function | None = None) -> None:
        if not word.isidentifier():
            return
        for file in files:
            if self._is_new((word, file, inside)):
                offsets = (match.start() for match in word_in(utf8(self.project.syntax(file)), word))
                lines = range(inside.lineno, (inside.end_lineno or 0) + 1) if inside else None
                self._pending += ((file, path) for path in paths_at(self.project, file, offsets, lines))


def _only_has_switches(top: Definition) -> bool:
    """Returns whether it is a function whose parameters, if it has any, are each True or False by default."""
    if isinstance(top, ast.ClassDef):
        return False
    defaults = [*top.args.defaults, *top.args.kw_defaults]
    switches = [one for one in defaults if isinstance(getattr(one, "value", None), bool)]
    return len(switches) == sum(isinstance(node, ast.arg) for node in ast.walk(top.args))


def _is_a_helper(top: Definition, statement: ast.stmt, origin: Origin, text: str) -> bool:
    """Returns whether a call of a function or a class may come to a test of the release, or to a skip."""
    if isinstance(top, ast.ClassDef):
        return "skip" in text.lower() and "def __call__" in text
    if top.name.startswith("test"):
        return False
    if "skip" in text.lower() or isinstance(statement, ast.Return):
        return True
    returned = [node.value for node in ast.walk(top) if isinstance(node, ast.Return) and node.value]
    says_yes_or_no = any(isinstance(getattr(one, "value", None), bool) for one in returned)
    return bool(returned) and (origin is Origin.VERSION or says_yes_or_no)
