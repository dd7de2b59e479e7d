"""The memory limit and the precision that numeric jobs share, and the check of size limits."""

import sys

from qsymb.core.errors import TooLarge

MAX_BYTES = 8 * 2**30
EPSILON = sys.float_info.epsilon


def check_size(what: str, size: float, limit: float, unit: str, remedy: str) -> None:
    """Raise `TooLarge` if `size` is past `limit`."""
    if size > limit:
        raise TooLarge(f"{what} needs {size:,.0f} {unit}; the limit is {limit:,.0f}. {remedy}")


def check_memory(what: str, n_bytes: float, remedy: str) -> None:
    """Raise `TooLarge` if a job would take more than `MAX_BYTES`."""
    check_size(what, n_bytes // 2**20, MAX_BYTES // 2**20, "MiB of memory", remedy)
