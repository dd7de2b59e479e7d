"""Sparse vectors of scalars, {key: scalar}: their products and their spans over the rationals."""

from collections.abc import Callable, Iterable, Mapping

import flint

from qsymb.core import check_size
from qsymb.scalars.field import Poly, sparse_terms
from qsymb.scalars.scalar import (
    MAX_TERM_PRODUCTS,
    MAX_TERMS,
    REMEDY,
    I,
    Scalar,
    common,
    over_one_denominator,
    times,
)

Vector = Mapping[int, Scalar]
# The key of a product of two basis vectors and its power of i, or None for zero.
Product = Callable[[int, int], tuple[int, int] | None]


def _by_one_term(left: Vector, right: Vector, product: Product) -> dict[int, Scalar] | None:
    """Multiply term by term, unless two products have the same key."""
    result: dict[int, Scalar] = {}
    for a, first in left.items():
        for b, second in right.items():
            if (found := product(a, b)) is not None:
                if found[0] in result:
                    return None
                term = first * second * I if found[1] & 1 else first * second
                result[found[0]] = -term if found[1] & 2 else term
    return result


def bilinear(left: Vector, right: Vector, product: Product) -> dict[int, Scalar]:
    """Multiply two vectors on bare numerators, and cancel once for each key of the result."""
    if not left or not right:
        return {}
    if (len(left) == 1 or len(right) == 1) and (moved := _by_one_term(left, right, product)):
        return moved
    scalars = common([*left.values(), *right.values()])
    field = scalars[0].field
    firsts, first_den = over_one_denominator(scalars[: len(left)])
    seconds, second_den = over_one_denominator(scalars[len(left) :])
    pairs = sum(map(len, firsts)) * sum(map(len, seconds))
    check_size("This product", pairs, 4 * MAX_TERM_PRODUCTS, "pairs of terms", REMEDY)
    sums: list[dict[int, Poly]] = [{}, {}]
    columns = list(zip(right, seconds, strict=True))
    for a, first in zip(left, firsts, strict=True):
        signed = (first, first, -first, -first)
        for b, second in columns:
            if (found := product(a, b)) is not None:
                key, phase = found
                part, term = sums[phase & 1], signed[phase] * second
                part[key] = part[key] + term if key in part else term
    longest = max((len(num) for part in sums for num in part.values()), default=0)
    check_size("This formula", longest, MAX_TERMS, "terms", REMEDY)
    den = times(first_den, second_den)
    result = {key: Scalar.reduced(field, num, den) for key, num in sums[0].items()}
    for key, num in sums[1].items():
        imaginary = I * Scalar.reduced(field, num, den)
        result[key] = result[key] + imaginary if key in result else imaginary
    return {key: x for key, x in result.items() if x}


class RationalSpan:
    """The smallest space with a rational basis that holds some vectors for all values of atoms."""

    def __init__(self) -> None:
        self.rows: dict[int, dict[int, flint.fmpq]] = {}  # reduced echelon form, by pivot

    def add(self, vector: Vector) -> list[dict[int, flint.fmpq]]:
        """Widen the span to hold `vector`; return a basis of what is new."""
        if not vector:
            return []
        nums, _ = over_one_denominator(common(vector.values()))
        layers: dict[str, dict[int, flint.fmpq]] = {}
        for key, num in zip(vector, nums, strict=True):
            for monomial, coefficient in sparse_terms(num):
                layers.setdefault(str(monomial), {})[key] = coefficient
        return [dict(row) for layer in layers.values() if (row := self._inserted(layer))]

    def _inserted(self, row: dict[int, flint.fmpq]) -> dict[int, flint.fmpq]:
        for pivot in [key for key in row if key in self.rows]:
            _subtract(row, row[pivot], self.rows[pivot].items())
        if row:
            pivot = min(row)
            lead = row[pivot]
            row = {key: value / lead for key, value in row.items()}
            for other in self.rows.values():
                if pivot in other:
                    _subtract(other, other[pivot], row.items())
            self.rows[pivot] = row
        return row


def _subtract(
    row: dict[int, flint.fmpq], factor: flint.fmpq, other: Iterable[tuple[int, flint.fmpq]]
) -> None:
    for key, value in other:
        row[key] = row.get(key, 0) - factor * value
        if row[key] == 0:
            del row[key]
