"""The alternating sum of `subsets` for floats, to full accuracy however much it cancels."""

import decimal
import math
from typing import Any

import numpy as np

from qsymb.core import progress
from qsymb.photons import cost, double_double, threads
from qsymb.photons.subsets import subset_terms

TOLERANCE = 1e-10
MAX_DECIMAL_MODES = 24
_BLOCKS_PER_TASK = 64
# Errors below this power of 10 change no float.
_NEGLIGIBLE = -330


def quadrature_terms(squeezing: np.ndarray, mixing: np.ndarray, border: int = 0) -> np.ndarray:
    """Return I and two real matrices that sum to I − [[C, B], [B*, C*]] in the order x₁, …, p₁, ….

    They stay apart because weak light has C ≪ B ≪ 1. Each ends with `border` rows of zeros.
    """
    modes = len(squeezing)
    terms = np.zeros((3, 2 * modes + border, 2 * modes + border))
    x, p = slice(modes), slice(modes, 2 * modes)
    terms[0] = np.eye(2 * modes + border)
    terms[1, x, x], terms[1, p, p] = -squeezing.real, squeezing.real
    terms[1, p, x] = terms[1, x, p] = -squeezing.imag
    terms[2, x, x] = terms[2, p, p] = -mixing.real
    terms[2, p, x], terms[2, x, p] = -mixing.imag, mixing.imag
    return terms


def alternating_sum(terms: np.ndarray, order: np.ndarray, group: int, scale: float) -> float:
    """Return the sum for the matrix Σ `terms` on the rows `order`, or NaN if it is not positive.

    The terms are added without rounding. `scale` bounds the entries, the corner included.
    """
    modes, lead = divmod(len(order), group)
    series = double_double.EXP_SERIES if lead else None
    outer = max(modes - double_double.BLOCK_MODES, 0)

    def run(first: int) -> list[Any]:
        return [
            double_double.block_sum(terms, order, group, block, series)
            for block in range(first, min(first + _BLOCKS_PER_TASK, 2**outer))
        ]

    if outer and _has_dark_mode(terms[:, order[lead:, None], order], modes):
        return 0.0
    if outer:
        value, squares, least = _gather(run, outer)
    else:
        ((value, _, squares, least),) = run(0)
    if not least > 0:
        return math.nan
    # The rounding error, in units of the arithmetic's precision.
    spread = 16 * len(order) * math.sqrt(squares) * max(scale / least, 1)
    if 1e-250 < squares < math.inf and spread * 2**-104 <= TOLERANCE * abs(value):
        return value
    return _decimal_sum(terms[:, order[:, None], order], group, 16 * len(order) * scale / least)


def _has_dark_mode(rows: np.ndarray, modes: int) -> bool:
    """A mode that only the identity touches gives equal terms with and without it."""
    return not rows[1:].reshape(len(rows) - 1, modes, -1).any(axis=(0, 2)).all()


def _gather(run: Any, outer: int) -> tuple[float, float, float]:
    tasks = range(0, 2**outer, _BLOCKS_PER_TASK)
    parts, squares, least = [], 0.0, math.inf
    with threads.mapper(len(tasks)) as map_threads:
        results = map_threads(run, tasks)
        if len(tasks) > 64:
            results = progress(results, "torontonian", len(tasks))
        for first, blocks in zip(tasks, results, strict=True):
            signed = []
            for block, (high, low, block_squares, pivot) in enumerate(blocks, first):
                if not pivot > 0:
                    return math.nan, math.nan, pivot
                sign = (-1) ** (outer - block.bit_count())
                signed += [sign * high, sign * low]
                squares, least = squares + block_squares, min(least, pivot)
            if not squares < math.inf:
                return math.nan, squares, least
            rounded = math.fsum(signed)
            parts += [rounded, math.fsum([*signed, -rounded])]
    return math.fsum(parts), squares, least


def _decimal_sum(terms: np.ndarray, group: int, condition: float) -> float:
    """Redo the sum in decimals, whose precision belongs to one thread alone."""
    modes, lead = divmod(terms.shape[1], group)
    if _has_dark_mode(terms[:, lead:], modes):
        return 0.0
    cost.check_subsets(
        f"The sum over {modes} modes cancels more than 20 digits, so in slower arithmetic it",
        modes,
        "For light this weak, the probability of one photon for each click is close to it.",
        MAX_DECIMAL_MODES,
    )
    digits = 57
    while True:
        with decimal.localcontext(decimal.Context(digits, Emin=-(10**9), Emax=10**9)):
            matrix = np.vectorize(decimal.Decimal, otypes=[object])(terms).sum(axis=0)
            total = size = decimal.Decimal(0)
            sets = subset_terms(matrix, group, lead)
            if modes > 14:
                sets = progress(sets, "torontonian", 2**modes)
            for sign, determinant, exponent in sets:
                root = decimal.Decimal(determinant).sqrt()
                root = root if group == 2 else root.sqrt()
                term = (exponent.exp() if lead else 1) / root
                total, size = total + sign * term, size + term
            error = (size * decimal.Decimal(max(condition, 1))).scaleb(1 - digits)
            if error <= abs(total) * decimal.Decimal(TOLERANCE):
                return float(total)
            if not error or error.adjusted() < _NEGLIGIBLE:
                return 0.0
        digits *= 2
