"""What a project's source uses that a release lacks. Installs nothing and runs none of the project's code."""

from compat.scan.findings import Analysis, Request, started
from compat.scan.source import Source

__all__ = ["Analysis", "Request", "Source", "started"]
