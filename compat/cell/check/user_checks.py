"""Runs the matrix's checks. Of one that runs pytest, each test's outcome is read."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from compat.binary import BuiltWheel
from compat.cell import failure
from compat.cell.check.suite import Line, Suite, Tally
from compat.cell.environment.workspace import Workspace
from compat.judge.attempt import CheckId, Command, Defect, Failure, Flaw, Obstacle, Output, Step, Test
from compat.matrix.config import Check
from compat.results.model import Cause, CheckResult, Verdict
from compat.system import jsonfile, process, redact
from compat.system.errors import Unavailable
from compat.toolchain import gpus


@dataclass(frozen=True)
class Ran:
    result: CheckResult
    passed: frozenset[CheckId] = frozenset()
    failed: Mapping[CheckId, Failure] = field(default_factory=dict)
    """The tests, or else the command."""


@dataclass(frozen=True)
class _Run:
    code: int
    output: Output
    suite: Suite


class Checker:
    def __init__(
        self, workspace: Workspace, wheel: BuiltWheel, env: Mapping[str, str], values: Mapping[str, object]
    ) -> None:
        """`values` are those of the placeholders."""
        self._workspace = workspace
        self._wheel = wheel
        self.env = env
        self._values = values

    def run(self, check: Check, only: Collection[str] | None = None) -> Ran:
        """Runs a check, or `only` these of its tests. It raises nothing but a timeout, which ends all checks."""
        target = self._workspace.cell.target
        if check.needs_gpu and not any(map(target.runs_on, gpus.present())):
            why = f"no GPU here runs {target}" if target.archs else "the cell has no GPU arch"
            return Ran(CheckResult(check.run, Verdict.SKIPPED, why))
        try:
            if check.needs_gpu:
                self._require_gpu()
            return self._judged(check, self._to_the_end(check, only), is_whole=only is None)
        except Unavailable as error:
            if error.cause == Cause.TIMEOUT:
                raise
            result = CheckResult(check.run, Verdict.INCONCLUSIVE, redact.mask(str(error)))
            return Ran(result, failed={Command(check.run): failure.of(error)})

    def _require_gpu(self) -> None:
        """Raises if a check would pass on the framework's CPU fallback."""
        workspace, framework = self._workspace, self._workspace.cell.framework
        argv: process.Argv = [workspace.python, "-c", framework.sees_gpu]
        if framework.sees_gpu and workspace.runner.run(argv, cwd=workspace.outside, env=self.env).code:
            remedy = "Read the log. The driver may be too old for this release, or it may have no CUDA plugin."
            raise Unavailable("gpu-not-seen", f"this machine has a GPU, but {framework.name} does not see it", remedy)

    def _to_the_end(self, check: Check, only: Collection[str] | None) -> list[_Run]:
        """Returns one run, and another after each test that ends the process, so that it hides none."""
        runs = [self._once(check, only, are_the_only_ones=only is not None)]
        started: set[str] = set()
        while set(runs[-1].suite.cut_short).intersection(runs[-1].suite.started) - started:
            started.update(runs[-1].suite.started)
            if only is None:
                runs.append(self._once(check, started, are_the_only_ones=False))
            elif left := set(only) - started:
                runs.append(self._once(check, left, are_the_only_ones=True))
        return runs

    def _once(self, check: Check, names: Collection[str] | None, *, are_the_only_ones: bool) -> _Run:
        workspace = self._workspace
        listing = workspace.scratch / "tests.jsonl"
        listing.write_text("")
        wanted = {"names": sorted(names or ()), "are_the_only_ones": are_the_only_ones}
        listing.with_name(f"{listing.name}.wanted").write_text(json.dumps(wanted))
        workspace.uncaught.unlink(missing_ok=True)
        argv = [word.format(**self._values) for word in check.run]
        env = {**self.env, "COMPAT_TESTS": str(listing)}
        with listing.open("rb") as steps, workspace.runner.watched_by(Tally(steps, workspace.progress).tell):
            done = workspace.runner.run(argv, cwd=workspace.outside, env=env, name="a check")
        lines = [replace(line, text=line.text and redact.mask(line.text)) for line in jsonfile.lines(listing, Line)]
        listing.unlink()
        output = workspace.output(Step.CHECK, done.start, self._wheel.top_levels)
        return _Run(done.code, replace(output, tools=self._tools), Suite(lines))

    def _judged(self, check: Check, runs: Sequence[_Run], *, is_whole: bool) -> Ran:
        first, command = runs[0], Command(check.run)
        result = CheckResult(check.run, Verdict.PASS)
        if first.code:
            result = CheckResult(check.run, Verdict.FAIL, process.describe_exit(first.code))
        if not first.suite.lines:
            return Ran(result, failed={command: first.output}) if first.code else Ran(result, frozenset([command]))

        failed = {name: how for run in runs for name, how in _failed_tests(run).items()}
        passed = {name for run in runs for name in run.suite.passed} - failed.keys()
        collected = {name for run in runs for name in run.suite.collected} - failed.keys()
        skipped = len({name for run in runs for name in run.suite.skipped})
        names = tuple(map(redact.mask, failed))
        result = replace(result, passed=len(passed), failed=len(failed), skipped=skipped, failed_tests=names)
        passes: set[CheckId] = {Test(check.run, name) for name in (*passed, *collected)}
        failures: dict[CheckId, Failure] = {Test(check.run, name): how for name, how in failed.items()}
        # A part of a suite may hold no test, as a file that only has to be collected does, or cover too little.
        is_a_finished_part = not is_whole and first.suite.is_finished
        if is_a_finished_part and not failed:
            result = replace(result, verdict=Verdict.PASS, reason=None)
        trouble = _trouble_of_command(first, is_accounted_for=bool(failed) or is_a_finished_part)
        if trouble:
            failures[command] = trouble
        if not failures:
            return Ran(result, frozenset([command, *passes]))
        if isinstance(trouble, Obstacle):
            result = replace(result, verdict=Verdict.INCONCLUSIVE, reason=trouble.error)
        elif not first.code:
            result = replace(result, verdict=Verdict.FAIL, reason="it exits with 0, but its tests did not pass")
        return Ran(result, frozenset(passes), failures)

    @cached_property
    def _tools(self) -> frozenset[str]:
        """The import names of what the matrix asks for, and the project does not."""
        asked, own = (
            {canonicalize_name(Requirement(text).name) for text in texts}
            for texts in (self._workspace.cell.settings.requires, self._wheel.requires)
        )
        return frozenset(name for tool in asked - own for name in self._workspace.import_names(tool))


def _failed_tests(run: _Run) -> dict[str, Failure]:
    found: dict[str, Failure] = {}
    for name, text in run.suite.failed.items():
        found[name] = replace(run.output, lines=tuple(text.splitlines()), uncaught=None)
    for name in run.suite.cut_short:
        never_ended = Flaw(Defect.EARLY_EXIT, f"{redact.mask(name)} never ended", "Read the log.")
        found[name] = run.output if run.code else never_ended
    return found


def _trouble_of_command(run: _Run, *, is_accounted_for: bool) -> Failure | None:
    """Returns what is wrong with a run of pytest, beyond its tests that failed."""
    suite = run.suite
    if suite.has_tool_failed:
        return replace(run.output, step=Step.TEST_TOOL)
    if is_accounted_for:
        return None
    if not suite.is_finished:
        return run.output if run.code else Flaw(Defect.EARLY_EXIT, "pytest never finished", "Read the log.")
    if not suite.passed:
        error = f"all {len(suite.skipped)} tests were skipped" if suite.skipped else "pytest found no test"
        remedy = "A check that runs nothing proves nothing. Name what the tests need in `requires`, or mend the path."
        return Obstacle("no-test-ran", error, remedy)
    return run.output if run.code else None
