"""What every format says in the same words."""

import re
from collections.abc import Callable, Collection, Sequence

from packaging.version import Version

from compat.judge import drift
from compat.report import changes
from compat.results.model import (
    Acknowledged,
    Cause,
    CellResult,
    DeadGuard,
    Drift,
    Exit,
    Finding,
    FrameworkResult,
    Outcome,
    Place,
    Report,
    Role,
    SinceBase,
    Verdict,
)

MARKS = {Verdict.PASS: "\u2713", Verdict.FAIL: "\u2717", Verdict.INCONCLUSIVE: "?", Verdict.SKIPPED: "\u2013"}
_SINCE_BASE = {
    SinceBase.NEW: "new in this change",
    SinceBase.KNOWN: "known from the base",
    SinceBase.UNCLEAR: "not known whether it is new",
}
_MOST_ADDED = 12
_MOST_CAUSES = 20
_CONTROL_CHARACTERS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_DIFFERENCES: tuple[Callable[[CellResult], str | None], ...] = (
    lambda cell: cell.wheel.name if cell.wheel else None,
    lambda cell: cell.python and f"Python {cell.python}",
    lambda cell: cell.toolkit or cell.asked_toolkit,
    lambda cell: "lowest dependencies" if cell.lowest else None,
    lambda cell: cell.settings and f"settings {cell.settings}",
    lambda cell: f"{cell.role} {cell.version or ''}".strip(),
    lambda cell: cell.cause,
)


def printable(text: object) -> str:
    return _CONTROL_CHARACTERS.sub("\ufffd", str(text))


def headline(report: Report) -> str:
    code = drift.exit_code(report)
    base = next((f.base for f in report.frameworks.values() if f.base), None)
    if base and code is Exit.FAILED:
        return f"This change adds a failure, since {base[:10]}"
    if base and code is Exit.OK and any(f.known for f in report.frameworks.values()):
        return f"Nothing new fails since {base[:10]}"
    drifting = ", ".join(f"{name} is {f.drift}" for name, f in report.frameworks.items() if drift.counts(name, report))
    if drifting and code is Exit.OK:
        return f"Drift: {drifting} (a warning only)"
    if drifting:
        return f"Drift: {drifting}"
    if code is Exit.FAILED:
        return "A cell failed"
    if code is not Exit.OK:
        return "Could not tell"
    frameworks = report.frameworks.values()
    if any(f.acknowledged and f.verified for f in frameworks):
        return "The acknowledged floors pass; the declared ones were not tested"
    if any(f.drift is not Drift.HOLDS for f in frameworks):
        return "Nothing failed"
    missing = sum(len(f.unproved) for f in frameworks)
    if missing:
        return f"The floors import, with {uses(missing)} of missing names (a warning only)"
    if any(map(built_nothing, report.cells)):
        return "The floors pass, but a GPU cell built no GPU code"
    if any(f.untested_floors for f in frameworks):
        return "The tested floors hold"
    return "The floors hold"


def standing(name: str, report: Report) -> str:
    """Returns the drift, unless no cell was about the floor."""
    cells, found = report.cells_of(name), report.frameworks[name].drift
    is_aside = found is Drift.UNKNOWN and bool(cells) and not any(cell.is_proof for cell in cells)
    return "floor not tested" if is_aside else str(found)


def limits(report: Report) -> list[str]:
    return [*report.caveats, *(f"Not tested: {wheel}." for wheel in report.untested_wheels)]


def built_nothing(cell: CellResult) -> bool:
    return cell.verdict is Verdict.PASS and cell.arch != "cpu" and not (cell.archs_built or cell.ran_on_gpu)


def limit_of_pass(cell: CellResult) -> str:
    """Returns what stands after a GPU cell's `pass` if it did not run on a GPU."""
    if built_nothing(cell):
        return " (no GPU code built)"
    if cell.verdict is Verdict.PASS and cell.archs_built and not cell.ran_on_gpu:
        return " (compiled, not run)"
    return ""


def declared_at(framework: FrameworkResult) -> str:
    first = next(iter(framework.declarations), None)
    return f"{first.file}:{first.line}" if first else ""


def advice(name: str, report: Report) -> str | None:
    framework = report.frameworks[name]
    search, declared = framework.search, framework.declared
    is_of_the_bound = framework.drift in (Drift.UNTESTED, Drift.UNDECLARED)
    if framework.base and not (is_of_the_bound and counts(name, report)):
        return None  # a change's author is told about the change
    if framework.drift is Drift.STALE:
        return _for_a_stale_bound(name, framework)
    if search and search.floor and declared and search.floor < Version(declared):
        return f"{name} {search.floor} passes too, so the declared {declared} is higher than it need be."
    passes = f"{name} {framework.verified} passes"
    is_above = framework.verified is not None and framework.verified > Version(declared or "0")
    if framework.drift is Drift.UNTESTED and framework.floor_shown and is_above:
        return f"{passes}, but the declared floor, {declared}, cannot be installed. `compat fix` declares it."
    if framework.drift is Drift.UNTESTED:
        return f"{passes}, but the declared floor, {declared}, was not tested."
    if framework.drift is Drift.UNDECLARED and declared:
        lost = f"the wheel does not require {name}>={declared}, so users can get an older one"
        return f"{passes}, but {lost}. Put the bound among the project's dependencies."
    if framework.drift is Drift.UNDECLARED and any(place.computed for place in framework.declarations):
        return f"{passes}, but no floor is declared (the bound is computed from the installed release)."
    if framework.drift is Drift.UNDECLARED:
        return f"{passes}, but no floor is declared."
    if framework.drift is Drift.CONDITIONAL:
        return f"{name} passes, but only with something that a plain install does not get."
    if framework.drift is Drift.CEILING:
        return f"A later {name} that the bound admits fails. Mend the use, or cap the bound."
    if framework.drift is Drift.BROKEN:
        return f"No release of {name} passes, so the bound is not what is wrong."
    return None


def _for_a_stale_bound(name: str, framework: FrameworkResult) -> str:
    stale = f"bound on {name} admits a release that fails"
    is_a_wheels = any(place.file.endswith(".whl") for place in framework.declarations)
    if is_a_wheels and framework.floor_shown:
        return f"The wheel's {stale}. {framework.verified} passes."
    if is_a_wheels:
        return f"The wheel's {stale}. `compat find --wheel` finds those that pass."
    if framework.floor_shown:
        return f"The {stale}. {framework.verified} passes; `compat fix` declares it."
    return f"The {stale}. `compat find {name}` finds the lowest that passes."


def install_problems(name: str, report: Report) -> list[str]:
    """Returns each once, with its remedy."""
    cells = [cell for cell in report.cells_of(name) if cell.role is not Role.CONTROL and cell.admitted]
    cells = [cell for cell in cells if cell.since_base is not SinceBase.KNOWN]
    problems = dict.fromkeys(problem for cell in cells for problem in cell.install_problems)
    return [f"{problem.error} {problem.remedy}" for problem in problems]


def gaps(name: str, framework: FrameworkResult, shown: Collection[Place | None] = ()) -> list[str]:
    """Returns what the framework's drift does not say, a sentence each. `shown` are the places that a failure names."""
    found = [acknowledged(name, one) for one in framework.acknowledged]
    found += [
        f"Not tested: {name} {one.floor}, the floor for {one.applies_to} ({one.file}:{one.line})."
        for one in framework.untested_floors
    ]
    for search in framework.searches:
        if search.imports_from:
            found.append(f"With {name}, it imports from {search.imports_from}; everything works from {search.floor}.")
    by_name: dict[str, list[Finding]] = {}
    added = {one.use for one in framework.added}
    for use in sorted(
        (use for use in framework.unproved if use not in added), key=lambda use: use.since or Version("0"), reverse=True
    ):
        by_name.setdefault(use.name, []).append(use)
    for first, *others in by_name.values():
        if not others and Place(first.file, first.line) in shown:
            continue
        more = f", and {len(others)} more" if others else ""
        found.append(f"Missing: {dated(first)} is used at {place(first)}{more}.")
    found += uncounted(framework.silenced, framework.trusted)
    if framework.at_least and framework.verified and framework.verified < framework.at_least:
        found.append(
            f"`compat scan` wants {name} {framework.at_least}, for uses that no cell needed on {framework.verified}: "
            "in a file that was not built, or that the wheel lacks."
        )
    return found


def capped(name: str, hidden: Sequence[Version]) -> str:
    span = hidden[0] if len(hidden) == 1 else f"{hidden[0]} to {hidden[-1]}"
    return f"The cap keeps out {name} {span}. `compat find {name} --above` tells how far it can go."


def cap(name: str, framework: FrameworkResult) -> str | None:
    hidden = framework.above_cap
    if not hidden or framework.base:
        return None
    went_above = [search.highest and search.releases[-1].version >= hidden[0] for search in framework.searches]
    if not went_above or not all(went_above):
        return capped(name, hidden)
    highest = min(search.highest or Version("0") for search in framework.searches)
    after = [tried for search in framework.searches for tried in search.releases if tried.version > highest]
    stop = next((tried for tried in after if tried.outcome in (Outcome.FAILED, Outcome.INCONCLUSIVE)), None)
    if not stop:
        return f"The cap on {name} can go: {highest}, the newest release that could be tried, passes."
    why = f"{stop.version} fails" if stop.outcome is Outcome.FAILED else f"could not tell about {stop.version}"
    if highest < hidden[0]:
        return f"The cap on {name} cannot be raised: {why}."
    return f"The cap on {name} can be raised to admit {highest}; {why}."


def dead_guard(guard: DeadGuard) -> str:
    code = guard.code if len(guard.code) <= 80 else f"{guard.code[:77]}..."
    stays = f" (stays: {guard.stays})" if guard.stays else ""
    return f"{guard.file}:{guard.line}:{guard.column}: {code}{stays}"


def acknowledged(name: str, one: Acknowledged) -> str:
    if one.has_ended:
        return f"No longer acknowledged: {name} {one.floor}, which was until {one.until}: {one.reason}"
    until = f", until {one.until}" if one.until else ""
    return f"Acknowledged: {name} {one.floor} in place of the declared floor{until}: {one.reason}"


def change(name: str, framework: FrameworkResult) -> list[str]:
    """Returns what a change adds and inherits, as lines whose indents matter."""
    if not framework.base:
        return []
    found = list(changes.lines(name, framework.added, _MOST_ADDED))
    found += [f"Dead guard: {dead_guard(guard)}" for guard in framework.failing_guards[:_MOST_ADDED]]
    others = [one for one in framework.known if one.kind != "use"]
    for one in others[:5]:
        error = f": {one.error[:200]}" if one.error else ""
        found.append(f"Known: {one.kind} {one.name}{error}")
    if framework.added or framework.known or framework.mended:
        found.append(changes.counts(len(framework.known), framework.mended))
    return found


def counts(name: str, report: Report) -> bool:
    return drift.counts(name, report)


def uncounted(silenced: int, trusted: int) -> list[str]:
    """Returns how many uses of what a release lacks are no findings, and why."""
    found = []
    if silenced:
        found.append(f"Silenced: {uses(silenced)}, by a comment, `ignore-names` or `imports-exclude`.")
    if trusted:
        found.append(f"Trusted: {uses(trusted)}, behind a version test that cannot be read.")
    return found


def uses(count: int) -> str:
    return counted(count, "use")


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count} {noun}s"


def place(use: Finding) -> str:
    return f"{use.file}:{use.line}:{use.column}"


def dated(use: Finding) -> str:
    dates = {"exists since": use.since, "removed in": use.removed, "fails from": use.fails_from}
    history = ", ".join(f"{what} {release}" for what, release in dates.items() if release)
    return f"{use.name} ({history})" if history else use.name


def some(names: Sequence[str], most: int = 5) -> str:
    shown = ", ".join(names[:most])
    if len(names) <= most:
        return shown
    return f"{shown} and {len(names) - most} more"


def variants(cells: Sequence[CellResult], alike: Callable[[CellResult], object]) -> list[str]:
    """Returns for each cell the words that tell it from those that are `alike`: its Python, toolkit or settings."""
    groups: dict[object, list[int]] = {}
    for number, cell in enumerate(cells):
        groups.setdefault(alike(cell), []).append(number)
    found: list[list[str]] = [[] for _ in cells]
    for group in (group for group in groups.values() if len(group) > 1):
        for describe in _DIFFERENCES:
            is_clear = len({tuple(found[number]) for number in group}) == len(group)
            if not is_clear and len({describe(cells[number]) for number in group}) > 1:
                for number in group:
                    found[number] += filter(None, [describe(cells[number])])
    return [", ".join(parts) for parts in found]


def titles(report: Report) -> dict[CellResult, str]:
    """Returns each cell's id, with more words where results that were merged share one."""
    found = {}
    for cell, words in zip(report.cells, variants(report.cells, lambda cell: cell.id), strict=True):
        found[cell] = f"{cell.id} ({words})" if words else cell.id
    return found


def is_of_interest(cell: CellResult, report: Report) -> bool:
    """Returns whether to show the cell's failure. Of a search's many, only the last before the floor explains it."""
    if cell.verdict in (Verdict.PASS, Verdict.SKIPPED) or cell.since_base is SinceBase.KNOWN:
        return False
    if cell.since_base and cell.cause == Cause.UNPROVED and not cell.unproved:
        return False  # its uses are all known
    if cell.place in [Place(one.use.file, one.use.line) for one in cell.added]:
        return False  # the change's own lines say it
    if cell.role is Role.CONTROL:
        return False  # what it settled stands with the cell that it was for
    if cell.role is not Role.SEARCH or cell.framework not in report.frameworks:
        return True
    search = next((one for one in report.frameworks[cell.framework].searches if one.covers(cell)), None)
    if not search:
        return True
    if search.highest and cell.version and cell.version > search.highest:
        return cell.version == min(tried.version for tried in search.releases if tried.version > search.highest)
    built = [tried.version for tried in search.releases if tried.outcome in (Outcome.FAILED, Outcome.INCONCLUSIVE)]
    if search.floor:
        built = [release for release in built if release < search.floor]
    return not built or cell.version == max(built)


def problem(cell: CellResult) -> str:
    text = "missing" if cell.cause == Cause.UNPROVED else str(cell.cause)
    if cell.subject:
        text += f": {cell.subject}"
    if cell.history:
        text += f" ({cell.history})"
    return text


def other_causes(cell: CellResult) -> list[str]:
    """Returns a line for each."""
    found = []
    for one in cell.other_causes[:_MOST_CAUSES]:
        line = one.error[:200]
        if one.history:
            line += f" ({one.history})"
        line += f", in {some(one.names, 1)}"
        if cell.regressions and not one.is_regression:
            line += " (which is not shown to be the release's doing)"
        found.append(line)
    if len(cell.other_causes) > _MOST_CAUSES:
        found.append(f"{len(cell.other_causes) - _MOST_CAUSES} more causes, which --json lists")
    return found


def facts(cell: CellResult) -> list[str]:
    found = []
    if cell.since_base:
        found.append(_SINCE_BASE[cell.since_base])
    if cell.is_partial:
        found.append("only what had failed")
    if cell.archs_built and cell.archs_built != (cell.arch,):
        found.append(f"built {', '.join(cell.archs_built)}")
    if built_nothing(cell):
        found.append("no GPU code built")
    if cell.wheel_reused:
        found.append("wheel reused")
    if cell.lowest:
        found.append("lowest dependencies")
    if cell.rehearsed:
        found.append("on headers, not installed")
    if cell.sccache and cell.sccache.hits + cell.sccache.misses:
        found.append(f"sccache {cell.sccache.hits}/{cell.sccache.hits + cell.sccache.misses}")
    return found


def notes(cell: CellResult) -> list[str]:
    found = []
    if cell.verdict is Verdict.SKIPPED:
        found.append(f"skipped: {cell.error}")
    if cell.wheel:
        found.append(f"given, not built: {cell.wheel.name} ({cell.wheel.digest[:19]})")
    if cell.built_with and cell.version:
        found.append(f"built with {cell.framework} {cell.built_with}")
    found += cell.notes
    if cell.lean and cell.verdict is not Verdict.PASS:
        found.append("lean: NVIDIA libraries that only the framework needs were stubs, and none was called")
    modules: dict[str, list[str]] = {}
    for one in cell.failed_imports:
        modules.setdefault(one.error, []).append(one.module)
    found += [f"not imported: {some(names, 3)}: {error[:200]}" for error, names in modules.items()]
    for check in cell.checks:
        if check.verdict is Verdict.SKIPPED and cell.arch != "cpu":
            found.append(f"check skipped ({check.reason}): {' '.join(check.run)}")
        if check.passed is not None and not cell.is_partial:
            found.append(f"tests: {check.passed} passed, {check.failed} failed, {check.skipped} skipped")
    if cell.regressions:
        found.append(f"failing here and passing on another release: {some(cell.regressions, 10)}")
    return found
