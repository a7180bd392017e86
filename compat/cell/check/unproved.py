"""What the project uses of the framework unguarded, and which of that the installed release lacks."""

import contextlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from packaging.version import Version

from compat import frameworks
from compat.cell.build.contents import Contents
from compat.cell.environment.workspace import Workspace
from compat.cell.subject import Subject
from compat.history import queries
from compat.history.api import Api
from compat.history.queries import PERHAPS, Answer, Presence
from compat.history.releases import History
from compat.history.timeline import samples
from compat.results.model import Finding
from compat.scan import Source
from compat.scan.source import Use
from compat.scan.source.guards import Facts, can
from compat.scan.source.project import is_ignored
from compat.scan.tracer import Tracer
from compat.system.errors import Unavailable
from compat.system.paths import relative


@dataclass(frozen=True)
class _Absent:
    name: str
    """As it is shown."""
    since: Version | None = None
    removed: Version | None = None


@dataclass(frozen=True)
class Uses:
    shipped: Sequence[Use]
    """Those in the wheel's modules."""
    guarded: Sequence[str]
    """The modules that the project imports only behind a guard."""
    others: Sequence[Use]
    """The rest of those on which `scan` bases its `at_least`."""
    names: Sequence[str]
    """Those to look up in the running framework. The others are read from its files."""


def read(workspace: Workspace, contents: Contents, subject: Subject) -> Uses:
    cell, framework = workspace.cell, workspace.cell.framework

    def is_the_frameworks(use: Use) -> bool:
        return not re.match(framework.open_namespaces, use.query)

    found = Source.installed(workspace.site, contents.wheel.files).uses(framework, cell.settings)
    shipped = [use for use in found.uses if use.file in contents.modules and is_the_frameworks(use)]
    others = []
    if not subject.given:
        known = {use.query for use in shipped}
        scanned = Source.of(cell.settings.project).uses(framework, cell.settings).uses
        others = [use for use in scanned if not use.in_function and use.query not in known and is_the_frameworks(use)]
    dotted = {use.query for use in (*shipped, *others) if queries.is_dotted(use.query)}
    names = [query for query in dotted if query.partition(".")[0] in framework.modules and not queries.is_import(query)]
    return Uses(shipped, found.guarded, others, sorted(names))


def lacking(
    uses: Uses, probed: Mapping[str, str | None], workspace: Workspace, subject: Subject
) -> tuple[tuple[Finding, ...], tuple[str, ...]]:
    """Returns the wheel's uses of what the release lacks, and notes on what `scan` holds against it besides."""
    project = workspace.cell.settings.project
    release = _Release(workspace, subject, probed)
    found = []
    for use in uses.shipped:
        absent = release.lacks(use)
        if absent:
            file = subject.file_behind(use.file, project) or use.file
            found += [Finding(absent.name, file, line, absent.since, absent.removed) for line in use.lines]
    notes: dict[str, str] = {}
    for use in uses.others:
        absent = release.lacks(use)
        if absent and absent.since:
            file = relative(project / use.file, subject.matrix.root)
            why = "is not among the wheel's checked modules" if file.endswith(".py") else "this build did not compile"
            note = f"`scan` wants {absent.since} for {absent.name}, but that use is in {file}, which {why}"
            notes.setdefault(absent.name, note)
    return tuple(sorted(dict.fromkeys(found), key=lambda one: (one.file, one.line))), tuple(notes.values())


class _Release:
    """The one that is installed."""

    def __init__(self, workspace: Workspace, subject: Subject, probed: Mapping[str, str | None]) -> None:
        self.workspace = workspace
        self.framework = workspace.cell.framework
        self.release = workspace.choice.release
        self.subject = subject
        self.probed = probed
        self._api = cache(lambda name: Api.installed(frameworks.get(name), workspace.sites))
        self._history = cache(self._open)
        self._answer = cache(self._ask)
        self._dated = cache(self._date)

    def lacks(self, use: Use) -> _Absent | None:
        """Returns what the release lacks of the use, unless its guard keeps the release out."""
        answer = self._answer(use.query)
        if answer.presence is not Presence.ABSENT:
            return None
        facts = Facts(
            lambda query, wanted: self._answer(query).presence is (Presence.PRESENT if wanted else Presence.ABSENT),
            lambda name: self.release if name in self.framework.spellings else None,
            use.raised(answer.name),
        )
        if not can(use.guard, facts):
            return None
        absent = self._dated(answer.name, use.query in self.probed)
        if absent and is_ignored(absent.name, self.workspace.cell.settings):
            return None
        return absent

    def _owner(self, query: str) -> str:
        root = query.partition(".")[0]
        return root if root in self.framework.partners else self.framework.name

    def _ask(self, query: str) -> Answer:
        if query in self.probed:
            lacking = self.probed[query]
            return Answer(Presence.ABSENT, lacking) if lacking else Answer(Presence.PRESENT)
        api = self._api(self._owner(query))
        return api.answer(query) if api else PERHAPS

    def _open(self, name: str) -> History:
        own = self.subject.index(self.workspace.cell)
        return History(own if name == self.framework.name else own.general, frameworks.get(name))

    def _date(self, query: str, is_probed: bool) -> _Absent | None:
        """Returns None unless another release plainly has it, or the running framework said that it is absent."""
        undated = _Absent(query) if is_probed else None
        if not self.workspace.provider.is_published:
            return undated
        with contextlib.suppress(Unavailable, OSError):
            histories = [self._history(name) for name in dict.fromkeys([self.framework.name, self._owner(query)])]
            try:
                tracer = Tracer(histories[0], histories[1:], [self.release])
                dates = tracer.dates(query, [self.release], always_runs=True)
                if dates.came:
                    return _Absent(dates.came.name, since=dates.came.release)
                if dates.went:
                    return _Absent(dates.went.name, removed=dates.went.release)
                if is_probed and self._is_in_no_release(histories[0], query):
                    return None
            finally:
                for history in histories:
                    history.save()
        return undated

    def _is_in_no_release(self, history: History, query: str) -> bool:
        """Returns True for a misspelling, or what a plug-in adds, such as `torch.npu`: no bound would help."""
        others = samples([other for other in history.releases if other != self.release])
        is_private = "._" in query and any(history.answer(other, query).stubbed for other in others)
        return bool(others) and not is_private and all(history.lacks(other, query) for other in others)
