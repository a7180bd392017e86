"""What one attempt is asked to do."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from compat.cell.build.build import Watcher
from compat.cell.build.kept import Entry
from compat.cell.build.wheels import Ready, Reuse
from compat.cell.resolve.lock import Lock
from compat.cell.resolve.solver import Answers
from compat.judge.attempt import Conditions, Needs
from compat.matrix.cells import Cell
from compat.results.model import CellResult
from compat.results.store import Folder


@dataclass(frozen=True)
class Task:
    cell: Cell
    conditions: Conditions
    blank: CellResult
    """What is known of its result before it starts."""
    results: Folder
    log: str
    """The name of its log in that folder."""
    needs: Needs
    """Those of the conditions, and those that earlier cells and runs have shown."""
    reuse: Reuse
    like: tuple[Lock, ...] = ()
    """The locks whose versions are kept wherever the release allows."""
    answers: Answers = field(default_factory=dict)
    ready: Ready | None = None
    """The wheel to check, if none is to be built."""
    export: Entry | None = None
    """Where to leave the wheel in place of checking it, if it is built for other releases."""
    watcher: Watcher | None = None
    echo: Callable[[str], None] | None = None
    """What is shown its log as that is written."""
    checks_lock: Path | None = None
    """What its checks take their turn by, if other cells run meanwhile."""
    hold: ExitStack | None = None
    """What keeps its workspace from other runs once it has ended, for as long as the judge may ask about that."""

    @property
    def may_change_python(self) -> bool:
        """Whether nobody has chosen the Python, and no other attempt is compared with this one."""
        conditions = self.conditions
        is_chosen = self.cell.settings.python or self.ready or self.blank.rehearsed
        return not (is_chosen or conditions.variation or conditions.is_bare) and conditions.obeys_lowest
