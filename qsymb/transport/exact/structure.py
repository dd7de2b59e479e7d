"""A differential structure with exact coefficients: jumps, their rates and two automorphisms."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from qsymb import scalars
from qsymb.algebra import Algebra, Element
from qsymb.scalars import Scalar


class Automorphism:
    """The identity, and the base of the other *-automorphisms."""

    def __call__(self, a: Element) -> Element:
        return a

    def inverse(self, a: Element) -> Element:
        return self(a)


class Grading(Automorphism):
    def __call__(self, a: Element) -> Element:
        return a.grading()


class Tabulated(Automorphism):
    """An automorphism given by the image of each basis vector."""

    def __init__(self, images: Mapping[int, Element]) -> None:
        self.images = images

    def __call__(self, a: Element) -> Element:
        return a.algebra.combination((x, self.images[key]) for key, x in a.coefficients.items())

    def inverse(self, a: Element) -> Element:
        norm = a.algebra.basis_norm
        return a.like({key: image.inner(a) / norm for key, image in self.images.items()})


@dataclass(frozen=True)
class Jump:
    """An operator K, whose term of −Δ_ρ is ∇* m(left·ρ, right·ρ) ∇ with ∇ the derivative along K.

    In the terms of Definition 2.2, V = (left·right)^¼ K and e^ω = left/right. Keeping the rates
    apart from the operator keeps their roots out of the formulas.
    """

    operator: Element
    left: Scalar
    right: Scalar

    @cached_property
    def adjoint(self) -> Element:
        return self.operator.dagger()

    @cached_property
    def weight(self) -> Scalar:
        """√(left·right), by which |V|² exceeds |K|²."""
        if self.left == self.right:
            return self.left
        return scalars.sqrt(self.left * self.right, positive=[self.left, self.right])

    @cached_property
    def scale(self) -> Scalar:
        return scalars.sqrt(self.weight, positive=[self.weight])


@dataclass(frozen=True)
class Structure:
    """Jumps with the state `sigma` that they leave fixed."""

    algebra: Algebra
    jumps: Sequence[Jump]
    sigma: Element
    left: Automorphism = field(default_factory=Automorphism)
    right: Automorphism = field(default_factory=Automorphism)

    def derivative(self, jump: Jump, a: Element) -> Element:
        """Return K·right(a) − left(a)·K."""
        return jump.operator * self.right(a) - self.left(a) * jump.operator

    def codivergence(self, field: Sequence[Element]) -> Element:
        """Return the sum of the adjoints of `derivative`, each on its component of a field."""
        pairs = [(jump.adjoint, b) for jump, b in zip(self.jumps, field, strict=True) if b]
        from_right = self.algebra.sum(k * b for k, b in pairs)
        from_left = self.algebra.sum(b * k for k, b in pairs)
        return self.right.inverse(from_right) - self.left.inverse(from_left)

    def gradient(self, a: Element) -> list[Element]:
        return [self.derivative(jump, a).scaled(jump.scale) for jump in self.jumps]

    def divergence(self, field: Sequence[Element]) -> Element:
        pairs = zip(self.jumps, field, strict=True)
        return -self.codivergence([b.scaled(jump.scale) for jump, b in pairs])

    def generator(self, rho: Element) -> Element:
        left, right = self.left(rho), self.right(rho)
        return self.codivergence(
            [
                (left * jump.operator).scaled(jump.left)
                - (jump.operator * right).scaled(jump.right)
                for jump in self.jumps
            ]
        )
