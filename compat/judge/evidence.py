"""What the judge has been given, and how it asks for more.

The judge is straight-line code that reads attempts and answers as if they were all there. The first that is absent
ends it with `Needed`. The engine gets that one, and calls the judge again from the start.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, cast

from packaging.version import Version

from compat.judge.attempt import Attempt, Conditions
from compat.judge.lookups import Answer, Lookup


class Purpose(Enum):
    CELL = auto()
    SEARCH = auto()
    """A step of `find`, whose control is the floor's own pass."""
    SECOND_LOOK = auto()
    """A failure of a search, tried again once the floor has passed."""
    REHEARSAL = auto()
    SHARED_BUILD = auto()
    """The one build that `build-with` asks for."""


@dataclass(frozen=True)
class Facts:
    purpose: Purpose = Purpose.CELL
    may_compare: bool = True
    """False under `--no-control`, and for a GPU job and an installed framework, which stand on what they were given."""
    first: Conditions = field(default_factory=Conditions)
    answers: Mapping[Lookup[Any], Any] = field(default_factory=dict)
    passed_on: Version | None = None
    """For a second look, the floor."""
    base: str | None = None
    """The commit whose failures do not count."""
    on_drift: str = "fail"
    env_goes_by_release: bool = False


@dataclass(frozen=True)
class Experiment:
    """An attempt that the judge needs."""

    reason: str
    conditions: Conditions


class Needed(Exception):
    def __init__(self, wanted: Experiment | Lookup[Any]) -> None:
        self.wanted = wanted


@dataclass(frozen=True)
class Evidence:
    attempts: Sequence[Attempt]
    facts: Facts

    def attempt(self, conditions: Conditions, reason: str) -> Attempt:
        for attempt in self.attempts:
            if attempt.conditions == conditions:
                return attempt
        raise Needed(Experiment(reason, conditions))

    def answer(self, lookup: Lookup[Answer]) -> Answer:
        if lookup not in self.facts.answers:
            raise Needed(lookup)
        return cast(Answer, self.facts.answers[lookup])
