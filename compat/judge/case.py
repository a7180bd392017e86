"""One attempt's verdict, and the failures in it that only another release can settle."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from compat.judge import failures, findings, releases, restarts
from compat.judge.attempt import (
    WHOLE,
    Absent,
    Attempt,
    CheckId,
    Command,
    Defect,
    Failure,
    Flaw,
    Module,
    Output,
    Step,
    Test,
)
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
    controls: tuple["Case", ...] = ()
    pinned: frozenset[CheckId] = frozenset()
    """The suspects that a control has pinned on the release."""

    @property
    def verdict(self) -> Verdict:
        return self.result.verdict

    @property
    def lacks_uses(self) -> bool:
        attempt = self.attempt
        return attempt.fails_on_unproved and bool(attempt.record.unproved) and not attempt.conditions.control

    @property
    def has_failed_to_import(self) -> bool:
        whole = self.attempt.failures.get(WHOLE)
        if isinstance(whole, Flaw):
            return whole.defect is Defect.EARLY_EXIT
        is_installed = self.result.reached is Stage.AUDIT
        return isinstance(whole, Output) and whole.step in (Step.IMPORT, Step.BARE_FRAMEWORK) and is_installed

    def diagnosed(self, diagnosis: Diagnosis) -> "Case":
        return replace(self, diagnosis=diagnosis, result=self.result.diagnosed(diagnosis))

    def noting(self, note: str) -> "Case":
        return replace(self, result=self.result.noting(note))

    def gets_past(self, suspect: CheckId, failed: "Case") -> bool:
        """Returns whether this case passed what `failed` did not."""
        if suspect != WHOLE:
            return suspect in self.attempt.passed
        if failed.has_failed_to_import and self.attempt.has_imported:
            return True
        order: list[Stage | None] = [None, *Stage]
        is_further = order.index(self.result.reached) > order.index(failed.result.reached)
        return is_further or self.verdict is Verdict.PASS

    def clears(self, suspects: Mapping[CheckId, Diagnosis], failed: "Case") -> dict[CheckId, Diagnosis]:
        """Returns those of another case's failures that this one gets past."""
        return {check: found for check, found in suspects.items() if self.gets_past(check, failed)}

    def fails_alike(self, failed: Mapping[CheckId, Diagnosis]) -> bool:
        for check, theirs in failed.items():
            own = self.failure_of(check)
            if not own or not failures.is_same(theirs, own):
                return False
        return True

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
    case = Case(attempt, findings.recorded(attempt))
    if attempt.failed_build:
        return _without_a_wheel(case, attempt.failed_build)
    found = failures.of_whole(attempt)
    if found:
        return case.diagnosed(found)
    if attempt.record.reached is Stage.CHECK:
        return replace(case, result=replace(case.result, verdict=Verdict.PASS))
    return case


def examine(experiment: Experiment, evidence: Evidence) -> Case:
    """Returns the case of an experiment's attempt, with its failures held against the other releases' files."""
    attempt = restarts.attempt_that_counts(experiment, evidence)
    case = unreviewed(attempt)
    if not attempt.record.log or attempt.failed_build:  # nothing of the project's has run
        return case

    suspects: dict[CheckId, Diagnosis] = {}
    parts = failures.of_parts(attempt)
    for check, seen in parts.items():
        # However a test fails, it may do so on any release. Only those that pass on another are reviewed.
        found = seen if isinstance(check, Test) else releases.review(seen, attempt, evidence)
        if found.blame is Blame.RELEASE and not found.wants_control and not isinstance(check, Test):
            return case.diagnosed(found)
        if _is_open(check, attempt.failures[check], found):
            suspects[check] = found
    if case.lacks_uses and not case.has_failed_to_import:
        return case.diagnosed(of_unproved(attempt.record))
    if not case.diagnosis:
        return replace(case, suspects=suspects)

    found = releases.review(case.diagnosis, attempt, evidence)
    of_checks = [check for check in parts if isinstance(check, Command | Test)]
    is_a_tests = any(isinstance(check, Test) and parts[check] == case.diagnosis for check in of_checks)
    if is_a_tests and found.blame is not Blame.MACHINE and evidence.facts.may_compare:
        remedy = "Read the log. Only a test that passes on another release counts against this one."
        found = replace(found, blame=Blame.UNKNOWN, remedy=remedy)
    if not of_checks and _is_open(WHOLE, attempt.failures[WHOLE], found):
        suspects[WHOLE] = found
    return replace(case.diagnosed(found), suspects=suspects)


def _is_open(check: CheckId, failure: Failure, found: Diagnosis) -> bool:
    """Returns whether it takes another release to tell if this one is the cause.

    No kind of error excuses what an import or a check does. Only the index can show that every release shares it.
    """
    if found.wants_control:
        return True
    if not isinstance(failure, Absent | Output):
        return False
    if isinstance(failure, Output) and failure.step not in (Step.IMPORT, Step.CHECK):
        return False
    if found.blame is Blame.RELEASE:
        return isinstance(check, Test)
    # These give "could not tell", and so excuse nothing. A module's failure leaves a pass.
    if found.cause in (*failures.OF_THE_MACHINE, Cause.BROKEN_TEST_TOOL) and not isinstance(check, Module):
        return False
    is_on_no_release = found.blame is Blame.PROJECT or found.cause in (Cause.MISSING_PACKAGE, Cause.MISSING_LIBRARY)
    return failure.is_conditional or not is_on_no_release


def with_missing_uses(case: Case) -> Case:
    """Returns a failed import that is not the release's fault, as it stands beside the uses that the release lacks."""
    if not case.lacks_uses or case.result.blame is Blame.RELEASE:
        return case
    found = replace(of_unproved(case.attempt.record), cause=Cause.MISSING_NAME)
    return case.diagnosed(found).noting(f"the import also fails, for another reason: {case.result.error}")


def of_unproved(record: CellResult) -> Diagnosis:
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
