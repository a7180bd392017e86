"""After a failure, only what failed runs again."""

from collections import Counter

import pytest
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
