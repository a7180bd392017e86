"""Floors that have only an sdist, or that nobody can install."""

import pytest
from support import wheels
from support.project import COULD_NOT_TELL, HOLDS, STALE

UNTESTED = (1, "pass", None, "untested")


@pytest.fixture
def jax(published):
    """0.4.2 to 0.4.4 have no jaxlib that they accept, and 0.4.6 takes the one before it."""
    for release, minimum in {"1": "1", "2": "2", "3": "2", "4": "2", "5": "5", "6": "5", "7": "7"}.items():
        init = f"import jaxlib\nassert {minimum} <= jaxlib.number <= {release}"
        files = {
            "jax/__init__.py": init,
            "jax/numpy.py": wheels.ARRAYS,
            "jax/version.py": f"_minimum_jaxlib_version = '0.4.{minimum}'",
        }
        (wheels.sdist if release < "4" else wheels.wheel)(published, "jax", f"0.4.{release}", files)
    for release in "157":
        wheels.wheel(published, "jaxlib", f"0.4.{release}", {"jaxlib/__init__.py": f"number = {release}"})


def test_a_release_that_has_only_an_sdist(project, jax):
    run = project.pure("import jax", ["jax>=0.4.1"], "jax").verify()
    assert (run.summary, run.cell["version"]) == (HOLDS, "0.4.1"), run


def test_a_floor_that_nobody_can_install_is_said_so_passed_over_and_fixed(project, jax):
    run = project.pure("import jax", ["jax>=0.4.2"], "jax").verify()
    assert (run.summary, run.cell["version"], run.cell["uninstallable"]) == (
        UNTESTED,
        "0.4.5",
        ["0.4.2", "0.4.3", "0.4.4"],
    ), run
    assert "0.4.2 to 0.4.4 cannot be installed by anyone" in run.cell["notes"][0]
    assert project.compat("fix", "--dry-run", "--json").json["floors"] == {"jax": "0.4.5"}
    found = project.compat("find", "jax")
    assert ("0.4.2 to 0.4.4  uninstallable" in found.out, "The lowest jax that passes is 0.4.5." in found.out) == (
        True,
        True,
    ), found
    assert project.compat("fix").code == 0
    assert '"jax>=0.4.5"' in project.read("pyproject.toml")
    assert project.verify("--version", "0.4.3").summary == COULD_NOT_TELL


def test_a_release_with_no_wheel_for_any_python_of_the_projects(project, published):
    wheels.wheel(published, "fakefw", "0.9.0", {}, tag="cp38-cp38-manylinux1_x86_64")
    project.pure(dependencies=["fakefw>=0.9"])
    run = project.write({"pyproject.toml": project.read("pyproject.toml") + 'requires-python = ">=3.10"'}).verify()
    assert (run.summary, run.cell["version"]) == (UNTESTED, "1.0.0"), run


def test_a_floor_that_the_dependencies_exclude_is_stale_though_nobody_can_install_it(project, published, jax):
    wheels.wheel(published, "addon", "1", {"addon.py": ""}, ["jax>=0.4.5"])
    run = project.pure("import jax", ["jax>=0.4.2", "addon"], "jax").verify()
    assert (run.summary, run.cell["subject"]) == (STALE, "addon"), run


def test_a_jaxlib_that_the_index_lacks_is_not_the_releases_fault(project, published, jax):
    assert project.pure("import jax", ["jax>=0.4.6"], "jax").verify().summary == HOLDS
    run = project.pure("import jax", ["jax>=0.4.6", "jaxlib>=0.4.6"], "jax").verify()
    assert (run.summary, run.cell["version"]) == (UNTESTED, "0.4.7"), run
    wheels.wheel(published, "addon", "1", {"addon.py": ""}, ["jaxlib>=0.4.6"])
    run = project.pure("import jax", ["jax>=0.4.6", "addon"], "jax").verify()
    assert (run.summary, run.cell["subject"]) == (COULD_NOT_TELL, "jaxlib"), run


def test_the_wheels_metadata_has_the_last_word_within_one_minor_version(project, jax):
    lower = 'text = open("pyproject.toml").read(); open("pyproject.toml", "w").write(text.replace("4.7", "4.5"))'
    project.pure("import jax", ["jax>=0.4.7"], "jax", before=lower)
    run = project.verify()
    assert (run.summary, run.framework["declared"], run.cell["version"]) == (HOLDS, "0.4.5", "0.4.5"), run
    found = project.compat("find", "jax", "--json").framework
    assert (found["verified"], found["drift"]) == ("0.4.5", "holds")


def test_a_control_moves_jaxlib_with_jax(project, jax):
    run = project.pure("import jaxlib\nassert jaxlib.number > 5", ["jax>=0.4.5"], "jax").verify()
    assert (run.summary, [cell["version"] for cell in run.json["cells"]]) == (STALE, ["0.4.5", "0.4.7"]), run
