"""A framework's declared bound as a matrix sees it, and the releases that follow from it."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path

from packaging.version import Version

from compat import frameworks
from compat.frameworks import Framework
from compat.matrix.config import FrameworkTable, Matrix
from compat.project import declared
from compat.project.declared import Bound, Declaration, Kind
from compat.project.declared.declaration import DEVICE
from compat.results.archs import Target
from compat.results.model import DeclaredAt, FrameworkResult, MarkedFloor
from compat.system.paths import relative
from compat.system.platforms import PLATFORMS, Platform


def bare_matrix(root: Path, names: Sequence[str]) -> Matrix:
    """Stands in for a matrix.toml that is not there."""
    return Matrix(root / "matrix.toml", {name: FrameworkTable(name, 0) for name in names})


def including(matrix: Matrix, names: Iterable[str], project: Path | None = None) -> Matrix:
    """Returns the matrix with these packages among its frameworks, so that their bounds can be read."""
    settings = {"project": project} if project else {}
    added = {name: FrameworkTable(name, 0, settings) for name in names}
    return replace(matrix, frameworks={**added, **matrix.frameworks})


def declarations(matrix: Matrix, name: str, project: Path | None = None) -> tuple[Declaration, ...]:
    table = matrix.frameworks[name]
    project = project or matrix.settings(name).project
    return declared.read(frameworks.get(name), project, matrix.root, table.declared_in, table.ignore_declared)


def markers(python: str | None, platform: str | None = None, arch: str | None = None) -> dict[str, str]:
    """Returns what differs from this process in a cell's marker environment."""
    env: dict[str, str] = {}
    if arch:
        env[DEVICE] = Target(() if arch == "cpu" else (arch,)).device
    if python:
        parts = python.split(".")
        full = ".".join([*parts, "0"][:3])
        env.update(python_version=".".join(parts[:2]), python_full_version=full, implementation_version=full)
    if platform:
        env.update(Platform.named(platform)._asdict())
    return env


def bound(matrix: Matrix, name: str) -> Bound:
    """Returns the lowest of the bounds that apply to the matrix's Pythons and devices."""
    settings, found = matrix.settings(name), declarations(matrix, name)
    archs = {target.device: str(target) for target in matrix.frameworks[name].archs}.values()
    pythons: Sequence[str | None] = settings.pythons or [settings.python]
    return lowest(
        Bound.choose(frameworks.get(name), found, markers(python, None, arch)) for python in pythons for arch in archs
    )


def lowest(among: Iterable[Bound]) -> Bound:
    return min(among, key=lambda one: (not one.source, Version(one.floor or "0")))


def marked_floors(
    framework: Framework, chosen: Bound, pythons: Sequence[str], arch: str, root: Path
) -> tuple[MarkedFloor, ...]:
    """Returns the other floors that markers give to any of these Pythons, on any platform."""
    found: dict[Version, MarkedFloor] = {}
    if any(declaration.marker for declaration in chosen.declarations):
        for platform, python in product(PLATFORMS, reversed(pythons)):
            source = Bound.choose(framework, chosen.declarations, markers(python, platform, arch)).source
            # Without its marker a requirement is not there at all, and a README's floor is nobody's.
            if source and source.floor and (source.marker or (chosen.source and source.kind is chosen.source.kind)):
                applies_to = source.marker or f"Python {python} on {platform}"
                marked = MarkedFloor(source.floor, applies_to, relative(source.path, root), source.line)
                found.setdefault(source.version, marked)
    return tuple(marked for version, marked in sorted(found.items()) if version != Version(chosen.floor or "0"))


def summary(chosen: Bound, root: Path, releases: Sequence[Version] = ()) -> FrameworkResult:
    places = [
        DeclaredAt(relative(d.path, root), d.line, d.bound, str(d.kind), d.package, d.extra, d.marker, d.computed)
        for d in chosen.declarations
    ]
    hidden = tuple(above_cap(chosen, releases))
    return FrameworkResult(chosen.floor, declarations=tuple(places), releases=tuple(releases), above_cap=hidden)


def lowest_admitted(chosen: Bound, releases: Sequence[Version]) -> Version | None:
    """Returns the floor. An index that starts above the bound, as a folder of wheels can, does not have it."""
    if not chosen.source:
        return None
    stated = chosen.source.version
    starts_above = bool(releases) and releases[0] > Version(stated.base_version) > Version("0")
    if starts_above and chosen.admits(stated):
        return stated
    return next((release for release in releases if chosen.admits(release)), None)


def above_cap(chosen: Bound, releases: Sequence[Version]) -> list[Version]:
    """Returns the releases after the last that the bound admits."""
    admitted = [release for release in releases if chosen.admits(release)]
    return [release for release in releases if admitted and release > admitted[-1]]


def lowest_for_anyone(chosen: Bound, releases: Sequence[Version]) -> Version:
    """Returns the lowest release that a user may have, under any marker, extra or branch of setup.py."""
    source = chosen.source
    if not source:
        return releases[0]
    own = [one for one in chosen.declarations if one.package == source.package and not one.nested]
    required = [one for one in own if one.kind is Kind.RUNTIME]
    peers = required or [one for one in own if one.kind is source.kind and one.is_for_users == source.is_for_users]
    if any(one.floor and not one.marker and not one.device and not one.is_passed_over for one in required):
        peers = [one for one in peers if one.floor]  # since that one binds everybody
    least = min(peers, key=lambda one: one.version, default=source)
    if not least.floor:
        return releases[0]
    return lowest_admitted(Bound((least,), least, least.specifier), releases) or least.version
