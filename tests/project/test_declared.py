"""Every form in which projects declare a floor, the decoys, and lint."""

import datetime
import textwrap

import pytest
from support.project import Project

from compat.commands.lint import lint
from compat.matrix import bounds, config
from compat.project.declared import every_requirement

SETUP = "from setuptools import setup\n"
FORMS = {
    "dependencies": ({"pyproject.toml": '[project]\ndependencies = [\n  "numpy",\n  "Torch >= 2.1, <3",\n]'}, "pyproject.toml", 4, "runtime"),
    "named extra": ({"pyproject.toml": '[project.optional-dependencies]\nold = ["torch>=1.0"]\npytorch = ["torch>=2.1"]'}, "pyproject.toml", 3, "extra"),
    "lowest extra": ({"pyproject.toml": '[project.optional-dependencies]\na = ["torch>=2.5"]\nb = ["torch>=2.1"]'}, "pyproject.toml", 3, "extra"),
    "build only": ({"pyproject.toml": '[build-system]\nrequires = ["torch~=2.1"]'}, "pyproject.toml", 2, "build"),
    "marker": ({"pyproject.toml": "[project]\ndependencies = [\n\"torch>=2.6; python_version<'3'\",\n\"torch (>=2.1); os_name!='java'\"]"}, "pyproject.toml", 4, "runtime"),
    "dynamic": ({"pyproject.toml": '[tool.setuptools.dynamic]\ndependencies = {file = "r/a.txt"}', "r/a.txt": "-r b.txt", "r/b.txt": "-r a.txt\ntorch==2.1+cu118"}, "r/b.txt", 2, "runtime"),
    "group": ({"pyproject.toml": '[dependency-groups]\ndev = ["torch>=2.1"]'}, "pyproject.toml", 2, "group"),
    "poetry": ({"pyproject.toml": '[tool.poetry.dependencies]\ntorch = {version = "^2.1", source = "x"}'}, "pyproject.toml", 2, "runtime"),
    "setup.cfg": ({"setup.cfg": "[options]\ninstall_requires =\n    numpy\n    torch>=2.1"}, "setup.cfg", 4, "runtime"),
    "literal": ({"setup.py": SETUP + '# "torch>=1.0"\nsetup(install_requires=["torch>=2.1"])'}, "setup.py", 3, "runtime"),
    "f-string": ({"setup.py": SETUP + 'LOW = "2.1"\nsetup(install_requires=[f"torch>={LOW}"])'}, "setup.py", 2, "runtime"),
    "join": ({"setup.py": SETUP + 'low = "2.1"\nsetup(install_requires=[">=".join(["torch", low])])'}, "setup.py", 2, "runtime"),
    "branch": ({"setup.py": SETUP + 'r = []\nif 1:\n    r.append("torch>=2.1")\nsetup(install_requires=r)'}, "setup.py", 4, "runtime"),
    "helper": ({"setup.py": SETUP + "from tools.deps import needs\nsetup(install_requires=needs())", "tools/deps.py": 'def needs():\n    return ["torch>=2.1"]'}, "tools/deps.py", 2, "runtime"),
    "two files": (
        {
            "setup.py": SETUP + 'with open("requirements.txt") as f:\n    a = f.readlines()\nwith open("dev_requirements.txt") as f:\n    b = f.readlines()\nsetup(install_requires=a, extras_require={"dev": b})',
            "requirements.txt": "torch>=2.1",
            "dev_requirements.txt": "torch>=2.5",
        },
        "requirements.txt", 1, "runtime",
    ),
    "assert": ({"setup.py": "import torch\nver = [int(x) for x in torch.__version__.split('.')[:2]]\nassert ver >= [2, 1]"}, "setup.py", 3, "assert"),
    "constant": ({"setup.py": 'TORCH_MIN_VER = "2.1"'}, "setup.py", 1, "assert"),
    "import time": ({"pkg/__init__.py": "import torch\nif torch_version() >= (2, 4):\n    fast = 1\nif torch_version() < (2, 1):\n    raise ImportError"}, "pkg/__init__.py", 4, "assert"),
    "unwired": ({"requirements.txt": "torch>=2.1 \\\n  --hash=sha256:00", "docs/requirements.txt": "torch>=2.6", "third_party/x/requirements.txt": "torch>=2.7"}, "requirements.txt", 1, "requirements"),
    "utf-16": ({"requirements.txt": "numpy\r\ntorch==2.1\r\n".encode("utf-16")}, "requirements.txt", 2, "requirements"),
    "conda": ({"environment.yml": "dependencies:\n  - pytorch::pytorch>=2.1"}, "environment.yml", 2, "conda"),
    "prose": ({"README.md": "# X\nA call on PyTorch >= 2.13 needs no copy of its input.\n## Install\nPyTorch 2.1 and above"}, "README.md", 4, "docs"),
}  # fmt: skip


def linted(folder, files):
    Project(folder, {}).write(files)
    path = folder / "matrix.toml"
    return lint(
        config.load(path) if path.exists() else bounds.bare_matrix(folder, ["torch", "jax"]), datetime.date(2027, 1, 1)
    )


@pytest.mark.parametrize("form", FORMS)
def test_forms(tmp_path, form):
    files, *place = FORMS[form]
    torch = linted(tmp_path / "pr\u00f6 j", files).frameworks["torch"]
    first = torch.declarations[0]
    assert (torch.declared, first.file, first.line, first.kind) == ("2.1", *place)


@pytest.mark.parametrize("form", [form for form in FORMS if form not in ("dynamic", "utf-16")])
def test_fix_rewrites_each_form(project, form):
    project.write(FORMS[form][0])
    from compat.commands import fix
    from compat.matrix.config.values import parse_version

    matrix = bounds.bare_matrix(project.root, ["torch"])
    for path, (_, new) in fix.rewrite(matrix, {"torch": fix.Floor(parse_version("2.4.0"))}).files.items():
        path.write_bytes(new)
    assert bounds.bound(matrix, "torch").source.version == parse_version("2.4")


@pytest.mark.parametrize(
    ("files", "floor"),
    [
        ({"requirements/base.txt": "torch>=2.1", "requirements/typing.txt": "torch==2.9"}, "2.1"),
        ({"requirements.in": "torch>=2.1", "requirements.txt": "torch==2.9"}, "2.1"),
        ({"requirements.txt": "-r requirements/base.txt", "requirements-all.txt": "-r requirements/base.txt", "requirements/base.txt": "torch>=2.1", "requirements/typing.txt": "torch>=2.9"}, "2.1"),
        ({"requirements.txt": "torch==2.1", "requirements/typing.txt": "torch==2.9"}, "2.1"),
        ({"requirements.txt": "-r requirements/a.txt\n-r requirements/b.txt", "requirements/a.txt": "torch>=2.1", "requirements/b.txt": "torch>=2.9"}, "2.9"),
        ({"requirements/a.txt": "torch>=2.1", "requirements/b.txt": "torch>=2.9"}, "2.9"),
        ({"requirements.txt": "numpy", "requirements/a.txt": "torch==2.9"}, "2.9"),
        ({"setup.py": SETUP + 'setup(install_requires=["torch==2.9"])', "requirements.txt": "torch>=2.1"}, "2.9"),
    ],
)  # fmt: skip
def test_of_files_that_no_build_reads_a_range_counts_first_and_then_the_main_file(tmp_path, files, floor):
    assert linted(tmp_path, files).frameworks["torch"].declared == floor


def test_a_computed_bound_is_said_to_be(tmp_path):
    found = linted(
        tmp_path, {"setup.py": SETUP + 'import torch\nsetup(install_requires=[f"torch=={torch.__version__}"])'}
    )
    assert (found.frameworks["torch"].declared, found.findings, found.notes[0].rule) == (None, (), "computed")


def test_jaxlib_is_a_declaration_of_jax_and_no_source(tmp_path):
    found = linted(tmp_path, {"pyproject.toml": '[project]\ndependencies = ["jaxlib>=0.4.10", "jax[cuda12]>=0.4.14"]'})
    assert (found.frameworks["jax"].declared, len(found.frameworks["jax"].declarations), found.findings) == (
        "0.4.14",
        2,
        (),
    )


RUNTIME = '[project]\ndependencies = ["torch>=2.1"]\n'


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"README.md": "Requires torch>=2.1.0", "requirements-dev.txt": "torch==2.8.0"}, []),
        ({"README.md": "Requires torch>=1.12"}, [("disagree", "README.md", 1)]),
        ({"pyproject.toml": RUNTIME + '[build-system]\nrequires = ["torch==2.8.0"]'}, [("build-above-runtime", "pyproject.toml", 4)]),
        ({"matrix.toml": "[framework.torch]\nfloor = 2.8"}, [("matrix-disagrees", "pyproject.toml", 2)]),
        ({"pkg/a.py": '"""\nimport jax\n"""\nimport os, jax'}, [("no-floor", "pkg/a.py", 4)]),
        ({"README.md": "torch>=1.12", "matrix.toml": '[framework.torch]\nignore-declared = ["README.md"]'}, []),
        ({"x.rst": "torch>=1.12", "matrix.toml": '[framework.torch]\ndeclared-in = ["x.rst"]'}, [("disagree", "x.rst", 1)]),
        ({"matrix.toml": '[framework.torch]\n[[override]]\nwhen = {}\nuntil = 2026-12-31\n[[override]]\nwhen = {}\nuntil = 2027-01-01'}, [("expired", "matrix.toml", 2)]),
    ],
)  # fmt: skip
def test_findings(tmp_path, files, expected):
    assert [
        (f.rule, f.file, f.line) for f in linted(tmp_path, {"pyproject.toml": RUNTIME, **files}).findings
    ] == expected


@pytest.mark.parametrize(
    "line",
    ["export V=2.1", "V='2.1' # why", 'V: "2.1"', "ARG V=2.1", "ENV V 2.1", "set(V 2.1)", 'V="${V:-2.1}"', "V ?= 2.1", '$env:V = "2.1"', 'V: str = "2.1"', '"V": "2.1",', "cmake -DV=2.1 ."],
)  # fmt: skip
def test_pins(tmp_path, line):
    matrix = '[framework.torch]\n[pin.V]\nfiles = ["ci/*"]\nexcept = ["ci/odd"]'
    files = {
        "pyproject.toml": RUNTIME,
        "matrix.toml": matrix,
        "ci/odd": "V=9",
        "ci/b": f"# V=0\nOTHER_V=1\necho $V\n{line}",
    }
    assert linted(tmp_path, {**files, "ci/a": "V=2.1"}).findings == ()
    assert [(f.rule, f.file, f.line) for f in linted(tmp_path, {"ci/a": "V=2.2"}).findings] == [
        ("pin-differs", "ci/b", 4)
    ]


def test_lint_runs_none_of_the_projects_code_and_needs_no_matrix(project):
    project.write(
        {"setup.py": SETUP + 'open("ran", "w")\nsetup(install_requires=["torch>=2.1"])', "README.md": "torch>=2.0"}
    )
    run = project.compat("lint", "--json")
    assert (run.code, run.framework["declared"], (project.root / "ran").exists()) == (1, "2.1", False)


def test_init_then_nox_works_and_overwrites_nothing(project):
    project.native().write({"compat.py": "raise RuntimeError('the user has one too')"})
    (project.root / "matrix.toml").unlink()
    assert project.compat("init", "fakefw").code == 0
    import sys

    assert project.call(sys.executable, "-m", "nox", "-s", "min_fakefw", "--script-mode", "none").code == 0
    project.write({"matrix.toml": "[framework.mine]", "noxfile.py": "# mine"}).compat("init")
    assert project.read("matrix.toml") == "[framework.mine]"
    assert project.read("noxfile.py").startswith("# mine\n")
    assert project.compat("init", "--json").json["written"] == []


def test_init_finds_the_projects_own_variables(project):
    setup = """
        FORCE = os.getenv("DEMO_FORCE_BUILD", "FALSE") == "TRUE"
        ARCHS = os.getenv("DEMO_CUDA_ARCHS", "80;90")
        setup(install_requires=["torch>=2.1"], ext_modules=[CUDAExtension("x", ["k.cu"])])
    """
    project.write(
        {"setup.py": textwrap.dedent(setup), "k.cu": "", "demo/__init__.py": "", "demo/pytorch.py": ""}
    ).compat("init")
    (cell,) = project.compat("list", "--json").json["cells"]
    assert (cell["arch"], cell["imports"]) == ("sm_80", ["demo", "demo.pytorch"])
    assert cell["env"] == {"DEMO_FORCE_BUILD": "TRUE", "DEMO_CUDA_ARCHS": "{cuda_archs}"}


TABLES = {
    "computed": 'deps = {re.match(r"[\\w-]+", one)[0]: one for one in LISTED}',
    "written out": 'deps = {"numpy": "numpy>=1.2", "timm": "timm>=1", "tqdm": "tqdm", "torch": "torch>=2.1"}',
}


LOOKUPS = ['[deps["numpy"]]', '[deps.get("numpy")]', "pick(*CORE)", '[deps[name] for name in ("numpy",)]']


@pytest.mark.parametrize("lookup", LOOKUPS)
@pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)
def test_a_table_of_requirements_gives_only_what_is_looked_up(tmp_path, table, lookup):
    script = f"""
        import re
        LISTED = ["numpy>=1.2", "timm>=1", "tqdm", "torch>=2.1"]
        CORE = []
        CORE.append("numpy")
        {table}
        def pick(*names):
            return [deps[name] for name in names]
        setup(install_requires={lookup}, extras_require={{"vision": pick("timm", "torch"), "bar": pick("tqdm")}})
    """
    (tmp_path / "setup.py").write_text(SETUP + textwrap.dedent(script))
    found = {(one.package, one.extra) for one in every_requirement(tmp_path) if one.is_for_users}
    assert found == {("numpy", None), ("timm", "vision"), ("torch", "vision"), ("tqdm", "bar")}


TWO_ROWS = {
    "one table": """
deps = {"torch": "torch>=2.1", "torch-compile": "torch>=2.4"}
def pick(*names):
    return [deps[name] for name in names]
setup(install_requires=pick("torch"), extras_require={"compile": pick("torch-compile")})
""",
    "two tables": """
deps = {one.split(">")[0]: one for one in ["torch>=2.1"]}
more = {one.split(">")[0]: one for one in ["torch>=2.4"]}
setup(install_requires=[deps["torch"]], extras_require={"compile": [more["torch"]]})
""",
}


@pytest.mark.parametrize("script", TWO_ROWS.values(), ids=TWO_ROWS)
def test_an_extras_row_does_not_raise_the_bound_of_a_plain_install(tmp_path, script):
    (tmp_path / "setup.py").write_text(SETUP + script)
    found = [one.extra for one in every_requirement(tmp_path) if one.is_for_users]
    assert sorted(found, key=str) == [None, "compile"]
