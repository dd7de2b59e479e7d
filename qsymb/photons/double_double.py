"""The recursion of `subsets`, compiled, in double-double arithmetic of about 31 digits.

Every operation runs along a row that holds one matrix entry for many sets S, so it vectorises. All
rows lie in one array `work`: the leading parts in its first half, their corrections in the second.
"""

import math
from fractions import Fraction
from typing import Any

import numpy as np

from qsymb.photons.kernels import compiled
from qsymb.photons.simd import fma

# A block is all sets of the first modes, for one set of the others. It fits in the cache.
BLOCK_MODES = 12
LN2, LN2_LOW = 0.6931471805599453, 2.3190468138462996e-17
_INVERSE_FACTORIALS = [Fraction(1, math.factorial(n)) for n in reversed(range(23))]
EXP_SERIES = np.array([(float(c), float(c - Fraction(float(c)))) for c in _INVERSE_FACTORIALS])


@compiled
def _add_product(t: float, t_low: float, a: float, a_low: float, b: float, b_low: float) -> Any:
    """Return t + a·b."""
    product = a * b
    total = t + product
    part = total - t
    low = (t - (total - part)) + (product - part) + t_low
    low += fma(a, b_low, fma(a_low, b, fma(a, b, -product)))
    high = total + low
    return high, low - (high - total)


@compiled
def _add_products(work: Any, out: int, t: int, a: int, b: int, count: int) -> None:
    """Set row `out` to t + a·b. It must overlap none of those, or the loop would not vectorise."""
    half = len(work) // 2
    for n in range(count):
        work[np.uint64(out + n)], work[np.uint64(half + out + n)] = _add_product(
            work[np.uint64(t + n)],
            work[np.uint64(half + t + n)],
            work[np.uint64(a + n)],
            work[np.uint64(half + a + n)],
            work[np.uint64(b + n)],
            work[np.uint64(half + b + n)],
        )


@compiled
def _negate_inverses(work: Any, out: int, row: int, count: int) -> None:
    half = len(work) // 2
    for n in range(count):
        value, value_low = work[np.uint64(row + n)], work[np.uint64(half + row + n)]
        guess = -1 / value
        work[np.uint64(out + n)] = guess
        work[np.uint64(half + out + n)] = guess * fma(guess, value_low, fma(guess, value, 1.0))


@compiled
def _take_roots(work: Any, row: int, count: int) -> None:
    half = len(work) // 2
    for n in range(count):
        value, value_low = work[np.uint64(row + n)], work[np.uint64(half + row + n)]
        root = math.sqrt(value)
        work[np.uint64(row + n)] = root
        work[np.uint64(half + row + n)] = (fma(-root, root, value) + value_low) / (2 * root)


@compiled
def _scale_by_exp(work: Any, row: int, corner: int, count: int, series: Any) -> None:
    """Multiply `row` by exp(−corner)."""
    half = len(work) // 2
    for n in range(count):
        x, x_low = -work[corner + n], -work[half + corner + n]
        if x < -700:
            work[row + n] = work[half + row + n] = 0
            continue
        twos = np.rint(x / LN2)
        x, x_low = _add_product(x, x_low, -twos, 0.0, LN2, LN2_LOW)
        value = low = 0.0
        for k in range(len(series)):
            value, low = _add_product(series[k, 0], series[k, 1], value, low, x, x_low)
        scale = 2.0**twos
        work[row + n], work[half + row + n] = _add_product(
            0.0, 0.0, value * scale, low * scale, work[row + n], work[half + row + n]
        )


@compiled
def block_sum(terms: Any, order: Any, group: int, block: int, series: Any) -> Any:
    """Return the sum over one block in two parts, the sum of squared terms, and the least pivot.

    The matrix is the sum of `terms` (t, n, n), on the rows `order`. The bits of `block` say which
    of the later modes are in S. `series` is `EXP_SERIES` if the first row is a border, else None.
    """
    size = len(order)
    lead, modes = size % group, size // group
    varied = modes if modes < BLOCK_MODES else BLOCK_MODES
    sets = 1 << varied
    # A row holds the sets without the current mode, those with it, and room to work in.
    room = sets + sets // 2 + 8
    zero, minus_one, inverse, factor, weight = 0, room, 2 * room, 3 * room, 4 * room
    layout = np.empty(2 * size, np.int64)
    starts, widths = layout[:size], layout[size:]
    half = 5 * room
    for i in range(size):
        mode = (i - lead) // group
        starts[i], widths[i] = half, room if mode < 0 else (room >> mode) + 3
        half += (i + 1) * widths[i]
    work = np.empty(2 * half, np.float64)
    for n in range(sets):
        work[zero + n] = work[half + zero + n] = work[half + minus_one + n] = 0
        work[minus_one + n] = -1
    work[weight], work[half + weight] = 1, 0
    for i in range(size):
        for j in range(i + 1):
            value = low = 0.0
            for t in range(len(terms)):
                value, low = _add_product(value, low, terms[t, order[i], order[j]], 0.0, 1.0, 0.0)
            work[starts[i] + j * widths[i]], work[half + starts[i] + j * widths[i]] = value, low

    count, least = np.int64(1), math.inf
    for mode in range(modes - 1, -1, -1):
        if mode >= varied and not block >> mode - varied & 1:
            continue
        home = count if mode < varied else 0
        source, target = np.int64(0), 2 * count
        for pivot in range(lead + group * (mode + 1) - 1, lead + group * mode - 1, -1):
            row, width = starts[pivot] + source, widths[pivot]
            # The last set is the largest, so its pivot is the least.
            if not work[row + pivot * width + count - 1] >= least and least > 0:
                least = work[row + pivot * width + count - 1]
            _negate_inverses(work, inverse, row + pivot * width, count)
            _add_products(work, weight + target, np.int64(zero), weight + source, inverse, count)
            for i in range(pivot):
                _add_products(work, factor, np.int64(zero), row + i * width, inverse, count)
                for j in range(i + 1):
                    entry = starts[i] + j * widths[i]
                    _add_products(
                        work, entry + target, entry + source, factor, row + j * width, count
                    )
            source, target = target, home + 2 * count - target
        count += home

    # A group of 4 is the real form of 2 complex rows, whose determinant is squared.
    for _ in range(group // 2):
        _take_roots(work, weight, sets)
    if series is not None:
        _scale_by_exp(work, weight, starts[0], sets, series)
    squares = 0.0
    for n in range(sets):
        squares += work[weight + n] * work[weight + n]
    while count > 1:
        count >>= 1
        _add_products(work, factor, weight + count, weight, minus_one, count)
        weight, factor = factor, weight
    return work[weight], work[half + weight], squares, least
