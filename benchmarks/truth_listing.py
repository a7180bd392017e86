"""truth_listing.py PACKAGE QUERIES: writes the names, members, keywords and calls that the running framework has.

It runs on the Pythons that old releases need, from 3.8.
"""

from __future__ import annotations

import contextlib
import importlib
import inspect
import json
import sys
import types
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

ON_REQUEST = {
    "torch": "utils.checkpoint utils.cpp_extension utils.data fx onnx profiler export nn.attention _dynamo "
    "distributed.rpc distributed.fsdp distributed.tensor distributed.checkpoint",
    "jax": "numpy scipy.linalg scipy.special scipy.stats extend.core interpreters.mlir lib.xla_client "
    "experimental.sparse experimental.pallas",
}
"""Subpackages that importing the framework may not import."""
PUBLIC_DEPTH, PRIVATE_DEPTH = 4, 3


def calls(name: str, function: Any, given: int = 0) -> Iterator[str]:
    """Yields each keyword, and the shortest and the longest call. `given` is 1 for a method."""
    try:
        parameters = list(inspect.signature(function).parameters.values())[given:]
    except (TypeError, ValueError):
        return
    named = [one for one in parameters if one.kind in (one.POSITIONAL_OR_KEYWORD, one.KEYWORD_ONLY)]
    yield from (f"{name}({one.name}=)" for one in named)
    positional = [one for one in parameters if one.kind in (one.POSITIONAL_ONLY, one.POSITIONAL_OR_KEYWORD)]
    needed = [f"{one.name}=_" for one in named if one.kind == one.KEYWORD_ONLY and one.default is one.empty]
    for count in {sum(one.default is one.empty for one in positional), len(positional)}:
        yield f"{name}({', '.join(['_'] * count + needed)})"


def attributes(owner: Any, names: list[str]) -> Iterator[tuple[str, Any]]:
    for name in sorted(set(names)):
        if name.isidentifier() and not name.startswith("__"):
            with contextlib.suppress(Exception):
                yield name, getattr(owner, name)


def of_class(name: str, kind: Any) -> Iterator[str]:
    if isinstance(kind.__init__, types.FunctionType):
        yield from calls(name, kind.__init__, 1)
    for member, value in attributes(kind, dir(kind) + dir(type(kind))):
        yield f"{name}.{member}"
        if not member.startswith("_") and isinstance(vars(kind).get(member), types.FunctionType):
            yield from calls(f"{name}().{member}", value, 1)


def listing(package: str) -> Iterator[str]:
    importlib.import_module(package)
    for name in ON_REQUEST.get(package, "").split():
        with contextlib.suppress(Exception):
            importlib.import_module(f"{package}.{name}")
    described = {}  # holds each value, so that no other takes its id
    for name in sorted((name for name in sys.modules if name.split(".")[0] == package), key=len):
        if name.count(".") < (PRIVATE_DEPTH if "._" in name else PUBLIC_DEPTH):
            yield name
            for attribute, value in attributes(sys.modules[name], dir(sys.modules[name])):
                yield (dotted := f"{name}.{attribute}")
                is_own = callable(value) and str(getattr(value, "__module__", "")).startswith(package)
                if is_own and "._" not in dotted and id(value) not in described:
                    described[id(value)] = value
                    yield from of_class(dotted, value) if isinstance(value, type) else calls(dotted, value)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    Path(sys.argv[2]).write_text(json.dumps(sorted(set(listing(sys.argv[1])))))
