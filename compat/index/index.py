"""The files and releases of a distribution, from the places that uv would take them from."""

import configparser
import contextlib
import os
import sys
import threading
from collections.abc import Iterable
from dataclasses import replace
from datetime import date
from functools import cached_property
from itertools import pairwise
from pathlib import Path

from packaging.version import Version

from compat.index import http
from compat.index.access import Access
from compat.index.pages import File, Page, Pages
from compat.index.sources import Place, Sources, newest_allowed, origin, torch_backends, without_credentials
from compat.system import cache
from compat.system.errors import Unavailable
from compat.system.uv_config import UvConfig

Files = dict[Version, list[File]]


class Index:
    """uv's indexes as seen from `folder`, or else the framework's `own`."""

    def __init__(self, folder: Path, own: Place | None = None, config: UvConfig | None = None) -> None:
        self.folder = folder
        self.own = own
        self.config = config or UvConfig.of(folder)
        self.client = http.Client(Access(self.config, [own] if own else []))
        self.pages = Pages(self.client)
        self._files: dict[str, Files] = {}
        self._elsewhere: dict[str, Files] = {}
        self._newest: dict[str, Version | None] = {}
        self._locks: dict[str, threading.Lock] = {}

    @cached_property
    def sources(self) -> Sources:
        return Sources.of_uv(self.folder, self.config)

    @cached_property
    def general(self) -> "Index":
        """The indexes that all other packages come from."""
        return Index(self.folder, None, self.config) if self.own else self

    def files(self, name: str) -> Files:
        """Returns the files by release, oldest first. Local versions such as `+cpu` are files of their release."""
        with self._locks.setdefault(name, threading.Lock()):
            if name not in self._files:
                self._files[name] = by_release(self._listing(name))
            return self._files[name]

    def is_allowed(self, name: str, release: Version) -> bool:
        """Returns False if the user's `exclude-newer` keeps the release out."""
        if self.own or not self.config.excludes_newer:
            return True
        if name not in self._newest:
            self._newest[name] = newest_allowed(name, self.folder, self.config)
        return release <= (self._newest[name] or release)

    def day_of(self, name: str, release: Version) -> date | None:
        """Returns when the release came out. The index of one build may have got it much later."""
        files = [*self.files(name).get(release, ()), *self.elsewhere(name).get(release, ())]
        return min(filter(None, (file.day for file in files)), default=None)

    def key(self, name: str) -> str:
        """Returns what changes with `files`, at a fraction of their cost."""
        keys = [[page.key for page in pages] for pages in self._pages(name)]
        return cache.key(keys, None if self.own else self.sources.strategy)

    def has_own(self, name: str) -> bool:
        """Returns whether the framework's index has another package. Those in a bucket say no with a 403."""
        place = self.own and replace(self.own, absent_codes=(403, *self.own.absent_codes))
        return bool(place and self.pages.get(place, name).files)

    def releases(self, name: str) -> list[Version]:
        """Returns the releases, without yanked ones and pre-releases."""
        if not (files := self.files(name)):
            where = without_credentials(self.own.url) if self.own else "the index"
            raise Unavailable("no-release", f"{where} has no release of {name}", "Check the name and `index`.", name)
        return [release for release in _not_yanked(files) if not release.is_prerelease]

    def previews(self, name: str, *, are_wanted: bool) -> list[Version]:
        """Returns the pre-releases after the newest release, if they are wanted or the index was chosen for them."""
        releases = self.releases(name)
        is_chosen = are_wanted or self.own or self.is_variant(name) or not releases
        return [v for v in _not_yanked(self.files(name)) if is_chosen and not (releases and v <= releases[-1])]

    def is_variant(self, name: str) -> bool:
        """Returns whether it holds builds such as `+cu124`, of which no index has one for every release."""
        return any(file.version.local for files in self.files(name).values() for file in files)

    def elsewhere(self, name: str) -> Files:
        """Returns what the user's other indexes have of the ordinary build, where this one may have gaps."""
        if not self.own and not self.is_variant(name):
            return {}
        if name not in self._elsewhere:
            listings = []
            for place in self.sources.indexes:
                with contextlib.suppress(Unavailable):
                    listings.append(self.pages.get(place, name).files)
            whole = [files for files in listings if not any(file.version.local for file in files)]
            self._elsewhere[name] = by_release(file for files in whole for file in files)
        return self._elsewhere[name]

    def has_unknown_gaps(self, name: str) -> bool:
        return self.is_variant(name) and not self.elsewhere(name)

    def known(self, name: str) -> list[Version]:
        """Returns the releases that exist, whether or not this index has them."""
        own = self.releases(name)
        found = {*own, *(release for release in _not_yanked(self.elsewhere(name)) if not release.is_prerelease)}
        if not self.has_unknown_gaps(name):
            return sorted(found)
        for low, high in pairwise(own):
            first = low.minor + 1 if low.major == high.major else 0
            found.update(Version(f"{high.major}.{minor}.0") for minor in range(first, high.minor + 1))
        return sorted(found)

    def readable(self, name: str, release: Version) -> File | None:
        """Returns the wheel of a release that stands for it when its Python files and headers are read."""
        wheels = [file for file in self.files(name).get(release, ()) if file.is_wheel]
        return max(wheels, key=lambda f: (f.is_for_this_machine, "linux" in f.name, not f.yanked), default=None)

    def _pages(self, name: str) -> tuple[list[Page], list[Page]]:
        """Returns those of the indexes that uv would ask, and those that add to any index."""
        if self.own:
            return [], [self.pages.get(self.own, name)]
        asked: list[Page] = []
        for place in self.sources.indexes:
            asked.append(self._on_general(place, name))
            if asked[-1].files and self.sources.strategy == "first-index":
                break
        return asked, [self.pages.get(place, name) for place in self.sources.links]

    def _listing(self, name: str) -> list[File]:
        asked, added = self._pages(name)
        found: Files = {}
        for page in asked:
            for release, files in by_release(page.files).items():
                is_better = self.sources.strategy == "unsafe-best-match" and any(file.version.local for file in files)
                if release not in found or (is_better and not any(file.version.local for file in found[release])):
                    found[release] = files
        return [file for files in (*found.values(), *(page.files for page in added)) for file in files]

    def _on_general(self, place: Place, name: str) -> Page:
        """Returns an empty page for the refusals that uv passes over."""
        if self.sources.strategy != "first-index":
            place = replace(place, absent_codes=(401, 403, *place.absent_codes))
        try:
            return self.pages.get(place, name)
        except Unavailable as error:
            is_forbidden = isinstance(error, http.Refused) and error.status == 403
            if is_forbidden and origin(place.url) == origin(torch_backends()):
                return Page.of((), name)
            is_uvs_default = place.url == self.sources.indexes[-1].url and not self.config.sets_default
            mirror = is_uvs_default and _pips_mirror()
            if not mirror:
                raise
            remedy = f"pip is set to use {without_credentials(mirror)}, and uv is not. Set UV_DEFAULT_INDEX to it."
            raise Unavailable(error.cause, str(error), remedy, error.subject) from None


def by_release(files: Iterable[File]) -> Files:
    found: Files = {}
    for file in files:
        found.setdefault(Version(file.version.public), []).append(file)
    return dict(sorted(found.items()))


def _not_yanked(files: Files) -> list[Version]:
    return [release for release, own in files.items() if not all(file.yanked for file in own)]


def _pips_mirror() -> str | None:
    user = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    files = ["/etc/xdg/pip/pip.conf", "/etc/pip.conf", os.path.expanduser("~/.pip/pip.conf"), f"{user}/pip/pip.conf"]
    settings = configparser.RawConfigParser()
    with contextlib.suppress(configparser.Error, UnicodeError):
        settings.read([*files, f"{sys.prefix}/pip.conf", os.environ.get("PIP_CONFIG_FILE", "")])
    given = (settings.get(section, "index-url", fallback=None) for section in ("install", "global"))
    return os.environ.get("PIP_INDEX_URL") or next(filter(None, given), None)
