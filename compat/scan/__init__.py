"""What a project's source uses that a release lacks. Installs nothing and runs none of the project's code."""

from compat.scan.findings import Analysis, Request, releases_for, started
from compat.scan.pairing import Change
from compat.scan.source import Source

__all__ = ["Analysis", "Change", "Request", "Source", "releases_for", "started"]
