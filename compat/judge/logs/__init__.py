"""Cause, blame and remedy from a build or import log. The rules are in rules.toml."""

from compat.judge.logs.diagnosis import diagnose, diagnose_repeated
from compat.judge.logs.origin import Context

__all__ = ["Context", "diagnose", "diagnose_repeated"]
