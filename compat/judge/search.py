"""What a failure becomes beside a pass or a second look, and what a search may conclude without a full cell."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from compat.judge.failures import compiler_message
from compat.results.model import Blame, Cause, CellResult, Diagnosis, Verdict


def beside_a_pass(failed: CellResult, passed: CellResult, names: Sequence[str] = ()) -> CellResult:
    """Returns a failure as it stands once the same source, or these tests and modules, passed on another release."""
    if failed.python != passed.python:
        remedy = f"This ran on Python {failed.python} and the pass on {passed.python}. Search again with --python."
        return replace(failed, verdict=Verdict.INCONCLUSIVE, blame=Blame.MACHINE, remedy=remedy)
    if not names:
        names = [name for check in failed.checks for name in check.failed_tests]
    remedy = f"Change the bound (`compat find {failed.framework}`), or guard this use."
    blamed = replace(failed, verdict=Verdict.FAIL, blame=Blame.RELEASE, remedy=remedy, regressions=tuple(names))
    how = "passes" if passed.verdict is Verdict.PASS and not passed.is_partial else "gets past this"
    return blamed.noting(f"the same source {how} on {failed.framework} {passed.version}")


def by_chance(failed: CellResult) -> CellResult:
    """Returns a failure as it stands once the same cell has not repeated it."""
    remedy = "It failed, and then did not, with nothing changed. Mend what depends on chance, and run it again."
    return replace(failed, verdict=Verdict.INCONCLUSIVE, blame=Blame.MACHINE, cause=Cause.FLAKY, remedy=remedy)


def is_the_projects(failed: CellResult) -> bool:
    """Returns whether no release would mend this failure, as far as one cell can tell."""
    return failed.blame is Blame.PROJECT


def rules_out(rehearsed: CellResult, *, awaits_control: bool) -> bool:
    """Returns whether a rehearsal shows that its release fails."""
    return rehearsed.blame is Blame.RELEASE and not awaits_control


def screen_rules_out(found: Diagnosis, built: Iterable[CellResult]) -> bool:
    """Returns whether an error on a release's headers shows that the release fails.

    Flags that were made for another release may only have broken this one's own headers.
    """
    message = compiler_message(found)
    if not message or found.blame is Blame.MACHINE or found.cause == Cause.CXX_STANDARD:
        return False
    if any(message in (cell.error or "") for cell in built):
        return True
    return found.place is not None and found.error.startswith(found.place.file)
