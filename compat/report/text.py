"""The report for a terminal or a CI log."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

from compat.report import floors, words
from compat.results.key import Lane
from compat.results.model import Cause, CellResult, FloorChoice, Outcome, Report, Role, Search, SinceBase

_BOLD = "1"
_COLOURS = {
    **dict.fromkeys(("pass", "holds", "passed"), "32"),
    **dict.fromkeys(("fail", "stale", "broken", "ceiling", "failed", "screened"), "31"),
    **dict.fromkeys(("inconclusive", "untested", "undeclared", "conditional", "unknown"), "33"),
}


def table(header: Sequence[str], rows: Sequence[Sequence[object]], *, colour: bool = False) -> str:
    """Returns lines that are never wrapped or cut, so that an id or a path can be copied and searched for."""
    lines = [list(header), *(list(map(_item, row)) for row in rows)]
    widths = [max(len(line[column]) for line in lines) for column in range(len(header))]
    shown = ""
    for number, line in enumerate(lines):
        items = []
        for text, width in zip(line, widths, strict=True):
            padding = " " * (width - len(text))
            code = _COLOURS.get(text) if number else _BOLD
            if colour and code:
                text = f"\x1b[{code}m{text}\x1b[0m"
            items.append(text + padding)
        shown += "  ".join(items).rstrip() + "\n"
    return shown


def _item(value: object) -> str:
    return "-" if value is None else words.printable(value)


def floor_tables(tables: Mapping[str, Sequence[FloorChoice]], *, colour: bool = False) -> str:
    shown = [
        table(floors.header(name, rows), list(map(floors.items, rows)), colour=colour)
        for name, rows in tables.items()
        if rows
    ]
    legend = floors.legend([row for rows in tables.values() for row in rows])
    return "\n".join(shown) + "".join(f"{line}\n" for line in legend) if shown else ""


def render(report: Report, *, colour: bool = False) -> str:
    titles, frameworks = words.titles(report), report.frameworks.items()
    failing, noted = [], []
    for cell in report.cells:
        if words.is_of_interest(cell, report):
            failing.append(cell)
        elif cell.role is not Role.CONTROL:
            noted.append(cell)
    cells = [
        (titles[c], c.version, c.python, c.verdict, f"{c.seconds:.0f} s", ", ".join(words.facts(c)))
        for c in report.cells
    ]
    drift = [
        (name, f.declared, f.verified, words.standing(name, report), words.declared_at(f)) for name, f in frameworks
    ]
    answer = [
        words.headline(report),
        *(
            line
            for name, f in frameworks
            for line in (
                words.advice(name, report),
                *words.install_problems(name, report),
                *words.gaps(name, f, {cell.place for cell in failing if cell.cause == Cause.UNPROVED}),
                words.cap(name, f),
                *words.change(name, f),
            )
        ),
        *words.limits(report),
    ]
    overview = "No cell was selected.\n"
    if cells:
        overview = table(("cell", "release", "python", "verdict", "time", ""), cells, colour=colour)
    parts = [
        "".join(f"{words.printable(line)}\n" for line in answer if line),
        table(("framework", "declared", "verified", "drift", "declared at"), drift, colour=colour),
        overview,
        "".join(line for cell in noted for line in _notes(cell, titles[cell])),
        *("".join(_failure(cell, titles[cell])) for cell in failing),
        *(_search(name, search, colour, len(f.searches) > 1) for name, f in frameworks for search in f.searches),
        floor_tables({name: f.floors for name, f in frameworks}, colour=colour),
    ]
    return "\n".join(filter(None, parts))


def _notes(cell: CellResult, title: str) -> Iterator[str]:
    if notes := words.notes(cell):
        yield f"{title}:\n"
        yield from (f"  {words.printable(note)}\n" for note in notes)


def _failure(cell: CellResult, title: str) -> Iterator[str]:
    whose = "new in this change" if cell.since_base is SinceBase.NEW else f"blame: {cell.blame}"
    yield f"{title}: {cell.verdict}, {whose}\n"
    fields = [
        ("cause", words.problem(cell)),
        ("at", cell.place),
        ("error", None if cell.cause == Cause.UNPROVED else cell.error),
        *(("also", line) for line in words.other_causes(cell)),
        *(("note", note) for note in words.notes(cell)),
        ("remedy", cell.remedy),
        ("log", cell.log),
        ("rerun", cell.rerun),
        ("debug", cell.reproduce),
    ]
    for label, value in fields:
        if value:
            yield f"  {label + ':':8}{' '.join(words.printable(value).splitlines())}\n"


def _search(name: str, search: Search, colour: bool, one_of_many: bool) -> str:
    rows = []
    for (outcome, evidence), run in groupby(search.releases, lambda tried: (tried.outcome, tried.evidence)):
        versions = [str(tried.version) for tried in run]
        span = ", ".join(versions)
        if outcome in (Outcome.NOT_TRIED, Outcome.UNINSTALLABLE) and len(versions) > 2:
            span = f"{versions[0]} to {versions[-1]}"
        rows.append((span, outcome, (evidence or "").rpartition("error: ")[2][:140]))
    if not search.floor:
        answer = f"No release of {name} passed."
    elif search.settled:
        answer = f"The lowest {name} that passes is {search.floor}."
    else:
        answer = f"{name} {search.floor} passes; could not tell about the release before it."
    if search.floor and search.highest:
        answer += f" The highest that passes is {search.highest}."
    if one_of_many and search.lanes:
        answer += f" That is for {', '.join(map(_lane, search.lanes))}."
    return f"{table((name, 'outcome', ''), rows, colour=colour)}{answer}\n"


def _lane(lane: Lane) -> str:
    python = lane.python and f"Python {lane.python}"
    return " ".join(filter(None, [lane.platform, lane.arch, python, lane.toolkit, lane.wheel]))
