"""A scan as text."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from packaging.version import Version

from compat.report import changes, words
from compat.results.model import Finding, FrameworkResult
from compat.results.scan import Scan
from compat.system import cache

_SHOWN = 12


def by_name(findings: Sequence[Finding], *, removed: bool) -> list[tuple[Version, list[Finding]]]:
    """Returns the uses of each name with the release that added or removed it, the newest release first."""
    groups: dict[tuple[Version, str], list[Finding]] = {}
    for finding in findings:
        release = finding.removed if removed else finding.since
        if release:
            groups.setdefault((release, finding.name), []).append(finding)
    return sorted(((release, uses) for (release, _), uses in groups.items()), key=lambda one: one[0], reverse=True)


def _answer(found: Scan) -> str:
    first_removal = min((finding.removed for finding in found.counted if finding.removed), default=None)
    parts = []
    if found.at_least:
        parts.append(f"needs at least {found.at_least}")
    if first_removal:
        parts.append(f"breaks from {first_removal}")
    in_functions = max((finding.since for finding in found.in_functions if finding.since), default=None)
    if in_functions and not found.at_least:
        parts.append(f"{found.floor} has all that always runs, but some functions need {in_functions}")
    return ", and ".join(parts) or f"nothing found that {found.floor} lacks"


def lines(name: str, summary: FrameworkResult, found: Scan, *, every: bool) -> Iterator[str]:
    """Without `every`, a long list is cut short."""
    declared = "no floor declared"
    if summary.declared:
        declared = f"declared {summary.declared} at {words.declared_at(summary)}"
    if found.base:
        yield from _since_base(name, found, every=every)
    else:
        yield f"{name}: {_answer(found)}; {declared}"
        yield from _by_kind(name, found, every=every)
    yield from map(words.printable, _dead_guards(found, every=every))
    if found.above_cap and not found.base:
        yield words.capped(name, found.above_cap)
    if found.acknowledged:
        yield words.acknowledged(name, found.acknowledged)
    yield from _left_out(found, every=every)


def _since_base(name: str, found: Scan, *, every: bool) -> Iterator[str]:
    yield from map(words.printable, changes.lines(name, found.added, None if every else _SHOWN))
    if not found.added:
        yield f"This change needs no {name} newer than {found.floor}."
    if not found.functions_count:
        yield from _by_kind(name, replace(found, missing=(), removed=(), hints=()), every=every)
    yield changes.counts(len(found.known), found.mended)
    if every:
        yield from (f"  {words.place(one)}: {words.dated(one)}, known" for one in found.known)


def _by_kind(name: str, found: Scan, *, every: bool) -> Iterator[str]:
    aside = "" if found.functions_count else " (a warning only)"
    groups = {
        f"Missing from {found.floor}:": (found.missing, False),
        "Removed later:": (found.removed, True),
        f"Missing from {found.floor}, when a function runs{aside}:": (found.in_functions, False),
        f"Removed later, when a function runs{aside}:": (found.in_functions, True),
        f"Missing from {found.floor}, if the value is {name}'s (a hint, not counted):": (found.hints, False),
    }
    for title, (findings, removed) in groups.items():
        names = by_name(findings, removed=removed)
        if names:
            yield title
        shown = names if every else names[:_SHOWN]
        for _, uses in shown:
            more = f", {len(uses)} uses" if len(uses) > 1 else ""
            yield f"  {words.place(uses[0])}: {words.dated(uses[0])}{more}"
        if len(names) > _SHOWN and not every:
            yield f"  and {len(names) - _SHOWN} more names; --all lists them"


def _dead_guards(found: Scan, *, every: bool) -> Iterator[str]:
    guards = found.failing_guards if found.base else found.dead_guards
    if not guards:
        return
    aside = "" if found.failing_guards else " (no failure)"
    yield f"{'New guards' if found.base else 'Guards'} that are dead from {found.dead_from}{aside}:"
    guards = tuple(sorted(guards, key=lambda guard: bool(guard.stays)))
    yield from (f"  {words.dead_guard(guard)}" for guard in (guards if every else guards[:_SHOWN]))
    if len(guards) > _SHOWN and not every:
        yield f"  and {len(guards) - _SHOWN} more; --all lists them"
    if going := sum(not guard.stays for guard in guards):
        yield f"Under that floor, `compat fix --guards` removes {'them' if going == len(guards) else going}."


def _left_out(found: Scan, *, every: bool) -> Iterator[str]:
    yield from words.uncounted(len(found.silenced), len(found.trusted))
    if every:
        yield from (f"  {words.place(one)}: {words.dated(one)}, silenced" for one in found.silenced)
        yield from (f"  {words.place(one)}: {words.dated(one)}, trusted" for one in found.trusted)
    reasons: dict[str, list[str]] = {}
    for one in found.skipped:
        reasons.setdefault(one.why, []).append(one.path)
    for why, paths in reasons.items():
        yield f"Skipped ({why}): {words.some(paths, len(paths) if every else 3)}"
    yield f"Read {len(found.releases_read)} releases, {cache.show_size(found.bytes_read)}. A scan proves no pass."
