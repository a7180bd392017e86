"""How a stage says that it cannot go on."""

from pathlib import Path

from compat.judge.attempt import Failure, Obstacle
from compat.system import cache
from compat.system.errors import Unavailable
from compat.system.logs import read_log
from compat.system.redact import mask


class Failed(Exception):
    def __init__(self, failure: Failure) -> None:
        self.failure = failure


STOPS = (Failed, Unavailable, OSError)
"""All that can end an attempt."""


def of(error: Failed | Unavailable | OSError) -> Failure:
    if isinstance(error, Failed):
        return error.failure
    if isinstance(error, OSError):
        error = cache.from_os_error(error)
    return Obstacle(error.cause, mask(str(error)), error.remedy, error.subject)


def lines_of(log: Path, start: int) -> tuple[str, ...]:
    """Returns the lines of a log from the offset `start` on."""
    with log.open("rb") as stream:
        stream.seek(start)
        return tuple(read_log(stream, "utf_8"))
