"""One place that states a bound, and the choice of `declared` among many."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from packaging.markers import Marker
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from compat.frameworks import Framework
from compat.results.model import Word

DEVICE = "compat_device"
"""The key beside the markers' own that says whether a cell is for `cpu`, `cuda` or `rocm`."""
_FOR_DEVELOPERS = re.compile(r"(?i)dev(elop\w*)?|tests?|testing|ci|lint\w*|bench\w*|examples?")


class Kind(Word):
    """In order of authority."""

    RUNTIME = "runtime"
    EXTRA = "extra"
    BUILD = "build"
    ASSERT = "assert"
    TARGET = "target"
    REQUIREMENTS = "requirements"
    CONDA = "conda"
    GROUP = "group"
    DOCS = "docs"


@dataclass(frozen=True)
class Declaration:
    path: Path
    line: int
    kind: Kind
    package: str
    bound: str = ""
    """As written, less spaces."""
    floor: str | None = None
    operator: str = ""
    """The one in front of `floor`."""
    specifier: SpecifierSet = SpecifierSet()  # noqa: RUF009 - never changed
    span: tuple[int, int] | None = None
    """Where `floor` is written, when it is written in one piece."""
    extra: str | None = None
    marker: str | None = None
    computed: bool = False
    nested: bool = False
    """From another distribution's manifest inside this project."""
    secondary: bool = False
    """From a requirements file that neither a manifest nor the project's own requirements.txt leads to."""
    device: str | None = None
    """The only one for which setup.py takes this branch or file, such as `rocm`."""
    is_passed_over: bool = False
    """Whether setup.py may give a lower one in its place, or only gives it when a variable or an option asks."""
    is_of_a_release: bool = False
    """From a table or a list that says what each release of the project needs."""

    @property
    def version(self) -> Version:
        return Version(self.floor or "0")

    @property
    def exact(self) -> bool:
        return self.operator in ("==", "===", "=")

    @property
    def is_for_users(self) -> bool:
        """Whether installing the project, or a feature of it, brings this requirement."""
        is_feature = self.kind is Kind.EXTRA and not _FOR_DEVELOPERS.fullmatch(self.extra or "")
        return not self.nested and (self.kind is Kind.RUNTIME or is_feature)

    def applies(self, environment: Mapping[str, str]) -> bool:
        if self.is_passed_over and not self.device:
            return False
        if self.device and environment.get(DEVICE, self.device) != self.device:
            return False
        try:
            return not self.marker or Marker(self.marker).evaluate({**environment, "extra": self.extra or ""})
        except (ValueError, KeyError):
            return True


@dataclass(frozen=True)
class Bound:
    """What a project declares for one framework in one environment."""

    declarations: tuple[Declaration, ...]
    """`source` first."""
    source: Declaration | None
    specifier: SpecifierSet

    @classmethod
    def choose(cls, framework: Framework, found: Iterable[Declaration], env: Mapping[str, str]) -> "Bound":
        def authority(d: Declaration) -> tuple[int, ...]:
            # Where no build says which file is for users, a range is a promise, and a pin is somebody's environment.
            is_loose_pin = d.kind is Kind.REQUIREMENTS and d.exact
            rank = list(Kind).index(d.kind)
            return (d.floor is None, d.package != framework.name, d.nested, rank, is_loose_pin, d.secondary)

        ordered = sorted(found, key=authority)
        active = [d for d in ordered if d.applies(env)]
        has_users = any(d.is_for_users for d in active)
        floors = [d for d in active if d.floor and not d.nested and not _is_developers_own(d, has_users)]
        peers = [d for d in floors if authority(d) == authority(floors[0])]
        if peers and peers[0].kind is Kind.EXTRA:
            peers = _one_extra(framework, peers)
        source = max(peers, key=lambda d: d.version, default=None)
        specifier = source.specifier if source else SpecifierSet()
        for other in active:
            beside = source is not None and (other.kind, other.extra) == (source.kind, source.extra)
            binding = not other.nested and other.package == framework.name and (beside or other.kind is Kind.RUNTIME)
            # A declaration that rules out the floor stands in another branch or another device's file.
            if binding and not other.exact and (not source or other.specifier.contains(source.version, True)):
                specifier &= other.specifier
        return cls(tuple(sorted(ordered, key=lambda d: d is not source)), source, specifier)

    @property
    def floor(self) -> str | None:
        return self.source.floor if self.source else None

    @property
    def is_computed(self) -> bool:
        return self.source is None and any(d.computed and not d.nested for d in self.declarations)

    def admits(self, release: Version) -> bool:
        return self.specifier.contains(Version(release.public), prereleases=True)


def _is_developers_own(declaration: Declaration, has_users: bool) -> bool:
    """Returns whether it says what developers work with, and promises users nothing."""
    if declaration.is_for_users:
        return False
    is_theirs = declaration.kind in (Kind.GROUP, Kind.EXTRA)
    return (is_theirs and (has_users or declaration.exact)) or (has_users and declaration.exact)


def _one_extra(framework: Framework, declarations: list[Declaration]) -> list[Declaration]:
    extras: dict[str, list[Declaration]] = {}
    for declaration in declarations:
        extras.setdefault(canonicalize_name(declaration.extra or ""), []).append(declaration)
    for name in framework.spellings:
        if name in extras:
            return extras[name]
    return min(extras.values(), key=lambda group: max(d.version for d in group))
