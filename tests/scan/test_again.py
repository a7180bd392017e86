"""What a scan keeps changes no later answer."""

import os

import pytest
from support import wheels

USE = "from fakefw import newer"
CHANGES = {
    "an edit": ({}, {"demo/__init__.py": USE}),
    "a new file": ({"demo/sub/__init__.py": ""}, {"demo/sub/late.py": USE}),
    "a new package": ({}, {"demo/sub/deep/__init__.py": USE}),
    "the bound": ({"demo/a.py": USE, "requirements.txt": "fakefw>=1.2"}, {"requirements.txt": "fakefw>=1.0"}),
    "a file outside": (
        {"demo/a.py": USE, "requirements.txt": "-r ../pins.txt", "../pins.txt": "fakefw>=1.2"},
        {"../pins.txt": "fakefw>=1.0"},
    ),
    "the matrix": (
        {"demo/a.py": USE, "matrix.toml": '[framework.fakefw]\nignore-names = ["fakefw.newer"]'},
        {"matrix.toml": "[framework.fakefw]"},
    ),
    "a folder that stops being a distribution": (
        {"plugin/pyproject.toml": '[project]\nname = "plugin"', "plugin/a.py": USE},
        {"plugin/pyproject.toml": "[tool.ruff]"},
    ),
}
LATE_BOUNDS = {
    "an included file": ({"requirements.txt": "-r third_party/pins.txt", "third_party/a": ""}, "third_party/pins.txt"),
    "a glob": (
        {"matrix.toml": '[framework.fakefw]\ndeclared-in = ["third_party/**/*.txt"]', "third_party/a/b/a.txt": ""},
        "third_party/a/b/pins.txt",
    ),
}


@pytest.fixture
def bare(project):
    return project.write({"matrix.toml": "[framework.fakefw]", "demo/__init__.py": "import fakefw"})


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_in_the_project_is_seen(bare, change):
    before, after = CHANGES[change]
    bare.write({"requirements.txt": "fakefw>=1.0", **before})
    assert bare.compat("scan").code == 0
    assert bare.write(after).compat("scan").code == 1


@pytest.mark.parametrize("kind", LATE_BOUNDS)
def test_a_file_that_was_looked_for_in_vain_is_seen(bare, kind):
    files, late = LATE_BOUNDS[kind]
    assert bare.write({"demo/a.py": USE, **files}).compat("scan").code == 1
    assert bare.write({late: "fakefw>=1.2"}).compat("scan").code == 0


def test_a_change_on_the_index_or_in_the_flags_is_seen(bare, index, published):
    bare.write({"requirements.txt": "fakefw>=1.0", "demo/a.py": USE})
    first, second = bare.compat("scan", "--json"), bare.compat("scan", "--json")
    assert {**first.framework, "bytes_read": 0} == {**second.framework, "bytes_read": 0}
    assert bare.compat("scan", "--from", "1.2.0").code == 0
    index.yanked = {"fakefw-1.2.0"}
    assert bare.compat("scan", "--json").framework["at_least"] == "1.3.0"
    wheels.wheel(published, "fakefw", "9.0.0", {"fakefw/__init__.py": ""})
    assert [one["removed"] for one in bare.compat("scan", "--json").framework["removed"]] == ["9.0.0"]


def test_an_edit_that_keeps_the_size_and_the_date_is_seen(bare):
    bare.write({"requirements.txt": "fakefw>=1.0", "demo/a.py": "#" * len(USE)})
    assert bare.compat("scan").code == 0
    before = (bare.root / "demo/a.py").stat()
    bare.write({"demo/a.py": USE})
    os.utime(bare.root / "demo/a.py", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert bare.compat("scan").code == 1
