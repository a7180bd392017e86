"""Build systems, the user's tree, the job cap and the caches."""

import json
import shutil
import socket
import subprocess

import pytest
from support import wheels
from support.project import COMPAT, HOLDS, STALE, Project, wait_for

NINJA = """
from setuptools.command.build_ext import build_ext
import sysconfig
def with_ninja(self, extension):
    out = self.get_ext_fullpath(extension.name)
    os.makedirs(os.path.dirname(out), exist_ok=True)
    open("build.ninja", "w").write(
        f"rule cc\\n command = {os.environ['CXX']} -fPIC -I{fakefw.include} -I{sysconfig.get_paths()['include']} -c $in -o $out\\n"
        f"rule ld\\n command = {os.environ['CXX']} -shared $in -o $out\\nbuild e.o: cc csrc/ext.cpp\\nbuild {out}: ld e.o\\n")
    subprocess.run(["ninja"], check=True)
build_ext.build_extension = with_ninja
"""
CMAKE = """\
cmake_minimum_required(VERSION 3.18)
project(demo LANGUAGES CXX)
find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -c "import fakefw; print(fakefw.include, end='')" OUTPUT_VARIABLE FW)
python_add_library(_C MODULE WITH_SOABI csrc/ext.cpp)
target_include_directories(_C PRIVATE ${FW})
install(TARGETS _C DESTINATION demo)
"""
MESON = """\
project('demo', 'cpp')
py = import('python').find_installation(pure: false)
fw = run_command(py, '-c', 'import fakefw; print(fakefw.include)', check: true).stdout().strip()
py.extension_module('_C', 'csrc/ext.cpp', cpp_args: ['-I' + fw], install: true, subdir: 'demo')
py.install_sources('demo/__init__.py', subdir: 'demo')
"""


def built_with(project, system, value):
    project.native(value, before=NINJA if system == "ninja" else "")
    if system == "ninja":
        project.manifest(["fakefw>=1.0"], ["setuptools", "ninja"])
    elif system == "cmake":
        project.manifest(["fakefw>=1.0"], ["scikit-build-core"], "scikit_build_core.build").write(
            {"CMakeLists.txt": CMAKE}
        )
    elif system == "meson":
        project.manifest(["fakefw>=1.0"], ["meson-python"], "mesonpy").write({"meson.build": MESON})
    return project


@pytest.mark.parametrize("system", ["setuptools", "ninja", "cmake", "meson"])
def test_each_build_system_passes_hits_sccache_and_fails(project, system):
    first = built_with(project, system, "fakefw::base()").verify()
    assert first.summary == HOLDS, first
    assert first.cell["sccache"] == {"hits": 0, "misses": 1, "bypassed": []}
    assert project.verify("--refresh").cell["sccache"] == {"hits": 1, "misses": 0, "bypassed": []}
    failed = built_with(project, system, "fakefw::newer()").verify()
    assert (failed.summary, failed.cell["place"]) == (STALE, {"file": "csrc/ext.cpp", "line": 6})


def test_a_compiler_named_by_its_full_path_is_watched_too(project):
    before = f"os.environ.update(CC={shutil.which('gcc')!r}, CXX={shutil.which('g++')!r})"
    assert project.native(before=before).verify().summary == HOLDS


def test_the_tree_is_not_written_and_edits_tags_and_submodules_are_built(project, tmp_path):
    vendor = Project(tmp_path / "vendor", project.env).write({"seven.h": "#define SEVEN 7\n"}).commit()
    project.native().manifest(["fakefw>=1.0"], ["setuptools", "setuptools-scm"])
    manifest = project.read("pyproject.toml").replace('version = "1"', 'dynamic = ["version"]')
    project.write({"pyproject.toml": manifest + '[tool.setuptools_scm]\nversion_file = "demo/_v.py"\n'})
    check = "import demo._v; assert demo._C.value == 7 and demo._v.version.startswith('4.2.1.dev0')"
    project.matrix(f'checks = [{{ run = ["python", "-c", "{check}"] }}]').commit()
    project.git("submodule", "add", str(vendor.root), "csrc/vendor")
    project.commit().git("tag", "v4.2.0")
    project.write(
        {
            "csrc/ext.cpp": '#include "vendor/seven.h"\n'
            + project.read("csrc/ext.cpp").replace("fakefw::base()", "SEVEN")
        }
    )
    status = project.git("status", "--porcelain")

    def snapshot():
        return {path: path.stat().st_mtime_ns for path in project.root.rglob("*") if ".compat" not in path.parts}

    before = snapshot()
    run = project.verify()
    assert run.summary == HOLDS, run
    assert (snapshot(), project.git("status", "--porcelain")) == (before, status)


def test_one_project_for_two_frameworks(project, published):
    for release in ("3.0", "4.0"):
        wheels.wheel(published, "otherfw", release, {"otherfw.py": f"release = '{release}'"})
    setup = """\
        import importlib.util, os, setuptools
        assert [n for n in ("fakefw", "otherfw") if importlib.util.find_spec(n)] == os.environ["WANTED"].split()
        setuptools.setup(name="demo", packages=["demo"], extras_require={"fakefw": ["fakefw>=1.1"], "otherfw": ["otherfw>=3"]})
    """
    project.write(
        {
            "setup.py": setup,
            "demo/__init__.py": "",
            "demo/otherfw.py": "import otherfw\nassert otherfw.release == '3.0'",
        }
    )
    project.write({"pyproject.toml": '[build-system]\nrequires = ["setuptools", "fakefw", "otherfw"]'})
    other = '\n[framework.otherfw]\nenv = { WANTED = "otherfw" }'
    run = project.matrix('env = { WANTED = "fakefw" }' + other).verify()
    assert {name: f["verified"] for name, f in run.json["frameworks"].items()} == {
        "fakefw": "1.1.0",
        "otherfw": "3.0",
    }, run
    project.matrix('env = { WANTED = "fakefw otherfw" }\nrequires = ["otherfw"]\nimports = ["demo.otherfw"]' + other)
    assert project.verify("fakefw").summary == HOLDS


def crowded(project, log):
    """Eight compiles at once, through a compiler that notes when it starts and ends."""
    wait = f"until [ $(grep -c '^1' {log}) -ge 2 ]; do sleep 0.02; done"  # so that the first two always overlap
    compiler = project.script(
        "g++",
        f'case "$*" in *part*.cpp*) echo 1 >> {log}; {wait}; g++ "$@"; echo -1 >> {log}; exit;; esac\nexec g++ "$@"',
    )
    before = "[p.wait() for p in [subprocess.Popen([os.environ['CXX'], '-c', f'csrc/part{n}.cpp']) for n in range(8)]]"
    project.native(before=before).write({f"csrc/part{n}.cpp": f"int part{n};" for n in range(8)})
    project.matrix("jobs = 2\nsccache = false").env["CXX"] = compiler
    return project


def test_the_job_cap_holds_within_and_across_cells(project, tmp_path):
    log = tmp_path / "running"
    projects = [crowded(project, log), crowded(Project(tmp_path / "second", dict(project.env)), log)]
    for child in [one.start(COMPAT, "verify") for one in projects]:
        child.communicate()
        assert child.returncode == 0
    steps = list(map(int, log.read_text().split()))
    assert (len(steps), max(sum(steps[:n]) for n in range(len(steps)))) == (32, 2)


@pytest.mark.parametrize("sccache", ["true", "false"])
def test_a_compiler_killed_once_ends_in_a_pass_and_keeps_its_work(project, tmp_path, sccache):
    body = f"""\
        case " $* " in *" -E "*) ;; *ext.cpp*|*ext.ii*) mkdir {tmp_path}/killed 2>/dev/null && kill -9 $$;; *a.cpp*) echo >> {tmp_path}/count;; esac
        exec g++ "$@"
    """
    project.native(before="modules[0].sources.insert(0, 'csrc/a.cpp')").write({"csrc/a.cpp": "int a;"})
    run = project.matrix(f"jobs = 4\nsccache = {sccache}").verify(CXX=project.script("g++", body))
    assert (run.summary, run.cell["jobs"]) == (HOLDS, 2), run
    assert (tmp_path / "count").read_text() == "\n"


def test_the_peak_counts_the_children_of_sccache(project):
    hog = "python3 -c 'import time; x = b\"x\" * 300_000_000; time.sleep(0.8)'"
    compiler = project.script("g++", f'case " $* " in *" -E "*) ;; *ext.cpp*) {hog};; esac\nexec g++ "$@"')
    assert project.native().verify(CXX=compiler).cell["peak_memory"] > 300_000_000


def test_a_compile_that_sccache_fails_runs_without_it(project):
    real = shutil.which("sccache", path=project.env["PATH"])
    project.script(
        "sccache",
        f'case "$*" in *ext.cpp*) echo "sccache: error: failed to execute compile" >&2; exit 2;; esac\nexec {real} "$@"',
    )
    run = project.native().verify(PATH=project.path_with_scripts)
    assert (run.summary, run.cell["sccache"]["bypassed"]) == (HOLDS, ["ext.cpp"])
    assert "sccache failed on ext.cpp" in run.cell["notes"][0]
    run = project.matrix('sccache-exclude = ["csrc/*.cpp"]').verify(PATH=project.path_with_scripts)
    assert (run.summary, run.cell["notes"]) == (HOLDS, [])


def test_without_sccache_it_builds_and_says_so(project):
    path = ":".join(part for part in project.env["PATH"].split(":") if not shutil.which("sccache", path=part))
    if not shutil.which("g++", path=path):
        pytest.skip("sccache and g++ share a folder")
    run = project.native().verify(PATH=path)
    assert (run.summary, run.cell["sccache"]) == (HOLDS, None)
    assert "built without sccache" in run.cell["notes"][0]


def test_a_wheel_is_reused_only_when_all_is_the_same(project, tmp_path):
    project.native().matrix(f'checks = [{{ run = ["sh", "-c", "echo >> {tmp_path}/checked"] }}]')
    steps = [((), {}), ((), {}), (("--no-cache",), {}), (("--refresh",), {}), ((), {"CXXFLAGS": "-DX"}), ((), {})]
    assert [project.verify(*flags, **env).cell["wheel_reused"] for flags, env in steps] == [
        False,
        True,
        False,
        False,
        False,
        True,
    ]
    assert project.write({"demo/new.py": ""}).verify().cell["wheel_reused"] is False
    assert (tmp_path / "checked").read_text() == "\n" * 7


def test_a_second_worker_hits_redis_and_one_without_it_passes(project, own_cache, tmp_path):
    if not shutil.which("redis-server"):
        pytest.skip("redis-server is not installed")
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    secret = "correct-horse-battery"
    command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", "", "--requirepass", secret]
    project.native(before="print(os.environ)\nmodules[0].sources.append('csrc/a.cpp')").write({"csrc/a.cpp": "int a;"})
    project.env.update(SCCACHE_REDIS_ENDPOINT=f"tcp://127.0.0.1:{port}", SCCACHE_REDIS_PASSWORD=secret)

    def fresh_worker():
        shutil.rmtree(own_cache, ignore_errors=True)
        run = project.verify()
        assert run.summary == HOLDS, run
        assert secret not in run.out + run.err + project.read(run.cell["log"])
        return run.cell

    def is_up():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.DEVNULL) as redis:
        try:
            wait_for(is_up)
            assert [fresh_worker()["sccache"]["hits"] for _ in range(2)] == [0, 2]
        finally:
            redis.kill()
    assert "remote store did not answer" in fresh_worker()["notes"][0]


def test_a_release_is_downloaded_and_compiled_once_for_all_projects(project, own_cache, tmp_path):
    compiled = []
    for one in (project, Project(tmp_path / "second", project.env)):
        assert one.pure().verify().summary == HOLDS
        compiled.append({path: path.stat().st_ino for path in own_cache.glob("work/bytecode/*/*")})
    assert len(list(own_cache.glob("uv/archive-*/*/fakefw"))) == 1
    assert compiled[0] and compiled[0] == compiled[1]


def test_a_dependency_from_git_or_a_path(project, tmp_path):
    library = Project(tmp_path / "library", project.env).write({"sub/fromgit.py": ""})
    library.write(
        {"sub/setup.py": "import setuptools; setuptools.setup(name='fromgit', py_modules=['fromgit'])"}
    ).commit()
    local = wheels.wheel(tmp_path / "local", "frompath", "1", {"frompath.py": ""})
    needs = ["fakefw>=1.0", f"fromgit @ git+{library.root.as_uri()}#subdirectory=sub", f"frompath @ {local.as_uri()}"]
    run = project.pure("import fromgit, frompath", needs).verify()
    assert run.summary == HOLDS, run


def test_cache_prunes_only_its_own(project, own_cache):
    project.native().verify()
    (foreign := own_cache.parent / "someone-elses").write_text("kept")
    total = project.compat("cache", "--json").json["total"]
    pruned = project.compat("cache", "prune", "--max-size", str(total - 1), "--json").json
    assert 0 < pruned["total"] < total
    assert project.compat("cache", "prune", "--json").json["total"] == 0
    assert foreign.read_text() == "kept"
    assert project.verify().summary == HOLDS


def test_doctor_says_which_cells_can_run(project):
    project.native().matrix('archs = ["cpu", "sm_70"]\ncuda = "13.0"')
    found = json.loads(project.compat("doctor", "--json").out)
    assert [cell["can_run"] for cell in found["cells"]] == [True, False]
    assert "no sm_70" in found["cells"][1]["detail"]
    assert found["compiler"] in project.compat("doctor").out
