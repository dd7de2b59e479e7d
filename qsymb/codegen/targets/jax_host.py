"""Calling NumPy code from compiled JAX code, with every bit of each double kept both ways."""

from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from qsymb.codegen.targets.subnormals import with_subnormals


def on_host(job: Callable[..., np.ndarray], columns: Sequence[jax.Array], width: int) -> jax.Array:
    """Return `job(*columns)`, of shape (n, width), for float64 arrays of length n.

    Doubles travel as pairs of 32-bit words. `jax.enable_x64()` holds for one thread only, and in
    the thread of the callback JAX would round them to float32.
    """

    def callback(*words: jax.Array) -> np.ndarray:
        with with_subnormals():
            out = job(*(np.ascontiguousarray(pairs).view(float)[:, 0] for pairs in words))
        return np.ascontiguousarray(out)[..., None].view(np.uint32)

    result = jax.ShapeDtypeStruct((len(columns[0]), width, 2), jnp.uint32)
    words = (lax.bitcast_convert_type(column, jnp.uint32) for column in columns)
    return lax.bitcast_convert_type(jax.pure_callback(callback, result, *words), jnp.float64)
