import jax
import jax.numpy as jnp


def dense(weights: jax.Array, x: jax.Array) -> jax.Array:
    if jax.__version_info__ < (0, 4, 31):
        x = jnp.asarray(x)
    return jax.nn.relu(x @ weights)


def project(weights: jax.Array, x: jax.Array) -> jax.Array:
    return jnp.matvec(weights, x)
