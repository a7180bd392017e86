"""What a scan of one framework has found."""

from dataclasses import dataclass

from packaging.version import Version

from compat.results.model import Acknowledged, Added, DeadGuard, Finding


@dataclass(frozen=True)
class Skipped:
    path: str
    why: str


@dataclass(frozen=True)
class Scan:
    floor: Version
    """The release that the uses were held against."""
    at_least: Version | None
    imports_from: Version | None
    """What `at_least` would be without the uses in functions."""
    missing: tuple[Finding, ...]
    removed: tuple[Finding, ...]
    in_functions: tuple[Finding, ...]
    functions_count: bool
    hints: tuple[Finding, ...]
    """Members that the floor lacks, of values that may not be the framework's."""
    silenced: tuple[Finding, ...]
    trusted: tuple[Finding, ...]
    """Those behind a version test that cannot be read."""
    partners: tuple[str, ...]
    """Those that the project uses."""
    skipped: tuple[Skipped, ...]
    unreadable: tuple[str, ...]
    releases_read: tuple[Version, ...]
    bytes_read: int
    stop_the_import: tuple[Finding, ...] = ()
    """Those of `missing` and `removed` that importing the package itself comes to."""
    acknowledged: Acknowledged | None = None
    base: str | None = None
    """With a base, `missing`, `removed` and `in_functions` hold only what is new."""
    added: tuple[Added, ...] = ()
    known: tuple[Finding, ...] = ()
    mended: int = 0
    dead_guards: tuple[DeadGuard, ...] = ()
    dead_from: Version | None = None
    """The release from which they are dead. It is below `floor` if some users may have a lower one."""
    failing_guards: tuple[DeadGuard, ...] = ()
    """Those that `on-dead-guards` makes a failure."""
    above_cap: tuple[Version, ...] = ()
    """The newer releases that the bound rules out."""

    @property
    def findings(self) -> tuple[Finding, ...]:
        return tuple(dict.fromkeys((*self.missing, *self.removed, *self.in_functions)))

    @property
    def counted(self) -> tuple[Finding, ...]:
        return (*self.missing, *self.removed, *(self.in_functions if self.functions_count else ()))
