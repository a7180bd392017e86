"""Lets a syntax tree be walked that is as deep as Python itself accepts, as a long chain of `elif` is."""

import contextlib
import sys
from collections.abc import Iterator

_LIMIT = 12_000


@contextlib.contextmanager
def deep() -> Iterator[None]:
    before = sys.getrecursionlimit()
    sys.setrecursionlimit(max(before, _LIMIT))
    try:
        yield
    finally:
        sys.setrecursionlimit(before)
