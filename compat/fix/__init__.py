"""`compat fix`: raises declarations to a floor. Only the version changes, and all files change or none."""

from compat.fix.edits import Change, Left, Rewrite, rewrite
from compat.fix.floors import verified_floors
from compat.fix.journal import apply, finish_interrupted

__all__ = ["Change", "Left", "Rewrite", "apply", "finish_interrupted", "rewrite", "verified_floors"]
