"""From judgements to a report, with paths as the user knows them."""

import contextlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from packaging.version import Version

from compat.cell.environment.workspace import Workspace
from compat.cell.observer import Observed
from compat.cell.resolve.installable import admits
from compat.cell.subject import Subject
from compat.engine import reproduce
from compat.judge import drift
from compat.judge.attempt import Conditions
from compat.judge.logs import conclusion
from compat.judge.verdict import Judgement
from compat.matrix import bounds
from compat.matrix.cells import Cell, this_platform
from compat.results.model import Cause, CellResult, FrameworkResult, Place, Report, Role, Verdict
from compat.system.errors import Unavailable
from compat.toolchain import pythons


def for_the_user(judgement: Judgement, seen: Mapping[Conditions, Observed], subject: Subject) -> Judgement:
    """Returns the judgement with the user's own files in place of the workspace's."""
    result, workspace = judgement.result, seen[judgement.conditions].workspace
    if workspace:
        result = replace(
            result,
            error=result.error and workspace.shortened(result.error),
            excerpt=result.excerpt and workspace.shortened(result.excerpt),
            notes=tuple(map(workspace.shortened, result.notes)),
            known=tuple(replace(one, error=one.error and workspace.shortened(one.error)) for one in result.known),
        )
        others = []
        for one in result.other_causes:
            place = one.place and _in_project(one.place, workspace, subject)
            others.append(replace(one, error=workspace.shortened(one.error), place=place))
        result = replace(result, other_causes=tuple(others))
        if result.place and result.cause != Cause.UNPROVED:  # a use is found in the user's file to begin with
            result = replace(result, place=_in_project(result.place, workspace, subject))
    if workspace and result.verdict is not Verdict.PASS and not subject.given:
        result = replace(result, reproduce=reproduce.line(judgement.result, seen[judgement.conditions]))
    if workspace and result.blame:
        with contextlib.suppress(OSError):  # a full disk must not hide the verdict
            workspace.runner.aside(workspace.runner.log).write(conclusion.of(result))
    controls = tuple(for_the_user(control, seen, subject) for control in judgement.controls)
    return replace(judgement, result=result, controls=controls)


def _in_project(place: Place, workspace: Workspace, subject: Subject) -> Place | None:
    """Returns the user's file behind a path in the copy or in site-packages, or None if it has none."""
    path = Path(place.file)
    if path.is_relative_to(workspace.source):
        tail = path.relative_to(workspace.source).as_posix()
    else:
        tail = re.sub(r"^.*site-packages/|^(\.\./)+(src/)?", "", place.file)
    file = subject.file_behind(tail, workspace.cell.settings.project)
    return Place(file, place.line) if file else None


def report(subject: Subject, cells: Sequence[Cell], found: Sequence[CellResult]) -> Report:
    frameworks = {}
    for name in dict.fromkeys(cell.framework.name for cell in cells):
        its_cells = [cell for cell in cells if cell.framework.name == name]
        its_results = [result for result in found if result.framework == name]
        frameworks[name] = _framework(subject, its_cells, its_results)
    return drift.conclude(subject.source, frameworks, found, subject.matrix.on_drift)


def _framework(subject: Subject, cells: Sequence[Cell], found: Sequence[CellResult]) -> FrameworkResult:
    first, root = cells[0], subject.matrix.root
    ran = [result for result in found if result.log and result.role is not Role.CONTROL]
    ran_on = {replace(result.lane, wheel=None): result.python for result in ran}
    releases: Sequence[Version] = []
    if ran and first.role is not Role.INSTALLED:
        with contextlib.suppress(Unavailable, OSError):
            releases = subject.index(first).known(first.framework.name)
    # Markers can give each cell a bound of its own. Those of the cells that ran come first.
    speaking = [cell for cell in cells if cell.key.lane in ran_on]
    speaking = speaking or [cell for cell in cells if cell.platform == this_platform()] or list(cells)
    bound = bounds.lowest(subject.bound(cell, ran_on.get(cell.key.lane, cell.settings.python)) for cell in speaking)
    allowed = subject.manifest(first.settings.project).requires_python
    supported = [minor for minor in pythons.FETCHABLE if admits(allowed, pythons.Python(minor))]
    marked = bounds.marked_floors(first.framework, bound, supported, first.key.lane.arch, root)
    return replace(bounds.summary(bound, root, releases), untested_floors=marked)
