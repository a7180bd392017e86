"""Tries one release for a search, by full cells or by headers, and keeps a journal to resume from."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.version import Version

from compat import cache, results
from compat.errors import Unavailable
from compat.model import Blame, CellResult, Outcome, Role, Verdict
from compat.plan import Cell
from compat.scan import History
from compat.toolchain.wrappers import Call
from compat.verify import Engine
from compat.verify.replay import Replay, message_of

_SAME_ON_EVERY_RELEASE = ("network", "disk-full", "read-only", "missing-tool", "system-error")
_PATIENCE = 3


class GiveUp(Exception):
    def __init__(self, *, broken: bool) -> None:
        self.broken = broken


@dataclass
class Journal:
    key: str
    cells: dict[str, CellResult] = field(default_factory=dict)
    controllable: set[str] = field(default_factory=set)
    """Cells whose failure a pass on another release would pin on theirs."""
    arch: str = ""
    site: Path | None = None
    calls: tuple[Call, ...] = ()
    screens: dict[str, str] = field(default_factory=dict)
    """The error on each release's headers, or "" for none."""
    trusted: bool = True


class Prober:
    def __init__(self, engine: Engine, cells: Sequence[Cell], history: History, newest: Version) -> None:
        self.engine = engine
        self.cells = cells
        self.history = history
        self.newest = newest
        self.path = engine.inputs.folder.file("search", f"{cells[0].framework.name}.json")
        key = cache.key(engine.inputs.source, [(cell.id, cell.settings) for cell in cells])
        kept = results.recall(self.path, Journal)
        self.journal = kept if kept and kept.key == key else Journal(key)
        self.journal.cells = {i: c for i, c in self.journal.cells.items() if c.verdict is not Verdict.INCONCLUSIVE}
        self._troubles = 0

    @property
    def _replay(self) -> Replay | None:
        site = self.journal.site
        return Replay(self.history.framework, site, self.journal.calls) if site and self.journal.trusted else None

    def build(self, release: Version) -> Outcome:
        stopper = self._first_not_passing(release)
        if not stopper:
            return Outcome.PASSED
        if stopper.verdict is Verdict.INCONCLUSIVE:
            self._troubles = self._troubles + 1 if stopper.cause in _SAME_ON_EVERY_RELEASE else 0
            if self._troubles >= _PATIENCE:
                raise GiveUp(broken=False)
            return Outcome.INCONCLUSIVE
        nothing_passed = not any(
            cell.verdict is Verdict.PASS for cell in self.journal.cells.values() if cell.arch == stopper.arch
        )
        if (
            stopper.blame is Blame.PROJECT
            and stopper.id not in self.journal.controllable
            and nothing_passed
            and release != self.newest
        ):
            # Wrong on any release, and the newest agrees: no need to install all between.
            other = self._first_not_passing(self.newest)
            if other and (other.cause, other.place) == (stopper.cause, stopper.place):
                raise GiveUp(broken=True)
        return Outcome.FAILED

    def _first_not_passing(self, release: Version) -> CellResult | None:
        for template in self.cells:
            cell = replace(template, role=Role.SEARCH, named=release)
            if cell.id not in self.journal.cells:
                attempt = self.engine.settled(cell, ask_others=False)
                self.journal.cells[cell.id] = attempt.result
                if attempt.diagnosis and attempt.diagnosis.wants_control:
                    self.journal.controllable.add(cell.id)
                if attempt.replay and attempt.result.verdict is not Verdict.INCONCLUSIVE:
                    self._learn(attempt.replay, attempt.result.arch)
                self._save()
            if self.journal.cells[cell.id].verdict is not Verdict.PASS:
                return self.journal.cells[cell.id]
        return None

    def _learn(self, new: Replay, arch: str) -> None:
        journal = self.journal
        old = self._replay if journal.arch == arch else None  # another arch has other flags on any release
        if old and any(old.macros.get(source, macros) != macros for source, macros in new.macros.items()):
            journal.trusted = False
        # After a pass, a source that an earlier build failed on may simply not be built any more.
        if old and old.failed and not new.failed and not old.macros.keys() <= new.macros.keys():
            journal.trusted = False
        if not journal.site or new.failed:
            journal.arch, journal.site, journal.calls = arch, new.site, new.calls
            journal.screens = {release: error for release, error in journal.screens.items() if error}

    def screen(self, release: Version) -> bool:
        replay, screens = self._replay, self.journal.screens
        cells = self.journal.cells.values()
        # A compile that went well on a failing release says nothing about why that failed.
        if not replay or not (replay.failed or any(cell.verdict is Verdict.PASS for cell in cells)):
            return False
        if str(release) not in screens and release in self.history.releases:
            self.engine.inputs.progress(f"{self.history.framework.name} {release}: compiling against its headers")
            screens[str(release)] = ""
            with contextlib.suppress(Unavailable, OSError):
                found = replay.run(self.history.wheels(release))
                seen_in_a_build = found and any(message_of(found) in (cell.error or "") for cell in cells)
                # Flags made for another release can break this one's own headers; that is no evidence.
                if found and message_of(found) and found.blame is not Blame.MACHINE and found.cause != "cxx-standard":
                    in_own_source = found.place and found.error.startswith(found.place.file)
                    screens[str(release)] = message_of(found) if seen_in_a_build or in_own_source else ""
            self._save()
        return bool(screens.get(str(release)))

    def _save(self) -> None:
        with contextlib.suppress(OSError):
            results.save(self.path, self.journal)
