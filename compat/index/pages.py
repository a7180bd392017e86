"""The files that one index, or one folder of wheels, lists for a distribution."""

import contextlib
import hashlib
import json
import os
import platform
import re
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import date
from functools import cache as memoized
from functools import partial
from html.parser import HTMLParser
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote, urljoin, urlsplit

import msgspec
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.tags import Tag
from packaging.utils import BuildTag, parse_sdist_filename, parse_wheel_filename
from packaging.version import Version

from compat.index import http
from compat.index.sources import Place, local_path, without_credentials
from compat.system import cache, jsonfile
from compat.system.errors import Unavailable
from compat.system.textfile import write_atomically

if TYPE_CHECKING:
    import requests

_ACCEPT = "application/vnd.pypi.simple.v1+json, application/vnd.pypi.simple.v1+html;q=0.5, text/html;q=0.1"
_MAX_PAGE = 2**27


@dataclass(frozen=True)
class File:
    name: str
    url: str
    size: int | None = None
    uploaded: str | None = None
    yanked: bool = False
    requires_python: str | None = None

    @property
    def version(self) -> Version:
        return _parsed(self.name)[1]

    @property
    def tags(self) -> frozenset[Tag]:
        """Empty for an sdist."""
        return _parsed(self.name)[3]

    @property
    def build(self) -> BuildTag:
        return _parsed(self.name)[2]

    @property
    def is_wheel(self) -> bool:
        return self.name.endswith(".whl")

    @property
    def day(self) -> date | None:
        with contextlib.suppress(ValueError):
            return date.fromisoformat((self.uploaded or "")[:10])
        return None

    @property
    def pythons(self) -> SpecifierSet:
        """Those that it says it supports. What is malformed is left to uv, whose releases differ on it."""
        with contextlib.suppress(InvalidSpecifier):
            return SpecifierSet(self.requires_python or "")
        return SpecifierSet()

    @property
    def path(self) -> Path | None:
        return local_path(self.url)

    @property
    def key(self) -> str:
        """Changes with the file's content."""
        # A build that is made to be reproducible sets the time of modification, but cannot set this one.
        changed = self.path.stat().st_ctime_ns if self.path else self.uploaded
        return cache.key(self.url.partition("?")[0], self.size, changed)

    @property
    def is_for_this_machine(self) -> bool:
        return any(
            name == "any" or (name.startswith(("linux", "manylinux")) and name.endswith(platform.machine()))
            for name in (tag.platform for tag in self.tags)
        )


@memoized
def _parsed(name: str) -> tuple[str, Version, BuildTag, frozenset[Tag]]:
    """Raises ValueError for what is neither a wheel nor an sdist."""
    return parse_wheel_filename(name) if name.endswith(".whl") else (*parse_sdist_filename(name), (), frozenset())


def _is_of(file: File, distribution: str) -> bool:
    try:
        return _parsed(file.name)[0] == distribution
    except ValueError:
        return False


@dataclass(frozen=True)
class Page:
    files: tuple[File, ...]
    key: str
    """Changes with what the page offers."""
    reply: str = ""
    """A digest of the reply that it was read from."""
    fresh_until: float = 0.0

    @classmethod
    def of(cls, listed: Iterable[File], distribution: str) -> "Page":
        files = tuple(file for file in listed if _is_of(file, distribution))
        return cls(files, cache.key([(file.key, file.yanked) for file in files]))


class Pages:
    def __init__(self, client: http.Client) -> None:
        self.client = client
        self.offline = False
        """Whether a page had to come from the cache because its index did not answer."""
        self._pages: dict[tuple[Place, str], Page] = {}

    def get(self, place: Place, name: str) -> Page:
        if (place, name) not in self._pages:
            folder = local_path(place.url)
            self._pages[place, name] = Page.of(_in_folder(folder, name), name) if folder else self._fetch(place, name)
        return self._pages[place, name]

    def _fetch(self, place: Place, name: str) -> Page:
        url = without_credentials(place.url if place.is_flat else f"{place.url.rstrip('/')}/{name}/")
        path = cache.area("releases") / name / f"page-{cache.key(url)}.json"
        kept = jsonfile.recall(path, Page)
        if kept and time.time() < kept.fresh_until:
            return kept
        read = partial(_read_page, name, kept)
        try:
            page = self.client.get(url, {"Accept": _ACCEPT}, read, patient=not kept, absent=place.absent_codes)
        except Unavailable as error:
            # A login that has expired would otherwise go unseen, with every release since.
            if not kept or isinstance(error, http.Refused):
                raise
            self.offline = True
            return kept
        if page != kept:
            write_atomically(path, msgspec.json.encode(page))
        return page


def _in_folder(folder: Path, name: str) -> Iterator[File]:
    page = folder if folder.suffix in (".html", ".htm") else folder / name / "index.html"
    if page.is_file():
        yield from _from_html(page.read_text(errors="replace"), page.as_uri())
        return
    if not folder.is_dir():
        raise Unavailable("no-index", f"the index {folder} is not a folder", "Correct `index`.", str(folder))
    for path in sorted([*folder.glob("*.*"), *folder.glob(f"{name}/*.*")]):
        if os.path.isfile(path):
            yield File(path.name, path.absolute().as_uri(), path.stat().st_size)


def _read_page(name: str, kept: Page | None, reply: "requests.Response", body: Iterator[bytes]) -> Page:
    if not reply.ok:
        return Page.of((), name)
    data, url = http.gather(body, _MAX_PAGE), without_credentials(reply.url)
    digest = hashlib.sha256(url.encode() + data).hexdigest()
    page = kept if kept and kept.reply == digest else Page.of(_listed(data.decode(errors="replace"), url, reply), name)
    age = re.search(r"max-age=(\d+)", reply.headers.get("Cache-Control", ""))
    return replace(page, reply=digest, fresh_until=time.time() + min(int(age[1]), 600) if age else 0.0)


def _listed(text: str, url: str, reply: "requests.Response") -> list[File]:
    try:
        if "json" in reply.headers.get("Content-Type", ""):
            return [_from_json(entry, url) for entry in json.loads(text)["files"]]
        return list(_from_html(text, url))
    except (ValueError, KeyError, TypeError):
        raise http.Garbled("the reply is not an index page") from None


def _from_json(entry: dict[str, Any], base: str) -> File:
    return File(
        entry["filename"],
        urljoin(base, entry["url"]).partition("#")[0],
        entry.get("size"),
        entry.get("upload-time"),
        entry.get("yanked", False) not in (False, None),
        entry.get("requires-python"),
    )


class _Anchors(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.found: list[dict[str, str | None]] = []
        self.base = ""

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "a":
            self.found.append(dict(attrs))
        elif tag == "base" and not self.base:
            self.base = dict(attrs).get("href") or ""


def _from_html(text: str, base: str) -> Iterator[File]:
    anchors = _Anchors()
    anchors.feed(text)
    base = urljoin(base, anchors.base)
    for attributes in anchors.found:
        url = urljoin(base, attributes.get("href") or "").partition("#")[0]
        yield File(
            unquote(urlsplit(url).path.rpartition("/")[2]),
            url,
            uploaded=attributes.get("data-upload-time"),
            yanked="data-yanked" in attributes,
            requires_python=attributes.get("data-requires-python"),
        )
