"""The connection and curvature of a metric, computed in the field of exact scalars."""

from collections.abc import Iterable
from functools import cached_property
from itertools import combinations, combinations_with_replacement, product
from typing import Any

import numpy as np
import sympy as sp

from qsymb.core import InvalidInput
from qsymb.scalars import ZERO, Scalar, SingularMatrix, bilinear, inverse, sqrt, to_scalar, total


def dot(left: Iterable[Any], right: Iterable[Any]) -> Scalar:
    """Return Σ ab, cancelling only once."""
    pairs = [(a, b) for a, b in zip(left, right, strict=True) if a and b]
    if len(pairs) < 2:
        return pairs[0][0] * pairs[0][1] if pairs else ZERO
    first, second = (dict(enumerate(side)) for side in zip(*pairs, strict=True))
    return bilinear(first, second, lambda i, j: (0, 0) if i == j else None).get(0, ZERO)


def to_sympy(value: Any) -> Any:
    """Return a scalar, or an array of them, in SymPy."""
    if isinstance(value, np.ndarray):
        return sp.ImmutableDenseNDimArray([to_sympy(entry) for entry in value.flat], value.shape)
    return value.expr


def invariant_to_sympy(value: Scalar) -> sp.Expr:
    """Write a scalar through a radius such as √(x² + y² + z²), if that takes a symbol out of it.

    The curvature of a symmetric metric depends on the radius alone, but its normal form has every
    power of the radius multiplied out.
    """
    radius = sp.Dummy("r", positive=True)
    squares = [inner for atom in value.atoms for inner in atom.arguments if value.size < 2000]
    for square in {s.key: s for s in squares if s.size < 20 and len(s.free_symbols) > 1}.values():
        for x in sorted(square.free_symbols, key=sp.default_sort_key):
            weight = square.diff(x) / to_scalar(2 * x)
            if weight.free_symbols or not weight:
                continue
            rest = square - weight * to_scalar(x**2)
            folded = value.subs({x: sqrt((to_scalar(radius**2) - rest) / weight)})
            if 2 * folded.size < value.size and folded.subs({radius: sqrt(square)}) == value:
                return folded.expr.xreplace({radius: sp.sqrt(square.expr)})
            break
    return value.expr


class Tensors:
    """Object arrays of scalars, each computed on first use and once for each symmetric set."""

    def __init__(self, rows: list[list[Any]], coordinates: tuple[sp.Symbol, ...]) -> None:
        self.coordinates = coordinates
        self.axes = range(len(coordinates))
        self.pairs = list(combinations_with_replacement(self.axes, 2))
        self.metric = self._array(rows)

    def _zeros(self, rank: int) -> np.ndarray:
        return np.full((len(self.axes),) * rank, ZERO, dtype=object)

    def _array(self, rows: list[list[Any]]) -> np.ndarray:
        array = self._zeros(2)
        for i, j in product(self.axes, repeat=2):
            array[i, j] = rows[i][j]
        return array

    @cached_property
    def inverse(self) -> np.ndarray:
        try:
            return self._array(inverse(self.metric.tolist()))
        except SingularMatrix as error:
            direction = tuple(to_sympy(entry) for entry in error.kernel)
            raise InvalidInput(
                f"The metric is singular: the direction {self.coordinates} = {direction} is "
                "redundant, since moving along it changes nothing. Fix one of its parameters "
                "with metric.subs."
            ) from None

    @cached_property
    def lowered(self) -> np.ndarray:
        """Γ_kij = (∂_i G_kj + ∂_j G_ki − ∂_k G_ij)/2."""
        slopes, result = self._zeros(3), self._zeros(3)
        for (k, x), (i, j) in product(enumerate(self.coordinates), self.pairs):
            slopes[k, i, j] = slopes[k, j, i] = self.metric[i, j].diff(x)
        for k, (i, j) in product(self.axes, self.pairs):
            if k in (i, j):
                twice = slopes[i + j - k, k, k]
            else:
                twice = total([slopes[i, k, j], slopes[j, k, i], -slopes[k, i, j]])
            result[k, i, j] = result[k, j, i] = twice / 2
        return result

    @cached_property
    def christoffel(self) -> np.ndarray:
        result = self._zeros(3)
        for k, (i, j) in product(self.axes, self.pairs):
            result[k, i, j] = result[k, j, i] = dot(self.inverse[k], self.lowered[:, i, j])
        return result

    @cached_property
    def sectional(self) -> np.ndarray:
        """R_abcd = ∂_c Γ_adb − ∂_d Γ_acb + Γ_ead Γ^e_bc − Γ_eac Γ^e_bd, with all indices down."""
        upper, lower, x = self.christoffel, self.lowered, self.coordinates
        result = self._zeros(4)
        for (a, b), (c, d) in combinations_with_replacement(combinations(self.axes, 2), 2):
            products = dot([*lower[:, a, d], *-lower[:, a, c]], [*upper[:, b, c], *upper[:, b, d]])
            value = total([lower[a, d, b].diff(x[c]), -lower[a, c, b].diff(x[d]), products])
            result[a, b, c, d] = result[b, a, d, c] = value
            result[c, d, a, b] = result[d, c, b, a] = value
            result[b, a, c, d] = result[a, b, d, c] = opposite = -value
            result[c, d, b, a] = result[d, c, a, b] = opposite
        return result

    @cached_property
    def riemann(self) -> np.ndarray:
        result = self._zeros(4)
        for a, b, (c, d) in product(self.axes, self.axes, combinations(self.axes, 2)):
            result[a, b, c, d] = dot(self.inverse[a], self.sectional[:, b, c, d])
            result[a, b, d, c] = -result[a, b, c, d]
        return result

    @cached_property
    def ricci(self) -> np.ndarray:
        result = self._zeros(2)
        for b, d in self.pairs:
            result[b, d] = result[d, b] = dot(self.inverse.flat, self.sectional[:, b, :, d].flat)
        return result

    @cached_property
    def scalar_curvature(self) -> Any:
        up, terms = self.inverse, []
        for (a, b), (c, d) in combinations_with_replacement(combinations(self.axes, 2), 2):
            if value := self.sectional[a, b, c, d]:
                minor = up[a, c] * up[b, d] - up[a, d] * up[b, c]
                terms.append((2 if (a, b) == (c, d) else 4) * minor * value)
        return total(terms)

    def quadratic_form(self, matrix: np.ndarray, vector: Any, factor: Any = 1) -> sp.Expr:
        """Return factor · Σ matrix_ij v_i v_j for a symmetric matrix and SymPy values v."""
        return sp.Add(
            *(
                factor * (1 if i == j else 2) * to_sympy(matrix[i, j]) * vector[i] * vector[j]
                for i, j in self.pairs
            )
        )

    def inverse_slope(self, symbol: sp.Symbol) -> np.ndarray:
        """Return ∂G⁻¹/∂symbol."""
        result = self._zeros(2)
        for i, j in self.pairs:
            result[i, j] = result[j, i] = self.inverse[i, j].diff(symbol)
        return result
