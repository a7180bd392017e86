"""Which modules a build ships, by its configuration."""

import pytest
from support.project import Project

from compat.project.layout import Layout


def pyproject(backend, more=""):
    head = f'[build-system]\nrequires = []\nbuild-backend = "{backend}"\n[project]\nname = "my-pkg"\nversion = "1"\n'
    return {"pyproject.toml": head + more}


def script(arguments):
    return {"setup.py": f"from setuptools import *\nsetup(name='my-pkg', {arguments})"}


SETUPTOOLS, HATCH, FLIT = "setuptools.build_meta", "hatchling.build", "flit_core.buildapi"
POETRY, PDM, SCIKIT = "poetry.core.masonry.api", "pdm.backend", "scikit_build_core.build"
WHEEL = "[tool.hatch.build.targets.wheel]\n"
# The configuration, and the module that each file becomes. Every project also has the files of `LEFT_BEHIND`.
LAYOUTS = {
    "listed": (pyproject(SETUPTOOLS, '[tool.setuptools]\npackages = ["a"]\npy-modules = ["b"]'), {"a/__init__.py": "a", "b.py": "b"}),
    "found": (
        pyproject(SETUPTOOLS, '[tool.setuptools.packages.find]\nwhere = ["code"]\ninclude = ["ns*"]\nexclude = ["ns.old*"]'),
        {"code/ns/a/__init__.py": "ns.a", "code/ns/old/b.py": None, "code/other/__init__.py": None},
    ),
    "setup.cfg": (
        {"setup.cfg": "[metadata]\nname = my-pkg\n[options]\npackages = find:\npackage_dir =\n  =code\n[options.packages.find]\nwhere = code\nexclude =\n  b", "setup.py": "from setuptools import setup\nsetup()"},
        {"code/a/__init__.py": "a", "code/b/__init__.py": None, "code/loose/c.py": None},
    ),
    "renamed": (script("packages=['a', 'a.b'], package_dir={'a': 'third_party/x'}"), {"third_party/x/__init__.py": "a", "third_party/x/b/__init__.py": "a.b"}),
    "find_packages": (script("packages=find_packages(exclude=('attic',))"), {"a/__init__.py": "a", "a/tools/__init__.py": "a.tools"}),
    "own back end": (
        {"pyproject.toml": '[build-system]\nbuild-backend = "own"\nbackend-path = ["."]\n[tool.setuptools]\npackages = ["a"]'},
        {"a/__init__.py": "a"},
    ),
    "hatch": (pyproject(HATCH), {"src/my_pkg/__init__.py": "my_pkg"}),
    "hatch packages": (pyproject(HATCH, WHEEL + 'packages = ["code/a"]\nexclude = ["old/"]'), {"code/a/__init__.py": "a", "code/a/old/b.py": None}),
    "hatch include": (pyproject(HATCH, '[tool.hatch.build]\ninclude = ["code/ns/**/*.py"]\nsources = ["code"]'), {"code/ns/a/b.py": "ns.a.b"}),
    "hatch forced": (pyproject(HATCH, WHEEL + 'packages = ["a"]\nforce-include = {"gen/b.py" = "a/b.py"}'), {"a/__init__.py": "a", "gen/b.py": "a.b"}),
    "hatch artifacts": (pyproject(HATCH, WHEEL + 'packages = ["a"]\nexclude = ["a/gen", "ops*/"]\nartifacts = ["a/gen/b.py"]'), {"a/ops.py": "a.ops", "a/gen/b.py": "a.gen.b", "a/gen/c.py": None}),
    "hatch at any depth": (pyproject(HATCH, WHEEL + 'include = ["a", "ops"]'), {"a/__init__.py": "a", "more/ops/b.py": "more.ops.b"}),
    "poetry include": (
        pyproject(POETRY, '[tool.poetry]\nexclude = ["my_pkg/gen/*"]\ninclude = [{path = "b.py", format = "wheel"}, {path = "my_pkg/gen/c.py", format = ["wheel"]}]'),
        {"my_pkg/__init__.py": "my_pkg", "b.py": "b", "my_pkg/gen/c.py": "my_pkg.gen.c", "my_pkg/gen/d.py": None},
    ),
    "pdm excludes": (pyproject(PDM, '[tool.pdm.build]\nincludes = ["a"]\nexcludes = ["utils", "**/old.py"]'), {"a/utils/__init__.py": "a.utils", "a/old.py": None}),
    "flit": (pyproject(FLIT, 'description = "x"'), {"my_pkg.py": "my_pkg"}),
    "flit module": (pyproject(FLIT, 'description = "x"\n[tool.flit.module]\nname = "ns.a"'), {"ns/a/__init__.py": "ns.a", "ns/b/__init__.py": None}),
    "poetry": (pyproject(POETRY), {"my_pkg/__init__.py": "my_pkg"}),
    "poetry packages": (
        pyproject(POETRY, '[tool.poetry]\npackages = [{include = "a", from = "code"}, {include = "attic", format = "sdist"}]\nexclude = ["code/a/old.py"]'),
        {"code/a/__init__.py": "a", "code/a/old.py": None},
    ),
    "pdm": (pyproject(PDM), {"src/a/__init__.py": "a"}),
    "pdm includes": (pyproject(PDM, '[tool.pdm.build]\nincludes = ["a/"]\nexcludes = ["a/old.py"]'), {"a/__init__.py": "a", "a/old.py": None}),
    "maturin": (pyproject("maturin", '[tool.maturin]\npython-source = "py"\nmodule-name = "a._core"'), {"py/a/__init__.py": "a"}),
    "scikit-build": (pyproject(SCIKIT), {"python/my_pkg/__init__.py": "my_pkg"}),
    "scikit-build packages": (pyproject(SCIKIT, '[tool.scikit-build]\nwheel.packages = {"ns/a" = "code/a"}'), {"code/a/__init__.py": "ns.a"}),
    "uv": (pyproject("uv_build"), {"src/my_pkg/__init__.py": "my_pkg"}),
    "uv module": (pyproject("uv_build", '[tool.uv.build-backend]\nmodule-root = ""\nmodule-name = "ns.a"'), {"ns/a/__init__.py": "ns.a"}),
}  # fmt: skip
LEFT_BEHIND = {"attic/__init__.py": "", "train.py": ""}


def modules(folder, files):
    return Layout.of(Project(folder, {}).write(files).root).modules


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_build_says_what_ships(tmp_path, layout):
    configuration, files = LAYOUTS[layout]
    found = modules(tmp_path, {**configuration, **dict.fromkeys(files, ""), **LEFT_BEHIND})
    assert found == {file: name for file, name in files.items() if name}


@pytest.mark.parametrize(
    "configuration",
    [
        {},
        script("packages=computed()"),
        script("packages=['attic'], **more"),
        script("packages=find_packages(HERE), py_modules=['train']"),
        script("packages=['generated'], py_modules=['train']"),
        script("packages=['a'], package_dir={'a': '/'}"),
        {"setup.py": "setup(", "setup.cfg": "packages", "pyproject.toml": "["},
        pyproject("mesonpy"),
        pyproject(HATCH),
        pyproject(HATCH, WHEEL + "packages = 1\nsources = 2\nexclude = [3, '', '/']"),
        pyproject(POETRY, "[tool]\npoetry = 1"),
    ],
)
def test_where_it_does_not_say_all_that_may_ship_is_taken(tmp_path, configuration):
    shipped = {
        "attic/__init__.py": "attic",
        "train.py": "train",
        "src/a/__init__.py": "a",
        "src/a/deps/b.py": "a.deps.b",
    }
    beside = ["examples/a.py", "tools/a.py", "third_party/x/__init__.py", "bench_a.py", "other/a.py"]
    files = {**dict.fromkeys([*shipped, *beside], ""), "other/setup.py": "setup()"}
    found = modules(tmp_path, {**files, **configuration})
    found.pop("setup.py", None)
    assert found == shipped


def test_a_namespace_is_known_by_the_distributions_name(tmp_path):
    found = modules(tmp_path, {**pyproject("mesonpy"), "src/my/pkg/__init__.py": ""})
    assert found == {"src/my/pkg/__init__.py": "my.pkg"}


def test_a_subpackage_that_is_a_link_ships(tmp_path):
    Project(tmp_path, {}).write({**script("packages=['a', 'a.b']"), "a/__init__.py": "", "common/__init__.py": ""})
    (tmp_path / "a" / "b").symlink_to("../common")
    (tmp_path / "common" / "round").symlink_to("../a")
    assert Layout.of(tmp_path).modules == {"a/__init__.py": "a", "a/b/__init__.py": "a.b"}
