"""What an index offers of a release: the file for a Python here, and whether anybody could install it at all."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from packaging import tags
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from compat.frameworks import Framework
from compat.index import File, Index, sdist
from compat.project.declared import Bound, Kind
from compat.toolchain.pythons import Python

_ANY_PYTHON = [Python(f"3.{minor}") for minor in range(5, 21)]


def admits(specifier: SpecifierSet, python: Python) -> bool:
    """Returns whether the specifier admits this Python, or for a bare X.Y its latest patch."""
    version = python.version
    if version == python.minor:
        version += ".99"
    return specifier.contains(version, prereleases=True)


def _fits_anywhere(file: File, python: Python) -> bool:
    """Returns whether the file suits this Python on some platform."""
    if file.is_wheel and not any(_is_for(tag, int(python.minor[2:])) for tag in file.tags):
        return False
    return admits(file.pythons, python)


def _is_for(tag: tags.Tag, minor: int) -> bool:
    found = re.fullmatch(r"(py|cp)3(\d*)", tag.interpreter)
    if not found:
        return False
    if found[1] == "py" or tag.abi == "abi3":  # these are for every later Python too
        return int(found[2] or 0) <= minor
    return found[2] == str(minor)


@cache
def _ranks(minor: str) -> dict[tags.Tag, int]:
    """Returns the tags that a Python takes here. uv prefers the one with the higher number."""
    number = tuple(map(int, minor.split(".")))
    # packaging puts a plain `linux` first, and uv last.
    platforms = sorted(tags.platform_tags(), key=lambda platform: platform.startswith("linux_"))
    interpreter = f"cp{number[0]}{number[1]}"
    abi = f"{interpreter}m" if number < (3, 8) else interpreter
    best_first = [*tags.cpython_tags(number, [abi], platforms), *tags.compatible_tags(number, interpreter, platforms)]
    return {tag: rank for rank, tag in enumerate(reversed(best_first), start=1)}


def best_here(files: Sequence[File], python: Python) -> File | None:
    """Returns the file that this Python installs on this machine: a wheel if one fits, and otherwise an sdist."""
    ranks = _ranks(python.minor)

    def rank(file: File) -> int:
        return max((ranks.get(tag, 0) for tag in file.tags), default=0)

    fitting = [file for file in files if not file.is_wheel or rank(file)]
    fitting = [file for file in fitting if admits(file.pythons, python)]
    return max(fitting, key=lambda f: (not f.yanked, f.is_wheel, not f.version.local, rank(f), f.build), default=None)


def pythons_of(index: Index, framework: Framework, release: Version) -> list[str]:
    """Returns the minor versions that a release has wheels for, on any platform. A twin's wheels count too."""
    installable = Installable(index, framework, Bound((), None, SpecifierSet()), SpecifierSet())
    own = [*installable.files(release), *index.elsewhere(framework.name).get(release, ())]
    usable = installable.pythons_for(own)
    if framework.twin:
        twins = installable.twin_wheels(release)
        usable = [python for python in usable if any(_fits_anywhere(file, python) for file in twins)]
    if _ANY_PYTHON[-1] in usable:
        return [f"{usable[0].minor}+"]
    return [python.minor for python in usable]


@dataclass(frozen=True)
class Installable:
    """Which files of a framework's releases can be installed beside a project."""

    index: Index
    framework: Framework
    bound: Bound
    pythons: SpecifierSet
    """Those that the project supports."""

    def files(self, release: Version) -> list[File]:
        """Returns the release's wheels, or its sdist if it has none."""
        files = self.index.files(self.framework.name).get(release, [])
        wheels = [file for file in files if file.is_wheel]
        if not wheels and self.framework.installs_from_sdist:
            return files
        return wheels

    def here(self, release: Version, python: Python) -> File | None:
        file = best_here(self.files(release), python)
        if file and self.framework.twin and not best_here(self.twin_wheels(release), python):
            return None
        return file

    def why_nobody_can_install(self, release: Version) -> str | None:
        """Returns None if there is a platform, and a Python that the project supports, on which somebody can."""
        name, twin = self.framework.name, self.framework.twin
        usable = self.pythons_for(self.files(release))
        if not usable:
            others = [file for file in self.index.elsewhere(name).get(release, ()) if file.is_wheel]
            if self.pythons_for(others) or self.index.has_unknown_gaps(name):
                return None
            return f"no wheel for Python {self.pythons or '3'}"
        if twin and not any(_fits_anywhere(file, python) for file in self.twin_wheels(release) for python in usable):
            return f"the index has no {twin} that goes with it"
        return None

    def is_gap(self, release: Version) -> bool:
        """Returns whether it is only the index of this one build that has no wheel of the release for this platform."""
        name = self.framework.name
        return not any(file.is_for_this_machine for file in self.files(release)) and self.index.is_variant(name)

    def pythons_for(self, files: Sequence[File]) -> list[Python]:
        return [p for p in _ANY_PYTHON if admits(self.pythons, p) and any(_fits_anywhere(file, p) for file in files)]

    def twin_wheels(self, release: Version) -> list[File]:
        """Returns the wheels of the newest twin up to the release's number, if the release and the project take it."""
        offered = self.index.files(self.framework.twin or "")
        wheels = {v: [f for f in files if f.is_wheel and not f.yanked] for v, files in offered.items() if v <= release}
        newest = max(
            (version for version, files in wheels.items() if files and not version.is_prerelease), default=None
        )
        if not newest:
            return []
        if newest < release and (newest < self._twin_minimum(release) or self._refuses(newest, release)):
            return []
        return wheels[newest]

    def _refuses(self, twin: Version, release: Version) -> bool:
        """Returns whether the project wants the twin that the index lacks. A bound above that excludes the release."""
        own = [d for d in self.bound.declarations if d.package == self.framework.twin and d.kind is Kind.RUNTIME]
        return any(d.specifier.contains(release) and not d.specifier.contains(twin) for d in own if not d.nested)

    def _twin_minimum(self, release: Version) -> Version:
        """Returns the oldest twin that the release's own source accepts."""
        any_twin = Version("0")
        files = self.files(release)
        if not files or not self.framework.twin_minimum:
            return any_twin
        member, pattern = self.framework.twin_minimum
        wheel = sdist.as_wheel(files[0], self.index.client)
        if member not in wheel.members:
            return any_twin
        found = re.search(pattern, wheel.read(member).decode(errors="replace"))
        return Version(found[1]) if found else any_twin
