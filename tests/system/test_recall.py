"""A kept result stands only while every question has the same answer."""

import pytest
from packaging.version import Version

from compat.system import recall


class Table:
    def __init__(self, **rows):
        self.rows = rows
        self.first = rows.get("first")

    def get(self, key):
        return self.rows[str(key)]

    def itself(self):
        return self


@pytest.fixture
def run(tmp_path):
    def run(function, table, given="a"):
        """Returns the result, and whether it was worked out."""
        ran = []

        def noting(*arguments):
            ran.append(True)
            return function(*arguments)

        return recall.result_of(noting, given, [table], list[Version], tmp_path / "kept"), bool(ran)

    return run


def follow(key, table):
    return [Version(table.get(table.get(key)))]


def test_only_what_was_asked_counts(run):
    assert run(follow, Table(a="b", b="1", c="2")) == ([Version("1")], True)
    assert run(follow, Table(a="b", b="1", c="3")) == ([Version("1")], False)
    assert run(follow, Table(a="b", b="4", c="3")) == ([Version("4")], True)
    assert run(follow, Table(a="b", b="4", c="3", d="c"), given="d") == ([Version("3")], True)


def test_nothing_is_asked_after_an_answer_that_differs(run):
    run(follow, Table(a="b", b="1"))
    assert run(follow, Table(a="c", c="2")) == ([Version("2")], True)


def test_answers_that_were_asked_again_are_kept_again(run):
    run(follow, Table(a="b", b="1"))
    run(follow, Table(a="b", b="2"))
    assert run(follow, Table(a="c", b="2", c="3")) == ([Version("3")], True)


def test_an_attribute_and_a_release_as_an_argument(run):
    def by_release(_, table):
        return [table.get(table.first)]

    rows = {"1.0": Version("5"), "2.0": Version("6")}
    assert run(by_release, Table(first=Version("1.0"), **rows)) == ([Version("5")], True)
    assert run(by_release, Table(first=Version("1.0"), **rows)) == ([Version("5")], False)
    assert run(by_release, Table(first=Version("2.0"), **rows)) == ([Version("6")], True)


def test_an_object_cannot_pass_unnoted(run):
    with pytest.raises(TypeError, match="Table is not plain data"):
        run(lambda key, table: follow(key, table.itself()), Table(a="b", b="1"))


def test_other_code_works_it_out_again(run, monkeypatch):
    run(follow, Table(a="b", b="1"))
    monkeypatch.setattr(recall, "_own_code", lambda: "the next commit")
    assert run(follow, Table(a="b", b="1")) == ([Version("1")], True)


@pytest.mark.parametrize("damage", [lambda data: data[:-3], lambda _: b"", lambda _: b"\x01"])
def test_a_damaged_file_is_not_used(run, tmp_path, damage):
    run(follow, Table(a="b", b="1"))
    (tmp_path / "kept").write_bytes(damage((tmp_path / "kept").read_bytes()))
    assert run(follow, Table(a="b", b="1")) == ([Version("1")], True)


def test_half_a_character(run):
    assert run(follow, Table(**{"a": "\ud800", "\ud800": "1"})) == ([Version("1")], True)
