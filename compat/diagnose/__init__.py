"""Cause, blame and remedy from a build or import log. The rules are in rules.toml."""

from compat.diagnose.origin import Context
from compat.diagnose.reader import read_log
from compat.diagnose.verdict import diagnose

__all__ = ["Context", "diagnose", "read_log"]
