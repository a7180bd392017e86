"""All that is special about jax."""

from compat.frameworks.base import Framework, Handlers, Natives, Options

# FFI handlers are checked when their backend starts, which importing does not do. A GPU's backend may never start here,
# so the handlers that wait for one are offered to the CPU's, which asks their version and runs nothing.
_COMPUTES = """
import jax.numpy
assert float((jax.numpy.ones(3) * 2).sum()) == 6
import sys
for platform, waiting in list(getattr(sys.modules.get("jaxlib.xla_client"), "_custom_callback", {}).items()):
    for name, handler, *more in list(waiting):
        if more and more[0] == 1:
            try:
                sys.modules["jaxlib.xla_client"].register_custom_call_target(f"{platform}-{name}", handler, "cpu", 1)
            except Exception as error:
                if "API version" in str(error) or "XLA_FFI" in str(error):
                    raise
"""


JAX = Framework(
    name="jax",
    modules=("jax", "jaxlib"),
    twin="jaxlib",
    twin_minimum=("jax/version.py", r"""_minimum_jaxlib_version\s*=\s*["']([\d.]+)"""),
    reads_sdists=True,
    always_with=("numpy", "scipy", "opt_einsum"),
    varies_by_build=("jaxlib.", "jax.lib.", "jax._src.lib."),
    version_tuple="jax.__version_info__",
    computes=_COMPUTES,
    handlers=Handlers(
        in_source=rb"XLA_FFI_DEFINE_HANDLER|xla/ffi/api/",
        in_binary=b"XLA_FFI_",
        header="jaxlib/include/xla/ffi/api/c_api.h",
        version=r"(?m)^#define XLA_FFI_API_M(?:AJ|IN)OR (\d+)",
    ),
    plugin_extra=r"cuda(1[2-9]|[2-9]\d)",
    sees_gpu="import jax; assert jax.default_backend() == 'gpu'",
    namespaces=("xla", "ffi", "jax"),
    c_prefixes=("XLA_",),
    header_roots=("xla", "jaxlib"),
    classes=("ArrayImpl", "DynamicJaxprTracer", "ShapedArray"),
    receivers=("jax.Array",),
    short_names={
        **{name: f"jax.{name}" for name in ("lax", "random", "sharding", "tree_util", "core")},
        "jnp": "jax.numpy",
        "jr": "jax.random",
        "jtu": "jax.tree_util",
        "pl": "jax.experimental.pallas",
    },
    natives=Natives(
        array="jax.Array",
        concrete_array="jax._src.array.ArrayImpl",
        indexers={"at": "jax._src.numpy.array_methods._IndexUpdateRef"},
        array_files=("jax/_src/numpy/array_methods.py", "jax/_src/array.py"),
    ),
    options=Options(
        holders=("jax.config", "jax.config.config", "jax._src.config", "jax._src.config.config"),
        prefix="jax_",
        files=("jax/_src/config.py", "jax/config.py", "jax/_src/xla_bridge.py"),
    ),
)
