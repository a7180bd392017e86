"""Checks the torch and jax lower bounds that a native extension declares.

`register_sessions` is the whole Python API. Every submodule is private.
"""

from compat.sessions import register_sessions

__all__ = ["register_sessions"]
