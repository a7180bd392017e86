"""No failure is excused by its kind, and none is blamed without its experiment. Each fault has a twin that holds."""

import json

import pytest
from support import minifw, wheels
from support.minifw import COVER, HEAD
from support.project import COULD_NOT_TELL, HOLDS, STALE


@pytest.fixture
def mini(project, published, index):
    minifw.publish(published)

    def make(files, matrix="", needs=()):
        return project.pure("", ["minifw>=1.0", *needs], "minifw").matrix(matrix, "minifw").write(files)

    return make


def with_checks(mini, *commands, files=(), requires=("pytest",)):
    checks = ", ".join(f"{{ run = {json.dumps(['sh', '-c', command])} }}" for command in commands)
    return mini(dict(files), f"requires = {json.dumps(requires)}\nchecks = [{checks}]")


def suite(*bodies):
    return {"test_it.py": HEAD + "".join(f"def test_{n}():\n    {body}\n" for n, body in enumerate(bodies))}


PYTEST = "python -m pytest {project}/test_it.py"
WAYS = ["exit", "exit 0", "end", "abort", "no gpu", "misspelt", "backport", "sibling", "its requirement"]


def test_a_module_that_works_later_counts_however_it_fails(mini):
    later = {f"demo/later{n}.py": HEAD + minifw.failing(way, 2) for n, way in enumerate(WAYS)}
    never = {f"demo/never{n}.py": HEAD + minifw.failing(way, minifw.NEVER) for n, way in enumerate(WAYS)}
    assert mini(never).verify().summary == HOLDS
    run = mini(later).verify()
    assert (run.summary, run.cell["regressions"]) == (STALE, [f"demo.later{n}" for n in range(len(WAYS))]), run


def test_a_package_that_no_release_brings_takes_no_control(mini):
    files = {"demo/a.py": "import plots", "demo/b.py": "from . import a", "demo/space/c.py": "import demo.space.absent"}
    files["demo/d.py"] = (
        "try:\n    import plots\nexcept ImportError as error:\n    raise ImportError('get it') from error"
    )
    run = mini(files).verify()
    assert (run.summary, run.attempts, len(run.cell["failed_imports"])) == (HOLDS, 1, 4), run


@pytest.mark.parametrize("way", ["name", "not loaded"])
def test_one_module_does_not_cover_for_another(mini, way):
    failing = HEAD + minifw.failing(way, 1) + "  # compat: ignore"
    assert mini({"demo/a.py": HEAD + COVER, "demo/b.py": failing}).verify().summary == STALE
    assert mini({"demo/b.py": f"from . import a\n{failing}"}).verify().summary == HOLDS


def test_a_file_that_one_module_leaves_does_not_cover_for_another(mini):
    files = {"demo/a.py": HEAD + minifw.failing("remembers", 0), "demo/b.py": HEAD + minifw.failing("remembers", 1)}
    assert mini(files).verify().summary == STALE


@pytest.mark.parametrize(("raises", "expected"), [("ImportError", HOLDS), ("KeyError", STALE)])
def test_a_handler_is_a_guard_only_for_the_error_that_it_catches(mini, raises, expected):
    loop = "for name in ('a', 'b'):\n        try:\n            import_module(f'demo.{name}')\n        except ImportError:\n            pass"
    files = {"demo/__init__.py": f"from importlib import import_module\ndef load():\n    {loop}", "demo/a.py": ""}
    files["demo/b.py"] = f"{HEAD}if not minifw.size:\n    raise {raises}"
    assert mini(files).verify().summary == expected


def test_an_importer_that_fails_afterwards_guards_nothing(mini):
    importer = f"import demo.a\n{HEAD}{minifw.failing('exit', minifw.NEVER)}"
    assert mini({"demo/a.py": HEAD + minifw.failing("backport", 1), "demo/b.py": importer}).verify().summary == STALE


def test_a_module_that_only_releases_in_between_suit_counts(mini):
    assert mini({"demo/a.py": HEAD + "{'1.2.0': 1}[minifw.__version__]"}).verify().summary == STALE


def test_a_missing_name_counts_behind_an_import_that_fails_on_every_release(mini):
    run = mini({"demo/__init__.py": HEAD + "def use():\n    minifw.new1()\nassert 0"}).verify()
    assert (run.summary, run.cell["subject"], "also fails" in run.cell["notes"][-1]) == (STALE, "minifw.new1", True), (
        run
    )


def test_a_fork_that_waits_for_a_thread_which_it_lacks_is_no_hang(mini):
    pool = "from concurrent.futures import ThreadPoolExecutor\npool = ThreadPoolExecutor(1)\npool.submit(int).result()"
    user = "from demo import pool\npool.submit(int).result()"
    run = mini({"demo/__init__.py": pool, "demo/a.py": user, "demo/b.py": user}).verify()
    assert (run.summary, run.cell["failed_imports"], run.attempts) == (HOLDS, [], 1), run


def test_what_modules_share_is_imported_once(mini, tmp_path):
    files = {f"demo/m{n}.py": f"from . import {f'm{n - 1}' if n % 2 else 'base'}" for n in range(30)}
    run = mini({**files, "demo/base.py": f"open('{tmp_path}/count', 'a').write('x')"}).verify()
    assert (run.summary, (tmp_path / "count").read_text()) == (HOLDS, "x"), run


def test_an_entry_point_is_loaded(mini):
    project = mini({"demo/__main__.py": HEAD + "if minifw.size:\n    def main(): pass"})
    assert project.verify().summary == HOLDS
    line = '        wheel.writestr("demo-1.dist-info/entry_points.txt", "[console_scripts]\\nd = demo.__main__:main")\n'
    project.write(
        {
            "tools/backend.py": project.read("tools/backend.py").replace(
                "        wheel.writestr", f"{line}        wheel.writestr", 1
            )
        }
    )
    run = project.verify()
    assert (run.summary, run.cell["regressions"]) == (STALE, ["demo.__main__:main"]), run


@pytest.mark.parametrize(("guard", "expected"), [("1.2", HOLDS), ("1.0", STALE)])
def test_a_module_that_is_chosen_by_name_counts_where_it_is_chosen(mini, guard, expected):
    init = f"from importlib import import_module\n{HEAD}import_module('._new' if minifw.__version__ >= '{guard}' else '._old', __name__)"
    project = mini({"demo/__init__.py": init, "demo/_old.py": "", "demo/_new.py": "from minifw import new2"})
    assert (project.verify().summary, project.compat("scan").code) == (expected, expected[0])


@pytest.mark.parametrize(("bound", "init", "code"), [("1.2", "", 0), ("1.1", "", 1), ("1.2", "from . import fancy", 1)])
def test_an_extras_module_has_the_extras_floor(mini, bound, init, code):
    project = mini({"demo/__init__.py": init, "demo/fancy.py": "from minifw import new2"})
    extra = f'[project.optional-dependencies]\nfancy = ["minifw>={bound}"]'
    project.write({"pyproject.toml": project.read("pyproject.toml") + extra})
    assert (project.compat("scan").code, project.verify().code) == (code, code)


@pytest.mark.parametrize(
    "body", ["assert minifw.size", "minifw.size or os._exit(0)", "minifw.size or __import__('pytest').exit('', 0)"]
)
def test_a_test_that_fails_or_never_ends_counts_whatever_the_status(mini, body):
    run = with_checks(mini, f"{PYTEST} | tee log", files=suite(body)).verify()
    assert (run.summary, run.cell["checks"][0]["failed"]) == (STALE, 1), run


def test_a_regression_is_found_behind_old_failures(mini):
    files = suite("os.abort()", "assert minifw.size")
    files["test_it.py"] = (
        f"import pytest\n@pytest.mark.parametrize('n', range(250))\ndef test_old(n): assert 0\n{files['test_it.py']}"
    )
    files["test_a.py"] = "import absent"
    run = with_checks(mini, "false", "pytest -x --tb=no {project}/test_a.py {project}/test_it.py", files=files).verify()
    assert (run.summary, [name.rpartition("::")[2] for name in run.cell["regressions"]]) == (STALE, ["test_1"]), run


def test_a_failure_that_needs_an_earlier_test_is_tried_in_its_suite(mini):
    run = with_checks(
        mini, PYTEST, files=suite("minifw.was_used = True", "assert minifw.size or not hasattr(minifw, 'was_used')")
    ).verify()
    assert run.summary == STALE, run


def test_a_check_that_cannot_run_twice_in_one_folder_is_no_matter_of_chance(mini):
    run = with_checks(mini, "mkdir out && python -c 'import minifw; assert minifw.size'", requires=()).verify()
    assert run.summary == STALE, run


def test_flaky_tests_blame_no_release(mini, tmp_path):
    dice = f"import random\nruns = open('{tmp_path}/runs', 'a')\ndice = random.Random(runs.tell())\nruns.write('x')\n"
    files = {"test_it.py": dice + suite(*["assert dice.random() < 0.5"] * 30)["test_it.py"]}
    run = with_checks(mini, PYTEST, files=files).verify()
    assert (run.summary, run.cell["cause"]) == (COULD_NOT_TELL, "flaky"), run


def test_a_failed_import_is_cleared_by_a_control_whose_checks_fail(mini):
    run = with_checks(mini, "false", files={"demo/__init__.py": HEAD + "assert minifw.size"}, requires=()).verify()
    assert (run.summary, run.cell["error"]) == (STALE, "AssertionError:"), run


@pytest.mark.parametrize("command", ["python -c 'import tool'", PYTEST, f"{PYTEST} --no-such-option | tee log"])
def test_a_test_tool_that_refuses_blames_no_release(mini, published, command):
    wheels.wheel(published, "tool", "1", {"tool.py": HEAD + minifw.failing("raise", 2)})
    run = with_checks(mini, command, files=suite("import tool"), requires=["pytest", "tool"]).verify()
    assert (run.summary, run.cell["cause"], run.attempts) == (COULD_NOT_TELL, "broken-test-tool", 1), run


def test_a_conftest_that_fails_on_the_floor_is_not_the_tools_fault(mini):
    files = {**suite("pass"), "conftest.py": HEAD + "assert minifw.size"}
    run = with_checks(mini, f"{PYTEST}; {PYTEST} --noconftest", files=files).verify()
    assert run.summary == STALE, run


@pytest.mark.parametrize(
    ("requires", "build"),
    [("minifw", "[]"), ('minifw>=1.2; extra == "more"', "[]"), ("minifw", '["minifw>=1.1"]')],
    ids=["lost", "lost beside an extra's", "on the build alone"],
)
def test_a_bound_that_users_do_not_get_does_not_hold(mini, requires, build):
    project = mini({})
    manifest = project.read("pyproject.toml").replace("requires = []", f"requires = {build}")
    backend = project.read("tools/backend.py").replace(
        "    with zipfile", f"    requires = {['minifw', requires]}\n    with zipfile"
    )
    project.write(
        {
            "pyproject.toml": manifest.replace("minifw>=1.0", "minifw>=1.1" if build == "[]" else "minifw"),
            "tools/backend.py": backend,
        }
    )
    run = project.verify()
    assert (run.summary, run.cell["version"]) == ((1, "pass", None, "undeclared"), "1.1.0"), run
    assert "the wheel does not require minifw>=1.1" in project.compat("report").out


def test_a_library_that_is_built_only_on_request_is_not_compulsory(project):
    setup = "import os, setuptools\nmore = {}\nif os.environ.get('FAST'):\n    more['ext_modules'] = []\nsetuptools.setup(packages=['demo'], **more)"
    project.manifest(["fakefw>=1.0"]).matrix().write({"setup.py": setup, "demo/__init__.py": "", "demo/fast.c": ""})
    assert project.verify().summary == HOLDS


def test_an_sdist_may_have_left_out_its_own_header(project):
    project.native().write({"PKG-INFO": "", "csrc/ext.cpp": '#include "own_maths.h"\n'})
    run = project.verify()
    assert (run.summary, "MANIFEST.in" in run.cell["remedy"]) == (COULD_NOT_TELL, True), run


def test_a_gpu_cell_with_no_gpu_code_is_no_pass(project):
    run = project.pure().matrix('archs = ["sm_80"]').verify()
    assert (run.summary, run.cell["cause"]) == (COULD_NOT_TELL, "no-gpu-code"), run
