"""What every format says in the same words."""

import re
from collections.abc import Callable, Sequence

from packaging.version import Version

from compat.judge import drift
from compat.results.model import CellResult, Drift, Exit, Finding, FrameworkResult, Outcome, Report, Role, Verdict
from compat.system import cache

MARKS = {Verdict.PASS: "\u2713", Verdict.FAIL: "\u2717", Verdict.INCONCLUSIVE: "?", Verdict.SKIPPED: "\u2013"}
_CONTROL_CHARACTERS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_DIFFERENCES: tuple[Callable[[CellResult], str | None], ...] = (
    lambda cell: cell.wheel.name if cell.wheel else None,
    lambda cell: cell.python and f"Python {cell.python}",
    lambda cell: cell.toolkit or cell.asked_toolkit,
    lambda cell: cell.settings and f"settings {cell.settings}",
    lambda cell: f"{cell.role} {cell.version or ''}".strip(),
    lambda cell: cell.cause,
)


def printable(text: object) -> str:
    return _CONTROL_CHARACTERS.sub("\ufffd", str(text))


def headline(report: Report) -> str:
    code = drift.exit_code(report)
    drifting = [
        f"{name} is {f.drift}" for name, f in report.frameworks.items() if f.drift not in (Drift.HOLDS, Drift.UNKNOWN)
    ]
    if drifting:
        return f"Drift: {', '.join(drifting)}" + (" (a warning only)" if code is Exit.OK else "")
    if code is Exit.OK:
        if not all(f.drift is Drift.HOLDS for f in report.frameworks.values()):
            return "Nothing failed"
        if count := sum(len(f.unproved) for f in report.frameworks.values()):
            return f"The floors pass, with {count} use{'s' if count > 1 else ''} unproved"
        if any(map(built_nothing, report.cells)):
            return "The floors pass, but a GPU cell built no GPU code"
        return (
            "The tested floors hold"
            if any(f.untested_floors for f in report.frameworks.values())
            else "The floors hold"
        )
    return "A cell failed" if code is Exit.FAILED else "Could not tell"


def limits(report: Report) -> list[str]:
    return [*report.caveats, *(f"Not tested: {wheel}." for wheel in report.untested_wheels)]


def built_nothing(cell: CellResult) -> bool:
    return cell.verdict is Verdict.PASS and cell.arch != "cpu" and not (cell.archs_built or cell.ran_on_gpu)


def limit_of_pass(cell: CellResult) -> str:
    """Returns what stands after a GPU cell's `pass` if it did not run on a GPU."""
    if built_nothing(cell):
        return " (no GPU code built)"
    return " (compiled, not run)" if cell.verdict is Verdict.PASS and cell.archs_built and not cell.ran_on_gpu else ""


def declared_at(framework: FrameworkResult) -> str:
    first = next(iter(framework.declarations), None)
    return f"{first.file}:{first.line}" if first else ""


def advice(name: str, framework: FrameworkResult) -> str | None:
    search, declared = framework.search, framework.declared
    if framework.drift is Drift.STALE and any(place.file.endswith(".whl") for place in framework.declarations):
        then = (
            f"{framework.verified} passes" if framework.floor_shown else "`compat find --wheel` finds those that pass"
        )
        return f"The wheel's bound on {name} admits a release that fails. {then}."
    if framework.drift is Drift.STALE:
        then = (
            f"{framework.verified} passes; `compat fix` declares it"
            if framework.floor_shown
            else f"`compat find {name}` finds the floor"
        )
        return f"The bound on {name} admits a release that fails. {then}."
    if search and search.floor and declared and search.floor < Version(declared):
        return f"{name} {search.floor} passes too, so the declared {declared} is higher than it need be."
    computed = any(place.computed for place in framework.declarations)
    return {
        Drift.UNTESTED: f"{name} {framework.verified} passes, but the declared floor, {declared}, "
        + ("cannot be installed. `compat fix` declares it." if framework.floor_shown else "was not tested."),
        Drift.UNDECLARED: f"{name} {framework.verified} passes, but no floor is declared"
        + (" (the bound is computed from the installed release)." if computed else "."),
        Drift.CEILING: f"A later {name} that the bound admits fails. Mend the use, or cap the bound.",
        Drift.BROKEN: f"No release of {name} passes, so the bound is not what is wrong.",
    }.get(framework.drift)


def gaps(name: str, framework: FrameworkResult) -> list[str]:
    """Returns what the framework's drift leaves unproved, a sentence each."""
    found = [
        f"Not tested: {name} {one.floor}, the floor for {one.applies_to} ({one.file}:{one.line})."
        for one in framework.untested_floors
    ]
    uses: dict[str, list[Finding]] = {}
    for use in sorted(framework.unproved, key=lambda use: use.since or Version("0"), reverse=True):
        uses.setdefault(use.name, []).append(use)
    for first, *others in uses.values():
        more = f", and {len(others)} more" if others else ""
        found.append(f"Unproved: {dated(first)} is used at {first.file}:{first.line}{more}, and the floor lacks it.")
    if framework.at_least and framework.verified and framework.verified < framework.at_least:
        found.append(
            f"`compat scan` wants {name} {framework.at_least}, for uses that no cell needed on {framework.verified}: "
            "in a module that was not imported, a file that was not built, or a name that exists at run time."
        )
    return found


def dated(use: Finding) -> str:
    dates = {"exists since": use.since, "removed in": use.removed}
    history = ", ".join(f"{what} {release}" for what, release in dates.items() if release)
    return f"{use.name} ({history})" if history else use.name


def some(names: Sequence[str], most: int = 5) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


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
    more = variants(report.cells, lambda cell: cell.id)
    return {cell: f"{cell.id} ({words})" if words else cell.id for cell, words in zip(report.cells, more, strict=True)}


def is_of_interest(cell: CellResult, report: Report) -> bool:
    """Returns whether to show the cell's failure. Of a search's many, only the last before the floor explains it."""
    if cell.verdict in (Verdict.PASS, Verdict.SKIPPED) or cell.role is not Role.SEARCH:
        return cell.verdict in (Verdict.FAIL, Verdict.INCONCLUSIVE)
    framework = report.frameworks.get(cell.framework)
    search = next((one for one in framework.searches if one.covers(cell)), None) if framework else None
    if search and search.highest and cell.version and cell.version > search.highest:
        return cell.version == min(tried.version for tried in search.releases if tried.version > search.highest)
    built = (
        [t.version for t in search.releases if t.outcome in (Outcome.FAILED, Outcome.INCONCLUSIVE)] if search else []
    )
    return cell.version == max(
        (v for v in built if not (search and search.floor) or v < search.floor), default=cell.version
    )


def problem(cell: CellResult) -> str:
    subject = f": {cell.subject}" if cell.subject else ""
    return f"{cell.cause}{subject}" + (f" ({cell.history})" if cell.history else "")


def facts(cell: CellResult) -> list[str]:
    found = [f"built {', '.join(cell.archs_built)}"] if cell.archs_built else []
    if built_nothing(cell):
        found.append("no GPU code built")
    if cell.wheel_reused:
        found.append("wheel reused")
    if cell.rehearsed:
        found.append("on headers, not installed")
    if cell.sccache and cell.sccache.hits + cell.sccache.misses:
        found.append(f"sccache {cell.sccache.hits}/{cell.sccache.hits + cell.sccache.misses}")
    return found + ([f"peak {cache.show_size(cell.peak_memory)}"] if cell.peak_memory else [])


def notes(cell: CellResult) -> list[str]:
    found = [f"skipped: {cell.error}"] if cell.verdict is Verdict.SKIPPED else []
    if cell.wheel:
        found.append(f"given, not built: {cell.wheel.name} ({cell.wheel.digest[:19]})")
    if cell.built_with and cell.version:
        found.append(f"built with {cell.framework} {cell.built_with}")
    found += cell.notes
    if cell.lean:
        found.append("lean: NVIDIA libraries that only the framework needs were stubs, and none was called")
    modules: dict[str, list[str]] = {}
    for one in cell.failed_imports:
        modules.setdefault(one.error, []).append(one.module)
    found += [f"not imported: {some(names, 3)}: {error[:200]}" for error, names in modules.items()]
    for check in cell.checks:
        if check.verdict is Verdict.SKIPPED:
            found.append(f"check skipped ({check.reason}): {' '.join(check.run)}")
        if check.passed is not None:
            found.append(f"tests: {check.passed} passed, {check.failed} failed, {check.skipped} skipped")
    if cell.regressions:
        found.append(f"failing here and passing on another release: {some(cell.regressions, 10)}")
    return found + ([f"newer than the release: {some(cell.lifted, 8)}"] if cell.lifted else [])
