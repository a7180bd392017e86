"""`compat init`: a first matrix.toml and noxfile from what the project declares."""

from compat.scaffold.files import Started, init

__all__ = ["Started", "init"]
