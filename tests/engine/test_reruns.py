"""After a failure, only what failed runs again."""

from collections import Counter

import pytest
from support import wheels
from support.project import STALE

HEAD = """\
import os, pathlib
import fakefw, pytest
IS_OLD = fakefw.__version__ < "1.2"
with open(os.environ["RAN"], "a") as ran:
    ran.write(f"import {__name__}\\n")
@pytest.fixture(autouse=True)
def counted(request):
    with open(os.environ["RAN"], "a") as ran:
        ran.write(f"{request.node.name}\\n")
"""
PASSING = HEAD + "def test_slow(): pass\n"
REGRESSIONS = f"""{HEAD}
def test_name(): fakefw.newer
def test_value(): assert not IS_OLD
@pytest.mark.parametrize("n", [1, 2])
def test_error(n):
    if IS_OLD: raise ValueError(f"too old for {{n}}")
"""


@pytest.fixture
def suite(project, tmp_path):
    project.env["RAN"] = str(tmp_path / "ran")
    project.pure().matrix('requires = ["pytest"]\nchecks = [{ run = ["python", "-m", "pytest", "{project}/tests"] }]')
    return project.write({"tests/test_passing.py": PASSING})


def counts(project):
    return Counter(project.read("../ran").splitlines())


def test_the_suite_runs_once_and_each_cause_gets_a_line(suite):
    run = suite.write({"tests/test_new.py": REGRESSIONS}).verify()
    assert (run.summary, len(run.cell["regressions"])) == (STALE, 4), run
    assert (counts(suite)["test_slow"], counts(suite)["import test_passing"]) == (1, 1)
    others = [([name.rpartition(":")[2] for name in one["names"]], one["error"]) for one in run.cell["other_causes"]]
    assert (run.cell["subject"], others) == (
        "fakefw.newer",
        [
            (["test_value"], "AssertionError: assert not True"),
            (["test_error[1]", "test_error[2]"], "ValueError: too old for 1"),
        ],
    )
    assert run.json["cells"][1]["is_partial"]
    rows = suite.compat("floors", "--json").framework["floors"]
    assert [row["verdicts"] for row in rows if row["verdicts"]] == [{"1.0.0": "fail"}]
    assert len(list(suite.root.glob(".compat/logs/*.log"))) == run.attempts
    for form in ("text", "markdown", "html", "junit"):
        assert "too old for 1" in suite.compat("report", "--format", form).out

    explained = suite.compat("explain", run.cell["log"], "--json").json
    fields = ("blame", "cause", "subject", "error", "place")
    assert [explained[field] for field in fields] == [run.cell[field] for field in fields]


@pytest.mark.parametrize(
    "tests",
    [
        "STATE = []\ndef test_a(): STATE.append(IS_OLD)\ndef test_b(): assert True not in STATE\n",
        "STATE = []\ndef test_a(): IS_OLD or STATE.append(1)\ndef test_b(): assert STATE\n",
    ],
    ids=["passes alone", "fails alone on every release"],
)
def test_a_failure_that_rests_on_an_earlier_test_gets_the_suite(suite, tests):
    run = suite.write({"tests/test_order.py": HEAD + tests}).verify()
    assert (run.summary, run.cell["regressions"][0].endswith("test_b")) == (STALE, True), run


def test_a_file_that_is_not_collected_is_tried_by_itself(suite):
    run = suite.write({"tests/test_new.py": f"{HEAD}assert not IS_OLD\ndef test_a(): pass\n"}).verify()
    assert (run.summary, run.json["cells"][1]["verdict"], counts(suite)["test_slow"]) == (STALE, "pass", 1), run


def test_a_module_that_fails_does_not_run_the_suite_again(suite):
    run = suite.write({"demo/late.py": "import fakefw\nif fakefw.__version__ < '1.2': 1 / 0"}).verify()
    assert (run.summary, run.cell["regressions"], counts(suite)["test_slow"]) == (STALE, ["demo.late"], 1), run


def test_a_flaky_test_hides_no_regression_that_needs_its_suite(suite):
    tests = """
STATE = []
def test_a(): IS_OLD or STATE.append(1)
def test_b(): assert STATE
def test_flaky(): assert not IS_OLD or open(os.environ["RAN"]).read().count("test_flaky") > 2
"""
    run = suite.write({"tests/test_order.py": HEAD + tests}).verify()
    assert (run.summary, [name.rpartition(":")[2] for name in run.cell["regressions"]]) == (STALE, ["test_b"]), run


@pytest.mark.parametrize("dist", ["load", "loadgroup"])
def test_xdist_runs_only_what_failed_too(suite, published, dist):
    wheels.repack(published, ["pytest-xdist", "execnet"])
    run = f'["python", "-m", "pytest", "{{project}}/tests", "-n", "1", "--dist", "{dist}"]'
    suite.matrix(f'requires = ["pytest", "pytest-xdist"]\nchecks = [{{ run = {run} }}]')
    tests = "@pytest.mark.xdist_group('one')\ndef test_new(): assert not IS_OLD\ndef test_beside(): pass\n"
    run = suite.write({"tests/test_new.py": HEAD + tests}).verify()
    assert (run.summary, counts(suite)["test_slow"], counts(suite)["test_beside"]) == (STALE, 1, 1), run


def test_of_two_failing_checks_the_releases_is_the_one_to_debug(project):
    checks = ", ".join(f'{{ run = ["python", "{{project}}/{name}.py"] }}' for name in ("old", "new"))
    project.pure().matrix(f"checks = [{checks}]")
    scripts = {"old.py": "raise KeyError('always')", "new.py": "import fakefw\nassert fakefw.__version__ > '1.1'"}
    run = project.write(scripts).verify()
    assert (run.summary, run.cell["reproduce"].endswith("new.py")) == (STALE, True), run
    assert [one["is_regression"] for one in run.cell["other_causes"]] == [False]

    assert project.write(dict.fromkeys(scripts, "")).verify().code == 0
    assert len(list(project.root.glob(".compat/logs/*.log"))) == 1


def test_what_is_published_meanwhile_does_not_reach_a_later_attempt(project, published, tmp_path):
    wheels.wheel(published, "helper", "1", {"helper.py": "VERSION = 1"})
    (tmp_path / "later").mkdir()
    wheels.wheel(tmp_path / "later", "helper", "2", {"helper.py": "VERSION = 2"})
    check = f"""
        import shutil, fakefw, helper
        shutil.copytree({str(tmp_path / "later")!r}, {str(published)!r}, dirs_exist_ok=True)
        assert helper.VERSION == 2 or fakefw.__version__ >= "1.2"
    """
    project.pure(dependencies=["fakefw>=1.0", "helper"]).write({"check.py": check})
    run = project.matrix('checks = [{ run = ["python", "{project}/check.py"] }]').verify()
    assert run.summary == STALE, run
