"""Symplectic eigenvalues, in units of ħ/2."""

from typing import Any

import numpy as np
import scipy
import sympy as sp

from qsymb.core import NoClosedForm, TooLarge
from qsymb.gaussian import checks
from qsymb.gaussian.circuit import Moments
from qsymb.gaussian.moments import NUMPY, doubled_spectrum, symplectic_form

MAX_CONDITION = 1e11


def check_resolved(cov: np.ndarray) -> None:
    """Refuse a covariance whose narrowest direction is lost in the rounding of its entries."""
    scale = np.sqrt(cov.diagonal())
    least = np.linalg.eigvalsh(cov / np.outer(scale, scale))[0]
    if least * MAX_CONDITION < 1:
        raise TooLarge(
            "this state is too strongly squeezed for floats: its covariance has a condition "
            f"number above {MAX_CONDITION:.0e}. Give exact input, such as integers or Rationals."
        )


def independent_blocks(*matrices: np.ndarray, width: int = 2) -> list[np.ndarray]:
    """Return the index sets, in groups of `width`, that no matrix couples to each other."""
    groups = len(matrices[0]) // width
    coupled = sum(m.astype(bool).reshape(groups, width, groups, width) for m in matrices)
    count, labels = scipy.sparse.csgraph.connected_components(np.any(coupled, axis=(1, 3)))
    return [np.flatnonzero(labels.repeat(width) == label) for label in range(count)]


def float_spectrum(moments: Moments) -> np.ndarray:
    """Return the eigenvalues, with those that differ from 1 only by rounding set to 1."""
    check_resolved(moments.cov)
    values = doubled_spectrum(NUMPY, moments.cov)[::2] * 2 / moments.hbar
    return np.where(values < 1 + checks.rounding(moments.cov), 1.0, values)


def exact_spectrum(moments: Moments, transposed: tuple[int, ...] = ()) -> list[sp.Expr]:
    """Return the eigenvalues, after transposing the given modes, as real closed forms."""
    from qsymb import scalars
    from qsymb.gaussian import exact

    form = symplectic_form(len(moments.mean) // 2).astype(object)
    for mode in transposed:
        form[2 * mode : 2 * mode + 2] *= -1
    values = []
    for block in independent_blocks(moments.cov):
        index = np.ix_(block, block)
        root = form[index] @ (moments.cov[index] * (2 / moments.hbar))
        squares = paired_eigenvalues(-(root @ root))
        values += [exact.to_sympy(scalars.sqrt(square)) for square in squares]
    return values


def paired_eigenvalues(matrix: np.ndarray) -> list[Any]:
    """Return one of each pair of equal eigenvalues of an array of scalars."""
    powers, sums, coefficients = matrix, [], [1]
    for order in range(1, len(matrix) // 2 + 1):
        sums.append(powers.trace() / 2)
        pairs = zip(reversed(coefficients), sums, strict=True)
        coefficients.append(-sum(c * s for c, s in pairs) / order)
        if order < len(matrix) // 2:
            powers = powers @ matrix
    return real_roots(coefficients)


def real_roots(coefficients: list[Any]) -> list[Any]:
    """Return the roots of a monic polynomial with scalar coefficients, which are known to be real."""
    from qsymb import scalars

    roots = []
    # Pure modes give the root 1, which needs no factoring.
    while len(coefficients) > 2 and not sum(coefficients):
        coefficients = np.cumsum(np.array(coefficients[:-1], dtype=object)).tolist()
        roots.append(scalars.to_scalar(sp.S.One))
    if len(coefficients) == 2:
        return [*roots, -coefficients[1]]
    if len(coefficients) == 3:
        middle = -coefficients[1] / 2
        gap = scalars.sqrt(middle * middle - coefficients[2])
        return [*roots, middle - gap, middle + gap]
    x = sp.Dummy("x")
    unknown, polynomial = scalars.to_scalar(x), 0
    for coefficient in coefficients:
        polynomial = polynomial * unknown + coefficient
    for factor, multiplicity in sp.factor_list(sp.numer(sp.together(polynomial.expr)))[1]:
        if not factor.has(x):
            continue
        terms = scalars.to_scalars(sp.Poly(factor, x).all_coeffs())
        if len(terms) > 3:
            raise NoClosedForm(
                f"these eigenvalues are the roots of an irreducible polynomial of degree "
                f"{len(terms) - 1}. Substitute floats for a numeric answer."
            )
        roots += real_roots([term / terms[0] for term in terms]) * multiplicity
    return roots
