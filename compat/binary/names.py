"""What a symbol's name says: whose it is, and how people write it."""

import contextlib
import ctypes
import re
from functools import cache

from compat.frameworks import Framework

GPU_SYMBOL = re.compile(r"_*(cu[A-Z]|cuda|cublas|cudnn|cufft|curand|cusolver|cusparse|nccl|nvrtc|nvtx|nvml|hip|roc)")
_LONGEST = 4096


@cache
def cxx_runtime() -> ctypes.CDLL | None:
    with contextlib.suppress(OSError):
        library = ctypes.CDLL("libstdc++.so.6")
        library["__cxa_demangle"]
        return library
    return None


def demangle(symbol: str) -> str:
    library = cxx_runtime()
    if not library or not re.fullmatch(rf"_Z[\w.$]{{1,{_LONGEST}}}", symbol, re.ASCII):
        return symbol
    function = library["__cxa_demangle"]
    function.restype = ctypes.c_void_p
    address = function(symbol.encode(), None, None, ctypes.byref(ctypes.c_int()))
    if not address:
        return symbol
    text = ctypes.string_at(address).decode(errors="replace")
    library.free(ctypes.c_void_p(address))
    return text


def namespace(symbol: str) -> str:
    """Returns the outermost C++ namespace or class, or a C name's first word."""
    if nested := re.match(r"_Z(?:T[VIS]|Thn\d+_|G?V)?N[KRO]*(\d+)", symbol):
        return symbol[nested.end() : nested.end() + int(nested[1])]
    return re.sub(r"^_Z\d+", "", symbol).lstrip("_").partition("_")[0]


def belongs_to(symbol: str, framework: Framework) -> bool:
    plain = re.sub(r"^_Z\d+", "", symbol)
    return (
        namespace(symbol) in framework.namespaces
        or plain.startswith(framework.c_prefixes)
        # torch defines pybind11's casters for its own types.
        or (namespace(symbol) == "pybind11" and any(f"N{len(n)}{n}" in symbol for n in framework.namespaces))
    )
