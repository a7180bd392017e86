"""The order in which releases are tried. It knows only "build this one" and "can this one be ruled out cheaply"."""

from collections.abc import Callable, Mapping, Sequence
from typing import Generic, TypeVar

from compat.results.model import Outcome
from compat.system import search

T = TypeVar("T")
FAILURES = (Outcome.FAILED, Outcome.SCREENED)
_PASSES: dict[Outcome, search.Reply] = {
    Outcome.PASSED: True,
    Outcome.FAILED: False,
    Outcome.SCREENED: False,
    Outcome.INCONCLUSIVE: search.CANNOT_TELL,
}


class Walk(Generic[T]):
    def __init__(
        self,
        releases: Sequence[T],
        build: Callable[[T], Outcome],
        screen: Callable[[T], bool],
        is_patch: Callable[[T], bool] = lambda _: False,
        expect: Callable[[list[T]], None] = lambda _: None,
    ) -> None:
        """A release that `is_patch` is seldom a floor, so it is tried only when the others have narrowed the search.

        `expect` hears which screens are likely to come, in order. The walk never depends on it.
        """
        self.releases = releases
        self.known: dict[int, Outcome] = {}
        self._build = build
        self._screen = screen
        self._expect = expect
        self._last = len(releases) - 1
        self._patches = {index for index, release in enumerate(releases[:-1]) if is_patch(release)}

    def run(self, start: int, *, every: bool = False) -> None:
        if every:
            for index in dict.fromkeys([start, *range(len(self.releases))]):
                self._try(index, screen=False)
            return
        path = [index for index in self._untried(start, len(self.releases)) if index not in self._patches]
        self._announce([start, *_likely_screens(path, {})])
        # The newest is built even if screened: "broken" must not rest on headers alone.
        self._try(start, screen=start != self._last)
        self._climb(path)
        while self._lowest_pass() is None and (gaps := self._untried(-1, len(self.releases))):
            # Passing is not monotonic, so "broken" takes every release. The furthest from those tried is next.
            gaps.sort(key=lambda index: -min(abs(index - tried) for tried in self.known))
            self._announce(gaps)
            self._try(gaps[0])
        self._descend(start)

    @property
    def lowest_passed(self) -> T | None:
        index = self._lowest_pass()
        return None if index is None else self.releases[index]

    @property
    def decisive_screen(self) -> T | None:
        """The last failure before the lowest pass, or with no pass the first, if it was only screened."""
        failed = sorted(index for index, outcome in self.known.items() if outcome in FAILURES)
        passed = self._lowest_pass()
        if passed is not None:
            failed = [index for index in reversed(failed) if index < passed]
        return self.releases[failed[0]] if failed and self.known[failed[0]] is Outcome.SCREENED else None

    def _try(self, index: int, *, screen: bool = True) -> None:
        if not (screen and self._ruled_out(index)):
            self.known[index] = self._build(self.releases[index])

    def _ruled_out(self, index: int) -> bool:
        if self._screen(self.releases[index]):
            self.known[index] = Outcome.SCREENED
        return self.known.get(index) is Outcome.SCREENED

    def _announce(self, indexes: Sequence[int]) -> None:
        self._expect([self.releases[index] for index in indexes])

    def _untried(self, above: int, below: int) -> list[int]:
        return [index for index in range(above + 1, below) if index not in self.known]

    def _lowest_pass(self) -> int | None:
        return min((index for index, outcome in self.known.items() if outcome is Outcome.PASSED), default=None)

    def _climb(self, path: Sequence[int]) -> None:
        """Upwards in growing strides: floors are mostly near the bound, and new releases are the largest."""
        stride = 1
        while self._lowest_pass() is None and path:
            screened = self._count_screened(path)
            if screened:
                steps, stride = screened + 1, 1
            else:
                steps, stride = stride, stride * 2
            index, path = path[min(steps, len(path)) - 1], path[steps:]
            self._try(index, screen=index != self._last)

    def _count_screened(self, path: Sequence[int]) -> int:
        """Returns how many at the start of `path` are ruled out."""
        answers: dict[int, bool] = {}

        def ruled_out(index: int) -> bool:
            self._announce(_likely_screens(path, answers))
            answers[index] = self._ruled_out(index)
            return answers[index]

        return _count_ruled_out(path, ruled_out)

    def _descend(self, start: int) -> None:
        """Downwards from the lowest pass, to the release after the last failure."""
        while (passed := self._lowest_pass()) is not None:
            replies = {index: _PASSES[outcome] for index, outcome in self.known.items()}
            likely = set(range(len(self.releases))) - self._patches
            if passed == start:  # the start was a guess at the floor itself, so its neighbour comes first
                likely = {start}
            following = search.step(range(len(self.releases)), replies, likely=likely)
            if not isinstance(following, search.Ask):
                return
            self._try(following.candidate)


def _count_ruled_out(path: Sequence[int], ruled_out: Callable[[int], bool]) -> int:
    # Every second one is asked first, so the first is screened only if the second passes its screen.
    found = search.find(path, lambda index: not ruled_out(index), order=search.Order.WIDENING, likely=path[1::2])
    return len(path) if found.after is None else path.index(found.after)


def _likely_screens(path: Sequence[int], answers: Mapping[int, bool]) -> list[int]:
    """Returns those that are still to come if none of them rules its release out, and then if only the first does."""
    first = _screens_to_come(path, answers)
    return [*first, *_screens_to_come(path, {**answers, **dict.fromkeys(first[:1], True)})]


def _screens_to_come(path: Sequence[int], answers: Mapping[int, bool]) -> list[int]:
    asked = []

    def assume(index: int) -> bool:
        asked.append(index)
        return answers.get(index, False)

    _count_ruled_out(path, assume)
    return [index for index in asked if index not in answers]


def answer(outcomes: Mapping[int, Outcome], count: int) -> tuple[int | None, bool]:
    """Returns the lowest release that passed, and whether it is settled that this is the floor, or that none is."""
    passed = min((index for index, outcome in outcomes.items() if outcome is Outcome.PASSED), default=None)
    if passed is None:
        return None, all(outcomes.get(index) in FAILURES for index in range(count))
    return passed, passed == 0 or outcomes.get(passed - 1) in FAILURES


def highest(releases: Sequence[T], outcomes: dict[int, Outcome], build: Callable[[T], Outcome]) -> T | None:
    """Returns the highest release that passes, by the newest and then by bisection. `outcomes` gains those tried."""
    passed = max((index for index, outcome in outcomes.items() if outcome is Outcome.PASSED), default=None)
    if passed is None:
        return None

    def does_not_pass(index: int) -> bool:
        outcomes[index] = build(releases[index])
        return outcomes[index] is not Outcome.PASSED

    above = range(passed + 1, len(releases))
    known = {index: True for index in outcomes if index > passed}
    if above and not known:
        known[above[-1]] = does_not_pass(above[-1])
    last = search.find(above, does_not_pass, known=known).before
    return releases[passed if last is None else last]
