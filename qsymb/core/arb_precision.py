"""Setting the precision of ball arithmetic, which FLINT shares between all threads."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import flint

_lock = threading.RLock()


@contextmanager
def precision(bits: int) -> Iterator[None]:
    """Work at this many bits for a while; other threads that need balls wait."""
    with _lock, flint.ctx.workprec(bits):
        yield
