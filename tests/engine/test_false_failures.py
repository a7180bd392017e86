"""None of these is the release's fault: each passes, or is "could not tell"."""

import sys

import pytest
from support import wheels
from support.project import COULD_NOT_TELL, HOLDS, STALE

from compat.toolchain import pythons


def test_a_dependency_that_needs_a_newer_release_makes_the_floor_stale(project, published):
    wheels.wheel(published, "addon", "1", {"addon.py": "from fakefw import newer"}, ["fakefw"])
    run = project.pure("import addon", ["fakefw>=1.0", "addon"]).verify()
    assert (run.summary, run.cell["cause"]) == (STALE, "companion-mismatch")


def test_an_absent_optional_package_is_listed(project):
    run = project.pure().write({"demo/fakefw.py": "import plotting"}).verify()
    assert run.summary == HOLDS
    assert run.cell["failed_imports"] == [{"module": "demo.fakefw", "error": "plotting is not installed"}]
    assert project.matrix('imports = ["demo.fakefw"]').verify().summary == COULD_NOT_TELL
    assert project.pure("import plotting").verify().summary == COULD_NOT_TELL


def test_the_python_suits_the_floor(project, published):
    others = [
        p for p in pythons.on_machine() if 9 <= int(p.minor[2:]) != sys.version_info.minor and int(p.minor[2:]) >= 10
    ]
    if not others:
        pytest.skip("this machine has one Python")
    wheels.wheel(published, "onepy", "1.0", {"onepy.py": ""}, tag=f"cp{others[0].minor.replace('.', '')}-none-any")
    run = project.pure(dependencies=["onepy>=1"], framework="onepy").verify()
    assert (run.summary, run.cell["python"]) == (HOLDS, others[0].minor), run


def test_a_control_keeps_the_cells_python(project, published):
    wheels.wheel(published, "fakefw", "3.0.0", {"fakefw/__init__.py": ""}, tag="cp314-none-any")
    run = project.pure("import sys\nassert sys.version_info >= (3, 14)").verify()
    assert run.summary != STALE
    assert len({cell["python"] for cell in run.json["cells"]}) == 1


def test_a_cpu_cell_hides_nvcc(project):
    project.script("nvcc", "exit 1")
    project.script("neighbour", "exit 0")
    before = "assert not shutil.which('nvcc') and shutil.which('neighbour') and 'CUDA_HOME' not in os.environ"
    assert project.native(before=before).verify(PATH=project.path_with_scripts, CUDA_HOME="/somewhere").summary == HOLDS


def test_a_stale_extension_in_the_tree_is_left_behind(project):
    project.native().write({"demo/_C.abi3.so": b"old", "build/lib.linux/demo/_C.so": b"old"})
    assert project.write({"setup.cfg": "[options.package_data]\ndemo = *.so"}).verify().summary == HOLDS


def test_a_compiler_probe_that_fails_on_purpose(project):
    before = "open('/tmp/probe-%d.cpp' % os.getpid(), 'w').write('nonsense')\nsubprocess.run(['c++', '-c', '/tmp/probe-%d.cpp' % os.getpid(), '-o', os.devnull])\nos.remove('/tmp/probe-%d.cpp' % os.getpid())"
    assert project.native(before=before).verify().summary == HOLDS


def test_a_dead_index(project, index):
    index.stop()
    run = project.pure().verify()
    assert (run.summary, run.cell["cause"], run.framework["declared"]) == (COULD_NOT_TELL, "network", "1.0")


def test_an_index_that_dies_once_its_page_is_known(project, index):
    project.pure().compat("scan")
    index.stop()
    run = project.verify()
    assert (run.summary, run.cell["cause"]) == (COULD_NOT_TELL, "network"), run


@pytest.mark.parametrize(
    ("does", "cause"),
    [
        ("echo 'cc1plus: fatal error: cannot write: No space left on device' >&2; exit 1", "disk-full"),
        ("kill -9 $$", "out-of-memory"),
        ("kill -15 $$", "killed"),
    ],
)
def test_a_compiler_that_the_machine_stops(project, does, cause):
    compiler = project.script("g++", f'case "$*" in *ext.cpp*) {does};; esac\nexec g++ "$@"')
    run = project.native().verify("--no-sccache", CXX=compiler)
    assert (run.summary, run.cell["cause"]) == (COULD_NOT_TELL, cause), run
    assert cause != "out-of-memory" or "limit" in run.cell["error"]


@pytest.mark.parametrize("setup", ["import time; time.sleep(600)", "raise SystemExit(1)", ""])
def test_a_framework_that_fails_by_itself_overrules_the_build(project, published, setup):
    started = published.parent / "build-started"
    late = (
        f"import os, time\nwhile not os.path.exists('{started}'): time.sleep(0.02)\nraise OSError('damaged framework')"
    )
    wheels.wheel(published, "brokenfw", "1.0", {"brokenfw/__init__.py": late})
    project.pure(framework="brokenfw").manifest(["brokenfw>=1.0"], ["setuptools"])
    run = project.write(
        {"setup.py": f"open('{started}', 'w')\n{setup}\nimport setuptools\nsetuptools.setup(packages=['demo'])"}
    ).verify()
    assert (run.summary, run.cell["cause"], run.cell["reached"]) == (COULD_NOT_TELL, "broken-install", "resolve"), run
    assert "damaged framework" in run.cell["error"]
    assert "damaged framework" in project.read(run.cell["log"])
    assert not project.survivors()


def test_a_setuptools_that_ignores_the_project_table_is_not_used(project, index, published, wheelhouse):
    wheels.wheel(published, "setuptools", "60.0", {"setuptools/__init__.py": "raise SystemExit('too old')"})
    index.dates = {"-".join(path.name.split("-")[:2]): "2024-01-01" for path in wheelhouse.glob("setuptools-*")}
    run = project.native().verify()
    assert (run.summary, run.cell["notes"]) == (HOLDS, []), run
