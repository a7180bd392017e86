"""How a stage says that it failed."""

from pathlib import Path

from compat.judge.logs import Context, diagnose
from compat.results.model import Blame, Diagnosis
from compat.system import cache
from compat.system.errors import Unavailable
from compat.system.logs import read_log
from compat.system.redact import redact


class Failed(Exception):
    def __init__(self, diagnosis: Diagnosis) -> None:
        super().__init__(diagnosis.error)
        self.diagnosis = diagnosis


def from_log(log: Path, start: int, context: Context | None = None) -> Diagnosis:
    with log.open("rb") as stream:
        stream.seek(start)
        return diagnose(read_log(stream, "utf_8"), context)


STOPS = (Failed, Unavailable, OSError)
"""All that can end a cell."""


def of(error: Failed | Unavailable | OSError) -> Diagnosis:
    if isinstance(error, Failed):
        return error.diagnosis
    known = error if isinstance(error, Unavailable) else cache.from_os_error(error)
    return Diagnosis(Blame.MACHINE, known.cause, known.subject, redact(str(known)), known.remedy)


def of_machine(diagnosis: Diagnosis, cause: str, remedy: str) -> Diagnosis:
    """Returns a failure as one that the project had no part in, whatever its log looks like."""
    if diagnosis.blame is Blame.MACHINE:
        cause, remedy = diagnosis.cause, diagnosis.remedy
    return Diagnosis(Blame.MACHINE, cause, diagnosis.subject, diagnosis.error, remedy, excerpt=diagnosis.excerpt)
