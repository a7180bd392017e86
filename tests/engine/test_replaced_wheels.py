"""A wheel on disk can be replaced under its name, with its size and date kept. Nothing of the old one may count."""

import os
import platform
import shutil

import pytest
from support import wheels
from support.project import COULD_NOT_TELL, HOLDS

MACHINE = platform.machine()
PLACES = ["index", "index with pages", "find-links", "address"]


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "wheels"


def publish(folder, name, code, requires=(), tag="py3-none-any"):
    path = wheels.wheel(folder, name, "9.0.0", {f"{name}/__init__.py": code}, requires, tag)
    os.utime(path, (0, 0))
    page = folder / "simple" / name / "index.html"
    if not page.exists():
        page.parent.mkdir(parents=True)
        page.write_text(f"<a href='../../{path.name}'>{path.name}</a>")
    return path


def from_folder(project, folder, place, code="", before=""):
    publish(folder, "fakefw", "value = 1")
    helper = publish(folder, "helper", "value = 1")
    needs = ["fakefw>=9.0", f"helper @ {helper.as_uri()}" if place == "address" else "helper"]
    project.pure(code, needs, build=needs if before else (), before=before)
    if place == "find-links":
        project.write({"uv.toml": f'no-index = true\nfind-links = ["{folder}"]'})
        project.env |= {"UV_NO_CONFIG": None, "UV_OFFLINE": "1"}
    else:
        project.matrix(f'index = "{folder / "simple" if place == "index with pages" else folder}"')
    assert project.verify().summary == HOLDS


def asks_for(project, requirement):
    hook = f"def get_requires_for_build_wheel(*_, **__):\n    return [{requirement!r}]\n"
    project.write({"tools/backend.py": project.read("tools/backend.py") + hook})


@pytest.mark.parametrize("place", PLACES)
def test_it_is_installed_again(project, folder, place):
    from_folder(project, folder, place, code="import helper\nassert helper.value == 1, 'replaced'")
    publish(folder, "helper", "value = 2")
    assert "replaced" in project.verify().cell["error"]


@pytest.mark.parametrize(("place", "name"), [*((place, "helper") for place in PLACES), ("index", "fakefw")])
def test_what_was_built_with_it_is_built_again(project, folder, place, name):
    from_folder(project, folder, place, before=f"import {name}; assert {name}.value == 1, 'replaced'")
    assert project.verify().cell["wheel_reused"] is True
    publish(folder, name, "value = 2")
    assert "replaced" in project.verify().cell["error"]


@pytest.mark.parametrize("place", PLACES)
def test_its_new_requirements_count(project, folder, place):
    from_folder(project, folder, place)
    publish(folder, "helper", "value = 1", ["fakefw>=10"])
    assert "fakefw>=10" in project.verify().cell["error"]


def test_one_that_takes_the_place_of_an_indexs_own(project, folder, published):
    publish(published, "helper", "value = 0")
    publish(folder, "helper", "value = 1")
    project.pure("import helper\nassert helper.value == 1, 'replaced'", ["fakefw>=1.0", "helper"])
    project.env["UV_FIND_LINKS"] = str(folder)
    assert project.verify().summary == HOLDS
    publish(folder, "helper", "value = 2")
    assert "replaced" in project.verify().cell["error"]


@pytest.mark.parametrize("place", ["find-links", "address"])
def test_one_that_the_backend_asks_for_counts_too(project, folder, place):
    helper = publish(folder, "helper", "value = 1")
    project.pure(before="import helper; assert helper.value == 1, 'replaced'")
    project.env["UV_FIND_LINKS"] = str(folder)
    asks_for(project, f"helper @ {helper.as_uri()}" if place == "address" else "helper")
    assert [project.verify().cell["wheel_reused"] for _ in range(2)] == [False, True]
    publish(folder, "helper", "value = 2")
    assert "replaced" in project.verify().cell["error"]


def test_a_new_release_of_what_the_backend_asks_for_is_built_with(project, published):
    wheels.wheel(published, "helper", "1", {"helper.py": ""})
    asks_for(project.pure(before="import helper"), "helper")
    assert project.verify().summary == HOLDS
    wheels.wheel(published, "helper", "2", {"helper.py": ""})
    assert project.verify().cell["wheel_reused"] is False


@pytest.mark.parametrize("name", ["fakefw", "helper"])
@pytest.mark.parametrize(
    ("worse", "better"),
    [
        (f"py3-none-manylinux_2_12_{MACHINE}", f"py3-none-manylinux_2_17_{MACHINE}"),
        ("py3-none-any", f"py3-none-manylinux_2_17_{MACHINE}"),
        (f"py3-none-linux_{MACHINE}", f"py3-none-manylinux_2_17_{MACHINE}"),
    ],
)
def test_of_two_wheels_the_one_that_uv_prefers_counts(project, folder, name, worse, better):
    for one in ("fakefw", "helper"):
        publish(folder, one, "value = 1", tag=worse)
    project.pure(f"import {name}\nassert {name}.value == 1, 'replaced'", ["fakefw>=9.0", "helper"])
    project.env["UV_FIND_LINKS"] = str(folder)
    assert project.verify().summary == HOLDS
    publish(folder, name, "value = 2", tag=better)
    assert "replaced" in project.verify().cell["error"]


def test_it_is_seen_beside_an_index_that_cannot_be_asked(project, folder, tmp_path):
    publish(tmp_path / "own", "fakefw", "")
    publish(folder, "helper", "value = 1")
    project.pure("import helper\nassert helper.value == 1, 'replaced'", ["fakefw>=9.0", "helper"])
    project.matrix(f'index = "{tmp_path / "own"}"').env |= {"UV_FIND_LINKS": str(folder), "UV_OFFLINE": "1"}
    assert project.verify().summary == HOLDS
    publish(folder, "helper", "value = 2")
    assert "replaced" in project.verify().cell["error"]


def test_one_that_is_unchanged_is_unpacked_once(project, folder, own_cache):
    from_folder(project, folder, "find-links")
    shutil.rmtree(own_cache / "work")
    assert project.verify().summary == HOLDS
    assert len(list(own_cache.glob("uv/archive-*/*/helper"))) == 1


def test_a_framework_that_no_longer_works_is_not_held_against_the_project(project, folder):
    from_folder(project, folder, "index", code="import fakefw")
    publish(folder, "fakefw", "value = v")
    run = project.verify()
    assert (run.summary, "'v' is not defined" in run.cell["error"]) == (COULD_NOT_TELL, True), run
