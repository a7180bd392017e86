"""matrix.toml as values."""

import datetime
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from packaging.version import Version

from compat.results.archs import Target
from compat.results.model import Acknowledged
from compat.results.policy import Policy

Layer = Mapping[str, Any]
"""The settings that one table gives, by their field names in `Settings`."""
Labels = str | tuple[str, ...]


@dataclass(frozen=True)
class Check:
    run: tuple[str, ...]
    needs_gpu: bool = False


@dataclass(frozen=True)
class ContainerSetup:
    options: str = ""
    env: Mapping[str, str] = field(default_factory=dict)
    username: str | None = None
    password_secret: str | None = None


@dataclass(frozen=True)
class Settings:
    project: Path
    config_settings: Mapping[str, str | list[str]] = field(default_factory=dict)
    floor: Version | None = None
    acknowledged: Acknowledged | None = None
    """Set if the override that gives `floor` has a reason."""
    build_with: str | None = None
    build_isolation: bool = True
    lowest: bool = False
    pre: bool = False
    """Whether the newest release may be a candidate. Only a flag sets it."""
    python: str | None = None
    pythons: tuple[str, ...] = ()
    """What a list of `python` names. A cell has one of them as its `python`."""
    imports: tuple[str, ...] | None = None
    imports_exclude: tuple[str, ...] = ()
    on_unproved: str = "fail"
    ignore_names: tuple[str, ...] = ()
    extras: tuple[str, ...] | None = None
    requires: tuple[str, ...] = ()
    system: tuple[str, ...] = ()
    cuda_libraries: tuple[str, ...] = ()
    jit: tuple[str, ...] = ()
    index: str | None = None
    backend: str | None = None
    backend_mirror: str | None = None
    lean: bool = True
    env: Mapping[str, str] = field(default_factory=dict)
    checks: tuple[Check, ...] = ()
    native: bool | None = None
    jobs: int | None = None
    timeout: float = 3600.0
    sccache: bool = True
    sccache_exclude: tuple[str, ...] = ()
    cuda: str | None = None
    cudas: tuple[str, ...] = ()
    rocm: str | None = None
    runner: Labels | None = None
    gpu_runner: Labels | None = None
    container: str | None = None
    container_setup: ContainerSetup = ContainerSetup()
    tiers: tuple[str, ...] = ("pr", "nightly")
    skip: str | None = None

    def excludes(self, module: str) -> bool:
        """Returns whether `imports-exclude` names the module, or a package that it is in."""
        return any(fnmatchcase(module, glob) or fnmatchcase(module, f"{glob}.*") for glob in self.imports_exclude)

    def under(self, *layers: Layer) -> "Settings":
        changes: dict[str, Any] = {}
        env = dict(self.env)
        for layer in layers:
            changes.update(layer)
            env.update(layer.get("env", ()))
        return replace(self, **{**changes, "env": env})


@dataclass(frozen=True)
class FrameworkTable:
    name: str
    line: int
    settings: Layer = field(default_factory=dict)
    archs: tuple[Target, ...] = (Target(),)
    platforms: tuple[str, ...] = ()
    declared_in: tuple[str, ...] = ()
    ignore_declared: tuple[str, ...] = ()
    support: Policy | None = None


@dataclass(frozen=True)
class Override:
    line: int
    when: Mapping[str, tuple[str, ...]]
    settings: Layer
    reason: str | None = None
    until: datetime.date | None = None


@dataclass(frozen=True)
class Pin:
    name: str
    line: int
    files: tuple[str, ...]
    excepted: tuple[str, ...] = ()


@dataclass(frozen=True)
class Ci:
    install: str | None = None
    sccache: str = "folder"
    schedule: str = "17 3 * * *"
    branches: tuple[str, ...] = ("main", "master")
    paths: tuple[str, ...] = ()
    setup: tuple[str, ...] = ()
    secrets: tuple[str, ...] = ()
    checkout_token: str | None = None
    depth: int | None = None
    submodules: tuple[str, ...] | None = None
    forks_on_self_hosted: bool = False


@dataclass(frozen=True)
class Copied:
    """The user's repository, and a copy of it as it was before a change."""

    original: Path
    copy: Path


@dataclass(frozen=True)
class Matrix:
    path: Path
    frameworks: Mapping[str, FrameworkTable]
    on_drift: str = "fail"
    build: Layer = field(default_factory=dict)
    overrides: tuple[Override, ...] = ()
    pins: tuple[Pin, ...] = ()
    ci: Ci = Ci()
    name: str | None = None
    """What sets its sessions and pipelines apart from those of the repository's other matrices."""
    on_dead_guards: str = "warn"
    copied: Copied | None = None

    def as_users(self, path: Path) -> Path:
        """Returns the user's own path that one of this matrix stands for."""
        if self.copied and path.is_relative_to(self.copied.copy):
            return self.copied.original / path.relative_to(self.copied.copy)
        return path

    @property
    def root(self) -> Path:
        return self.path.parent

    def settings(self, framework: str) -> Settings:
        """A framework's settings before any override."""
        return Settings(self.root).under(self.build, self.frameworks[framework].settings)

    @property
    def projects(self) -> list[Path]:
        overridden = [o.settings["project"] for o in self.overrides if "project" in o.settings]
        return list(dict.fromkeys([*(self.settings(name).project for name in self.frameworks), *overridden]))
