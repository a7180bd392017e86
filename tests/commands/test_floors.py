"""Which floor, and which cap. fakefw gains `newer` in 1.2, and loses `older` in 2.0."""

from datetime import date, timedelta

import pytest
from support import wheels

from compat.results.policy import Policy

CODE = """\
import fakefw
def f():
    return fakefw.newer()
if fakefw.__version__ >= "1.1":
    size = 2
else:
    size = 1
"""
AGES = {"1.0.0": 1500, "1.1.0": 1000, "1.1.1": 100, "1.2.0": 700, "1.3.0": 300, "2.0.0": 10}


def day(age):
    return date.today() - timedelta(age)


@pytest.fixture
def dated(project, index, own_cache):
    index.dates |= {f"fakefw-{release}": str(day(age)) for release, age in AGES.items()}
    return project.pure(CODE)


def test_there_is_a_row_for_each_minor_release(dated):
    rows = dated.manifest(["fakefw>=1.0,<2"]).compat("floors", "--json").framework["floors"]
    assert [(row["release"], row["age_in_days"], row["lacks"], row["guards"], row["lines"]) for row in rows] == [
        ("1.0.0", 1500, 1, 0, 0),
        ("1.1.0", 1000, 1, 1, 3),
        ("1.2.0", 700, 0, 1, 3),
        ("1.3.0", 300, 0, 1, 3),
        ("2.0.0", 10, None, 1, 3),
    ]
    assert [row["is_above_cap"] for row in rows] == [False] * 4 + [True]
    assert "The cap keeps out fakefw 2.0.0." in dated.compat("scan").out


def test_every_format_of_the_report_has_the_table_and_the_page_names_the_project(dated):
    dated.commit().compat("find", "fakefw")
    rows = dated.compat("report", "--json").framework["floors"]
    assert [row["verdicts"] for row in rows][1:3] == [{"1.1.1": "fail"}, {"1.2.0": "pass"}]
    assert f"1.2.0   {day(700)}  1y 10m" in dated.compat("report").out
    assert f"| 1.2.0 | {day(700)} | 1y 10m |" in dated.compat("report", "--format", "markdown").out
    page = dated.compat("report", "--format", "html").out
    assert "<b>demo</b> 1" in page and dated.git("rev-parse", "HEAD")[:10] in page and 'class="bar goes"' in page
    dated.write({"demo/more.py": ""})
    assert not any(row["verdicts"] for row in dated.compat("floors", "--json").framework["floors"])


@pytest.mark.parametrize(
    ("policy", "floor", "dropped", "note"),
    [
        ("spec0", "1.0", 2, "fakefw 1.0 to 1.1 may be dropped"),
        ("SPEC 0", "1.2", 0, f"fakefw 1.2 may be dropped from {Policy('', 24).end_for(day(700))}"),
        ("2 years", "1.3", 0, "still covers fakefw 1.2"),
        ("the last 2 minor releases", "1.1.1", 2, f"fakefw 1.1 to 1.2 may be dropped, since {day(10)}"),
        ("1 month", "2", 0, "no release of fakefw may be dropped"),
    ],
)
def test_a_policy_says_what_may_be_dropped_and_from_when(dated, policy, floor, dropped, note):
    linted = dated.manifest([f"fakefw>={floor}"]).matrix(f'support = "{policy}"').compat("lint")
    assert linted.code == 0 and note in linted.out
    assert sum(row["may_be_dropped"] for row in dated.compat("floors", "--json").framework["floors"]) == dropped


def test_a_month_that_is_too_short_ends_on_its_last_day():
    assert Policy.parse("6 months").end_for(date(2024, 8, 31)) == date(2025, 2, 28)


@pytest.mark.parametrize(
    ("code", "cap", "says"),
    [
        ("", "1.2", "The cap on fakefw can go: 2.0.0"),
        ("from fakefw import older", "1.2", "can be raised to admit 1.3.0; 2.0.0 fails."),
        ("from fakefw import older", "2", "cannot be raised: 2.0.0 fails."),
    ],
)
def test_find_tells_how_far_a_cap_can_go(project, code, cap, says):
    run = project.pure(code, [f"fakefw>=1.0,<{cap}"]).compat("find", "fakefw", "--above")
    assert run.code == 0 and says in run.out, run


def test_a_release_candidate_is_tried_only_when_asked_for(project, published, own_cache):
    wheels.fakefw(published, "2.1.0rc1")
    project.pure()
    assert [project.verify(flag).cell["version"] for flag in ("--latest", "--pre")] == ["2.0.0", "2.1.0rc1"]
    assert project.compat("find", "fakefw", "--pre", "--json").framework["search"]["highest"] == "2.1.0rc1"


@pytest.mark.parametrize(
    ("page", "markers", "row"),
    [
        ("README.md", "<!-- compat:start -->\n<!-- compat:end -->", "| fakefw>=1.0 | linux-"),
        ("README.rst", ".. compat:start\n.. compat:end", "   * - fakefw>=1.0\n     - linux-"),
    ],
)
def test_markers_can_be_added_after_the_results(project, page, markers, row):
    project.pure().write({page: "Top\n\nEnd\n"}).verify()
    project.write({page: f"Top\n\n{markers}\n\nEnd\n"})
    assert [project.compat("report", "--update", page, *more).code for more in ([], ["--check"])] == [0, 0]
    text = project.read(page)
    assert text.count(row) == text.count("fakefw") == 1 and "rift" not in text and text.endswith("\n\nEnd\n")
