"""A project is read as its author means it: what it builds, what it promises, and what `init` switches on."""

import pytest
from support.project import HOLDS, PROJECTS_FAULT

from compat.commands.init import first_matrix
from compat.matrix import bounds, config
from compat.project import extensions
from compat.project.declared import Manifest

RUNTIME = '[project]\nname = "demo"\ndependencies = ["{}"]\n'
CUDA = "CUDAExtension('demo._C', ['k.cu'])"


def test_another_projects_sources_and_bounds_are_not_this_ones(project):
    nested = {
        "fast/pyproject.toml": RUNTIME.format("fakefw>=1.1"),
        "fast/f.cc": "",
        "fast/requirements.txt": "fakefw>=1.1",
    }
    run = project.pure("from fakefw import newer").write(nested).compat("find", "fakefw", "--json")
    assert (run.framework["verified"], run.cell["toolchain"]) == ("1.2.0", None), run
    fixed = project.compat("fix", "--json").json
    assert ([one["file"] for one in fixed["changes"]], len(fixed["left"])) == (["pyproject.toml"], 2)
    assert bounds.bound(config.load(project.pure(dependencies=["fakefw"]).root / "matrix.toml"), "fakefw").floor is None


@pytest.mark.parametrize(
    ("script", "meant"),
    [
        ("setup(ext_modules=[Extension('a', ['a.c'])])", True),
        ("e = []\nif os.environ.get('FAST') == '1':\n    e = [Extension('a', ['a.c'])]", False),
        ("if os.environ.get('FAST', '1') == '1':\n    e = [Extension('a', ['a.c'])]", True),
        ("SLOW = bool(int(os.getenv('SLOW', '0')))\nif not SLOW:\n    e = [Extension('a', ['a.c'])]", True),
        ("def on(name):\n    return os.getenv(name, '').lower() in ('1', 'true')\ndef e():\n    if not on('FAST'):\n        return []\n    return [CppExtension('a', ['a.c'])]\nsetup(ext_modules=e())", False),
        ("if '--cpp_ext' in sys.argv and new():\n    e = [CppExtension('a', ['a.c'])]", False),
        ("if torch.__version__ >= '2.2':\n    e = [CppExtension('a', ['a.c'])]", True),
        ("try:\n    e = [CppExtension('a', ['a.c'])]\nexcept ImportError:\n    e = []", True),
        (f"if torch.cuda.is_available():\n    e = [{CUDA}]", False),
        ("kind = CUDAExtension if CUDA_HOME else CppExtension\ne = [kind('a', ['a.c'])]", True),
        (f"class B:\n    def e(self):\n        return [{CUDA}]\nb = B()\nsetup(ext_modules=b.e())", False),
        ("class B:\n    def e(self):\n        return [CppExtension('a', ['a.c'])]\nb = B()\nsetup(ext_modules=b.e())", True),
        ("setup(ext_modules=helpers.all_of_them())", True),
        ("setup(package_data={'demo': ['*.cu']})", False),
    ],
)  # fmt: skip
def test_whether_a_cpu_build_means_to_make_an_extension(project, script, meant):
    project.write({"setup.py": script})
    assert extensions.meant(project.root, Manifest.read(project.root), {}, has_toolkit=False) is meant


def test_an_opt_in_extension_is_needed_only_once_it_is_asked_for(project):
    script = "import os, setuptools\nif os.getenv('FAST'):\n    setuptools.Extension('a', ['a.c'])\nsetuptools.setup(packages=['demo'])"
    run = project.native(code="").write({"setup.py": script, "a.c": ""}).verify()
    assert (run.summary, "were not compiled" in run.cell["notes"][0]) == (HOLDS, True), run
    assert project.matrix('env = { FAST = "1" }').verify("--no-control").summary == PROJECTS_FAULT


BRANCHES = """\
if is_rocm():
    needs = ["torch>=2.6"]
elif os.getenv("USE_CUDA"):
    needs = ["torch>=2.4"]
else:
    needs = ["torch>=2.1"]
setup(install_requires=needs)
"""


@pytest.mark.parametrize(
    ("files", "arch", "floor"),
    [
        ({"pyproject.toml": RUNTIME.format("torch") + '[dependency-groups]\ndev = ["torch>=2.8"]'}, "cpu", None),
        ({"pyproject.toml": RUNTIME.format("torch") + '[project.optional-dependencies]\ntest = ["torch>=2.8"]'}, "cpu", None),
        ({"pyproject.toml": RUNTIME.format("torch"), "requirements.txt": "torch==2.8.0"}, "cpu", None),
        ({"requirements-dev.txt": "torch==2.8.0"}, "cpu", None),
        ({"pyproject.toml": RUNTIME.format("torch"), "README.md": "All of this works with torch 2.2+, which you have."}, "cpu", "2.2"),
        *(({"setup.py": BRANCHES}, arch, floor) for arch, floor in (("cpu", "2.1"), ("sm_80", "2.4"), ("gfx90a", "2.6"))),
        ({"setup.py": "setup(install_requires=read('requirements/rocm.txt') if amd else read('requirements/cpu.txt'))", "requirements/rocm.txt": "torch>=2.6", "requirements/cpu.txt": "torch>=2.1"}, "cpu", "2.1"),
    ],
)  # fmt: skip
def test_the_floor_is_the_one_that_users_of_this_device_get(project, files, arch, floor):
    project.write(files).matrix(f'archs = ["{arch}"]', "torch")
    assert bounds.bound(config.load(project.root / "matrix.toml"), "torch").floor == floor


def first(project, files):
    text, _ = first_matrix(project.write(files).root, ())
    return text, config.parse(text, project.root / "matrix.toml")


@pytest.mark.parametrize(
    ("more", "live"),
    [
        ("", ["jax"]),
        ('[project.optional-dependencies]\ntorch = ["torch"]', ["jax"]),
        ('[project.optional-dependencies]\ntorch = ["torch>=2"]', ["torch", "jax"]),
    ],
)
def test_init_comments_out_a_framework_that_is_no_dependency(project, more, live):
    text, matrix = first(
        project, {"pyproject.toml": RUNTIME.format("jax>=0.5") + more, "demo/loader.py": "import torch"}
    )
    assert (list(matrix.frameworks), "[framework.torch]" in text) == (live, True)


@pytest.mark.parametrize(
    ("script", "init", "archs"),
    [
        (f"if os.getenv('DEMO_BENCH_CUDA') == '1':\n    e = {CUDA}", "", ["cpu"]),
        (f"if CUDA_HOME is not None:\n    e = {CUDA}", "", ["cpu"]),
        (f"if CUDA_HOME is not None:\n    e = {CUDA}", "from . import _C", ["sm_80"]),
        (f"e = {CUDA}", "", ["sm_80"]),
    ],
)
def test_init_keeps_a_cpu_cell_where_one_builds_and_switches_on_nothing(project, script, init, archs):
    _, matrix = first(
        project, {"setup.py": f"{script}\nsetup(install_requires=['torch'])", "k.cu": "", "demo/__init__.py": init}
    )
    assert (list(map(str, matrix.frameworks["torch"].archs)), matrix.overrides) == (archs, ())


@pytest.mark.parametrize(
    "files",
    [
        {"pyproject.toml": RUNTIME.format("jax") + '[dependency-groups]\nbase = ["jax==9", "chex>=1"]\ntest = [{include-group = "base"}]'},
        {"pyproject.toml": RUNTIME.format("jax") + '[project.optional-dependencies]\ntest = ["chex>=1"]\n[dependency-groups]\ntest = [{include-group = "test"}]'},
        {"setup.py": 'setup(install_requires=["jax"], extras_require={"test": ["pytest", "chex>=1"]})'},
        {"pyproject.toml": RUNTIME.format("jax"), "requirements-test.txt": "-e .\nchex>=1  # why"},
    ],
)  # fmt: skip
def test_init_offers_the_tests_with_what_they_need(project, files):
    text, matrix = first(project, {**files, "tests/test_it.py": ""})
    assert matrix.settings("jax").checks == ()
    taken = config.parse(text.replace("# requires", "requires").replace("# checks", "checks"), matrix.path).settings(
        "jax"
    )
    assert (taken.requires, taken.checks[0].run) == (
        ("pytest", "chex>=1"),
        ("python", "-m", "pytest", "{project}/tests"),
    )


def test_verify_find_report_and_fix_need_no_matrix_and_write_none(project):
    (project.pure("from fakefw import newer").root / "matrix.toml").unlink()
    rerun = project.verify("fakefw").cell["rerun"].split()[1:]
    assert project.compat(*rerun, "--json").framework["drift"] == "stale"
    assert project.compat("find", "fakefw", "--json").framework["verified"] == "1.2.0"
    assert (project.compat("report").code, project.compat("fix").code) == (1, 0)
    assert ('"fakefw>=1.2.0"' in project.read("pyproject.toml"), list(project.root.glob("*matrix*"))) == (True, [])
