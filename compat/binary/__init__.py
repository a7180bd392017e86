"""What is in a built wheel: its binaries, their symbols and their GPU archs."""

from compat.binary.built import BuiltWheel
from compat.binary.elf import Binary, Symbol
from compat.binary.names import demangle
from compat.binary.symbols import undefined_among

__all__ = ["Binary", "BuiltWheel", "Symbol", "demangle", "undefined_among"]
