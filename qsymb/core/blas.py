"""Running small linear algebra on one thread.

NumPy and SciPy each bring their own BLAS, whose idle threads spin. A loop that alternates between
them on small matrices is up to 15 times slower with threads than without.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

_lock = threading.Lock()
# One entry for each caller inside, so that the last to leave restores the user's setting.
_limits: list[Any] = []


@cache
def _controller() -> Any:
    import scipy.linalg  # noqa: F401 (its BLAS must be loaded to be found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Limit BLAS to one thread for a while. It also works as a decorator."""
    with _lock:
        _limits.append(_limits[0] if _limits else _controller().limit(limits=1))
    try:
        yield
    finally:
        with _lock:
            limit = _limits.pop()
            if not _limits:
                limit.restore_original_limits()
