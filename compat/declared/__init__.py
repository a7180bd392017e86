"""Reads the bounds that a project declares. Runs none of its code."""

from compat.declared.declaration import Bound, Declaration, Kind
from compat.declared.discover import matching, read
from compat.declared.manifest import Manifest

__all__ = ["Bound", "Declaration", "Kind", "Manifest", "matching", "read"]
