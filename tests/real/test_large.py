"""What large CUDA projects need, with real toolkits, libraries from conda-forge and, in the last tests, real torch."""

from support import wheels
from support.project import COULD_NOT_TELL, HOLDS, PROJECTS_FAULT

CMAKE = """\
cmake_minimum_required(VERSION 3.21)
project(demo LANGUAGES {languages})
{body}
install(TARGETS k DESTINATION demo)
"""
KERNEL = "__global__ void k(float* x) { *x = 1; }\n"


def with_cmake(project, framework, languages, body, source):
    project.manifest([framework], ["scikit-build-core", "ninja", framework], "scikit_build_core.build")
    return project.write(
        {"CMakeLists.txt": CMAKE.format(languages=languages, body=body), "demo/__init__.py": "", **source}
    )


def made_up_jax(published):
    init = "import importlib.util as u\ndef default_backend(): return 'gpu' if u.find_spec('plugin') else 'cpu'"
    array = "class A(int):\n    __mul__ = lambda self, n: A(int(self) * n)\n    sum = lambda self: self\nones = A"
    needs = ["jaxlib==0.5.3", 'jax-cuda12-plugin==0.5.3; extra == "cuda12"']
    wheels.wheel(published, "jax", "0.5.3", {"jax/__init__.py": init, "jax/numpy.py": array}, needs, extras=["cuda12"])
    wheels.wheel(published, "jaxlib", "0.5.3", {"jaxlib/__init__.py": ""})
    wheels.wheel(
        published, "jax-cuda12-plugin", "0.5.3", {"plugin.py": ""}, ["nvidia-nccl-cu12==2.1", "nvidia-cudnn-cu12"]
    )
    wheels.wheel(published, "nvidia-cudnn-cu12", "9", {"nvidia/cudnn/include/cudnn.h": ""})
    for minor in (1, 2):
        library = wheels.library('extern "C" int ncclCount() { return 1; }', "-Wl,-soname,libnccl.so.2")
        files = {"nvidia/nccl/include/nccl.h": f'#define NCCL_MINOR {minor}\nextern "C" int ncclCount();'}
        wheels.wheel(published, "nvidia-nccl-cu12", f"2.{minor}", {**files, "nvidia/nccl/lib/libnccl.so.2": library})


def test_cmake_sees_the_frameworks_libraries_and_those_that_are_fetched(with_toolkits, published):
    made_up_jax(published)
    body = """find_package(CUDAToolkit REQUIRED)
        find_library(NCCL nccl REQUIRED)
        add_library(k SHARED k.cu)
        target_link_libraries(k CUDA::cudart ${NCCL})"""
    # No reading of the source finds the last one, so the build has to lack it first.
    source = "#include <nccl.h>\n#include <nvtx3/nvToolsExt.h>\n#define LATE <nvml.h>\n#include LATE\n"
    source += f"static_assert(NCCL_MINOR == 1);\nint count() {{ return ncclCount(); }}\n{KERNEL}"
    check = 'checks = [{ run = ["test", "-e", "{cuda_home}/include/nvml.h"] }]'
    with_cmake(with_toolkits, "jax>=0.5.3", "CXX CUDA", body, {"k.cu": source}).matrix(
        f'archs = ["sm_80"]\n{check}', "jax"
    )
    run = with_toolkits.verify()
    assert (run.summary, run.cell["archs_built"], "nvcc 12" in run.cell["toolchain"]) == (HOLDS, ["sm_80"], True), run
    assert "going on with nvml" in run.err
    assert with_toolkits.verify().cell["wheel_reused"]
    assert (
        not with_toolkits.matrix('archs = ["sm_80"]\ncuda-libraries = ["profiler"]', "jax")
        .verify()
        .cell["wheel_reused"]
    )


def test_a_gpu_check_gets_the_plugin_and_never_passes_on_the_cpu(with_toolkits, published):
    made_up_jax(published)
    matrix = 'archs = ["sm_90"]\nchecks = [{ run = ["true"], needs-gpu = true }]'
    project = with_toolkits.pure("import jax", ["jax>=0.5.3"]).matrix(matrix, "jax")
    project.script("nvidia-smi", "echo 9.0")
    env = {"PATH": project.path_with_scripts, "CUDA_VISIBLE_DEVICES": None}
    assert project.verify(**env).cell["ran_on_gpu"]
    wheels.torch(published)
    run = project.pure("", ["torch>=3.0"]).matrix(matrix, "torch").verify(**env)
    assert (run.summary, run.cell["cause"], run.cell["ran_on_gpu"]) == (COULD_NOT_TELL, "gpu-not-seen", False), run


def test_the_line_that_a_failure_names_brings_the_library_and_the_program(with_toolkits):
    before = 'modules[0].libraries = ["fftw3"]'
    project = with_toolkits.native("(fftw_cleanup(), 1)", before=before)
    run = project.write({"csrc/ext.cpp": "#include <fftw3.h>\n" + project.read("csrc/ext.cpp")}).verify()
    if run.summary != HOLDS:  # the machine may have it
        assert (run.summary, '`system = ["fftw"]`' in run.cell["remedy"]) == (COULD_NOT_TELL, True), run
    check = 'checks = [{ run = ["mpicc", "-c", "{project}/m.c"] }]'
    run = project.write({"m.c": "#include <mpi.h>"}).matrix(f'system = ["fftw", "mpich"]\n{check}').verify()
    assert run.summary == HOLDS, run
    assert project.matrix('system = ["no-such-package-at-all"]').verify().summary == COULD_NOT_TELL


def test_find_package_torch_in_cpu_and_gpu_cells(online):
    body = """find_package(Torch REQUIRED)
        add_library(k SHARED op.cpp)
        if(CMAKE_CUDA_COMPILER_LOADED)
          target_sources(k PRIVATE k.cu)
        endif()
        target_link_libraries(k PRIVATE ${TORCH_LIBRARIES})"""
    source = {"op.cpp": "#include <c10/core/Device.h>\nauto name = c10::Device(c10::kCPU).str();", "k.cu": KERNEL}
    project = with_cmake(online, "torch>=2.4.0", "CXX", body, source)
    # The environment is shared, so each order must work.
    run = project.matrix('archs = ["sm_70", "cpu", "sm_80"]\nbuild-isolation = false', "torch").verify()
    assert (run.summary, [cell["archs_built"] for cell in run.json["cells"]]) == (HOLDS, [["sm_70"], [], ["sm_80"]]), (
        run
    )


def test_a_shipped_kernel_is_compiled_for_the_cells_arch(online):
    code = """
        import os, torch
        def ops():
            if not torch.cuda.is_available():
                return None
            from torch.utils import cpp_extension
            sources = [os.path.join(os.path.dirname(__file__), "k.cu")]
            return cpp_extension.load("k", sources, is_python_module=False)
    """
    project = online.pure(code, ["torch>=2.4.0"]).write({"demo/k.cu": KERNEL}).matrix('archs = ["sm_80"]', "torch")
    run = project.verify()
    assert (run.summary, run.cell["archs_built"]) == (HOLDS, ["sm_80"]), run
    run = project.write(
        {"demo/__init__.py": code.replace("os, torch", "os, torch; os.environ['TORCH_CUDA_ARCH_LIST'] = '7.0'")}
    ).verify()
    assert (run.summary, run.cell["cause"]) == (PROJECTS_FAULT, "arch-missing"), run


def test_an_nvcc_that_fails_with_the_machines_gcc_gets_an_older_one(online):
    """nvcc 12.1 garbles the pybind11 of torch 2.1 for g++ 12, and a later torch with its later nvcc passes."""
    script = """
        from setuptools import setup
        from torch.utils.cpp_extension import BuildExtension, CUDAExtension
        setup(packages=["demo"], ext_modules=[CUDAExtension("demo._C", ["k.cu"])], cmdclass={"build_ext": BuildExtension})
    """
    source = f"#include <pybind11/pybind11.h>\n{KERNEL}PYBIND11_MODULE(_C, m) {{}}\n"
    project = online.manifest(["torch>=2.1.0"], ["setuptools", "torch"])
    project.matrix('archs = ["sm_80"]\nbuild-isolation = false', "torch")
    run = project.write({"setup.py": script, "k.cu": source, "demo/__init__.py": ""}).verify()
    assert (run.summary, run.cell["archs_built"]) == (HOLDS, ["sm_80"]), run
