"""`scan --base`: which findings a change adds, and which it only inherits."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

from packaging.version import Version

from compat.commands.scan import earlier as earlier_scan
from compat.commands.scan import guards, job
from compat.commands.scan.job import Asked, Outcome
from compat.matrix import bounds, earlier
from compat.matrix.config.matrix import Copied, Matrix
from compat.project.base import Base
from compat.results.model import Finding, Place
from compat.results.scan import Scan
from compat.scan import Analysis, Change, releases_for
from compat.system.errors import Unavailable, UsageError
from compat.system.progress import Progress


@dataclass(frozen=True)
class _Promise:
    """The releases that the project was held to at the base, and the line that says which it is held to now."""

    releases: Sequence[Version]
    stated_at: Place

    def covers(self, use: Finding, floor: Version) -> bool:
        """Returns whether the use failed the base's bound as it fails today's."""
        if use.since and (use.fails_from or floor) < self.releases[0]:
            return False
        return not use.removed or use.removed <= self.releases[-1]


def run(asked: Asked, base: Base, progress: Progress) -> Outcome:
    with (
        base.room() as copy,
        earlier_scan.started(replace(asked, lists_guards=False), base, copy) as wait,
        job.analysed(asked, progress) as (outcome, analyses),
    ):
        progress(f"comparing with {base.commit[:10]}")
        scans, troubles = wait()
        for name, (summary, today) in list(outcome.scans.items()):
            today = replace(today, base=base.commit)
            before, analysis = scans.get(name), analyses[name]
            if troubles and not before and (today.counted or today.failing_guards):
                message = f"{name} cannot be scanned at the base, {base.commit[:10]}: {troubles[0]}"
                outcome.errors.append(Unavailable("no-base", message, "Run `compat scan` to see every finding."))
                del outcome.scans[name]
                continue
            table = name if name in asked.matrix.frameworks else analysis.framework.name
            matrix = earlier.matrix_for(table, asked.matrix, Copied(base.top, copy))
            promise = _promise(name, asked, matrix, analysis, before or today)
            change = Change(matrix.root, asked.matrix.root)
            outcome.scans[name] = summary, _compared(today, before, change, promise, analysis)
        return outcome


def _promise(name: str, asked: Asked, matrix: Matrix, analysis: Analysis, before: Scan) -> _Promise:
    request, releases = analysis.request, analysis.dating.releases
    bound = None
    if name not in matrix.frameworks:  # a partner, whose scan starts at the base's own floor
        releases = [before.floor, releases[-1]]
    elif before.findings:
        with contextlib.suppress(UsageError, Unavailable):  # a bound that was broken promised no less
            bound = bounds.bound(matrix, name)
            start = replace(asked, matrix=matrix).start_for(name, bound)
            releases = releases_for(analysis.history, replace(request, bound=bound, start=start))
    return _Promise(releases, earlier.widened_at(asked.matrix, request.bound, matrix, bound))


def _compared(today: Scan, before: Scan | None, change: Change, promise: _Promise, analysis: Analysis) -> Scan:
    old = before.findings if before else ()
    pairs = change.pairs(old, today.findings)
    same = [use for use in today.findings if before and use in pairs and not _is_worse(use, today, pairs[use], before)]
    known = {use for use in same if promise.covers(use, today.floor)}
    added = []
    for use in today.findings:
        if use in today.counted and use not in known:
            found = analysis.added(use, change, today.floor)
            added.append(replace(found, admitted_by=promise.stated_at) if use in same else found)
    paired = set(pairs.values())
    gone = [use for use in old if use not in paired]
    hidden = change.pairs(gone, (*today.silenced, *today.trusted))

    def new(findings: Sequence[Finding]) -> tuple[Finding, ...]:
        return tuple(use for use in findings if use not in known)

    return replace(
        today,
        missing=new(today.missing),
        removed=new(today.removed),
        in_functions=new(today.in_functions),
        added=tuple(added),
        known=tuple(use for use in today.findings if use in known),
        mended=len(gone) - len(hidden),
        failing_guards=guards.added(today.failing_guards, before.failing_guards if before else ()),
    )


def _is_worse(use: Finding, today: Scan, was: Finding, before: Scan) -> bool:
    """Returns whether it now fails the import, or gets past a guard on more releases."""
    if was in before.in_functions and use not in today.in_functions:
        return True
    if use in today.stop_the_import and was not in before.stop_the_import:
        return True
    if (use.since and not was.since) or (use.removed and not was.removed):
        return True
    return was.fails_from is not None and (use.fails_from is None or use.fails_from < was.fails_from)
