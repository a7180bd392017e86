"""A search from start to report."""

import contextlib
import time
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise, takewhile

from packaging.version import Version

from compat import scan
from compat.cell.environment import variables
from compat.cell.resolve.installable import Installable
from compat.commands.find import strategy
from compat.commands.find.journal import Journal
from compat.commands.find.prober import GiveUp, Prober
from compat.commands.find.screener import Screener
from compat.engine import Engine, summary
from compat.history.releases import History
from compat.judge import drift, merging
from compat.judge.search import beside_a_pass
from compat.matrix.cells import Cell
from compat.project.declared import Bound
from compat.results.model import Cause, CellResult, Outcome, Report, Role, Search, Tried, Verdict
from compat.system import cache
from compat.system.errors import Unavailable, UsageError

_GAP = "the index lacks it"
_ANY_RELEASE = Version("0")
"""No override that goes by release is for this one."""


def find(engine: Engine, selected: Sequence[Cell], *, below: bool, every: bool) -> Report:
    starts = [cell for cell in selected if not cell.wants_newest]  # `build-with` adds the newest
    by_bound: dict[str, list[Cell]] = {}
    for cell in sorted(filter(_is_searched, starts), key=lambda cell: bool(cell.target.archs)):
        engine.subject.manifest(cell.settings.project)
        by_bound.setdefault(str(engine.subject.bound(cell, cell.settings.python).specifier), []).append(cell)
    if not by_bound:
        return engine.verify(selected)
    name = selected[0].framework.name
    found: list[CellResult] = []
    searches: list[Search] = []
    hints: list[Version] = []
    with cache.locked(engine.results.file("search", name)):
        # Markers can give each Python a bound of its own, and so a floor of its own.
        for cells in by_bound.values():
            bound = None
            # A wheel's metadata can correct the bound, and so the releases to try.
            while (current := engine.subject.bound(cells[0], cells[0].settings.python)) != bound:
                bound = current
                results, search, at_least = _search(engine, cells, bound, below=below, every=every)
            found += results
            searches.append(search)
            hints += filter(None, [at_least])
        report = summary.report(engine.subject, [cell for cells in by_bound.values() for cell in cells], found)
        framework = replace(report.frameworks[name], at_least=max(hints, default=None)).with_searches(searches)
        report = drift.conclude(report.source, {name: framework}, found, report.on_drift)
        lanes = sorted(repr(lane) for search in searches for lane in search.lanes)
        engine.store(f"find-{name}-{cache.key(lanes)[:8]}", selected[0], report)
    return report


def find_each(engine: Engine, selected: Sequence[Cell], *, below: bool, every: bool) -> Report:
    """Returns a search for each framework that the cells have."""
    names = dict.fromkeys(cell.framework.name for cell in selected)
    groups = ([cell for cell in selected if cell.framework.name == name] for name in names)
    return merging.merge([find(engine, cells, below=below, every=every) for cells in groups])


def _is_searched(cell: Cell) -> bool:
    """Returns whether the cell runs here on any release. A `skip` may be for the declared floor alone."""
    left_out = cell.left_out()
    if left_out and left_out.cause == Cause.SKIP and cell.planner.depends_on_choice:
        return not cell.on(_ANY_RELEASE, Role.SEARCH).left_out()
    return not left_out


def _search(
    engine: Engine, cells: Sequence[Cell], bound: Bound, *, below: bool, every: bool
) -> tuple[list[CellResult], Search, Version | None]:
    """Returns the cells that were run, the search, and the scan's hint."""
    first = cells[0]
    name = first.framework.name
    history = History(engine.subject.index(first), first.framework)
    everything = history.index.known(name)
    admitted = [release for release in everything if bound.admits(release)]
    if not admitted:
        raise UsageError(f"the index has no {name} that the declared bound, {bound.specifier}, admits")
    wanted = [release for release in everything if release in admitted or (below and release < admitted[0])]
    installable = Installable(
        history.index, first.framework, bound, engine.subject.manifest(first.settings.project).requires_python
    )
    left_out = {release: tried for release in wanted if (tried := _left_out(cells, installable, release))}
    releases = [release for release in wanted if release not in left_out]
    wheel = engine.subject.given.path.name if engine.subject.given else None
    lanes = tuple(replace(cell.on(admitted[0], Role.SEARCH).blank().lane, wheel=wheel) for cell in cells)
    is_rebuilt = not (wheel or first.settings.build_with)
    if not releases:
        return [], Search(None, False, tuple(left_out.values()), lanes), None
    at_least = _hint(history, first, bound, engine) if is_rebuilt else None
    guess = at_least if at_least in admitted else admitted[0] if bound.source else admitted[-1]
    start = min(bisect_left(releases, guess), len(releases) - 1)
    key = cache.key(
        engine.subject.source, [(cell.id, cell.settings) for cell in cells], variables.inherited(), bound.floor
    )
    path = engine.results.file("search", f"{name}-{cache.key(lanes)[:8]}.json")
    journal = Journal.resumed(path, key) if engine.options.resume else Journal(key, path=path)
    while True:
        screener = Screener(engine, first, history, journal)
        prober = Prober(engine, cells, journal, releases[-1])
        outcomes, broken = _walk(prober, screener, releases, start, every)
        lowest, _ = strategy.answer(outcomes, len(releases))
        if lowest is None:
            is_confirmed = not journal.inherited or prober.fails_again(releases[start])
        else:
            is_confirmed = lowest == 0 or prober.fails_again(releases[lowest - 1])
        if is_confirmed or not journal.inherited:
            break
        journal = Journal(key, path=path)  # what the earlier run found no longer holds
    highest = None
    with contextlib.suppress(GiveUp):
        highest = None if is_rebuilt else strategy.highest(releases, outcomes, prober.build)
    found, search = _conclude(journal, releases, outcomes, broken)
    if search.settled or not is_confirmed:
        path.unlink(missing_ok=True)
    listed = tuple(sorted((*search.releases, *left_out.values()), key=lambda one: one.version))
    # A release that was skipped may be the one that passes.
    is_whole = all(tried.outcome is Outcome.UNINSTALLABLE for tried in left_out.values())
    settled = search.settled and (bool(search.floor) or is_whole) and not _is_above_a_gap(search.floor, listed)
    return found, Search(search.floor, settled, listed, lanes, round(time.time(), 3), highest), at_least


def _hint(history: History, cell: Cell, bound: Bound, engine: Engine) -> Version | None:
    engine.progress(f"{cell.framework.name}: scanning the source")
    with contextlib.suppress(Unavailable):
        source = scan.Source.of(cell.settings.project)
        request = scan.Request(source, cell.settings, engine.subject.matrix.root, bound, removals=False)
        return scan.scan(history, request).at_least
    return None


def _left_out(cells: Sequence[Cell], installable: Installable, release: Version) -> Tried | None:
    reasons = [cell.on(release, Role.SEARCH).settings.skip for cell in cells]
    if all(reasons):
        return Tried(release, Outcome.NOT_TRIED, f"skipped: {reasons[0]}")
    if release not in installable.index.files(installable.framework.name) or installable.is_gap(release):
        return Tried(release, Outcome.NOT_TRIED, _GAP)
    why = installable.why_nobody_can_install(release)
    return Tried(release, Outcome.UNINSTALLABLE, why) if why else None


def _is_above_a_gap(floor: Version | None, listed: Sequence[Tried]) -> bool:
    """Returns whether a release that the index lacks may be the floor instead."""
    below = [one for one in listed if floor and one.version < floor]
    since_failure = takewhile(lambda one: one.outcome not in (Outcome.FAILED, Outcome.SCREENED), reversed(below))
    return any(one.evidence == _GAP for one in since_failure)


def _walk(
    prober: Prober, screener: Screener, releases: Sequence[Version], start: int, every: bool
) -> tuple[dict[int, Outcome], bool]:
    pairs = pairwise(releases) if screener.history.framework.patches_only_mend else ()
    patches = {release for before, release in pairs if before.release[:2] == release.release[:2]}
    while True:
        walk = strategy.Walk(releases, prober.build, screener.rules_out, patches.__contains__)
        try:
            walk.run(start, every=every)
        except GiveUp as stop:
            return walk.known, stop.broken
        if Outcome.SCREENED not in walk.known.values() or screener.confirms(walk.decisive_screen, walk.lowest_passed):
            return walk.known, False


def _conclude(
    journal: Journal, releases: Sequence[Version], outcomes: dict[int, Outcome], broken: bool
) -> tuple[list[CellResult], Search]:
    lowest, _ = strategy.answer(outcomes, len(releases))
    floor = None if lowest is None else releases[lowest]
    passes = {c.lane: c for c in journal.cells.values() if c.version == floor and c.verdict is Verdict.PASS}
    cells = [
        beside_a_pass(cell, passes[cell.lane]) if cell.lane in passes and cell.id in journal.controllable else cell
        for cell in sorted(journal.evidence, key=lambda cell: cell.version or Version("0"))
    ]
    stoppers = {cell.version: cell for cell in cells if cell.verdict not in (Verdict.PASS, Verdict.SKIPPED)}
    tried = []
    for index, release in enumerate(releases):
        if (stopper := stoppers.get(release)) and not stopper.rehearsed:
            outcomes[index] = Outcome.FAILED if stopper.verdict is Verdict.FAIL else Outcome.INCONCLUSIVE
        outcome = outcomes.get(index, Outcome.NOT_TRIED)
        screened = journal.screens.get(str(release)) if outcome is Outcome.SCREENED else None
        tried.append(Tried(release, outcome, stopper.error if stopper else screened))
    _, settled = strategy.answer(outcomes, len(releases))
    return cells, Search(floor, settled or (broken and floor is None), tuple(tried))
