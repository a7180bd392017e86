"""Holds a failure against what its log does not show: the other releases, and the user's files.

In one log, a misspelt name looks like a missing one, and a missing macro like a syntax error.
"""

import re
from dataclasses import replace

from compat import frameworks
from compat.binary.names import demangle
from compat.frameworks import Framework
from compat.judge.attempt import Attempt, WheelOrigin
from compat.judge.evidence import Evidence, Purpose
from compat.judge.failures import compiler_message
from compat.judge.logs import packages
from compat.judge.lookups import (
    DateCompile,
    DateName,
    DateSymbol,
    Dating,
    FileInOtherReleases,
    FileLeftOut,
    PackageWithLaterRelease,
    Where,
)
from compat.results.model import Blame, Cause, Diagnosis

_NAMED = (Cause.MISSING_NAME, Cause.MISSING_MODULE, Cause.MISSING_ATTRIBUTE, Cause.MISSING_HEADER, Cause.REMOVED_API)
_NEEDS_A_CONTROL = (Cause.MISSING_SYMBOL, Cause.MISSING_ARGUMENT, Cause.MISSING_OPTION)
"""A library left out of the link, or a misspelling, looks the same, and no release's source can tell them apart."""
_ON_NO_RELEASE = "No release that was looked at accepts this, so the bound is not the cause. Mend the source."


def review(found: Diagnosis, attempt: Attempt, evidence: Evidence) -> Diagnosis:
    """Returns the diagnosis with its blame corrected, and with the release in which the thing came or went."""
    symbol = _symbol_lacked(found)
    if symbol and attempt.wheel is WheelOrigin.ELSEWHERE:
        return _by_symbol(found, symbol, attempt, evidence)
    if found.cause in (Cause.MISSING_LIBRARY, Cause.MISSING_SYSTEM_HEADER):
        return _by_file(found, attempt, evidence)
    if found.cause == Cause.MISSING_PACKAGE and found.subject and attempt.is_published:
        return replace(found, wants_control=evidence.answer(PackageWithLaterRelease(attempt.conditions, found.subject)))
    if found.blame is Blame.MACHINE:
        return found
    if found.cause in _NEEDS_A_CONTROL:
        return _left_open(found)
    if found.blame is Blame.UNKNOWN or not attempt.is_published:
        return found
    if found.cause in _NAMED:
        return _by_name(found, attempt, evidence)
    if _is_worth_replaying(found, attempt, evidence):
        return _by_headers(found, attempt, evidence)
    return found


def once_dated(found: Diagnosis, query: str, framework: Framework) -> Diagnosis:
    """Returns a pasted log's diagnosis as it stands once the releases show that what it misses came or went."""
    # The release decides which version of a pinned partner, such as triton, is installed.
    is_pinned = query.partition(".")[0] in (frameworks.get(name).module for name in framework.pins)
    if found.blame is Blame.UNKNOWN or is_pinned:
        return replace(found, blame=Blame.RELEASE)
    return found


def _left_open(found: Diagnosis) -> Diagnosis:
    return replace(found, blame=Blame.UNKNOWN, wants_control=True)


def _dated(found: Diagnosis, dating: Dating) -> Diagnosis:
    if dating.where is Where.LATER:
        return replace(found, since=dating.release, history=f"exists since {dating.release}")
    if dating.where is Where.EARLIER:
        return replace(found, history=f"removed in {dating.release}")
    return found


def _symbol_lacked(found: Diagnosis) -> str | None:
    if found.cause not in (Cause.MISSING_SYMBOL, Cause.CXX11_ABI_MISMATCH):
        return None
    named = re.search(r"undefined symbol: ([\w.$]+)", f"{found.error}\n{found.excerpt}")
    return named[1] if named else None


def _by_symbol(found: Diagnosis, symbol: str, attempt: Attempt, evidence: Evidence) -> Diagnosis:
    """Returns the failure of a wheel that was built elsewhere, and needs a symbol of the framework."""
    remedy = "The wheel does not load on this release. Narrow its bound, or build it for the releases that it admits."
    found = Diagnosis(Blame.RELEASE, Cause.MISSING_SYMBOL, demangle(symbol), found.error, remedy, None, found.excerpt)
    if attempt.record.version == attempt.record.built_with:
        return replace(found, blame=Blame.PROJECT, remedy="The release that it was built on lacks this. Mend the link.")
    return _dated(found, evidence.answer(DateSymbol(attempt.conditions, symbol)))


def _by_file(found: Diagnosis, attempt: Attempt, evidence: Evidence) -> Diagnosis:
    """Returns a missing header or library as settled, unless another release brings a file of that name."""
    name = re.sub(r"^(\.\.?/)+", "", found.subject or "")
    if found.cause == Cause.MISSING_SYSTEM_HEADER:
        left_out = evidence.answer(FileLeftOut(attempt.conditions, name))
        if left_out:
            why = "git ignores it" if left_out.is_ignored_by_git else "it lies outside the repository or project"
            remedy = (
                f"compat builds a copy, which lacks {left_out.path} since {why}. "
                "Have git track it, make it in the build, or name its folder in `env` as CPATH."
            )
            return replace(found, remedy=remedy, wants_control=False)
        if attempt.is_of_sdist and f'"{found.subject}"' in found.excerpt and not packages.is_known(name):
            own = "If the header is the project's own, this sdist left it out: name it in MANIFEST.in."
            found = replace(found, remedy=f"{own} Otherwise: {found.remedy}")
    if not found.wants_control:
        return found
    return replace(found, wants_control=evidence.answer(FileInOtherReleases(attempt.conditions, name)))


def _by_name(found: Diagnosis, attempt: Attempt, evidence: Evidence) -> Diagnosis:
    framework = frameworks.get(attempt.record.framework)
    name = found.subject or ""
    root = re.split(r"[./]", name)[0]
    if root not in (*framework.modules, *framework.header_roots):
        return _left_open(found)  # a method or an operator, which only native code defines
    dating = evidence.answer(DateName(attempt.conditions, name))
    if dating.where is Where.UNCLEAR:
        return _left_open(found)  # an include path is missing, or a submodule had to be imported first
    if dating.where is Where.NOWHERE and found.cause != Cause.REMOVED_API:
        return replace(found, blame=Blame.PROJECT, remedy=_ON_NO_RELEASE, wants_control=False)
    if dating.where is Where.NOWHERE_BUT_PERHAPS_NATIVE and found.cause != Cause.REMOVED_API:
        return replace(found, blame=Blame.PROJECT, remedy=_ON_NO_RELEASE, wants_control=True)
    return _dated(found, dating)


def _is_worth_replaying(found: Diagnosis, attempt: Attempt, evidence: Evidence) -> bool:
    # A search compiles on other releases' headers itself, and a control has only to pass.
    if evidence.facts.purpose is not Purpose.CELL or attempt.conditions.control:
        return False
    return attempt.can_replay and bool(compiler_message(found)) and found.cause != Cause.CXX_STANDARD


def _by_headers(found: Diagnosis, attempt: Attempt, evidence: Evidence) -> Diagnosis:
    mark = compiler_message(found)
    if found.place:  # by its line, since the same mistake is worded differently as types are renamed
        mark = f"{found.place.file.rpartition('/')[2]}:{found.place.line}:"
    if found.blame is Blame.PROJECT:
        newest = evidence.answer(DateCompile(attempt.conditions, mark, None, only_newest=True))
        if newest.where is not Where.LATER:
            return found
        remedy = f"This compiles with {newest.release}. Change the bound (`compat find`), or guard the use by version."
        return replace(found, blame=Blame.RELEASE, cause="compile-api-mismatch", remedy=remedy)
    name = found.subject if found.cause == Cause.MISSING_MEMBER else None
    dating = evidence.answer(DateCompile(attempt.conditions, mark, name))
    if dating.where is Where.UNCLEAR:
        return _left_open(found)
    if dating.where is Where.NOWHERE:
        return replace(found, blame=Blame.PROJECT, remedy=_ON_NO_RELEASE)
    return _dated(found, dating) if name else found
