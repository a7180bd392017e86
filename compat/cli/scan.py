"""`compat scan`."""

import contextlib
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache as memoized
from typing import TYPE_CHECKING

from compat import frameworks
from compat.cli import output, report, selection
from compat.commands.report import scans
from compat.frameworks import Framework
from compat.matrix import bounds
from compat.matrix.config import Matrix
from compat.results import model
from compat.results.model import Exit
from compat.system import cache
from compat.system.errors import Unavailable

if TYPE_CHECKING:
    from compat.releases import Index
    from compat.scan import Request, Scan


def run(args: Namespace) -> int:
    matrix = selection.matrix_or_bare(args, args.names)
    found, errors = _scans(args, matrix)
    if errors and not found:
        raise errors[0]
    documents = {
        name: {"declared": summary.declared, "declarations": summary.declarations, **vars(scan)}
        for name, (summary, scan) in found.items()
    }
    lines = [line for name, both in found.items() for line in scans.lines(name, *both, every=args.every)]
    text = "\n".join(lines or ["Neither torch nor jax is declared or imported."]) + "\n"
    problems = [f"could not tell: {error}. {error.remedy}".strip() for error in errors]
    output.result(args, {"format": model.FORMAT, "frameworks": documents, "errors": problems}, lambda: text)
    report.annotate(
        args, (one for name, (_, scan) in found.items() for one in scans.annotations(name, scan)), matrix.root
    )
    for problem in problems:
        output.say(f"compat: {problem}")
    if any(scan.missing or scan.removed for _, scan in found.values()):
        return Exit.FAILED
    return Exit.INCONCLUSIVE if errors else Exit.OK


def _scans(
    args: Namespace, matrix: Matrix
) -> tuple[dict[str, tuple[model.FrameworkResult, "Scan"]], list[Unavailable]]:
    """Returns the scan of each framework that could be read, and after it those of its partners."""
    from compat.matrix import indexes
    from compat.scan import History, started

    names: Sequence[str] = [frameworks.get(name).name for name in args.names] or list(matrix.frameworks)
    found: dict[str, tuple[model.FrameworkResult, Scan]] = {}
    errors: list[Unavailable] = []
    opened: list[Index] = []
    with output.progress() as progress, cache.in_use(), contextlib.ExitStack() as running:

        def start(requests: Iterable[tuple[str, "Request"]]) -> Iterator[tuple[str, "Request", Callable[[], "Scan"]]]:
            for name, request in requests:
                progress(f"reading releases of {name}")
                try:
                    opened.append(index := indexes.of(frameworks.get(name), request.settings, request.root))
                    yield name, request, running.enter_context(started(History(index, frameworks.get(name)), request))
                except Unavailable as error:
                    errors.append(error)

        pending = list(start(_requests(args, matrix, names)))
        while pending:
            name, request, result = pending.pop(0)
            try:
                found[name] = bounds.summary(request.bound, matrix.root), result()
                partners = [partner for partner in found[name][1].partners if partner not in names]
                pending[:0] = start(_with_own_floors(partners, frameworks.get(name), request))
            except Unavailable as error:
                errors.append(error)
    if any(index.pages.offline for index in opened):
        output.say("compat: the index did not answer, so its last known releases were used")
    return found, errors


def _requests(args: Namespace, matrix: Matrix, names: Sequence[str]) -> Iterator[tuple[str, "Request"]]:
    from compat.project.declared import imports
    from compat.scan import Request, Source

    source = memoized(Source.of)
    for name in names:
        settings, bound = matrix.settings(name), bounds.bound(matrix, name)
        is_asked_for = args.names or matrix.frameworks[name].line
        if is_asked_for or bound.declarations or imports.first(frameworks.get(name), settings.project):
            beside = next((one for one in frameworks.KNOWN.values() if name in one.partners), None)
            yield name, Request(source(settings.project), settings, matrix.root, bound, args.start, beside=beside)


def _with_own_floors(
    partners: Iterable[str], framework: Framework, request: "Request"
) -> Iterator[tuple[str, "Request"]]:
    from compat.project.declared import Bound, in_manifests

    settings = replace(request.settings, index=None)
    for partner in map(frameworks.get, partners):
        if (own := Bound.choose(partner, in_manifests(partner, settings.project), {})).source:
            yield partner.name, replace(request, settings=settings, bound=own, start=None, beside=framework)
