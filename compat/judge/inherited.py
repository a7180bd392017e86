"""Which failures of an attempt the same cell has at the base, in the same way."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace

from compat.judge import failures
from compat.judge.attempt import (
    WHOLE,
    Attempt,
    CheckId,
    Command,
    Failure,
    Kernel,
    Module,
    Obstacle,
    Output,
    Repeat,
    Test,
)
from compat.judge.evidence import Evidence
from compat.judge.logs import tracebacks
from compat.results.model import Blame, Cause

_MOVING = re.compile(r"0x[0-9a-f]+|\S*/\S*|(?<=line )\d+|(?<=:)\d+|\b\d+\.\d{3,}(e[-+]?\d+)?\b")
"""Addresses, paths, lines and measured numbers, which an unrelated change can move."""
_DRAWN = re.compile(r"[\w-]*\d[\w-]*")


def of(attempt: Attempt, before: Attempt | None, unsteady: Collection[CheckId]) -> list[CheckId]:
    """Returns the failures that the base has too. WHOLE is among them only if it is not a check's."""
    if not before:
        return []
    theirs = _telling(before)
    # What the change has renamed is gone under the one name, and new under the other.
    gone = [check for check in theirs if not _has_run(check, attempt)]
    found = []
    for check in _telling(attempt):
        if check == WHOLE and attempt.record.reached is not before.record.reached:
            continue
        candidates = [check] if check in theirs else []
        if not _has_run(check, before):
            candidates = [old for old in gone if _may_have_been(old, check)]
        own = _symptoms(check, attempt, is_loose=check in unsteady)
        was = next((old for old in candidates if own <= _symptoms(old, before, is_loose=check in unsteady)), None)
        if was:
            found.append(check)
        if was in gone:
            gone.remove(was)
    return found


def unsteady(attempt: Attempt, before: Attempt | None, evidence: Evidence) -> set[CheckId]:
    """Returns those that differ from the base's only in numbers, which also differ from one run to the next."""
    doubtful = set(of(attempt, before, attempt.failures)) - set(of(attempt, before, ()))
    if not doubtful:
        return set()
    repeat = replace(attempt.conditions, repeat=Repeat.AT_ONCE)
    again = evidence.attempt(repeat, "trying again, in case the error's numbers are drawn by chance")
    failed = doubtful & again.failures.keys()
    return {check for check in failed if _symptoms(check, again) != _symptoms(check, attempt)}


def of_checks(failed: Mapping[CheckId, Failure]) -> list[Failure]:
    return [failure for check, failure in failed.items() if isinstance(check, Command | Test)]


def _telling(attempt: Attempt) -> list[CheckId]:
    """Returns the failures that say something about the project, and not only about the machine."""
    found = []
    for check, failure in attempt.failures.items():
        one = failures.read(failure, attempt.record.framework)
        is_the_machines = one.blame is Blame.MACHINE and one.cause != Cause.MISSING_PACKAGE
        is_a_checks = check == WHOLE and failure in of_checks(attempt.failures)
        if not (is_the_machines or is_a_checks or isinstance(failure, Obstacle)):
            found.append(check)
    return found


def _has_run(check: CheckId, attempt: Attempt) -> bool:
    return check in attempt.passed or check in attempt.failures


def _may_have_been(old: CheckId, new: CheckId) -> bool:
    """A test keeps its file or its name, since many tests fail with the same words."""
    if isinstance(old, Test) and isinstance(new, Test):
        old_file, _, old_name = old.node.partition("::")
        new_file, _, new_name = new.node.partition("::")
        return old_file == new_file or old_name == new_name
    return type(old) is type(new) and isinstance(new, Module | Kernel)


def _symptoms(check: CheckId, attempt: Attempt, *, is_loose: bool = False) -> Counter[str]:
    failure = attempt.failures[check]
    found = failures.read(failure, attempt.record.framework)
    raised = tracebacks.every(list(failure.lines)) if isinstance(failure, Output) else []
    if isinstance(check, Command) and raised:  # each may be a test of its own, and the last line only counts them
        said = [f"{one.frames[-1].function}: {_in_words(one)}" for one in raised]
    elif raised and not isinstance(check, Test) and ": " not in raised[-1].text.strip():
        said = [_in_words(raised[-1])]
    else:
        said = [f"{found.cause}: {found.error}"]
    said = [_MOVING.sub("", text) for text in said]
    return Counter(_DRAWN.sub("", text) if is_loose else text for text in said)


def _in_words(raised: tracebacks.Raised) -> str:
    """An exception with no message, as a bare `assert` gives, is known by its line of code."""
    if raised.text.partition(":")[2].strip():
        return raised.text
    return f"{raised.text} {raised.sources[-1].rstrip(' ^~')}"
