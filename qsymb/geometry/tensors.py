"""The connection and curvature of a metric, computed in the field of exact scalars."""

from collections.abc import Iterable
from functools import cached_property
from itertools import combinations, combinations_with_replacement, product
from typing import Any

import numpy as np
import sympy as sp

import qsymb
from qsymb.core import InvalidInput


def dot(left: Iterable[Any], right: Iterable[Any]) -> Any:
    """Return Σ ab, skipping zeros, of which most tensors are full."""
    return sum(a * b for a, b in zip(left, right, strict=True) if a and b)


def _diff(value: Any, symbol: sp.Symbol) -> Any:
    return value.diff(symbol) if value else 0


def to_sympy(value: Any) -> Any:
    """Return a scalar, or the 0 that stands for one, as a SymPy expression; or an array of them."""
    if isinstance(value, np.ndarray):
        return sp.ImmutableDenseNDimArray([to_sympy(entry) for entry in value.flat], value.shape)
    return value.expr if value else sp.S.Zero


class Tensors:
    """Object arrays of scalars, each computed on first use and once for each symmetric set."""

    def __init__(self, rows: list[list[Any]], coordinates: tuple[sp.Symbol, ...]) -> None:
        self.coordinates = coordinates
        self.axes = range(len(coordinates))
        self.pairs = list(combinations_with_replacement(self.axes, 2))
        self.metric = self._array(rows)

    def _zeros(self, rank: int) -> np.ndarray:
        return np.zeros((len(self.axes),) * rank, dtype=object)

    def _array(self, rows: list[list[Any]]) -> np.ndarray:
        array = self._zeros(2)
        for i, j in product(self.axes, repeat=2):
            array[i, j] = rows[i][j]
        return array

    @cached_property
    def inverse(self) -> np.ndarray:
        try:
            return self._array(qsymb.scalars.inverse(self.metric.tolist()))
        except qsymb.scalars.SingularMatrix as error:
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
            slopes[k, i, j] = slopes[k, j, i] = _diff(self.metric[i, j], x)
        for k, (i, j) in product(self.axes, self.pairs):
            twice = slopes[i, k, j] + slopes[j, k, i] - slopes[k, i, j]
            result[k, i, j] = result[k, j, i] = twice / 2 if twice else 0
        return result

    @cached_property
    def christoffel(self) -> np.ndarray:
        inverse, result = self.inverse, self._zeros(3)
        for k, (i, j) in product(self.axes, self.pairs):
            result[k, i, j] = result[k, j, i] = dot(inverse[k], self.lowered[:, i, j])
        return result

    @cached_property
    def sectional(self) -> np.ndarray:
        """R_abcd = ∂_c Γ_adb − ∂_d Γ_acb + Γ_ead Γ^e_bc − Γ_eac Γ^e_bd, with all indices down."""
        upper, lower, x = self.christoffel, self.lowered, self.coordinates
        result = self._zeros(4)
        for (a, b), (c, d) in combinations_with_replacement(combinations(self.axes, 2), 2):
            value = _diff(lower[a, d, b], x[c]) - _diff(lower[a, c, b], x[d])
            value += dot(lower[:, a, d], upper[:, b, c]) - dot(lower[:, a, c], upper[:, b, d])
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
        inverse, total = self.inverse, 0
        for (a, b), (c, d) in combinations_with_replacement(combinations(self.axes, 2), 2):
            if value := self.sectional[a, b, c, d]:
                minor = inverse[a, c] * inverse[b, d] - inverse[a, d] * inverse[b, c]
                total += (2 if (a, b) == (c, d) else 4) * minor * value
        return total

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
            result[i, j] = result[j, i] = _diff(self.inverse[i, j], symbol)
        return result
