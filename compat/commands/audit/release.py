"""The libraries of the release that a wheel is held against."""

import re
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from packaging.version import Version

from compat import frameworks
from compat.binary import Binary, BuiltWheel, Symbol, names, symbols
from compat.cell.resolve.available import Available
from compat.cell.resolve.lock import FORMAT, Lock
from compat.history.symbols import Exports, of_library
from compat.index import File, Index, Wheel
from compat.index.routes import Routes
from compat.system import process, uv
from compat.system.errors import Unavailable
from compat.system.progress import Progress
from compat.system.redact import mask
from compat.toolchain.pythons import Python

_DRIVER = re.compile(r"cu[A-Z]|nvml")


class Release:
    """A release's libraries, each fetched only when a symbol is not in those read so far."""

    def __init__(self, name: str, version: Version, wheel: BuiltWheel, index: Index, progress: Progress) -> None:
        self.framework = frameworks.get(name)
        self.index = index
        self.progress = progress
        python = wheel.path.name.split("-")[-3] if wheel.path.name.count("-") >= 4 else ""
        files = [f for f in index.files(self.framework.name).get(Version(version.public), ()) if f.is_for_this_machine]
        files = [file for file in files if not version.local or file.version == version]
        if not files:
            raise Unavailable(
                "no-release", f"the index has no wheel of {name} {version} for this platform", "Check the version."
            )
        self.file = max(files, key=lambda file: f"-{python}-" in file.name)
        self.own = self._libraries([self.file])
        self._companions: dict[str, tuple[Wheel, str]] | None = None
        self._read: dict[str, Exports] = {}

    def _libraries(self, files: Sequence[File]) -> dict[str, tuple[Wheel, str]]:
        wheels = [Wheel(file, self.index.client) for file in files]
        return {m.rpartition("/")[2]: (w, m) for w in wheels for m in w.members if re.search(r"\.so(\.\d+)*$", m)}

    @property
    def companions(self) -> dict[str, tuple[Wheel, str]]:
        if self._companions is None:
            self._companions = self._libraries(list(self._dependencies()))
        return self._companions

    def _dependencies(self) -> Iterator[File]:
        tag = re.search(r"-cp3(\d+)-", self.file.name)
        python = f"3.{tag[1] if tag else sys.version_info.minor}"
        with tempfile.TemporaryDirectory() as folder:
            pin = f" @ {self.file.url}" if self.file.path else f"=={self.file.version}"
            (listing := Path(folder, "wanted.in")).write_text(self.framework.name + pin)
            arguments = ["pip", "compile", str(listing), *FORMAT, "--python-version", python]
            routes = Routes(self.index, {}, sparing=self.framework.distributions)
            routed = {name for name in self.framework.distributions if self.index.own and not self.file.path}
            while True:
                with routes.command(arguments, routed) as argv:
                    done = process.capture(argv, cwd=self.index.folder, env=uv.environment(), timeout=600)
                if not (lacked := routes.lacked_in(done.err) - routed):
                    break
                routed |= lacked
        if done.code:
            raise Unavailable("resolve-failed", f"cannot resolve {self.file.name}: {mask(done.err.strip())}")
        lock = Lock.read(done.out)
        wanted = {name for name in lock.versions if name.startswith("nvidia-") or name == self.framework.twin}
        lock = replace(lock, versions={name: lock.versions[name] for name in sorted(wanted)})
        files = Available(routes, routed.intersection, Python(python)).files(lock)
        yield from (file for file in files.values() if file.is_wheel)

    def _exports(self, name: str) -> Exports:
        if name not in self._read:
            self._read[name] = of_library(*(self.own.get(name) or self.companions[name]), self.progress)
        return self._read[name]

    def defines(self, binary: Binary, symbol: Symbol) -> bool:
        """Looks in the libraries that the binary links, and in those that importing the framework loads."""
        linked = [name for name in binary.needed if name in self.own]
        rest = [name for name in self.own if name not in linked and not re.search(r"test|cuda|cud?nn|cublas|nv", name)]
        is_theirs = names.belongs_to(symbol.name, self.framework)
        ordered = sorted(linked, key=self._size) + sorted(rest if is_theirs else [], key=self._size)
        return any(symbol.name in self._exports(name).defined for name in ordered)

    def _size(self, name: str) -> int:
        wheel, member = self.own[name]
        return wheel.members[member].packed

    def lacks(self, binary: Binary, symbol: Symbol) -> bool:
        if symbol.library and names.GPU_SYMBOL.match(symbol.name) and not _DRIVER.match(symbol.name):
            stem = symbol.library.partition(".so")[0]
            offered = [name for name in (*self.own, *self.companions) if name.partition(".so")[0] == stem]
            # A library that the release does not bring at all is the user's to provide.
            return bool(offered) and not any(
                symbol.name in self._exports(name).defined and symbol.version in self._exports(name).versions
                for name in offered
                if name == symbol.library
            )
        foreign = [n for n in binary.needed if n not in self.own and not symbols.SYSTEM_LIBRARY.match(n)]
        is_theirs = names.belongs_to(symbol.name, self.framework) or symbol.library in self.own
        if not is_theirs and (foreign or names.GPU_SYMBOL.match(symbol.name) or symbol.library):
            return False
        wrong_version = (
            symbol.library in self.own and symbol.version not in self._exports(symbol.library or "").versions
        )
        return wrong_version or not self.defines(binary, symbol)
