"""Holds what a log says against the releases, for when the thing that it misses came or went."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from packaging.version import Version

from compat import frameworks
from compat.frameworks import Framework
from compat.history import queries
from compat.history.partners import Paired
from compat.history.releases import History
from compat.history.timeline import Timeline
from compat.index import Index
from compat.judge import releases
from compat.results.model import Cause, Diagnosis
from compat.system import search

_NAMED = (
    *(Cause.MISSING_NAME, Cause.MISSING_MODULE, Cause.MISSING_ATTRIBUTE, Cause.MISSING_HEADER, Cause.MISSING_MEMBER),
    *(Cause.REMOVED_API, Cause.COMPANION_MISMATCH),
)
_YEARS_PER_STANDARD = 3


@dataclass(frozen=True)
class Explained:
    found: Diagnosis
    product: str | None = None
    """What the dates are versions of."""
    name: str | None = None
    since: Version | None = None
    removed: Version | None = None

    @property
    def history(self) -> str | None:
        verb = "works" if self.found.cause == Cause.PYTHON_TOO_NEW or self.found.since else "exists"
        dates = {f"{verb} since": self.since, "was removed in": self.removed}
        said = [f"{what} {self.product} {release}" for what, release in dates.items() if release]
        return f"{self.name or self.found.subject} {' and '.join(said)}" if said else None


def dated(found: Diagnosis, known: Sequence[Framework], index_of: Callable[[str], Index]) -> Explained:
    """Returns the diagnosis with its dates, and with its blame corrected where they settle it."""
    if found.since:  # only torch has such rules
        return Explained(found, "torch", since=found.since)
    for framework in known:
        if found.cause == Cause.PYTHON_TOO_NEW and framework.python_limit:
            history = History(index_of(framework.name), framework)
            return Explained(found, framework.name, since=_first_for_python(found, history, *framework.python_limit))
        for timeline, query in _questions(found, framework, index_of):
            came, went = timeline.lifetime(query)
            change = came or went
            if change:
                return Explained(
                    releases.once_dated(found, query, framework),
                    framework.name,
                    change.name,
                    came.release if came else None,
                    went.release if went else None,
                )
    return Explained(found)


def _questions(
    found: Diagnosis, framework: Framework, index_of: Callable[[str], Index]
) -> Iterator[tuple[Timeline, str]]:
    subject = found.subject or ""
    owner, _, member = subject.partition(".")
    if query := _about_the_release(found, framework):
        yield History(index_of(framework.name), framework), query
        return
    if found.cause not in _NAMED:
        asked = list(found.queries)
    elif owner in framework.classes:
        asked = [f"{framework.receivers[0]}{queries.CALLED}.{member}"]
    elif queries.is_cxx(subject):  # any other C++ name takes all the headers of several releases
        asked = [subject] if subject.rpartition("::")[0] in framework.cxx_classes else []
    else:
        asked = [f"{framework.natives.operators}.{member}" if owner == "aten" else subject]
    partners = {frameworks.get(name).module: name for name in framework.partners}
    roots = {*framework.modules, *framework.header_roots, *framework.namespaces, *partners}
    asked = [query for query in asked if re.split(r"[./:]", query)[0] in roots]
    if not asked:
        return
    history = History(index_of(framework.name), framework)
    if partner := partners.get(owner):
        yield Paired(history, History(index_of(partner), frameworks.get(partner))), subject
        return
    # Of several guesses at a function, those that the newest release does not have are not worth a search.
    newest = history.all_releases[-1]
    yield from ((history, one) for one in asked if len(asked) == 1 or history.has(newest, one.rpartition("(")[0]))


def _about_the_release(found: Diagnosis, framework: Framework) -> str | None:
    """Returns the query for an option, a standard of C++, or a type of its library, which name no framework."""
    subject, options = found.subject or "", framework.options
    if found.cause == Cause.MISSING_OPTION and options.holders and subject.startswith(options.prefix):
        return f"{options.holders[0]}.{subject}"
    if found.cause == Cause.CXX_STANDARD and framework.cxx_standard_in:
        return f"{queries.STANDARD}{int(subject.removeprefix('C++')) - _YEARS_PER_STANDARD}"
    return subject if subject in framework.cxx_adopts else None


def _first_for_python(found: Diagnosis, history: History, member: str, pattern: str) -> Version | None:
    python = Version((found.subject or "").rpartition(" ")[2])

    def accepts(release: Version) -> bool:
        wheel = history.wheels(release)[0]
        limit = re.search(pattern.encode(), wheel.read(member)) if member in wheel.members else None
        return limit is not None and Version(limit[1].decode()) > python

    return search.find(history.releases, accepts).after
