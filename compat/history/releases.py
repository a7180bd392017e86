"""The answers of a framework's releases on an index. They are kept, so that a second run reads no wheel."""

import threading
from dataclasses import dataclass
from pathlib import Path

import msgspec
from packaging.version import Version

from compat.frameworks import Framework
from compat.history.api import READER, Api
from compat.history.queries import PERHAPS, Answer
from compat.history.timeline import Timeline
from compat.index import File, Index, Wheel, sdist
from compat.system import jsonfile
from compat.system.textfile import write_atomically


@dataclass
class _Release:
    api: Api
    path: Path
    answers: dict[str, Answer]
    is_changed: bool = False


class History(Timeline):
    def __init__(self, index: Index, framework: Framework) -> None:
        self.index = index
        self.framework = framework
        self.all_releases = [release for release in index.releases(framework.name) if self.file(release)]
        self.releases = [release for release in self.all_releases if index.readable(framework.name, release)]
        """Those that have a wheel, and so have headers."""
        self._opened: dict[Version, _Release | None] = {}
        self._locks: dict[Version, threading.Lock] = {}

    @property
    def read(self) -> list[Version]:
        return sorted(release for release, opened in self._opened.items() if opened)

    def file(self, release: Version) -> File | None:
        files = self.index.files(self.framework.name).get(release, ()) if self.framework.reads_sdists else ()
        sdists = (file for file in files if file.name.endswith(".tar.gz"))
        return self.index.readable(self.framework.name, release) or next(sdists, None)

    def wheels(self, release: Version) -> list[Wheel]:
        """Returns the framework's wheel, and its twin's."""
        file = self.index.readable(self.framework.name, release)
        own = [Wheel(file, self.index.client)] if file else []
        return [*own, *filter(None, [self._twin(release)])]

    def _twin(self, release: Version) -> Wheel | None:
        name = self.framework.twin
        older = (
            [v for v in self.index.files(name) if v <= release and v.release[:2] == release.release[:2]] if name else []
        )
        file = self.index.readable(name, older[-1]) if name and older else None
        return Wheel(file, self.index.client) if file else None

    def _open(self, release: Version) -> _Release | None:
        if not (file := self.file(release)):
            return None
        wheel = sdist.as_wheel(file, self.index.client)
        path = wheel.folder / f"answers-{wheel.key}-{READER}.json"
        api = Api(self.framework, wheel, lambda: self._twin(release))
        return _Release(api, path, jsonfile.recall(path, dict[str, Answer]) or {})

    def answer(self, release: Version, query: str) -> Answer:
        if release not in self._opened:
            with self._locks.setdefault(release, threading.Lock()):
                if release not in self._opened:
                    self._opened[release] = self._open(release)
        if not (opened := self._opened[release]):
            return PERHAPS
        if query not in opened.answers:
            opened.answers[query], opened.is_changed = opened.api.answer(query), True
        return opened.answers[query]

    def save(self) -> None:
        for opened in list(self._opened.values()):
            if opened and opened.is_changed:
                opened.is_changed = False
                kept_meanwhile = jsonfile.recall(opened.path, dict[str, Answer]) or {}
                write_atomically(opened.path, msgspec.json.encode(kept_meanwhile | opened.answers))
