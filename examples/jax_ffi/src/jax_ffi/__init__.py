import ctypes
from pathlib import Path

import jax
import numpy as np

# This name exists from jax 0.5.3, which is this project's floor.
from jax.sharding import get_abstract_mesh

_library = ctypes.CDLL(str(Path(__file__).with_name("libaxpy.so")))
jax.ffi.register_ffi_target("jax_ffi_axpy", jax.ffi.pycapsule(_library.AxpyCpu), platform="cpu")
if hasattr(_library, "AxpyCuda"):
    jax.ffi.register_ffi_target("jax_ffi_axpy", jax.ffi.pycapsule(_library.AxpyCuda), platform="CUDA")


def axpy(a: float, x: jax.Array, y: jax.Array) -> jax.Array:
    """a * x + y for float32 arrays."""
    if x.shape != y.shape:
        raise ValueError("x and y must have one shape")
    if getattr(get_abstract_mesh(), "axis_names", ()):
        return a * x + y  # the handler has no rule for sharded arrays
    return jax.ffi.ffi_call("jax_ffi_axpy", jax.ShapeDtypeStruct(x.shape, x.dtype))(x, y, a=np.float32(a))
