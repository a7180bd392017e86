"""Made-up releases that state their API where torch does: in source, stubs, a table, headers and a library."""

from support.wheels import wheel

RELEASES = {"3.0.0": "7.0.0", "3.1.0": "7.1.0", "3.2.0": "7.2.0"}
"""With the triton that each pins."""

_INIT = """\
from . import _C, nn
from ._tensor import Tensor
from .serialization import load, save
from ._state import config
for name in dir(_C._VariableFunctions):
    globals()[name] = getattr(_C._VariableFunctions, name)
"""
_LAYERS = """\
class Module:
    def load_state_dict(self, state{assign}): return state
class Linear(Module):
    def __init__(self, width{verbose}): self.width = width
"""
_TREES = {
    "3.0.0": "def flatten(): pass",
    "3.1.0": "_deprecations = {'flatten': ('Use leaves.', print)}\n__getattr__ = deprecated(__name__, _deprecations)",
    "3.2.0": "",
}
_GROUP = {
    False: "class Meta(type):\n    WORLD = None\nclass group(metaclass=Meta): pass\n",
    True: "class group:\n    WORLD = None\n",
}


def publish(folder):
    """All that is new comes with 3.1.0, and all that is old goes in 3.2.0."""
    for version, triton in RELEASES.items():
        new, old = version >= "3.1", version < "3.2"
        table = [
            f"ones(int[] size{', *, bool pinned=False' * new}) -> Tensor",
            *["_soften(Tensor self) -> Tensor", "fold(Tensor self) -> Tensor\n  variants: method"] * new,
            *["dim(Tensor self) -> int\n  variants: method", "detach_all(Tensor self) -> Tensor\n  variants: method"]
            * new,
            "any(Tensor self, int dim) -> Tensor\n  variants: function, method",
            *["any.dims(Tensor self, int[] dim) -> Tensor\n  variants: function, method"] * new,
        ]
        members = "int size() const;" + "const void* const_data() const;" * new
        files = {
            "torch/__init__.py": _INIT + "def newer(): pass\n" * new + "def older(): pass\n" * old,
            "torch/_tensor.py": "import torch\nclass Tensor(torch._C.TensorBase): pass",
            "torch/_state.py": "config = object()",
            **({"torch/config.py": "from ._state import config\n" * (not new) + "level = 1"} if old else {}),
            **({"torch/xpu.py": ""} if new else {}),
            "torch/trees.py": _TREES[version],
            "torch/overrides.py": "def get_testing_overrides(): return [Tensor.dim]",
            "torch/serialization.py": f"def load(file{', *, mmap=False' * new}, **rest): return rest\n"
            f"def save(value, file{', protocol=2' * new}): pass",
            "torch/nn/__init__.py": "from .layers import Linear, Module",
            "torch/nn/layers.py": _LAYERS.format(assign=", assign=False" * new, verbose=", verbose=False" * old),
            "torch/_C/__init__.pyi": "class TensorBase: ...\nclass StorageBase: ...\n"
            + f"class Generator:\n    def seed(self): ...\n{'    def clone_state(self): ...' * new}\n"
            + "def _hook(): ...\ndef _stubbed_late(): ...\nclass BFloat16Tensor: ...\n" * new,
            **({"torch/_C/_distributed_c10d.pyi": "class Store: ..."} if new else {}),
            "torch/distributed/__init__.py": _GROUP[new]
            + "from torch._C._distributed_c10d import Store\ndef gather(): pass\n" * new,
            "torch/storage.py": "import torch\nclass Storage(torch._C.StorageBase):\n    size = 0\n"
            + "    def from_buffer(): pass\n    def untyped(self): pass" * new,
            "torch/_C/_VariableFunctions.pyi": "from torch import Generator",
            "torch/lib/libtorch_python.so": b"\0_stubbed_late\0_distributed_c10d\0Store\0from_buffer\0"
            + b"_hook\0clone_state\0" * new,
            "torchgen/packaged/ATen/native/native_functions.yaml": "".join(f"\n- func: {one}\n" for one in table),
            "torch/include/c10/core/ScalarType.h": "_(float, Float32)" + " _(uint16_t, UInt16)" * new,
            "torch/include/c10/api.h": f"namespace c10 {{ int base(); {'int newer();' * new} }}",
            "torch/include/ATen/core/TensorBody.h": f"namespace at {{ class Tensor {{ {members} }}; }}",
            "torch/include/ATen/core/TensorBase.h": "#define DEFINE(name) int k##name;",
            # Far from the headers that are read first, until 3.1 moves one of them there.
            "torch/include/torch/csrc/rare.h": "DEFINE(Rare) int always();"
            + "int late();" * new
            + "int moved();" * (not new),
            "torch/include/ATen/ATen.h": f"#error C++{14 if old else 17} or later is required",
            "torch/include/c10/util/Optional.h": "using std::optional;" if new else "class optional;",
            "torch/include/c10/moved.h": "int moved(); int kRare;" * new,
        }
        wheel(folder, "torch", version, files, [f"triton=={triton}"])
        language = {"triton/__init__.py": "def jit(kernel): pass", "triton/language.py": "def erf(x): pass\n" * new}
        wheel(folder, "triton", triton, language)
        vision = {"torchvision/__init__.py": "", f"torchvision/{'pil' if old else '_pil'}.py": ""}
        wheel(folder, "torchvision", f"0.{version[2:]}", vision, [f"torch=={version}"])
