"""Reading counts of photons, clicks and repeats."""

from typing import Any

import numpy as np

from qsymb.core import InvalidInput, as_array, check_size

MAX_COUNT = 100_000


def read_patterns(
    patterns: Any, length: int, name: str = "patterns", per: str = "mode"
) -> np.ndarray:
    """Return non-negative whole numbers as an integer array of shape (..., length).

    >>> read_patterns([(1, 0), (2.0, 1)], 2).tolist()
    [[1, 0], [2, 1]]
    """
    if hasattr(patterns, "__next__"):
        patterns = list(patterns)
    is_integer = isinstance(patterns, np.ndarray) and patterns.dtype.kind in "iu"
    counts = patterns if is_integer else as_array(patterns, name)
    if counts.shape == () and length == 1:
        counts = counts.reshape(1)
    elif counts.shape == (0,) and length and per == "mode":
        counts = counts.reshape(0, length)
    if counts.shape[-1:] != (length,):
        raise InvalidInput(
            f"{name} must have {length} counts on the last axis, one for each {per}, "
            f"but the shape is {counts.shape}."
        )
    if counts.size:
        if counts.min() < 0:
            raise InvalidInput(f"{name} must not be negative, but one count is {counts.min():g}.")
        check_size(f"A count in {name}", counts.max(), MAX_COUNT, "copies", "Ask for fewer.")
    whole = counts.astype(np.int64, order="C")
    if not is_integer and (whole != counts).any():
        fraction = counts[whole != counts][0]
        raise InvalidInput(f"{name} must be whole numbers, but one count is {fraction}.")
    return whole
