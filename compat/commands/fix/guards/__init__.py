"""`fix --guards`: the project's files without their dead guards."""

from compat.commands.fix.guards.job import without_guards

__all__ = ["without_guards"]
