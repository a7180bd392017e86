"""Several distributions, helpers, CI pins, and builds that are long or share a machine."""

import fcntl
import json
import os
import sys
import time
from pathlib import Path

import pytest
from support.project import COMPAT, COULD_NOT_TELL, HOLDS, Run

from compat.cell.build.replay import Limit
from compat.judge.logs import diagnose
from compat.project import nvidia
from compat.system.errors import Unavailable
from compat.system.process import Deadline
from compat.toolchain import sccache

NOX = str(Path(sys.executable).with_name("nox"))


def manifest(name, bound):
    return f'[project]\nname = "{name}"\nversion = "1"\ndependencies = ["torch{bound}"]\n'


@pytest.fixture
def monorepo(project):
    return project.write(
        {"core/pyproject.toml": manifest("core", ">=2.4"), "ops/pyproject.toml": manifest("ops", ">=2.9")}
    )


def test_each_distribution_gets_its_own_matrix_sessions_and_pipelines(monorepo):
    said = monorepo.compat("init")
    commands = [line.split()[1:] for line in said.out.splitlines() if line.startswith("  compat init")]
    assert (said.code, len(commands), os.path.exists(monorepo.root / "matrix.toml")) == (0, 2, False), said
    for command in commands:
        assert monorepo.compat(*command).code == 0
    calls = [line.strip() for line in said.out.splitlines() if "register_sessions" in line]
    listed = monorepo.write({"noxfile.py": "\n".join(["import compat", *calls])}).commit().call(NOX, "-l", "--json")
    assert [one["session"] for one in listed.json if "min" in one["session"]] == ["min_torch_core", "min_torch_ops"]
    for service in ("github", "gitlab"):
        written = {
            monorepo.compat("ci", service, "--write", "--json", "--matrix", m).json["file"] for m in ("core", "ops")
        }
        assert len(written) == 2


def test_two_matrices_with_no_name_keep_their_sessions(monorepo):
    monorepo.write({f"{folder}/matrix.toml": "[framework.torch]" for folder in ("core", "ops")})
    calls = "import compat\n" + "".join(f"compat.register_sessions('{f}/matrix.toml')\n" for f in ("core", "ops"))
    listed = monorepo.write({"noxfile.py": calls}).call(NOX, "-l", "--json")
    assert [one["session"] for one in listed.json if "min" in one["session"]] == ["min_torch", "min_torch_ops"]


def test_lint_compares_no_two_distributions(monorepo):
    assert monorepo.compat("lint", "--json").json["findings"] == []
    assert monorepo.write({"pyproject.toml": manifest("top", ">=2.6")}).compat("lint", "--json").json["findings"] == []


@pytest.mark.parametrize(
    ("cmake", "is_cuda_only"),
    [
        ("project(p LANGUAGES CXX CUDA)", True),
        ("project(p CXX)\nfind_package(CUDAToolkit 12 REQUIRED)", True),
        ("project(p CXX)\nif(WITH_CUDA)\n  enable_language(CUDA)\nendif()", False),
        ("project(p CXX)\n# enable_language(CUDA)\nfind_package(CUDAToolkit)", False),
    ],
)
def test_init_gives_a_cuda_only_cmake_project_a_gpu_arch(project, cmake, is_cuda_only):
    project.manifest(["jax>=0.5"], ["scikit-build-core"], "scikit_build_core.build")
    project.write({"CMakeLists.txt": cmake, "k.cu": ""}).compat("init")
    assert ('\narchs = ["sm_80"]' in project.read("matrix.toml")) == is_cuda_only


def test_two_helpers_with_one_name_are_both_read_and_an_old_message_is_listed(project):
    setup = "import os\nfrom setuptools import setup\nneeds = []\n"
    for name, bound in (("torch", "2.1"), ("jax", "0.5")):
        setup += f"if os.getenv('{name}'):\n    from tools.{name} import needed\n    needs += needed()\n"
        project.write({f"tools/{name}.py": f"def needed():\n    return ['{name}>={bound}']"})
    test = "import torch\nif torch.__version__ < '2.1':\n    raise ImportError(\n        'needs 2.1, not 12.1')\nassert 1, '2.1'"
    project.write({"setup.py": setup + "setup(install_requires=needs)", "demo/__init__.py": test})
    run = project.compat("fix", "--json", "--to", "torch==2.8.0", "--to", "jax==0.6.0").json
    assert {change["file"] for change in run["changes"]} == {"tools/torch.py", "tools/jax.py", "demo/__init__.py"}
    assert [(left["file"], left["line"]) for left in run["left"]] == [("demo/__init__.py", 4)]


@pytest.mark.parametrize(
    ("line", "differs"),
    [
        ('MIN_TORCH_VERSION: "2.8.0"', True),
        ("export PYTORCH_MIN=2.0", True),
        ("oldest: pip install torch==2.3.1", True),
        ("MIN_TORCH_VERSION: 2.4.0", False),
        ("# MIN_TORCH_VERSION: 2.8", False),
        ("MIN_TORCHVISION_VERSION: 0.19", False),
        ("run: pip install minio torch==2.8.0", False),
    ],
)
def test_lint_reports_a_minimum_that_ci_pins(project, line, differs):
    project.write({"pyproject.toml": manifest("p", ">=2.4"), ".github/workflows/old.yml": f"env:\n  {line}\n"})
    found = project.compat("lint", "--json").json["findings"]
    assert [(one["rule"], one["line"]) for one in found] == ([("ci-disagrees", 2)] if differs else [])


def test_libraries_are_worked_out_from_includes_and_build_files(project):
    project.write(
        {
            "src/a.cu": '#include <cublasLt.h>\n # include "nvtx3/nvToolsExt.h"\n// #include <cufft.h>\n#include <nvshmem.h>',
            "CMakeLists.txt": "target_link_libraries(a CUDA::nvrtc -lcurand)\n# CUDA::cusparse",
            "setup.py": "Extension(libraries=['nccl', 'm'])",
            "tests/t.cu": "#include <cudnn.h>",
        }
    )
    assert nvidia.used_by(project.root) == {"cublas", "nvtx", "nvrtc", "curand", "nccl"}


@pytest.mark.parametrize(
    ("log", "missed"),
    [
        ("/x/cudnn/a.cu:1:10: fatal error: nvtx3/nvToolsExt.h: No such file or directory", {"nvtx"}),
        ("/usr/bin/ld: cannot find -lcufft: No such file or directory", {"cufft"}),
        ('Target "k" links to:\n CUDA::cusolver\n but the target was not found.', {"cusolver"}),
        ("Could not find NCCL_INCLUDE_DIR using the following files", {"nccl"}),
        ("OSError: libcudnn.so.9: cannot open shared object file", {"cudnn"}),
        ("error: 'cublas_handle' was not declared in this scope", set()),
    ],
)
def test_a_failure_names_the_library_that_it_lacks(log, missed):
    assert nvidia.missed_in(log) == missed


@pytest.mark.parametrize(
    ("log", "package"),
    [
        ("a.c:1:10: fatal error: fftw3.h: No such file or directory", "fftw"),
        ("/bin/sh: 1: mpicc: not found", "mpich"),
        ("/usr/bin/ld: cannot find -lgsl", "gsl"),
        ("a.cc:1:10: fatal error: Eigen/Dense: No such file or directory", "eigen"),
        ("a.c:1:10: fatal error: rare.h: No such file or directory", "ITS-PACKAGE"),
    ],
)
def test_a_missing_system_package_names_the_line_to_add(log, package):
    assert f'`system = ["{package}"]`' in diagnose([log]).remedy


def test_waiting_for_another_runs_slot_is_shown_and_not_timed(project, own_cache):
    assert project.native().verify().summary == HOLDS  # so that the run below has little else to do
    with open(own_cache / "locks" / "slot-0", "w") as slot:
        fcntl.flock(slot, fcntl.LOCK_EX)
        began = time.monotonic()
        with project.start(COMPAT, "verify", "--json", "--refresh", "--jobs=1", "--timeout=12s") as child:
            assert any("waiting for a job slot" in line for line in child.stderr)
            time.sleep(max(began + 13 - time.monotonic(), 0))
            slot.close()
            run = Run(0, *child.communicate())
    assert run.summary == HOLDS, run


def test_a_timeout_says_that_a_rerun_resumes(project):
    compile_and_hang = "os.system(os.environ['CXX'] + ' -c demo/a.cpp -o a.o'); time.sleep(600)"
    project.pure(before=f"import os, time; {compile_and_hang}").write({"demo/a.cpp": "int a;"})
    run = project.verify("--timeout=6s")
    assert (run.summary, run.cell["remedy"].startswith("A rerun resumes")) == (COULD_NOT_TELL, True), run


def test_a_replay_obeys_the_time_limit(tmp_path, monkeypatch):
    monkeypatch.setenv("COMPAT_CACHE_DIR", str(tmp_path))
    with pytest.raises(Unavailable, match="time limit"):
        Limit(Deadline(0.3), print).run(["sleep", "600"], tmp_path, 1)


@pytest.mark.parametrize(("version", "is_taken"), [("0.8.2", False), ("0.10.0", True)])
def test_an_old_sccache_gives_way(project, monkeypatch, version, is_taken):
    own = project.script("sccache", f"echo sccache {version}")
    monkeypatch.setenv("PATH", project.path_with_scripts)
    assert (sccache.on_machine() == own) == is_taken


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a folder away")
def test_another_users_checkout_keeps_its_history(project):
    project.pure(before="import subprocess; subprocess.run(['git', 'describe', '--tags'], check=True)").commit()
    project.git("tag", "v1")
    project.call("chown", "-R", "1001:1001", ".")
    assert project.verify(HOME=str(project.root.parent)).summary == HOLDS


@pytest.mark.parametrize("form", ["text", "markdown", "html", "junit"])
def test_no_format_shows_a_gpu_cell_that_built_nothing_as_a_plain_pass(project, form):
    cell = {"id": "c", "framework": "torch", "version": "2.4.0", "python": "3.11", "platform": "linux-x86_64"}
    cell |= {"arch": "sm_80", "runner": "r", "verdict": "pass", "floor": "2.4.0"}
    report = {"format": 1, "source": "s", "frameworks": {"torch": {"declared": "2.4"}}, "cells": [cell]}
    shown = project.write({"r.json": json.dumps(report)}).compat("report", "r.json", "--format", form).out
    assert ("no GPU code built" in shown, "The floors hold" in shown) == (True, False)
