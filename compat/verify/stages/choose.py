"""The choose stage: a cell's release and Python. A floor is replaced only if nobody could install it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from packaging.version import Version

from compat.index import File
from compat.matrix import bounds
from compat.matrix.cells import Cell
from compat.project.declared import Bound
from compat.results.model import Cause, CellResult, Role
from compat.system.errors import Unavailable
from compat.toolchain import pythons
from compat.toolchain.pythons import Python
from compat.verify.inputs import Inputs
from compat.verify.offers import Offers, admits
from compat.verify.stages.learnt import Learnt


@dataclass(frozen=True)
class Choice(Learnt):
    release: Version
    python: Python
    bound: Bound
    floor: Version | None
    file: File | None
    """None for a framework that is already installed."""
    date: str | None = None
    """When the release came out."""
    uninstallable: tuple[Version, ...] = ()
    """The admitted releases that were passed over."""

    def onto(self, result: CellResult) -> CellResult:
        return replace(
            super().onto(result),
            version=self.release,
            python=self.python.minor,
            declared=self.bound.floor,
            floor=self.floor,
            admitted=self.bound.admits(self.release),
            uninstallable=self.uninstallable,
        )


class NoChoice(Unavailable):
    def __init__(self, release: Version | None, cause: str, message: str, remedy: str) -> None:
        super().__init__(cause, message, remedy)
        self.release = release


def choose(cell: Cell, inputs: Inputs) -> Choice:
    name, index = cell.framework.name, inputs.index(cell)
    releases = index.releases(name)
    allowed = inputs.manifest(cell.settings.project).requires_python
    native = inputs.is_native(cell.settings)
    best: Choice | None = None
    refusal: NoChoice | None = None
    for python in pythons.candidates(cell.settings.python):
        if not admits(allowed, python) or (native and not python.has_headers):
            continue
        offers = Offers(index, cell.framework, inputs.bound(cell, python.version), allowed)
        wanted, passed_over = _wanted(cell, offers, releases)
        file = next(filter(None, (offers.here(release, python) for release in wanted)), None)
        if file and (not best or Version(file.version.public) > best.release):
            best = _choice(offers, file, python, _floor(offers), passed_over)
            if inputs.given and best.uninstallable:  # its users, on its Python, can have no release below this
                best = replace(best, floor=best.release)
        # The newest release may need a newer Python than the first that works.
        if best and not (cell.wants_newest and wanted and best.release != wanted[0]):
            break
        refusal = refusal or _refusal(cell, offers, wanted)
    if best:
        return best
    message = f"the project needs Python {allowed}, and `python` is {cell.settings.python or 'not to be had'}"
    raise refusal or NoChoice(None, "no-python", message, "Correct `python` in matrix.toml.")


def _floor(offers: Offers) -> Version | None:
    """Returns the lowest release that the bound admits, whether or not the index has it."""
    index, name, bound = offers.index, offers.framework.name, offers.bound
    if not bound.source:
        return None
    if (stated := bound.source.version) in index.releases(name) and bound.admits(stated):
        return stated
    if index.has_unknown_gaps(name) and bound.admits(stated):
        return stated
    return bounds.lowest_admitted(bound, index.known(name))


def _wanted(cell: Cell, offers: Offers, releases: Sequence[Version]) -> tuple[list[Version], list[Version]]:
    """Returns releases in order of preference, and those below them that nobody can install.

    There is more than one to prefer only where no particular release is claimed.
    """
    bound = offers.bound
    previews = offers.index.previews(cell.framework.name) if cell.wants_newest else []
    # The index of one build also lists a few old wheels for other platforms.
    admitted = [one for one in (*releases, *previews) if bound.admits(one) and not offers.is_gap(one)]
    # A computed bound shows in the wheel's metadata, and the newest release is likeliest to build one.
    preferred = admitted[::-1] if cell.wants_newest or bound.is_computed else admitted
    passed_over = []
    if bound.source and cell.key.release == Role.MIN and not cell.settings.floor:
        passed_over = list(takewhile(offers.why_nobody_can_install, admitted))
        passed_over = [] if passed_over == admitted else passed_over
    if cell.version:
        return [next((release for release in releases if release == cell.version), cell.version)], passed_over
    return preferred if cell.wants_newest or not bound.source else admitted[len(passed_over) :][:1], passed_over


def _choice(offers: Offers, file: File, python: Python, floor: Version | None, passed_over: list[Version]) -> Choice:
    name, release = offers.framework.name, Version(file.version.public)
    files = offers.index.files(name)
    date = _first_upload(files[release]) or _first_upload(offers.index.elsewhere(name).get(release, ()))
    notes = []
    if floor and (floor not in files or offers.is_gap(floor)):
        lacks = "lacks" if floor > min(files) else "starts above"
        notes.append(f"the index {lacks} {name} {floor}, so that release cannot be tested")
        passed_over = []  # nothing is known of those that it lacks
    if passed_over:
        span = " to ".join(map(str, dict.fromkeys([passed_over[0], passed_over[-1]])))
        why = offers.why_nobody_can_install(passed_over[-1])
        notes.append(f"{name} {span} cannot be installed by anyone ({why}); {release} is the lowest that can")
    return Choice(release, python, offers.bound, floor, file, date, tuple(passed_over), notes=tuple(notes))


def _first_upload(files: Sequence[File]) -> str | None:
    return min((file.uploaded for file in files if file.uploaded), default=None)


def _refusal(cell: Cell, offers: Offers, wanted: Sequence[Version]) -> NoChoice:
    name = cell.framework.name
    remedy = "Declare a bound that can be installed, or set `python` or `index`."
    if not wanted:
        return NoChoice(None, "no-release", f"the index has no {name} that {offers.bound.specifier} admits", remedy)
    release = wanted[0]
    if release not in offers.index.files(name):
        return NoChoice(release, "no-release", f"the index has no {name} {release}", remedy)
    if why := offers.why_nobody_can_install(release):
        return NoChoice(release, Cause.NO_WHEEL, f"{name} {release} cannot be installed by anyone: {why}", remedy)
    native = offers.twin_wheels(release) if cell.framework.twin else offers.files(release)
    offered = sorted({tag.interpreter for file in native if file.is_for_this_machine for tag in file.tags})
    python = cell.settings.python or str(offers.pythons) or "here"
    has = f"wheels for {', '.join(offered)}, none for Python {python}" if offered else "no wheel for this platform"
    return NoChoice(release, Cause.NO_WHEEL, f"{name} {release} has {has}", remedy)
