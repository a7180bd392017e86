"""The engine: builds and checks cells."""

from compat.verify.engine import Engine
from compat.verify.inputs import Options

__all__ = ["Engine", "Options"]
