"""The user's files and folders that a piece of work has looked at, so that its result can be kept until one changes."""

import contextlib
import os
import stat
from collections.abc import Iterator, Mapping
from pathlib import Path

from compat.system import cache

Stamps = dict[str, str]
"""By path."""
_RECORDS: list[Stamps] = []


def stamp(path: str) -> str:
    """Returns what changes with a file's content or a folder's names, and "" if there is neither."""
    try:
        facts = os.stat(path)
        if stat.S_ISDIR(facts.st_mode):  # not every file system changes a folder's times
            return cache.key(sorted(os.listdir(path)))
    except (OSError, ValueError):
        return ""
    # No program can set the change time. On Windows that field is the time of creation.
    return f"{facts.st_size} {facts.st_ctime_ns} {facts.st_mtime_ns} {facts.st_ino}"


@contextlib.contextmanager
def recording() -> Iterator[Stamps]:
    record: Stamps = {}
    _RECORDS.append(record)
    try:
        yield record
    finally:
        _RECORDS.pop()


def are_unchanged(stamps: Mapping[str, str]) -> bool:
    return all(stamp(path) == before for path, before in stamps.items())


def note(path: Path | str) -> None:
    """Has to come before the path is read, or a change in between would go unseen."""
    for record in _RECORDS:
        if (name := str(path)) not in record:
            record[name] = stamp(name)


def is_file(path: Path | str) -> bool:
    note(path)
    return os.path.isfile(path)


def glob(root: Path, pattern: str) -> list[Path]:
    """Returns the files that match. Raises what `Path.glob` does."""
    note(root)
    for above in Path(pattern).parents[:-1] if _RECORDS else ():
        for path in root.glob(str(above)):
            note(path)
    return sorted(filter(is_file, root.glob(pattern)))
