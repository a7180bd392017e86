"""A pass covers every module, and every use, and rests on nothing built for another release."""

import pytest
from support.project import COULD_NOT_TELL, HOLDS, STALE

NEWER = "from fakefw import newer"
GUARD = "try:\n    from . import {}\nexcept ImportError:\n    pass"


def failed(run):
    return {one["module"]: one["error"] for one in run.cell["failed_imports"]}


@pytest.mark.parametrize(
    ("init", "module", "matrix"),
    [
        ("", "layers", ""),
        ("import typing\nif typing.TYPE_CHECKING:\n    from . import layers", "layers", ""),
        (GUARD.format("layers"), "layers", 'imports = ["demo", "demo.layers"]'),
        (GUARD.format("fakefw"), "fakefw", 'imports = ["demo"]'),
    ],
    ids=["never imported", "lazy", "named by the matrix", "named after the framework"],
)
def test_a_module_that_the_floor_cannot_import_is_stale(project, init, module, matrix):
    run = project.pure(init).matrix(matrix).write({f"demo/{module}/__init__.py": "", f"demo/{module}/a.py": NEWER})
    run = run.verify()
    assert (run.summary, run.cell["place"]["file"]) == (STALE, f"demo/{module}/a.py"), run


def test_other_failures_are_listed_and_cost_only_themselves(project):
    modules = {
        "a_guarded": NEWER,
        "b_hangs": "import time; time.sleep(600)",
        "c_exits": "raise SystemExit(2)",
        "d_dies": "import os; os._exit(0)",
        "e_optional": "import plotting",
        "f_misspelt": "import fakefw; fakefw.misspelt",
        "g_broken": "assert 0, 'always'",
        "h_spoils": "import fakefw; fakefw.layers = None",
        "i_spoilt": "import fakefw; fakefw.layers.Dense",
        **dict.fromkeys(["left_out", "test_it", "scripts/run"], NEWER),
        "__main__": "raise SystemExit(2)",
    }
    project.pure(GUARD.format("a_guarded")).write({f"demo/{name}.py": code for name, code in modules.items()})
    run = project.matrix('imports-exclude = ["demo.left_*"]\ntimeout = "10s"').verify()
    assert (run.summary, len(run.json["cells"])) == (HOLDS, 1), run
    assert [name.removeprefix("demo.") for name in failed(run)] == list(modules)[:7]
    assert (failed(run)["demo.e_optional"], failed(run)["demo.g_broken"]) == (
        "plotting is not installed",
        "AssertionError: always",
    )
    assert "not imported: demo.b_hangs: it hangs" in project.compat("report").out


def test_an_unrecognised_failure_of_a_module_is_settled_by_a_control(project):
    project.pure().write({"demo/a.py": "import fakefw\nassert fakefw.size == 2", "demo/b.py": "assert 0"})
    run = project.verify()
    assert (run.summary, run.cell["regressions"]) == (STALE, ["demo.a"]), run
    assert project.compat("find", "fakefw", "--json").framework["verified"] == "1.1.0"


USES = """\
import fakefw
def save():
    return fakefw.layers.Norm()
def guarded():
    return fakefw.newer() if hasattr(fakefw, "newer") else fakefw.layers.Dense()
def of_a_plugin():
    return fakefw.in_no_release
"""


NORM = {"name": "fakefw.layers.Norm", "file": "demo/__init__.py", "line": 3, "column": 12, "since": "1.2.0"}
NORM |= {"removed": None, "fails_from": None}


def test_a_floor_that_lacks_what_a_function_uses_is_stale(project):
    run = project.pure(USES).verify()
    assert (run.summary, run.framework["unproved"]) == (STALE, [NORM]), run
    assert project.compat("scan", "--json").framework["in_functions"] == [NORM]
    for name in ("text", "markdown", "html", "junit"):
        page = project.compat("report", "--format", name).out
        label = "cause:  missing" if name == "text" else "Missing"
        assert f"{label}: fakefw.layers.Norm (exists since 1.2.0)" in page


def test_find_gives_both_figures_and_fix_takes_the_higher(project):
    found = project.pure(USES).compat("find", "fakefw", "--json").framework
    assert (found["verified"], found["search"]["imports_from"], found["unproved"]) == ("1.2.0", "1.0.0", [])
    assert "imports from 1.0.0; everything works from 1.2.0" in project.compat("report").out
    assert project.compat("fix").code == 0
    assert "fakefw>=1.2" in (project.root / "pyproject.toml").read_text()


def test_missing_names_in_functions_can_be_made_a_warning(project):
    project.pure(USES).write({"matrix.toml": 'on-unproved = "warn"\n[framework.fakefw]'})
    run = project.verify()
    assert (run.summary, run.framework["unproved"]) == (HOLDS, [NORM]), run
    assert "The floors hold" not in project.compat("report").out
    scanned = project.compat("scan", "--json")
    assert (scanned.code, scanned.framework["at_least"], scanned.framework["in_functions"]) == (0, None, [NORM])


def test_every_report_counts_what_was_silenced_and_what_was_trusted(project):
    trusted = "import fakefw\ndef f(other):\n    if other.suits(fakefw.__version__):\n        fakefw.newer()\n"
    run = project.pure(f"{trusted}def g():\n    fakefw.newer()  # compat: ignore").verify()
    assert (run.framework["silenced"], run.framework["trusted"]) == (1, 1), run
    pages = [project.compat("report", "--format", name).out for name in ("text", "markdown", "html", "junit")]
    for page in (*pages, project.compat("scan").out):
        assert ("Silenced: 1 use," in page, "Trusted: 1 use," in page) == (True, True)


def test_a_module_that_cannot_be_imported_here_still_has_its_names_looked_up(project):
    run = project.pure().write({"demo/plots.py": f"import plotting\n{NEWER}"}).verify()
    assert (run.summary, [use["name"] for use in run.framework["unproved"]]) == (STALE, ["fakefw.newer"])


def test_a_file_that_cannot_be_parsed_is_no_pass_until_it_is_excluded(project):
    project.pure().write({"demo/template.py": "{% if x %}"})
    assert (project.verify().code, project.compat("scan").code) == (3, 3)
    project.matrix('imports-exclude = ["demo.template"]')
    assert (project.verify().code, project.compat("scan").code) == (0, 0)


def with_tests(project, tests, code=""):
    check = 'requires = ["pytest"]\nchecks = [{ run = ["sh", "-c", "python -m pytest {project}/tests"] }]'
    return project.pure(code).matrix(check).write({"tests/test_it.py": f"import pytest, fakefw, demo\n{tests}"})


def test_only_tests_that_pass_in_the_control_count(project):
    tests = (
        "def test_new(): fakefw.newer()\ndef test_never(): assert 0\ndef test_ok(): pass\ndef test_no(): pytest.skip()"
    )
    run = with_tests(project, tests).verify()
    (check,) = run.cell["checks"]
    assert (run.summary, check["passed"], check["failed"], check["skipped"]) == (STALE, 1, 2, 1), run
    assert ([name.rpartition("::")[2] for name in run.cell["regressions"]], run.cell["subject"]) == (
        ["test_new"],
        "fakefw.newer",
    )


def test_what_a_failing_test_logged_is_not_its_cause(project):
    code = f"import logging\ndef go():\n    try:\n        {NEWER}\n    except ImportError:\n        logging.exception('old')"
    run = with_tests(project, "def test_it(): assert demo.go()", code).verify()
    assert (run.summary, run.cell["error"]) == ((1, "fail", "unknown", "unknown"), "AssertionError: assert None"), run
    assert project.compat("explain", run.cell["log"], "--json").json["blame"] == "unknown"


@pytest.mark.parametrize("tests", ["def test_it(): pytest.skip()", "pytest.importorskip('absent')", ""])
def test_tests_of_which_none_ran_are_no_pass(project, tests):
    run = with_tests(project, tests).verify()
    assert (run.summary, run.cell["cause"]) == (COULD_NOT_TELL, "no-test-ran"), run


def test_a_header_beyond_the_repository_is_part_of_a_wheels_key(project, tmp_path):
    (header := tmp_path / "value.h").write_text("#define VALUE fakefw::base()\n")
    project.native("VALUE").write({"csrc/ext.cpp": f'#include "{header}"\n' + project.read("csrc/ext.cpp")})
    assert [project.verify().cell["wheel_reused"] for _ in range(2)] == [False, True]
    header.write_text("#define VALUE fakefw::newer()\n")
    assert project.verify().summary == STALE


def test_every_variable_that_a_build_can_read_is_part_of_its_key(project):
    project.pure(before="import os; assert 'OLDPWD' not in os.environ")
    steps = [{}, {"OLDPWD": "/elsewhere"}, {"CI_BUILD_TYPE": "1"}, {"PATH": f"/more:{project.env['PATH']}"}]
    assert [project.verify(**env).cell["wheel_reused"] for env in steps] == [False, True, False, False]
