"""Runs uv so that each package comes from the one place that is meant for it."""

import contextlib
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from compat.index.index import Files, Index, by_release
from compat.index.pages import File
from compat.index.sources import Place, local_path, without_credentials
from compat.system import cache
from compat.system.errors import Unavailable

Route = Place | Mapping[str, str]
"""An index, or one of uv's other kinds of source, such as `{"git": ...}`."""
_LACKED = re.compile(
    r"no versions? of ([\w.-]+)|([\w.-]+) was not found in the|only ([\w.-]+)[<>=!]"
    r"|([\w.-]+)(?:[<>=!{]\S*(?: [^{}]*\}\S*)?)? ha(?:s|ve) no wheels"
)


@dataclass(frozen=True)
class Routes:
    index: Index
    """The framework's."""
    fixed: Mapping[str, Route]
    """The packages that have a place of their own."""
    preferring: Collection[str] = ()
    """Those that come from the framework's index if it has them, since they are built to match it."""
    sparing: Collection[str] = ()
    """Those to which uv's overrides, constraints and `exclude-newer` do not apply."""

    @property
    def key(self) -> str:
        """Changes with the places and with uv's settings."""
        return cache.key(self.index.own, self.fixed, self.index.config, self.index.sources)

    def among(self, names: Iterable[str]) -> set[str]:
        """Returns those that must not come from the general indexes."""
        return {name for name in names if name in self.fixed or (name in self.preferring and self.index.has_own(name))}

    def offered(self, name: str, routed: Collection[str]) -> Files:
        """Returns a package's files by release, in the place that it comes from. Nothing if that does not answer."""
        route = self.fixed.get(name) or self.index.own
        with contextlib.suppress(Unavailable):  # uv may have the package in its cache, and otherwise says the same
            if name in routed and isinstance(route, Place):
                return by_release(self.index.pages.get(route, name).files)
            return self.index.general.files(name)
        return {}

    def on_disk(self, name: str) -> list[File]:
        """Returns a package's files in each place that is on disk, whether or not the others answer."""
        sources = self.index.sources
        found: list[File] = []
        for place in (self.index.own, self.fixed.get(name), *sources.indexes, *sources.links):
            if isinstance(place, Place) and local_path(place.url):
                with contextlib.suppress(Unavailable):  # a folder that is not there
                    found += self.index.pages.get(place, name).files
        return found

    def lacked_in(self, error: str) -> set[str]:
        """Returns the packages that uv did not find, and that the framework's index has."""
        named = {name for groups in _LACKED.findall(" ".join(error.split())) for name in groups if name}
        return set(filter(self.index.has_own, named))

    @contextlib.contextmanager
    def command(self, arguments: Sequence[str], routed: Collection[str] = ()) -> Iterator[list[str]]:
        """Yields a uv command that also requires the packages in `routed`, each from its place.

        uv takes a place for one package only from a pyproject.toml.
        """
        import tomli_w

        with self.index.config.command(*arguments, sparing=self.sparing) as (argv, folder):
            sources: dict[str, Mapping[str, str]] = {}
            indexes: dict[str, dict[str, object]] = {}
            for package in sorted(routed):
                route = self.fixed.get(package) or self.index.own or {}
                if isinstance(route, Place):
                    name = route.name or f"compat-{cache.key(without_credentials(route.url))[:8]}"
                    kind = "flat" if route.is_flat else "simple"
                    indexes[name] = {"name": name, "url": route.url, "format": kind, "explicit": True}
                    route = {"index": name}
                sources[package] = route
            project = {"name": "this-cell", "version": "0", "dependencies": list(sources)}
            document = {"project": project, "tool": {"uv": {"sources": sources, "index": list(indexes.values())}}}
            (path := folder / "pyproject.toml").write_text(tomli_w.dumps(document), encoding="utf-8")
            yield [*argv, str(path)] if sources else argv
