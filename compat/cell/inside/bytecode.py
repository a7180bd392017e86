"""Installed in a cell's environment: keeps Python's bytecode in the folder that COMPAT_BYTECODE names.

An entry is found by the content of its source, and not by a path or a time. So all environments can share the folder:
an edited file never gets the bytecode of the original, nor the other way round. No `__pycache__` is written, and only
the standard library's is read.
"""

from __future__ import annotations

import marshal
import os
import sys
import warnings
from importlib import machinery
from importlib.util import MAGIC_NUMBER, cache_from_source, source_hash

TYPE_CHECKING = False
if TYPE_CHECKING:  # every process starts with this module, and `typing` is slow to import
    from typing import Any

_FOLDER = os.environ.get("COMPAT_BYTECODE", "")
_STANDARD_LIBRARY = os.path.dirname(os.__file__) + "/"
_HEADER = MAGIC_NUMBER + (1).to_bytes(4, "little")
"""That of a .pyc file which Python does not check against its source. The next 8 bytes are ours to fill."""


def _entry(source: bytes) -> str:
    name = f"{source_hash(source).hex()}-{len(source)}-{sys.flags.optimize}"
    return os.path.join(_FOLDER, sys.implementation.cache_tag, name)


def _keep(entry: str, code: bytes) -> None:
    partial = f"{entry}.{os.urandom(4).hex()}.compat-partial"
    try:
        os.makedirs(os.path.dirname(entry), exist_ok=True)
        with open(partial, "wb") as stream:
            stream.write(_HEADER + source_hash(code) + code)
        os.replace(partial, entry)
    except OSError:  # a full disk costs only time
        if os.path.exists(partial):
            os.unlink(partial)


class SourceFileLoader(machinery.SourceFileLoader):
    def get_data(self, path: str) -> bytes:
        if path != cache_from_source(self.path):
            return super().get_data(path)
        entry = _entry(super().get_data(self.path))
        is_standard = path.startswith(_STANDARD_LIBRARY) and "-packages/" not in path
        if is_standard and not os.path.exists(entry):
            return super().get_data(path)  # what came with Python, which checks that itself
        kept = super().get_data(entry)
        if kept[:16] != _HEADER + source_hash(kept[16:]):
            raise OSError("the entry is damaged")
        return kept

    def source_to_code(self, data: Any, path: Any, *more: Any, **options: Any) -> Any:  # type: ignore[override]
        with warnings.catch_warnings():
            # Only the first import would show them, and under `-W error` it alone would fail.
            warnings.simplefilter("ignore")
            code = super().source_to_code(data, path, *more, **options)
        # A test may have patched Python's own loader, to rewrite what it imports.
        if isinstance(data, bytes) and not options and machinery.SourceFileLoader.source_to_code is _COMPILE:
            _keep(_entry(data), marshal.dumps(code))
        return code


_COMPILE = machinery.SourceFileLoader.source_to_code
if _FOLDER:
    sys.dont_write_bytecode = True
    _HOOK = machinery.FileFinder.path_hook(
        (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
        (SourceFileLoader, machinery.SOURCE_SUFFIXES),
        (machinery.SourcelessFileLoader, machinery.BYTECODE_SUFFIXES),
    )
    sys.path_hooks.insert(0, _HOOK)
    sys.path_importer_cache.clear()
