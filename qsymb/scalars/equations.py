"""Roots of polynomials with scalar coefficients, as far as square roots reach."""

from collections.abc import Sequence

import sympy as sp

from qsymb.core import NoClosedForm
from qsymb.scalars.field import coefficients_in
from qsymb.scalars.radicals import either_root, factors
from qsymb.scalars.reading import Leaf
from qsymb.scalars.scalar import ZERO, Scalar, total

_UNKNOWN = Leaf(sp.Dummy("unknown"))


def _in_unknown(coefficients: Sequence[Scalar]) -> Scalar:
    return total(c * Scalar.of(_UNKNOWN) ** n for n, c in enumerate(coefficients)).numerator


def _monic_factors(polynomial: Scalar) -> list[list[Scalar]]:
    found = []
    for factor, _ in factors(polynomial)[1]:
        powers = coefficients_in(factor.num, factor.field.index[_UNKNOWN])
        if degree := max(powers):
            lead = factor.polynomial(powers[degree])
            zero = factor.field.zero
            found.append([factor.polynomial(powers.get(n, zero)) / lead for n in range(degree + 1)])
    return found


def _quadratic(c: Scalar, b: Scalar) -> list[Scalar]:
    half_gap = either_root(b * b / 4 - c)
    return [-b / 2 + half_gap, -b / 2 - half_gap]


def _quartic(e: Scalar, d: Scalar, c: Scalar, b: Scalar) -> list[Scalar]:
    """Split y⁴ + py² + qy + r into two quadratics, if the resolvent cubic has a plain root."""
    shift = b / 4
    p = c - 6 * shift**2
    q = d - 2 * c * shift + 8 * shift**3
    r = e - d * shift + c * shift**2 - 3 * shift**4
    resolvent = _in_unknown([-q * q, p * p - 4 * r, 2 * p, ZERO + 1])
    squares = [-f[0] for f in _monic_factors(resolvent) if len(f) == 2 and f[0]]
    if squares:
        square = min(squares, key=lambda z: z.weight)
        s = either_root(square)
        ys = [y for t in (s, -s) for y in _quadratic((p + square - q / t) / 2, t)]
    elif not q:
        ys = [side * either_root(square) for square in _quadratic(r, p) for side in (1, -1)]
    else:
        ys = []
    return [y - shift for y in ys]


def _solved(factor: list[Scalar]) -> list[Scalar]:
    """Return the roots of a monic factor, or none."""
    if len(factor) == 2:
        return [-factor[0]]
    if len(factor) == 3:
        return _quadratic(*factor[:2])
    return _quartic(*factor[:4]) if len(factor) == 5 else []


def _through_norm(factor: list[Scalar]) -> list[Scalar]:
    """Find roots that only a relation such as sin² + cos² = 1 reveals."""
    polynomial = _in_unknown(factor)
    norm = polynomial.inverse().rationalised().denominator
    if norm == polynomial / polynomial.num.leading_coefficient():
        return []
    candidates = (x for part in _monic_factors(norm) for x in _solved(part))
    found = _distinct([x for x in candidates if not polynomial.substitute({_UNKNOWN: x})])
    rest = factor
    for x in found:
        while len(rest) > 1 and not _in_unknown(rest).substitute({_UNKNOWN: x}):
            rest = _deflated(rest, x)
    if len(rest) == 1:
        return found
    others = _solved(rest)
    return found + others if others else []


def _deflated(coefficients: list[Scalar], x: Scalar) -> list[Scalar]:
    quotient = [coefficients[-1]]
    for coefficient in reversed(coefficients[1:-1]):
        quotient.insert(0, coefficient + x * quotient[0])
    return quotient


def _distinct(values: list[Scalar]) -> list[Scalar]:
    return [x for position, x in enumerate(values) if x not in values[:position]]


def distinct_roots(coefficients: Sequence[Scalar]) -> list[Scalar]:
    """Return each root of Σ coefficients[n]·tⁿ once."""
    roots = []
    for factor in _monic_factors(_in_unknown(coefficients)):
        found = _solved(factor) or _through_norm(factor)
        if not found:
            raise NoClosedForm(
                f"The eigenvalues solve an irreducible equation of degree {len(factor) - 1}, and "
                "square roots do not reach them. For a metric, pass numeric=True; otherwise give "
                "the symbols float values."
            )
        roots += found
    return _distinct(roots)


def positivity_conditions(coefficients: Sequence[Scalar]) -> list[Scalar]:
    """Return scalars that are all positive just if the non-zero roots are, given real roots."""
    return [
        c * (-1) ** (len(factor) - 1 - n)
        for factor in _monic_factors(_in_unknown(coefficients))
        if factor[0]
        for n, c in enumerate(factor[:-1])
    ]
