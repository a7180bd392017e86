"""A wheel that somebody else built: where it runs, and what its metadata promises."""

import re
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.tags import Tag, platform_tags
from packaging.utils import InvalidWheelFilename, parse_wheel_filename

from compat import frameworks
from compat.binary import BuiltWheel, names
from compat.frameworks import Framework
from compat.project.declared import Declaration, Kind, Manifest
from compat.project.declared.requirement import Piece, parse
from compat.system import cache
from compat.system.errors import UsageError
from compat.system.textfile import TextFile


@dataclass(frozen=True)
class Shipped:
    path: Path
    tags: frozenset[Tag]

    @classmethod
    def at(cls, path: Path) -> "Shipped":
        if not path.is_file():
            raise UsageError(f"{path}: no such file")
        try:
            return cls(path.absolute(), parse_wheel_filename(path.name)[3])
        except InvalidWheelFilename:
            raise UsageError(f"{path}: not a wheel, whose name is NAME-VERSION-PYTHON-ABI-PLATFORM.whl") from None

    @cached_property
    def wheel(self) -> BuiltWheel:
        return read(self.path)

    @cached_property
    def digest(self) -> str:
        return f"sha256:{cache.file_digest(self.path)}"

    @property
    def why_not_here(self) -> str | None:
        """Why no cell on this machine can install it."""
        if not (platforms := {tag.platform for tag in self.tags}) & {"any", *platform_tags()}:
            return f"it is for {', '.join(sorted(platforms))}, another platform than this"
        if not self._pythons:
            return f"it is for {min(tag.abi for tag in self.tags)}, and cells run on the standard build of CPython 3"
        return None

    @property
    def _pythons(self) -> list[str]:
        """A specifier for each tag, the widest first."""
        return sorted(set(filter(None, map(_pythons_of, self.tags))), key=lambda one: (one[0] == "=", len(one), one))

    @property
    def python(self) -> str | None:
        """The only one that it is for."""
        only = re.fullmatch(r"==(.+)\.\*", self._pythons[0])
        return only[1] if only else None

    @cached_property
    def manifest(self) -> Manifest:
        try:
            allowed = SpecifierSet(self._pythons[0]) & SpecifierSet(self.wheel.requires_python)
        except InvalidSpecifier as error:
            raise UsageError(f"{self.path}: Requires-Python: {error}") from None
        return Manifest(self.wheel.name, build_requires=(), dependencies=self.wheel.requires, requires_python=allowed)

    @cached_property
    def frameworks(self) -> list[str]:
        """Those that it requires, or bounds in an extra of their own; else those that it bounds; else that it uses."""
        known = frameworks.KNOWN.values()
        stated = {one.name: [d for d in declarations(self.wheel, one) if d.is_for_users] for one in known}
        required = [
            one.name
            for one in known
            if any(d.kind is Kind.RUNTIME or (d.floor and d.extra in one.spellings) for d in stated[one.name])
        ]
        bounded = [name for name, own in stated.items() if any(d.floor for d in own)]
        return required or bounded or [one.name for one in known if stated[one.name] or self._uses(one)]

    def _uses(self, framework: Framework) -> bool:
        undefined = (symbol.name for binary in self.wheel.binaries for symbol in binary.undefined)
        if any(names.belongs_to(name, framework) for name in undefined):
            return True
        importing = re.compile(rf"(?m)^(import|from) {framework.module}\b".encode())
        with zipfile.ZipFile(self.path) as archive:
            return any(importing.search(archive.read(name)) for name in archive.namelist() if name.endswith(".py"))


def read(path: Path) -> BuiltWheel:
    try:
        return BuiltWheel.read(path)
    except (ValueError, FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise UsageError(f"{path}: not a wheel that can be read: {error}") from None


def in_paths(paths: Sequence[Path]) -> list[Shipped]:
    """Returns the wheels that are named, and those in the folders."""
    found: list[Shipped] = []
    for path in paths:
        if not (files := sorted(path.glob("*.whl")) if path.is_dir() else [path]):
            raise UsageError(f"{path}: has no wheel")
        found += map(Shipped.at, files)
    return list(dict.fromkeys(found))


def declarations(wheel: BuiltWheel, framework: Framework, shown_as: Path | None = None) -> Iterator[Declaration]:
    """Yields the bounds in the wheel's metadata, each with its line there."""
    file = TextFile(shown_as or wheel.path, wheel.metadata)
    for text in wheel.requires:
        extra, start = re.search(r"""extra\s*==\s*["']([^"']+)""", text), file.text.find(f": {text}") + 2
        piece = Piece(text, file, start, start + len(text))
        yield from parse(framework, (piece,), Kind.EXTRA if extra else Kind.RUNTIME, extra[1] if extra else None)


def _pythons_of(tag: Tag) -> str | None:
    found = re.fullmatch(r"(py|cp)3(\d*)", tag.interpreter)
    if not found or tag.abi.endswith("t"):
        return None
    return f">=3.{found[2] or 0}" if found[1] == "py" or tag.abi == "abi3" else f"==3.{found[2]}.*"
