"""A framework's releases, and what is inside their wheels, with nothing installed."""

from compat.releases.index import File, Index
from compat.releases.wheel import Wheel

__all__ = ["File", "Index", "Wheel"]
