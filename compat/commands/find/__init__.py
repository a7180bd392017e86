"""`compat find`: the lowest release that passes, and why the one before it fails."""

from compat.commands.find.job import Scope, find, find_each

__all__ = ["Scope", "find", "find_each"]
