"""What a project's source asks of a framework, and where. None of its code runs."""

from compat.scan.source.project import Source
from compat.scan.source.uses import Use, Uses

__all__ = ["Source", "Use", "Uses"]
