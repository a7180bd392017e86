"""Stretches of a file on an index. An index that ignores ranges gives the whole file, once."""

import re
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from compat.index import http
from compat.index.pages import File
from compat.system import cache
from compat.system.errors import Unavailable

if TYPE_CHECKING:
    import requests


class Ranges:
    def __init__(self, file: File, client: http.Client, whole: Path) -> None:
        self.file = file
        self.client = client
        self.whole = file.path or whole
        self._size = file.size
        self._saving = threading.Lock()

    @property
    def size(self) -> int:
        if self._size is None and not self.whole.is_file():
            self.read(0, 1)
        if self.whole.is_file():
            return self.whole.stat().st_size
        return self._size or 0

    def read(self, start: int, end: int) -> bytes:
        if not self.file.path and not self.whole.is_file():
            headers = {"Range": f"bytes={start}-{end - 1}", "Accept-Encoding": "identity"}
            data = self.client.get(self.file.url, headers, lambda r, body: self._receive(r, body, start, end))
            if data is not None:
                return data
        self.client.ignores_ranges |= not self.file.path
        with self.whole.open("rb") as stream:
            stream.seek(start)
            return stream.read(end - start)

    def _receive(self, reply: "requests.Response", body: Iterator[bytes], start: int, end: int) -> bytes | None:
        if reply.status_code == 404:
            raise Unavailable("network", f"the index lists {self.file.name} but does not serve it")
        if reply.status_code != 206:
            self._save(body)
            return None
        given = re.fullmatch(r"bytes (\d+)-\d+/(\d+)", reply.headers.get("Content-Range", ""))
        data = http.gather(body, end - start)
        if not given or int(given[1]) != start or len(data) != min(end, int(given[2])) - start:
            raise http.Garbled("the reply is not the range that was asked for")
        self._size = int(given[2])
        return data

    def _save(self, body: Iterator[bytes]) -> None:
        import zipfile

        with self._saving, cache.locked(self.whole):
            if self.whole.is_file():
                return
            self.whole.parent.mkdir(parents=True, exist_ok=True)
            cache.require_space(self.whole.parent, self.file.size or 0, self.file.name)
            partial = self.whole.with_suffix(".partial")
            try:
                with partial.open("wb") as stream:
                    stream.writelines(body)
                if not zipfile.is_zipfile(partial):
                    raise http.Garbled("the reply is not a whole wheel")
                partial.replace(self.whole)
            finally:
                partial.unlink(missing_ok=True)
