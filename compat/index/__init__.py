"""A framework's releases, and what is inside their wheels, with nothing installed."""

from compat.index.index import Index
from compat.index.pages import File
from compat.index.sources import Place
from compat.index.wheel import Wheel

__all__ = ["File", "Index", "Place", "Wheel"]
