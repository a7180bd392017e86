"""What a search has learnt so far. It is saved after each step, so that an interrupted search resumes."""

import contextlib
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.version import Version

from compat.cell.build.replay import Replay
from compat.cell.environment.disk import UsedWorkspaces
from compat.frameworks import Framework
from compat.judge.attempt import Limit
from compat.results.key import Lane
from compat.results.model import CellResult, Verdict
from compat.system import jsonfile
from compat.toolchain.wrappers import Call


@dataclass
class Journal:
    key: str
    cells: dict[str, CellResult] = field(default_factory=dict)
    controllable: set[str] = field(default_factory=set)
    """Cells whose failure a pass on another release would pin on theirs."""
    limits: dict[str, tuple[Limit, ...]] = field(default_factory=dict)
    """Those on other packages with which each cell got its result."""
    inherited: set[str] = field(default_factory=set)
    """Cells that an earlier run left. Something on the machine may have changed since."""
    rehearsals: dict[str, CellResult | None] = field(default_factory=dict)
    """By release: the failure, or None if only full cells can tell."""
    lane: Lane | None = None
    site: Path | None = None
    calls: tuple[Call, ...] = ()
    jobs: int = 1
    lowest_seen: Version | None = None
    """The lowest release whose own compile commands are known."""
    screens: dict[str, str | None] = field(default_factory=dict)
    """The error on each release's headers, or None if they do not rule it out."""
    trusted: bool = True
    """Whether screens and rehearsals count."""
    path: Path = Path()

    @classmethod
    def resumed(cls, path: Path, key: str) -> "Journal":
        kept = jsonfile.recall(path, cls)
        if not kept or kept.key != key:
            return cls(key, path=path)
        cells = {name: cell for name, cell in kept.cells.items() if cell.verdict is not Verdict.INCONCLUSIVE}
        return replace(kept, cells=cells, inherited=set(cells), path=path)

    def save(self) -> None:
        with contextlib.suppress(OSError):
            jsonfile.save(self.path, self)

    def keep_one_copy(self, workspaces: UsedWorkspaces) -> None:
        """Drops the copies of the source, but for the one whose compiles are replayed."""
        workspaces.needed = self.site
        workspaces.drop_sources()

    @property
    def evidence(self) -> list[CellResult]:
        rehearsed = [cell for cell in self.rehearsals.values() if cell and self.trusted and cell.id not in self.cells]
        return [*rehearsed, *self.cells.values()]

    def is_built(self, release: Version) -> bool:
        return any(cell.version == release for cell in self.cells.values())

    def has_passed(self, release: Version) -> bool:
        return any(cell.version == release and cell.verdict is Verdict.PASS for cell in self.cells.values())

    def replay(self, framework: Framework) -> Replay | None:
        return Replay(framework, self.site, self.calls, self.jobs) if self.site and self.trusted else None

    def learn(self, new: Replay, cell: CellResult) -> None:
        # Another arch or Python has other flags on any release.
        old = self.replay(new.framework) if self.lane == cell.lane else None
        if old and any(old.macros.get(source, macros) != macros for source, macros in new.macros.items()):
            self.trusted = False
        # After a pass, a source that an earlier build failed on may simply not be built any more.
        if old and old.failed and not new.failed and not old.macros.keys() <= new.macros.keys():
            self.trusted = False
        self.lowest_seen = min(filter(None, [self.lowest_seen, cell.version]), default=None)
        if not self.site or new.failed:
            self.lane, self.site, self.calls, self.jobs = cell.lane, new.site, new.calls, new.jobs
            self.screens = {release: error for release, error in self.screens.items() if error}
