"""The Laplacian Δ_ρ as users call it."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import sympy as sp

from qsymb import scalars
from qsymb.algebra import Element
from qsymb.core import InvalidInput, is_exact
from qsymb.transport import states
from qsymb.transport.exact.laplacian import ExactLaplacian
from qsymb.transport.numeric import NumericLaplacian
from qsymb.transport.numeric.space import ROUNDING

if TYPE_CHECKING:
    from qsymb.transport.calculus import Calculus

_DEPENDENT = "basis is linearly dependent."
_NOT_INVARIANT = (
    "Δ_ρ maps basis out of its span, so it has no matrix there. Add the missing vectors."
)


class Laplacian:
    """Δ_ρ = div L_ρ ∇, which is negative semidefinite. Call it on an operator.

    >>> from qsymb import Clifford, Fermionic
    >>> theta, (Q,) = sp.Symbol("theta"), Clifford(1).generators
    >>> Fermionic(1).laplacian(1 + theta * Q)(Q)
    -(theta/atanh(theta))*Q1
    """

    def __init__(self, calculus: Calculus, rho: Any, mean: str) -> None:
        self.calculus, self.mean = calculus, mean
        self._rho = rho if isinstance(rho, Element) else copy.deepcopy(rho)
        _ = self.exact if is_exact(calculus, rho) else self.numeric

    @cached_property
    def exact(self) -> ExactLaplacian:
        rho = states.self_adjoint(self.calculus.to_element(self._rho, "rho"), "rho")
        states.best_margin(rho, "rho")
        return ExactLaplacian(self.calculus.exact, rho, self.mean)

    @cached_property
    def numeric(self) -> NumericLaplacian:
        return self.calculus.numeric.laplacian(self.calculus.to_array(self._rho, "rho"), self.mean)

    def _works_exactly(self, value: Any) -> bool:
        return is_exact(self.calculus, self._rho, value)

    def __call__(self, a: Any) -> Any:
        calculus = self.calculus
        if self._works_exactly(a):
            return calculus.from_element(-self.exact.negated(calculus.to_element(a, "a")), a)
        return calculus.from_array(self.numeric.apply(calculus.to_array(a, "a")), a)

    def multiply(self, field: Any) -> Any:
        """Return L_ρ on each component of a field."""
        calculus, like = self.calculus, states.form_of_field(field)
        if self._works_exactly(field):
            return calculus.from_field(self.exact.multiply(calculus.to_field(field)), like)
        return calculus.from_array(self.numeric.multiply(calculus.to_array(field, "field")), like)

    def solve(self, x: Any) -> Any:
        """Return the traceless Φ with −Δ_ρ Φ = x."""
        calculus = self.calculus
        if self._works_exactly(x):
            return calculus.from_element(self.exact.solve(calculus.to_element(x, "x")), x)
        return calculus.from_array(self.numeric.solve(calculus.to_array(x, "x")), x)

    def matrix(self, basis: Sequence[Any]) -> Any:
        """Return the matrix of Δ_ρ on the span of `basis`, with the images as columns."""
        basis = states.as_list(basis, "basis")
        return self._exact_matrix(basis) if self._works_exactly(basis) else self._array(basis)

    def _exact_matrix(self, basis: list[Any]) -> sp.Matrix:
        vectors = [self.calculus.to_element(vector, "basis") for vector in basis]
        images = [-self.exact.negated(vector) for vector in vectors]
        gram, overlaps = ([[v.inner(w) for w in ws] for v in vectors] for ws in (vectors, images))
        try:
            rows = scalars.solve(gram, overlaps)
        except scalars.SingularMatrix:
            raise InvalidInput(_DEPENDENT) from None
        for column, image in zip(zip(*rows, strict=True), images, strict=True):
            if image != image.algebra.combination(zip(column, vectors, strict=True)):
                raise InvalidInput(_NOT_INVARIANT)
        return sp.Matrix([[x.expr for x in row] for row in rows])

    def _array(self, basis: list[Any]) -> np.ndarray:
        arrays = np.array([self.calculus.to_array(vector, "basis") for vector in basis])
        vectors, images = (
            a.reshape(len(basis), -1).T for a in (arrays, self.numeric.apply(arrays))
        )
        matrix, _, rank, _ = np.linalg.lstsq(vectors, images)
        if rank < len(basis):
            raise InvalidInput(_DEPENDENT)
        if np.abs(vectors @ matrix - images).max() > ROUNDING * np.abs(images).max():
            raise InvalidInput(_NOT_INVARIANT)
        return np.real_if_close(matrix)

    def __repr__(self) -> str:
        return f"<Laplacian with the {self.mean} mean, of {self.calculus}>"
