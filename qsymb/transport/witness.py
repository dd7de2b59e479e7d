"""The search for values of the symbols at which symbolic input is physical."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy
import sympy as sp
from sympy.core.function import AppliedUndef

from qsymb.scalars import Scalar
from qsymb.scalars.field import Atom, sparse_terms
from qsymb.transport.numeric.space import ROUNDING

_SCALES = (0.1, 0.4, 1.0, 3.0, 0.01, 30.0)
_DRAWS = 8
_CLIMBING_STEPS = 600


@dataclass(frozen=True)
class Margin:
    """A number that should be positive: `of` the array of the values of some `scalars`."""

    scalars: Sequence[Scalar]
    of: Callable[[np.ndarray], float]


def _value(x: Scalar, atoms: dict[Atom, complex]) -> complex:
    def polynomial(poly: Any) -> complex:
        terms: Any = (
            float(c) * np.prod([atoms[x.field.atoms[i]] ** n for i, n in monomial])
            for monomial, c in sparse_terms(poly)
        )
        return sum(terms)

    return polynomial(x.num) / polynomial(x.den)


def _admissible(unknown: sp.Expr, number: float) -> sp.Expr:
    if unknown.is_nonnegative or unknown.is_nonpositive:
        number = abs(number) if unknown.is_nonnegative else -abs(number)
    if unknown.is_integer:
        return sp.Integer(int(np.copysign(np.ceil(abs(number)), number)))
    return sp.Float(number)


def find_witness(
    margins: Sequence[Margin], others: Sequence[Scalar] = ()
) -> tuple[dict[Any, Any], float]:
    """Return values for all symbols and undefined functions, and the least margin there.

    Random points are tried until one has a positive margin; failing that, the best is improved.
    """
    scalars = [*others, *(x for margin in margins for x in margin.scalars)]
    atoms = {atom: Scalar.of(atom).expr for x in scalars for atom in x.atoms}
    found = {
        u
        for expr in atoms.values()
        for u in expr.free_symbols | expr.atoms(AppliedUndef, sp.Derivative)
    }
    unknowns = sorted(found, key=sp.default_sort_key)

    def values_at(numbers: np.ndarray) -> dict[Any, Any]:
        return {u: _admissible(u, number) for u, number in zip(unknowns, numbers, strict=True)}

    def least(numbers: np.ndarray) -> float:
        point = values_at(numbers)
        try:
            with np.errstate(all="raise", under="ignore"):
                values = {atom: complex(expr.xreplace(point)) for atom, expr in atoms.items()}
                arrays = [np.array([_value(x, values) for x in m.scalars]) for m in margins]
        except ArithmeticError, TypeError:
            return -np.inf
        if not all(np.isfinite(array).all() for array in arrays):
            return -np.inf
        return min((m.of(array) for m, array in zip(margins, arrays, strict=True)), default=1.0)

    random = np.random.default_rng(0)
    best, best_margin = np.zeros(len(unknowns)), -np.inf
    for draw in range(_DRAWS * len(_SCALES) if unknowns else 1):
        signs = 1 if draw < 2 * len(_SCALES) else random.choice([-1, 1], len(unknowns))
        numbers = signs * _SCALES[draw % len(_SCALES)] * random.uniform(0.3, 1, len(unknowns))
        if (margin := least(numbers)) > best_margin:
            best, best_margin = numbers, margin
        if best_margin > ROUNDING:
            break
    if unknowns and -np.inf < best_margin < -ROUNDING:
        options = {"maxfev": _CLIMBING_STEPS, "xatol": 1e-12, "fatol": 1e-13}
        climb = scipy.optimize.minimize(
            lambda x: -np.clip(least(x), -1e300, 1e-3), best, method="Nelder-Mead", options=options
        )
        best, best_margin = climb.x, -climb.fun
    return values_at(best), best_margin
