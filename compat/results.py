"""Result files: their JSON form, merging, and the one folder that compat writes in a project."""

import hashlib
import json
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from packaging.version import Version

from compat import cache, model
from compat.errors import UsageError
from compat.model import CellResult, FrameworkResult, Report
from compat.textfile import TextFile, write_atomically

FOLDER = ".compat"
T = TypeVar("T")


def _as_text(value: object) -> str:
    if isinstance(value, Version | Path):
        return str(value)
    raise NotImplementedError(type(value))


def _from_text(kind: type, value: object) -> object:
    if kind in (Version, Path) and isinstance(value, str):
        return kind(value)
    raise TypeError(f"expected a {kind.__name__.lower()} in a string")


def to_plain(value: object) -> Any:
    return msgspec.to_builtins(value, enc_hook=_as_text)


def to_json(value: object) -> str:
    return json.dumps(to_plain(value), indent=2) + "\n"


def save(path: Path, value: object) -> None:
    write_atomically(path, to_json(value).encode())


def load(path: Path, kind: type[T], what: str) -> T:
    try:
        plain = json.loads(TextFile.read(path).text)
        version = plain.get("format") if isinstance(plain, dict) else None
        if isinstance(version, int) and version > model.FORMAT:
            raise UsageError(f"{path}: has format {version}, from a later compat; upgrade to read it")
        loaded = msgspec.convert(plain, kind, dec_hook=_from_text)
        for framework in getattr(loaded, "frameworks", {}).values():
            Version(framework.declared or "0")
        return loaded
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise UsageError(f"{path}: not {what}: {error}") from None


def recall(path: Path, kind: type[T]) -> T | None:
    """What compat saved for itself, or None if it is absent or damaged and so has to be made again."""
    try:
        return msgspec.convert(json.loads(path.read_bytes()), kind, dec_hook=_from_text)
    except (OSError, ValueError, RecursionError, msgspec.ValidationError):
        return None


def merge(reports: Sequence[Report]) -> Report:
    """One report from many. Of two results for one cell, the later in `reports` counts."""
    sources = {report.source for report in reports}
    if len(sources) > 1:
        raise UsageError(
            f"these results come from different sources ({', '.join(sorted(s[:19] for s in sources))}); "
            "merge only results of one commit"
        )
    frameworks: dict[str, FrameworkResult] = {}
    cells: dict[str, CellResult] = {}
    for report in reports:
        for name, new in report.frameworks.items():
            old = frameworks.get(name, new)
            # A result that never reached the index knows less about the bound than one that did.
            best = new if new.releases or not old.releases else old
            frameworks[name] = replace(best, at_least=new.at_least or old.at_least, search=new.search or old.search)
        cells.update((cell.id, cell) for cell in report.cells)
    on_drift = "warn" if all(report.on_drift == "warn" for report in reports) else "fail"
    return model.conclude(reports[0].source, frameworks, cells.values(), on_drift)


class Folder:
    """`.compat` beside the matrix, or a folder in the cache when the project is read-only."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.path = root / FOLDER
        if not os.access(self.path if self.path.exists() else root, os.W_OK):
            self.path = cache.area("results") / hashlib.sha256(os.fsencode(root)).hexdigest()[:16]

    def file(self, *parts: str) -> Path:
        path = self.path.joinpath(*parts)
        path.parent.mkdir(parents=True, exist_ok=True)
        if not (self.path / ".gitignore").exists():
            write_atomically(self.path / ".gitignore", b"*\n")
        return path

    def shown(self, path: Path) -> str:
        return str(path.relative_to(self.root) if path.is_relative_to(self.root) else path)

    def store(self, name: str, report: Report) -> None:
        save(self.file("results", f"{name}.json"), report)

    def stored(self) -> list[Report]:
        """Every readable result, oldest first."""
        paths = sorted((self.path / "results").glob("*.json"), key=lambda path: path.stat().st_mtime_ns)
        return [report for path in paths if (report := recall(path, Report))]
