"""Subnormal numbers for host code that runs in a thread of XLA or TensorFlow."""

import ctypes
import ctypes.util
import sys
from collections.abc import Iterator
from contextlib import contextmanager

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
def with_subnormals() -> Iterator[None]:
    """The threads of XLA and TensorFlow read and write subnormal numbers as 0; undo that."""
    before = _environment()
    _LIBM.fesetenv(_USUAL_ENVIRONMENT)
    try:
        yield
    finally:
        _LIBM.fesetenv(before)
