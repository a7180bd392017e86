"""A project's own files: its package, and what builds and describes it."""

import os
import posixpath
from collections.abc import Collection
from functools import cached_property
from pathlib import Path

from compat.project import folders, importing, names
from compat.project.layout import Modules
from compat.project.layout.modules import dotted, import_name
from compat.project.names import HEADERS, NATIVE_SOURCES
from compat.project.package import Package

_BUILD_SCRIPTS = ("setup.py", "build.py", "hatch_build.py", "pdm_build.py")
_MAX_NESTING = 3


class OwnFiles:
    """Paths are from the project's folder. Each part is read when it is first asked for, and only then."""

    def __init__(self, project: Path) -> None:
        self.project = project

    @cached_property
    def package(self) -> Package:
        return Package.of(self.project)

    @cached_property
    def files(self) -> list[str]:
        """All but those of other distributions, and those in vendored, generated, test, example and docs folders."""
        others = tuple(f"{folder}/" for folder in self._distributions)
        return [file for file in self.with_nested if not file.startswith(others)]

    @cached_property
    def with_nested(self) -> list[str]:
        """`files`, and those of the other distributions."""
        return list(folders.walk(self.project, enter=self._is_own))

    @cached_property
    def nested(self) -> list[str]:
        """The folders of other distributions, near the top of this one's."""
        return [folder for folder in self._distributions if folder.count("/") < _MAX_NESTING]

    @cached_property
    def build_scripts(self) -> Modules:
        """setup.py and its like, with the project's modules that they import and that do not ship."""
        found: Modules = {}
        seen: set[str] = set()
        pending = list(_BUILD_SCRIPTS)
        while pending:
            file = pending.pop()
            if file in self.package.modules or not os.path.isfile(self.project / file):
                continue
            real = os.path.realpath(self.project / file)
            if real in seen:
                continue
            seen.add(real)
            found[file] = dotted(file)
            for name in sorted(importing.imported_by(file, found[file], folders.content(self.project / file))):
                path = name.replace(".", "/")
                if name.partition(".")[0] in self._at_top:
                    pending += [f"{path}.py", f"{path}/__init__.py"]
        return found

    @cached_property
    def python(self) -> Modules:
        """The code that runs for a user: what ships for users, and what builds it."""
        return {**self.build_scripts, **self.package.modules}

    @cached_property
    def natives(self) -> list[str]:
        """The sources and headers in other languages, but for the tests, examples and tools that setup.py leaves."""
        manifests = folders.content(self.project / "setup.py") + folders.content(self.project / "pyproject.toml")
        found = []
        for file in self.files:
            if file.endswith((*NATIVE_SOURCES, *HEADERS)):
                is_named = posixpath.basename(file).encode(errors="replace") in manifests
                if is_named or not self._seems_for_developers(file):
                    found.append(file)
        return found

    def count_native_sources(self) -> int:
        return sum(file.endswith(NATIVE_SOURCES) for file in self.files)

    @cached_property
    def _at_top(self) -> set[str]:
        return {name.removesuffix(".py") for name in folders.names_in(self.project)}

    @cached_property
    def _distributions(self) -> list[str]:
        manifests = (file for file in self.with_nested if file.endswith(("/pyproject.toml", "/setup.py")))
        found = []
        for folder in sorted(set(map(posixpath.dirname, manifests))):
            if folders.is_a_project(self.project / folder, folders.names_in(self.project / folder)):
                found.append(folder)
        return found

    def _leads_to_package(self, folder: str) -> bool:
        return any(f"{package}/".startswith(f"{folder}/") for package in self.package.folders.values())

    def _is_own(self, folder: str, inside: Collection[str]) -> bool:
        name = posixpath.basename(folder)
        if ".git" in inside or names.is_beside(name) or names.is_foreign(name):
            return name.lower() == import_name(self.package.name) or self._leads_to_package(folder)
        return True

    def _seems_for_developers(self, file: str) -> bool:
        stem = posixpath.basename(file).rpartition(".")[0]
        top = file.partition("/")[0]
        if names.is_tooling(top) and not self._leads_to_package(top):
            return True
        return names.is_test(stem) or names.is_showcase(stem)
