"""Compares the handler with jax's own arithmetic."""

import jax
import jax.numpy as jnp
import jax_ffi
import numpy as np

x = jnp.linspace(-1, 1, 1000)
y = jnp.cos(x)
assert "ffi_call" in str(jax.make_jaxpr(lambda: jax_ffi.axpy(2.5, x, y))())
np.testing.assert_allclose(jax_ffi.axpy(2.5, x, y), 2.5 * x + y, atol=1e-6)
