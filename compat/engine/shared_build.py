"""The one wheel that `build-with` builds for all the releases of a lane."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from packaging.version import Version

from compat.binary import BuiltWheel
from compat.cell.build.kept import Entry
from compat.cell.build.wheels import Ready
from compat.judge.attempt import WheelOrigin
from compat.matrix.cells import Cell
from compat.results.key import slug
from compat.results.model import CellResult, Role
from compat.system import cache


class SharedBuilds:
    def __init__(self, handover: Path | None, build: Callable[[Cell, Entry], CellResult]) -> None:
        """In a pipeline, the first job of a lane leaves the wheel in `handover` for the others."""
        self._handover = handover
        self._build = build
        self._made: dict[str, Ready | CellResult] = {}

    def for_cell(self, cell: Cell, python: str, source: str) -> Ready | CellResult:
        """Returns the wheel, or the result of the build that failed to make it."""
        lane, asked = cell.key.lane, cell.settings.build_with or ""
        name = slug(f"{cell.framework.name}-on-{asked}-{lane.platform}-{lane.arch}-py{python}")
        key = cache.key(source, name, lane.toolkit)
        if key not in self._made:
            release = Role.LATEST if asked == Role.LATEST else Version(asked)
            builder = cell.on(release, Role.NAMED, replace(lane, python=python, gpu_job=False))
            self._made[key] = self._make(builder, name, key)
        return self._made[key]

    def _make(self, builder: Cell, name: str, key: str) -> Ready | CellResult:
        if self._handover:
            entry = Entry(self._handover / f"{name}-{key[:8]}", key)
            left = _read(entry)
            if left:
                return left
        else:
            entry = Entry(cache.area("wheels") / f"once-{key}", key)
        result = self._build(builder, entry)
        if result.cause:  # it failed, or was left out
            return result
        return _read(entry) or result


def _read(entry: Entry) -> Ready | None:
    record = entry.read()
    if not record:
        return None
    return Ready(BuiltWheel.read(entry.wheel(record)), WheelOrigin.ELSEWHERE, built_with=record.built_with)
