"""What the indexes offer of the packages beside the framework."""

from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from datetime import date

from packaging.requirements import Requirement
from packaging.version import Version

from compat.cell.resolve.installable import best_here
from compat.cell.resolve.lock import Lock
from compat.index import File, http
from compat.index.index import Files
from compat.index.routes import Routes
from compat.system import cache
from compat.toolchain.pythons import Python


class Available:
    def __init__(self, routes: Routes, routed: Callable[[Collection[str]], set[str]], python: Python) -> None:
        """`routed` tells which packages have an index of their own."""
        self._routes = routes
        self._routed = routed
        self._python = python

    def files(self, lock: Lock) -> dict[str, File]:
        """Returns the file that uv takes for each package, where its index answers."""

        def file_of(name: str) -> File | None:
            version = lock.versions[name]
            files = self._offered(name).get(Version(version.public), ())
            return best_here([file for file in files if file.version == version], self._python)

        with ThreadPoolExecutor(http.CONNECTIONS) as pool:
            found = zip(lock.versions, pool.map(file_of, lock.versions), strict=True)
            return {name: file for name, file in found if file}

    def on_disk(self, lock: Lock) -> dict[str, str]:
        """Returns a key of the files on disk that uv could take for each package, if there are any."""
        found = {}
        for name in sorted(lock.names):
            if name in lock.addresses:
                files = [File(name, lock.addresses[name])]
            else:
                files = [file for file in self._routes.on_disk(name) if file.version == lock.versions[name]]
            keys = [file.key for file in files if file.path and file.path.is_file()]
            if keys:
                found[name] = cache.key(keys)
        return found

    def with_wheels(self, name: str, python: Python | None = None) -> dict[Version, date | None]:
        """Returns the releases that install with no build, oldest first, each with the day that it came out."""
        found = {}
        for release, files in self._offered(name).items():
            best = best_here(files, python or self._python)
            if best and best.is_wheel and not best.yanked and not release.is_prerelease:
                found[release] = min(filter(None, (file.day for file in files)), default=None)
        return found

    def has_wheel(self, requirement: Requirement, python: Python | None = None) -> bool:
        return any(map(requirement.specifier.contains, self.with_wheels(requirement.name, python)))

    def lowest_admitted(self, requirement: Requirement) -> Version | None:
        """Returns the release that its lower bound stands for, whether or not that installs here."""
        offered = self._offered(requirement.name)
        kept = [release for release, files in offered.items() if not all(file.yanked for file in files)]
        return min(requirement.specifier.filter(kept), default=None)

    def _offered(self, name: str) -> Files:
        return self._routes.offered(name, self._routed([name]))
