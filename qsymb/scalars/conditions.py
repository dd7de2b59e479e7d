"""Inequalities on scalars, as short SymPy conditions."""

from __future__ import annotations

from collections.abc import Iterable

import sympy as sp
from sympy.logic.boolalg import Boolean

from qsymb.scalars.exponentials import Logarithm
from qsymb.scalars.field import sparse_terms
from qsymb.scalars.radicals import Root, factors, sign
from qsymb.scalars.reading import as_real
from qsymb.scalars.scalar import ONE, Scalar, atoms_within


def _never_zero(x: Scalar) -> bool:
    """Say whether a polynomial whose terms have one sign has a term that cannot vanish."""
    atoms = x.field.atoms
    return any(
        all(as_real(lambda e: sp.S(bool(e.is_nonzero)), atoms[i].expr) for i, _ in monomial)
        for monomial, _ in sparse_terms(x.num)
    )


def _deciding_part(x: Scalar) -> Scalar:
    """Return a polynomial with the sign of x, without the factors whose sign is plain."""
    number, powers = factors(x)
    result = ONE if number > 0 else -ONE
    for factor, power in powers:
        known = sign(factor)
        if known and (power < 0 or _never_zero(factor)):
            result *= known ** abs(power)
        elif power > 0 or power % 2:
            result *= factor ** (2 - power % 2)
    return result


def _inequality(x: Scalar) -> Boolean:
    expr = x.expr if x.num.total_degree() > 2 and len(factors(x)[1]) > 1 else sp.expand_mul(x.expr)
    constant, rest = expr.as_coeff_Add()
    if constant > 0 and rest.could_extract_minus_sign():
        return -rest < constant
    return rest > -constant


def all_positive(values: Iterable[Scalar], real: Iterable[Scalar] = ()) -> Boolean:
    """Return the condition that `values` are positive, and the roots and logs in `real` real.

    >>> from qsymb.scalars import to_scalars
    >>> x, y = sp.symbols("x y")
    >>> all_positive(to_scalars([(1 - x**2 - y**2) / 4, 1 + x**2]))
    x**2 + y**2 < 1
    """
    inner = [a.arguments[0] for a in atoms_within(real) if isinstance(a, (Root, Logarithm))]
    values = [*values, *(x for x in inner if x.is_real and sign(x) < 1)]
    return sp.And(*(_inequality(_deciding_part(x)) for x in values if x.is_real))
