"""Imports the wheel's packages and loads its binaries, and then imports each module and entry point by itself."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from packaging.version import Version

from compat.cell.build.contents import Contents
from compat.cell.check import forks
from compat.cell.environment import probe
from compat.cell.environment.probe import Import, Probed, Request, State, Swept
from compat.cell.environment.workspace import Workspace
from compat.judge import failures
from compat.judge.attempt import Absent, Defect, Failure, Flaw, Obstacle, Output, Step
from compat.matrix.cells import Cell
from compat.project import importing
from compat.results.model import Cause, FailedImport

_ENDINGS = {
    State.EXITED: Flaw(Defect.EARLY_EXIT, "it exits"),
    State.ENDED: Flaw(Defect.EARLY_EXIT, "it ends the process"),
    State.CRASHED: Flaw(Defect.CRASH, "it crashes the process"),
    State.HUNG: Flaw(Defect.HANG, "it hangs"),
}


@dataclass(frozen=True)
class Imported:
    passed: frozenset[str]
    failures: Mapping[str, Failure]
    raised: Mapping[str, frozenset[str]]
    """The classes by which a handler could catch each."""
    shown: tuple[FailedImport, ...]
    nothing_checked: Obstacle | None


class Importer:
    def __init__(self, workspace: Workspace, contents: Contents, env: Mapping[str, str]) -> None:
        self._workspace = workspace
        self._contents = contents
        self._env = env
        self._own = contents.wheel.top_levels
        self._required = _required(workspace, contents)

    def everything(self, only: Collection[str] | None = None) -> Imported:
        """Imports the packages, and all their modules or `only` these."""
        plan = forks.shared(self._modules(only), self._contents.package)
        probed = self._run(replace(self._required, forks=plan.forks))
        outcomes = self._confirmed(_outcomes(plan, probed))
        failed = {name: one for name, one in outcomes.items() if one.state is not State.IMPORTED}
        # What lies in a package that fails is not news.
        failed = {name: one for name, one in failed.items() if failed.keys().isdisjoint(_above(name))}
        shown = [FailedImport(name, self._workspace.shortened(self._error_of(one))) for name, one in failed.items()]
        for each in shown:
            self._workspace.runner.write(f"compat: not imported: {each.module}: {each.error}")
        return Imported(
            passed=frozenset(name for name, one in outcomes.items() if one.state is State.IMPORTED),
            failures={name: self._failure_of(one) for name, one in failed.items()},
            raised={name: one.classes for name, one in failed.items()},
            shown=tuple(shown),
            nothing_checked=_nothing_checked(probed, self._required, self._workspace.cell),
        )

    def required(self) -> None:
        """Raises unless the packages import, the binaries load and the framework then computes."""
        self._run(self._required)

    def importable_alone(self, names: Collection[str]) -> set[str]:
        return {name for name, one in self._alone(names).items() if one.state is State.IMPORTED}

    def _modules(self, only: Collection[str] | None) -> list[str]:
        contents = self._contents
        packages = [one.module for one in self._required.imports if not one.binary]
        inside = tuple(f"{package}." for package in packages)
        beneath = [name for name in contents.package.importable if name.startswith(inside)]
        others = [name for name in (*beneath, *contents.package.entries) if not contents.is_excluded(_module(name))]
        wanted = [name for name in others if only is None or name in only]
        return list(dict.fromkeys([*packages, *wanted]))

    def _run(self, request: Request) -> Probed:
        return probe.run(self._workspace, self._env, self._own, request)

    def _alone(self, names: Collection[str]) -> dict[str, Swept]:
        if not names:
            return {}
        plan = forks.apart(names)
        return _outcomes(plan, self._run(Request(forks=plan.forks, computes=False, is_alone=True)))

    def _confirmed(self, outcomes: Mapping[str, Swept]) -> dict[str, Swept]:
        """Returns the outcomes with each failure as a new process has it. One stands for all that failed alike."""
        alike: dict[tuple[str, str], list[str]] = {}
        for name, one in outcomes.items():
            if one.state is not State.IMPORTED and not (one.absent and not one.is_conditional):
                culprit = "" if one.state is State.FAILED else one.name
                alike.setdefault((self._error_of(one), culprit), []).append(name)
        found = {**outcomes, **self._alone([names[0] for names in alike.values()])}
        differing = []
        for (error, _), (first, *others) in alike.items():
            if found[first].state is State.IMPORTED or self._error_of(found[first]) != error:
                differing += others
        return found | self._alone(differing)

    def _error_of(self, swept: Swept) -> str:
        return failures.read(self._failure_of(swept), self._workspace.cell.framework.name).error

    def _failure_of(self, swept: Swept) -> Failure:
        if swept.state in _ENDINGS and not swept.absent:
            return _ENDINGS[swept.state]
        lines = tuple(swept.text.splitlines())
        output = Output(Step.IMPORT, lines, frozenset(self._own), is_conditional=swept.is_conditional)
        if not swept.absent:
            return output
        is_a_dependencys = failures.passes_through_dependency(output, self._workspace.cell.framework.name)
        return Absent(swept.absent, swept.is_conditional, is_a_dependencys)


def _outcomes(plan: forks.Plan, probed: Probed) -> dict[str, Swept]:
    """Returns, for each module, what became of the first of its forks that failed, or else of its last."""
    found = {}
    for name in sorted(plan.last_fork):
        for number in plan.way_to(name):
            # A fork says nothing if an import has killed the process that watched it.
            found[name] = probed.swept.get(number) or Swept(number, State.ENDED, name)
            if found[name].state is not State.IMPORTED:
                break
    return found


def _module(name: str) -> str:
    return name.partition(":")[0]


def _above(name: str) -> list[str]:
    return [module for module in importing.with_parents(_module(name)) if module != name]


def _required(workspace: Workspace, contents: Contents) -> Request:
    cell, wheel = workspace.cell, contents.wheel
    if cell.settings.imports is None:
        imports = [Import(name, may_need_a_package=True) for name in _defaults(contents, cell)]
    else:
        imports = [Import(name, may_need_a_package=False) for name in cell.settings.imports]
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
    return Request(imports, libraries)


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


def _nothing_checked(probed: Probed, request: Request, cell: Cell) -> Obstacle | None:
    if not (probed.imported or probed.absent or request.libraries or cell.settings.checks):
        return Obstacle("nothing-to-check", "the wheel has nothing to import", "Set `imports`, or add a check.")
    if probed.absent and not probed.imported:
        name, package = next(iter(probed.absent.items()))
        message = f"nothing could be imported: {name} needs {package}, which is not installed"
        return Obstacle(Cause.MISSING_PACKAGE, message, "Declare it, or name it in `requires` or `extras`.", package)
    return None
