"""Scans a project for each of its frameworks. Those in one source read their releases while it is parsed."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path

from packaging.version import Version

from compat import frameworks
from compat.commands.scan import guards
from compat.commands.scan.subject import Indexes, Subject
from compat.history.releases import History
from compat.matrix import bounds, plan
from compat.matrix.config import Matrix
from compat.project.declared import Bound, every_requirement, imports
from compat.project.own import OwnFiles
from compat.results.model import Acknowledged, FrameworkResult
from compat.results.scan import Scan
from compat.scan import Analysis, Request, Source, started
from compat.system import elsewhere
from compat.system.errors import Unavailable
from compat.system.progress import Progress

_MANY_FILES = 200
_Wanted = tuple[Subject, Request]
ReadFrom = Callable[[str], Matrix]
"""Returns the matrix whose source and settings are read for a framework."""


@dataclass(frozen=True)
class Asked:
    matrix: Matrix
    names: Sequence[str] = ()
    """The frameworks, if any were named."""
    start: Version | None = None
    tier: str | None = None
    is_whole_debt: bool = False
    """Whether to start at the declared floor even if a higher one is acknowledged."""
    lists_guards: bool = False
    """Whether to seek dead guards even if they fail nothing."""

    def acknowledged(self, name: str, bound: Bound) -> Acknowledged | None:
        if self.start or self.is_whole_debt:
            return None
        found = plan.lowest_acknowledged(self.matrix, name, self.tier)
        if not found or not bound.admits(found.floor) or found.floor == Version(bound.floor or "0"):
            return None
        return found

    def start_for(self, name: str, bound: Bound) -> Version | None:
        """Returns None to start at the declared floor."""
        acknowledged = self.acknowledged(name, bound)
        return acknowledged.floor if acknowledged else self.start


@dataclass
class Outcome:
    scans: dict[str, tuple[FrameworkResult, Scan]] = field(default_factory=dict)
    """Each framework that could be read, and after it its partners."""
    errors: list[Unavailable] = field(default_factory=list)
    is_offline: bool = False

    def add_guards(self, name: str, found: guards.Dead | Unavailable, *, fail: bool) -> None:
        if name not in self.scans:
            return
        summary, scan = self.scans[name]
        if isinstance(found, Unavailable):
            self.errors.append(found)
        else:
            self.scans[name] = summary, found.added_to(scan, fail=fail)


def run(asked: Asked, progress: Progress, read_from: ReadFrom | None = None) -> Outcome:
    with analysed(asked, progress, read_from) as (outcome, _):
        return outcome


@contextlib.contextmanager
def analysed(
    asked: Asked, progress: Progress, read_from: ReadFrom | None = None
) -> Iterator[tuple[Outcome, dict[str, Analysis]]]:
    """Yields the outcome, while the analyses behind it can still be asked."""
    matrix = asked.matrix
    indexes = Indexes(matrix)
    outcome = Outcome()
    analyses: dict[str, Analysis] = {}
    with contextlib.ExitStack() as running:

        def begin(requests: Iterable[_Wanted]) -> Iterator[tuple[Subject, Request, Analysis]]:
            for subject, request in requests:
                progress(f"reading releases of {subject.name}")
                try:
                    history = History(indexes.of(subject), frameworks.get(subject.name))
                    yield subject, request, running.enter_context(started(history, request))
                except Unavailable as error:
                    outcome.errors.append(error)

        pending = list(begin(_requests(asked, read_from or (lambda _: matrix))))
        wait_for_guards = running.enter_context(_seeking_guards(asked, [one for *_, one in pending], read_from))
        while pending:
            subject, request, analysis = pending.pop(0)
            try:
                scan = analysis.scan()
                if not subject.partner_of:
                    scan = replace(scan, acknowledged=asked.acknowledged(subject.name, request.bound))
                outcome.scans[subject.name] = bounds.summary(request.bound, matrix.root), scan
                analyses[subject.name] = analysis
                partners = [partner for partner in scan.partners if partner not in (asked.names or matrix.frameworks)]
                pending[:0] = begin(_with_own_floors(partners, subject.name, request))
            except Unavailable as error:
                outcome.errors.append(error)
        try:
            for name, found in wait_for_guards().items():
                outcome.add_guards(name, found, fail=matrix.on_dead_guards == "fail")
        except Unavailable as error:
            outcome.errors.append(error)
        outcome.is_offline = any(index.pages.offline for index in indexes.opened.values())
        yield outcome, analyses


def _seeking_guards(
    asked: Asked, analyses: Sequence[Analysis], read_from: ReadFrom | None
) -> contextlib.AbstractContextManager[Callable[[], dict[str, guards.Dead | Unavailable]]]:
    """Returns what gives the dead guards. Those of a large project are sought meanwhile, on another core."""
    if not asked.lists_guards and asked.matrix.on_dead_guards != "fail":
        return contextlib.nullcontext(dict)
    # Counting has the files parsed and kept, so the other process does not parse them too. A base's are not kept.
    if not read_from and any(len(one.request.source.files) > _MANY_FILES for one in analyses):
        return elsewhere.started(partial(_guards_alone, asked), "the search for dead guards")
    return contextlib.nullcontext(partial(guards.sought, [(one.history, one.request) for one in analyses], asked.start))


def _guards_alone(asked: Asked) -> dict[str, guards.Dead | Unavailable]:
    indexes = Indexes(asked.matrix)
    wanted = []
    for subject, request in _requests(asked, lambda _: asked.matrix):
        with contextlib.suppress(Unavailable):  # which the scan itself reports
            wanted.append((History(indexes.of(subject), frameworks.get(subject.name)), request))
    return guards.sought(wanted, asked.start)


def _requests(asked: Asked, read_from: ReadFrom) -> Iterator[_Wanted]:
    matrix = asked.matrix
    own = cache(OwnFiles)
    required = cache(every_requirement)

    @cache
    def source(project: Path, original: Path) -> Source:
        return Source.of_own(own(project), original)

    def is_imported(name: str, *, indented: bool = False) -> bool:
        return bool(imports.first(frameworks.get(name), own(matrix.settings(name).project), indented=indented))

    declared = {name: bounds.bound(matrix, name) for name in asked.names or matrix.frameworks}
    used = asked.names or [
        name
        for name, bound in declared.items()
        if matrix.frameworks[name].line or bound.declarations or is_imported(name)
    ]
    # Beside a framework that the project needs, an optional one with no floor would only add noise.
    for name in used or [name for name in declared if is_imported(name, indented=True)]:
        read, bound = read_from(name), declared[name]
        settings = read.settings(name)
        beside = next((one for one in frameworks.KNOWN.values() if name in one.partners), None)
        files, stated = source(settings.project, read.as_users(settings.project)), partial(required, settings.project)
        start = asked.start_for(name, bound)
        yield Subject(name), Request(files, settings, read.root, bound, stated, start, beside=beside)


def _with_own_floors(partners: Iterable[str], name: str, request: Request) -> Iterator[_Wanted]:
    for partner in map(frameworks.get, partners):
        declared = [one for one in request.declared() if one.package in partner.distributions]
        own = Bound.choose(partner, declared, {})
        if own.source:
            yield Subject(partner.name, name), replace(request, bound=own, start=None, beside=frameworks.get(name))
