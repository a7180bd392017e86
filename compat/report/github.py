"""Annotations and the step summary for GitHub Actions."""

import posixpath
from collections.abc import Iterable, Iterator

from compat.report import pages, words
from compat.results.model import Blame, DeclaredAt, Finding, Place, Report, Verdict
from compat.system.redact import mask_own

SUMMARY_LIMIT = 2**20
_SHOWN_ANNOTATIONS = 10
Annotation = tuple[str, Place | DeclaredAt | Finding | None, str, str]
"""A level, a place, a title and a message."""


def _escaped(text: str, also: str = "") -> str:
    text = words.printable(text)
    for character in f"%\r\n{also}":  # the percent sign first, since the others' escapes have one
        text = text.replace(character, f"%{ord(character):02X}")
    return text


def commands(annotated: Iterable[Annotation], folder: str) -> list[str]:
    """Returns workflow commands. `folder` is the matrix's, relative to the repository."""

    def command(level: str, at: Place | DeclaredAt | Finding | None, title: str, message: str) -> str:
        place = ""
        if at:
            file = posixpath.normpath(posixpath.join(folder, at.file))
            place = f"file={_escaped(file, ':,')},line={at.line},"
        if isinstance(at, Finding):
            place += f"col={at.column},"
        return f"::{level} {place}title={_escaped(title, ':,')}::{_escaped(message[:1000])}"

    lines = dict.fromkeys(command(*one) for one in annotated)
    errors_first = sorted(lines, key=lambda line: not line.startswith("::error"))
    return list(map(mask_own, errors_first[:_SHOWN_ANNOTATIONS]))


def annotations(report: Report) -> Iterator[Annotation]:
    drift_level = "warning" if report.on_drift == "warn" else "error"
    for name, framework in report.frameworks.items():
        if words.counts(name, report):
            first = next(iter(framework.declarations), None)
            yield drift_level, first, f"{name}: {framework.drift}", words.advice(name, framework) or ""
        for problem in words.install_problems(name, report):
            yield drift_level, next(iter(framework.declarations), None), f"{name}: a plain install fails", problem
        for gap in words.gaps(name, framework):
            yield "warning", None, f"{name}: not covered", gap
    yield from (("warning", None, "could not tell", caveat) for caveat in report.caveats)
    for cell in filter(words.built_nothing, report.cells):
        yield "warning", None, f"{cell.framework}: not proved", f"{cell.id} built no GPU code."
    for cell in filter(lambda cell: words.is_of_interest(cell, report), report.cells):
        level = "error" if cell.verdict is Verdict.FAIL else "warning"
        if cell.blame is Blame.RELEASE:
            level = drift_level
        title = f"{cell.framework} {cell.version or ''}: {words.problem(cell)}"[:200]
        yield level, cell.place, title, "\n".join(filter(None, [cell.error, cell.remedy]))


def summary(report: Report, room: int = SUMMARY_LIMIT) -> str:
    """Returns Markdown that fits, since GitHub drops a longer summary. Excerpts go first, and then the end."""
    for excerpts in (True, False):
        text = pages.render(report, "report.md", excerpts=excerpts)
        if len(text.encode()) <= room:
            return text
    note = "\n\nCut to fit. The whole report is in this run's artifacts.\n"
    if room <= len(note):
        return ""
    whole_lines = text.encode()[: room - len(note)].rpartition(b"\n")[0]
    return whole_lines.decode() + note
