"""A support policy: for how long, or for how many later ones, a minor release is kept."""

import calendar
import re
from dataclasses import dataclass
from datetime import date

_SPEC_0_MONTHS = 24


@dataclass(frozen=True)
class Policy:
    text: str
    months: int = 0
    releases: int = 0
    """One of these two is set."""

    @classmethod
    def parse(cls, text: str) -> "Policy | None":
        plain = " ".join(text.lower().split())
        if re.fullmatch(r"spec[ -]?0+", plain):
            return cls("SPEC 0", months=_SPEC_0_MONTHS)
        found = re.fullmatch(r"(?:(?:the )?last )?([1-9]\d{0,2}) ?(year|month|minor|minor release|release)s?", plain)
        if not found:
            return None
        count, unit = int(found[1]), found[2]
        if unit == "year":
            return cls(plain, months=12 * count)
        if unit == "month":
            return cls(plain, months=count)
        return cls(plain, releases=count)

    def end_for(self, came: date) -> date:
        """Returns the day on which the months are over."""
        year, month = divmod(came.year * 12 + came.month - 1 + self.months, 12)
        return date(year, month + 1, min(came.day, calendar.monthrange(year, month + 1)[1]))
