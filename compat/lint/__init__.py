"""`compat lint`: declarations, pins and the matrix agree, and no workaround has expired. Offline."""

from compat.lint.finding import Finding, Lint
from compat.lint.job import lint

__all__ = ["Finding", "Lint", "lint"]
