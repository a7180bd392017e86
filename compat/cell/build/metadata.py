"""After a build, the wheel's own metadata has the last word on what is declared."""

from dataclasses import replace

from packaging.version import Version

from compat.binary import BuiltWheel
from compat.cell.environment.workspace import Workspace
from compat.cell.resolve.choose import Choice
from compat.cell.subject import Subject
from compat.frameworks import Framework
from compat.matrix import bounds
from compat.matrix.cells import Cell
from compat.project import shipped
from compat.project.declared import Bound, Declaration, Kind


def restate(workspace: Workspace, wheel: BuiltWheel, subject: Subject) -> tuple[Declaration, ...] | None:
    """Returns the declarations as the metadata corrects them, or None if it agrees with what was read."""
    if subject.restated(workspace.cell):
        return None
    framework, project, choice = workspace.cell.framework, workspace.cell.settings.project, workspace.choice
    env = bounds.markers(choice.python.version)
    read = choice.bound.declarations
    manifests = [project / "setup.py", project / "pyproject.toml"]
    manifest = next((path for path in manifests if path.is_file()), project)
    stated = shipped.declarations(wheel, framework, manifest)
    source = Bound.choose(framework, stated, env).source
    if not source or source.package != framework.name or _is_only_a_features(source, choice):
        return None
    if choice.bound.source and source.version == choice.bound.source.version:
        return None
    computed = next((d for d in read if d.computed), None)
    same = next((d for d in read if d.floor and d.version == source.version and d.package == source.package), None)
    if not same and _follows(source.version, choice.release, framework):
        return None  # computed from the release that it was built with, and so no floor
    if same:
        final = replace(same, kind=source.kind, extra=source.extra, nested=False)
        final = replace(final, marker=None, device=None, is_passed_over=False)
    elif computed:
        final = replace(source, span=None, computed=True, path=computed.path, line=computed.line)
    else:
        final = replace(source, span=None, computed=True, path=manifest, line=1)
    replaced = [
        d for d in read if d.kind in (Kind.RUNTIME, Kind.EXTRA) and d.package == source.package and d.applies(env)
    ]
    return (final, *(d for d in read if d not in (same, computed, *replaced)))


def gives_bound(wheel: BuiltWheel, cell: Cell, choice: Choice) -> bool:
    """Returns False if the bound is a requirement of the project or of its build, and the wheel does not have it.

    What a README says, or an import insists on, is no part of any wheel's metadata.
    """
    source, declarations = choice.bound.source, choice.bound.declarations
    if not source or source.kind not in (Kind.RUNTIME, Kind.EXTRA, Kind.BUILD):
        return True
    env = bounds.markers(choice.python.version)
    stated = [one for one in shipped.declarations(wheel, cell.framework) if one.applies(env)]
    # If all users get the framework, an extra's bound is not theirs.
    stated = [one for one in stated if one.kind is Kind.RUNTIME] or stated
    if source.kind is Kind.BUILD:
        stated += [one for one in declarations if one.kind is Kind.ASSERT and one.path.name != "setup.py"]
    return any(one.floor and not _is_only_a_features(one, choice) and one.version >= source.version for one in stated)


def _is_only_a_features(stated: Declaration, choice: Choice) -> bool:
    """Returns whether a bound is an extra's, where the source gives all users one."""
    return stated.kind is Kind.EXTRA and choice.bound.source is not None and choice.bound.source.kind is Kind.RUNTIME


def _follows(stated: Version, release: Version, framework: Framework) -> bool:
    """Returns whether a bound is the release's own number, or the start of it."""
    if framework.patches_only_mend and not stated.micro:
        return stated.release[:2] == release.release[:2]
    return stated == release or release.release[: len(stated.release)] == stated.release
