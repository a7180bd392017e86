"""The Markdown, HTML and JUnit reports, from the templates beside this file."""

import re
from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from compat.project import tree
from compat.report import floors, support, words
from compat.results.model import WORST_FIRST, CellResult, Outcome, Report, Role, Verdict
from compat.system.errors import UsageError
from compat.system.redact import mask_own


@dataclass(frozen=True)
class Grid:
    columns: list[str]
    rows: dict[str, dict[str, CellResult]]


@dataclass(frozen=True)
class Stop:
    """One release on a strip."""

    version: Version
    state: str
    labels: list[str]
    admitted: bool


def grid(report: Report, name: str) -> Grid:
    cells = report.cells_of(name)
    lanes = {cell.lane for cell in cells if cell.role is not Role.CONTROL}
    platforms = len({lane.platform for lane in lanes}) > 1
    pythons = len({lane.python for lane in lanes}) > 1
    toolkits = len({lane.toolkit for lane in lanes if lane.arch != "cpu"}) > 1

    def row(cell: CellResult) -> str:
        role = "" if cell.is_proof else f" ({cell.role})"
        if cell.is_partial:
            role = f" ({cell.role}, only what had failed)"
        return f"{cell.version or 'floor'}{role}".replace("floor (", "(")

    def lane(cell: CellResult) -> str:
        axes = []
        python = cell.asked_python or cell.python
        if platforms:
            axes.append(cell.platform)
        if pythons and python:
            axes.append(f"Python {python}")
        if toolkits and cell.asked_toolkit:
            axes.append(f"toolkit {cell.asked_toolkit}")
        text = cell.arch
        if axes:
            text += f" ({', '.join(axes)})"
        if cell.gpu_job:
            text += " on a GPU"
        return text

    more = words.variants(cells, lambda cell: (row(cell), lane(cell)))
    columns = {cell: ", ".join(filter(None, [lane(cell), extra])) for cell, extra in zip(cells, more, strict=True)}
    rows: dict[str, dict[str, CellResult]] = {}
    for cell in sorted(cells, key=lambda cell: (cell.version is None, cell.version or Version("0"))):
        rows.setdefault(row(cell), {})[columns[cell]] = cell
    return Grid(list(dict.fromkeys(columns.values())), rows)


def strip(report: Report, name: str) -> list[Stop]:
    framework = report.frameworks[name]
    verdicts: dict[Version, set[Verdict]] = {}
    for cell in report.cells_of(name):
        if cell.version and cell.verdict is not Verdict.SKIPPED and not cell.is_partial:
            verdicts.setdefault(cell.version, set()).add(cell.verdict)
    searched = {tried.version: str(tried.outcome) for one in framework.searches[::-1] for tried in one.releases}
    searched |= {v: str(Outcome.UNINSTALLABLE) for cell in report.cells_of(name) for v in cell.uninstallable}
    declared = Version(framework.declared) if framework.declared else None
    releases = sorted({*framework.releases, *verdicts, *filter(None, [declared])})
    declared = min((cell.floor for cell in report.cells_of(name) if cell.floor), default=declared)
    marked = [index for index, release in enumerate(releases) if release in verdicts or release == declared]
    stops = []
    for release in releases[max(min(marked, default=0) - 2, 0) :]:
        state = next(
            (str(v) for v in WORST_FIRST if v in verdicts.get(release, ())), searched.get(release, "not-tried")
        )
        labels = [label for label, at in (("declared", declared), ("verified", framework.verified)) if at == release]
        stops.append(Stop(release, state, labels, not declared or release >= declared))
    return stops


def _shown(value: object) -> object:
    if value is None:
        return ""
    # Not its subclasses: one marks text that is escaped already.
    return words.printable(value) if type(value) is str else value


def _markdown_text(value: object) -> str:
    text = " ".join(words.printable(_shown(value)).split())
    return re.sub(r"([\\`*\[\]|~@#$]|(?<!\w)_|_(?!\w))", r"\\\1", text).replace("&", "&amp;").replace("<", "&lt;")


def _rst_text(value: object) -> str:
    text = " ".join(words.printable(value).split())
    return re.sub(r"([\\`*|]|_(?!\w))", r"\\\1", text)


def fenced(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{words.printable(text)}\n{fence}"


def render(report: Report, template: str, **options: object) -> str:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=not template.endswith((".md", ".rst")),
        finalize=_shown,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(md=_markdown_text, rst=_rst_text, fenced=fenced)
    # The page has room for every failure of a search; a summary does not.
    is_page = template.endswith(".html")
    failures = [c for c in report.cells if words.is_of_interest(c, report) or (is_page and c.verdict is Verdict.FAIL)]
    given = {"report": report, "words": words, "floors": floors, "grid": grid, "strip": strip, "failures": failures}
    titles = words.titles(report)
    given |= {
        "titles": titles,
        "anchors": {cell: re.sub(r"[ (),]+", "-", titles[cell]).rstrip("-") for cell in failures},
    }
    return mask_own(environment.get_template(template).render({**given, **options}))


def with_support_table(document: str, report: Report, name: str) -> str:
    is_rst = name.lower().endswith(".rst")
    first, last = tree.RST_MARKERS if is_rst else tree.MARKDOWN_MARKERS
    if not (found := tree.table_in(document, (first, last))):
        raise UsageError(f"{name}: add the lines `{first}` and `{last}` where the table should stand")
    table = render(report, "support.rst" if is_rst else "support.md", table=support.table(report))
    table = f"\n\n{table}\n" if is_rst else f"\n{table}\n"
    if "\r\n" in document:
        table = table.replace("\n", "\r\n")
    return document[: found.start("table")] + table + document[found.end("table") :]
