"""Calling NumPy code from compiled JAX code, with every bit of each double kept both ways."""

import ctypes
import ctypes.util
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

_LIBM = ctypes.CDLL("ucrtbase" if sys.platform == "win32" else ctypes.util.find_library("m"))
# More than any platform's fenv_t takes.
ENVIRONMENT_BYTES = 256


def _environment() -> ctypes.Array[ctypes.c_char]:
    """Return this thread's floating-point settings."""
    settings = ctypes.create_string_buffer(ENVIRONMENT_BYTES)
    _LIBM.fegetenv(settings)
    return settings


_USUAL_ENVIRONMENT = _environment()


@contextmanager
def _with_subnormals() -> Iterator[None]:
    """XLA has the thread of a callback read and write subnormal numbers as 0; undo that."""
    xla = _environment()
    _LIBM.fesetenv(_USUAL_ENVIRONMENT)
    try:
        yield
    finally:
        _LIBM.fesetenv(xla)


def on_host(job: Callable[..., np.ndarray], columns: Sequence[jax.Array], width: int) -> jax.Array:
    """Return `job(*columns)`, of shape (n, width), for float64 arrays of length n.

    Doubles travel as pairs of 32-bit words. `jax.enable_x64()` holds for one thread only, and in
    the thread of the callback JAX would round them to float32.
    """

    def callback(*words: jax.Array) -> np.ndarray:
        with _with_subnormals():
            out = job(*(np.ascontiguousarray(pairs).view(float)[:, 0] for pairs in words))
        return np.ascontiguousarray(out)[..., None].view(np.uint32)

    result = jax.ShapeDtypeStruct((len(columns[0]), width, 2), jnp.uint32)
    words = (lax.bitcast_convert_type(column, jnp.uint32) for column in columns)
    return lax.bitcast_convert_type(jax.pure_callback(callback, result, *words), jnp.float64)
