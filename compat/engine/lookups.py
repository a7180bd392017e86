"""Answers the judge's lookups, from the index and the user's files."""

import contextlib
import re
from typing import Any

from compat.cell.observer import Observed
from compat.cell.resolve.choose import choose
from compat.cell.subject import Subject
from compat.engine import dating, older, tasks
from compat.history import brought
from compat.history.releases import History
from compat.history.timeline import samples
from compat.judge.lookups import (
    DateCompile,
    DateName,
    DateSymbol,
    Dating,
    FileInOtherReleases,
    FileLeftOut,
    LeftOut,
    Lookup,
    MissedLibraries,
    OlderReleases,
    OtherReleases,
    PackageWithLaterRelease,
    ReleasesBetween,
    Span,
    Where,
)
from compat.project import nvidia
from compat.results.model import Role
from compat.system.errors import Unavailable
from compat.system.paths import relative


def answer(lookup: Lookup[Any], observed: Observed, subject: Subject) -> object:
    match lookup:
        case DateName() | DateSymbol() | DateCompile():
            with contextlib.suppress(Unavailable, OSError):
                return dating.of(lookup, observed, subject.index(observed.cell))
            return Dating(Where.NOT_FOUND_OUT)
        case FileLeftOut():
            return _left_out(lookup.name, observed, subject)
        case FileInOtherReleases():
            with contextlib.suppress(Unavailable, OSError):
                return _is_in_other_releases(lookup.name, observed, subject)
            return True
        case PackageWithLaterRelease():
            with contextlib.suppress(Unavailable, OSError):
                return _comes_with_later_release(lookup.name, observed, subject)
            return True
        case MissedLibraries():
            assert observed.prepared
            return frozenset(nvidia.missed_in(lookup.error) & observed.prepared.absent_libraries())
        case OlderReleases():
            return older.lower_bounds(lookup, observed, subject.index(observed.cell))
        case ReleasesBetween():
            return older.between(lookup, observed)
        case OtherReleases():
            with contextlib.suppress(Unavailable):
                return _span(observed, subject)
            return None
    raise TypeError(lookup)


def _left_out(name: str, observed: Observed, subject: Subject) -> LeftOut | None:
    source = subject.tree(observed.cell.settings.project)
    path = source.left_out(name)
    if not path:
        return None
    return LeftOut(relative(path, subject.matrix.root), is_ignored_by_git=path.is_relative_to(source.root))


def _is_in_other_releases(name: str, observed: Observed, subject: Subject) -> bool:
    history = History(subject.index(observed.cell), observed.cell.framework)
    others = samples([release for release in history.releases if release != observed.attempt.record.version], 2)
    members = (member for release in others for wheel in history.wheels(release) for member in wheel.members)
    pattern = re.compile(rf"/(lib)?{re.escape(name)}(\.so[\d.]*|Config\.cmake)?$")
    return any(map(pattern.search, members))


def _comes_with_later_release(module: str, observed: Observed, subject: Subject) -> bool:
    history = History(subject.index(observed.cell), observed.cell.framework)
    release = observed.attempt.record.version
    later = [other for other in history.releases if release and other > release]
    installed = observed.locks[-1].names if observed.locks else ()
    return brought.has_module(history, samples(later, 3), module, installed)


def _span(observed: Observed, subject: Subject) -> Span | None:
    framework, release = observed.cell.framework, observed.attempt.record.version
    if not release:
        return None
    for end in (Role.LATEST, Role.MIN):
        far = choose(tasks.control_of(observed, end.value), subject)
        if far.release == release:
            continue
        low, high = sorted([release, far.release])
        releases = subject.index(observed.cell).releases(framework.name)
        between = [other for other in releases if low < other < high and far.bound.admits(other)]
        if framework.patches_only_mend:
            between = [other for other in between if not other.micro]
        return Span(end.value, tuple(sorted(between, reverse=release == high)))
    return None
