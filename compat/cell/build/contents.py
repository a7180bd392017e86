"""What the code in a wheel says of itself: which modules are checked, what it compiles, and what it loads."""

import contextlib
import re
import zipfile
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from pathlib import Path

from compat.binary import BuiltWheel
from compat.matrix.cells import Cell
from compat.project.package import Package
from compat.scan import loaders
from compat.scan.loaders import LoaderCall
from compat.system.errors import UsageError
from compat.system.textfile import TextFile, parse_python
from compat.toolchain.wrappers import Call

_SOURCES = (".c", ".cc", ".cpp", ".cxx", ".cu", ".hip")
_CODE = re.compile(r"\.(py|so[\d.]*)$")


class Contents:
    def __init__(self, wheel: BuiltWheel, cell: Cell) -> None:
        self.wheel = wheel
        self.package = Package.of_wheel(wheel.path)
        self._cell = cell

    def is_excluded(self, module: str) -> bool:
        return self._cell.settings.excludes(module)

    @cached_property
    def modules(self) -> dict[str, str]:
        """The dotted name of each file that is for users, and is not excluded."""
        return {file: module for file, module in self.package.modules.items() if not self.is_excluded(module)}

    @cached_property
    def sources(self) -> list[str]:
        """The native sources that it ships, less those beside modules that are only for developers."""
        checked = {file.rpartition("/")[0] for file in self.modules}
        unchecked = {file.rpartition("/")[0] for file in self.package.shipped} - checked
        beneath_unchecked = tuple(f"{folder}/" for folder in unchecked)
        names = [name for name in self.wheel.files if name.endswith(_SOURCES)]
        names = [name for name in names if not name.startswith(beneath_unchecked)]
        return [name for name in names if not self.is_excluded(name.replace("/", "."))]

    def compiled_by(self, calls: Sequence[Call]) -> tuple[str, ...]:
        """Returns those of `sources` that one of these calls has compiled."""
        done = [f"/{source}" for call in calls if not call.code for source in call.sources]
        return tuple(name for name in self.sources if any(source.endswith(f"/{name}") for source in done))

    @cached_property
    def loader_calls(self) -> list[LoaderCall]:
        """The calls with which its modules have the framework compile an extension at run time."""
        known = self._cell.framework.jit_loaders
        if not known:
            return []
        helpers = {loader.split(".")[-2].encode() for loader in known}
        found: list[LoaderCall] = []
        for file, module in self.modules.items():
            content = self.package.read(file)
            if any(helper in content for helper in helpers):
                with contextlib.suppress(UsageError):
                    found += loaders.calls_in(parse_python(TextFile.of(Path(file), content)), module, known)
        return found

    def naming(self, libraries: Collection[str]) -> frozenset[str]:
        """Returns those of NVIDIA's libraries whose file or package its code names, to link it or to load it."""
        if not libraries:
            return frozenset()
        names = "|".join(sorted(libraries, reverse=True))
        pattern = re.compile(rf"(?:lib|nvidia[./](?:cuda_)?)({names})".encode())
        return frozenset(name.decode() for block in self._code() for name in pattern.findall(block.lower()))

    def has_text(self, text: bytes) -> bool:
        return any(text in block for block in self._code())

    def _code(self) -> Iterator[bytes]:
        with zipfile.ZipFile(self.wheel.path) as archive:
            for name in filter(_CODE.search, archive.namelist()):
                with archive.open(name) as stream:
                    tail = b""  # a name may lie across two blocks
                    while block := stream.read(2**24):
                        yield tail + block
                        tail = block[-64:]
