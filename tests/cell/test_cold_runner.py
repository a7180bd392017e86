"""Lean environments, compiles that are shared between releases, and disk that is given back."""

import os
import tempfile
from pathlib import Path

import pytest
from support import wheels
from support.project import COULD_NOT_TELL, HOLDS, STALE

from compat.cell.environment.disk import UsedWorkspaces, mark_of
from compat.index import File
from compat.system import cache

TORCH = """\
import ctypes, os
here = os.path.dirname(__file__)
native = ctypes.CDLL(os.path.join(here, "lib", "libtorch_cuda.so"), ctypes.RTLD_GLOBAL | os.RTLD_NOW)
include = os.path.join(here, "include")
class T(int):
    __mul__ = lambda s, o: T(int(s) * o)
    sum = item = lambda s: s
ones = T
"""
RPATH = "-Wl,-rpath,$ORIGIN/../../nvidia/cublas/lib:$ORIGIN/../../nvidia/nccl/lib"


@pytest.fixture(scope="module")
def cuda_torch(tmp_path_factory):
    """torch 3.0 and 3.1 on made-up libraries. Only the cuBLAS of 3.1 has `cublasLater`."""
    folder = tmp_path_factory.mktemp("cuda-torch")
    wheels.wheel(folder, "numpy", "1", {"numpy.py": ""})
    nccl = wheels.library('extern "C" int ncclGetVersion() { return 2; }', "-Wl,-soname,libnccl.so.2")
    wheels.wheel(folder, "nvidia-nccl-cu12", "1", {"nvidia/nccl/lib/libnccl.so.2": nccl})
    for version, more in (("3.0.0", ""), ("3.1.0", "int cublasLater() { return 3; }")):
        with tempfile.TemporaryDirectory() as scratch:
            (script := Path(scratch, "versions")).write_text("libcublas.so.12 { cublas*; };")
            code = f'extern "C" {{ int cublasUsed() {{ return 1; }} int cublasOther() {{ return 2; }} {more} }}'
            cublas = wheels.library(code, "-Wl,-soname,libcublas.so.12", f"-Wl,--version-script={script}")
            Path(scratch, "cublas.so").write_bytes(cublas)
            Path(scratch, "nccl.so").write_bytes(nccl)
            code = 'extern "C" { int cublasUsed(), ncclGetVersion(); int on_gpu() { return cublasUsed() + ncclGetVersion(); } }'
            own = wheels.library(code, f"{scratch}/cublas.so", f"{scratch}/nccl.so", RPATH)
        files = {"nvidia/cublas/lib/libcublas.so.12": cublas, "nvidia/cublas/include/blas.h": "#define REAL 1"}
        wheels.wheel(folder, "nvidia-cublas-cu12", version, files)
        files = {"torch/__init__.py": TORCH, "torch/lib/libtorch_cuda.so": own, "torch/include/c10/api.h": ""}
        wheels.wheel(folder, "torch", version, files, [f"nvidia-cublas-cu12=={version}", "nvidia-nccl-cu12"])
    return folder


@pytest.fixture
def on_torch(project, index, cuda_torch):
    index.folders.append(cuda_torch)
    index.hashes = True  # or uv downloads each wheel, for the hash that a lock needs

    def make(code="", matrix="", more=()):
        return project.pure(f"import torch\n{code}", ["torch>=3.0", *more], "torch").matrix(matrix, "torch")

    return make


def downloaded(index):
    """Returns the NVIDIA wheels that were fetched whole."""
    return {path.split("/")[-1].partition("-")[0] for path in index.whole if "nvidia" in path}


def test_a_lean_cell_has_the_headers_and_not_the_libraries(on_torch, index):
    project = on_torch("import glob\nassert 'REAL' in open(*glob.glob(torch.here + '/../*/*/include/blas.h')).read()")
    run = project.verify()
    assert (*run.summary, run.cell["lean"], downloaded(index)) == (*HOLDS, True, set())


def test_lean_can_be_turned_off_in_the_same_environment(on_torch, index):
    assert on_torch().verify().cell["lean"]
    run = on_torch("assert torch.native.on_gpu() == 3", "lean = false").verify()
    assert (*run.summary, run.cell["lean"]) == (*HOLDS, False)


@pytest.mark.parametrize(
    "code",
    [
        "assert torch.native.on_gpu() == 3",
        "import subprocess, sys\nsubprocess.run([sys.executable, '-c', 'import torch; torch.native.on_gpu()'], env={})",
    ],
    ids=["plainly", "unnoticed"],
)
def test_a_call_of_a_stub_brings_the_full_install(on_torch, code):
    run = on_torch(code).verify()
    assert (*run.summary, run.cell["lean"]) == (*HOLDS, False)


def test_a_library_that_the_project_loads_is_real(on_torch, index):
    code = "import ctypes\nif hasattr(ctypes.CDLL('libcublas.so.12'), 'cublasOther'):\n    from torch import absent"
    run = on_torch(code).verify()
    assert (run.cell["verdict"], run.cell["subject"], downloaded(index)) == (
        "fail",
        "torch.absent",
        {"nvidia_cublas_cu12"},
    )


def test_a_library_that_another_package_requires_is_real(on_torch, index, published):
    wheels.wheel(published, "blas-user", "1", {"blas_user.py": ""}, ["nvidia-cublas-cu12"])
    assert on_torch(more=["blas-user"]).verify().summary == HOLDS
    assert downloaded(index) == {"nvidia_cublas_cu12"}


def test_a_missing_python_name_needs_no_full_install(on_torch, index):
    run = on_torch("from torch import absent").verify()
    assert (run.cell["verdict"], run.cell["lean"], downloaded(index)) == ("fail", True, set())


def test_an_index_without_ranges_gives_the_full_install(on_torch, index):
    index.ranges = False
    run = on_torch().verify()
    assert (*run.summary, run.cell["lean"]) == (*HOLDS, False)


@pytest.mark.parametrize("lean", ["true", "false"])
@pytest.mark.parametrize(("symbol", "expected"), [("cublasOther", HOLDS), ("cublasLater", STALE)])
def test_lean_and_full_agree_on_a_cublas_symbol(on_torch, lean, symbol, expected):
    project = on_torch().native(f"{symbol}()", code="import torch\nfrom demo import _C")
    source = project.read("csrc/ext.cpp").replace("#include <fakefw/api.h>", f'extern "C" int {symbol}();')
    project.write({"csrc/ext.cpp": source, "setup.py": project.read("setup.py").replace("fakefw", "torch")})
    project.manifest(["torch>=3.0"], ["setuptools", "torch"]).matrix(f"lean = {lean}", "torch")
    run = project.verify()
    assert (*run.summary, run.cell["subject"]) == (*expected, None if expected == HOLDS else symbol)


PLAIN = "#include <own.h>\nconst char* where() { return __FILE__; }\nint plain() { return VALUE; }\n"
OWN = {"csrc/own.h": "const char* header() { return __FILE__; }"}
WITH_PLAIN = """
modules[0].sources.append("csrc/plain.cpp")
modules[0].include_dirs.append(os.path.abspath("csrc"))
modules[0].extra_compile_args += ["-g", "-DVALUE={value}"]
"""


def test_a_source_without_the_framework_is_compiled_once(project):
    project.write(OWN)
    project.native("fakefw::base() + FAKEFW_VERSION", before=WITH_PLAIN.format(value=1)).write(
        {"csrc/plain.cpp": PLAIN}
    )
    counts = [project.verify("--version", version).cell["sccache"] for version in ("1.0.0", "1.1.0")]
    assert [(one["hits"], one["misses"]) for one in counts] == [(0, 2), (1, 1)]


@pytest.mark.parametrize("differs", ["header", "macro"])
def test_no_object_is_shared_between_releases_that_compile_it_differently(project, differs):
    before = WITH_PLAIN.format(
        value="FAKEFW_VERSION" if differs == "header" else '" + fakefw.__version__.replace(".", "") + "'
    )
    code = "import fakefw\nfrom demo import _C\nassert str(_C.value) == fakefw.__version__.replace('.', '')"
    project.write(OWN).native("plain()", before=before, code=code)
    source = project.read("csrc/ext.cpp").replace("static", "int plain();\nstatic")
    project.write(
        {"csrc/ext.cpp": source, "csrc/plain.cpp": ("#include <fakefw/api.h>\n" if differs == "header" else "") + PLAIN}
    )
    assert [project.verify("--version", version).cell["verdict"] for version in ("1.0.0", "1.1.0")] == ["pass", "pass"]


def test_a_source_that_is_named_by_its_full_path_is_cached(project):
    project.native(before="modules[0].sources = [os.path.abspath('csrc/ext.cpp')]")
    project.write(
        {"pyproject.toml": project.read("pyproject.toml") + "[tool.setuptools]\ninclude-package-data = false"}
    )
    first = project.verify()
    assert (first.code, first.cell["sccache"]["bypassed"]) == (0, [])
    again = project.write({"demo/more.py": ""}).verify().cell["sccache"]
    assert (again["hits"], again["misses"]) == (1, 0)


def test_a_search_keeps_one_copy_of_the_source(project, own_cache):
    run = project.pure("import fakefw\ngetattr(fakefw, 'new' + 'er')").compat("find", "fakefw", "--json")
    assert run.framework["verified"] == "1.2.0"
    assert len(list(own_cache.glob("work/fakefw-*"))) > 2
    assert len(list(own_cache.glob("work/*/src"))) == 1


def test_environments_give_way_oldest_first_but_for_those_that_a_run_needs(tmp_path, monkeypatch):
    monkeypatch.setenv("COMPAT_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("COMPAT_CACHE_LIMIT", "4.5MB")
    monkeypatch.delenv("UV_CACHE_DIR", raising=False)
    work, ours, another, ended = cache.area("work"), UsedWorkspaces(), UsedWorkspaces(), UsedWorkspaces()
    users = {"replayed": ours, "anothers": another, "earlier": ended, "done": ours, "recent": ours}
    files = {
        name: File(f"{name}-1-py3-none-any.whl", f"https://index.invalid/{name}", 500_000) for name in [*users, "new"]
    }
    for age, (name, user) in enumerate(users.items()):
        (work / name).mkdir()
        (work / name / "env").write_bytes(bytes(10**6))
        user.add(work / name, {name: files[name]})
        os.utime(work / name, (age, age))
    ours.needed = work / "replayed" / "env"
    del users, ended
    ours.make_room(work, {"new": files["new"]}, None, "new")
    assert sorted(path.name for path in work.iterdir()) == ["anothers", "recent", "replayed"]
    assert [mark_of(name, files[name]).exists() for name in ("done", "recent")] == [False, True]


def test_a_long_search_stays_within_the_limit(project, own_cache):
    run = project.pure().compat("find", "fakefw", "--all", "--json", COMPAT_CACHE_LIMIT="1kB")
    assert run.summary == HOLDS and len(run.json["cells"]) == len(wheels.RELEASES)
    assert len(list(own_cache.glob("work/fakefw-*"))) == 1
    assert project.compat("cache", "--json", COMPAT_CACHE_LIMIT="2GB").json["limit"] == 2 * 10**9


def test_the_disk_estimate_asks_for_sizes_that_the_index_does_not_give(project, index, own_cache):
    index.json, index.claimed_size = False, 10**15
    run = project.pure().verify()
    assert (*run.summary, run.cell["cause"]) == (*COULD_NOT_TELL, "disk-full")
