"""Hafnians of floats that survive any scaling and any number of repeats.

Nearly all are done by the compiled kernel at the first try. One that may have left the range of
floats is rescaled. One with so many repeats that rounding errors can grow is computed twice, with
different roundings. What still fails is computed with more digits and unbounded exponents.
"""

import math
from collections.abc import Callable
from typing import Any

import mpmath
import numpy as np
import scipy

from qsymb.photons import cost, kernels, recurrence, tables, threads
from qsymb.photons.pairing import pairs_of

TOLERANCE = 1e-11
# A factor on every index that changes each rounding and barely moves the magnitudes.
NUDGE = 1 - 2**-12 - 2**-25
MPMATH_SLOWDOWN = 30
_SLICE_STATES = 2**17


def small_hafnians(
    matrix: np.ndarray, loops: np.ndarray, repeats: np.ndarray, extra: int = -1, width: int = 1
) -> np.ndarray:
    """Run `kernels.small_hafnians` in slices, on all cores, and return its `out`."""
    out = np.zeros((len(repeats), width), matrix.dtype)

    def run(part: slice) -> None:
        own_loops = loops[part] if len(loops) > 1 else loops
        kernels.small_hafnians(matrix, own_loops, repeats[part], extra, out[part])

    if len(repeats) == 1:
        run(slice(None))
        return out
    parts = cost.split_by_cost(np.exp2(cost.log_states(repeats)) * width, _SLICE_STATES)
    with threads.mapper(len(parts)) as map_threads:
        list(map_threads(run, parts))
    return out


def scaled_hafnians(
    matrix: np.ndarray, loops: np.ndarray, repeats: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return v and e such that the hafnian for each row of `repeats` is v·2^e."""
    values = small_hafnians(matrix, loops[None], repeats)[:, 0]
    exponents = np.zeros(len(values), np.int64)
    for row in np.flatnonzero(~np.isfinite(values)):
        values[row], exponents[row] = careful_hafnian(matrix, loops, repeats[row])
    return values, exponents


def careful_hafnian(matrix: np.ndarray, loops: np.ndarray, repeats: np.ndarray) -> tuple[Any, int]:
    """Return v and e such that the hafnian is v·2^e, at any size and scale."""
    used = np.flatnonzero(repeats)
    matrix, repeats = matrix[used[:, None], used], repeats[used]
    loops = loops[used] if len(loops) else loops
    # The diagonal joins two copies of an index, so without copies its size must not count.
    single = np.flatnonzero(repeats == 1)
    matrix[single, single] = 0
    pairs, total = pairs_of(repeats), int(repeats.sum())

    def attempt(matrix: np.ndarray, loops: np.ndarray) -> Any:
        table, in_range = tables.fill_table(matrix, loops, pairs)
        return table[-1] if in_range else None

    scaled, shifts = (matrix, loops), np.zeros_like(repeats)
    value = attempt(*scaled)
    if value is None:
        if attempt((matrix != 0).astype(matrix.dtype), (loops != 0).astype(matrix.dtype)) == 0:
            return 0, 0
        shifts = _balancing_exponents(matrix, loops, repeats)
        scaled = ldexp(matrix, -shifts[:, None] - shifts), ldexp(loops, -shifts[: len(loops)])
        value = attempt(*scaled)
        if value == 0:
            # Scaling may have rounded to zero an entry that every matching needs.
            value = None
    if value is not None and total > kernels.LONG_PRODUCT:
        again = attempt(scaled[0] * NUDGE**2, scaled[1] * NUDGE)
        if again is None or abs(again - value * NUDGE**total) > TOLERANCE * abs(again):
            value = None
    if value is None:
        return _precise_hafnian(matrix, loops, repeats)
    factorials = math.prod(map(math.factorial, pairs[:, 2].tolist()))
    bits = factorials.bit_length()
    return value * (factorials / 2**bits), bits + int(shifts @ repeats)


def ldexp(values: Any, exponents: Any) -> Any:
    """Return values·2^exponents for real or complex values; an overflow gives infinity."""
    result = np.array(values)
    with np.errstate(over="ignore", under="ignore"):
        result.real = np.ldexp(result.real, exponents)
        if result.dtype.kind == "c":
            result.imag = np.ldexp(result.imag, exponents)
    return result


def _balancing_exponents(matrix: np.ndarray, loops: np.ndarray, repeats: np.ndarray) -> np.ndarray:
    """Return powers of 2 to divide each index by, so that the largest term is near 1.

    This is the dual of the heaviest fractional matching, and it leaves no entry much above 1.
    """
    identity = np.eye(len(matrix))
    rows, columns = np.nonzero(np.triu(matrix))
    looped = np.flatnonzero(loops)
    ends = np.vstack([identity[rows] + identity[columns], identity[looped]])
    sizes = np.log2(abs(np.concatenate([matrix[rows, columns], loops[looped]])))
    solution = scipy.optimize.linprog(repeats, -ends, -sizes, bounds=(None, None))
    return np.rint(solution.x).astype(np.int64) if solution.success else np.zeros_like(repeats)


def with_more_digits(
    compute: Callable[[Any, Any, Any], Any], matrix: np.ndarray, loops: np.ndarray, floor: Any
) -> np.ndarray:
    """Return the array compute(context, matrix, loops) in the numbers of an mpmath context.

    Digits are added until two runs agree to rounding, or differ by less than `floor`.
    """
    context = mpmath.MPContext()
    convert = np.frompyfunc(context.convert, 1, 1)
    context.prec, previous = 64, None
    while True:
        context.prec *= 2
        values = compute(context, convert(matrix), convert(loops) if len(loops) else None)
        if previous is not None and np.all(abs(values - previous) <= abs(values) / 2**40 + floor):
            return values
        previous = values


def _precise_hafnian(matrix: np.ndarray, loops: np.ndarray, repeats: np.ndarray) -> tuple[Any, int]:
    what = "This hafnian cancels too much for floats; with more digits it"
    cost.check_exact_hafnians(what, repeats[None], "Ask for fewer repeats.", MPMATH_SLOWDOWN)
    # Below 2⁻¹¹⁰⁰ a hafnian rounds to 0, and so does any probability made from it.
    (value,) = with_more_digits(
        lambda _, matrix, loops: recurrence.hafnians(matrix, repeats[None], loops),
        matrix,
        loops,
        floor=mpmath.ldexp(1, -1100),
    )
    context = value.context
    exponent = int(context.mag(value)) if value else 0
    return matrix.dtype.type(value * context.ldexp(1, -exponent)), exponent
