"""The choose stage: a cell's release and Python. A floor is replaced only if nobody could install it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from packaging.version import Version

from compat.cell.resolve.installable import Installable, admits
from compat.cell.subject import Subject
from compat.index import File
from compat.matrix import bounds
from compat.matrix.cells import Cell
from compat.project.declared import Bound
from compat.results.model import Cause, Role
from compat.system.errors import Unavailable
from compat.toolchain import pythons
from compat.toolchain.pythons import Python


@dataclass(frozen=True)
class Choice:
    release: Version
    python: Python
    bound: Bound
    floor: Version | None
    file: File | None
    """None for a framework that is already installed."""
    uninstallable: tuple[Version, ...] = ()
    """The admitted releases that were passed over."""
    notes: tuple[str, ...] = ()


class NoChoice(Unavailable):
    def __init__(self, release: Version | None, cause: str, message: str, remedy: str) -> None:
        super().__init__(cause, message, remedy)
        self.release = release


def choose(cell: Cell, subject: Subject) -> Choice:
    index = subject.index(cell)
    releases = index.releases(cell.framework.name)
    allowed = subject.manifest(cell.settings.project).requires_python
    needs_headers = subject.is_native(cell.settings)
    best: Choice | None = None
    refusal: NoChoice | None = None
    for python in pythons.candidates(cell.settings.python):
        if not admits(allowed, python) or (needs_headers and not python.has_headers):
            continue
        installable = Installable(index, cell.framework, subject.bound(cell, python.version), allowed)
        wanted, passed_over = _wanted(cell, installable, releases)
        file = next(filter(None, (installable.here(release, python) for release in wanted)), None)
        if file and (not best or Version(file.version.public) > best.release):
            best = _choice(installable, file, python, _floor(installable), passed_over)
        # The newest release may need a newer Python than the first that works.
        may_do_better = best and cell.wants_newest and wanted and best.release != wanted[0]
        if best and not may_do_better:
            break
        refusal = refusal or _refusal(cell, installable, wanted)
    if not best:
        message = f"the project needs Python {allowed}, and `python` is {cell.settings.python or 'not to be had'}"
        raise refusal or NoChoice(None, "no-python", message, "Correct `python` in matrix.toml.")
    if cell.settings.pre and cell.wants_newest and not best.release.is_prerelease:
        note = f"the index has no release candidate after {best.release} that the bound admits and that fits here"
        best = replace(best, notes=(*best.notes, note))
    if subject.given and best.uninstallable:  # its users, on its Python, can have no release below this
        return replace(best, floor=best.release)
    return best


def _floor(installable: Installable) -> Version | None:
    """Returns the lowest release that the bound admits, whether or not the index has it."""
    index, name, bound = installable.index, installable.framework.name, installable.bound
    if not bound.source:
        return None
    stated = bound.source.version
    if bound.admits(stated) and (stated in index.releases(name) or index.has_unknown_gaps(name)):
        return stated
    return bounds.lowest_admitted(bound, index.known(name))


def _wanted(cell: Cell, installable: Installable, releases: Sequence[Version]) -> tuple[list[Version], list[Version]]:
    """Returns releases in order of preference, and those below them that nobody can install.

    There is more than one to prefer only where no particular release is claimed.
    """
    bound = installable.bound
    listed = list(releases)
    if cell.wants_newest:
        listed += installable.index.previews(cell.framework.name, are_wanted=cell.settings.pre)
        listed = [one for one in listed if installable.index.is_allowed(cell.framework.name, one)]
    # The index of one build also lists a few old wheels for other platforms.
    admitted = [one for one in listed if bound.admits(one) and not installable.is_gap(one)]
    version, floor = cell.version, cell.settings.floor
    if cell.settings.acknowledged and floor and bound.source and floor < bound.source.version:
        version, floor = cell.release, None  # the bound has since been raised past what was acknowledged
    passed_over = []
    if bound.source and cell.key.release == Role.MIN and not floor:
        passed_over = list(takewhile(installable.why_nobody_can_install, admitted))
    if passed_over == admitted:
        passed_over = []
    if version:
        # As the index spells it: 2.1.0 for 2.1.
        return [next((release for release in releases if release == version), version)], passed_over
    if bound.source and not cell.wants_newest:
        return admitted[len(passed_over) :][:1], passed_over
    # A computed bound shows in the wheel's metadata, and the newest release is likeliest to build one.
    if cell.wants_newest or bound.is_computed:
        return admitted[::-1], passed_over
    return admitted, passed_over


def _choice(
    installable: Installable, file: File, python: Python, floor: Version | None, passed_over: list[Version]
) -> Choice:
    name, release = installable.framework.name, Version(file.version.public)
    files = installable.index.files(name)
    notes = []
    if floor and (floor not in files or installable.is_gap(floor)):
        lacks = "lacks" if floor > min(files) else "starts above"
        notes.append(f"the index {lacks} {name} {floor}, so that release cannot be tested")
        passed_over = []  # nothing is known of those that it lacks
    if passed_over:
        span = " to ".join(map(str, dict.fromkeys([passed_over[0], passed_over[-1]])))
        why = installable.why_nobody_can_install(passed_over[-1])
        notes.append(f"{name} {span} cannot be installed by anyone ({why}); {release} is the lowest that can")
    return Choice(release, python, installable.bound, floor, file, tuple(passed_over), notes=tuple(notes))


def _refusal(cell: Cell, installable: Installable, wanted: Sequence[Version]) -> NoChoice:
    name = cell.framework.name
    remedy = "Declare a bound that can be installed, or set `python` or `index`."
    if not wanted:
        return NoChoice(
            None, "no-release", f"the index has no {name} that {installable.bound.specifier} admits", remedy
        )
    release = wanted[0]
    if release not in installable.index.files(name):
        return NoChoice(release, "no-release", f"the index has no {name} {release}", remedy)
    why = installable.why_nobody_can_install(release)
    if why:
        return NoChoice(release, Cause.NO_WHEEL, f"{name} {release} cannot be installed by anyone: {why}", remedy)
    native = installable.twin_wheels(release) if cell.framework.twin else installable.files(release)
    offered = sorted({tag.interpreter for file in native if file.is_for_this_machine for tag in file.tags})
    python = cell.settings.python or str(installable.pythons) or "here"
    has = "no wheel for this platform"
    if offered:
        has = f"wheels for {', '.join(offered)}, none for Python {python}"
    return NoChoice(release, Cause.NO_WHEEL, f"{name} {release} has {has}", remedy)
