"""Runs checks again and again, to tell a failure that is always there from one that comes by chance."""

import contextlib
from collections.abc import Callable, Collection, Iterator
from functools import partial

from compat.cell.check.imports import Importer
from compat.cell.check.user_checks import Checker
from compat.cell.environment.workspace import Workspace
from compat.cell.failure import Failed
from compat.judge.attempt import WHOLE, CheckId, Command, Module, Test, Trial
from compat.matrix.config import Check
from compat.system import cache

_Outcomes = dict[CheckId, bool]
"""Whether each passed. One that did not run is absent."""


def run(
    trial: Trial, workspace: Workspace, importer: Importer, checker: Checker, *, is_narrow: bool
) -> frozenset[CheckId]:
    """Returns those that did what the trial expects, every time. If it `is_narrow`, tests need no others."""

    def steady(wanted: set[CheckId], once: Callable[[Collection[CheckId]], _Outcomes]) -> set[CheckId]:
        for _ in range(trial.times):
            if wanted:
                with _undone(workspace):
                    outcomes = once(wanted)
                wanted = {one for one in wanted if outcomes.get(one) is trial.expects_pass}
        return wanted

    found = steady({one for one in trial.checks if one == WHOLE}, lambda _: _of_required(importer))
    found |= steady({one for one in trial.checks if isinstance(one, Module)}, partial(_of_modules, importer))
    left: set[CheckId] = {one for one in trial.checks if isinstance(one, Command | Test)}
    for check in workspace.cell.settings.checks:
        own: set[CheckId] = {one for one in left if isinstance(one, Command | Test) and one.check == check.run}
        left -= own
        alone = steady({one for one in own if isinstance(one, Test)}, partial(_of_tests_alone, checker, check))
        if is_narrow:
            found |= alone
            continue
        # A test's outcome may rest on those that run before it.
        found |= alone or steady(own, partial(_of_check, checker, check))
        if left:
            checker.run(check)  # a later check may need what this one leaves
    return frozenset(found)


def _of_required(importer: Importer) -> _Outcomes:
    try:
        importer.required()
    except Failed:
        return {WHOLE: False}
    return {WHOLE: True}


def _of_modules(importer: Importer, wanted: Collection[CheckId]) -> _Outcomes:
    names = sorted(one.name for one in wanted if isinstance(one, Module))
    imported = importer.importable_alone(names)
    return {Module(name): name in imported for name in names}


def _of_tests_alone(checker: Checker, check: Check, wanted: Collection[CheckId]) -> _Outcomes:
    ran = checker.run(check, only=[one.node for one in wanted if isinstance(one, Test)])
    return dict.fromkeys(ran.passed, True) | dict.fromkeys(ran.failed, False)


def _of_check(checker: Checker, check: Check, _: Collection[CheckId]) -> _Outcomes:
    ran = checker.run(check)
    return dict.fromkeys(ran.passed, True) | dict.fromkeys(ran.failed, False)


@contextlib.contextmanager
def _undone(workspace: Workspace) -> Iterator[None]:
    """Gives back the time that one run takes, and removes the files that it adds."""
    places = (workspace.outside, workspace.home, workspace.temporary, workspace.source)
    before = {path for place in places for path in place.rglob("*")}
    with workspace.runner.deadline.paused():
        yield
    for added in {path for place in places for path in place.rglob("*")} - before:
        with contextlib.suppress(OSError):
            cache.remove(added)
