"""The table that answers "which floor?", in the words that every format shares."""

from collections.abc import Sequence

from compat.results.model import FloorChoice

_DAYS_IN_A_MONTH = 365.25 / 12


def header(name: str, rows: Sequence[FloorChoice]) -> list[str]:
    policy = ["may be dropped"] if any(row.may_be_dropped is not None for row in rows) else []
    return [name, "date", "age", "python", "lacks", "verified", "guards", "lines", *policy]


def legend(rows: Sequence[FloorChoice]) -> list[str]:
    found = ["lacks: unguarded uses that the release lacks", "guards, lines: what `compat fix --guards` would remove"]
    return [*found, "*: above the cap"] if any(row.is_above_cap for row in rows) else found


def items(row: FloorChoice) -> list[str]:
    release = f"{row.release}*" if row.is_above_cap else str(row.release)
    lacks = "-" if row.lacks is None else str(row.lacks)
    found = [release, row.date or "-", age(row), pythons(row), lacks, verified(row), str(row.guards), str(row.lines)]
    return found if row.may_be_dropped is None else [*found, dropped(row)]


def age(row: FloorChoice) -> str:
    if row.age_in_days is None:
        return "-"
    years, months = divmod(int(max(row.age_in_days, 0) / _DAYS_IN_A_MONTH), 12)
    if years:
        return f"{years}y {months}m"
    return f"{months}m" if months else f"{max(row.age_in_days, 0)}d"


def pythons(row: FloorChoice) -> str:
    return "-".join(dict.fromkeys((*row.pythons[:1], *row.pythons[-1:]))) or "-"


def verified(row: FloorChoice) -> str:
    own = str(row.release)
    said = [str(verdict) if release == own else f"{release} {verdict}" for release, verdict in row.verdicts.items()]
    return ", ".join(said) or "-"


def dropped(row: FloorChoice) -> str:
    if row.may_be_dropped:
        return f"since {row.dropped_from}" if row.dropped_from else "yes"
    return f"from {row.dropped_from}" if row.dropped_from else "-"
