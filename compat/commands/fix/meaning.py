"""What else an edit to a bound would change. A number that is written once may serve in several places."""

import ast
import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import cast

from compat import frameworks
from compat.frameworks import Framework
from compat.matrix import bounds
from compat.matrix.config import Matrix
from compat.project import folders
from compat.project.declared import every_requirement
from compat.project.declared.scope import scope_of
from compat.project.own import OwnFiles
from compat.system import textfile
from compat.system.errors import UsageError
from compat.system.paths import relative
from compat.system.textfile import TextFile, parse_python

_LOWER_ENDS = (">=", ">", "~=")


def also_changed(matrix: Matrix, name: str, file: TextFile, span: tuple[int, int], new: str) -> str | None:
    """Returns the words for something other than the floor that would change with this text."""
    before = _all_but_floors(matrix, name)
    with textfile.supposing({file.path: file.encode(file.raw[: span[0]] + new + file.raw[span[1] :])}):
        after = _all_but_floors(matrix, name)
    if before - after:
        words, _ = min(before - after)
        return words
    if file.path.suffix == ".py":
        return next(_other_uses(matrix, frameworks.get(name), file, span), None)
    return None


def _all_but_floors(matrix: Matrix, name: str) -> set[tuple[str, str]]:
    found = set()
    for one in (*every_requirement(matrix.settings(name).project), *bounds.declarations(matrix, name)):
        if one.package != name:
            found.add((f"the bound on {one.package}", one.bound))
        elif one.operator not in ("^", "~"):  # whose cap follows from the floor, and has been looked at
            others = (clause for clause in one.specifier if clause.operator not in _LOWER_ENDS)
            found |= {(f"{name}{clause}", "") for clause in others}
    return found


def _other_uses(matrix: Matrix, framework: Framework, file: TextFile, span: tuple[int, int]) -> Iterator[str]:
    """Yields where the constant that holds a floor is read, for something that does not name the framework."""
    about_it = re.compile("|".join(map(re.escape, framework.spellings)), re.IGNORECASE)
    constants = {name for name in _assigned_at(file, span) if not about_it.search(name)}
    if "__version__" in constants:
        yield "the project's own version"
    project = matrix.settings(framework.name).project
    module = file.path.parent.name if file.path.stem == "__init__" else file.path.stem
    others = [project / name for name in OwnFiles(project).python] if constants else []
    for path in (file.path, *(path for path in others if os.fsencode(module) in folders.content(path))):
        for use in _uses_in(path, constants):
            if not about_it.search(ast.unparse(use)):
                yield f"what {relative(path, matrix.root)}:{use.lineno} reads"


def _assigned_at(file: TextFile, span: tuple[int, int]) -> Iterator[str]:
    """Yields the names that are given the number alone."""
    scope = scope_of(file)
    for node in ast.walk(scope.node):
        if isinstance(node, ast.Assign | ast.AnnAssign) and isinstance(node.value, ast.Constant | ast.Tuple | ast.List):
            start, end = scope.span(node.value)
            is_only_the_number = not re.search(r"[A-Za-z]", file.raw[start : span[0]])
            if start <= span[0] < end and is_only_the_number:
                targets = node.targets if isinstance(node, ast.Assign) else [node.target]
                yield from (target.id for target in targets if isinstance(target, ast.Name))


def _uses_in(path: Path, names: set[str]) -> Iterator[ast.expr | ast.stmt]:
    """Yields, for each read of one of these, the requirement, keyword argument or statement that it is in."""

    def within(node: ast.AST, whole: ast.expr | ast.stmt) -> Iterator[ast.expr | ast.stmt]:
        if _name_read_by(node) in names:
            yield whole
        for inner in ast.iter_child_nodes(node):
            is_apart = isinstance(inner, ast.expr | ast.stmt) and _stands_apart(inner, node)
            yield from within(inner, cast(ast.expr | ast.stmt, inner) if is_apart else whole)

    with contextlib.suppress(UsageError):
        for statement in parse_python(TextFile.read(path)).body:
            yield from within(statement, statement)


def _name_read_by(node: ast.AST) -> str | None:
    if isinstance(node, ast.alias):
        return node.name if node.asname else None
    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
        return node.id
    return node.attr if isinstance(node, ast.Attribute) else None


def _stands_apart(node: ast.expr | ast.stmt, parent: ast.AST) -> bool:
    if isinstance(node, ast.Raise):  # the message of a version test is part of that test
        return False
    is_built_text = isinstance(node, ast.JoinedStr | ast.BinOp) and not isinstance(parent, ast.BinOp)
    if is_built_text and re.search(r"[\w}][<>=~!]=\{|[<>=~!]=' \+", ast.unparse(node)):
        return True
    return isinstance(node, ast.stmt) or isinstance(parent, ast.keyword | ast.Dict)
