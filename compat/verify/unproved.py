"""What the project uses of the framework unguarded, and which of that the installed release lacks."""

import contextlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from packaging.version import Version

from compat import frameworks
from compat.binary import BuiltWheel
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
from compat.verify import imports
from compat.verify.inputs import Inputs
from compat.verify.workspace import Workspace

_Dated = tuple[str, Version | None, Version | None]
"""A name as it is shown, since when it exists, and when it was removed."""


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


def read(workspace: Workspace, wheel: BuiltWheel, inputs: Inputs) -> Uses:
    cell, framework = workspace.cell, workspace.cell.framework
    found = Source.installed(workspace.site, wheel.files).uses(framework, cell.settings)

    def counts(use: Use) -> bool:
        module = use.file.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
        return not imports.is_excluded(module, cell) and not imports.is_test_or_script(module.partition(".")[2])

    shipped = [use for use in found.uses if counts(use) and not re.match(framework.open_namespaces, use.query)]
    known = {use.query for use in shipped}
    scanned = () if inputs.given else Source.of(cell.settings.project).uses(framework, cell.settings).uses
    others = [use for use in scanned if not use.in_function and use.query not in known]
    others = [use for use in others if not re.match(framework.open_namespaces, use.query)]
    asked = {
        use.query for use in (*shipped, *others) if queries.is_dotted(use.query) and not queries.is_import(use.query)
    }
    return Uses(shipped, found.guarded, others, sorted(q for q in asked if q.partition(".")[0] in framework.modules))


def judge(
    uses: Uses, probed: Mapping[str, str | None], workspace: Workspace, inputs: Inputs
) -> tuple[tuple[Finding, ...], tuple[str, ...]]:
    """Returns the wheel's uses of what the release lacks, and notes on what `scan` holds against it besides."""
    settings, floor = workspace.cell.settings, _Floor(workspace, inputs, probed)
    found = [
        Finding(dated[0], inputs.file_behind(use.file, settings.project) or use.file, line, *dated[1:])
        for use in uses.shipped
        if (dated := floor.lacks(use))
        for line in use.lines
    ]
    notes: dict[str, str] = {}
    for use in uses.others:
        if (dated := floor.lacks(use)) and dated[1]:
            file = relative(settings.project / use.file, inputs.matrix.root)
            why = "is not among the wheel's checked modules" if file.endswith(".py") else "this build did not compile"
            notes.setdefault(
                dated[0], f"`scan` wants {dated[1]} for {dated[0]}, but that use is in {file}, which {why}"
            )
    return tuple(sorted(dict.fromkeys(found), key=lambda one: (one.file, one.line))), tuple(notes.values())


class _Floor:
    def __init__(self, workspace: Workspace, inputs: Inputs, probed: Mapping[str, str | None]) -> None:
        self.workspace = workspace
        self.framework = workspace.cell.framework
        self.release = workspace.choice.release
        self.inputs = inputs
        self.probed = probed
        self._api = cache(lambda name: Api.installed(frameworks.get(name), workspace.sites))
        self._history = cache(self._open)
        self._answer = cache(self._ask)
        self._dated = cache(self._date)

    def lacks(self, use: Use) -> _Dated | None:
        """Returns what the release lacks of the use, unless its guard keeps the release out."""
        answer = self._answer(use.query)
        if answer.presence is not Presence.ABSENT:
            return None
        facts = Facts(
            lambda query, wanted: self._answer(query).presence is (Presence.PRESENT if wanted else Presence.ABSENT),
            lambda name: self.release if name in self.framework.spellings else None,
            use.raised(answer.name),
        )
        dated = self._dated(answer.name, use.query in self.probed) if can(use.guard, facts) else None
        return None if dated and is_ignored(dated[0], self.workspace.cell.settings) else dated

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
        own = self.inputs.index(self.workspace.cell)
        return History(own if name == self.framework.name else own.general, frameworks.get(name))

    def _date(self, query: str, is_probed: bool) -> _Dated | None:
        """Returns None unless another release plainly has it, or the running framework said that it is absent."""
        undated = (query, None, None) if is_probed else None
        if not self.workspace.provider.is_published:
            return undated
        with contextlib.suppress(Unavailable, OSError):
            histories = [self._history(name) for name in dict.fromkeys([self.framework.name, self._owner(query)])]
            try:
                dates = Tracer(histories[0], histories[1:], [self.release]).dates(
                    query, [self.release], always_runs=True
                )
                if change := dates.came or dates.went:
                    return (change.name, change.release, None) if dates.came else (change.name, None, change.release)
                return None if is_probed and self._is_in_no_release(histories[0], query) else undated
            finally:
                for history in histories:
                    history.save()
        return undated

    def _is_in_no_release(self, history: History, query: str) -> bool:
        """Returns True for a misspelling, or what a plug-in adds, such as `torch.npu`: no bound would help."""
        others = samples([other for other in history.releases if other != self.release])
        is_private = "._" in query and any(history.answer(other, query).stubbed for other in others)
        return bool(others) and not is_private and all(history.lacks(other, query) for other in others)
