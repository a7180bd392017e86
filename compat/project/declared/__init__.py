"""Reads the bounds that a project declares. Runs none of its code."""

from compat.project.declared.declaration import Bound, Declaration, Kind
from compat.project.declared.discover import every_requirement, matching, read
from compat.project.declared.manifest import Manifest

__all__ = ["Bound", "Declaration", "Kind", "Manifest", "every_requirement", "matching", "read"]
