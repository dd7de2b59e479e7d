"""Guessing the slip behind a false claim, from the values of both sides at a few points."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import sympy as sp
from flint import acb, acb_mat

from qsymb.checking import balls
from qsymb.checking.balls import Point
from qsymb.checking.programs import Program
from qsymb.checking.sampling import Sampler, rounded
from qsymb.checking.testing import shown
from qsymb.core import precision

_UNITS = (1, sp.I, sp.pi, 1 / sp.pi, sp.log(2), 1 / sp.log(2), *map(sp.sqrt, (2, 3, sp.pi)))
_UNIT_VALUES = Program(map(sp.S, _UNITS))


def _are_equal(first: Any, second: Any) -> bool:
    pairs = zip(np.ravel(first), np.ravel(second), strict=True)
    return all(a.overlaps(b) and (a - b).rad() < 1e-30 * (1 + abs(a)) for a, b in pairs)


def _named(value: acb) -> sp.Expr:
    """Return a constant as a simple multiple of 1, i, π and the like, or else as a decimal."""
    for unit, size in zip(_UNITS, _UNIT_VALUES({}), strict=True):
        multiple = rounded(balls.midpoint(value / size), 1000)
        if multiple and multiple.height_bits() < 24 and _are_equal([value], [acb(multiple * size)]):
            return sp.Rational(int(multiple.p), int(multiple.q)) * unit
    return shown(value, 6)


def _slips(claims: Any, truths: Any, are_matrices: bool) -> Iterator[str]:
    """Yield what relates the arrays of values, whose axes are (point, row, column)."""
    pivot = max(np.ndindex(truths.shape), key=lambda index: float(truths[index].abs_lower()))
    varies = not _are_equal(truths, np.full(truths.shape, truths[pivot]))
    ratio = claims[pivot] / truths[pivot]
    if ratio.is_finite() and not ratio.contains(0) and _are_equal(claims, truths * np.array(ratio)):
        factor = _named(ratio)
        if factor == -1:
            yield "The sign is wrong."
        elif abs(ratio - 1) < 2e-3:
            yield f"It is off by a relative {shown(ratio - 1, 3)}; a decimal counts as exact."
        elif varies or not factor.has(sp.Float):
            yield f"It is off by the constant factor {factor}."
    shift = (claims - truths)[pivot]
    if varies and _are_equal(claims - truths, np.full(truths.shape, shift)):
        yield f"It is off by the added constant {_named(shift)}."
    if _are_equal(claims, np.vectorize(acb.conjugate, otypes=[object])(truths)):
        yield "It is the complex conjugate."
    size = truths.shape[1]
    if are_matrices and size == truths.shape[2]:
        if size > 1 and _are_equal(claims, truths.swapaxes(1, 2)):
            yield "It is the transpose."
        products = [
            acb_mat(a.tolist()) * acb_mat(b.tolist()) for a, b in zip(claims, truths, strict=True)
        ]
        identity = [acb(int(i == j)) for i, j in np.ndindex(size, size)]
        if all(_are_equal(product.entries(), identity) for product in products):
            yield "It is the inverse."


def slip(
    pairs: list[tuple[Any, Any]], shape: tuple[int, int] | None, sampler: Sampler, failing: Point
) -> str | None:
    """Say how the first of each pair relates to the second; `shape` arranges them as a matrix."""
    try:
        program = Program([side for pair in pairs for side in pair], sampler.domain.clock)
        with precision(400):
            rows = [
                [acb(value) for value in program(point)] for point in [failing, *sampler.simple]
            ]
            rows = [
                row
                for row in rows
                if all(value.is_finite() and abs(value) < 1e300 for value in row)
            ]
            if len(rows) < min(3, len(sampler.simple)):
                return None
            values = np.array(rows, dtype=object).reshape(len(rows), *(shape or (len(pairs), 1)), 2)
            return next(_slips(values[..., 0], values[..., 1], shape is not None), None)
    except balls.Unsupported, balls.OutOfTime:
        return None
