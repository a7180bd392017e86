"""Which shipped modules are for users. A source, a wheel and an installed wheel give the same answer."""

import zipfile

import pytest
from support.project import Project

from compat.project.own import OwnFiles
from compat.project.package import Package


def for_developers(found):
    return set(found.shipped.values()) - set(found.modules.values())


@pytest.fixture(params=["source", "wheel", "installed"])
def package(request, tmp_path):
    def make(files, script=None):
        if request.param == "source":
            scripts = f'[project.scripts]\nrun = "{script}"' if script else ""
            Project(tmp_path, {}).write({**files, "pyproject.toml": f'[project]\nname = "pkg"\n{scripts}'})
            return Package.of(tmp_path)
        scripts = f"[console_scripts]\nrun = {script}\n" if script else ""
        files = {**files, "pkg-1.dist-info/entry_points.txt": scripts}
        if request.param == "installed":
            return Package.installed(Project(tmp_path, {}).write(files).root, list(files))
        with zipfile.ZipFile(tmp_path / "a.whl", "w") as wheel:
            for name, text in files.items():
                wheel.writestr(name, text)
        return Package.of_wheel(tmp_path / "a.whl")

    return make


IMPORTS = [
    "from . import ab_test",
    "from . import (\n    other,\n    ab_test as a\n)",
    "from .ab_test import *",
    "import os, pkg.ab_test\r\n",
    "def f():\n    from pkg import ab_test  # late",
    "import importlib\nimportlib.import_module('.ab_test', __name__)",
    "TABLE = {'ab_test': ['run']}\ndef __getattr__(name): return import_module(f'.{name}', __name__)",
]
MENTIONS = ["", "# from . import ab_test", "'''See ab_test, which is a test.'''", "MODE = 'ab_test'", "import ab_test"]


@pytest.mark.parametrize("init", [*IMPORTS, *MENTIONS])
def test_a_developers_name_excuses_a_module_unless_a_users_module_imports_it(package, init):
    found = package({"pkg/__init__.py": init, "pkg/ab_test.py": ""})
    assert for_developers(found) == (set() if init in IMPORTS else {"pkg.ab_test"})


def test_imports_are_followed_from_users_modules_only(package):
    files = {
        "pkg/__init__.py": "",
        "pkg/a/b.py": "from ..examples.data import load",
        "pkg/examples/__init__.py": "",
        "pkg/examples/data.py": "from . import shapes",
        "pkg/examples/shapes.py": "",
        "pkg/examples/plot.py": "import pkg.tests.helper",
        "pkg/tests/helper.py": "",
    }
    assert for_developers(package(files)) == {"pkg.examples.plot", "pkg.tests.helper"}


def test_an_entry_point_is_for_users(package):
    files = dict.fromkeys(["pkg/__init__.py", "pkg/scripts/run.py", "pkg/scripts/release.py"], "")
    assert for_developers(package(files, "pkg.scripts.run:main")) == {"pkg.scripts.release"}


def test_other_names_excuse_nothing_inside_a_package(package):
    names = ["__init__", "tools/a", "testing", "samples/a", "third_party/a", "example_inputs", "neuron", "build/a"]
    found = package({f"pkg/{name}.py": "" for name in names})
    assert (len(found.importable), found.outermost) == (len(names), ["pkg"])


@pytest.mark.parametrize(("init", "outermost"), [("", ["pkg"]), ("import tools", ["pkg", "tools"])])
def test_a_stray_package_is_for_developers_unless_it_is_imported(package, init, outermost):
    assert package({"pkg/__init__.py": init, "tools/__init__.py": "", "tests/__init__.py": ""}).outermost == outermost


def test_the_only_package_is_for_users_whatever_its_name(package):
    assert package({"demo/__init__.py": "", "tests/__init__.py": "", "demo/conftest.py": ""}).importable == ["demo"]


def test_what_cannot_be_imported_is_still_for_users(package):
    found = package(dict.fromkeys(["pkg/__init__.py", "pkg/__main__.py", "pkg/a-b.py", "pkg/v1.x/a.py"], ""))
    assert (found.importable, len(found.modules)) == (["pkg"], 4)


def test_a_namespace_stands_for_what_is_in_it(tmp_path):
    found = Package.installed(tmp_path, ["ns/a/__init__.py", "ns/a/b.py", "ns/c.py", "ns/conftest.py"])
    assert found.outermost == ["ns.a", "ns.c"]


def test_native_sources_are_left_out_by_name_unless_setup_py_names_them(tmp_path):
    sources = ["csrc/a.cpp", "example.cpp", "csrc/a_test.cpp", "tools/b.cpp", "third_party/c.cpp", "other/d.cpp"]
    files = {**dict.fromkeys(sources, ""), "setup.py": "Extension('a', ['example.cpp'])", "other/setup.py": "setup()"}
    own = OwnFiles(Project(tmp_path, {}).write(files).root)
    assert (sorted(own.natives), own.nested) == (["csrc/a.cpp", "example.cpp"], ["other"])


def test_each_build_script_is_read_once(tmp_path):
    files = {"setup.py": "import tools.a", "tools/a.py": "from .again import a\nPREFIX = 'tools.'\nload('..a')"}
    Project(tmp_path, {}).write(files)
    (tmp_path / "tools/again").symlink_to(".")
    assert OwnFiles(tmp_path).build_scripts == {"setup.py": "setup", "tools/a.py": "tools.a"}


@pytest.mark.parametrize("init", ["SPLITS = ('train', 'test')\ndef __getattr__(name): pass", "getLogger('pkg.test')"])
def test_a_string_is_no_import_in_a_module_that_imports_nothing_by_name(package, init):
    assert package({"pkg/__init__.py": init, "pkg/test.py": ""}).importable == ["pkg"]


def test_a_common_word_excuses_a_folder_but_no_file(package):
    files = [
        "pkg/__init__.py",
        "pkg/benchmark.py",
        "pkg/demo/__init__.py",
        "pkg/tests/script.py",
        "samples/__init__.py",
    ]
    assert package(dict.fromkeys(files, "")).importable == ["pkg", "pkg.benchmark", "samples"]
