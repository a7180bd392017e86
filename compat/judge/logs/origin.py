"""Whose file a path in a log is."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto

from compat import frameworks
from compat.frameworks import Framework

_INSTALLED = re.compile(r"(?:site|dist)-packages[/\\](\w+)")
_SYSTEM = re.compile(
    r"^<|/lib(64)?/python3\.\d+t?/|^/usr/(include|lib|local/cuda)|/targets/\w+-linux/|/work/[^/]+/env/bin/"
)
_OURS = re.compile(r"/compat/\w+/inside/")
_RUNNERS = {
    "_pytest",
    "pytest",
    "pluggy",
    "pip",
    "setuptools",
    "pyproject_hooks",
    "build",
    "nox",
    "wheel",
    "_compat_bytecode",
    "_compat_guard",
    "_compat_pytest",
}


class Origin(Enum):
    PROJECT = auto()
    FRAMEWORK = auto()
    COMPANION = auto()
    SYSTEM = auto()


@dataclass(frozen=True)
class Context:
    """What a cell knows and a bare log does not."""

    frameworks: tuple[Framework, ...] = field(default_factory=lambda: tuple(frameworks.KNOWN.values()))
    own: frozenset[str] | None = None
    """The project's top-level import names."""
    uncaught: frozenset[str] | None = None
    """The exceptions that ended a process, as `Type: message`. None if that is not known."""
    tools: frozenset[str] = frozenset()
    """The import names of the packages that only the checks need."""

    def is_of_a_tool(self, path: str) -> bool:
        return self.origin(path) is Origin.COMPANION and _INSTALLED.findall(path)[-1] in self.tools

    def is_installed(self, path: str) -> bool:
        return bool(_INSTALLED.search(path))

    def origin(self, path: str) -> Origin:
        if _OURS.search(path):
            return Origin.SYSTEM
        installed = _INSTALLED.findall(path)
        if not installed:
            return Origin.SYSTEM if _SYSTEM.search(path) else Origin.PROJECT
        if any(installed[-1] in framework.modules for framework in self.frameworks):
            return Origin.FRAMEWORK
        if installed[-1] in _RUNNERS:
            return Origin.SYSTEM
        return Origin.PROJECT if self.own and installed[-1] in self.own else Origin.COMPANION

    def guessing_from(self, paths: Sequence[str]) -> "Context":
        """Returns the context with the first package that a traceback enters as the project, unless that is known."""
        if self.own is not None:
            return self
        for path in paths:
            origin, installed = self.origin(path), _INSTALLED.findall(path)
            if origin is Origin.COMPANION:
                return replace(self, own=frozenset(installed[-1:]))
            package = re.search(r"(\w+)[/\\]__init__\.py$|setup\.py$", path)
            if origin is Origin.PROJECT and package:
                return replace(self, own=frozenset([package[1] or ""]))
        return self
