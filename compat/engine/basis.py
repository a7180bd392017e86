"""The Python and the packages that a cell's last verdict rests on, which `compat run` takes again."""

import contextlib
from dataclasses import dataclass

from packaging.version import Version

from compat.cell.observer import Observed
from compat.cell.resolve.lock import Lock
from compat.cell.subject import Subject
from compat.judge.attempt import Conditions
from compat.matrix.cells import Cell
from compat.results.key import slug
from compat.results.store import Folder
from compat.system import cache, jsonfile
from compat.system.errors import Unavailable


@dataclass(frozen=True)
class Basis:
    python: str | None = None
    obeys_lowest: bool = True
    to_build: dict[str, Version] | None = None
    to_run: dict[str, Version] | None = None

    @property
    def conditions(self) -> Conditions:
        return Conditions(python=self.python, obeys_lowest=self.obeys_lowest)

    @property
    def locks(self) -> tuple[Lock, ...]:
        sides = ((self.to_build, True), (self.to_run, False))
        return tuple(Lock(versions, {}, {}, is_for_build=is_build) for versions, is_build in sides if versions)


def keep(results: Folder, cell: Cell, observed: Observed, subject: Subject) -> None:
    """`compat run` is for the source as it is, so neither a given wheel nor the base of a change leaves one."""
    if not observed.locks or subject.given or subject.matrix.copied:
        return
    last = {lock.is_for_build: dict(lock.versions) for lock in observed.locks}
    attempt = observed.attempt
    basis = Basis(attempt.record.python, attempt.conditions.obeys_lowest, last.get(True), last.get(False))
    with contextlib.suppress(OSError, Unavailable):  # a full disk must not hide the verdict
        jsonfile.save(results.file("versions", _name(cell, subject)), basis)


def recall(results: Folder, cell: Cell, subject: Subject) -> Basis:
    return jsonfile.recall(results.path / "versions" / _name(cell, subject), Basis) or Basis()


def _name(cell: Cell, subject: Subject) -> str:
    """An edit to the code keeps it, and one to the bound or the settings does not."""
    asked = cache.key(cell.blank().settings, cell.settings.python, subject.bound(cell, None).floor)
    return f"{slug(cell.id)}-{asked[:8]}.json"
