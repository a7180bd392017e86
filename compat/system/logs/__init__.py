"""A log as people and services save it, brought down to clean lines."""

from compat.system.logs.reader import read_log

__all__ = ["read_log"]
