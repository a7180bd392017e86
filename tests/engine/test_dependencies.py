"""A cell gets what a user installs today. If another package's release breaks that, the package is named."""

import sys

import pytest
from support import wheels
from support.project import HOLDS, STALE

from compat.toolchain import pythons

CONDITIONAL = (1, "pass", None, "conditional")
BROKEN = "raise RuntimeError('no good')"


@pytest.fixture
def publish(index, published):
    """Releases 1, 2 and so on of a package, a year apart from 2020, which is when the framework's came."""

    def publish(name, *codes, requires=lambda number: []):
        for number, code in enumerate(codes, 1):
            wheels.wheel(published, name, str(number), {f"{name}.py": code}, requires(number))
            index.dates[f"{name}-{number}"] = f"{2019 + number}-01-01"

    return publish


def named(run):
    return [(one["name"], one["works"], one["fails"]) for one in run.framework["dependencies"]]


def test_a_pass_has_todays_versions_in_one_attempt_and_two_runs_of_the_resolver(project, publish):
    publish("helper", BROKEN, BROKEN, "")
    run = project.pure("import helper", ["fakefw>=1.0", "helper"]).verify()
    assert (run.summary, named(run), run.attempts) == (HOLDS, [], 1), run
    assert project.read(run.cell["log"]).count("$ uv pip compile") == 2


@pytest.mark.parametrize("has_dates", [True, False])
def test_the_release_of_a_dependency_that_breaks_the_floor(project, index, publish, has_dates):
    index.has_dates = has_dates
    publish("layers", "", "", "", "from fakefw import newer", "from fakefw import newer")
    publish("other", "", "", "")
    run = project.pure("import layers, other", ["fakefw>=1.0", "layers", "other"]).verify()
    assert (run.summary, named(run)) == (CONDITIONAL, [("layers", "3", "4")]), run
    for format in ("text", "markdown", "html", "junit"):
        assert "to the dependencies" in project.compat("report", "--format", format).out
    assert 'Add "layers<4" to the dependencies.' in project.compat("report").out
    assert project.pure("import layers, other", ["fakefw>=1.0", "layers<4", "other"]).verify().summary == HOLDS


def test_find_and_fix_move_no_floor_for_it(project, publish):
    publish("layers", "", "from fakefw import newer")
    run = project.pure("import layers", ["fakefw>=1.0", "layers"]).compat("find", "fakefw", "--json")
    assert (run.code, run.framework["verified"], run.framework["drift"]) == (1, "1.0.0", "conditional"), run
    assert project.compat("fix", "--json").json["changes"] == []


def test_one_among_fifty_takes_few_attempts_and_one_build(project, publish, tmp_path):
    names = [f"dep{number}" for number in range(50)]
    for name in names:
        publish(name, *(["", "", "", BROKEN, BROKEN, BROKEN] if name == "dep37" else ["", ""]))
    before = f"open('{tmp_path}/builds', 'a').write('x')"
    run = project.pure(f"import {', '.join(names)}", ["fakefw>=1.0", *names], before=before).verify()
    assert (run.summary, named(run)) == (CONDITIONAL, [("dep37", "3", "4")]), run
    assert (run.attempts <= 15, (tmp_path / "builds").read_text()) == (True, "x")


def test_two_packages_and_one_that_only_holds_another_back(project, publish):
    publish("aside", "import zeros", "import zeros", requires=lambda number: ["zeros<2" if number == 1 else "zeros"])
    publish("zeros", "", BROKEN)
    publish("more", "", "", BROKEN)
    run = project.pure("import aside, more", ["fakefw>=1.0", "aside", "more"]).verify()
    assert (run.summary, named(run)) == (CONDITIONAL, [("more", "2", "3"), ("zeros", "1", "2")]), run


def test_a_name_that_came_after_the_floor_and_has_gone(project, publish):
    publish("helper", "", "", "thing = 1", "thing = 1", "thing = 1", "")
    run = project.pure("from helper import thing", ["fakefw>=1.0", "helper"]).verify()
    assert (run.summary, named(run)) == (CONDITIONAL, [("helper", "5", "6")]), run


def test_a_module_and_a_test_that_fail_on_every_release_of_the_framework(project, publish):
    publish("plots", "", BROKEN)
    publish("scale", "factor = 1", "factor = 2")
    project.pure("", ["fakefw>=1.0", "plots", "scale"]).write({"demo/draw.py": "import plots"})
    project.write({"test_it.py": "def test_it():\n    import scale\n    assert scale.factor == 1"})
    run = project.matrix('requires = ["pytest"]\nchecks = [{ run = ["pytest", "{project}/test_it.py"] }]').verify()
    assert (run.summary, named(run)) == (CONDITIONAL, [("plots", "1", "2"), ("scale", "1", "2")]), run


@pytest.mark.parametrize("module", ["__init__", "sub"])
def test_a_dependency_that_imports_what_it_does_not_require(project, publish, module):
    publish("helper", "import forgotten", "", "import forgotten")
    project.pure("", ["fakefw>=1.0", "helper>=1"]).write({f"demo/{module}.py": "import helper"})
    for flags, fails in (([], "3"), (["--lowest"], "1")):
        run = project.verify(*flags)
        assert (run.summary, named(run)) == (CONDITIONAL, [("helper", "2", fails)]), run


def test_a_cap_in_requires_is_said_to_be_the_matrixs(project, publish):
    publish("helper", "", BROKEN)
    run = project.pure("import helper", ["fakefw>=1.0", "helper"]).matrix('requires = ["helper<2"]').verify()
    assert run.cell["notes"] == ["not tested: the releases of helper that only `requires` keeps out"]


def test_a_dependency_hides_no_stale_floor(project, publish):
    publish("helper", "", BROKEN)
    project.pure("import helper", ["fakefw>=1.0", "helper"]).write(
        {"demo/b.py": "import fakefw\nassert fakefw.size > 1"}
    )
    run = project.verify()
    assert (run.summary, named(run)) == (STALE, [("helper", "1", "2")]), run


def test_the_newest_release_is_not_blamed_for_a_dependency(project, publish):
    publish("helper", "old = 1", "")
    run = project.pure("from helper import old", ["fakefw>=1.0", "helper"]).verify("--latest")
    assert (run.summary, named(run)) == (CONDITIONAL, [("helper", "1", "2")]), run


def test_a_control_on_the_floor_gets_packages_that_it_can_import(project, publish):
    publish("layers", "", "from fakefw import newer")
    project.pure("import layers", ["fakefw>=1.0", "layers"]).write({"demo/never.py": BROKEN})
    run = project.verify("--latest")
    assert (run.code, run.cell["notes"]) == (0, ["the modules that fail here fail alike on fakefw 1.0.0"]), run


def test_a_build_requirement_is_named_as_one(project, publish):
    publish("builder", "", "", BROKEN)
    run = project.pure(build=["builder"], before="import builder").verify()
    assert (run.summary, named(run)) == (CONDITIONAL, [("builder", "2", "3")]), run
    assert run.cell["install_problems"][0]["remedy"] == """Add "builder<3" to the build's requirements."""


def test_a_tool_of_the_checks_is_no_finding(project, publish):
    publish("runner", "", BROKEN)
    project.pure().write({"demo/never.py": BROKEN})
    run = project.matrix('requires = ["runner"]\nchecks = [{ run = ["python", "-m", "runner"] }]').verify()
    assert (run.summary, named(run), "runner<2" in run.cell["notes"][0]) == (HOLDS, [], True), run


@pytest.fixture
def oldfw(published, publish):
    publish("arrays", "legacy = 1", "legacy = 1", "")
    publish("solvers", "tril = 1", "")
    files = {"oldfw/__init__.py": "from arrays import legacy", "oldfw/linalg.py": "from solvers import tril"}
    wheels.wheel(published, "oldfw", "1.0", files, ["arrays", "solvers"])


@pytest.mark.parametrize("has_dates", [True, False])
def test_what_the_framework_itself_needs_its_users_have(project, index, oldfw, has_dates):
    index.has_dates = has_dates
    run = project.pure("import oldfw.linalg", ["oldfw>=1", "arrays"], "oldfw").verify()
    assert (run.summary, named(run)) == (HOLDS, [("arrays", "2", "3"), ("solvers", "1", "2")]), run
    assert "oldfw 1.0 itself needs arrays<3" in project.compat("report").out


def test_what_only_the_project_needs_of_the_frameworks_dependency(project, oldfw):
    run = project.pure("from solvers import tril", ["oldfw>=1"], "oldfw").verify()
    assert (run.summary, len(run.cell["install_problems"])) == (CONDITIONAL, 1), run


def test_a_project_that_refuses_what_the_floor_needs_is_stale(project, published, oldfw):
    wheels.wheel(published, "oldfw", "2.0", {"oldfw/__init__.py": ""}, ["arrays"])
    assert project.pure("import oldfw", ["oldfw>=1", "arrays>=3"], "oldfw").verify().summary == STALE


@pytest.mark.parametrize(
    ("floor", "dependency", "build", "expected"),
    [
        ("2.2", "numpy>=2", "setuptools", STALE),
        ("2.2", "modern", "setuptools", STALE),
        ("2.2", "flexible", "setuptools", HOLDS),
        ("2.2", "numpy", "numpy>=2", HOLDS),
        ("2.3", "modern", "setuptools", HOLDS),
    ],
)
def test_old_torch_does_not_hold_where_users_must_have_numpy_2(
    project, published, publish, floor, dependency, build, expected
):
    publish("numpy", "", "")
    publish("modern", "", requires=lambda _: ["numpy>=2"])
    publish("flexible", "", "", requires=lambda number: [f"numpy>={number}"])
    for release in ("2.2.0", "2.3.0"):
        wheels.wheel(published, "torch", release, {"torch/__init__.py": wheels.ARRAYS + "\n    item = sum"})
    run = project.pure("import torch", [f"torch>={floor}", dependency], "torch", build=[build]).verify()
    assert run.summary == expected, run


def test_lowest_names_each_false_bound_and_fix_raises_it(project, publish):
    publish("helper", "", "", "thing = 1", "thing = 1")
    publish("other", BROKEN, "", "")
    publish("sound", "", BROKEN)
    publish("free", BROKEN, "")
    dependencies = ["fakefw>=1.0", "helper>=1", "other >= 1, <9", "sound>=1,<2", "free"]
    project.pure("from helper import thing\nimport other, sound, free", dependencies)
    assert project.verify().summary == HOLDS
    run = project.verify("--lowest")
    assert (run.summary, named(run)) == (CONDITIONAL, [("helper", "3", "2"), ("other", "2", "1")]), run
    assert run.cell["rerun"].endswith("--lowest")
    assert project.compat("fix").code == 0
    assert '["fakefw>=1.0", "helper>=3", "other >= 2, <9", "sound>=1,<2", "free"]' in project.read("pyproject.toml")
    assert project.compat("fix", "--json").json["changes"] == []
    run = project.matrix("lowest = true").verify()
    assert (run.summary, run.cell["lowest"], run.attempts) == (HOLDS, True, 1), run


def test_lowest_under_nox_and_in_a_pipeline(project, publish):
    publish("helper", BROKEN, "")
    project.pure("import helper", ["fakefw>=1.0", "helper>=1"])
    project.matrix('[[override]]\nwhen = { tier = "nightly", release = "min" }\nlowest = true')
    project.write({"noxfile.py": "import compat\ncompat.register_sessions()"})
    run = project.call(sys.executable, "-m", "nox", "-s", "min_fakefw", "--", "--lowest")
    assert (run.code, 'Require "helper>=2"' in run.out) == (1, True), run
    for tier, is_found in (("pr", False), ("nightly", True)):
        project.compat("ci", "plan", COMPAT_TIER=tier)
        run = project.compat("ci", "run", COMPAT_CELL="fakefw-min-linux-x86_64-cpu")
        assert ('Require "helper>=2"' in run.out) == is_found, run


def test_lowest_where_the_newest_release_fails_too(project, publish):
    publish("helper", BROKEN, BROKEN, "", "", "", "from fakefw import newer")
    run = project.pure("import helper", ["fakefw>=1.0", "helper>=1"]).verify("--lowest")
    assert (run.summary, named(run)) == (CONDITIONAL, [("helper", "3", "2")]), run


def test_lowest_says_which_bound_it_could_not_test(project, publish):
    publish("base", BROKEN, "", "")
    publish("helper", "import base", requires=lambda _: ["base>=2"])
    run = project.pure("import helper", ["fakefw>=1.0", "helper>=1", "base>=1"]).verify("--lowest")
    note = "not tested: base 1; 2 is the lowest that installs beside the others"
    assert (run.summary, run.cell["notes"]) == (HOLDS, [note]), run


def test_lowest_hides_no_stale_floor(project, publish):
    publish("helper", BROKEN, "")
    run = project.pure("import helper, fakefw\nassert fakefw.size == 2", ["fakefw>=1.0", "helper>=1"]).verify(
        "--lowest"
    )
    assert run.summary == STALE, run


@pytest.mark.parametrize("how", ["exclude-newer", "variable", "constraints"])
def test_what_the_user_keeps_out_stays_out(project, index, publish, tmp_path, how):
    publish("helper", "", "", f"open('{tmp_path}/ran', 'w')")
    index.dates["fakefw-2.0.0"] = "2024-01-01"
    project.pure("import helper", ["fakefw>=1.0", "helper"])
    project.write({"a.txt": "-c more/b.txt\nfakefw==1.1.0", "more/b.txt": "helper<3  # not yet"})
    env = {"variable": {"UV_EXCLUDE_NEWER": "2021-06-01"}, "constraints": {"UV_CONSTRAINT": "a.txt"}}.get(how)
    if not env:
        project.write({"uv.toml": 'exclude-newer = "2021-06-01"'})
    run = project.verify("--latest", **(env or {"UV_NO_CONFIG": None}))
    newest = "2.0.0" if how == "constraints" else "1.3.0"
    assert (run.code, run.cell["version"], (tmp_path / "ran").exists()) == (0, newest, False), run


@pytest.mark.parametrize("has_sdist", [True, False])
def test_the_python_has_the_dependencies_wheels(project, published, has_sdist):
    others = [p.minor for p in pythons.on_machine() if 10 <= int(p.minor[2:]) != sys.version_info.minor]
    if not others:
        pytest.skip("this machine has one Python")
    wheels.wheel(published, "fast", "1", {"fast.py": ""}, tag=f"cp{others[0].replace('.', '')}-none-any")
    if has_sdist:
        wheels.sdist(published, "fast", "1", {"fast.py": ""})
    wheels.wheel(published, "helper", "1", {"helper.py": ""}, ["fast"])
    run = project.pure("import fast", ["fakefw>=1.0", "helper"]).verify()
    assert (run.summary, run.cell["python"]) == (HOLDS, others[0]), run
    if has_sdist:
        run = project.verify("--python", f"3.{sys.version_info.minor}")
        assert (run.summary, "building fast 1 from its source" in run.err) == (HOLDS, True), run
        assert "built from its source" in run.cell["notes"][0]


def test_a_wheel_without_a_hash_is_downloaded_once(project, index, publish, own_cache):
    publish("helper", "")
    assert project.pure("import helper", ["fakefw>=1.0", "helper"]).verify().summary == HOLDS
    assert len(index.whole) == len(set(index.whole)) == 2


def test_a_false_lower_bound_keeps_no_broken_tool_from_being_named(project, publish):
    publish("layers", BROKEN, BROKEN, "", "")
    publish("runner", "", BROKEN)
    project.pure(dependencies=["fakefw>=1.0", "layers>=1"]).write({"demo/layered.py": "import layers"})
    run = project.matrix('requires = ["runner"]\nchecks = [{ run = ["python", "-m", "runner"] }]').verify("--lowest")
    assert (run.summary, named(run)) == (CONDITIONAL, [("layers", "3", "2")]), run


def test_two_that_fail_one_check_and_take_each_other_along(project, publish):
    publish("lower", "", "", "", "BAD = True", "BAD = True")
    publish("upper", "", "", "", "", "BAD = True", requires=lambda number: ["lower>=3"] if number >= 3 else [])
    check = "import lower, upper\nassert not hasattr(upper, 'BAD')\nif hasattr(lower, 'BAD'): raise TypeError"
    project.pure(dependencies=["fakefw>=1.0", "lower", "upper"]).write({"check.py": check})
    run = project.matrix('checks = [{ run = ["python", "{project}/check.py"] }]').verify()
    assert (run.summary, sorted(named(run))) == (CONDITIONAL, [("lower", "3", "4"), ("upper", "4", "5")]), run
