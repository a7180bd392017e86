"""Wheels that passed, kept for a cell whose source, lock, toolchain, archs and variables are all the same."""

import shutil
from dataclasses import dataclass, field
from pathlib import Path

from packaging.version import Version

from compat.cell.build.isolation import Tie
from compat.cell.build.reads import Reads
from compat.system import cache, jsonfile


@dataclass(frozen=True)
class Proved:
    """What the attempt that built a wheel saw of it."""

    archs: tuple[str, ...] = ()
    sources: tuple[str, ...] = ()
    """Those that the wheel ships, and that the build has compiled too."""
    tie: Tie = Tie.NONE


@dataclass(frozen=True)
class Record:
    key: str
    name: str
    digest: str
    proved: Proved
    reads: Reads = field(default_factory=Reads)
    built_with: Version | None = None


class Entry:
    def __init__(self, folder: Path, key: str) -> None:
        self.folder = folder
        self.key = key

    def read(self) -> Record | None:
        """Returns the record of a sound entry, and throws any other out."""
        record = jsonfile.recall(self.folder / "record.json", Record)
        if not record or not self._is_sound(record):
            self.discard()
            return None
        self.folder.touch()
        return record

    def wheel(self, record: Record) -> Path:
        return self.folder / Path(record.name).name

    def _is_sound(self, record: Record) -> bool:
        wheel = self.wheel(record)
        if record.key != self.key or not wheel.is_file():
            return False
        return cache.file_digest(wheel) == record.digest and record.reads.still_hold()

    def write(self, wheel: Path, proved: Proved, reads: Reads, built_with: Version | None = None) -> None:
        self.discard()
        try:
            self.folder.mkdir(parents=True)
            shutil.copyfile(wheel, self.folder / wheel.name)
            record = Record(self.key, wheel.name, cache.file_digest(wheel), proved, reads, built_with)
            jsonfile.save(self.folder / "record.json", record)
        except OSError:
            self.discard()
            raise

    def discard(self) -> None:
        cache.remove(self.folder)
