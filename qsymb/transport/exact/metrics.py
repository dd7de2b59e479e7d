"""Wasserstein and Fisher information matrices in closed form."""

import contextlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial

from qsymb.algebra import Element
from qsymb.algebra.spectral import Eigenspace
from qsymb.core import InvalidInput, NoClosedForm, TooLarge
from qsymb.scalars import ONE, Scalar, Tower, named
from qsymb.scalars.scalar import common, over_one_denominator
from qsymb.transport import means
from qsymb.transport.exact.derivation import SHORT, Derivation, derive, longest
from qsymb.transport.exact.laplacian import ExactLaplacian
from qsymb.transport.exact.multiplier import Multiplier, Weights, mean_value
from qsymb.transport.exact.structure import Structure
from qsymb.transport.exact.systems import Rows, System, symmetric


def _common_denominator(values: Iterable[Scalar]) -> Scalar:
    scalars = common([ONE, *values])
    return scalars[0].polynomial(over_one_denominator(scalars)[1])


def singular_roots(rho: Element) -> Tower:
    return Tower(x for space in rho.eigenspaces for x in space.projector.coefficients.values())


@dataclass(frozen=True)
class Wasserstein:
    """G_ij = Re⟨∂_i ρ, (−Δ_ρ)⁻¹ ∂_j ρ⟩."""

    structure: Structure
    name: str

    @property
    def mean(self) -> means.Mean:
        return means.wasserstein_mean(self.name)

    def _system(self, rho: Element, tangents: Sequence[Element], weights: Weights | None) -> System:
        return ExactLaplacian(self.structure, rho, self.name, weights).system(tangents)

    def closed_form(self, rho: Element, tangents: Sequence[Element]) -> Derivation:
        # Δ is homogeneous, so a partition function need not be carried through the system.
        scale = _common_denominator(space.value for space in vars(rho).get("eigenspaces", ()))
        scales = [ONE] * len(tangents)
        if scale != ONE:
            scales = [_common_denominator(tangent.coefficients.values()) for tangent in tangents]
        rho, tangents = (
            rho.scaled(scale),
            [t.scaled(s) for t, s in zip(tangents, scales, strict=True)],
        )
        system = self._system(rho, tangents, None)
        tower = singular_roots(rho) if self.mean in (means.logarithmic, means.geometric) else None
        if tower and tower.roots and not tower.is_nested and not _is_short(system, scale):

            def weights(left: Scalar, a: Scalar, right: Scalar, b: Scalar) -> Scalar:
                return tower.in_parts(lambda x, y: mean_value(self.mean, left, x, right, y), a, b)

            system = self._system(rho, tangents, weights)
        return derive(system, scale, scales)


@dataclass(frozen=True)
class Fisher:
    """G_ij = Re Σ_ab tr(P_a ∂_i ρ P_b ∂_j ρ) / m(λ_a, λ_b)."""

    kind: str

    @property
    def mean(self) -> means.Mean:
        return means.fisher_mean(self.kind)

    def closed_form(self, rho: Element, tangents: Sequence[Element]) -> Derivation:
        try:
            spaces = rho.eigenspaces
        except NoClosedForm:
            if self.kind not in ("sld", "rld"):
                raise
            return self._without_spectrum(rho, tangents)
        weights = partial(mean_value, self.mean)
        with contextlib.suppress(TooLarge):
            return Derivation(self._spectral(spaces, tangents, weights))
        return Derivation(self._spectral(spaces, tangents, lambda *a: named(weights(*a), 2, True)))

    def _spectral(
        self,
        spaces: Sequence[Eigenspace],
        tangents: Sequence[Element],
        weights: Weights,
    ) -> Rows:
        algebra, pairs = tangents[0].algebra, []
        for a in spaces:
            terms = []
            for b in spaces:
                if value := weights(ONE, a.value, ONE, b.value):
                    terms.append((1 / value, b.projector))
                elif any(a.projector * tangent * b.projector for tangent in tangents):
                    raise InvalidInput(
                        f"state is nowhere faithful, so its {self.kind!r} metric is infinite. "
                        "The 'sld' metric is finite for such families."
                    )
            pairs.append((a.projector, algebra.combination(terms)))
        divide = Multiplier(algebra, pairs)
        return _overlaps(tangents, [divide(tangent) for tangent in tangents])

    def _without_spectrum(self, rho: Element, tangents: Sequence[Element]) -> Derivation:
        if self.kind == "sld":
            return derive(System(lambda t: (rho * t + t * rho) / 2, tangents, rho.algebra, False))
        inverse = rho.inverse()
        scores = [inverse * tangent for tangent in tangents]
        return Derivation(_overlaps(tangents, scores))


def _overlaps(tangents: Sequence[Element], scores: Sequence[Element]) -> Rows:
    return symmetric(lambda i, j: tangents[i].inner(scores[j]).real, len(tangents))


def _is_short(system: System, scale: Scalar) -> bool:
    # Exponentials of a root, as in a Gibbs state, make many terms that print as few.
    limit = SHORT if scale == ONE else 4 * SHORT
    with contextlib.suppress(TooLarge):
        return longest(system.expanded_form(limit)) <= limit
    return False
