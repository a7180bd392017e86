"""Whether a wheel's binaries keep to torch's stable ABI, and the lowest release that has what they use of it."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from packaging.version import Version

from compat.binary import Binary, BuiltWheel, Symbol, names, symbols
from compat.frameworks.torch import TORCH
from compat.history.symbols import Symbols, is_stable
from compat.index import Index
from compat.matrix import bounds
from compat.project import shipped
from compat.project.declared import Bound
from compat.system.errors import Unavailable
from compat.system.progress import Progress

Uses = Sequence[tuple[Binary, Symbol]]


@dataclass(frozen=True)
class Used:
    stable: Uses
    unstable: Uses
    declared: str | None
    is_pinned: bool
    at_least: Version | None = None
    newest: Uses = ()
    in_no_release: Uses = ()
    errors: tuple[str, ...] = ()

    @property
    def abi(self) -> str | None:
        return "unstable" if self.unstable else "stable" if self.stable else None

    def of_binary(self, binary: Binary) -> str | None:
        stable, unstable = ([use for use in uses if use[0] is binary] for uses in (self.stable, self.unstable))
        return replace(self, stable=stable, unstable=unstable).abi


def of(wheel: BuiltWheel, index_of: Callable[[str], Index], progress: Progress) -> Used:
    uses = [use for use in symbols.unresolved(wheel.binaries) if names.belongs_to(use[1].name, TORCH)]
    tag = re.search(r"-cp3(\d+)-", wheel.path.name)
    bound = Bound.choose(TORCH, shipped.declarations(wheel, TORCH), bounds.markers(f"3.{tag[1]}" if tag else None))
    stable = [use for use in uses if is_stable(use[1].name, TORCH)]
    found = Used(stable, [use for use in uses if not is_stable(use[1].name, TORCH)], bound.floor, _is_pinned(bound))
    try:
        return _dated(found, Symbols(index_of(TORCH.name), TORCH, progress)) if stable else found
    except Unavailable as error:
        return replace(found, errors=(f"the stable symbols could not be dated: {error}. {error.remedy}".strip(),))


def _dated(found: Used, history: Symbols) -> Used:
    if not history.features:
        raise Unavailable("no-release", "the index has no wheel of a final release")
    known = history.stable(history.features[-1])
    dated = [use for use in found.stable if use[1].name in known]
    # Another package's library may have a function whose name starts in the same way.
    absent = [use for use in found.stable if use[1].name not in known and not _links_others(use[0])]
    if not dated:
        return replace(found, stable=absent, in_no_release=absent)
    at_least = history.lowest_with({symbol.name for _, symbol in dated})
    before = max((one for one in history.features if one < at_least), default=None)
    newest = [use for use in dated if before and use[1].name not in history.stable(before)]
    return replace(found, stable=[*dated, *absent], at_least=at_least, newest=newest, in_no_release=absent)


def _links_others(binary: Binary) -> bool:
    return any(not (symbols.SYSTEM_LIBRARY.match(name) or symbols.THEIR_LIBRARY.match(name)) for name in binary.needed)


def _is_pinned(bound: Bound) -> bool:
    if not bound.source:
        return False
    major, minor = bound.source.version.major, bound.source.version.minor
    others = [f"{major}.{later}" for later in range(minor + 1, minor + 100)]
    return not any(bound.admits(Version(one)) for one in (*others, f"{major + 1}.0"))
