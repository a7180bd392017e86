"""Runs the matrix's checks. Of one that runs pytest, each test's outcome is read."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from compat.cell.environment.workspace import Workspace
from compat.judge.attempt import CheckId, Failure, Obstacle, Output, Step, Test
from compat.matrix.config import Check
from compat.results.model import CheckResult, Verdict
from compat.system import jsonfile, process
from compat.toolchain import gpus

_PYTEST_ITSELF_FAILED = {"3", "4"}
_MOST_READ = 200


@dataclass(frozen=True)
class _Line:
    """What inside/pytest_plugin.py writes for a test, for a collector, and at the end."""

    name: str
    outcome: str
    text: str


@dataclass(frozen=True)
class Ran:
    result: CheckResult
    failure: Failure | None = None
    passed: frozenset[CheckId] = frozenset()
    failed: Mapping[CheckId, Failure] = field(default_factory=dict)
    """By test."""


def run(
    check: Check, workspace: Workspace, own: Sequence[str], env: Mapping[str, str], values: Mapping[str, object]
) -> Ran:
    target = workspace.cell.target
    if check.needs_gpu and not any(map(target.runs_on, gpus.present())):
        why = f"no GPU here runs {target}" if target.archs else "the cell has no GPU arch"
        return Ran(CheckResult(check.run, Verdict.SKIPPED, why))
    if check.needs_gpu and not _sees_gpu(workspace, env):
        # The check would pass on the framework's CPU fallback.
        why = f"this machine has a GPU, but {workspace.cell.framework.name} does not see it"
        remedy = "Read the log. The driver may be too old for this release, or the release may have no CUDA plugin."
        return Ran(CheckResult(check.run, Verdict.INCONCLUSIVE, why), Obstacle("gpu-not-seen", why, remedy))

    listing = workspace.scratch / "tests.jsonl"
    listing.write_text("")
    workspace.uncaught.unlink(missing_ok=True)
    argv = [word.format(**values) for word in check.run]
    done = workspace.runner.run(argv, cwd=workspace.outside, env={**env, "COMPAT_TESTS": str(listing)}, name="a check")
    result, output = CheckResult(check.run, Verdict.PASS), None
    if done.code:
        result = CheckResult(check.run, Verdict.FAIL, process.describe_exit(done.code))
        output = workspace.output(Step.CHECK, done.start, own)
    lines = jsonfile.lines(listing, _Line)
    if not lines:
        return Ran(result, output)
    return _with_tests(result, output, lines, frozenset(own))


def _sees_gpu(workspace: Workspace, env: Mapping[str, str]) -> bool:
    code = workspace.cell.framework.sees_gpu
    if not code:
        return True
    return not workspace.runner.run([workspace.python, "-c", code], cwd=workspace.outside, env=env).code


def _with_tests(result: CheckResult, output: Output | None, lines: Sequence[_Line], own: frozenset[str]) -> Ran:
    statuses = {line.text for line in lines if line.outcome == "finished"}
    # A test can pass and then fail in its teardown, or fail and be run again by a plug-in that calls it a `rerun`.
    last = {line.name: line for line in lines if line.outcome in ("passed", "skipped", "collected")}
    last |= {line.name: line for line in lines if line.outcome == "failed"}
    counts = Counter(line.outcome for line in last.values())
    failed = [line for line in last.values() if line.outcome == "failed"]
    result = replace(
        result,
        passed=counts["passed"],
        failed=counts["failed"],
        skipped=counts["skipped"],
        failed_tests=tuple(line.name for line in failed),
    )
    passed = frozenset(Test(result.run, name) for name, line in last.items() if line.outcome in ("passed", "collected"))
    if not statuses:  # it crashed or was killed, and the log tells which
        return Ran(result, output, passed)
    if output and statuses & _PYTEST_ITSELF_FAILED:
        return Ran(result, replace(output, step=Step.TEST_TOOL), passed)
    if output and failed:
        by_test: dict[CheckId, Failure] = {}
        for line in failed[:_MOST_READ]:
            by_test[Test(result.run, line.name)] = Output(Step.CHECK, tuple(line.text.splitlines()), own)
        return Ran(result, output, passed, by_test)
    if not counts["passed"] and not failed:
        error = f"all {counts['skipped']} tests were skipped" if counts["skipped"] else "pytest found no test"
        remedy = "A check that runs nothing proves nothing. Name what the tests need in `requires`, or mend the path."
        return Ran(replace(result, verdict=Verdict.INCONCLUSIVE, reason=error), Obstacle("no-test-ran", error, remedy))
    return Ran(result, output, passed)
