"""Result files: reading them, and the one folder that compat writes in a project."""

import hashlib
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

import msgspec
from packaging.version import Version

from compat.results import model
from compat.results.model import Report
from compat.system import cache, jsonfile
from compat.system.errors import UsageError
from compat.system.redact import mask_own
from compat.system.textfile import TextFile, write_atomically

FOLDER = ".compat"
T = TypeVar("T")


def load(path: Path, kind: type[T], what: str) -> T:
    try:
        plain = json.loads(TextFile.read(path).text)
        version = plain.get("format") if isinstance(plain, dict) else None
        if isinstance(version, int) and version > model.FORMAT:
            raise UsageError(f"{path}: has format {version}, from a later compat; upgrade to read it")
        loaded = jsonfile.from_plain(plain, kind)
        for framework in getattr(loaded, "frameworks", {}).values():
            Version(framework.declared or "0")
        return loaded
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise UsageError(f"{path}: not {what}: {error}") from None


def save(path: Path, value: object) -> None:
    """Writes a file that people pass around, and so masks the secrets in it."""
    write_atomically(path, mask_own(jsonfile.to_json(value)).encode())


def of_source(reports: Sequence[Report], source: str) -> list[Report]:
    """Returns the reports on this source or, if there is none, those on the same source as the last."""
    wanted = source if any(report.source == source for report in reports) else reports[-1].source
    return [report for report in reports if report.source == wanted]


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

    def stored(self) -> tuple[list[Report], list[str]]:
        """Returns the results, oldest first, and what is wrong with each file that cannot be read."""
        reports, problems = [], []
        for path in sorted((self.path / "results").glob("*.json"), key=lambda path: path.lstat().st_mtime_ns):
            try:
                reports.append(load(path, Report, "a result of compat"))
            except UsageError as error:
                problems.append(f"{str(error).replace(str(path), self.shown(path))}. Run its cell again, or delete it.")
        return reports, problems
