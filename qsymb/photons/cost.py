"""What hafnians cost, and the limits on it. Nothing here needs a compiled kernel."""

import math

import numpy as np

from qsymb.core import TooLarge
from qsymb.core.limits import MAX_BYTES

MAX_OPERATIONS = 1e14
MAX_EXACT_OPERATIONS = 3e8
MAX_CLICKS = 36


def log_states(repeats: np.ndarray) -> np.ndarray:
    """Return a lower bound, close in practice, on log₂ of the states for each row of repeats."""
    logarithms = np.log2(np.arange(1.0, repeats.max(initial=0) + 2))
    return logarithms[repeats] @ np.full(repeats.shape[-1], 0.5)


def _amount(log2: float) -> str:
    power, rest = divmod(log2 * math.log10(2), 1)
    return f"{2**log2:,.0f}" if power < 6 else f"{10**rest:.1f}e{power:.0f}"


def check_table(what: str, log2_states: float, pairs: int, looped: bool, remedy: str) -> None:
    """Refuse one table of the compiled recurrence that would not fit in memory."""
    log2_bytes = log2_states + math.log2(80 if looped else 48)
    if log2_bytes > math.log2(MAX_BYTES):
        raise TooLarge(
            f"{what} needs about {_amount(log2_states + 2 * math.log2(pairs))} multiplications and "
            f"{_amount(log2_bytes - 30)} GiB of memory; the limit is {MAX_BYTES >> 30} GiB. "
            + remedy
        )


def check_operations(what: str, log2_operations: float, limit: float, remedy: str) -> None:
    """Refuse a job of too many multiplications."""
    if log2_operations > math.log2(limit):
        raise TooLarge(
            f"{what} needs about {_amount(log2_operations)} multiplications; "
            f"the limit is {_amount(math.log2(limit))}. {remedy}"
        )


def check_hafnians(what: str, repeats: np.ndarray, looped: bool, remedy: str) -> np.ndarray:
    """Refuse floating-point hafnians past the limits, and return the multiplications of each."""
    sizes, pairs = log_states(repeats), np.count_nonzero(repeats, axis=1) // 2 + 1
    worst = sizes.argmax()
    check_table(what, sizes[worst], pairs[worst], looped, remedy)
    operations = np.exp2(sizes) * pairs**2
    check_operations(what, math.log2(operations.sum()), MAX_OPERATIONS, remedy)
    return operations


def check_exact_hafnians(what: str, repeats: np.ndarray, remedy: str, slowdown: int = 1) -> None:
    """Refuse hafnians of Python objects, `slowdown` times slower than integers, past the limit."""
    operations = log_states(repeats) + 2 * np.log2(np.count_nonzero(repeats, axis=1) + 1)
    check_operations(
        what, np.logaddexp2.reduce(operations), MAX_EXACT_OPERATIONS / slowdown, remedy
    )


def check_subsets(what: str, modes: float, remedy: str, limit: int = MAX_CLICKS) -> None:
    """Refuse a sum over more than 2^limit sets of modes."""
    if modes > limit:
        raise TooLarge(
            f"{what} needs about {_amount(modes)} determinants; "
            f"the limit is {_amount(limit)}, or {limit} modes. {remedy}"
        )


def split_by_cost(costs: np.ndarray, budget: float) -> list[slice]:
    """Return consecutive slices that each cost about `budget`, or hold one costlier item."""
    shares = np.cumsum(np.minimum(costs, budget)) // budget
    edges = [0, *(np.flatnonzero(np.diff(shares)) + 1).tolist(), len(costs)]
    return list(map(slice, edges[:-1], edges[1:], strict=True))
