"""All that is special about torch."""

from packaging.version import Version

from compat.frameworks.base import Framework, Natives, StandIn

_COMPUTES = """
import torch
assert (torch.ones(3) * 2).sum().item() == 6
"""

_STAND_IN = StandIn(
    members=r"torch/(version|torch_version|_appdirs|_vendor/(__init__|packaging/\w+)"
    r"|utils/(cpp_extension|file_baton|_cpp_extension_versioner|hipify/\w+))\.py"
    r"|torch/share/cmake/Torch/TorchConfig\.cmake",
    requires=("filelock", "typing-extensions"),
    facts={
        "torch": {
            "__version__": "torch.torch_version.__version__",
            "compiled_with_cxx11_abi": "lambda: torch._C._GLIBCXX_USE_CXX11_ABI",
        },
        "torch._C": {
            "_GLIBCXX_USE_CXX11_ABI": "'CXX11_ABI=0' not in "
            "open(os.path.join(torch.__path__[0], 'share/cmake/Torch/TorchConfig.cmake')).read()",
            # These only name the ABI, in strings that pybind11 compares at run time.
            **{f"_PYBIND11_{name}": "None" for name in ("COMPILER_TYPE", "STDLIB", "BUILD_ABI")},
        },
        "torch._utils_internal": {
            "get_file_path": "lambda *parts: os.path.join(os.path.dirname(torch.__path__[0]), *parts)"
        },
        "torch.backends": {},
        "torch.backends.mps": {"is_built": "lambda: False", "is_available": "lambda: False"},
        "torch.backends.openmp": {
            "is_available": "lambda: any('libgomp' in name for name in os.listdir(f'{torch.__path__[0]}/lib'))"
            " or give_up('OpenMP')"
        },
        "torch.cuda": {
            "is_available": "lambda: False",
            "device_count": "lambda: 0",
            "_is_compiled": "lambda: bool(torch.version.cuda or torch.version.hip)",
        },
        "torch.utils": {},
        "torch.utils._filelock": {"FileLock": "__import__('filelock').FileLock"},
        "torch.xpu": {
            "is_available": "lambda: False",
            "_is_compiled": "lambda: '+xpu' in torch.version.__version__",
            "get_arch_list": "lambda: give_up('XPU archs') if torch.xpu._is_compiled() else []",
        },
    },
)

_NATIVES = Natives(
    table="torchgen/packaged/ATen/native/native_functions.yaml",
    operators="torch.ops.aten",
    dtypes=("torch/include/c10/core/ScalarType.h", "torch/include/torch/headeronly/core/ScalarType.h"),
    stub_filled={"torch": ("torch._C._VariableFunctions", "torch._C")},
    natively_filled={
        "torch.autograd": "torch._C._autograd",
        "torch.distributed": "torch._C._distributed_c10d",
        "torch.distributed.autograd": "torch._C._distributed_autograd",
        "torch.distributed.rpc": "torch._C._distributed_rpc",
    },
    unlisted=r"torch(\.cuda)?(\.sparse)?\.(BFloat16|Bool|Byte|Char|Double|Float|Half|Int|Long|Short)Tensor"
    r"|torch\.cuda\.(default_generators|has_half|has_magma)",
    generated_stubs=("torch._C._VariableFunctions",),
    binary="torch/lib/libtorch_python.so",
    array="torch.Tensor",
    array_files=("torch/overrides.py", "torch/_overrides.py", "torch/_tensor_docs.py"),
)

# These say what they say in a CPU build of torch, where the `if(@USE_CUDA@)` of their templates is off.
_CMAKE_WITHOUT_CUDA = {
    "torch/share/cmake/Caffe2/Caffe2Config.cmake": (
        (r"(?m)^if\(\w+\)(?=\n(?: .*\n|\n)*? .*public/cuda\.cmake\")", "if(OFF)"),
    ),
    "torch/share/cmake/Caffe2/Caffe2Targets.cmake": ((r"torch_cpu_library;torch_cuda_library", "torch_cpu_library"),),
    "torch/share/cmake/Torch/TorchConfig.cmake": (
        (r"(?m)^if\(\w+\)(?=\n(?: .*\n|\n)*? .*TORCH_CUDA_LIBRARIES)", "if(OFF)"),
    ),
}


def _needs(release: Version) -> list[str]:
    if release >= Version("2.3"):
        return []
    return ["numpy<2"]  # with numpy 2 it only warns, and then no tensor becomes an array


def _builds_with(release: Version) -> list[str]:
    if release >= Version("2.3"):
        return []
    return ["setuptools!=70.0.*,<82"]  # `cpp_extension` imports `pkg_resources.packaging`


TORCH = Framework(
    name="torch",
    modules=("torch", "functorch", "torchgen"),
    aliases=("pytorch",),
    computes=_COMPUTES,
    companions=("numpy", "setuptools", "packaging", "ninja"),
    pins=("triton",),
    pinned_by=("torchvision",),
    installs_from_sdist=False,
    needs=_needs,
    builds_with=_builds_with,
    namespaces=("at", "c10", "c10d", "torch", "caffe2"),
    c_prefixes=("aoti_torch_", "torch_", "THP", "THC", "TORCH_", "STABLE_TORCH_", "C10_", "AT_"),
    header_roots=("torch", "ATen", "c10", "TH", "THC", "caffe2"),
    common_headers=r"/include/(c10/|ATen/(core/|cuda/|Dispatch|Functions\.h|[AP]\w+\.h)|torch/(csrc/api/|\w+\.h))",
    classes=("Tensor", "Parameter"),
    receivers=("torch.Tensor", "torch.nn.Module"),
    short_names={
        **{name: f"torch.{name}" for name in ("nn", "optim", "amp", "cuda", "linalg")},
        **{name: f"torch.utils.{name}" for name in ("data", "checkpoint", "cpp_extension")},
        "F": "torch.nn.functional",
        "lr_scheduler": "torch.optim.lr_scheduler",
        "dist": "torch.distributed",
        "parallel": "torch.nn.parallel",
        "fsdp": "torch.distributed.fsdp",
    },
    python_limit=("torch/_dynamo/eval_frame.py", r"Python (3\.\d+)\+ not yet supported"),
    cxx_classes={"at::Tensor": ("(?:at|torch)::Tensor", ("ATen/core/TensorBody.h", "ATen/core/TensorBase.h"))},
    cxx_adopts={"std::optional": ("c10/util/Optional.h", "using std::optional")},
    cxx_registers=r"\bTORCH_LIBRARY|\bRegisterOperators\b",
    cxx_standard_in=("ATen/ATen.h", "torch/extension.h", "torch/torch.h", "torch/all.h", "torch/script.h"),
    toolkit_file="torch/version.py",
    stable_prefixes=("aoti_torch_", "torch_"),
    stable_headers=r"^torch/include/torch/csrc/(inductor/aoti_torch/(c|generated)|stable/c)/",
    target_macro="TORCH_TARGET_VERSION",
    libraries="torch/lib/*.so*",
    has_backends=True,
    same_build=("torchvision", "torchaudio", "torchcodec", "torchtext", "torchao", "xformers"),
    sees_gpu="import torch; assert torch.cuda.is_available()",
    gpu_question="torch.cuda.is_available",
    jit_loaders=("torch.utils.cpp_extension.load", "torch.utils.cpp_extension.load_inline"),
    cpu_edits=_CMAKE_WITHOUT_CUDA,
    cpu_patches={"torch.utils.cpp_extension": ("CUDA_HOME", "ROCM_HOME")},
    natives=_NATIVES,
    plug_ins={"xpu": "intel_extension_for_pytorch"},
    lenient_version_from=Version("1.10"),
    always_with=("typing_extensions",),
    varies_by_build=("torch._C.", "torch.distributed.", "torch.ops.", "torch.classes.", "torch.version."),
    version_macro="TORCH_VERSION",
    version_headers=("torch/version.h", "torch/extension.h", "torch/torch.h", "torch/all.h"),
    patches_only_mend=True,
    stand_in=_STAND_IN,
)
