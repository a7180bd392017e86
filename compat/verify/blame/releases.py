"""Holds a failure against what a log alone does not have: the other releases and the project's files."""

import contextlib
import re
from dataclasses import replace
from pathlib import Path

from packaging.version import Version

from compat.history.releases import History
from compat.history.timeline import samples
from compat.index import Index
from compat.results.model import Blame, Cause, Diagnosis, Place
from compat.scan import nvidia
from compat.system.errors import Unavailable
from compat.system.paths import relative
from compat.verify.blame import headers
from compat.verify.inputs import Inputs
from compat.verify.replay import Limit, Replay, message_of
from compat.verify.workspace import Workspace

_NAMED = (Cause.MISSING_NAME, Cause.MISSING_MODULE, Cause.MISSING_ATTRIBUTE, Cause.MISSING_HEADER, Cause.REMOVED_API)
_NEEDS_PROOF = (Cause.MISSING_SYMBOL, Cause.MISSING_ARGUMENT, Cause.MISSING_OPTION)
"""A library left out of the link, or a misspelling, looks the same, and no release's source can tell them apart."""


def review(found: Diagnosis, workspace: Workspace, inputs: Inputs, replay: Replay | None) -> Diagnosis:
    """Returns the diagnosis with its blame corrected, and its paths as the user knows them.

    `replay` holds the compiles to try on other releases' headers.
    """
    found = replace(found, place=_in_project(found.place, workspace, inputs))
    if found.cause in (Cause.MISSING_LIBRARY, Cause.MISSING_SYSTEM_HEADER):
        found = _missing_file(found, workspace, inputs)
    elif found.blame is not Blame.MACHINE:
        found = _against_others(found, workspace, inputs, replay)
    return replace(found, error=workspace.shortened(found.error), excerpt=workspace.shortened(found.excerpt))


def on_toolkit(found: Diagnosis, toolkit: str | None, inputs: Inputs) -> Diagnosis:
    """Returns the diagnosis as settled if the name came to CUDA after this toolkit, and as open if not."""
    used = re.fullmatch(r"nvcc (\d+\.\d+)\S*", toolkit or "")
    with contextlib.suppress(Unavailable, OSError):
        dates = nvidia.lifetime(found.subject or "", Index(inputs.matrix.root)) if used else None
        if used and dates and dates.product == nvidia.CUDA and dates.since and dates.since > Version(used[1]):
            remedy = f'Set `cuda = "{dates.since}"`, or guard the use by CUDA_VERSION.'
            return replace(found, history=f"exists since CUDA {dates.since}", remedy=remedy)
    remedy = "Read the log. Only a pass on another release would show that the bound is the cause."
    return replace(found, blame=Blame.UNKNOWN, cause=Cause.UNRECOGNISED, remedy=remedy, wants_control=True)


def _missing_file(found: Diagnosis, workspace: Workspace, inputs: Inputs) -> Diagnosis:
    """Returns the diagnosis as settled, unless another release brings a file of that name."""
    cell, name = workspace.cell, re.sub(r"^(\.\.?/)+", "", found.subject or "")
    source = inputs.tree(cell.settings.project)
    if found.cause == Cause.MISSING_SYSTEM_HEADER and (path := source.left_out(name)):
        why = "git ignores it" if path.is_relative_to(source.root) else "it lies outside the repository or project"
        remedy = (
            f"compat builds a copy, which lacks {relative(path, inputs.matrix.root)} since {why}. "
            "Have git track it, make it in the build, or name its folder in `env` as CPATH."
        )
        return replace(found, remedy=remedy, wants_control=False)
    with contextlib.suppress(Unavailable, OSError):
        history = History(inputs.index(cell), cell.framework)
        others = samples([release for release in history.releases if release != workspace.choice.release], 2)
        members = (member for release in others for wheel in history.wheels(release) for member in wheel.members)
        pattern = re.compile(rf"/(lib)?{re.escape(name)}(\.so[\d.]*|Config\.cmake)?$")
        return replace(found, wants_control=found.wants_control and any(map(pattern.search, members)))
    return found


def _against_others(found: Diagnosis, workspace: Workspace, inputs: Inputs, replay: Replay | None) -> Diagnosis:
    if found.cause in _NEEDS_PROOF:
        return replace(found, blame=Blame.UNKNOWN, wants_control=True)
    if not workspace.provider.is_published or found.blame is Blame.UNKNOWN:
        return found
    with contextlib.suppress(Unavailable, OSError):
        history = History(inputs.index(workspace.cell), workspace.cell.framework)
        roots = (*history.framework.modules, *history.framework.header_roots)
        if found.cause in _NAMED and re.split(r"[./]", found.subject or "")[0] in roots:
            return _by_name(found, history, workspace.choice.release)
        if found.cause in _NAMED:  # a method or an operator, which only native code defines
            return replace(found, blame=Blame.UNKNOWN, wants_control=True)
        if replay and replay.failed and message_of(found) and found.cause != Cause.CXX_STANDARD:
            return _by_headers(found, replay, history, workspace)
    return found


def _by_headers(found: Diagnosis, replay: Replay, history: History, workspace: Workspace) -> Diagnosis:
    limit = Limit(workspace.runner.deadline, workspace.progress)
    try:
        return headers.review(found, replay, limit, history, workspace.choice.release)
    except Unavailable as error:
        if error.cause != Cause.TIMEOUT or found.blame is not Blame.RELEASE:
            raise
        return replace(found, blame=Blame.UNKNOWN, wants_control=True)  # it could as well be a misspelling


def _by_name(found: Diagnosis, history: History, release: Version) -> Diagnosis:
    name = found.subject or ""
    try:
        if not history.lacks(release, name):
            # It may be in the wheel: an include path is missing, or a submodule that had to be imported first.
            return replace(found, blame=Blame.UNKNOWN, wants_control=True)
        if since := history.since(name, release):
            return replace(found, since=since, history=f"exists since {since}")
        if (having := history.last_with(name, release)) and (gone := history.removed(name, having, release)):
            return replace(found, history=f"removed in {gone}")
        others = [other for other in history.releases if other != release]
        if others and found.cause != Cause.REMOVED_API and all(history.lacks(other, name) for other in samples(others)):
            # Native code can add a name that no stub shows, so there a control may still overrule this.
            is_stubbed = bool(history.answer(release, name).stubbed)
            return replace(found, blame=Blame.PROJECT, remedy=headers.ON_NO_RELEASE, wants_control=is_stubbed)
    finally:
        history.save()
    return found


def _in_project(place: Place | None, workspace: Workspace, inputs: Inputs) -> Place | None:
    """Returns the user's file behind a path in the copy or in site-packages."""
    if not place:
        return None
    path = Path(place.file)
    if path.is_relative_to(workspace.source):
        tail = path.relative_to(workspace.source).as_posix()
    else:
        tail = re.sub(r"^.*site-packages/|^(\.\./)+(src/)?", "", place.file)
    file = inputs.file_behind(tail, workspace.cell.settings.project)
    return Place(file, place.line) if file else None
