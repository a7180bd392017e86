"""`compat scan`: each framework that a project uses, and each partner that it gives a floor of its own."""

from compat.commands.scan.job import Outcome, run

__all__ = ["Outcome", "run"]
