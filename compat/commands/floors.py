"""Which floor? For each minor release from the declared floor up: what it would cost, and what it would buy."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date

from packaging.version import Version

from compat.cell.resolve.installable import pythons_of
from compat.commands import scan as scanning
from compat.history import support
from compat.matrix.config import Matrix
from compat.results.model import WORST_FIRST, FloorChoice, Outcome, Report, Role, Verdict
from compat.results.policy import Policy
from compat.results.scan import Scan
from compat.scan import Analysis, dead
from compat.system.errors import Unavailable
from compat.system.progress import Progress

Tables = dict[str, tuple[FloorChoice, ...]]


def tables(
    matrix: Matrix, names: Sequence[str], results: Report | None, today: date, progress: Progress
) -> tuple[Tables, list[Unavailable]]:
    """Returns a table for each framework that could be read, and why the others could not."""
    found: Tables = {}
    # The rows seek the dead guards themselves, so the scan need not.
    asked = scanning.Asked(replace(matrix, on_dead_guards="warn"), names, is_whole_debt=True)
    with scanning.analysed(asked, progress) as (outcome, analyses):
        for name in filter(matrix.frameworks.__contains__, analyses):
            try:
                policy, verdicts = matrix.frameworks[name].support, _verdicts(name, results)
                found[name] = tuple(_rows(outcome.scans[name][1], analyses[name], policy, verdicts, today))
            except Unavailable as error:
                outcome.errors.append(error)
    return found, outcome.errors


def _rows(
    scan: Scan, analysis: Analysis, policy: Policy | None, verdicts: Mapping[Version, Verdict], today: date
) -> Iterator[FloorChoice]:
    history, bound = analysis.history, analysis.request.bound
    name, hidden = history.framework.name, scan.above_cap
    minors = {minor.number: minor for minor in support.minors(history.index, name, policy)}
    with dead.surveyed(history, dead.Files(analysis.request.source), bound, higher_too=True) as survey:
        for release in support.first_of_each_minor((*analysis.dating.releases, *hidden)):
            number = support.minor_of(release)
            minor = minors.get(number)
            came = history.index.day_of(name, release)
            ends = minor.ends if minor else None
            # Under a marker, some users may have a lower floor than the first row's.
            under = survey.floor if release == scan.floor else release
            going = [one for one in survey.under(under) if not one.stays]
            yield FloorChoice(
                release,
                date=came.isoformat() if came else None,
                age_in_days=(today - came).days if came else None,
                pythons=tuple(pythons_of(history.index, history.framework, release)),
                lacks=None if release in hidden else _lacking(scan, release),
                guards=len(going),
                lines=len({(one.guard.file, line) for one in going for line in one.lines}),
                verdicts={str(one): verdict for one, verdict in verdicts.items() if support.minor_of(one) == number},
                may_be_dropped=(minor is not None and minor.has_ended(today)) if policy else None,
                dropped_from=ends.isoformat() if ends else None,
                is_above_cap=release in hidden,
            )


def _lacking(scan: Scan, release: Version) -> int:
    is_too_new = [use for use in scan.findings if use.since and (use.fails_from or release) <= release < use.since]
    is_gone = [use for use in scan.findings if use.removed and use.removed <= release]
    return len({*is_too_new, *is_gone})


def _verdicts(name: str, results: Report | None) -> dict[Version, Verdict]:
    """Returns the worst on each release that has one, the lowest release first."""
    if not results or results.caveats or name not in results.frameworks:
        return {}
    verdicts: dict[Version, set[Verdict]] = {}
    for cell in results.cells_of(name):
        is_whole = cell.verdict is not Verdict.SKIPPED and not cell.is_partial
        if cell.version and cell.role is not Role.INSTALLED and is_whole:
            verdicts.setdefault(cell.version, set()).add(cell.verdict)
    for search in results.frameworks[name].searches:
        for tried in (tried for tried in search.releases if tried.outcome is Outcome.SCREENED):
            verdicts.setdefault(tried.version, set()).add(Verdict.FAIL)
    return {one: min(verdicts[one], key=WORST_FIRST.index) for one in sorted(verdicts)}
