"""How old each package of a lock may be."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date, timedelta

from packaging.pylock import PackageSdist, PackageWheel

from compat.cell.resolve.lock import Lock

_FIRST_STEP = timedelta(days=45)
_FILTERED = re.compile(
    r"`([\w.-]+)` was filtered by `exclude-newer(?:.*?requested version.*?published at (\d{4}-\d\d-\d\d))?"
)


@dataclass(frozen=True)
class Dates:
    start: date
    lifts: Mapping[str, date | None]
    """The packages that may be younger than `start`. None is today."""

    @property
    def flags(self) -> list[str]:
        flags = [f"--exclude-newer={self.start}T23:59:59Z"]
        for name, day in sorted(self.lifts.items()):
            limit = f"{day}T23:59:59Z" if day else "false"
            flags.append(f"--exclude-newer-package={name}={limit}")
        return flags

    def of(self, name: str) -> date | None:
        return self.lifts.get(name, self.start)

    def lifting(self, names: Iterable[str], day: date | None) -> "Dates":
        """Returns these dates with each of `names` moved on to `day`, unless it is later already."""
        lifts = dict(self.lifts)
        for name in names:
            now = self.of(name)
            lifts[name] = max(day, now) if day and now else None
        return Dates(self.start, lifts)

    def after(self, error: str, known: Iterable[str]) -> "Dates | None":
        """Returns the dates with each package that uv names one step on, twice its last. None if none is left."""
        filtered = dict(_FILTERED.findall(error))
        movable = [name for name in filtered if self.of(name)]
        if not movable:
            mentioned = set(known) & set(re.findall(r"[\w.-]*\w", error))
            movable = [name for name in mentioned if self.of(name)]
        if not movable:
            return None
        lifts = dict(self.lifts)
        for name in movable:
            now = self.of(name) or self.start
            later = date.fromisoformat(filtered[name]) if filtered.get(name) else now
            if later <= now:
                later = now + max(now - self.start, _FIRST_STEP)
            lifts[name] = later if later < date.today() else None
        return Dates(self.start, lifts)

    def younger(self, lock: Lock) -> dict[str, date | None]:
        """Returns the packages of the lock that came out after `start`, with their days."""
        found = {}
        for name in lock.packages.keys() & self.lifts.keys():
            package = lock.packages[name]
            files: list[PackageWheel | PackageSdist] = list(package.wheels or ())
            if package.sdist:
                files.append(package.sdist)
            day = min((file.upload_time.date() for file in files if file.upload_time), default=None)
            if not day or day > self.start:
                found[name] = day
        return found
