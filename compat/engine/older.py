"""Answers the judge's lookups about the releases of other packages."""

import contextlib
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta

from packaging.version import Version

from compat.cell.observer import Observed
from compat.index import Index, http
from compat.judge.lookups import OlderReleases, ReleasesBetween
from compat.system.errors import Unavailable

_WITHOUT_A_DATE = timedelta(days=3 * 365)
"""How long ago a release is taken to have come out, if its index does not say."""


def lower_bounds(lookup: OlderReleases, observed: Observed, index: Index) -> tuple[str, ...]:
    assert observed.available
    versions, day = observed.attempt.installed[lookup.side].versions, _first_day(observed, index)
    with ThreadPoolExecutor(http.CONNECTIONS) as pool:
        offered = dict(zip(versions, pool.map(observed.available.with_wheels, versions), strict=True))
    older = {name: _older(now, offered[name], day, lookup.age) for name, now in versions.items()}
    if older == versions:
        return ()
    return tuple(f"{name}>={version.public}" for name, version in sorted(older.items()))


def between(lookup: ReleasesBetween, observed: Observed) -> tuple[Version, ...]:
    assert observed.available
    low, high = sorted(Version(end.public) for end in (lookup.start, lookup.end))
    releases = [release for release in observed.available.with_wheels(lookup.name) if low < release < high]
    return tuple(sorted(releases, reverse=lookup.start > lookup.end))


def _first_day(observed: Observed, index: Index) -> date:
    """Returns the day of the release, or of the floor if that is earlier: the project was written after both."""
    record = observed.attempt.record
    releases = [record.version]
    if not observed.attempt.conditions.is_bare:
        releases.append(record.floor)
    days = []
    with contextlib.suppress(Unavailable):
        days = [index.day_of(record.framework, release) for release in releases if release]
    return min(filter(None, days), default=date.today() - _WITHOUT_A_DATE)


def _older(now: Version, offered: Mapping[Version, date | None], day: date, age: float) -> Version:
    """Returns one of the package's releases from its newest on that day, or else its first, up to today's."""
    releases = [release for release in offered if release <= now]
    if not releases:
        return now
    has_dates = len({offered[release] for release in releases}) > 1  # a mirror may have got them all on one day
    by_then = [release for release in releases if has_dates and (offered[release] or day) <= day]
    since = releases[releases.index(max(by_then, default=releases[0])) :]
    return since[int((1 - age) * (len(since) - 1))]
