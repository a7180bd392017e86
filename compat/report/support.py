"""The table that `report --update` writes into a page, for a project's users: a row for each thing that was tested."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from packaging.version import Version

from compat.judge import drift
from compat.report import words
from compat.results.model import CellResult, Report, Role, Verdict

_HEADER = ("Package", "Platform", "Device", "Python", "Works with", "Does not work with")


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


def table(report: Report) -> Table:
    rows = list(dict.fromkeys(row for name in report.frameworks for row in _rows(name, report)))
    kept = len(_HEADER) if any(row[-1] for row in rows) else len(_HEADER) - 1
    return Table(_HEADER[:kept], [row[:kept] for row in rows])


def _rows(name: str, report: Report) -> Iterator[tuple[str, ...]]:
    declared = report.frameworks[name].declared
    groups: dict[tuple[str, str, str], list[CellResult]] = {}
    for cell in report.cells_of(name):
        is_for_users = cell.admitted and cell.role not in (Role.CONTROL, Role.INSTALLED)
        if is_for_users and cell.version and cell.verdict in (Verdict.PASS, Verdict.FAIL):
            groups.setdefault((cell.platform, _device(cell), cell.asked_python or ""), []).append(cell)
    for (platform, device, _), cells in sorted(groups.items()):
        failing = {cell.version for cell in cells if cell.verdict is Verdict.FAIL or drift.is_conditional(cell)}
        passing = [cell for cell in cells if cell.version not in failing]
        pythons = sorted({cell.python for cell in passing or cells if cell.python}, key=Version)
        works = _listed({cell.version for cell in passing})
        if passing and not any(cell.ran_on_gpu for cell in passing):
            works += words.limit_of_pass(passing[0])
        yield f"{name}>={declared}" if declared else name, platform, device, ", ".join(pythons), works, _listed(failing)


def _device(cell: CellResult) -> str:
    if cell.arch == "cpu":
        return "CPU"
    return f"{cell.arch}, toolkit {cell.asked_toolkit}" if cell.asked_toolkit else cell.arch


def _listed(releases: set[Version | None]) -> str:
    return ", ".join(map(str, sorted(filter(None, releases))))
