"""What the wheel uses that the cell's release lacks, as `scan` finds it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from packaging.version import Version

from compat import scan
from compat.cell.build.contents import Contents
from compat.cell.environment.workspace import Workspace
from compat.cell.subject import Subject
from compat.history.releases import History
from compat.results.model import Finding
from compat.system.errors import Unavailable

_Raised = Mapping[str, frozenset[str]]


@dataclass(frozen=True)
class Uses:
    missing: tuple[Finding, ...] = ()
    silenced: int = 0
    trusted: int = 0
    guarded: Collection[str] = ()
    """Those of the modules that were asked about whose failure the project allows for."""
    unreadable: Sequence[str] = ()
    notes: Sequence[str] = ()
    is_read: bool = False


def read(workspace: Workspace, contents: Contents, subject: Subject, failed: _Raised) -> Uses:
    """`failed` has the modules that could not be imported, each with the classes of its exception."""
    if workspace.provider.is_published:
        return _read(workspace, contents, subject, failed)
    # A release that is already installed, or a nightly, is checked without an index too. Its pass verifies no floor.
    try:
        return _read(workspace, contents, subject, failed)
    except Unavailable as error:
        return Uses(notes=[f"the wheel was not scanned, so its functions and guards are not known: {error}"])


def _read(workspace: Workspace, contents: Contents, subject: Subject, failed: _Raised) -> Uses:
    cell = workspace.cell
    project = cell.settings.project
    history = History(subject.index(cell), cell.framework)
    if not history.all_releases:
        return Uses()
    release = Version(workspace.choice.release.base_version)
    source = scan.Source.installed(workspace.site, contents.wheel.files)
    declared = partial(subject.requirements, project)
    request = scan.Request(source, cell.settings, workspace.site, workspace.choice.bound, declared, will_build=True)
    with scan.started(history, request, including=release) as analysis:
        guarded = {module for module, error in failed.items() if analysis.is_guarded(module, error, release)}
        if not analysis.may_fail(release):
            return Uses(guarded=guarded, is_read=True)
        found = analysis.scan([release])
        of_extras = analysis.against_extras(release)
    missing = [
        replace(one, file=subject.file_behind(one.file, project) or one.file)
        for one in dict.fromkeys((*found.missing, *found.removed, *found.in_functions, *of_extras))
    ]
    missing.sort(key=lambda one: (one.file, one.line))
    return Uses(tuple(missing), len(found.silenced), len(found.trusted), guarded, found.unreadable, is_read=True)
