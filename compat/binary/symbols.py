"""The symbols that a wheel's binaries need from elsewhere."""

import re
from collections.abc import Iterable, Iterator, Sequence

from compat import frameworks
from compat.binary.elf import Binary, Symbol
from compat.binary.names import GPU_SYMBOL, belongs_to, cxx_runtime, namespace
from compat.frameworks import Framework

SYSTEM_LIBRARY = re.compile(r"(ld-linux|lib(c|m|dl|rt|util|pthread|gomp|gcc_s|stdc\+\+|atomic|python[\d.]*)\.so)")
THEIR_LIBRARY = re.compile(r"lib(torch|c10|caffe2|cu|nv|nccl|amdhip|hip|roc)")
_ALWAYS_THERE = re.compile(
    r"_?Py[A-Z_]|__(cxa|gxx|tls|gmon|stack_chk)|_Unwind_|_ZN?K?S[tasiod]|_ZT[VIS]N?(St|10__cxxabiv1)"
)


def unresolved(binaries: Sequence[Binary]) -> Iterator[tuple[Binary, Symbol]]:
    """Yields what these binaries need from outside themselves, Python and the C and C++ runtimes."""
    defined = frozenset().union(*(binary.defined for binary in binaries))
    for binary in binaries:
        for symbol in binary.undefined:
            from_system = SYSTEM_LIBRARY.match(symbol.library or "") or _ALWAYS_THERE.match(symbol.name)
            if not from_system and symbol.name not in defined and not _in_c_runtime(symbol.name):
                yield binary, symbol


def _in_c_runtime(name: str) -> bool:
    """Returns whether libm or libstdc++ has it, which a library that links neither takes from the process."""
    library = cxx_runtime()
    return library is not None and name.isascii() and hasattr(library, name)


def undefined_among(binaries: Sequence[Binary], also: Iterable[Framework] = ()) -> list[tuple[Binary, Symbol]]:
    """Symbols that only the wheel's own libraries could define, and that none does."""
    known = [*frameworks.KNOWN.values(), *also]
    own_files = {binary.file_name for binary in binaries}
    own_names = {namespace(name) for binary in binaries for name in binary.defined} - {"std", "pybind11"}
    found = []
    for binary, symbol in unresolved(binaries):
        if symbol.library and symbol.library not in own_files:
            continue
        if GPU_SYMBOL.match(symbol.name) or any(belongs_to(symbol.name, framework) for framework in known):
            continue
        foreign = [n for n in binary.needed if n not in own_files and not SYSTEM_LIBRARY.match(n)]
        # A library that is not here may define anything, so then only the wheel's own prefixes count.
        if all(map(THEIR_LIBRARY.match, foreign)) or namespace(symbol.name) in own_names:
            found.append((binary, symbol))
    return found
