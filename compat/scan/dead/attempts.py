"""A `try` that does nothing but fetch names of the framework's, and so is a test of the release."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass

from packaging.version import Version

from compat.history.api.signatures import written
from compat.scan.dead.files import Files
from compat.scan.dead.guard import Guard, Kind
from compat.scan.dead.releases import Releases
from compat.scan.dead.text import Path, code_of, span_of
from compat.scan.flow import Project, Weak, errors
from compat.scan.flow.errors import Error
from compat.scan.source.mentions import How, Site


@dataclass(frozen=True)
class _Fetch:
    statement: ast.stmt
    name: str
    error: Error


class _DoesMore(Exception):
    pass


def dead_try(files: Files, project: Project, releases: Releases, file: str, path: Path) -> tuple[Guard, Weak] | None:
    """Returns the guard, and the use that tells the evaluator on which releases the handler runs."""
    node = path[-1]
    if not isinstance(node, ast.Try) or not node.handlers or node.finalbody:
        return None
    try:
        fetches = [one for statement in node.body for one in _fetches(files, releases, file, statement)]
    except _DoesMore:
        return None
    if not fetches:
        return None
    first = fetches[0]
    catch = errors.of_handler(node.handlers[0], (), may_refuse=False)

    def gets_through(release: Version) -> bool | None:
        found = [_succeeds(one, releases, release) for one in fetches]
        if found[0] is False and first.statement is node.body[0] and catch.takes(first.error):
            return False
        return True if all(found) else None

    settled = releases.settled(gets_through)
    if not settled:
        return None
    value, since = settled
    syntax = project.syntax(file)
    doubt = None
    if not value and node.handlers[0].name:
        doubt = "its handler takes the error"
    code = f"try: {code_of(syntax, span_of(syntax, first.statement))}"
    guard = Guard(file, Kind.TRY, (span_of(syntax, node),), code, value, since, [node], path[:-1], doubt)
    error = first.error if catch.takes(first.error) else catch.classes
    dates = (since, None) if value else (None, since)
    in_function = any(isinstance(one, ast.FunctionDef | ast.AsyncFunctionDef) for one in path)
    return guard, Weak(file, Site.of(first.statement), in_function, How.FROM, error, *dates)


def _succeeds(fetch: _Fetch, releases: Releases, release: Version) -> bool | None:
    if "ImportError" in fetch.error:
        return releases.can_import(fetch.name, release)
    return releases.has_attribute(fetch.name, release)


def _fetches(files: Files, releases: Releases, file: str, statement: ast.stmt) -> Iterator[_Fetch]:
    """Raises _DoesMore for a statement that may fail for any other reason than the release."""
    if isinstance(statement, ast.Import):
        found = [_Fetch(statement, alias.name, errors.NO_MODULE) for alias in statement.names]
    elif isinstance(statement, ast.ImportFrom) and not statement.level:
        names = [f"{statement.module}.{alias.name}".removesuffix(".*") for alias in statement.names]
        found = [_Fetch(statement, name, errors.named("ImportError")) for name in names]
    elif isinstance(statement, ast.Assign | ast.Expr) and isinstance(statement.value, ast.Attribute):
        root, _, rest = written(statement.value).partition(".")
        found = [_Fetch(statement, f"{files.meaning(file, root)}.{rest}", errors.named("AttributeError"))]
    elif isinstance(statement, ast.Assign) and isinstance(statement.value, ast.Constant):
        found = []
    else:
        raise _DoesMore
    if not all(isinstance(target, ast.Name) for target in getattr(statement, "targets", ())):
        raise _DoesMore
    for fetch in found:
        root, dot, _ = fetch.name.partition(".")
        if root not in releases.own.modules or root not in releases.names or not dot:
            raise _DoesMore
        yield fetch
