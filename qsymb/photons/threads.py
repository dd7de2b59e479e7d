"""Threads for the compiled kernels.

Numba's own parallel loops compile slowly, cannot be interrupted, and with its default threading
layer abort when two Python threads enter at once. So short kernels without the GIL run on a pool.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import numba


def thread_count() -> int:
    """Return the number of cores to use: all, or as NUMBA_NUM_THREADS or set_num_threads say."""
    return int(numba.get_num_threads())


@contextmanager
def mapper(tasks: int) -> Iterator[Callable[..., Iterator[Any]]]:
    """Provide a `map` for up to `tasks` calls at once. Ctrl-C drops those not yet started."""
    workers = min(tasks, thread_count()) if tasks > 1 else 1
    if workers == 1:
        yield map
        return
    pool = ThreadPoolExecutor(workers)
    try:
        yield pool.map
    finally:
        pool.shutdown(cancel_futures=True)
