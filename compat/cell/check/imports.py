"""Imports every module of the wheel. Those that the matrix or the defaults name must import; others are noted."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from packaging.version import Version

from compat.cell.build.contents import Contents
from compat.cell.environment import probe
from compat.cell.environment.probe import Import, Probed, Request, State, Swept
from compat.cell.environment.workspace import Workspace
from compat.judge import failures
from compat.judge.attempt import CheckId, Defect, Failure, Flaw, Module, Obstacle, Output, Step
from compat.matrix.cells import Cell
from compat.results.model import FailedImport
from compat.system.errors import Unavailable


@dataclass(frozen=True)
class Imported:
    notes: tuple[str, ...]
    passed: frozenset[CheckId]
    failures: Mapping[str, Failure]
    shown: tuple[FailedImport, ...]


def run(workspace: Workspace, contents: Contents, env: Mapping[str, str]) -> Imported:
    importer = _Importer(workspace, env, contents.wheel.top_levels)
    request = _request(workspace, contents)
    probed = importer.run(request)
    _require_something(probed, request, workspace.cell)
    swept = importer.to_the_end(request, probed)
    beneath_absent = tuple(f"{name}." for name in probed.absent)
    passed: set[CheckId] = set()
    failed: dict[str, Failure] = {}
    shown = []
    for name, one in swept.items():
        if one.state is not State.IMPORTED and name.startswith(beneath_absent):
            continue
        if one.state in (State.FAILED, State.CRASHED):
            one = importer.alone(one)
        if one.state is State.IMPORTED:
            passed.add(Module(name))
            continue
        shown.append(FailedImport(name, workspace.shortened(importer.error_of(one))))
        failed[name] = importer.failure_of(one)
    notes = [f"not imported: {name} needs {package}, which is not installed" for name, package in probed.absent.items()]
    return Imported(tuple(notes), frozenset(passed), failed, tuple(shown))


def _request(workspace: Workspace, contents: Contents) -> Request:
    cell, wheel = workspace.cell, contents.wheel
    if cell.settings.imports is None:
        imports = [Import(name, may_need_a_package=True) for name in _defaults(contents, cell)]
    else:
        imports = [Import(name, may_need_a_package=False) for name in cell.settings.imports]
    packages = [one.module for one in imports]
    inside = tuple(f"{package}." for package in packages)
    beneath = [name for name in contents.package.importable if name.startswith(inside) and name not in packages]

    others = _for_other_releases([binary.name for binary in wheel.binaries], workspace.choice.release)
    libraries = []
    for binary in wheel.binaries:
        if not binary.is_library or ".data/" in binary.name or binary.name in others:
            continue
        path = str(workspace.site / binary.name)
        if binary.module:
            imports.append(Import(binary.module, may_need_a_package=True, binary=path))
        else:
            libraries.append(path)
    return Request(imports, libraries, [name for name in beneath if not contents.is_excluded(name)])


def _defaults(contents: Contents, cell: Cell) -> list[str]:
    """Returns the outermost packages, and their subpackages that are named for the framework."""
    packages = contents.package.outermost
    named = [f"{package}.{name}" for package in packages for name in cell.framework.spellings]
    found = [*packages, *filter(contents.wheel.has_module, named)]
    return [name for name in found if not contents.is_excluded(name)]


def _for_other_releases(paths: Sequence[str], release: Version) -> set[str]:
    """Returns those whose path differs from that of this release's own binary only in the version that it spells."""
    own = re.compile(rf"(?<![\d.]){release.major}[._]?{release.minor}(?:[._]{release.micro})?(?!\d)")
    ours = list(filter(own.search, paths))
    patterns = [r"\d[._]?\d+(?:[._]\d+)?".join(map(re.escape, own.split(path))) for path in ours]
    return {path for path in paths if path not in ours and any(re.fullmatch(one, path) for one in patterns)}


def _require_something(probed: Probed, request: Request, cell: Cell) -> None:
    if not (probed.imported or probed.absent or request.libraries or cell.settings.checks):
        raise Unavailable("nothing-to-check", "the wheel has nothing to import", "Set `imports`, or add a check.")
    if probed.absent and not probed.imported:
        name, package = next(iter(probed.absent.items()))
        message = f"nothing could be imported: {name} needs {package}, which is not installed"
        raise Unavailable("missing-package", message, "Declare it, or name it in `requires` or `extras`.", package)


class _Importer:
    def __init__(self, workspace: Workspace, env: Mapping[str, str], own: Sequence[str]) -> None:
        self._workspace = workspace
        self._env = env
        self._own = own
        self._confirmed: dict[str, Swept] = {}
        """By its first error, how a module failed in a process of its own."""

    def run(self, request: Request) -> Probed:
        return probe.run(self._workspace, self._env, self._own, request)

    def to_the_end(self, request: Request, probed: Probed) -> dict[str, Swept]:
        """Returns what became of each module, with a new process after each that hangs or ends its own."""
        swept = dict(probed.swept)
        if probed.code and not any(one.ended_the_process for one in swept.values()):
            # It failed on its way out. That counts only if it does so without these modules too.
            self.run(replace(request, modules=()))
        while last := next((one for one in probed.swept.values() if one.ended_the_process), None):
            later = request.modules[request.modules.index(last.module) + 1 :]
            rest = [name for name in later if not name.startswith(f"{last.module}.")]
            if not rest:
                break
            probed = self.run(Request(modules=rest, computes=False))
            swept |= probed.swept
        return swept

    def alone(self, first: Swept) -> Swept:
        """Returns what becomes of a module in a process of its own, since an earlier one may have been the cause."""
        error = self.error_of(first)
        if error not in self._confirmed:
            again = self.run(Request(modules=[first.module], computes=False)).swept[first.module]
            if again.state is State.IMPORTED:
                return again
            self._confirmed[error] = again
        if self.error_of(self._confirmed[error]) == error:
            return first
        return self._confirmed[error]

    def error_of(self, swept: Swept) -> str:
        return failures.read(self.failure_of(swept), self._workspace.cell.framework.name).error

    def failure_of(self, swept: Swept) -> Failure:
        if swept.state is State.FAILED:
            return Output(Step.IMPORT, tuple(swept.text.splitlines()), frozenset(self._own))
        if swept.state is State.CRASHED:
            return Flaw(Defect.CRASH, "it crashes the process")
        said = {
            State.ABSENT: f"{swept.text} is not installed",
            State.EXITED: "it exits",
            State.STARTED: "it hangs, or ends the process",
        }
        return Obstacle(swept.state.value, said[swept.state])
