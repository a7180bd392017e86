"""One attempt's verdict, and the failures in it that only another release can settle."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from compat.judge import failures, releases, restarts
from compat.judge.attempt import WHOLE, Attempt, CheckId
from compat.judge.evidence import Evidence, Experiment
from compat.results.model import Blame, Cause, CellResult, Diagnosis, Place, Stage, Verdict


@dataclass(frozen=True)
class Case:
    attempt: Attempt
    result: CellResult
    diagnosis: Diagnosis | None = None
    """Why it does not pass."""
    suspects: Mapping[CheckId, Diagnosis] = field(default_factory=dict)
    """The failures that a pass on another release would pin on this one."""
    has_repeated: bool = False
    """Whether each suspect has failed twice."""
    controls: tuple["Case", ...] = ()

    @property
    def verdict(self) -> Verdict:
        return self.result.verdict

    def diagnosed(self, diagnosis: Diagnosis) -> "Case":
        return replace(self, diagnosis=diagnosis, result=self.result.diagnosed(diagnosis))

    def noting(self, note: str) -> "Case":
        return replace(self, result=self.result.noting(note))

    def gets_past(self, suspect: CheckId, failed: "Case") -> bool:
        """Returns whether this case passed what `failed` did not."""
        if suspect != WHOLE:
            return suspect in self.attempt.passed
        order: list[Stage | None] = [None, *Stage]
        is_further = order.index(self.result.reached) > order.index(failed.result.reached)
        return is_further or self.verdict is Verdict.PASS

    def failure_of(self, check: CheckId) -> Diagnosis | None:
        if check == WHOLE:
            return self.diagnosis
        if check in self.suspects:
            return self.suspects[check]
        if check in self.attempt.failures:
            return failures.read(self.attempt.failures[check], self.result.framework)
        return None


def unreviewed(attempt: Attempt) -> Case:
    """Returns the verdict that the attempt gives by itself."""
    case = Case(attempt, attempt.record)
    if attempt.failed_build:
        return _without_a_wheel(case, attempt.failed_build)
    found = failures.of_whole(attempt)
    if found:
        return case.diagnosed(found)
    if attempt.record.reached is Stage.CHECK:
        return replace(case, result=replace(attempt.record, verdict=Verdict.PASS))
    return case


def examine(experiment: Experiment, evidence: Evidence) -> Case:
    """Returns the case of an experiment's attempt, with its failures held against the other releases' files."""
    attempt = restarts.attempt_that_counts(experiment, evidence)
    case = unreviewed(attempt)
    if not attempt.record.log or attempt.failed_build:  # nothing of the project's has run
        return case

    suspects: dict[CheckId, Diagnosis] = {}
    for module, seen in failures.of_modules(attempt).items():
        found = releases.review(seen, attempt, evidence)
        if found.wants_control:
            suspects[module] = found
        elif found.blame is Blame.RELEASE:
            return case.diagnosed(found)
    if attempt.fails_on_unproved and attempt.record.unproved and not attempt.conditions.control:
        return case.diagnosed(_of_unproved(attempt.record))
    if not case.diagnosis:
        return replace(case, suspects=suspects)

    found = releases.review(case.diagnosis, attempt, evidence)
    tests = {test: one for test, one in failures.of_tests(attempt).items() if one.blame is not Blame.MACHINE}
    if tests and evidence.facts.may_compare:  # however a test fails, it may do so on any release
        remedy = "Read the log. Only a test that passes on another release counts against this one."
        found = replace(found, blame=Blame.UNKNOWN, remedy=remedy)
    if tests:
        suspects.update(tests)
    elif found.wants_control:
        suspects[WHOLE] = found
    return replace(case.diagnosed(found), suspects=suspects)


def _of_unproved(record: CellResult) -> Diagnosis:
    use = record.unproved[0]
    history = None
    if use.since:
        history = f"exists since {use.since}"
    elif use.removed:
        history = f"removed in {use.removed}"
    return Diagnosis(
        Blame.RELEASE,
        Cause.UNPROVED,
        subject=use.name,
        error=f"{use.name} is used unguarded, and is missing from this release",
        remedy="Change the bound (`compat find`), or guard the use.",
        place=Place(use.file, use.line),
        history=history,
        since=use.since,
    )


def _without_a_wheel(case: Case, build: CellResult) -> Case:
    """Returns the case of a cell whose wheel failed to build on another release, which says nothing of its own."""
    if not build.blame:
        return replace(case, result=replace(case.result, verdict=build.verdict, cause=build.cause, error=build.error))
    found = Diagnosis(
        build.blame,
        build.cause or Cause.UNRECOGNISED,
        build.subject,
        build.error or "",
        build.remedy or "",
        excerpt=build.excerpt or "",
    )
    if found.blame is Blame.RELEASE:
        found = replace(found, blame=Blame.PROJECT, remedy="Correct `build-with`, or make the source build there.")
    where = f"{build.framework} {build.version or 'latest'}"
    return case.diagnosed(found).noting(f"the wheel could not be built on {where}, which `build-with` names")
