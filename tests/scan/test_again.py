"""A second scan gives the kept answer, but never after a change to anything that the first rested on."""

import os
import subprocess
import sys

import pytest
from project.test_declared import FORMS
from support import wheels
from support.project import Project

from compat.system import watched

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


def is_kept(run):
    return "reading releases" not in run.err


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_in_the_project_is_seen(bare, change):
    before, after = CHANGES[change]
    bare.write({"requirements.txt": "fakefw>=1.0", **before})
    first, second = bare.compat("scan"), bare.compat("scan")
    assert (first.code, is_kept(first), second.code, is_kept(second)) == (0, False, 0, True)
    assert bare.write(after).compat("scan").code == 1


@pytest.mark.parametrize("kind", LATE_BOUNDS)
def test_a_file_that_was_looked_for_in_vain_is_seen(bare, kind):
    files, late = LATE_BOUNDS[kind]
    assert bare.write({"demo/a.py": USE, **files}).compat("scan").code == 1
    assert bare.write({late: "fakefw>=1.2"}).compat("scan").code == 0


def test_a_change_on_the_index_or_in_the_flags_is_seen(bare, index, published):
    bare.write({"requirements.txt": "fakefw>=1.0", "demo/a.py": USE})
    first, second = bare.compat("scan", "--json"), bare.compat("scan", "--json")
    assert is_kept(second)
    assert {**first.framework, "bytes_read": 0} == {**second.framework, "bytes_read": 0}
    assert bare.compat("scan", "--from", "1.2.0").code == 0
    index.yanked = {"fakefw-1.2.0"}
    assert bare.compat("scan", "--json").framework["at_least"] == "1.3.0"
    wheels.wheel(published, "fakefw", "9.0.0", {"fakefw/__init__.py": ""})
    assert [one["removed"] for one in bare.compat("scan", "--json").framework["removed"]] == ["9.0.0"]


SPY = """
import os, sys
from pathlib import Path
from compat import frameworks
from compat.matrix import bounds
from compat.project import tree
from compat.project.declared import imports
from compat.scan import Source
from compat.system import watched

root, opened = Path.cwd(), set()
matrix, torch = bounds.bare_matrix(root, ["torch"]), frameworks.get("torch")
sys.addaudithook(lambda event, given: event in ("open", "os.scandir", "os.listdir") and opened.add(str(given[0])))
with watched.recording() as noted:
    bounds.bound(matrix, "torch"), imports.first(torch, root), tree.nested_projects(root)
    Source.of(root).uses(torch, matrix.settings("torch"))
inside = {os.path.normpath(path) for path in opened if path.startswith(str(root))}
print(len(inside), *sorted(inside - set(map(os.path.normpath, noted))))
"""


def test_all_that_is_read_of_a_project_is_noted(tmp_path):
    files = {name: text for form, *_ in FORMS.values() for name, text in form.items()}
    more = {
        "csrc/a.cpp": "#include <c10/a.h>",
        "docs/install.md": "",
        "sub/setup.py": "setup()",
        "src/b/__init__.py": "",
    }
    Project(root := tmp_path / "project", {}).write({**files, **FORMS["helper"][0], **more})
    env = {**os.environ, "COMPAT_CACHE_DIR": str(tmp_path / "cache")}
    count, *unnoted = subprocess.check_output([sys.executable, "-c", SPY], cwd=root, env=env, text=True).split()
    assert (int(count) > 15, unnoted) == (True, [])


def test_an_edit_that_keeps_the_size_and_the_date_is_seen(tmp_path):
    (path := tmp_path / "a.py").write_text("one")
    with watched.recording() as noted:
        watched.note(path)
    before = path.stat()
    while path.stat().st_ctime_ns == before.st_ctime_ns:  # the clock moves in ticks
        path.write_text("two")
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert not watched.are_unchanged(noted)
