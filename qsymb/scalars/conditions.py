"""Inequalities on scalars, as short SymPy conditions."""

from collections.abc import Iterable

import sympy as sp
from sympy.logic.boolalg import Boolean

from qsymb.scalars.exponentials import Logarithm
from qsymb.scalars.field import sparse_terms
from qsymb.scalars.radicals import Root, factors, sign
from qsymb.scalars.reading import as_real
from qsymb.scalars.scalar import ONE, Scalar, atoms_within


def _never_zero(x: Scalar) -> bool:
    """Say whether a polynomial has a term that cannot vanish."""
    atoms = x.field.atoms
    return any(
        all(as_real(lambda e: sp.S(bool(e.is_nonzero)), atoms[i].expr) for i, _ in monomial)
        for monomial, _ in sparse_terms(x.num)
    )


def _deciding_part(x: Scalar, positive: list[Scalar]) -> Scalar:
    """Return a polynomial with the sign of x, less the factors whose sign is plain or known."""
    number, powers = factors(x)
    result = ONE if number > 0 else -ONE
    for factor, power in powers:
        known = sign(factor) if power < 0 or _never_zero(factor) else 0
        known = known or (factor in positive) - (-factor in positive)
        if known:
            result *= known ** abs(power)
        elif power > 0 or power % 2:
            result *= factor ** (2 - power % 2)
    return result


def _inequality(x: Scalar) -> Boolean:
    if not x.free_symbols:
        return x.expr > 0
    constant, rest = x.expr.as_coeff_Add()
    scale, rest = rest.as_coeff_Mul()
    if rest.is_Add and constant > 0 and rest.could_extract_minus_sign():
        scale, rest = -scale, -rest
    return rest > -constant / scale if scale > 0 else rest < -constant / scale


def all_positive(values: Iterable[Scalar], real: Iterable[Scalar] = ()) -> Boolean:
    """Return the condition that `values` are positive, and the roots and logs in `real` real.

    >>> from qsymb.scalars import to_scalars
    >>> x, y = sp.symbols("x y")
    >>> all_positive(to_scalars([(1 - x**2 - y**2) / 4, 1 + x**2]))
    x**2 + y**2 < 1
    """
    inner = [a.arguments[0] for a in atoms_within(real) if isinstance(a, (Root, Logarithm))]
    values = [*values, *(x for x in inner if x.is_real and sign(x) < 1)]
    positive: list[Scalar] = []
    for x in sorted((x for x in values if x.is_real), key=lambda x: x.weight):
        positive.append(_deciding_part(x, positive))
    return sp.And(*map(_inequality, positive))
