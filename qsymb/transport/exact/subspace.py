"""The smallest subspace with a constant basis that a linear map keeps to itself."""

from collections.abc import Callable, Iterable, Mapping
from functools import cache

import flint

from qsymb.algebra import Algebra, Element
from qsymb.core import check_size
from qsymb.scalars import ONE, ZERO, I, RationalSpan, Scalar
from qsymb.scalars.scalar import REMEDY

MAX_UNKNOWNS = 256


def self_adjoint_unit(algebra: Algebra, key: int) -> Element:
    """Return the vector of an orthogonal self-adjoint basis that has this key."""
    mirror, sign = algebra.adjoint(key)
    if mirror == key:
        return Element(algebra, {key: ONE if sign > 0 else I})
    return Element(algebra, {key: ONE, mirror: ONE} if key < mirror else {key: I, mirror: -I})


def coordinates(a: Element) -> dict[int, Scalar]:
    """Return the coefficients in the basis of `self_adjoint_unit`."""
    found = {}
    for key, x in a.coefficients.items():
        mirror, sign = a.algebra.adjoint(key)
        if mirror == key:
            found[key] = x if sign > 0 else -I * x
        else:
            low, high = sorted((key, mirror))
            upper, lower = (a.coefficients.get(k, ZERO) for k in (low, high))
            found[low], found[high] = (upper + lower) / 2, I * (upper - lower) / 2
    return {key: x for key, x in found.items() if x}


def invariant_basis(
    linear_map: Callable[[Element], Element], seeds: Iterable[Element], algebra: Algebra
) -> dict[int, tuple[Element, Element]]:
    """Return self-adjoint basis vectors with their images, by the key at which each alone is 1."""
    unit_image = cache(lambda key: linear_map(self_adjoint_unit(algebra, key)))

    def combined(row: Mapping[int, flint.fmpq], element: Callable[[int], Element]) -> Element:
        return algebra.combination((Scalar.of(c), element(key)) for key, c in row.items())

    span = RationalSpan()
    pending = [row for seed in seeds for row in span.add(coordinates(seed))]
    while pending:
        check_size("This linear system", len(span.rows), MAX_UNKNOWNS, "unknowns", REMEDY)
        pending += span.add(coordinates(combined(pending.pop(), unit_image)))
    return {
        pivot: (
            combined(row, lambda key: self_adjoint_unit(algebra, key)),
            combined(row, unit_image),
        )
        for pivot, row in sorted(span.rows.items())
    }
