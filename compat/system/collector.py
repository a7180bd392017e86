"""Holds Python's cycle collector back while much is made that lasts, such as modules and syntax trees."""

import contextlib
import gc
from collections.abc import Iterator


@contextlib.contextmanager
def paused() -> Iterator[None]:
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.freeze()  # or the first collection would go through all that was made meanwhile
            gc.enable()
