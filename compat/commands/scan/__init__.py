"""`compat scan`: each framework that a project uses, and each partner that it gives a floor of its own."""

from compat.commands.scan.job import Asked, Outcome, analysed, run
from compat.commands.scan.since import run as since

__all__ = ["Asked", "Outcome", "analysed", "run", "since"]
