"""The places in a project that lead to one of its functions, methods or classes."""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise

from compat.history.api.signatures import decorators_of, written
from compat.scan.flow import syntax
from compat.scan.flow.program import Program
from compat.scan.flow.state import Class, Scope
from compat.scan.flow.syntax import Syntax
from compat.scan.source.mentions import Point


@dataclass(frozen=True)
class Reference:
    file: str
    point: Point
    call: ast.Call | None = None
    subclass: ast.ClassDef | None = None


def to(program: Program, node: syntax.Definition, outer: Scope) -> Iterator[Reference] | None:
    """Returns None for what users can get at directly, and for what the project itself never names."""
    if isinstance(outer.node, ast.Module):
        found = _to_global(program, node, outer.syntax)
    elif isinstance(outer.node, ast.ClassDef):
        found = _to_method(program, node, outer)
    else:
        found = _in(outer.syntax, node.name, node, within=outer.node)
    first = next(found, None) if found else None
    if not found or not first:
        return None
    return chain([first], found)


def _is_public(name: str) -> bool:
    return not any(part.startswith("_") and not part.endswith("__") for part in name.split("."))


def _is_registered(node: syntax.Definition) -> bool:
    return any("regist" in name for name in decorators_of(node))


def _is_offered(node: syntax.Definition, file: Syntax) -> bool:
    """Returns whether its own module offers it to users."""
    is_a_front = file.is_package or "." not in file.module
    return _is_public(f"{file.module}.{node.name}") and (is_a_front or node.name in file.offered)


def _to_global(program: Program, node: syntax.Definition, file: Syntax) -> Iterator[Reference] | None:
    if _is_offered(node, file) or _is_registered(node):
        return None
    project = program.project
    files = sorted(project.catalog.naming(file.module, node.name), key=lambda name: name != file.file)
    found = (one for name in files for one in _to_global_in(project.syntax(name), node, file))
    return (one for one in found if not _is_for_type_checkers(project.syntax(one.file).path_to(one.point)))


def _is_for_type_checkers(path: Sequence[ast.AST]) -> bool:
    """A package that loads its modules lazily imports them there, so it says nothing of how they are reached."""
    blocks = ((node, inner) for node, inner in pairwise(path) if isinstance(node, ast.If))
    return any(written(node.test).endswith("TYPE_CHECKING") and inner in node.body for node, inner in blocks)


def _to_global_in(file: Syntax, node: syntax.Definition, home: Syntax) -> Iterator[Reference]:
    yield from _in(file, node.name, node)
    for point, path in file.naming(node.name):
        if isinstance(alias := path[-1], ast.alias):
            if alias.asname and alias.asname != node.name:
                yield from _in(file, alias.asname, node)
            if _is_passed_on(file, alias):
                yield Reference(file.file, point)
    if file is not home and file.is_package and _is_public(f"{file.module}.{node.name}"):
        stars = (one for one in ast.walk(file.tree) if isinstance(one, ast.alias) and one.name == "*")
        yield from (Reference(file.file, (star.lineno, star.col_offset)) for star in stars)


def _is_passed_on(file: Syntax, alias: ast.alias) -> bool:
    """Returns whether a module imports a name for its users, and not for itself."""
    name = alias.asname or alias.name
    if not _is_public(f"{file.module}.{name}"):
        return False
    is_used = any(isinstance(path[-1], ast.Name) for _, path in file.naming(name))
    return name in file.offered or (file.is_package and not is_used)


def _to_method(program: Program, node: syntax.Definition, body: Scope) -> Iterator[Reference] | None:
    assert isinstance(body.node, ast.ClassDef)
    assert body.outer
    if node.name.endswith("__") or _is_registered(node):
        return None
    project = program.project
    if _is_public(node.name):
        bases = program.members.lineage(Class(body.node, body.outer))
        # The framework calls what its classes define, such as `forward`.
        if not all(isinstance(one.content, Class) for one in bases) or _is_class_offered(
            program, body.node, body.outer
        ):
            return None
    files = sorted(
        {body.syntax.file, *project.catalog.reading(node.name)}, key=lambda name: (name != body.syntax.file, name)
    )
    return (one for name in files for one in _in(project.syntax(name), node.name, node))


def _is_class_offered(program: Program, node: ast.ClassDef, outer: Scope) -> bool:
    found = to(program, node, outer)
    if found is None:
        return True
    paths = (program.project.syntax(one.file).path_to(one.point) for one in found)
    return any(isinstance(path[-1], ast.alias) for path in paths)


def _in(file: Syntax, name: str, definition: syntax.Definition, within: ast.AST | None = None) -> Iterator[Reference]:
    for point, path in file.naming(name):
        node, parent = path[-1], path[-2]
        if not isinstance(node, ast.Name | ast.Attribute | ast.Constant) or definition in path:
            continue
        if (within and within not in path) or _is_only_a_mention(path):
            continue
        call = parent if isinstance(parent, ast.Call) and parent.func is node else None
        subclass = parent if isinstance(parent, ast.ClassDef) and node in parent.bases else None
        yield Reference(file.file, point, call, subclass)


def _is_only_a_mention(path: Sequence[ast.AST]) -> bool:
    """Returns whether a name stands where it leads to no call: in an annotation, a test of a type, or `__all__`."""
    if not isinstance(getattr(path[-1], "ctx", ast.Load()), ast.Load):
        return True
    for node, inner in pairwise(path):
        if inner is getattr(node, "annotation", None) or inner is getattr(node, "returns", None):
            return True
        if isinstance(node, ast.Call) and written(node.func) in ("isinstance", "issubclass") and inner in node.args[1:]:
            return True
        if isinstance(node, ast.Assign | ast.AugAssign) and syntax.is_about_all(node):
            return True
    return False
