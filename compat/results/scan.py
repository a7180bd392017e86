"""What a scan of one framework has found."""

from dataclasses import dataclass

from packaging.version import Version

from compat.results.model import Finding


@dataclass(frozen=True)
class Skipped:
    path: str
    why: str


@dataclass(frozen=True)
class Scan:
    floor: Version
    """The release that the uses were held against."""
    at_least: Version | None
    missing: tuple[Finding, ...]
    removed: tuple[Finding, ...]
    in_functions: tuple[Finding, ...]
    hints: tuple[Finding, ...]
    """Members that the floor lacks, of values that may not be the framework's."""
    partners: tuple[str, ...]
    """Those that the project uses."""
    skipped: tuple[Skipped, ...]
    unreadable: tuple[str, ...]
    releases_read: tuple[Version, ...]
    bytes_read: int
