"""The names of a cell's logs. Each attempt has its own."""

import contextlib
import re
from collections.abc import Callable

from compat.cell.subject import Subject
from compat.judge.attempt import Conditions, Repeat
from compat.judge.evidence import Purpose
from compat.matrix.cells import Cell
from compat.results.key import slug
from compat.results.store import Folder
from compat.system import cache

_OF_PURPOSE = {Purpose.SHARED_BUILD: "-build", Purpose.REHEARSAL: "-rehearsal", Purpose.SECOND_LOOK: "-second-look"}
_KINDS: dict[str, Callable[[Conditions], object]] = {
    "control": lambda conditions: conditions.control,
    "bare": lambda conditions: conditions.is_bare,
    "versions": lambda conditions: conditions.variation,
    "trial": lambda conditions: conditions.trial,
    "again": lambda conditions: conditions.repeat is not Repeat.NOT,
}


def as_asked(cell: Cell) -> str:
    """Returns what tells apart the files of one cell under different flags."""
    planner = cell.planner
    asked = [planner.tier, *(planner.changes.get(setting) for setting in ("python", "cuda", "rocm"))]
    asked += [flag for flag in ("lowest", "pre") if planner.changes.get(flag)]
    return f"-{cache.key(asked)[:8]}" if any(asked) else ""


def stem(cell: Cell, purpose: Purpose, subject: Subject) -> str:
    name = slug(cell.id) + as_asked(cell) + _OF_PURPOSE.get(purpose, "")
    if subject.matrix.copied:
        name += "-base"
    if subject.given:
        name += f"-{cache.key(subject.source)[:8]}"
    return name


def clear(results: Folder, stem: str) -> None:
    """Removes the logs of the further attempts that an earlier run made."""
    further = re.compile(rf"{re.escape(stem)}-\d{{1,4}}(-({'|'.join(_KINDS)}))*\.log")
    with contextlib.suppress(OSError):
        for path in (results.path / "logs").iterdir():
            if further.fullmatch(path.name):
                path.unlink()


def name(stem: str, number: int, conditions: Conditions) -> str:
    """`number` counts the cell's attempts, from 1."""
    if number == 1:
        return f"{stem}.log"
    kinds = [kind for kind, applies in _KINDS.items() if applies(conditions)]
    return "-".join([stem, str(number), *kinds]) + ".log"
