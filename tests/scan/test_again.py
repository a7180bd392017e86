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
NEW_ENOUGH = 'fakefw.__version__ >= "1.2"'
FAR_AWAY = {
    "a caller": (
        {
            "demo/a.py": "import fakefw\ndef _use():\n    fakefw.newer()\n"
            f"def run():\n    if {NEW_ENOUGH}:\n        _use()"
        },
        "from demo.a import _use\n_use()",
    ),
    "an importer": (
        {"demo/_new.py": USE, "demo/a.py": f"import fakefw\nif {NEW_ENOUGH}:\n    import demo._new"},
        "import demo._new",
    ),
    "a setter": (
        {
            "demo/a.py": f"import fakefw\nclass A:\n    def __init__(self):\n        self.fast = {NEW_ENOUGH}\n"
            "    def run(self):\n        if self.fast:\n            fakefw.newer()"
        },
        "def force(thing):\n    thing.fast = True",
    ),
}
"""A guarded use, and what opens a way to it from a file that had nothing to do with it."""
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


@pytest.mark.parametrize("kind", FAR_AWAY)
def test_a_way_that_another_file_opens_is_seen(bare, kind):
    files, opening = FAR_AWAY[kind]
    bare.write({"requirements.txt": "fakefw>=1.0", "demo/far.py": "", **files})
    assert bare.compat("scan").code == 0
    assert bare.write({"demo/far.py": opening}).compat("scan").code == 1
    assert bare.write({"demo/far.py": ""}).compat("scan").code == 0


def test_what_another_file_does_to_a_dead_guard_is_seen(bare):
    def dead():
        return [(one["file"], one.get("stays")) for one in bare.compat("scan", "--json").framework["dead_guards"]]

    guard = 'import fakefw\ndef f():\n    return 1 if hasattr(fakefw, "newer") else 0'
    bare.write({"requirements.txt": "fakefw>=1.2", "demo/a.py": guard, "demo/b.py": "", "tests/test_a.py": ""})
    assert dead() == [("demo/a.py", None)]
    bare.write({"demo/b.py": guard})
    assert dead() == [("demo/a.py", None), ("demo/b.py", None)]
    bare.write({"tests/test_a.py": 'def test(patch, fw):\n    patch.delattr(fw, "newer")'})
    assert {stays for _, stays in dead()} == {"tests/test_a.py deletes newer"}


def test_guards_are_worked_out_again_only_for_an_edit_that_may_bear_on_them(bare, tmp_path):
    def kept():
        assert bare.compat("scan").code == 0
        folder = tmp_path / "cache" / "compat-v1" / "releases" / "sources"
        return {(path.name, path.stat().st_mtime_ns) for path in folder.iterdir() if not path.suffix}

    bare.env["COMPAT_CACHE_DIR"] = str(tmp_path / "cache")
    files, _ = FAR_AWAY["a caller"]
    bare.write({"requirements.txt": "fakefw>=1.0", "demo/far.py": "", **files})
    first = kept()
    assert len(first) == 2
    bare.write({"demo/far.py": "import fakefw\ndef add(a, b):\n    return a.plus(b)"})
    assert kept() == first
    bare.write({"demo/a.py": files["demo/a.py"] + "\n        _use()"})
    assert kept().isdisjoint(first)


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


def test_a_wheel_that_is_replaced_with_the_same_size_and_date_is_seen(bare, tmp_path):
    def publish(version, name):
        path = wheels.wheel(tmp_path / "wheels", "fakefw", version, {"fakefw/__init__.py": f"{name} = 1"})
        os.utime(path, (0, 0))
        return path.stat().st_size

    matrix = f'[framework.fakefw]\nindex = "{tmp_path}/wheels"'
    bare.write({"requirements.txt": "fakefw>=1.0", "demo/a.py": USE, "matrix.toml": matrix})
    publish("1.1.0", "newer")
    size = publish("1.0.0", "newer")
    assert bare.compat("scan").code == 0
    assert publish("1.0.0", "other") == size
    assert bare.compat("scan").code == 1
