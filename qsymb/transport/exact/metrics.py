"""Wasserstein and Fisher information matrices in closed form."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import sympy as sp

from qsymb import codegen
from qsymb.algebra import Element
from qsymb.algebra.spectral import Eigenspace
from qsymb.core import InvalidInput, NoClosedForm
from qsymb.scalars import ONE, ZERO, Formula, Scalar, Tower, smooth
from qsymb.transport import means
from qsymb.transport.exact.laplacian import ExactLaplacian
from qsymb.transport.exact.multiplier import Multiplier, Weights, mean_value
from qsymb.transport.exact.structure import Structure
from qsymb.transport.exact.systems import Rows, System, symmetric


@dataclass(frozen=True)
class Wasserstein:
    """G_ij = Re⟨∂_i ρ, (−Δ_ρ)⁻¹ ∂_j ρ⟩."""

    structure: Structure
    name: str

    @property
    def mean(self) -> means.Mean:
        return means.wasserstein_mean(self.name)

    def closed_form(self, rho: Element, tangents: Sequence[Element]) -> Rows:
        return ExactLaplacian(self.structure, rho, self.name).system(tangents).quadratic_form()

    def program(self, rho: Element, tangents: Sequence[Element], weights: Weights) -> Rows:
        laplacian = ExactLaplacian(self.structure, rho, self.name, weights)
        return laplacian.system(tangents).named_form(2)


@dataclass(frozen=True)
class Fisher:
    """G_ij = Re Σ_ab tr(P_a ∂_i ρ P_b ∂_j ρ) / m(λ_a, λ_b)."""

    kind: str

    @property
    def mean(self) -> means.Mean:
        return means.fisher_mean(self.kind)

    def closed_form(self, rho: Element, tangents: Sequence[Element]) -> Rows:
        try:
            spaces = rho.eigenspaces
        except NoClosedForm:
            if self.kind not in ("sld", "rld"):
                raise
            return self._without_spectrum(rho, tangents)
        return self._spectral(spaces, tangents, partial(mean_value, self.mean))

    def program(self, rho: Element, tangents: Sequence[Element], weights: Weights) -> Rows:
        return self._spectral(rho.eigenspaces, tangents, weights, inverted=True)

    def _spectral(
        self,
        spaces: Sequence[Eigenspace],
        tangents: Sequence[Element],
        weights: Weights,
        inverted: bool = False,
    ) -> Rows:
        algebra, pairs = tangents[0].algebra, []
        for a in spaces:
            terms = []
            for b in spaces:
                if value := weights(ONE, a.value, ONE, b.value):
                    terms.append((value if inverted else 1 / value, b.projector))
                elif any(a.projector * tangent * b.projector for tangent in tangents):
                    raise InvalidInput(
                        f"state is nowhere faithful, so its {self.kind!r} metric is infinite. "
                        "The 'sld' metric is finite for such families."
                    )
            pairs.append((a.projector, algebra.combination(terms)))
        divide = Multiplier(algebra, pairs)
        scores = [divide(tangent) for tangent in tangents]
        return symmetric(lambda i, j: tangents[i].inner(scores[j]).real, len(tangents))

    def _without_spectrum(self, rho: Element, tangents: Sequence[Element]) -> Rows:
        if self.kind == "sld":
            return System(
                lambda t: (rho * t + t * rho) / 2, tangents, rho.algebra, False
            ).quadratic_form()
        inverse = rho.inverse()
        return symmetric(lambda i, j: tangents[i].inner(inverse * tangents[j]).real, len(tangents))


def numeric_formula(
    kind: Wasserstein | Fisher, rho: Element, parameters: Sequence[sp.Symbol], rows: Rows
) -> Formula:
    """Return G for generated code: the closed form, with a branch where its roots vanish."""
    plain = smooth(rows)
    if codegen.is_regular(plain):
        return plain
    try:
        spaces = rho.eigenspaces
    except NoClosedForm:
        return plain
    tower = Tower(x for space in spaces for x in space.projector.coefficients.values())
    if not tower.roots:
        return plain

    def rewritten(a: Element) -> Element:
        return a.like({key: tower.polynomial(x) for key, x in a.coefficients.items()})

    state = rewritten(rho)
    state.eigenspaces = [
        Eigenspace(tower.polynomial(s.value), rewritten(s.projector)) for s in spaces
    ]

    def weights(left: Scalar, a: Scalar, right: Scalar, b: Scalar) -> Scalar:
        if isinstance(kind, Wasserstein):
            return tower.mean(kind.mean, left * a, right * b)
        return tower.mean(lambda *args: 1 / kind.mean(*args), a, b) if a or b else ZERO

    near = kind.program(state, [state.diff(x) for x in parameters], weights)
    condition = tower.near_singular(space.value for space in state.eigenspaces)
    both, p = smooth([*near, *rows]), len(parameters)
    value = sp.ImmutableMatrix(
        p, p, lambda i, j: sp.Piecewise((both.value[i, j], condition), (both.value[p + i, j], True))
    )
    return Formula(value, both.parts)
