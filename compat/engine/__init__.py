"""From cells to verdicts: runs the attempts and answers the lookups that the judge asks for."""

from compat.engine.engine import Engine
from compat.engine.tasks import Options

__all__ = ["Engine", "Options"]
