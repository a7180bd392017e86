"""What one failure says by itself, before any other release or attempt is looked at."""

import re
from dataclasses import replace
from functools import cache

from compat import frameworks
from compat.judge.attempt import (
    WHOLE,
    Absent,
    Attempt,
    CheckId,
    Command,
    Defect,
    Failure,
    Flaw,
    Obstacle,
    Output,
    Step,
    Test,
)
from compat.judge.logs import Context, diagnose, packages, tracebacks
from compat.judge.logs.origin import Origin
from compat.results.model import Blame, Cause, Diagnosis

OF_THE_MACHINE = (Cause.DISK_FULL, Cause.READ_ONLY, Cause.OUT_OF_MEMORY, Cause.TIMEOUT, Cause.NETWORK)
_BLAME_FOR = {
    Defect.BAD_WHEEL: Blame.PROJECT,
    Defect.PREBUILT_BINARY: Blame.PROJECT,
    Defect.NO_EXTENSION: Blame.PROJECT,
    Defect.ARCH_MISSING: Blame.PROJECT,
    Defect.ARCH_LIST_IGNORED: Blame.PROJECT,
    Defect.GPU_BUILD_SKIPPED: Blame.PROJECT,
    # The resolver reports this only if the requirements and the release each resolve without the other.
    Defect.EXCLUDED_BY_REQUIREMENTS: Blame.RELEASE,
    Defect.NO_WHEEL_BUILT: Blame.UNKNOWN,
    Defect.EARLY_EXIT: Blame.UNKNOWN,
    Defect.CRASH: Blame.UNKNOWN,
    Defect.HANG: Blame.UNKNOWN,
}
_NOT_THE_PROJECTS = {
    Step.RESOLVE: ("resolve-failed", "Read the log."),
    Step.INSTALL: ("install-failed", "Read the log, and run again."),
    Step.BARE_FRAMEWORK: (
        Cause.BROKEN_INSTALL,
        "The framework does not work here by itself. Pin its companions in `requires`, or set `python`.",
    ),
    Step.TEST_TOOL: (
        Cause.BROKEN_TEST_TOOL,
        "pytest or one of its plug-ins failed. Check its arguments, and the versions in `requires`.",
    ),
}
"""The cause and remedy for each step that the project has no part in, whatever its log looks like."""


@cache
def read(failure: Failure, framework: str) -> Diagnosis:
    """Returns the cause of a failure, and the blame that it suggests."""
    if isinstance(failure, Obstacle):
        return Diagnosis(
            Blame.MACHINE, failure.cause, failure.subject, failure.error, failure.remedy, excerpt=failure.excerpt
        )
    if isinstance(failure, Absent):
        remedy = "Declare it, or name it in `requires` or `extras`."
        return Diagnosis(Blame.MACHINE, Cause.MISSING_PACKAGE, failure.name, f"{failure.name} is not installed", remedy)
    if isinstance(failure, Flaw):
        return _of_flaw(failure)
    return _of_output(failure, framework)


def of_parts(attempt: Attempt) -> dict[CheckId, Diagnosis]:
    """Returns the failures of modules, kernels, commands and tests."""
    framework = attempt.record.framework
    return {check: read(failure, framework) for check, failure in attempt.failures.items() if check != WHOLE}


def of_whole(attempt: Attempt) -> Diagnosis | None:
    """Returns what ended the attempt, or None if nothing did. Of several checks, that is the first to truly fail."""
    if WHOLE not in attempt.failures:
        return None
    for check, found in of_parts(attempt).items():
        if isinstance(check, Command | Test) and found.blame is not Blame.MACHINE:
            return found
    return read(attempt.failures[WHOLE], attempt.record.framework)


def is_same(one: Diagnosis, other: Diagnosis) -> bool:
    """Returns whether two failures differ in no more than their paths and numbers: versions, addresses and lines."""
    return one.cause == other.cause and without_details(one.error) == without_details(other.error)


def without_details(error: str) -> str:
    return re.sub(r"0x[0-9a-f]+|\S*/\S*|\d+", "", error)


def is_of_framework_module(failure: Failure, framework: str) -> bool:
    """Returns whether one of the framework's own modules could not be imported, as it could not for anybody."""
    if not isinstance(failure, Output):
        return False
    context = Context((frameworks.get(framework),), failure.own)
    chain = tracebacks.last_chain(list(failure.lines))
    importing = [frame for raised in chain for frame in raised.frames if frame.function == "<module>"]
    return any(context.origin(frame.place.file) is Origin.FRAMEWORK for frame in importing)


def passes_through_dependency(output: Output, framework: str) -> bool:
    context = Context((frameworks.get(framework),), output.own)
    frames = [frame for raised in tracebacks.last_chain(list(output.lines)) for frame in raised.frames]
    return any(context.origin(frame.place.file) is Origin.COMPANION for frame in frames)


def compiler_message(found: Diagnosis) -> str:
    """Returns a compiler's error without its place, which moves between releases. Any other failure has none."""
    return found.error.partition("error: ")[2]


def _of_flaw(flaw: Flaw) -> Diagnosis:
    blame = _BLAME_FOR[flaw.defect]
    # A build may leave its extension out because of the release that it finds.
    wants_control = blame is Blame.UNKNOWN or flaw.defect is Defect.NO_EXTENSION
    return Diagnosis(
        blame,
        flaw.defect.value,
        flaw.subject,
        flaw.error,
        flaw.remedy,
        excerpt=flaw.excerpt,
        wants_control=wants_control,
    )


def _of_output(output: Output, framework: str) -> Diagnosis:
    context = Context((frameworks.get(framework),), output.own, output.uncaught, output.tools)
    found = diagnose(list(output.lines), context)
    if output.step in _NOT_THE_PROJECTS:
        cause, remedy = _NOT_THE_PROJECTS[output.step]
        if found.blame is Blame.MACHINE:
            cause, remedy = found.cause, found.remedy
        return Diagnosis(Blame.MACHINE, cause, found.subject, found.error, remedy, excerpt=found.excerpt)
    if output.step is Step.CHECK and found.cause == Cause.UNRECOGNISED:
        return replace(found, cause=Cause.CHECK_FAILED)
    if output.step is Step.RUN_TIME_COMPILE and _lacks_unheard_of_header(found):
        # The project's users have only the wheel to compile from.
        remedy = "Ship the header in the wheel, or mend the include. If users must install it, name it in `system`."
        return replace(found, blame=Blame.PROJECT, remedy=remedy)
    return found


def _lacks_unheard_of_header(found: Diagnosis) -> bool:
    return found.cause == Cause.MISSING_SYSTEM_HEADER and not packages.is_known(found.subject or "")
