"""Runs the matrix's checks. Of one that runs pytest, each test's outcome is read."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from compat.judge.logs import Context, diagnose
from compat.matrix.config import Check
from compat.results.model import Blame, Cause, CheckResult, Diagnosis, Verdict
from compat.system import jsonfile, process
from compat.toolchain import gpus
from compat.verify import failure, probe
from compat.verify.workspace import Workspace

_PYTEST_ITSELF_FAILED = ("3", "4")
_MOST_DIAGNOSED = 200


@dataclass(frozen=True)
class _Test:
    name: str
    outcome: str
    text: str


@dataclass(frozen=True)
class Ran:
    result: CheckResult
    failure: Diagnosis | None = None
    passed: frozenset[str] = frozenset()
    failed: Mapping[str, Diagnosis] = field(default_factory=dict)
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
        unseen = Diagnosis(Blame.MACHINE, "gpu-not-seen", None, why, remedy)
        return Ran(CheckResult(check.run, Verdict.INCONCLUSIVE, why), unseen)
    (listing := workspace.scratch / "tests.jsonl").write_text("")
    workspace.uncaught.unlink(missing_ok=True)
    argv = [word.format(**values) for word in check.run]
    env = {**env, "COMPAT_TESTS": str(listing)}
    done = workspace.runner.run(argv, cwd=probe.outside(workspace), env=env, name="a check")
    result, found = CheckResult(check.run, Verdict.PASS), None
    if done.code:
        result = CheckResult(check.run, Verdict.FAIL, process.describe_exit(done.code))
        found = _named(workspace.diagnose(done.start, own))
    tests = jsonfile.lines(listing, _Test)
    return (
        _with_tests(Ran(result, found), tests, Context((workspace.cell.framework,), frozenset(own)))
        if tests
        else Ran(result, found)
    )


def _sees_gpu(workspace: Workspace, env: Mapping[str, str]) -> bool:
    code = workspace.cell.framework.sees_gpu
    return not (
        code and workspace.runner.run([workspace.python, "-c", code], cwd=probe.outside(workspace), env=env).code
    )


def _named(found: Diagnosis) -> Diagnosis:
    return replace(found, cause=Cause.CHECK_FAILED) if found.cause == Cause.UNRECOGNISED else found


def _with_tests(ran: Ran, tests: Sequence[_Test], context: Context) -> Ran:
    statuses = [test.text for test in tests if test.outcome == "finished"]
    # A test can pass and then fail in its teardown, or fail and be run again by a plug-in that calls it a `rerun`.
    outcomes = {test.name: test for test in tests if test.outcome in ("passed", "skipped", "collected")}
    outcomes |= {test.name: test for test in tests if test.outcome == "failed"}
    counts = Counter(test.outcome for test in outcomes.values())
    failed = [test for test in outcomes.values() if test.outcome == "failed"]
    result = replace(
        ran.result,
        passed=counts["passed"],
        failed=counts["failed"],
        skipped=counts["skipped"],
        failed_tests=tuple(test.name for test in failed),
    )
    passed = frozenset(name for name, test in outcomes.items() if test.outcome in ("passed", "collected"))
    if not statuses:  # it crashed or was killed, and the log tells which
        return replace(ran, result=result, passed=passed)
    if ran.failure and set(statuses) & set(_PYTEST_ITSELF_FAILED):
        remedy = "pytest or one of its plug-ins failed. Check its arguments, and the versions in `requires`."
        return Ran(result, failure.of_machine(ran.failure, Cause.BROKEN_TEST_TOOL, remedy), passed)
    if ran.failure and failed:
        found = {test.name: _named(diagnose(test.text.splitlines(), context)) for test in failed[:_MOST_DIAGNOSED]}
        return Ran(result, min(found.values(), key=lambda one: one.blame is Blame.MACHINE), passed, found)
    if not counts["passed"] and not failed:
        error = f"all {counts['skipped']} tests were skipped" if counts["skipped"] else "pytest found no test"
        remedy = "A check that runs nothing proves nothing. Name what the tests need in `requires`, or mend the path."
        nothing = Diagnosis(Blame.MACHINE, "no-test-ran", None, error, remedy)
        return Ran(replace(result, verdict=Verdict.INCONCLUSIVE, reason=error), nothing)
    return replace(ran, result=result, passed=passed)
