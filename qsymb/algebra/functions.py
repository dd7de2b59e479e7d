"""Functions of elements: in closed form through the spectrum, or on arrays if numeric."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
import scipy
import sympy as sp

from qsymb import scalars
from qsymb.algebra.spectral import Eigenspace, annihilator, rank
from qsymb.core import InvalidInput
from qsymb.scalars import ONE, Scalar, to_scalar

if TYPE_CHECKING:
    from qsymb.algebra.element import Element

# Float eigenvalues this close, relative to the largest, are equal; this small, they are zero.
ROUNDING = 1e-14


def _apply(
    a: Element, function: Callable[[Scalar], Scalar], taylor: Callable[[Scalar, int], Scalar]
) -> Element:
    """Return f(a), where taylor(λ, k) is f⁽ᵏ⁾(λ)/k!, which only Jordan blocks need."""
    images = [Eigenspace(function(space.value), space.projector) for space in a.eigenspaces]
    terms = [(image.value, image.projector) for image in images]
    for space in a.eigenspaces:
        order, power = 1, space.nilpotent
        while power:
            terms.append((taylor(space.value, order), power))
            order, power = order + 1, power * space.nilpotent
    result = a.like(a.algebra.combination(terms).coefficients)
    if len(terms) == len(images):
        result.eigenspaces = images
    return result


def _is_hermitian(array: np.ndarray) -> bool:
    return np.abs(array - array.conj().T).max() <= ROUNDING * np.abs(array).max()


def _apply_to_array(a: Element, on_numbers: Callable, on_matrix: Callable, name: str) -> Element:
    array = a.to_array()
    with np.errstate(all="ignore"):
        if _is_hermitian(array):
            values, vectors = np.linalg.eigh(array)
            values[(values < 0) & (values > -ROUNDING * np.abs(values).max())] = 0
            result = (vectors * on_numbers(values.astype(complex))) @ vectors.conj().T
        else:
            result = on_matrix(array)
    if not np.isfinite(result).all():
        raise InvalidInput(f"The {name} of this element is not finite; see its spectrum().")
    return a.algebra.from_array(result)


def _require_invertible(a: Element, name: str) -> None:
    if a.is_numeric:
        singular = np.linalg.matrix_rank(a.to_array()) < a.algebra.array_dimension
    else:
        singular = not all(space.value for space in a.eigenspaces)
    if singular:
        raise InvalidInput(f"This element has the eigenvalue 0, so it has no {name}.")


def spectrum(a: Element) -> dict[sp.Expr, int]:
    counts: Counter[sp.Expr] = Counter()
    if not a.is_numeric:
        for space in a.eigenspaces:
            counts[space.value.expr] += rank(space.projector, a.algebra.dimension)
        return dict(counts)
    array = a.to_array()
    values = np.linalg.eigvalsh(array) if _is_hermitian(array) else np.linalg.eigvals(array)
    tolerance = ROUNDING * np.abs(values).max()
    while len(values):
        equal = np.abs(values - values[0]) <= tolerance
        counts[sp.N(values[equal].mean())] += int(equal.sum()) * a.algebra.dimension // len(array)
        values = values[~equal]
    return dict(counts)


def inverse(a: Element) -> Element:
    """Return a⁻¹ from the annihilating polynomial, which needs no eigenvalue."""
    if value := a.scalar_value:
        return a.like(a.algebra.one.scaled(1 / value).coefficients)
    if a.is_numeric:
        _require_invertible(a, "inverse")
        return a.algebra.from_array(np.linalg.inv(a.to_array()))
    terms = []
    for block in a.algebra.blocks(a.coefficients):
        (constant, *others), powers = annihilator(a, block)
        if not constant:
            raise InvalidInput("This element has the eigenvalue 0, so it has no inverse.")
        terms.append((-1 / constant, a.algebra.combination(zip(others, powers, strict=False))))
    return a.like(a.algebra.combination(terms).coefficients)


def exp(a: Element) -> Element:
    if a.is_numeric:
        return _apply_to_array(a, np.exp, scipy.linalg.expm, "exponential")
    return _apply(a, scalars.exp, lambda x, k: scalars.exp(x) / int(sp.factorial(k)))


def log(a: Element) -> Element:
    _require_invertible(a, "logarithm")
    if a.is_numeric:
        return _apply_to_array(a, np.log, scipy.linalg.logm, "logarithm")
    result = _apply(a, scalars.log, lambda x, k: -((-1 / x) ** k) / k)
    if len(a.eigenspaces) == 2 and a.free_symbols and not a - a.dagger():
        first, second = a.eigenspaces
        middle = first.value + second.value
        if not middle.free_symbols and scalars.sign(middle) > 0:
            # log λ± = log(λ₊λ₋)/2 ± atanh(contrast) is shorter, and holds where both are positive.
            mean = scalars.log(first.value * second.value) / 2
            gap = scalars.atanh((first.value - second.value) / middle)
            spaces = result.eigenspaces
            result = (first.projector - second.projector).scaled(gap) + mean
            result.eigenspaces, result.inexact = spaces, a.inexact
    return result


def power(a: Element, exponent: Scalar) -> Element:
    """Return the principal power, for an exponent that is not an integer."""
    if a.is_numeric and not exponent.free_symbols:
        p = complex(exponent)
        if p.real <= 0:
            _require_invertible(a, "such power")
        if p.imag:
            return exp(log(a).scaled(exponent))
        on_matrix = scipy.linalg.fractional_matrix_power
        return _apply_to_array(a, lambda x: x**p.real, lambda m: on_matrix(m, p.real), "power")

    def raised(x: Scalar) -> Scalar:
        if not x and scalars.sign(exponent) < 1:
            raise InvalidInput(f"This element has the eigenvalue 0, so no power {exponent.expr}.")
        return x and (scalars.sqrt(x) if 2 * exponent == ONE else to_scalar(x.expr**exponent.expr))

    def taylor(x: Scalar, k: int) -> Scalar:
        if not x:
            raise InvalidInput("This element has a Jordan block at 0, so no such power.")
        return to_scalar(sp.ff(exponent.expr, k) / sp.factorial(k)) * raised(x) / x**k

    return _apply(a, raised, taylor)
