"""The check stage: outside the tree, the installed wheel must load and the framework must then compute."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from compat.cell import failure
from compat.cell.build.audit import Audited
from compat.cell.build.compiling import Compiling
from compat.cell.build.contents import Contents
from compat.cell.build.prepare import Prepared
from compat.cell.check import imports, jit, libraries, unproved, user_checks
from compat.cell.environment import bare
from compat.cell.environment.workspace import Workspace
from compat.cell.subject import Subject
from compat.judge.attempt import CheckId, Failure, Module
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
    """These two are of modules and tests."""
    checks: list[CheckResult] = field(default_factory=list)
    ran_on_gpu: bool = False
    failed_imports: tuple[FailedImport, ...] = ()
    uses: unproved.Uses = field(default_factory=unproved.Uses)
    notes: list[str] = field(default_factory=list)
    archs: tuple[str, ...] = ()
    compiled: int = 0
    sccache: CompilerCache | None = None
    """These three are of what was compiled at run time."""


def check(prepared: Prepared, audited: Audited, subject: Subject, jobs: int) -> Checked:
    """Returns what became of the checks on a wheel that is installed."""
    workspace, contents = prepared.workspace, audited.contents
    settings = workspace.cell.settings
    ships_source = bool(contents.loader_calls or contents.sources or settings.jit)
    may_compile = ships_source or bool(settings.checks and contents.wheel.binaries)
    compiling = Compiling(prepared, cached=settings.sccache and may_compile)
    found = Checked()
    try:
        _run(found, compiling, audited, subject, jobs)
    except failure.STOPS as error:
        found.failure = failure.of(error)
        deeper = _broken_framework(workspace) if isinstance(error, failure.Failed) else found.failure
        if deeper:  # what failed on the way says nothing about the release
            found.failure = compiling.with_what_is_kept(deeper)
            found.failed = {}
    return found


def _run(found: Checked, compiling: Compiling, audited: Audited, subject: Subject, jobs: int) -> None:
    prepared, contents = compiling.prepared, audited.contents
    workspace, wrappers, cell, wheel = prepared.workspace, prepared.wrappers, prepared.workspace.cell, contents.wheel
    env = {**prepared.variables(jobs), "COMPAT_OWN": " ".join(wheel.top_levels)}
    lent = libraries.lend(prepared, wheel)
    if lent:
        env["LD_LIBRARY_PATH"] = search_path(env.get("LD_LIBRARY_PATH"), lent)
    if lent and (lent / libraries.DRIVER).exists():
        found.notes.append("no driver here: imports went through the toolkit's libcuda stub")

    calls_of_build, linked_by_build = len(wrappers.calls()), wrappers.linked()
    with compiling.with_jobs(jobs):
        # First, since an import that compiles would be taken for one that hangs.
        left = jit.compile_all(workspace, contents, env)
        _import(found, workspace, contents, env, subject)
        _run_users_checks(found, workspace, wheel.top_levels, env, prepared.placeholders(jobs))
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
    if left or not wheel.binaries:
        found.notes += filter(None, [jit.not_compiled(contents, cell, left, compiles)])
    if cell.target.archs and not found.ran_on_gpu:
        is_built = audited.archs or found.archs
        found.notes.append(
            f"{cell.target} compiled, not run" if is_built else f"no {cell.target} code was built or run"
        )


def _import(found: Checked, workspace: Workspace, contents: Contents, env: Mapping[str, str], subject: Subject) -> None:
    imported = imports.run(workspace, contents, env)
    found.notes += imported.notes
    found.failed_imports = imported.shown
    found.passed |= imported.passed
    found.uses = unproved.read(workspace, contents, subject, imported.failures)
    found.failed |= {Module(name): how for name, how in imported.failures.items() if name not in found.uses.guarded}


def _run_users_checks(
    found: Checked, workspace: Workspace, own: list[str], env: Mapping[str, str], values: Mapping[str, object]
) -> None:
    for asked in workspace.cell.settings.checks:
        ran = user_checks.run(asked, workspace, own, env, values)
        found.checks.append(ran.result)
        found.passed |= ran.passed
        found.failed |= ran.failed
        if asked.needs_gpu and ran.result.verdict is Verdict.PASS:
            found.ran_on_gpu = True
        if ran.failure:
            raise failure.Failed(ran.failure)


def _broken_framework(workspace: Workspace) -> Failure | None:
    """Returns how the framework now fails by itself. The project's dependencies, or a check, may have broken it."""
    try:
        workspace.require_release()
        bare.require_working(workspace)
    except failure.STOPS as error:
        return failure.of(error)
    return None
