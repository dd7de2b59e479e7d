"""Calling NumPy code from compiled JAX code, with every bit of each double kept both ways.

Both functions return `job(*columns)`, of shape (n, width), for float64 arrays of length n.
"""

from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.experimental.buffer_callback import Buffer, buffer_callback

from qsymb.codegen.targets.subnormals import with_subnormals

type Job = Callable[..., np.ndarray]
type HostCall = Callable[[Job, Sequence[jax.Array], int], jax.Array]


def from_cpu(job: Job, columns: Sequence[jax.Array], width: int) -> jax.Array:
    """The job reads XLA's own buffers. Copying them can take as long as the job."""

    def callback(_context: object, out: Buffer, *buffers: Buffer) -> None:
        with with_subnormals():
            np.asarray(out)[...] = job(*map(np.asarray, buffers))

    result = jax.ShapeDtypeStruct((len(columns[0]), width), jnp.float64)
    return buffer_callback(callback, result)(*columns)


def from_device(job: Job, columns: Sequence[jax.Array], width: int) -> jax.Array:
    """Doubles travel to the host and back as pairs of 32-bit words.

    `jax.enable_x64()` holds for one thread only, and in the thread of the callback JAX would round
    them to float32.
    """

    def callback(*words: jax.Array) -> np.ndarray:
        with with_subnormals():
            out = job(*(np.ascontiguousarray(pairs).view(float)[:, 0] for pairs in words))
        return np.ascontiguousarray(out)[..., None].view(np.uint32)

    result = jax.ShapeDtypeStruct((len(columns[0]), width, 2), jnp.uint32)
    words = (lax.bitcast_convert_type(column, jnp.uint32) for column in columns)
    return lax.bitcast_convert_type(jax.pure_callback(callback, result, *words), jnp.float64)
