"""Annotations and the step summary for GitHub Actions."""

import posixpath
from collections.abc import Iterable

from compat.report import pages, words
from compat.report.marks import Level, Mark
from compat.results.model import Report
from compat.system.redact import mask_own

SUMMARY_LIMIT = 2**20
_SHOWN_ANNOTATIONS = 10


def _escaped(text: str, also: str = "") -> str:
    text = words.printable(text)
    for character in f"%\r\n{also}":  # the percent sign first, since the others' escapes have one
        text = text.replace(character, f"%{ord(character):02X}")
    return text


def commands(marks: Iterable[Mark], folder: str) -> list[str]:
    """Returns workflow commands. `folder` is the matrix's, relative to the repository."""

    def command(mark: Mark) -> str:
        place = ""
        if mark.place:
            file = posixpath.normpath(posixpath.join(folder, mark.place.file))
            place = f"file={_escaped(file, ':,')},line={mark.place.line},"
        if mark.column:
            place += f"col={mark.column},"
        return f"::{mark.level} {place}title={_escaped(mark.title, ':,')}::{_escaped(mark.message[:1000])}"

    # GitHub shows only a few, so a name that is owed gets one, and errors come first.
    chosen: dict[object, Mark] = {}
    for mark in marks:
        if mark.level is not Level.KNOWN:
            chosen.setdefault((mark.level, mark.use.name) if mark.use and not mark.is_added else mark, mark)
    errors_first = sorted(chosen.values(), key=lambda mark: mark.level is not Level.ERROR)
    return list(dict.fromkeys(mask_own(command(mark)) for mark in errors_first))[:_SHOWN_ANNOTATIONS]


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
