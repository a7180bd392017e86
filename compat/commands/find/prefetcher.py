"""Answers that will probably be wanted, worked out while the search waits for another."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Generic, TypeVar

from compat.system import background

K = TypeVar("K")
V = TypeVar("V")


class Prefetcher(Generic[K, V]):
    def __init__(self, work: Callable[[K, threading.Event], V]) -> None:
        """The event tells `work` that its answer is no longer wanted."""
        self._work = work
        self._started: dict[K, tuple[Future[V], threading.Event]] = {}

    def expect(self, keys: Sequence[K]) -> None:
        """Starts these, and stops all others that are still running."""
        for key, (future, stop) in list(self._started.items()):
            if key not in keys and not future.done():
                stop.set()
                del self._started[key]
        for key in keys:
            self._start(key)

    def answer(self, key: K) -> V:
        return self._start(key).result()

    def _start(self, key: K) -> Future[V]:
        if key not in self._started:
            stop = threading.Event()
            self._started[key] = background.start(lambda: self._work(key, stop)), stop
        return self._started[key][0]
