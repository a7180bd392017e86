"""The order in which releases are tried. It knows only "build this one" and "can this one be ruled out cheaply"."""

from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from typing import Generic, TypeVar

from compat.model import Outcome

T = TypeVar("T")
FAILURES = (Outcome.FAILED, Outcome.SCREENED)
_FIRST_SCREEN_STRIDE = 4


class Walk(Generic[T]):
    def __init__(self, releases: Sequence[T], build: Callable[[T], Outcome], screen: Callable[[T], bool]) -> None:
        self.releases = releases
        self.known: dict[int, Outcome] = {}
        self._build = build
        self._screen = screen

    def run(self, start: int, *, every: bool = False) -> None:
        self._try(start, screen=False)
        if every:
            for index in self._untried(-1, len(self.releases)):
                self._try(index, screen=False)
            return
        self._climb(start)
        while self._lowest_pass() is None and (gaps := self._untried(-1, len(self.releases))):
            # Passing is not monotonic, so "broken" takes every release. The furthest from those tried is next.
            self._try(max(gaps, key=lambda index: min(abs(index - tried) for tried in self.known)))
        self._descend(start)

    def _try(self, index: int, *, screen: bool = True) -> None:
        if not (screen and self._ruled_out(index)):
            self.known[index] = self._build(self.releases[index])

    def _ruled_out(self, index: int) -> bool:
        if self._screen(self.releases[index]):
            self.known[index] = Outcome.SCREENED
        return self.known.get(index) is Outcome.SCREENED

    def _untried(self, above: int, below: int) -> list[int]:
        return [index for index in range(above + 1, below) if index not in self.known]

    def _lowest_pass(self) -> int | None:
        return min((index for index, outcome in self.known.items() if outcome is Outcome.PASSED), default=None)

    def _climb(self, at: int) -> None:
        """Upwards in growing strides: floors are mostly near the bound, and new releases are the largest."""
        stride, last = 1, len(self.releases) - 1
        while self._lowest_pass() is None and at < last:
            unscreened = self._first_unscreened(at)
            if unscreened > at + 1:
                at, stride = min(unscreened, last), 1
            else:
                at, stride = min(at + stride, last), stride * 2
            # The newest is built even if screened: "broken" must not rest on headers alone.
            self._try(at, screen=at != last)

    def _first_unscreened(self, failed: int) -> int:
        end, stride = len(self.releases), _FIRST_SCREEN_STRIDE
        while failed < end - 1 and self._ruled_out(ahead := min(failed + stride, end - 1)):
            failed, stride = ahead, stride * 2 if stride > _FIRST_SCREEN_STRIDE else stride + 1
        return bisect_left(
            range(end), True, failed + 1, min(failed + stride, end), key=lambda i: not self._ruled_out(i)
        )

    def _descend(self, start: int) -> None:
        while (passed := self._lowest_pass()) is not None:
            failed = max((i for i, outcome in self.known.items() if i < passed and outcome in FAILURES), default=-1)
            if not (gap := self._untried(failed, passed)):
                return
            # The start was a guess at the floor itself, so its neighbour most likely ends the search.
            self._try(gap[-1] if passed == start else gap[len(gap) // 2])


def answer(outcomes: Mapping[int, Outcome], count: int) -> tuple[int | None, bool]:
    """The lowest release that passed, and whether the evidence settles that it is the floor, or that there is none."""
    passed = min((index for index, outcome in outcomes.items() if outcome is Outcome.PASSED), default=None)
    if passed is None:
        return None, all(outcomes.get(index) in FAILURES for index in range(count))
    return passed, passed == 0 or outcomes.get(passed - 1) in FAILURES
