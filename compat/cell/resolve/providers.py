"""Where a cell's framework comes from: an index, or this environment. rehearsal.py adds a stand-in."""

import json
import os
import shutil
import sys
from collections.abc import Mapping
from dataclasses import dataclass, replace
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from compat.cell.resolve import choose
from compat.cell.resolve.choose import Choice
from compat.cell.resolve.requirements import Requirements
from compat.cell.subject import Subject
from compat.index import Wheel
from compat.matrix.cells import Cell
from compat.results.model import Role
from compat.system import process
from compat.system.errors import Unavailable
from compat.toolchain import pythons
from compat.toolchain.pythons import Python

_SITES = "import json, sys; print(json.dumps([p for p in sys.path[1:] if p.endswith('-packages')]))"


def _distributions(site: Path) -> dict[str, str]:
    """Returns the version of each distribution in a folder of packages."""
    found = (one.metadata for one in metadata.distributions(path=[str(site)]))
    return {canonicalize_name(about["Name"]): about["Version"] for about in found if "Name" in about}


class Provider:
    """The framework from an index, which is the usual way. The others change only what they must."""

    is_published = True
    """Whether the version tells what the files are, so that work can be reused and other releases compared."""

    def choose(self, cell: Cell, subject: Subject) -> Choice:
        return choose.choose(cell, subject)

    def read(self, member: str, cell: Cell, choice: Choice, subject: Subject) -> str:
        """Returns the text of one of the release's files, or nothing if it has none such."""
        if not choice.file or not choice.file.is_wheel:
            return ""
        wheel = Wheel(choice.file, subject.index(cell).client)
        if member not in wheel.members:
            return ""
        return wheel.read(member).decode(errors="replace")

    def name(self, choice: Choice) -> str:
        """Returns what sets its workspace apart from the project's others."""
        return str(choice.release)

    def remaining(self, wanted: Requirements, cell: Cell) -> Requirements:
        """Returns the pins, requirements and exclusions that uv gets."""
        return wanted

    def sites(self, workspace: Path) -> tuple[Path, ...]:
        """Returns the folders of packages that the environment sees and does not hold."""
        return ()

    @property
    def distributions(self) -> Mapping[str, str]:
        """The version of each package that it supplies beside the framework."""
        return {}

    def version_of(self, package: str) -> Version | None:
        return Version(self.distributions[package]) if package in self.distributions else None


@dataclass(frozen=True)
class Installed(Provider):
    """The framework that is already in this environment or image, for `verify --installed`."""

    python: Python
    folders: tuple[Path, ...]
    packages: Mapping[str, str]

    is_published = False  # a nightly changes under one version

    @classmethod
    def find(cls, name: str) -> "Installed":
        """Looks in compat's own Python, or else the one on PATH, as when compat comes from pipx."""
        tried = list(dict.fromkeys(filter(None, [sys.executable, shutil.which("python"), shutil.which("python3")])))
        for path in tried:
            done = process.capture([path, "-B", "-c", _SITES], cwd=Path("/"))
            if done.code:
                continue
            listed = json.loads(done.out.splitlines()[-1])
            sites = [Path(site) for site in listed if os.path.isdir(site)]
            packages = {key: value for site in reversed(sites) for key, value in _distributions(site).items()}
            python = pythons.inspect(Path(path))
            if python and name in packages:
                return cls(python, tuple(sites), packages)
        message = f"{name} is not installed for {' or '.join(tried)}"
        raise Unavailable("not-installed", message, "Activate the environment that has it, or drop --installed.", name)

    def choose(self, cell: Cell, subject: Subject) -> Choice:
        release = Version(self.packages[cell.framework.name])
        return Choice(release, self.python, subject.bound(cell, self.python.version), None, None)

    def read(self, member: str, cell: Cell, choice: Choice, subject: Subject) -> str:
        for site in self.folders:
            if (site / member).is_file():
                return (site / member).read_text()
        return ""

    def name(self, choice: Choice) -> str:
        return "installed"

    def remaining(self, wanted: Requirements, cell: Cell) -> Requirements:
        """Returns only what the environment lacks, or has in a version that the project refuses."""
        unmet = [
            one
            for one in map(Requirement, (*wanted.project, *wanted.beside))
            if one.name not in self.packages or not one.specifier.contains(self.packages[one.name], True)
        ]
        there = (self.packages.keys() - {one.name for one in unmet}) | set(cell.framework.distributions)
        return replace(
            wanted, pins=(), project=(), beside=tuple(map(str, unmet)), constraints=(), excluded=tuple(sorted(there))
        )

    def sites(self, workspace: Path) -> tuple[Path, ...]:
        return self.folders

    @property
    def distributions(self) -> Mapping[str, str]:
        return self.packages


def of(cell: Cell) -> Provider:
    if cell.role is Role.INSTALLED:
        return Installed.find(cell.framework.name)
    return Provider()
