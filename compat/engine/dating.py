"""Finds the release in which a name, a symbol, or whatever a compile needs, came or went."""

from collections.abc import Callable
from functools import cache

from packaging.version import Version

from compat.cell.build.replay import Limit
from compat.cell.build.wheels import Ready
from compat.cell.observer import Observed
from compat.history.releases import History
from compat.history.symbols import Symbols
from compat.history.timeline import samples
from compat.index import Index
from compat.judge.lookups import DateCompile, DateName, DateSymbol, Dating, Where
from compat.results.model import Cause
from compat.system import search
from compat.system.errors import Unavailable
from compat.system.search import CANNOT_TELL, Reply

_COMPILED_SAMPLES = 3
"""On each side of the release. A compile can take half a minute."""


def of(lookup: DateName | DateSymbol | DateCompile, observed: Observed, index: Index) -> Dating:
    release = observed.attempt.record.version
    assert release
    if isinstance(lookup, DateSymbol):
        return _of_symbol(lookup.symbol, release, observed, index)
    history = History(index, observed.cell.framework)
    try:
        if isinstance(lookup, DateName):
            return _of_name(lookup.name, release, history)
        return _of_compile(lookup, release, history, _compiles_with(lookup.mark, release, history, observed))
    except Unavailable as error:
        if isinstance(lookup, DateCompile) and error.cause == Cause.TIMEOUT:
            return Dating(Where.UNCLEAR)
        raise
    finally:
        history.save()


def _of_name(name: str, release: Version, history: History) -> Dating:
    if not history.lacks(release, name):
        return Dating(Where.UNCLEAR)
    since = history.since(name, release)
    if since:
        return Dating(Where.LATER, since)
    having = history.last_with(name, release)
    gone = having and history.removed(name, having, release)
    if gone:
        return Dating(Where.EARLIER, gone)
    others = samples([other for other in history.releases if other != release])
    if not others or not all(history.lacks(other, name) for other in others):
        return Dating(Where.NOT_FOUND_OUT)
    if history.answer(release, name).stubbed:
        return Dating(Where.NOWHERE_BUT_PERHAPS_NATIVE)
    return Dating(Where.NOWHERE)


def _compiles_with(mark: str, release: Version, history: History, observed: Observed) -> Callable[[Version], Reply]:
    """Returns a function that says whether the failed compile gets past this error on another release's headers."""
    replay, workspace = observed.failed_compiles, observed.workspace
    assert replay and workspace
    limit = Limit(workspace.runner.deadline, workspace.progress)

    @cache
    def accepts(other: Version) -> Reply:
        errors = "".join(replay.errors(history.wheels(other), limit))
        if not errors:
            return True
        if mark in errors:
            return False
        # The compiler may have stopped before it came to the line.
        if other < release or "fatal error" in errors or " error: " not in errors:
            return CANNOT_TELL
        return True

    return accepts


def _of_compile(lookup: DateCompile, release: Version, history: History, accepts: Callable[[Version], Reply]) -> Dating:
    later = [other for other in history.releases if other > release]
    earlier = [other for other in history.releases if other < release]
    guess = lookup.name and _first_mention(lookup.name, release, later, history)
    if guess and accepts(guess) is True:
        return Dating(Where.LATER, guess)
    others = [*samples(later, _COMPILED_SAMPLES), *samples(earlier, _COMPILED_SAMPLES)]
    if lookup.only_newest:
        others = later[-1:]
    if not others:
        return Dating(Where.NOT_FOUND_OUT)
    having = next((other for other in others if accepts(other) is True), None)
    if not having:
        is_hidden = any(accepts(other) is CANNOT_TELL for other in others if other > release)
        return Dating(Where.UNCLEAR if is_hidden else Where.NOWHERE)
    if not lookup.name:
        return Dating(Where.LATER if having > release else Where.EARLIER, having)
    if having > release:
        came = search.find([other for other in later if other < having], lambda other: accepts(other) is True)
        return Dating(Where.LATER, came.after or having)
    went = search.find([other for other in earlier if other > having], lambda other: accepts(other) is not True)
    return Dating(Where.EARLIER, went.after or release)


def _first_mention(name: str, release: Version, later: list[Version], history: History) -> Version | None:
    """Returns the first release whose headers have the word, which is a guess that spares most compiles."""
    query = f"::{name.rpartition('::')[2]}"
    if history.has(release, query):
        return None
    return search.find(later, lambda other: history.has(other, query)).after


def _of_symbol(symbol: str, release: Version, observed: Observed, index: Index) -> Dating:
    assert observed.ready and observed.workspace
    framework = observed.cell.framework
    history = Symbols(index, framework, observed.workspace.progress)
    if release not in history.releases:
        return Dating(Where.NOT_FOUND_OUT)
    change = history.change(symbol, release, _likely(history, observed.ready, release, index, framework.name))
    if not change:
        return Dating(Where.NOT_FOUND_OUT)
    when, came = change
    return Dating(Where.LATER if came else Where.EARLIER, when)


def _likely(history: Symbols, ready: Ready, release: Version, index: Index, name: str) -> list[Version]:
    """Returns a few releases, since each can cost a hundred megabytes: first the one that it was likely built on."""
    if ready.built_with in history.releases:
        return [one for one in history.releases if one == ready.built_with]
    files = index.files(name)
    others = [one for one in history.features if one.release[:2] != release.release[:2]]
    then = [one for one in others if any(file.uploaded and file.uploaded <= ready.wheel.made for file in files[one])]
    later = [one for one in others if one > release]
    earlier = [one for one in others if one < release]
    middle = later[len(later) // 2 :][:1]
    return list(dict.fromkeys([*then[-1:], *later[-1:], *later[:1], *earlier[-1:], *middle]))
