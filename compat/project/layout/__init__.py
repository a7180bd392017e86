"""Which Python files a project's build puts in its wheel, and as which modules. Runs none of its code."""

import contextlib
from dataclasses import dataclass
from pathlib import Path

from compat.project.layout import backends, convention, setuptools
from compat.project.layout.modules import Modules, strings, table
from compat.system.errors import UsageError
from compat.system.tomlfile import TomlFile

__all__ = ["Layout", "Modules"]


@dataclass(frozen=True)
class Layout:
    name: str
    """The distribution's."""
    modules: Modules
    entry_points: tuple[str, ...]
    """As they are written: `pkg.cli:main`, with or without a `name =` before it."""

    @classmethod
    def of(cls, project: Path) -> "Layout":
        """Returns what the build's configuration says, or what is usual if that is computed or leads to no file."""
        toml = {}
        with contextlib.suppress(UsageError):  # which the reader of declarations reports
            toml = TomlFile.read(project / "pyproject.toml").data
        options = setuptools.options(project, toml)
        names = [*strings(table(toml, "project").get("name")), *strings(table(toml, "tool", "poetry").get("name"))]
        name = next(iter([*names, *strings(options.get("name"))]), "")

        build_system = table(toml, "build-system")
        backend = str(build_system.get("build-backend", "setuptools"))
        # A project's own back end mostly wraps setuptools. If it does not, there are no options to go by.
        if backend.startswith("setuptools") or "backend-path" in build_system:
            modules = setuptools.modules(project, options)
        else:
            modules = backends.modules(project, backend, name, table(toml, "tool"))

        entry_points = strings(options.get("entry_points"))
        for key in ("scripts", "gui-scripts", "entry-points"):
            entry_points += strings(table(toml, "project", key))
        for key in ("scripts", "plugins"):
            entry_points += strings(table(toml, "tool", "poetry", key))
        return cls(name, modules or convention.modules(project, name), tuple(entry_points))
