"""The Laplacian of a state in closed form, and the flow that it generates."""

import itertools
from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any

import sympy as sp

from qsymb import scalars
from qsymb.algebra import Element
from qsymb.core import InvalidInput
from qsymb.scalars import ONE, Scalar, to_scalars
from qsymb.transport.exact.multiplier import Multiplier, Weights, mean_value, spectral_pairs
from qsymb.transport.exact.structure import Automorphism, Jump, Structure
from qsymb.transport.exact.systems import System
from qsymb.transport.means import arithmetic, wasserstein_mean


class ExactLaplacian:
    """Δ_ρ on elements. `weights` may replace the closed form of the mean."""

    def __init__(
        self, structure: Structure, rho: Element, mean: str, weights: Weights | None = None
    ) -> None:
        self.structure, self.rho, self.algebra = structure, rho, structure.algebra
        self._mean = wasserstein_mean(mean)
        self._weights = weights or partial(mean_value, self._mean)
        self._literal = mean == "anticommutator"
        self._left = Automorphism() if self._literal else structure.left
        self._right = Automorphism() if self._literal else structure.right

    def _rates(self, jump: Jump) -> tuple[Scalar, Scalar]:
        return (jump.weight, jump.weight) if self._literal else (jump.left, jump.right)

    def _multiplier(self, left: Scalar, right: Scalar) -> Multiplier:
        if self._mean is arithmetic:
            one = self.algebra.one
            pairs: Any = [(self.rho.scaled(left / 2), one), (one, self.rho.scaled(right / 2))]
        else:
            pairs = spectral_pairs(
                self.rho.eigenspaces, lambda a, b: self._weights(left, a, right, b)
            )
        return Multiplier(self.algebra, [(self._left(a), self._right(b)) for a, b in pairs])

    @cached_property
    def _multipliers(self) -> list[Multiplier]:
        rates = [self._rates(jump) for jump in self.structure.jumps]
        distinct = {(left.key, right.key): (left, right) for left, right in rates}
        made = {key: self._multiplier(*pair) for key, pair in distinct.items()}
        return [made[left.key, right.key] for left, right in rates]

    def multiply(self, field: Sequence[Element]) -> list[Element]:
        """Return L_ρ on each component."""
        triples = zip(self.structure.jumps, self._multipliers, field, strict=True)
        return [multiplier(b).scaled(1 / jump.weight) for jump, multiplier, b in triples]

    def negated(self, a: Element) -> Element:
        """Return −Δ_ρ a."""
        pairs = zip(self.structure.jumps, self._multipliers, strict=True)
        field = [multiplier(self.structure.derivative(jump, a)) for jump, multiplier in pairs]
        return self.structure.codivergence(field)

    def system(self, targets: Sequence[Element]) -> System:
        return System(self.negated, targets, self.algebra, modulo_identity=True)

    def solve(self, x: Element) -> Element:
        """Return the traceless Φ with −Δ_ρ Φ = x."""
        if trace := x.exact_trace():
            raise InvalidInput(f"x has the trace {trace.expr}, but every Δ_ρ Φ is traceless.")
        (phi,) = self.system([x]).solutions()
        return phi - phi.exact_trace() / self.algebra.one.exact_trace()

    def force(self, phi: Element) -> Element:
        """Return the gradient in ρ of ⟨Φ, −Δ_ρ Φ⟩."""
        terms = []
        for jump in self.structure.jumps:
            b, (left, right) = self.structure.derivative(jump, phi), self._rates(jump)
            terms.append(self._one_side(b, self._left, left, self._right, right))
            terms.append(self._one_side(b.dagger(), self._right, right, self._left, left))
        return self.algebra.sum(terms)

    def _one_side(
        self, b: Element, near: Automorphism, rate: Scalar, far: Automorphism, other: Scalar
    ) -> Element:
        """Return the gradient through the mean's first argument, by its divided differences."""
        if self._mean is arithmetic or not b:
            return near.inverse(b * b.dagger()).scaled(rate / 2)
        spaces, terms = self.rho.eigenspaces, []
        for middle in spaces:
            squared = near.inverse(b * far(middle.projector) * b.dagger())
            for first, last in itertools.product(spaces, repeat=2):
                if piece := first.projector * squared * last.projector:
                    slope = self._slope(rate, first.value, last.value, other, middle.value)
                    terms.append((slope, piece))
        return self.algebra.combination(terms)

    def _slope(self, rate: Scalar, a: Scalar, c: Scalar, other: Scalar, b: Scalar) -> Scalar:
        if not (a and b and c):
            raise InvalidInput("rho has a zero eigenvalue, where this mean has no slope.")
        value = self._weights(rate, a, other, b)
        if a != c:
            return (value - self._weights(rate, c, other, b)) / (a - c)
        if rate * a == other * b:
            return rate / 2
        stretch = sp.Dummy(positive=True)
        (factor,) = to_scalars([stretch])
        stretched = self._mean(rate * a * factor, other * b, scalars)
        return stretched.diff(stretch).subs({stretch: ONE}) / a
