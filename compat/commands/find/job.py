"""A search from start to report."""

import contextlib
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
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
from compat.results.model import RULES, Cause, CellResult, Outcome, Report, Role, Search, Tried, Verdict
from compat.results.scan import Scan
from compat.system import cache
from compat.system import search as searching
from compat.system.errors import Unavailable, UsageError

_GAP = "the index lacks it"
_ANY_RELEASE = Version("0")
"""No override that goes by release is for this one."""


@dataclass(frozen=True)
class Scope:
    """Which releases a search tries, beyond those that lead to the floor."""

    below: bool = False
    above: bool = False
    candidates: bool = False
    every: bool = False


def find(engine: Engine, selected: Sequence[Cell], scope: Scope) -> Report:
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
                searched = _search(engine, cells, bound, scope)
            found += searched.cells
            searches.append(searched.search)
            if searched.hint:
                hints.append(searched.hint)
        report = summary.report(engine.subject, [cell for cells in by_bound.values() for cell in cells], found)
        framework = replace(report.frameworks[name], at_least=max(hints, default=None)).with_searches(searches)
        report = drift.conclude(report.source, {name: framework}, found, report.on_drift)
        lanes = sorted(repr(lane) for search in searches for lane in search.lanes)
        engine.store(f"find-{name}-{cache.key(lanes)[:8]}", selected[0], report)
    return report


def find_each(engine: Engine, selected: Sequence[Cell], scope: Scope) -> Report:
    """Returns a search for each framework that the cells have."""
    names = dict.fromkeys(cell.framework.name for cell in selected)
    groups = ([cell for cell in selected if cell.framework.name == name] for name in names)
    return merging.merge([find(engine, cells, scope) for cells in groups])


def _is_searched(cell: Cell) -> bool:
    """Returns whether the cell runs here on any release. A `skip` may be for the declared floor alone."""
    left_out = cell.left_out()
    if left_out and left_out.cause == Cause.SKIP and cell.planner.depends_on_choice:
        return not cell.on(_ANY_RELEASE, Role.SEARCH).left_out()
    return not left_out


@dataclass(frozen=True)
class _Searched:
    cells: list[CellResult]
    """Those that were run."""
    search: Search
    hint: Version | None = None
    """The lowest release that `scan` finds nothing against."""


@dataclass(frozen=True)
class _Walked:
    journal: Journal
    outcomes: dict[int, Outcome]
    """By the index of each release that was tried."""
    is_broken: bool
    """Whether the walk stopped since the newest release fails as the project's fault too."""


def _search(engine: Engine, cells: Sequence[Cell], bound: Bound, scope: Scope) -> _Searched:
    subject, first = engine.subject, cells[0]
    name = first.framework.name
    history = History(subject.index(first), first.framework)
    everything = history.index.known(name)
    admitted = [release for release in everything if bound.admits(release)]
    if not admitted:
        raise UsageError(f"the index has no {name} that the declared bound, {bound.specifier}, admits")
    wanted = [release for release in everything if release in admitted or (scope.below and release < admitted[0])]
    if scope.above:
        previews = history.index.previews(name, are_wanted=True) if scope.candidates else []
        wanted += [release for release in (*everything, *previews[-1:]) if release > admitted[-1]]
    pythons = subject.manifest(first.settings.project).requires_python
    installable = Installable(history.index, first.framework, bound, pythons)
    left_out = list(filter(None, (_left_out(cells, installable, release) for release in wanted)))
    to_the_top = sorted(set(wanted) - {tried.version for tried in left_out})
    releases = [release for release in to_the_top if release <= admitted[-1]]
    wheel = subject.given.path.name if subject.given else None
    lanes = tuple(replace(cell.on(admitted[0], Role.SEARCH).blank().lane, wheel=wheel) for cell in cells)
    if not releases:
        return _Searched([], Search(None, False, tuple(left_out), lanes))

    is_rebuilt = not (wheel or first.settings.build_with)
    scanned = _scan(history, first, bound, engine) if is_rebuilt else None
    hint = scanned.at_least if scanned else None
    guess = admitted[0] if bound.source else admitted[-1]
    if hint and hint in admitted:
        guess = hint
    start = next((index for index, release in enumerate(releases) if release >= guess), len(releases) - 1)
    asked = [(cell.id, cell.settings) for cell in cells]
    key = cache.key(RULES, subject.source, asked, variables.inherited(), bound.floor)
    path = engine.results.file("search", f"{name}-{cache.key(lanes)[:8]}.json")
    journal = Journal.resumed(path, key) if engine.options.resume else Journal(key, path=path)
    while True:
        screener = Screener(engine, first, history, journal)
        prober = Prober(engine, cells, journal, releases[-1], screener.use_spare_jobs)
        walked = _walk(prober, screener, releases, start, scope.every)
        is_confirmed = _still_fails_below(prober, releases, walked, start)
        if is_confirmed or not journal.inherited:
            break
        journal = Journal(key, path=path)  # what the earlier run found no longer holds
    highest = None
    if scope.above or not is_rebuilt:
        with contextlib.suppress(GiveUp):
            highest = strategy.highest(to_the_top, walked.outcomes, prober.build)

    imports_from = _lowest_that_imports(prober, releases, walked, scanned.imports_from if scanned else None)

    found, search = _conclude(walked, to_the_top if highest else releases)
    if search.settled or not is_confirmed:
        path.unlink(missing_ok=True)
    listed = tuple(sorted((*search.releases, *left_out), key=lambda one: one.version))
    # A release that was skipped may be the one that passes.
    is_whole = all(tried.outcome is Outcome.UNINSTALLABLE for tried in left_out)
    settled = search.settled and (bool(search.floor) or is_whole) and not _is_above_a_gap(search.floor, listed)
    whole = Search(search.floor, settled, listed, lanes, round(time.time(), 3), highest, imports_from)
    return _Searched(found, whole, hint)


def _lowest_that_imports(
    prober: Prober, releases: Sequence[Version], walked: _Walked, hint: Version | None
) -> Version | None:
    """Returns None unless the release before the floor imports. `hint` is the lowest that `scan` allows for."""
    lowest, _ = strategy.answer(walked.outcomes, len(releases))
    if not lowest or walked.outcomes.get(lowest - 1) is not Outcome.FAILED:
        return None
    if not prober.only_lacks_uses(releases[lowest - 1]):
        return None
    candidates = [release for release in releases[:lowest] if not hint or release >= hint]
    known = {releases[lowest - 1]: True}
    return searching.find(candidates, prober.only_lacks_uses, known=known, order=searching.Order.WIDENING).after


def _still_fails_below(prober: Prober, releases: Sequence[Version], walked: _Walked, start: int) -> bool:
    """Returns whether the failure that the answer rests on is still there."""
    lowest, _ = strategy.answer(walked.outcomes, len(releases))
    if lowest is None:
        return not walked.journal.inherited or prober.fails_again(releases[start])
    return lowest == 0 or prober.fails_again(releases[lowest - 1], releases[lowest])


def _scan(history: History, cell: Cell, bound: Bound, engine: Engine) -> Scan | None:
    engine.progress(f"{cell.framework.name}: scanning the source")
    with contextlib.suppress(Unavailable):
        source = scan.Source.of(cell.settings.project)
        declared = partial(engine.subject.requirements, cell.settings.project)
        request = scan.Request(source, cell.settings, engine.subject.matrix.root, bound, declared, will_build=True)
        with scan.started(history, request) as analysis:
            return analysis.scan() if analysis.may_fail(analysis.floor) else None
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


def _walk(prober: Prober, screener: Screener, releases: Sequence[Version], start: int, every: bool) -> _Walked:
    def build(release: Version) -> Outcome:
        screener.make_way(release)
        return prober.build(release)

    patches = set()
    if screener.history.framework.patches_only_mend:
        patches = {release for before, release in pairwise(releases) if before.release[:2] == release.release[:2]}
    while True:
        walk = strategy.Walk(releases, build, screener.rules_out, patches.__contains__, screener.expect)
        try:
            walk.run(start, every=every)
        except GiveUp as stop:
            return _Walked(prober.journal, walk.known, stop.broken)
        finally:
            screener.expect([])
        if Outcome.SCREENED not in walk.known.values() or screener.confirms(walk.decisive_screen, walk.lowest_passed):
            return _Walked(prober.journal, walk.known, is_broken=False)


def _conclude(walked: _Walked, releases: Sequence[Version]) -> tuple[list[CellResult], Search]:
    journal, outcomes = walked.journal, dict(walked.outcomes)
    lowest, _ = strategy.answer(outcomes, len(releases))
    floor = None if lowest is None else releases[lowest]
    passes = {c.lane: c for c in journal.cells.values() if c.version == floor and c.verdict is Verdict.PASS}
    cells = []
    for cell in sorted(journal.evidence, key=lambda cell: cell.version or _ANY_RELEASE):
        if cell.lane in passes and cell.id in journal.controllable:
            cell = beside_a_pass(cell, passes[cell.lane])
        cells.append(cell)
    stoppers = {cell.version: cell for cell in cells if cell.verdict not in (Verdict.PASS, Verdict.SKIPPED)}
    tried = []
    for index, release in enumerate(releases):
        stopper = stoppers.get(release)
        if stopper and not stopper.rehearsed:
            outcomes[index] = Outcome.FAILED if stopper.verdict is Verdict.FAIL else Outcome.INCONCLUSIVE
        outcome = outcomes.get(index, Outcome.NOT_TRIED)
        evidence = None
        if stopper:
            evidence = stopper.error
        elif outcome is Outcome.SCREENED:
            evidence = journal.screens.get(str(release))
        tried.append(Tried(release, outcome, evidence))
    _, settled = strategy.answer(outcomes, len(releases))
    return cells, Search(floor, settled or (walked.is_broken and floor is None), tuple(tried))
