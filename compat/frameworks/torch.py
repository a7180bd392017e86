"""All that is special about torch."""

from packaging.version import Version

from compat.frameworks.base import Framework

_COMPUTES = """
import torch
assert (torch.ones(3) * 2).sum().item() == 6
"""


def _preferences(release: Version) -> list[str]:
    if release >= Version("2.3"):
        return []
    # These releases were built against numpy 1, and `cpp_extension` imports `pkg_resources.packaging`.
    return ["numpy<2", "setuptools!=70.0.*,<82"]


TORCH = Framework(
    name="torch",
    modules=("torch", "functorch", "torchgen"),
    aliases=("pytorch",),
    computes=_COMPUTES,
    companions=("numpy", "setuptools", "packaging", "ninja"),
    preferences=_preferences,
    namespaces=("at", "c10", "c10d", "torch", "caffe2"),
    c_prefixes=("aoti_torch_", "torch_", "THP", "THC", "TORCH_", "STABLE_TORCH_", "C10_", "AT_"),
    header_roots=("torch", "ATen", "c10", "TH", "THC", "caffe2"),
    classes=("Tensor", "Parameter"),
    toolkit_file="torch/version.py",
    cpu_patches={"torch.utils.cpp_extension": ("CUDA_HOME", "ROCM_HOME")},
    stub_filled={"torch": ("torch._C._VariableFunctions", "torch._C")},
    complete_stubs=("torch._C._VariableFunctions",),
)
