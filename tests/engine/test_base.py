"""`verify --base` and acknowledged floors: green on the debt that there is, and red on a new break."""

import pytest
from support import minifw
from support.changes import OWED, added, bound_to, started

PYTEST = 'requires = ["pytest"]\nchecks = [{ run = ["python", "-m", "pytest", "{project}/tests"] }]'
ACKNOWLEDGED = '[[override]]\nwhen = {}\nfloor = "1.2.0"\nreason = "users <b>wait</b>"\n'


def verify(project, *more):
    return project.verify("--base", "HEAD", *more)


def kinds(run):
    return sorted(one["kind"] for one in run.framework["known"])


def test_a_pass_runs_no_base(project, published):
    run = verify(started(project, published, {"demo/ops.py": ""}))
    assert (run.code, run.framework["drift"], "at the base" in run.err) == (0, "holds", False), run


def test_a_known_use_passes_and_never_makes_the_floor_hold(project, published):
    run = verify(started(project, published).write({"demo/ops.py": f"\n{OWED}"}))
    assert (run.summary, kinds(run)) == ((0, "fail", "release", "stale"), ["use"]), run
    assert "Nothing new fails" in project.compat("report").out
    project.write({"demo/new.py": OWED})
    shown = project.compat("verify", "--base", "HEAD", GITHUB_ACTIONS="true")
    (annotation,) = [line for line in shown.out.splitlines() if line.startswith("::")]
    assert (shown.code, annotation.startswith("::error file=demo/new.py,line=5,")) == (1, True), shown
    assert ("This change raises the minifw" in shown.out, "blame" in shown.out) == (True, False)


def test_a_module_is_known_if_it_fails_in_the_same_way(project, published):
    broken = minifw.HEAD + minifw.failing("raise", 1)
    started(project, published, {"demo/broken.py": broken, "demo/fine.py": ""}).git("mv", "demo/broken.py", "demo/b.py")
    renamed = verify(project)
    assert (renamed.code, kinds(renamed)) == (0, ["module", "use"]), renamed
    other = verify(project.write({"demo/fine.py": broken}))
    assert (other.code, other.cell["regressions"]) == (1, ["demo.fine"]), other
    worse = verify(project.write({"demo/fine.py": "", "demo/b.py": broken.replace("no good", "worse")}))
    assert (worse.code, worse.cell["since_base"]) == (1, "new"), worse


def test_a_known_test_hides_no_new_one(project, published):
    test = "import minifw\ndef test_{}():\n    assert minifw.size >= 1\n"
    started(project, published, {"tests/test_a.py": test.format("a")}, matrix=PYTEST)
    known = verify(project)
    assert (known.code, kinds(known)) == (0, ["test", "use"]), known
    new = verify(project.write({"tests/test_b.py": test.format("b")}))
    assert (new.code, [name.rpartition("::")[2] for name in new.cell["regressions"]]) == (1, ["test_b"]), new


@pytest.mark.parametrize("file", ["demo/__init__.py", "tools/backend.py"])
def test_a_known_import_or_build_hides_no_new_use(project, published, file):
    started(project, published).write({file: "raise RuntimeError('no good')"}).commit()
    known = verify(project)
    assert (known.code, kinds(known)) == (0, ["cell", "use"]), known
    new = verify(project.write({"demo/new.py": OWED}))
    assert (new.code, added(new)) == (1, [("demo/new.py", 5)]), new


def test_a_lowered_bound_and_a_lost_one_are_changes(project, published):
    started(project, published, bound=">=1.1")
    lowered = verify(bound_to(project, ">=1.0"))
    assert (lowered.code, lowered.framework["added"][0]["admitted_by"]["file"]) == (1, "pyproject.toml"), lowered
    beside_debt = verify(bound_to(project.commit(), ""))
    assert (beside_debt.code, beside_debt.cell["verdict"], beside_debt.framework["verified"]) == (1, "fail", None)
    bound_to(project, ">=1.0").write({"demo/ops.py": ""}).commit()
    lost = verify(bound_to(project, ""))
    assert (lost.code, lost.framework["drift"]) == (1, "undeclared"), lost
    assert verify(project.commit()).code == 0


def test_a_base_that_gives_no_verdict_cannot_tell(project, published):
    started(project, published, {"demo/ops.py": "", "demo/__init__.py": "import absent_package"})
    run = verify(project.write({"demo/__init__.py": minifw.HEAD + minifw.failing("raise", 1)}))
    assert (run.code, run.cell["since_base"]) == (3, "unclear"), run


def test_an_acknowledged_floor_passes_with_its_reason_until_it_ends(project, published):
    started(project, published, matrix=f"{ACKNOWLEDGED}until = 2999-01-01")
    assert project.verify().summary == (0, "pass", None, "untested")
    for form in ("text", "markdown", "html", "junit"):
        shown = project.compat("report", "--format", form)
        assert (shown.code, "wait" in shown.out, "floors hold" in shown.out, "<failure" in shown.out) == (0, True, False, False)  # fmt: skip
    for command in ("lint", "scan"):
        shown = project.compat(command)
        assert (shown.code, "users <b>wait</b>" in shown.out) == (0, True), shown
    project.write({"demo/new.py": "from minifw import new3"})
    assert [project.compat(command).code for command in ("verify", "scan")] == [1, 1]
    project.write({"demo/new.py": ""}).matrix(f"{ACKNOWLEDGED}until = 2020-01-01", "minifw")
    assert [project.compat(command).code for command in ("verify", "scan", "lint")] == [1, 1, 1]
    ended = project.commit().compat("verify", "--base", "HEAD")
    assert (ended.code, "No longer acknowledged" in ended.out) == (1, True), ended
    assert bound_to(project, ">=2.0").verify().summary == (0, "pass", None, "holds")


def test_only_a_reason_acknowledges_and_taking_it_away_is_a_change(project, published):
    started(project, published, matrix=ACKNOWLEDGED).matrix("", "minifw")
    assert [project.compat(command, "--base", "HEAD").code for command in ("verify", "scan")] == [1, 1]
    project.matrix(ACKNOWLEDGED.partition("reason")[0], "minifw")
    assert project.verify().summary == (1, "pass", None, "untested")
    assert verify(project).code == 1
