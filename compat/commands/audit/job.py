"""`compat audit`: a wheel's archs and ABI, and the symbols that it or a release leaves undefined."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from compat import frameworks
from compat.binary import Binary, Symbol, names, symbols
from compat.commands.audit import abi
from compat.commands.audit.release import Release
from compat.index import Index
from compat.project import shipped
from compat.results import model
from compat.system.errors import UsageError
from compat.system.progress import Progress


@dataclass(frozen=True)
class Undefined:
    symbol: str
    mangled: str
    version: str | None
    binary: str


@dataclass(frozen=True)
class Found:
    name: str
    archs: tuple[str, ...]
    error: str | None
    abi: str | None


@dataclass(frozen=True)
class Audit:
    format: int
    wheel: str
    archs: tuple[str, ...]
    binaries: tuple[Found, ...]
    undefined: tuple[Undefined, ...]
    against: str | None
    missing: tuple[Undefined, ...]
    """What the release and its CUDA libraries lack."""
    abi: str | None
    """`stable` or `unstable`; None if no binary uses torch's symbols."""
    unstable: tuple[Undefined, ...]
    at_least: Version | None
    """The lowest release that has all its stable symbols."""
    newest: tuple[Undefined, ...]
    """The stable symbols that came with that release."""
    in_no_release: tuple[Undefined, ...]
    declared: str | None
    is_pinned: bool
    """Whether the bound admits only one feature release."""
    errors: tuple[str, ...]


def audit(
    path: Path, against: tuple[str, Version] | None, index_of: Callable[[str], Index], progress: Progress
) -> Audit:
    platform = path.stem.rpartition("-")[2]
    if path.suffix == ".whl" and path.name.count("-") >= 4 and not re.search("linux|^any$", platform):
        raise UsageError(f"{path}: is for {platform}, another platform; only Linux binaries can be read")
    wheel = shipped.read(path)
    also = [frameworks.get(against[0])] if against else []
    undefined = symbols.undefined_among(wheel.binaries, also)
    missing: list[tuple[Binary, Symbol]] = []
    if against:
        release = Release(*against, wheel, index_of(against[0]), progress)
        undefined = [pair for pair in undefined if not release.defines(*pair)]
        missing = [
            pair for pair in symbols.unresolved(wheel.binaries) if pair not in undefined and release.lacks(*pair)
        ]
    used = abi.of(wheel, index_of, progress)
    return Audit(
        model.FORMAT,
        path.name,
        tuple(sorted({arch for binary in wheel.binaries for arch in binary.archs})),
        tuple(
            Found(binary.name, binary.archs, binary.archs_error, used.of_binary(binary)) for binary in wheel.binaries
        ),
        _listed(undefined),
        f"{against[0]}=={against[1]}" if against else None,
        _listed(missing),
        used.abi,
        _listed(used.unstable),
        used.at_least,
        _listed(used.newest),
        _listed(used.in_no_release),
        used.declared,
        used.is_pinned,
        used.errors,
    )


def _listed(pairs: Sequence[tuple[Binary, Symbol]]) -> tuple[Undefined, ...]:
    return tuple(Undefined(names.demangle(s.name), s.name, s.version, binary.name) for binary, s in pairs)
