"""A cell: a key with every setting that applies to it. Needs no network."""

import platform
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path

from packaging.version import Version

from compat import frameworks
from compat.frameworks import Framework
from compat.matrix.config import Labels, Matrix, Settings
from compat.matrix.config.matrix import Layer
from compat.matrix.overrides import Overrides
from compat.results.archs import Target
from compat.results.key import CellKey, Lane, toolkit_label
from compat.results.model import RULES, Cause, CellResult, Role, Verdict
from compat.system import cache
from compat.system.redact import mask_addresses

_RUNNERS = {
    "linux-aarch64": "ubuntu-24.04-arm",
    "windows-x86_64": "windows-latest",
    "windows-aarch64": "windows-11-arm",
    "macos-aarch64": "macos-latest",
    "macos-x86_64": "macos-15-intel",
}
_NOT_DECIDING = (
    *("jobs", "timeout", "sccache", "sccache_exclude", "lean", "backend_mirror"),
    *("runner", "gpu_runner", "tiers", "skip", "acknowledged", "container_setup"),
)
_IN_RESULT = ("python", "cuda", "rocm")
"""A result names the Python and the toolkit that it got."""
_LABELS = (Role.MIN, Role.LATEST, Role.INSTALLED)


def this_platform() -> str:
    system = {"win32": "windows", "darwin": "macos"}.get(sys.platform, sys.platform)
    machine = platform.machine().lower()
    return f"{system}-{ {'amd64': 'x86_64', 'arm64': 'aarch64'}.get(machine, machine) }"


def _can_lock() -> bool:
    """Returns whether Python has the module with which compiles share the machine's job slots."""
    try:
        import fcntl  # noqa: F401
    except ImportError:
        return False
    return True


@lru_cache(maxsize=1024)
def _target(arch: str) -> Target:
    return Target.parse([arch])


@dataclass(frozen=True)
class Cell:
    """Only `Planner.cell` makes one."""

    key: CellKey
    role: Role
    settings: Settings
    release: Version | None
    """None until it is known which release `min`, `latest` or `installed` is."""
    planner: "Planner" = field(compare=False, repr=False)

    @cached_property
    def framework(self) -> Framework:
        return frameworks.get(self.key.framework)

    @property
    def users_project(self) -> Path:
        """The project, or what it is a copy of. A base shares that one's environments and compiled objects."""
        return self.planner.matrix.as_users(self.settings.project)

    @property
    def target(self) -> Target:
        return _target(self.key.lane.arch)

    @property
    def platform(self) -> str:
        return self.key.lane.platform

    @property
    def gpu_job(self) -> bool:
        return self.key.lane.gpu_job

    @property
    def wants_newest(self) -> bool:
        return self.key.release == Role.LATEST

    @property
    def id(self) -> str:
        return f"{self.key.id}-control" if self.role is Role.CONTROL else self.key.id

    @property
    def runner(self) -> Labels:
        chosen = self.settings.gpu_runner if self.gpu_job else self.settings.runner
        return chosen or _RUNNERS.get(self.platform, "ubuntu-latest")

    @property
    def has_gpu_job(self) -> bool:
        return bool(self.target.archs and self.settings.gpu_runner and any(c.needs_gpu for c in self.settings.checks))

    @property
    def takes_a_wheel(self) -> bool:
        """Whether a pipeline runs it after another job, whose wheel it checks."""
        return self.gpu_job or bool(self.settings.build_with and self.wants_newest)

    @property
    def version(self) -> Version | None:
        """The release, as far as the matrix tells."""
        return self.release or (self.settings.floor if self.key.release == Role.MIN else None)

    def on(self, release: Version | Role, role: Role, lane: Lane | None = None) -> "Cell":
        """Returns this cell on another release, with the overrides of that release."""
        return self.planner.cell(replace(self.key, release=str(release), lane=lane or self.key.lane), role)

    def blank(self) -> CellResult:
        deciding = {
            name: value for name, value in vars(self.settings).items() if name not in _NOT_DECIDING + _IN_RESULT
        }
        return CellResult(
            id=self.id,
            framework=self.key.framework,
            version=self.version,
            python=self.settings.python,
            platform=self.platform,
            arch=self.key.lane.arch,
            runner=self.runner,
            verdict=Verdict.INCONCLUSIVE,
            role=self.role,
            gpu_job=self.gpu_job,
            acknowledged=self.settings.acknowledged if self.key.release == Role.MIN else None,
            rules=RULES,
            asked_python=self.key.lane.python,
            asked_toolkit=self.key.lane.toolkit and toolkit_label(self.key.lane.toolkit),
            # The same on every machine, wherever its checkout is.
            settings=cache.key(mask_addresses(repr(deciding).replace(str(self.planner.matrix.root), "")))[:8],
        )

    def missing(self) -> CellResult:
        """Returns what a report says of this cell when it has no result."""
        return self.skipped() or self.blank().could_not_tell(
            Cause.MISSING_RESULT, "it has no result", "Run the cell, or its job again."
        )

    def skipped(self) -> CellResult | None:
        if not self.settings.skip:
            return None
        return replace(self.blank(), verdict=Verdict.SKIPPED, cause=Cause.SKIP, error=self.settings.skip)

    def left_out(self) -> CellResult | None:
        """Returns the result of a cell that this machine does not run."""
        here = this_platform()
        if self.settings.skip:
            return self.skipped()
        if self.platform != here:
            reason = f"this cell is for {self.platform}, and this machine is {here}"
            return replace(self.blank(), verdict=Verdict.SKIPPED, cause=Cause.OTHER_PLATFORM, error=reason)
        if sys.platform != "linux":
            error = f"cells run only on Linux, and this is {here}"
        elif not _can_lock():
            error = "cells need the module fcntl, which this Python lacks"
        else:
            return None
        return self.blank().could_not_tell("unsupported-platform", error, "Give the cell a `skip`.", here)


class Planner:
    """Makes the cells of one matrix, for one tier and one set of flags."""

    def __init__(self, matrix: Matrix, tier: str | None, changes: Layer) -> None:
        """`changes` are settings that win over the matrix."""
        self.matrix = matrix
        self.tier = tier
        self.changes = changes
        self._overrides = Overrides(matrix.overrides)
        self._settings: dict[tuple[str, int], Settings] = {}

    @property
    def depends_on_choice(self) -> bool:
        """Whether a cell's settings can change once its release and Python are chosen."""
        return self._overrides.go_by("release") or self._overrides.go_by("python")

    def cell(self, key: CellKey, role: Role, release: Version | None = None, python: str | None = None) -> Cell:
        """Returns the key's cell. `release` and `python` are those that were chosen for it, once they are."""
        release = release or (None if key.release in _LABELS else Version(key.release))
        settings = self._under_overrides(key, release, None, None)
        python = key.lane.python or settings.python or next(iter(settings.pythons), python)
        settings = self._under_overrides(key, release, python, None)
        is_cuda = _target(key.lane.arch).is_cuda
        cuda = (key.lane.toolkit if is_cuda else None) or next(iter(settings.cudas), settings.cuda)
        settings = self._under_overrides(key, release, python, cuda if is_cuda else None)
        if not is_cuda and settings.cudas:
            cuda = None
        return Cell(key, role, replace(settings, python=python, cuda=cuda, pythons=(), cudas=()), release, self)

    def keys(self, framework: str, release: str, where: str, target: Target) -> Iterator[CellKey]:
        """Yields a key for each Python and toolkit that the matrix lists for this build."""
        plain = CellKey(framework, release, Lane(where, str(target)))
        version = None if release in _LABELS else Version(release)
        settings = self._under_overrides(plain, version, None, None)
        named = self.changes.get("cuda" if target.is_cuda else "rocm") if target.archs else None
        for python in [self.changes["python"]] if "python" in self.changes else settings.pythons or [None]:
            cudas = self._under_overrides(plain, version, python or settings.python, None).cudas
            cudas = cudas if target.is_cuda else ()
            for toolkit in [named] if named else cudas or [None]:
                lane = replace(plain.lane, python=python, toolkit=toolkit)
                yield CellKey(framework, release, lane, bool(settings.pythons), bool(cudas))

    def _under_overrides(self, key: CellKey, release: Version | None, python: str | None, cuda: str | None) -> Settings:
        archs = _target(key.lane.arch).archs
        chosen = self._overrides.matching(
            {
                "framework": (key.framework,),
                "platform": (key.lane.platform,),
                "arch": (key.lane.arch, *archs, *(arch.split(":")[0] for arch in archs)),
                "tier": (self.tier,) if self.tier else (),
                "release": (key.release, str(release)) if release else (key.release,),
                "python": (python, ".".join(python.split(".")[:2])) if python else (),
                "cuda": (cuda, toolkit_label(cuda)) if cuda else (),
            }
        )
        if (key.framework, chosen) not in self._settings:
            layers = [*self._overrides.layers(chosen), self.changes]
            self._settings[key.framework, chosen] = self.matrix.settings(key.framework).under(*layers)
        return self._settings[key.framework, chosen]
