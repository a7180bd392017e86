"""The contract's table of blame, verdict and drift, on real builds."""

import sys
from pathlib import Path

import pytest
from support import wheels
from support.project import COULD_NOT_TELL, HOLDS, PROJECTS_FAULT, STALE


def test_a_true_floor_holds(project):
    run = project.native().verify()
    assert run.summary == HOLDS, run
    assert run.framework["declared"] == "1.0"
    assert run.framework["verified"] == "1.0.0"
    assert (
        run.framework["declarations"][0].items()
        >= {"file": "pyproject.toml", "line": 8, "bound": ">=1.0", "kind": "runtime"}.items()
    )
    assert (run.cell["reached"], run.cell["compiled"], run.json["format"]) == ("check", 1, 1)


def test_a_missing_member_is_stale_and_the_report_says_all(project):
    run = project.native("fakefw::newer()").compat("verify")
    assert run.code == 1
    for said in (
        "stale",
        "pyproject.toml:8",
        "csrc/ext.cpp:6",
        "'newer' is not a member of 'fakefw'",
        "exists since 1.2.0",
    ):
        assert said in run.out
    rerun = run.out.partition("rerun:")[2].split()[1:3]
    again = project.compat(*rerun, "--json")
    assert again.summary == STALE
    assert (again.cell["reached"], again.cell["subject"]) == ("toolchain", "fakefw::newer")
    assert "newer" in project.read(again.cell["log"])


@pytest.mark.parametrize(
    ("code", "subject"),
    [("import fakefw\nfakefw.layers.Norm", "fakefw.layers.Norm"), ("import os\nimport fakefw.mesh", "fakefw.mesh")],
)
def test_a_missing_python_name_is_stale(project, code, subject):
    run = project.pure(code).verify()
    assert run.summary == STALE, run
    assert (run.cell["subject"], run.cell["history"]) == (subject, "exists since 1.2.0")
    assert run.cell["place"] == {"file": "demo/__init__.py", "line": 2}


@pytest.mark.parametrize("value", ["1 +", "fakefw::misspelt()"])
def test_what_is_wrong_on_any_release_is_the_projects(project, value):
    assert project.native(value).verify().summary == PROJECTS_FAULT


def test_a_misspelling_is_not_hidden_by_what_older_releases_lack(project):
    project.native("fakefw::misspelt()", bound=">=1.2")
    project.write({"csrc/ext.cpp": "#include <fakefw/mesh.h>\n" + project.read("csrc/ext.cpp")})
    assert project.verify().summary == PROJECTS_FAULT


def test_a_syntax_error_that_a_later_macro_cures_is_stale(project):
    run = project.native("\n#if FAKEFW_VERSION < 120\n1 +\n#else\n1\n#endif\n").verify()
    assert (run.summary, len(run.json["cells"])) == (STALE, 1)


def test_a_member_that_a_later_release_removed(project):
    run = project.native("fakefw::older()").verify("--latest")
    assert (run.framework["drift"], run.cell["history"]) == ("ceiling", "removed in 2.0.0")


@pytest.mark.parametrize("code", ["def (", "import fakefw\nfakefw.misspelt"])
def test_so_is_python_that_is_wrong_on_any_release(project, code):
    assert project.pure(code).verify().summary == PROJECTS_FAULT


def test_a_control_settles_an_unrecognised_failure(project):
    project.pure("import fakefw\nassert fakefw.size == 2")
    run = project.verify()
    assert run.summary == STALE, run
    control = run.json["cells"][1]
    assert (control["role"], control["version"], control["verdict"]) == ("control", "2.0.0", "pass")
    assert run.framework["verified"] is None
    alone = project.verify("--no-control")
    assert (alone.summary, len(alone.json["cells"])) == ((1, "fail", "unknown", "unknown"), 1)


def test_a_failure_that_no_control_settles(project):
    project.pure().matrix('checks = [{ run = ["python", "-c", "assert 0, 42"] }]')
    run = project.verify()
    assert run.summary == (1, "fail", "unknown", "unknown")
    assert run.cell["error"] == "AssertionError: 42"


def test_a_floor_above_the_bound_is_untested(project):
    run = project.pure().matrix("floor = 1.2").verify()
    assert (run.summary, run.framework["verified"]) == ((1, "pass", None, "untested"), "1.2.0")


def test_no_bound_is_undeclared(project):
    assert project.pure(dependencies=["fakefw"]).verify().summary == (1, "pass", None, "undeclared")


def test_latest_finds_a_ceiling_and_verifies_nothing(project):
    run = project.pure("from fakefw import older").verify("--latest")
    assert run.summary == (1, "fail", "release", "ceiling"), run
    assert run.cell["history"] == "removed in 2.0.0"
    capped = project.pure("from fakefw import older", ["fakefw>=1.0,<2"]).verify("--latest")
    assert (capped.code, capped.cell["version"], capped.framework["verified"]) == (0, "1.3.0", None)


def test_warn_forgives_drift_only(project):
    warn = {"matrix.toml": 'on-drift = "warn"\n[framework.fakefw]'}
    assert project.pure("from fakefw import newer").write(warn).verify().summary == (0, "fail", "release", "stale")
    assert project.pure("def (").write(warn).verify().summary == PROJECTS_FAULT


def test_the_floor_is_the_lowest_release_that_is_not_yanked(project, index):
    index.yanked = {"fakefw-1.1.0"}
    run = project.pure(dependencies=["fakefw>1.0"]).verify()
    assert (run.summary, run.cell["version"]) == (HOLDS, "1.1.1")


def test_an_index_that_starts_above_the_bound_does_not_verify_it(project, tmp_path):
    wheels.fakefw(tmp_path / "some", "1.2.0")
    run = project.pure().matrix('index = "../some"').verify()
    assert run.summary == (1, "pass", None, "untested"), run


def test_a_floor_that_only_others_can_install_is_not_replaced(project, published):
    wheels.wheel(published, "fakefw", "0.9.0", {}, tag="py3-none-macosx_11_0_arm64")
    run = project.pure(dependencies=["fakefw>=0.9"]).verify()
    assert (run.summary, run.cell["version"], run.framework["verified"]) == (COULD_NOT_TELL, "0.9.0", None)
    assert "0.9.0 has" in run.cell["error"]


def test_requirements_that_exclude_the_floor_are_stale(project, published):
    wheels.wheel(published, "addon", "1", {"addon.py": ""}, ["fakefw>=1.2"])
    run = project.pure(dependencies=["fakefw>=1.0", "addon"]).verify()
    assert (run.summary, run.cell["subject"], run.cell["reached"]) == (STALE, "addon", None)
    assert project.pure().matrix('requires = ["addon"]').verify().summary == COULD_NOT_TELL
    assert project.pure(dependencies=["fakefw>=1.0", "unpublished"]).verify().summary == COULD_NOT_TELL


def test_requirements_exclude_a_floor_that_comes_from_uvs_own_folder(project, published, tmp_path):
    for version in ("1.0", "2.0"):
        wheels.wheel(tmp_path / "links", "localfw", version, {"localfw.py": ""})
    wheels.wheel(published, "addon", "1", {"addon.py": ""}, ["localfw>=2"])
    project.pure(dependencies=["localfw>=1.0", "addon"], framework="localfw")
    run = project.verify(UV_FIND_LINKS=str(tmp_path / "links"))
    assert (run.summary, run.cell["cause"]) == (STALE, "excluded-by-requirements"), run


def test_skipped_cells(project):
    run = project.pure().matrix('platforms = ["windows-x86_64"]').verify()
    assert (run.code, run.cell["verdict"]) == (3, "skipped")
    assert "windows-x86_64" in run.cell["error"]
    project.matrix('archs = ["cpu", "gfx90a"]\n[[override]]\nwhen = { arch = "gfx*" }\nskip = "no runner"')
    run = project.verify()
    assert (run.summary, run.json["cells"][1]["error"]) == (HOLDS, "no runner")


def test_the_wheels_metadata_has_the_last_word(project):
    setup = 'from setuptools import setup\nsetup(name="demo", install_requires=["fakefw>=" + open("FLOOR").read().strip()], packages=["demo"])'
    project.matrix().write({"setup.py": setup, "FLOOR": "1.1", "demo/__init__.py": ""})
    run = project.verify()
    assert (run.summary, run.framework["declared"], run.cell["version"]) == (HOLDS, "1.1", "1.1.0"), run


def test_a_pin_on_the_installed_release_is_no_floor(project):
    setup = 'import fakefw, setuptools\nsetuptools.setup(name="demo", install_requires=[f"fakefw=={fakefw.__version__}"], packages=["demo"])'
    run = project.matrix().write({"setup.py": setup, "demo/__init__.py": ""}).verify()
    assert run.summary == (1, "pass", None, "undeclared"), run


def test_nox_runs_our_sessions_beside_the_users(project):
    noxfile = "import compat, nox\ncompat.register_sessions()\n@nox.session(python=False)\ndef mine(session): pass"
    project.pure("from fakefw import newer").write({"noxfile.py": noxfile})
    nox = str(Path(sys.executable).with_name("nox"))
    listed = project.call(nox, "-l").out
    assert all(name in listed for name in ("min_fakefw", "latest_fakefw", "mine", "lowest fakefw"))
    run = project.call(nox, "-s", "min_fakefw")
    assert (run.code, "stale" in run.out, "urllib3" in run.err) == (1, True, False)
    assert project.call(nox, "-s", "min_fakefw", "--", "--latest", "--arch", "cpu").code == 0
    project.matrix("jbos = 2")
    run = project.call(nox, "-l")
    assert (run.code, 'did you mean "jobs"' in run.err, "Traceback" in run.err) == (2, True, False)


def test_installed_tests_this_environment_and_leaves_it_alone(project, tmp_path):
    from compat.system import uv

    image = tmp_path / "image"
    project.call(uv.program(), "venv", "--python", sys.executable, str(image))
    project.call(uv.program(), "pip", "install", "--python", str(image), "fakefw==1.3.0")
    before = sorted(image.rglob("*"))
    run = project.native("fakefw::newer()").verify("--installed", PATH=f"{image}/bin:{project.env['PATH']}")
    assert (run.code, run.cell["verdict"], run.cell["version"], run.framework["verified"]) == (
        0,
        "pass",
        "1.3.0",
        None,
    ), run
    assert sorted(image.rglob("*")) == before
    assert project.verify("--installed").summary == COULD_NOT_TELL
