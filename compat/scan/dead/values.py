"""What an expression comes to on a release, whichever way the program gets to it."""

import ast
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import pairwise

from packaging.version import Version

from compat.history.api import outline
from compat.history.api.definitions import bindings
from compat.scan.dead.releases import CertainRelease, Releases
from compat.scan.flow import Project
from compat.scan.flow.evaluator import Comprehension, Evaluator
from compat.scan.flow.program import Program
from compat.scan.flow.state import UNSET, Scope, State, Variables
from compat.scan.flow.syntax import Definition, changed_in_place
from compat.scan.flow.values import UNKNOWN, Cell, Origin, Value

_Inner = Definition | ast.Lambda | Comprehension


class Values:
    def __init__(self, project: Project, releases: Releases) -> None:
        self.project = project
        self.releases = releases
        self.program = cache(lambda release: Program(project, CertainRelease(releases, release), is_sketch=False))
        self._locals = cache(_locals_of)

    def at(self, release: Version, file: str, path: Sequence[ast.AST]) -> Evaluator:
        """Returns the evaluator for the last of these nodes. It knows no parameter, and no variable that changes."""
        program = self.program(release)
        module = program.module(file)
        scope = Scope(module.syntax, module.node, module)
        around = _scopes_around(path)
        variables: Variables = {}
        if not any(isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda) for node in around):
            visits = [module.visits[node] for node in path if node in module.visits]
            changing = module.syntax.global_setters
            if visits:  # at import, a variable is as the lines above have left it
                variables = {name: cell for name, cell in visits[-1].state.variables.items() if name not in changing}
                variables = {name: cell for name, cell in variables.items() if not cell.is_assumed}
        for node in around:
            variables = self._inside(node, Evaluator(program, scope, State(variables)))
        return Evaluator(program, scope, State(variables))

    def at_the_end(self, release: Version, file: str) -> Evaluator:
        program = self.program(release)
        module = program.module(file)
        return Evaluator(program, module, State(module.variables))

    def _inside(self, node: _Inner, outside: Evaluator) -> Variables:
        variables = dict(outside.state.variables)
        at = outside.at(State(variables))
        program = self.program(outside.definitions.outsiders.release.number)
        for name, statement in self._locals(node).items():
            if isinstance(statement, ast.Assign | ast.AnnAssign):
                target = statement.targets[0] if isinstance(statement, ast.Assign) else statement.target
                variables[name] = at.bound(target, at.later(statement.value)).variables.get(name, UNSET)
            elif statement:
                variables[name] = _imported(program, statement, name, outside.scope.syntax.package)
            else:
                variables[name] = UNSET
        return variables

    def of(self, release: Version, file: str, path: Sequence[ast.AST], node: ast.expr) -> Value:
        at = self.at(release, file, path)
        for part in ast.walk(node):
            if isinstance(part, ast.Name | ast.Attribute) and _is_a_chosen_table(at.value_or_unknown(part)):
                return UNKNOWN  # which any code may add to
        return at.value_or_unknown(node)


def _is_a_chosen_table(value: Value) -> bool:
    return type(value.content) in (list, dict) and value.origin is not Origin.VERSION


def _imported(program: Program, statement: ast.AST, name: str, package: str) -> Cell:
    target = dict(bindings(statement, package))[name]
    if isinstance(statement, ast.Import):
        return Cell(lambda: program.imported(target))
    module, _, last = target.rpartition(".")
    return Cell(lambda: program.imported(module, last))


def _scopes_around(path: Sequence[ast.AST]) -> list[_Inner]:
    """Returns the functions, classes and comprehensions whose variables the last node sees, the outermost first."""
    found: list[_Inner] = []
    for node, inner in pairwise(path):
        if isinstance(node, Definition) and inner not in node.body:
            continue
        if isinstance(node, _Inner):
            found = [*(one for one in found if not isinstance(one, ast.ClassDef)), node]
    return found


def _locals_of(scope: _Inner) -> dict[str, ast.AST | None]:
    """Returns each variable with the assignment or import that gives it its only value, if there is one."""
    counts: Counter[str] = Counter()
    setters: dict[str, ast.AST] = {}
    for node in _own_nodes(scope):
        if isinstance(node, ast.Import | ast.ImportFrom):
            names = [name for name, _ in bindings(node, "")]
            counts.update(names)
            setters |= dict.fromkeys(names, node)
        elif isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
            setters |= {name: node for name, _ in bindings(node, "")}
        elif isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            counts[node.id] += 1
        elif isinstance(node, ast.arg):
            counts[node.arg] += 2
        elif isinstance(name := getattr(node, "name", None), str) and not isinstance(node, ast.alias):
            counts[name] += 2
    for node in _statements_in(scope):
        for name in (*(node.names if isinstance(node, ast.Global | ast.Nonlocal) else ()), changed_in_place(node)):
            if name in counts:
                counts[name] += 1
    return {name: setters.get(name) if count == 1 else None for name, count in counts.items()}


def _statements_in(node: ast.AST) -> Iterator[ast.AST]:
    for part in () if isinstance(node, ast.expr) else outline.BLOCKS:
        for inner in getattr(node, part, ()):
            yield inner
            yield from _statements_in(inner)


def _own_nodes(scope: ast.AST) -> Iterator[ast.AST]:
    for node in ast.iter_child_nodes(scope):
        yield node
        if not isinstance(node, Definition | ast.Lambda):
            yield from _own_nodes(node)
