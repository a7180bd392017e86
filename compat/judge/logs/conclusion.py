"""The lines with which a cell's log ends. They hold what the experiments showed, which the rest of it cannot."""

from collections.abc import Sequence
from dataclasses import replace

from compat.results.model import Blame, CellResult, Diagnosis, Place

_HEADING = "compat concluded from this and the cell's other attempts:"
_FIELDS = ("blame", "cause", "subject", "error", "place", "remedy")


def of(result: CellResult) -> str:
    values = {name: getattr(result, name) for name in _FIELDS}
    lines = [f"  {name}: {' '.join(str(value).splitlines())}" for name, value in values.items() if value]
    return "\n".join(["", _HEADING, *lines, ""])


def over(found: Diagnosis, lines: Sequence[str]) -> Diagnosis | None:
    """Returns what the log says of itself, if it does. `found` is what the rest of it suggests."""
    last = [line.strip() for line in lines if line.strip()][-len(_FIELDS) - 1 :]
    if _HEADING not in last:
        return None
    said = {name: value for name, _, value in (line.partition(": ") for line in last[last.index(_HEADING) + 1 :])}
    if said.get("blame") not in list(Blame) or "cause" not in said or said.keys() - set(_FIELDS):
        return None
    file, _, line = said.get("place", "").rpartition(":")
    place = Place(file, int(line)) if line.isdecimal() else None
    error, remedy = said.get("error", ""), said.get("remedy", "")
    concluded = Diagnosis(Blame(said["blame"]), said["cause"], said.get("subject"), error, remedy, place)
    if (found.cause, found.subject) != (concluded.cause, concluded.subject):
        return concluded
    return replace(concluded, excerpt=found.excerpt, since=found.since, queries=found.queries)
