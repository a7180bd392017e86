"""Dates a symbol of the framework that a wheel from elsewhere needs, and that the cell's release lacks."""

import contextlib
import re
from dataclasses import replace

from packaging.version import Version

from compat.binary import symbols
from compat.history.symbols import Symbols
from compat.index import Index
from compat.results.model import Blame, Cause, Diagnosis
from compat.system.errors import Unavailable
from compat.verify.wheels import Prebuilt
from compat.verify.workspace import Workspace

_REMEDY = "The wheel does not load on this release. Narrow its bound, or build it for the releases that it admits."


def review(found: Diagnosis, prebuilt: Prebuilt, workspace: Workspace, index: Index) -> Diagnosis | None:
    """Returns None for a failure of another kind."""
    named = re.search(r"undefined symbol: ([\w.$]+)", f"{found.error}\n{found.excerpt}")
    if not named or found.cause not in (Cause.MISSING_SYMBOL, Cause.CXX11_ABI_MISMATCH):
        return None
    symbol, release, framework = named[1], workspace.choice.release, workspace.cell.framework
    error, excerpt = map(workspace.shortened, (found.error, found.excerpt))
    found = Diagnosis(Blame.RELEASE, Cause.MISSING_SYMBOL, symbols.demangle(symbol), error, _REMEDY, None, excerpt)
    if release == prebuilt.built_with:
        return replace(found, blame=Blame.PROJECT, remedy="The release that it was built on lacks this. Mend the link.")
    with contextlib.suppress(Unavailable, OSError):
        history = Symbols(index, framework, workspace.progress)
        likely = _likely(history, prebuilt, release, index, framework.name) if release in history.releases else []
        if change := history.change(symbol, release, likely):
            when, came = change
            return replace(
                found, history=f"exists since {when}" if came else f"removed in {when}", since=when if came else None
            )
    return found


def _likely(history: Symbols, prebuilt: Prebuilt, release: Version, index: Index, name: str) -> list[Version]:
    """Returns a few releases, since each can cost a hundred megabytes: first the one that it was likely built on."""
    if prebuilt.built_with in history.releases:
        return [one for one in history.releases if one == prebuilt.built_with]
    files, others = index.files(name), [one for one in history.features if one.release[:2] != release.release[:2]]
    then = [one for one in others if any((file.uploaded or "9") <= prebuilt.wheel.made for file in files[one])]
    later, earlier = [one for one in others if one > release], [one for one in others if one < release]
    return list(dict.fromkeys([*then[-1:], *later[-1:], *later[:1], *earlier[-1:], *later[len(later) // 2 :][:1]]))
