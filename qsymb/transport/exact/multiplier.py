"""The operators T ↦ Σ m(λ_a, λ_b) P_a T P_b of a state."""

from collections.abc import Callable, Sequence
from functools import partial
from types import SimpleNamespace

from qsymb import scalars
from qsymb.algebra import Algebra, Element
from qsymb.algebra.element import POWERS_OF_I
from qsymb.algebra.spectral import Eigenspace
from qsymb.scalars import ONE, ZERO, Scalar, total
from qsymb.transport.means import Mean

Pairs = Sequence[tuple[Element, Element]]
# The value of a mean at (left rate · first eigenvalue, right rate · second eigenvalue).
Weights = Callable[[Scalar, Scalar, Scalar, Scalar], Scalar]


def mean_value(mean: Mean, left: Scalar, a: Scalar, right: Scalar, b: Scalar) -> Scalar:
    """Return m(left·a, right·b), for positive rates and eigenvalues that are positive or zero."""
    if not a and not b:
        return ZERO
    if a == b and a != ONE:
        return a * mean_value(mean, left, ONE, right, ONE)
    if left == right and left != ONE:
        return left * mean_value(mean, ONE, a, ONE, b)
    positive = [x for x in (left, a, right, b, left * a, right * b) if x]
    operations = SimpleNamespace(
        sqrt=partial(scalars.sqrt, positive=positive), log_mean=scalars.log_mean
    )
    return mean(left * a, right * b, operations)


def spectral_pairs(
    spaces: Sequence[Eigenspace], weight: Callable[[Scalar, Scalar], Scalar]
) -> Pairs:
    """Return pairs (P_a, Σ_b weight(λ_a, λ_b)·P_b)."""
    algebra = spaces[0].projector.algebra
    return [
        (a.projector, algebra.combination((weight(a.value, b.value), b.projector) for b in spaces))
        for a in spaces
    ]


class Multiplier:
    """T ↦ Σ A·T·B over pairs (A, B).

    The sum is kept as one coefficient for each pair of basis vectors, in which the roots of the
    eigenvalues have cancelled once and for all.
    """

    def __init__(self, algebra: Algebra, pairs: Pairs) -> None:
        terms: dict[tuple[int, int], list[Scalar]] = {}
        for before, after in pairs:
            for u, x in before.coefficients.items():
                for v, y in after.coefficients.items():
                    terms.setdefault((u, v), []).append(x * y)
        sums = {keys: x for keys, column in terms.items() if (x := total(column))}
        self._tensor = dict(zip(sums, scalars.common(sums.values()), strict=True))
        self._algebra = algebra
        self._images: dict[int, Element] = {}

    def _image(self, key: int) -> Element:
        if key not in self._images:
            product = self._algebra.product
            columns: dict[int, list[Scalar]] = {}
            for (u, v), x in self._tensor.items():
                if (first := product(u, key)) and (second := product(first[0], v)):
                    turned = x * POWERS_OF_I[(first[1] + second[1]) % 4]
                    columns.setdefault(second[0], []).append(turned)
            sums = {place: total(column) for place, column in columns.items()}
            self._images[key] = Element(self._algebra, sums)
        return self._images[key]

    def __call__(self, t: Element) -> Element:
        return self._algebra.combination((x, self._image(key)) for key, x in t.coefficients.items())
