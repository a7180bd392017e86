"""The matrix as it was before a change, in a copy of the repository."""

import contextlib
from dataclasses import replace
from pathlib import Path

from compat.matrix import config
from compat.matrix.config.matrix import Copied, FrameworkTable, Layer, Matrix
from compat.project import declared
from compat.project.base import Base
from compat.project.declared import Bound
from compat.results.model import Place
from compat.system.errors import UsageError
from compat.system.paths import relative


def base_of(matrix: Matrix, ref: str) -> Base:
    base = Base.of(matrix.root, ref)
    for project in matrix.projects:
        if not project.is_relative_to(base.top):
            raise UsageError(f"--base {ref}: the project in {project} lies outside the repository of the matrix")
    return base


def matrix_for(framework: str, today: Matrix, copied: Copied) -> Matrix:
    """Returns the base's own matrix, or today's for a change that brings the matrix or the framework's table."""
    with contextlib.suppress(UsageError):
        own = config.load(_in_copy(today.path, copied))
        if framework in own.frameworks and own.settings(framework).project.is_relative_to(copied.copy):
            return replace(own, copied=copied)
    root = _in_copy(today.root, copied)
    return replace(
        today,
        path=_in_copy(today.path, copied),
        build=_moved(today.build, copied),
        frameworks={
            name: replace(table, settings=_moved(table.settings, copied), declared_in=_present(table, root))
            for name, table in today.frameworks.items()
        },
        overrides=tuple(replace(one, settings=_moved(one.settings, copied)) for one in today.overrides),
        copied=copied,
    )


def widened_at(today: Matrix, bound: Bound, earlier: Matrix, before: Bound | None) -> Place:
    """Returns the line by which a change holds the project to more releases."""
    if before and before.specifier == bound.specifier:  # so it is an acknowledged floor that has moved
        return Place(today.path.name, next((one.line for one in today.overrides if "floor" in one.settings), 1))
    if bound.source:
        return Place(relative(bound.source.path, today.root), bound.source.line)
    if before and before.source:
        return Place(relative(before.source.path, earlier.root), before.source.line)
    return Place(today.path.name, 1)


def _in_copy(path: Path, copied: Copied) -> Path:
    return copied.copy / path.relative_to(copied.original)


def _present(table: FrameworkTable, root: Path) -> tuple[str, ...]:
    return tuple(glob for glob in table.declared_in if declared.matching(root, glob))


def _moved(layer: Layer, copied: Copied) -> Layer:
    if "project" not in layer:
        return layer
    return {**layer, "project": _in_copy(layer["project"], copied)}
