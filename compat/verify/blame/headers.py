"""Holds a compile error against other releases' headers.

In one log, a misspelt name looks like a missing one, and a missing macro like a syntax error.
"""

from bisect import bisect_left
from dataclasses import replace
from functools import cache
from pathlib import Path

from packaging.version import Version

from compat.history.releases import History
from compat.history.timeline import samples
from compat.results.model import Blame, Cause, Diagnosis
from compat.verify.replay import Limit, Replay, message_of

ON_NO_RELEASE = "No release that was looked at accepts this, so the bound is not the cause. Mend the source."
_SAMPLES = 3


def review(found: Diagnosis, replay: Replay, limit: Limit, history: History, release: Version) -> Diagnosis:
    # By its line, since the same mistake is worded differently as types are renamed.
    mark = f"{Path(found.place.file).name}:{found.place.line}:" if found.place else message_of(found)

    @cache
    def accepts(other: Version) -> bool | None:
        """Returns None if other errors may hide this one."""
        errors = replay.errors(history.wheels(other), limit)
        if mark in errors:
            return False
        return None if errors and (other < release or "fatal error" in errors or " error: " not in errors) else True

    later = [other for other in history.releases if other > release]
    earlier = [other for other in history.releases if other < release]
    is_a_name = found.cause in (Cause.MISSING_MEMBER, Cause.MISSING_NAME)
    if is_a_name and (since := _first_mention(found, history, release, later)) and accepts(since):
        return replace(found, since=since, history=f"exists since {since}")
    others = [*samples(later, _SAMPLES), *samples(earlier, _SAMPLES)] if found.blame is Blame.RELEASE else later[-1:]
    having = next(filter(accepts, others), None)
    if not having:
        if found.blame is Blame.PROJECT or not others:
            return found
        if any(accepts(other) is None for other in others if other > release):
            return replace(found, blame=Blame.UNKNOWN, wants_control=True)
        return replace(found, blame=Blame.PROJECT, remedy=ON_NO_RELEASE)
    if found.blame is Blame.PROJECT:
        remedy = f"This compiles with {having}. Change the bound (`compat find`), or guard the use by version."
        return replace(found, blame=Blame.RELEASE, cause="compile-api-mismatch", remedy=remedy)
    if not is_a_name:
        return found
    if having < release:
        between = [*(other for other in earlier if other > having), release]
        gone = between[bisect_left(between, True, hi=len(between) - 1, key=lambda other: not accepts(other))]
        return replace(found, history=f"removed in {gone}")
    since = later[bisect_left(later, True, hi=later.index(having), key=lambda other: bool(accepts(other)))]
    return replace(found, since=since, history=f"exists since {since}")


def _first_mention(found: Diagnosis, history: History, release: Version, later: list[Version]) -> Version | None:
    """Returns a guess that spares most compiles, each of which can take half a minute."""
    query = f"::{(found.subject or '').rpartition('::')[2]}"

    def mentions(other: Version) -> bool:
        return history.has(other, query)

    at = len(later) if mentions(release) else bisect_left(later, True, key=mentions)
    return later[at] if at < len(later) else None
