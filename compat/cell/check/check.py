"""The check stage: outside the tree, the installed wheel must load and the framework must then compute."""

import contextlib
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

from compat.cell import failure
from compat.cell.build.audit import Audited
from compat.cell.build.compiling import Compiling
from compat.cell.build.contents import Contents
from compat.cell.build.prepare import Prepared
from compat.cell.build.replay import Replay
from compat.cell.check import jit, libraries, trial, unproved
from compat.cell.check.imports import Importer
from compat.cell.check.user_checks import Checker, Ran
from compat.cell.environment import bare
from compat.cell.environment.workspace import Workspace
from compat.cell.subject import Subject
from compat.judge.attempt import CheckId, Conditions, Failure, Kernel, Module, Obstacle, Test
from compat.matrix.config import Check
from compat.results.archs import Target
from compat.results.model import CheckResult, CompilerCache, FailedImport, Verdict
from compat.system.errors import UNREADABLE, Unavailable
from compat.system.paths import search_path


@dataclass
class Checked:
    """What the checks saw, as far as they got."""

    failure: Failure | None = None
    """What ended them."""
    passed: set[CheckId] = field(default_factory=set)
    failed: dict[CheckId, Failure] = field(default_factory=dict)
    """These two are of modules, kernels, commands and tests."""
    steady: frozenset[CheckId] = frozenset()
    checks: list[CheckResult] = field(default_factory=list)
    ran_on_gpu: bool = False
    failed_imports: tuple[FailedImport, ...] = ()
    uses: unproved.Uses = field(default_factory=unproved.Uses)
    notes: list[str] = field(default_factory=list)
    archs: tuple[str, ...] = ()
    compiled: int = 0
    sccache: CompilerCache | None = None
    replay: Replay | None = None
    """These four are of what was compiled at run time."""


def check(prepared: Prepared, audited: Audited, subject: Subject, jobs: int, conditions: Conditions) -> Checked:
    """Returns what became of the checks on a wheel that is installed, or of those that the conditions name."""
    workspace, contents = prepared.workspace, audited.contents
    settings = workspace.cell.settings
    ships_source = bool(contents.loader_calls or contents.sources or settings.jit)
    may_compile = ships_source or bool(settings.checks and contents.wheel.binaries)
    compiling = Compiling(prepared, cached=settings.sccache and may_compile)
    calls_of_build = len(prepared.wrappers.calls())
    found = Checked()
    try:
        env = variables_for(prepared, contents, jobs, found.notes)
        importer = Importer(workspace, contents, env)
        checker = Checker(workspace, contents.wheel, env, prepared.placeholders(jobs))
        if conditions.trial:
            with compiling.with_jobs(jobs):
                found.steady = trial.run(
                    conditions.trial, workspace, importer, checker, is_narrow=bool(conditions.only)
                )
        elif conditions.only:
            with compiling.with_jobs(jobs):
                jit.compile_all(workspace, contents, env)
                _run_only(found, conditions.only, importer, checker, settings.checks)
        else:
            _run(found, compiling, audited, subject, jobs, importer, checker)
    except failure.STOPS as error:
        found.failure = failure.of(error)
        deeper = None if isinstance(error, failure.Failed) else found.failure
        has_just_computed = conditions.only and found.passed
        if not deeper and not has_just_computed:
            deeper = _broken_framework(workspace)
        if deeper:  # what failed on the way says nothing about the release
            found.failure = compiling.with_what_is_kept(deeper)
            found.failed = {}
    at_run_time = prepared.wrappers.calls()[calls_of_build:]
    found.replay = Replay.of(workspace.cell.framework, workspace.framework_site, at_run_time, jobs)
    return found


def variables_for(prepared: Prepared, contents: Contents, jobs: int, notes: list[str] | None = None) -> dict[str, str]:
    """Returns those with which the installed wheel is run."""
    env = {**prepared.variables(jobs), "COMPAT_OWN": " ".join(contents.wheel.top_levels)}
    lent = libraries.lend(prepared, contents.wheel)
    if lent:
        env["LD_LIBRARY_PATH"] = search_path(env.get("LD_LIBRARY_PATH"), lent)
    if lent and (lent / libraries.DRIVER).exists() and notes is not None:
        notes.append("no driver here: imports went through the toolkit's libcuda stub")
    return env


def _run_only(
    found: Checked, only: Collection[CheckId], importer: Importer, checker: Checker, checks: Sequence[Check]
) -> None:
    imported = importer.everything(only={one.name for one in only if isinstance(one, Module)})
    found.failed_imports = imported.shown
    found.passed |= set(map(Module, imported.passed))
    found.failed |= {Module(name): how for name, how in imported.failures.items()}
    tests = [[one.node for one in only if isinstance(one, Test) and one.check == asked.run] for asked in checks]
    _take(found, [(asked, checker.run(asked, nodes)) for asked, nodes in zip(checks, tests, strict=True) if nodes])


def _run(
    found: Checked,
    compiling: Compiling,
    audited: Audited,
    subject: Subject,
    jobs: int,
    importer: Importer,
    checker: Checker,
) -> None:
    prepared, contents = compiling.prepared, audited.contents
    workspace, wrappers, cell, wheel = prepared.workspace, prepared.wrappers, prepared.workspace.cell, contents.wheel
    env = checker.env
    calls_of_build, linked_by_build = len(wrappers.calls()), wrappers.linked()

    def uncompiled() -> list[str]:
        done = (*audited.proved.sources, *contents.compiled_by(wrappers.calls()))
        return [name for name in contents.sources if name not in done]

    with compiling.with_jobs(jobs):
        # First, since an import that compiles would be taken for one that hangs.
        left = jit.compile_all(workspace, contents, env)
        _import(found, importer, workspace, contents, subject)
        # All of them, so that one which fails on every release hides no other.
        _take(found, ((asked, checker.run(asked)) for asked in cell.settings.checks))
        if any("inline" not in call.loader for call in left.unknown):
            kernels = jit.compile_alone(prepared, contents, uncompiled(), env)
            found.passed |= {Kernel(name) for name, how in kernels.items() if not how}
            found.failed |= {Kernel(name): how for name, how in kernels.items() if how}
    workspace.require_release()
    if found.uses.unreadable:
        file = found.uses.unreadable[0]
        message = f"{file} cannot be parsed, so its uses are not known"
        raise Unavailable("unreadable-file", message, UNREADABLE, file)

    compiles = [call for call in wrappers.calls()[calls_of_build:] if call.sources and not call.code]
    found.archs = jit.proved_archs(prepared, compiles, sorted(set(wrappers.linked()) - set(linked_by_build)))
    found.compiled = len(compiles)
    found.sccache = compiling.counts
    if compiles:
        found.notes += compiling.notes
    if not compiles and not wheel.binaries and subject.has_native_sources(cell.settings.project):
        found.notes.append("the wheel has no extension, so the project's native sources were not compiled")
    if left.for_gpu or left.unknown or not wheel.binaries:
        found.notes += filter(None, [jit.not_compiled(uncompiled(), left, cell)])
    if (audited.proved.archs or found.archs) and cell.target.archs and not found.ran_on_gpu:
        found.notes.append(f"{cell.target} compiled, not run")


def require_gpu_code(found: Checked, audited: Audited, target: Target) -> None:
    """Raises if a GPU cell has shown nothing about its archs."""
    if target.archs and not (audited.proved.archs or found.archs or found.ran_on_gpu):
        remedy = "Take the arch out of `archs`, name what compiles it in `jit`, or run a `needs-gpu` check on that GPU."
        raise failure.Failed(Obstacle("no-gpu-code", f"no {target} code was built or run", remedy, str(target)))


def _import(found: Checked, importer: Importer, workspace: Workspace, contents: Contents, subject: Subject) -> None:
    try:
        imported = importer.everything()
    except failure.Failed:
        with contextlib.suppress(Unavailable):  # whatever keeps it from importing, it may also use what is missing
            found.uses = unproved.read(workspace, contents, subject, {})
        raise
    found.failed_imports = imported.shown
    found.passed |= set(map(Module, imported.passed))
    found.uses = unproved.read(workspace, contents, subject, imported.raised)
    found.notes += found.uses.notes
    found.failed |= {Module(name): how for name, how in imported.failures.items() if name not in found.uses.guarded}
    if imported.nothing_checked:
        raise failure.Failed(imported.nothing_checked)


def _take(found: Checked, runs: Iterable[tuple[Check, Ran]]) -> None:
    """Adds what the user's checks saw, and raises if any failed."""
    failures: list[Failure] = []
    for asked, ran in runs:
        found.checks.append(ran.result)
        found.passed |= ran.passed
        found.failed |= ran.failed
        failures += ran.failed.values()
        if asked.needs_gpu and ran.result.verdict is Verdict.PASS:
            found.ran_on_gpu = True
    if failures:
        raise failure.Failed(failures[0])


def _broken_framework(workspace: Workspace) -> Failure | None:
    """Returns how the framework now fails by itself. The project's dependencies, or a check, may have broken it."""
    try:
        workspace.require_release()
        bare.require_working(workspace)
    except failure.STOPS as error:
        return failure.of(error)
    return None
