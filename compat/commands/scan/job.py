"""Scans a project for each of its frameworks. Those in one source read their releases while it is parsed."""

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

from packaging.version import Version

from compat import frameworks
from compat.commands.scan.subject import Indexes, Subject
from compat.history.releases import History
from compat.matrix import bounds
from compat.matrix.config import Matrix
from compat.project.declared import Bound, every_requirement, imports
from compat.project.own import OwnFiles
from compat.results.model import FrameworkResult
from compat.results.scan import Scan
from compat.scan import Analysis, Request, Source, started
from compat.system.errors import Unavailable
from compat.system.progress import Progress

_Asked = tuple[Subject, Request]


@dataclass(frozen=True)
class Outcome:
    scans: dict[str, tuple[FrameworkResult, Scan]]
    """Each framework that could be read, and after it its partners."""
    errors: Sequence[Unavailable]
    is_offline: bool


def run(matrix: Matrix, names: Sequence[str], start: Version | None, progress: Progress) -> Outcome:
    """`names` are the frameworks that were asked for, if any were."""
    indexes = Indexes(matrix)
    found: dict[str, tuple[FrameworkResult, Scan]] = {}
    errors: list[Unavailable] = []
    with contextlib.ExitStack() as running:

        def begin(requests: Iterable[_Asked]) -> Iterator[tuple[Subject, Request, Analysis]]:
            for subject, request in requests:
                progress(f"reading releases of {subject.name}")
                try:
                    history = History(indexes.of(subject), frameworks.get(subject.name))
                    yield subject, request, running.enter_context(started(history, request))
                except Unavailable as error:
                    errors.append(error)

        pending = list(begin(_requests(matrix, names, start)))
        while pending:
            subject, request, analysis = pending.pop(0)
            try:
                scan = analysis.scan()
                found[subject.name] = bounds.summary(request.bound, matrix.root), scan
                partners = [partner for partner in scan.partners if partner not in (names or matrix.frameworks)]
                pending[:0] = begin(_with_own_floors(partners, subject.name, request, matrix))
            except Unavailable as error:
                errors.append(error)
    return Outcome(found, errors, is_offline=any(index.pages.offline for index in indexes.opened.values()))


def _requests(matrix: Matrix, names: Sequence[str], start: Version | None) -> Iterator[_Asked]:
    own = cache(OwnFiles)
    source = cache(Source.of_own)
    required = cache(every_requirement)

    def is_imported(name: str, *, indented: bool = False) -> bool:
        return bool(imports.first(frameworks.get(name), own(matrix.settings(name).project), indented=indented))

    declared = {name: bounds.bound(matrix, name) for name in names or matrix.frameworks}
    used = names or [
        name
        for name, bound in declared.items()
        if matrix.frameworks[name].line or bound.declarations or is_imported(name)
    ]
    # Beside a framework that the project needs, an optional one with no floor would only add noise.
    for name in used or [name for name in declared if is_imported(name, indented=True)]:
        settings, bound = matrix.settings(name), declared[name]
        beside = next((one for one in frameworks.KNOWN.values() if name in one.partners), None)
        files, stated = source(own(settings.project)), partial(required, settings.project)
        yield Subject(name), Request(files, settings, matrix.root, bound, stated, start, beside=beside)


def _with_own_floors(partners: Iterable[str], name: str, request: Request, matrix: Matrix) -> Iterator[_Asked]:
    for partner in map(frameworks.get, partners):
        subject = Subject(partner.name, name)
        settings = subject.settings(matrix)
        declared = [one for one in request.declared() if one.package in partner.distributions]
        if (own := Bound.choose(partner, declared, {})).source:
            yield subject, replace(request, settings=settings, bound=own, start=None, beside=frameworks.get(name))
