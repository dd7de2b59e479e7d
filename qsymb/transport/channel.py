"""Quantum channels, whose outputs make models."""

from collections.abc import Sequence
from typing import Any

import sympy as sp

from qsymb.algebra import Element, MatrixAlgebra
from qsymb.core import InvalidInput, as_array, as_count, as_expr, has_floats, is_exact
from qsymb.scalars import ONE, Scalar, sqrt, to_scalar
from qsymb.transport import states


def _strength(value: Any, name: str, most: sp.Expr) -> Scalar:
    expr = as_expr(value, name)
    if expr.is_real is False or expr.is_negative or (expr - most).is_positive:
        raise InvalidInput(f"{name} must lie between 0 and {most}, but it is {value}.")
    return to_scalar(expr)


class Channel:
    """The map ρ ↦ Σ K ρ K* of Kraus operators with Σ K* K = 1. Call it on a state.

    >>> p = sp.Symbol("p")
    >>> Channel.depolarizing(p)([[1, 0], [0, 0]]).diagonal()
    Matrix([[1 - p/2, p/2]])
    """

    def __init__(self, kraus: Sequence[Any]) -> None:
        kraus = states.as_list(kraus, "kraus")
        algebra = states.algebra_of(kraus, "kraus")
        operators = [algebra.element(k, "kraus") for k in kraus]
        completeness = algebra.sum(k.dagger() * k for k in operators)
        if not states.is_negligible(completeness - 1):
            raise InvalidInput(
                f"kraus does not keep the trace: Σ K* K is {completeness}, not the identity."
            )
        self._define([(ONE, k) for k in operators], kraus)

    def _define(self, terms: list[tuple[Scalar, Element]], source: Any) -> Channel:
        """Keep weights apart from operators, so that no root of a probability is ever taken."""
        self._terms, self.algebra = terms, terms[0][1].algebra
        self.inexact = has_floats(source)
        self.free_symbols = frozenset().union(*(part.free_symbols for t in terms for part in t))
        return self

    @classmethod
    def depolarizing(cls, p: Any, d: int = 2) -> Channel:
        """Return ρ ↦ (1 − p) ρ + p/d."""
        algebra = MatrixAlgebra(as_count(d, "d", 2))
        weight = _strength(p, "p", sp.Rational(d * d, d * d - 1))
        terms = [(1 - weight, algebra.one), *((weight / d, unit) for unit in algebra.basis)]
        return object.__new__(cls)._define(terms, p)

    @classmethod
    def amplitude_damping(cls, gamma: Any) -> Channel:
        """Return the decay of a qubit to its first basis state with probability `gamma`."""
        weight = _strength(gamma, "gamma", sp.S.One)
        ground, decay, _, excited = MatrixAlgebra(2).basis
        stay = ground + excited.scaled(
            sqrt(1 - weight, positive=[1 - weight] if weight != ONE else [])
        )
        return object.__new__(cls)._define([(ONE, stay), (weight, decay)], gamma)

    @classmethod
    def dephasing(cls, p: Any) -> Channel:
        """Return the qubit channel that scales coherences by 1 − p."""
        weight = _strength(p, "p", sp.Integer(2))
        ground, _, _, excited = MatrixAlgebra(2).basis
        terms = [(1 - weight / 2, ground + excited), (weight / 2, ground - excited)]
        return object.__new__(cls)._define(terms, p)

    def __call__(self, rho: Any) -> Any:
        """Return the image of a state, or of an array of them."""
        if not is_exact(self, rho) and not isinstance(rho, Element) and not self.algebra.graded:
            array, side = as_array(rho, "rho", complex), self.algebra.dimension
            if array.ndim > 2 and array.shape[-2:] == (side, side):
                terms = ((complex(w), k.to_array()) for w, k in self._terms)
                return sum(w * (k @ array @ k.conj().T) for w, k in terms)
        if isinstance(rho, Element) and rho.algebra.graded != self.algebra.graded:
            return rho.algebra.element(self(rho.to_matrix()), "the image of rho")
        state = states.as_operator(rho, "rho", self.algebra)
        image = self.algebra.combination((w, k * state * k.dagger()) for w, k in self._terms)
        return states.in_form_of(rho, image.like(image.coefficients, self, rho))

    def __repr__(self) -> str:
        return f"<Channel on {self.algebra}>"
