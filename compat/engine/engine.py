"""The one loop: ask the judge, and get it what it asks for."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from packaging.version import Version

from compat.cell import failure, rehearsal, run, visit
from compat.cell.build import wheels
from compat.cell.build.build import Watcher
from compat.cell.build.kept import Entry
from compat.cell.build.replay import Replay
from compat.cell.environment.disk import UsedWorkspaces
from compat.cell.observer import Observed
from compat.cell.resolve import providers
from compat.cell.resolve.solver import Answers
from compat.cell.subject import Subject, WheelSubject
from compat.cell.task import Task
from compat.cell.visit import Visit
from compat.engine import basis, logs, lookups, summary, tasks, together
from compat.engine.at_base import BaseRuns
from compat.engine.needs import KnownNeeds
from compat.engine.shared_build import SharedBuilds
from compat.engine.tasks import Options
from compat.engine.together import Done
from compat.judge.attempt import WHOLE, Attempt, Conditions
from compat.judge.base import AtBase, Before
from compat.judge.evidence import Experiment, Facts, Purpose
from compat.judge.lookups import Lookup
from compat.judge.verdict import Judgement, judge
from compat.matrix.cells import Cell
from compat.matrix.config import Matrix
from compat.project.shipped import Shipped
from compat.results import store
from compat.results.key import slug
from compat.results.model import CellResult, Report, Role, Verdict
from compat.system import elsewhere, redact
from compat.system.errors import Unavailable
from compat.system.progress import Detail, Ended, Progress, Reason, of_cell, parts

_AS_ASKED = Conditions()


@dataclass(frozen=True)
class Settled:
    judgement: Judgement
    replay: Replay | None
    attempt: Attempt
    """These two are of the attempt that the result is of."""

    @property
    def result(self) -> CellResult:
        return self.judgement.result


class Engine:
    def __init__(self, matrix: Matrix, options: Options, progress: Progress, given: Shipped | None = None) -> None:
        self.subject = WheelSubject(matrix, given) if given else Subject(matrix)
        if options.source:
            self.subject.source = options.source
        self.options = options
        self.progress = progress
        self.results = store.Folder(matrix.as_users(matrix.root))
        self.workspaces = UsedWorkspaces()
        self._needs = KnownNeeds()
        self._uvs_answers: Answers = {}
        self._shared = SharedBuilds(options.handover, self._build_shared)

    def verify(self, cells: Sequence[Cell]) -> Report:
        for cell in cells:  # a bad project is bad usage, and is said before anything is built
            self.subject.manifest(cell.settings.project)
            self.subject.bound(cell, None)
            redact.learn(cell.settings.env)
        by_id = {cell.id: cell for cell in cells}
        found: dict[str, Sequence[CellResult]] = {}

        def take(done: Done) -> None:
            cell = by_id[done.cell]
            if done.restated:
                self.subject = self.subject.restating(cell, done.restated)
            found[cell.id] = done.results
            # Each as it ends, so that an interrupted run loses none.
            self.store(slug(cell.id), cell, summary.report(self.subject, [cell], done.results))

        with contextlib.suppress(Unavailable, OSError):  # each cell meets the same trouble, and reports it
            together.run(cells, self.subject, self.options, _in_a_worker, self.progress, take)
        self.in_turn([cell for cell in cells if cell.id not in found], take)
        return summary.report(self.subject, cells, [result for cell in cells for result in found[cell.id]])

    def in_turn(self, cells: Sequence[Cell], take: Callable[[Done], None]) -> None:
        base = self.options.base
        with BaseRuns(base, self._at_base) if base else contextlib.nullcontext() as base_runs:
            for cell in cells:
                judgement = self.settle(cell, Purpose.CELL, base_runs=base_runs).judgement
                results = [judgement.result, *(control.result for control in judgement.controls)]
                take(Done(cell.id, results, self.subject.restated(cell)))

    def settle(
        self,
        cell: Cell,
        purpose: Purpose,
        first: Conditions = _AS_ASKED,
        *,
        export: Entry | None = None,
        watcher: Watcher | None = None,
        passed_on: Version | None = None,
        base_runs: BaseRuns | None = None,
    ) -> Settled:
        """Returns the cell's verdict. `export` takes the wheel of a shared build."""
        _ = self.subject.source  # taken before the build, which the user may go on editing through
        may_compare = self.options.control and not cell.gpu_job and cell.role is not Role.INSTALLED
        seen: dict[Conditions, Observed] = {}
        answers: dict[Lookup[Any], Any] = {}
        base = base_runs.base.commit if base_runs else None
        matrix = self.subject.matrix
        env_goes_by_release = any("release" in one.when and "env" in one.settings for one in matrix.overrides)
        facts = Facts(purpose, may_compare, first, answers, passed_on, base, matrix.on_drift, env_goes_by_release)
        say, log = of_cell(cell.id, self.progress), logs.stem(cell, purpose, self.subject)
        logs.clear(self.results, log)
        with wheels.folder_at_hand() as at_hand, contextlib.ExitStack() as hold:
            while not isinstance(wanted := judge([one.attempt for one in seen.values()], facts), Judgement):
                if isinstance(wanted, Experiment):
                    hold.close()
                    if seen:
                        say(Reason(wanted.reason))
                    task = self._task(cell, wanted.conditions, seen, export, at_hand, log)
                    task = replace(task, watcher=watcher, hold=hold)
                    seen[wanted.conditions] = self._attempt(task, purpose, say)
                elif isinstance(wanted, AtBase) and base_runs:
                    hold.close()
                    answers[wanted] = base_runs.before(seen[wanted.attempt], self.subject)
                else:
                    answers[wanted] = lookups.answer(wanted, seen[wanted.attempt], self.subject)
        last = seen[wanted.conditions]
        if purpose in (Purpose.CELL, Purpose.SEARCH):
            basis.keep(self.results, cell, last, self.subject)
        is_an_answer = purpose is not Purpose.REHEARSAL or wanted.result.verdict is Verdict.FAIL
        say(Ended(wanted.result.verdict if is_an_answer else "rehearsed"))
        return Settled(summary.for_the_user(wanted, seen, self.subject), last.replay, last.attempt)

    @contextlib.contextmanager
    def visit(self, cell: Cell) -> Iterator[Visit]:
        """Yields the cell's environment, with the versions of its last verdict if it has one."""
        self.subject.manifest(cell.settings.project)
        last = basis.recall(self.results, cell, self.subject)
        task = replace(self._task(cell, last.conditions, {}, None, None, f"{slug(cell.id)}-run"), like=last.locks)
        redact.learn(task.cell.settings.env)
        ready = task.cell.left_out() or self._with_shared_wheel(task)
        if isinstance(ready, CellResult):
            yield Visit(ready, None)
        elif isinstance(ready, Observed):
            yield Visit(ready.attempt.failed_build or ready.attempt.record, ready.attempt.failures.get(WHOLE))
        else:
            with visit.entered(ready, self.subject, self.workspaces, of_cell(cell.id, self.progress)) as entered:
                yield entered

    def _at_base(self, matrix: Matrix, cell: Cell) -> Before:
        """Returns the cell's attempt at the base. Whose fault it is there does not matter, so it gets no control."""
        options = replace(self.options, control=False, handover=None, base=None, source=None)
        say = of_cell(cell.id, self.progress)
        say(Reason("running it at the base"))

        def in_the_same_row(line: str) -> None:
            _, text = parts(line)
            kind = Detail if isinstance(text, Ended) else type(text)
            say(kind(f"at the base: {text}"))

        engine = Engine(matrix, options, in_the_same_row)
        engine.workspaces = self.workspaces
        engine.subject.manifest(cell.settings.project)
        settled = engine.settle(cell, Purpose.CELL)
        return Before(settled.attempt, settled.result)

    def store(self, name: str, cell: Cell, report: Report) -> None:
        """Keeps a result in place of the last that was asked for in the same way."""
        if self.subject.given:  # it says nothing of the source, which `report` and `fix` speak about
            return
        with contextlib.suppress(OSError, Unavailable):  # a full disk must not hide the verdict
            self.results.store(name + logs.as_asked(cell), report)

    def _task(
        self,
        cell: Cell,
        conditions: Conditions,
        seen: dict[Conditions, Observed],
        export: Entry | None,
        at_hand: Path | None,
        log: str,
    ) -> Task:
        like = seen[conditions.control.like] if conditions.control else None
        if like and conditions.control:
            cell = tasks.control_of(like, conditions.control.release)
        cell = tasks.as_chosen(cell, self.subject, conditions.python)
        if like and conditions.control and conditions.control.keeps_env:
            cell = replace(cell, settings=replace(cell.settings, env=like.cell.settings.env))
        return Task(
            cell=cell,
            conditions=conditions,
            blank=tasks.blank(cell, self.subject, self.options),
            results=self.results,
            log=logs.name(log, len(seen) + 1, conditions),
            needs=self._needs.with_these(cell.users_project, conditions.needs),
            reuse=self.options.reuse(conditions, at_hand),
            like=like.locks if like and not conditions.is_bare else (),
            answers=self._uvs_answers,
            ready=tasks.given_wheel(self.subject),
            export=export,
            echo=self.options.echo and partial(self.options.echo, cell.id),
            checks_lock=self.options.checks_lock,
        )

    def _attempt(self, task: Task, purpose: Purpose, say: Progress) -> Observed:
        cell = task.cell
        redact.learn(cell.settings.env)
        left_out = cell.left_out()
        if left_out:
            return Observed(Attempt(task.conditions, left_out), cell)
        if purpose is Purpose.REHEARSAL:
            return rehearsal.attempt(task, self.subject, self.workspaces, say)
        ready = self._with_shared_wheel(task)
        if isinstance(ready, Observed):
            return ready
        observed = run.attempt(ready, self.subject, self.workspaces, say)
        if observed.restated:
            self.subject = self.subject.restating(cell, observed.restated)
        return observed

    def _with_shared_wheel(self, task: Task) -> Task | Observed:
        """Returns the task with the wheel that `build-with` makes, or what became of that build."""
        cell = task.cell
        if not cell.settings.build_with or task.ready or task.export or task.conditions.is_bare:
            return task
        try:
            python = providers.of(cell).choose(cell, self.subject).python.minor
        except (Unavailable, OSError) as error:
            return Observed(Attempt(task.conditions, cell.blank(), {WHOLE: failure.of(error)}), cell)
        shared = self._shared.for_cell(cell, python, self.subject.source)
        if not isinstance(shared, CellResult):
            return replace(task, ready=shared)
        record = replace(
            cell.blank(), python=shared.python, log=shared.log, seconds=shared.seconds, built_with=shared.version
        )
        return Observed(Attempt(task.conditions, record, failed_build=shared), cell)

    def _build_shared(self, builder: Cell, export: Entry) -> CellResult:
        return self.settle(builder, Purpose.SHARED_BUILD, export=export).result


def _in_a_worker(matrix: Matrix, options: Options, given: Shipped | None, cells: Sequence[Cell]) -> None:
    Engine(matrix, options, elsewhere.tell, given).in_turn(cells, elsewhere.tell)
