"""The one search, on numbers."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from compat.system.search import CANNOT_TELL, Ask, Boundary, Order, find, step

SOME = st.sets(st.integers(0, 40))


@given(st.integers(0, 40), st.integers(0, 41), SOME, SOME, st.sampled_from(Order))
def test_the_boundary_is_the_one_that_asking_every_candidate_gives(count, change, silent, likely, order):
    asked = []

    def is_past(number):
        asked.append(number)
        return CANNOT_TELL if number in silent else number >= change

    found = find(range(count), is_past, order=order, likely=likely)

    telling = [number for number in range(count) if number not in silent]
    before = max((number for number in telling if number < change), default=-1)
    after = min((number for number in telling if number >= change), default=count)
    assert found.before == (None if before == -1 else before)
    assert found.after == (None if after == count else after)
    assert found.unknown == tuple(range(before + 1, after))
    assert len(asked) == len(set(asked))


@pytest.mark.parametrize(
    ("options", "change", "expected"),
    [
        ({}, 11, [8, 12, 10, 11]),
        ({"known": {9: False, 12: True}}, 11, [11, 10]),
        ({"order": Order.WIDENING}, 6, [0, 1, 3, 7, 5, 6]),
        ({"likely": {4, 8, 12}}, 12, [8, 12, 11]),
        ({"likely": {4, 8, 12}}, 9, [8, 12, 11, 10, 9]),
        ({"likely": {4, 8, 12}, "order": Order.WIDENING}, 4, [4, 3]),
    ],
)
def test_the_order_of_questions(options, change, expected):
    asked = []

    def is_past(number):
        asked.append(number)
        return number >= change

    assert find(range(16), is_past, **options) == Boundary(change - 1, change)
    assert asked == expected


def test_a_step_needs_only_the_replies_so_far():
    assert step("abc", {}) == Ask("b")
    assert step("abc", {"b": False}) == Ask("c")
    assert step("abc", {"b": False, "c": True}) == Boundary("b", "c")


def test_of_two_changes_the_first_known_is_found():
    assert step("abcd", {"a": False, "b": True, "c": False, "d": True}) == Boundary("a", "b")
