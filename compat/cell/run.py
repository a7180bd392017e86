"""One attempt at a cell: its stages, in order."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from compat.cell.build import audit, build, isolation, prepare, tools, wheels
from compat.cell.build.audit import Audited
from compat.cell.build.reads import Reads
from compat.cell.check import check
from compat.cell.environment import bare, turn
from compat.cell.environment.disk import UsedWorkspaces
from compat.cell.environment.packages import Packages
from compat.cell.environment.workspace import Workspace
from compat.cell.failure import Failed
from compat.cell.observer import Observed, Observer
from compat.cell.resolve import providers
from compat.cell.resolve.folders import Folders
from compat.cell.resolve.requirements import Requirer
from compat.cell.resolve.resolver import Preferences, Resolver
from compat.cell.subject import Subject
from compat.cell.task import Task
from compat.results.model import Stage
from compat.system import cache
from compat.system.progress import Progress


def attempt(task: Task, subject: Subject, used: UsedWorkspaces, progress: Progress) -> Observed:
    seen = Observer(task, progress)
    with seen.watching(), cache.in_use(), opened(seen, task, subject, used) as (workspace, packages):
        try:
            if task.conditions.is_bare:
                _bare_stages(seen, workspace, packages)
            else:
                store = up_to_the_wheel(seen, workspace, packages, task, subject)
                _after_the_wheel(seen, store, packages, task, subject)
        finally:
            seen.stubbing = replace(seen.stubbing, was_called=packages.was_a_stub_called())
    return seen.observed()


@contextlib.contextmanager
def opened(seen: Observer, task: Task, subject: Subject, used: UsedWorkspaces) -> Iterator[tuple[Workspace, Packages]]:
    provider = providers.of(task.cell)
    seen.choice = provider.choose(task.cell, subject)
    # Before any download, so that an impossible cell costs nothing.
    seen.tools = tools.select(task.cell, seen.choice, provider, subject, task.needs, seen.say)
    with seen.workspace(seen.choice, provider) as workspace:
        seen.resolver, packages = equip(workspace, seen.tools, task, subject, used)
        yield workspace, packages


def _bare_stages(seen: Observer, workspace: Workspace, packages: Packages) -> None:
    assert seen.resolver
    with seen.stage(Stage.RESOLVE):
        lock = seen.resolver.to_run_bare()
    with seen.stage(Stage.ENVIRONMENT):
        packages.sync(lock)
        bare.require_working(workspace)


def up_to_the_wheel(
    seen: Observer, workspace: Workspace, packages: Packages, task: Task, subject: Subject
) -> wheels.Store:
    assert seen.resolver and seen.tools
    resolver, source = seen.resolver, subject.tree(task.cell.settings.project)
    with seen.stage(Stage.RESOLVE):
        lock = resolver.to_run(task.ready.wheel) if task.ready else resolver.before_build()
    seen.tools = tools.supply(workspace, seen.tools, lock)
    store = wheels.Store(workspace, seen.tools, lock, resolver, subject, task.reuse)
    seen.ready = task.ready or store.find()
    seen.notes += store.notes
    if seen.ready:
        lock = resolver.to_run(seen.ready.wheel)
    with seen.stage(Stage.ENVIRONMENT):
        packages.sync(lock)
        workspace.require_release()
    with seen.stage(Stage.TOOLCHAIN):
        prepared = seen.prepared = prepare.prepare(workspace, seen.tools, source)
    with seen.stage(Stage.BUILD), workspace.runner.watched_by(lambda: build.tell(task.watcher, prepared)):
        if not seen.ready:
            seen.built = build.build(prepared, lock, resolver, packages, seen.meter)
            if not isinstance(seen.built.outcome, Path):
                raise Failed(seen.built.outcome)
    with seen.stage(Stage.AUDIT):
        audited = seen.audited = _audit(seen, prepared, subject)
        if audited.failure:
            raise Failed(audited.failure)
    seen.stubbing = replace(seen.stubbing, named_by_wheel=audited.contents.naming(lock.stubbed_libraries))
    return store


def install(seen: Observer, packages: Packages) -> None:
    assert seen.resolver and seen.audited
    wheel = seen.audited.contents.wheel
    if seen.built:
        packages.sync(seen.resolver.to_run(wheel))
    packages.install(wheel.path)


def _after_the_wheel(seen: Observer, store: wheels.Store, packages: Packages, task: Task, subject: Subject) -> None:
    assert seen.resolver and seen.prepared and seen.audited
    resolver, prepared, audited, workspace = seen.resolver, seen.prepared, seen.audited, seen.prepared.workspace
    if audited.restated or seen.stubbing.named_by_wheel:
        return  # checks would be wasted: the judge will ask for another floor, or for the real libraries

    wheel = audited.contents.wheel
    is_partial = bool(task.conditions.trial or task.conditions.only)
    if task.export:
        task.export.write(wheel.path, audited.proved, Reads(), workspace.choice.release)
    else:
        with seen.stage(Stage.CHECK):
            install(seen, packages)
            with turn.taken(task.checks_lock, workspace) if task.checks_lock else contextlib.nullcontext():
                seen.checked = check.check(prepared, audited, subject, (seen.built or prepared).jobs, task.conditions)
            if seen.built and (seen.checked.failure or seen.checked.failed or is_partial):
                store.keep_at_hand(wheel.path, audited.proved)
            has_imported = seen.checked.passed or not seen.checked.failure
            if has_imported and not is_partial and not task.ready:  # a failing check may be known from the base
                store.hand_over(wheel.path, audited.proved)
            if seen.checked.failure:
                raise Failed(seen.checked.failure)
            if is_partial:
                return
            if not store.has_gpu_job:
                check.require_gpu_code(seen.checked, audited, task.cell.target)
            seen.refused_build = isolation.refused_build(audited.proved.tie, resolver.requirer, workspace)
    if seen.built:
        store.keep(wheel.path, audited.proved, seen.built.reads)


def equip(
    workspace: Workspace, chosen: tools.Tools, task: Task, subject: Subject, used: UsedWorkspaces
) -> tuple[Resolver, Packages]:
    """Returns what makes the workspace's locks, and what installs them."""
    used.add(workspace.path, {})
    folders = Folders(workspace.scratch / "folders", subject)
    requirer = Requirer(task.cell, workspace.choice, subject, chosen.gpu, folders)
    real = tools.real_libraries(task.cell, workspace.choice, chosen, task.needs)
    may_change_python = task.may_change_python and workspace.provider.is_published
    preferences = Preferences(task.conditions, task.like, real, may_change_python, task.answers)
    resolver = Resolver(requirer, workspace.provider, preferences, workspace.path, workspace.runner, workspace.progress)
    return resolver, Packages(workspace, resolver.routes, folders, used)


def _audit(seen: Observer, prepared: prepare.Prepared, subject: Subject) -> Audited:
    if seen.ready:
        return audit.of_ready(prepared, seen.ready, subject)
    assert seen.built
    return audit.of_built(prepared, seen.built, subject)
