"""What a report or a scan says about single lines. Annotations, SARIF and GitLab's report are all made of these."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from compat.report import changes, words
from compat.results.model import Added, Blame, DeadGuard, Finding, Place, Report, Verdict, Word
from compat.results.scan import Scan


class Level(Word):
    ERROR = "error"
    WARNING = "warning"
    KNOWN = "known"


@dataclass(frozen=True)
class Mark:
    level: Level
    title: str
    message: str
    place: Place | None = None
    column: int | None = None
    use: Finding | None = None
    is_added: bool = False


def of_scan(name: str, found: Scan) -> Iterator[Mark]:
    yield from _of_added(name, found.added, Level.ERROR)
    counted = set(found.counted)
    for use in found.findings:
        if use not in counted:
            yield _of_use(name, use, Level.WARNING)
        elif not found.base:
            yield _of_use(name, use, Level.ERROR)
    yield from (_of_use(name, use, Level.KNOWN) for use in found.known)
    yield from _of_guards(name, found.failing_guards)


def _of_use(name: str, use: Finding, level: Level) -> Mark:
    title = f"{name}: needs {use.since}" if use.since else f"{name}: removed in {use.removed}"
    return Mark(level, title, words.dated(use), Place(use.file, use.line), use.column, use)


def _of_guards(name: str, guards: Sequence[DeadGuard]) -> Iterator[Mark]:
    for guard in guards:
        message = f"{guard.code} has one value on every {name} from the floor up. `compat fix --guards` removes it."
        yield Mark(Level.ERROR, f"{name}: dead guard", message, Place(guard.file, guard.line), guard.column)


def _of_added(name: str, added: Sequence[Added], level: Level) -> Iterator[Mark]:
    for one in added:
        mark = replace(_of_use(name, one.use, level), message=changes.message(name, one), is_added=True)
        yield replace(mark, place=one.admitted_by, column=None) if one.admitted_by else mark


def of_report(report: Report) -> Iterator[Mark]:
    drift_level = Level.WARNING if report.on_drift == "warn" else Level.ERROR
    for name, framework in report.frameworks.items():
        yield from _of_added(name, framework.added, drift_level)
        yield from _of_guards(name, framework.failing_guards)
        # A change is not told about a line that it never touched.
        declared = [Place(one.file, one.line) for one in framework.declarations if not framework.base]
        place = next(iter(declared), None)
        advice = words.advice(name, report)
        if advice and words.counts(name, report):
            yield Mark(drift_level, f"{name}: {framework.drift}", advice, place)
        for problem in words.install_problems(name, report):
            yield Mark(drift_level, f"{name}: a plain install fails", problem, place)
        for gap in words.gaps(name, framework):
            yield Mark(Level.WARNING, f"{name}: not covered", gap)
    yield from (Mark(Level.WARNING, "could not tell", caveat) for caveat in report.caveats)
    for cell in filter(words.built_nothing, report.cells):
        yield Mark(Level.WARNING, f"{cell.framework}: not proved", f"{cell.id} built no GPU code.")
    for cell in filter(lambda cell: words.is_of_interest(cell, report), report.cells):
        level = Level.ERROR if cell.verdict is Verdict.FAIL else Level.WARNING
        if cell.blame is Blame.RELEASE:
            level = drift_level
        title = f"{cell.framework} {cell.version or ''}: {words.problem(cell)}"[:200]
        yield Mark(
            level, title, "\n".join(filter(None, [cell.error, *words.other_causes(cell), cell.remedy])), cell.place
        )
