"""The one search: where, among candidates in order, an answer changes.

It knows nothing of what is asked. A candidate is either past the change or not, as a release has a name that came,
or lacks one that went.
"""

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Generic, TypeVar

T = TypeVar("T", bound=Hashable)


class Unknown(Enum):
    CANNOT_TELL = auto()


CANNOT_TELL = Unknown.CANNOT_TELL
Reply = bool | Unknown
"""Whether a candidate is past the change."""


class Order(Enum):
    HALVING = auto()
    WIDENING = auto()
    """The first, second, fourth, eighth and so on, then halving: for a change that is likely to be near the start."""


@dataclass(frozen=True)
class Boundary(Generic[T]):
    before: T | None
    """The last candidate that is not past the change, if any."""
    after: T | None
    """The first candidate that is past it, if any."""
    unknown: tuple[T, ...] = ()
    """Those between the two. None of them could tell, so the change may be at any of them."""


@dataclass(frozen=True)
class Ask(Generic[T]):
    candidate: T


def find(
    candidates: Sequence[T],
    is_past: Callable[[T], Reply],
    *,
    known: Mapping[T, Reply] | None = None,
    order: Order = Order.HALVING,
    likely: Collection[T] = (),
) -> Boundary[T]:
    """Returns where the answer changes. No candidate is asked twice, and none that is `known` is asked at all.

    The change is expected at one of the `likely` candidates, such as the feature releases, so those are asked first.
    """
    replies = dict(known or {})
    while True:
        following = step(candidates, replies, order=order, likely=likely)
        if isinstance(following, Boundary):
            return following
        replies[following.candidate] = is_past(following.candidate)


def step(
    candidates: Sequence[T], replies: Mapping[T, Reply], *, order: Order = Order.HALVING, likely: Collection[T] = ()
) -> Boundary[T] | Ask[T]:
    """Returns the boundary if the replies settle it, or else the candidate to ask next.

    If the answer changes more than once, the boundary is the one before the first candidate that is known to be past.
    """
    before: T | None = None
    after: T | None = None
    between: list[T] = []
    for candidate in candidates:
        reply = replies.get(candidate)
        if reply is True:
            after = candidate
            break
        if reply is False:
            before = candidate
            between = []
        else:
            between.append(candidate)

    untried = [candidate for candidate in between if candidate not in replies]
    if not untried:
        return Boundary(before, after, tuple(between))

    if order is Order.WIDENING:
        for candidate in _widening(candidates, likely):
            if candidate in untried:
                return Ask(candidate)
    untried_likely = [candidate for candidate in untried if candidate in likely]
    if untried_likely:
        return Ask(_middle(untried_likely))
    if after in likely:
        # If the change is where it was expected, the neighbour proves that with one question.
        return Ask(untried[-1])
    return Ask(_middle(untried))


def _widening(candidates: Sequence[T], likely: Collection[T]) -> list[T]:
    stops = [candidate for candidate in candidates if candidate in likely] or candidates
    return [stops[2**power - 1] for power in range(len(stops).bit_length())]


def _middle(candidates: Sequence[T]) -> T:
    return candidates[len(candidates) // 2]
