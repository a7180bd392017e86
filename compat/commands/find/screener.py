"""Rules releases out without installing them: by a rehearsal, or by replaying known compiles on their headers."""

import contextlib
import threading
from collections.abc import Sequence
from itertools import pairwise

from packaging.version import Version

from compat.cell import rehearsal
from compat.cell.build.replay import Limit, Replay
from compat.commands.find.journal import Journal
from compat.commands.find.prefetcher import Prefetcher
from compat.engine import Engine
from compat.history.releases import History
from compat.judge import failures, search
from compat.judge.attempt import Output
from compat.judge.evidence import Purpose
from compat.matrix.cells import Cell
from compat.results.model import Cause, Role, Verdict
from compat.system.errors import Unavailable
from compat.system.process import Deadline

_AHEAD = 5
"""Releases whose headers are fetched before they are asked for: those of a walk's first three steps."""


class Screener:
    def __init__(self, engine: Engine, cell: Cell, history: History, journal: Journal) -> None:
        self.engine = engine
        self.cell = cell
        self.history = history
        self.journal = journal
        self._rehearses = rehearsal.can_rehearse(cell, engine.subject)
        self._rehearsing: Version | None = None
        self._likely: list[Version] = []
        self._headers = Prefetcher(self._fetch)
        self._compiles = Prefetcher(self._compile)

    def rules_out(self, release: Version) -> bool:
        journal = self.journal
        if journal.is_built(release) or not journal.trusted or not self._builds_alike(release):
            return False
        if not journal.evidence or str(release) in journal.rehearsals:
            return self._fails_rehearsal(release)
        return self._lacks_a_symbol(release) or self._fails_replay(release)

    def _lacks_a_symbol(self, release: Version) -> bool:
        """Returns whether a symbol that a wheel from elsewhere needs came only after the release."""
        for cell in self.journal.cells.values():
            if cell.cause == Cause.MISSING_SYMBOL and cell.version and cell.version < release < (cell.since or release):
                self.journal.screens[str(release)] = f"it lacks {cell.subject}"
                return True
        return False

    def _builds_alike(self, release: Version) -> bool:
        """Returns whether the release has the settings of all that were tried. Its own may be what lets it compile."""
        tried = {release, *(cell.version for cell in self.journal.evidence if cell.version)}
        return len({self.cell.on(one, Role.SEARCH).blank().settings for one in tried}) == 1

    def confirms(self, decisive: Version | None, passed: Version | None) -> bool:
        """Returns whether a walk's screens stand. If not, the journal has learnt what the next walk needs.

        `decisive` is the screened release that the answer rests on.
        """
        journal = self.journal
        # Headers that rule out a release which passes cannot be believed about any other.
        if passed and self._fails_replay(passed):
            journal.trusted = False
        # Flags that were only ever seen on later releases may be ones that the build chooses for those.
        one_sided = decisive and not (journal.lowest_seen and journal.lowest_seen <= decisive)
        if journal.trusted and decisive and one_sided and not self._fails_rehearsal(decisive):
            return False
        return journal.trusted

    def _fails_rehearsal(self, release: Version) -> bool:
        journal = self.journal
        if self._rehearses and str(release) not in journal.rehearsals:
            self._rehearsing = release
            cell = self.cell.on(release, Role.SEARCH)
            settled = self.engine.settle(cell, Purpose.REHEARSAL, watcher=self.use_spare_jobs)
            self._rehearsing = None
            journal.rehearsals[str(release)] = None
            if settled.replay and search.rules_out(settled.result, awaits_control=settled.judgement.awaits_control):
                journal.rehearsals[str(release)] = settled.result
                journal.learn(settled.replay, settled.result)
            journal.save()
            journal.keep_one_copy(self.engine.workspaces)
        return bool(journal.rehearsals.setdefault(str(release), None))

    @property
    def _replay(self) -> Replay | None:
        replay = self.journal.replay(self.history.framework)
        # A compile that went well on a failing release says nothing about why that failed.
        passed = any(cell.verdict is Verdict.PASS for cell in self.journal.evidence)
        return replay if replay and (replay.failed or passed) else None

    def _fails_replay(self, release: Version) -> bool:
        replay, screens = self._replay, self.journal.screens
        if not replay:
            return False
        if str(release) not in screens and release in self.history.releases:
            self.engine.progress(f"{self.history.framework.name} {release}: compiling against its headers")
            screens[str(release)] = None
            with contextlib.suppress(Unavailable, OSError):
                screens[str(release)] = self._screen(replay, release)
            self.journal.save()
        return bool(screens.get(str(release)))

    def _screen(self, replay: Replay, release: Version) -> str | None:
        """Returns the compiler's error on the release's headers, if that rules the release out."""
        output = self._compiles.answer((replay, release))
        if not output:
            return None
        found = failures.read(output, self.history.framework.name)
        if not search.screen_rules_out(found, self.journal.evidence):
            return None
        return failures.compiler_message(found)

    def expect(self, releases: Sequence[Version]) -> None:
        """Starts on screens that are likely to be asked for, and stops all others."""
        self._guess(releases)
        replay = self._replay
        if replay:
            self._compiles.expect([(replay, release) for release in self._likely[: replay.jobs]])
        else:
            self._compiles.expect([])
        if not self._likely:
            self._headers.expect([])
        elif self._rehearses and not self.journal.evidence:
            self._headers.expect([tuple(self._likely)])

    def make_way(self, release: Version) -> None:
        """Stops the screens, for a build. If that passes, the release before it is the next question."""
        self.expect([])
        self._guess([before for before, after in pairwise(self.history.releases) if after == release])

    def use_spare_jobs(self, running: Replay, spare: int) -> None:
        replay = self._replay
        if self._rehearsing:  # its compiles may be about to fail, and would then be the ones to replay
            replay = running
        elif not replay or not replay.failed:
            return
        likely = [release for release in self._likely if release != self._rehearsing]
        self._compiles.expect([(replay, release) for release in likely[:spare]])

    def _guess(self, releases: Sequence[Version]) -> None:
        readable = [release for release in releases if release in self.history.releases]
        unasked = [r for r in readable if str(r) not in self.journal.screens and not self.journal.is_built(r)]
        self._likely = unasked[:_AHEAD]
        if self.history.index.client.ignores_ranges:  # a wrong guess would cost a whole wheel
            self._likely = []

    def _fetch(self, releases: Sequence[Version], stop: threading.Event) -> None:
        for wheel in (wheel for release in releases for wheel in self.history.wheels(release)):
            if stop.is_set() or self.history.index.client.ignores_ranges:
                return
            wheel.headers()

    def _compile(self, screen: tuple[Replay, Version], stop: threading.Event) -> Output | None:
        replay, release = screen
        limit = Limit(Deadline(self.cell.settings.timeout), self.engine.progress, stop)
        return replay.first_failure(self.history.wheels(release), limit)
