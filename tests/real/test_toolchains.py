"""Real nvcc and hipcc on made-up frameworks. No GPU is needed."""

import os
import re
import shutil
import subprocess
import textwrap
from pathlib import Path

import pytest
from support import wheels
from support.project import COULD_NOT_TELL, HOLDS, PROJECTS_FAULT

from compat.toolchain import conda, gpus
from compat.toolchain.toolkit import link_all

KERNEL = "__global__ void twice(float* x) { *x *= 2; }\nvoid launch(float* x) { twice<<<1, 1>>>(x); }"
GENCODE = """[f"-gencode=arch=compute_{a[:2]}{a[2:].partition('-')[0]},code=" + ("sm_" + a[:-5] if "real" in a else f"[sm_{a},compute_{a}]") for a in os.environ["CUDAARCHS"].split(";")]"""
CUDA = """
subprocess.run(["nvcc", *{flags}, "-Xcompiler=-fPIC", "-c", "csrc/k.cu", "-o", "k.o"], check=True)
modules[0].extra_objects = ["k.o"]
modules[0].library_dirs = [os.environ["CUDA_HOME"] + "/lib64", os.environ["CUDA_HOME"] + "/lib64/stubs"]
modules[0].extra_link_args = ["-Wl,--no-as-needed", "-lcudart", "-lcuda"]
"""


def with_kernel(project, flags=GENCODE, matrix='archs = ["sm_70"]'):
    return project.native(before=CUDA.format(flags=flags)).write({"csrc/k.cu": KERNEL}).matrix(matrix)


def cuobjdump_archs(binary):
    program = conda.fetch("cuobjdump", ["cuda-cuobjdump", "cuda-version=12.9"], 10**8, print) / "bin/cuobjdump"
    said = subprocess.run(
        [program, "--dump-ptx", "--dump-resource-usage", binary], capture_output=True, text=True
    ).stdout
    found = re.findall(r"Fatbin (elf|ptx) code:\n=+\narch = sm_(\w+)", said)
    return sorted({f"{'sm' if kind == 'elf' else 'compute'}_{number}" for kind, number in found})


def test_archs_agree_with_cuobjdump_and_imports_use_the_stub(with_toolkits, tmp_path):
    copy = f'checks = [{{ run = ["sh", "-c", "cp $VIRTUAL_ENV/lib/*/site-packages/demo/*.so {tmp_path}/built.so"] }}]'
    run = with_kernel(with_toolkits, matrix=f'archs = [["7.0", "8.0+PTX", "sm_90a"]]\n{copy}').verify()
    assert run.summary == HOLDS, run
    assert run.cell["archs_built"] == ["compute_80", "sm_70", "sm_80", "sm_90a"]
    assert [arch.rstrip("a") for arch in run.cell["archs_built"]] == [
        arch.rstrip("a") for arch in cuobjdump_archs(tmp_path / "built.so")
    ]
    assert any("compiled, not run" in note for note in run.cell["notes"])
    assert any("libcuda stub" in note for note in run.cell["notes"]) != gpus.can_load("libcuda.so.1")
    assert with_toolkits.verify("--refresh").cell["sccache"] == {"hits": 2, "misses": 0, "bypassed": []}


@pytest.mark.parametrize(
    ("flags", "cause"),
    [("[]", "arch-list-ignored"), ('["-arch=sm_80"]', "arch-missing"), ('["-arch=sm_20"]', "unsupported-gpu-arch")],
)
def test_a_binary_without_its_arch_fails(with_toolkits, flags, cause):
    run = with_kernel(with_toolkits, flags).verify()
    assert (run.summary, run.cell["cause"]) == (PROJECTS_FAULT, cause), run


def test_a_search_over_two_archs_still_screens(with_toolkits):
    cuda = textwrap.indent(CUDA.format(flags=GENCODE) + 'modules[0].define_macros = [("CUDA", "1")]', "    ")
    project = with_toolkits.native("fakefw::newer()", before=f'if "FORCE_CUDA" in os.environ:{cuda}')
    run = project.write({"csrc/k.cu": KERNEL}).matrix('archs = ["cpu", "sm_70"]').compat("find", "fakefw", "--json")
    assert [cell["version"] for cell in run.json["cells"]] == ["1.0.0", "1.2.0", "1.2.0"], run


def test_a_build_that_skips_cuda_fails(with_toolkits):
    run = with_toolkits.native().matrix('archs = ["sm_70"]').verify()
    assert (run.summary, run.cell["cause"]) == (PROJECTS_FAULT, "gpu-build-skipped")


def test_an_impossible_cell_downloads_nothing(with_toolkits, index, published):
    wheels.wheel(published, "torch", "2.11.0", {"torch/__init__.py": "", "torch/version.py": "cuda: str = '13.0'"})
    run = with_toolkits.pure(dependencies=["torch>=2.11"]).matrix('archs = ["sm_70"]', "torch").verify()
    assert (run.summary, run.cell["cause"], run.cell["reached"]) == (COULD_NOT_TELL, "arch-not-in-toolkit", None)
    assert all(asked for path, asked in index.requests if path.endswith(".whl"))


@pytest.mark.parametrize("version", ["12.1", "13.2"])
def test_a_named_toolkit_and_a_compiler_that_it_accepts(with_toolkits, version):
    for name in ("c++", "g++"):
        with_toolkits.script(name, "echo 'g++ (made up) 99.1.0'")
    run = with_kernel(with_toolkits, matrix='archs = ["sm_80"]').verify(
        "--cuda", version, PATH=with_toolkits.path_with_scripts
    )
    assert run.summary == HOLDS, run
    assert f"nvcc {version}" in run.cell["toolchain"]
    assert "99.1" not in run.cell["toolchain"]


def test_a_gpu_job_takes_the_wheel_that_was_built(with_toolkits):
    matrix = (
        'archs = ["sm_70"]\ngpu-runner = "v100"\nchecks = [{ run = ["python", "-c", "import demo"], needs-gpu = true }]'
    )
    project, cell = with_kernel(with_toolkits, matrix=matrix), "fakefw-min-linux-x86_64-sm_70"
    project.compat("ci", "plan")
    assert project.compat("ci", "run", "--json", COMPAT_CELL=cell).cell["checks"][0]["verdict"] == "skipped"
    for capability, verdict in (("9.0", "inconclusive"), ("7.0", "pass")):
        project.script("nvidia-smi", f"echo {capability}")
        run = project.compat("ci", "run", "--json", COMPAT_CELL=f"{cell}-gpu", PATH=project.path_with_scripts)
        assert (run.cell["verdict"], run.cell["compiled"], run.cell["ran_on_gpu"]) == (verdict, 0, verdict == "pass"), (
            run
        )
    assert project.compat("ci", "merge", "--json").summary == HOLDS


def test_a_missing_compiler_is_fetched(with_toolkits, tmp_path):
    names = [name for name in os.listdir("/usr/bin") if re.search(r"g\+\+|c\+\+|gcc|^cc$|clang", name)]
    link_all([Path("/usr/bin")], tmp_path / "path", skip=names)
    run = with_toolkits.native().verify(PATH=str(tmp_path / "path"))
    assert (run.summary, "conda-forge" in run.cell["toolchain"]) == (HOLDS, True), run


def test_a_missing_python_is_fetched(with_toolkits):
    run = with_toolkits.native().verify("--python", "3.14")
    assert (run.summary, run.cell["python"]) == (HOLDS, "3.14"), run


@pytest.mark.skipif(not shutil.which("hipcc"), reason="hipcc is not installed")
def test_a_hip_extension(with_toolkits, tmp_path):
    before = """
        flags = ["--offload-arch=" + arch for arch in os.environ["PYTORCH_ROCM_ARCH"].split(";")]
        subprocess.run(["hipcc", *flags, "-fPIC", "-c", "csrc/k.hip", "-o", "k.o"], check=True)
        modules[0].extra_objects = ["k.o"]
        modules[0].libraries = ["amdhip64"]
    """
    project = with_toolkits.native(before=before).write({"csrc/k.hip": "#include <hip/hip_runtime.h>\n" + KERNEL})
    run = project.matrix('archs = ["gfx90a", ["gfx90a:xnack+", "gfx1030"], "gfx9999"]').verify()
    found = [(cell["verdict"], cell["archs_built"]) for cell in run.json["cells"]]
    assert found == [("pass", ["gfx90a"]), ("pass", ["gfx1030", "gfx90a:xnack+"]), ("inconclusive", [])], run
