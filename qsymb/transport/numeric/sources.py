"""The numbers behind `numeric=True`, in the form that `Metric.from_numeric` takes.

Both kinds of metric are G_ij = Re⟨∂_i ρ, Φ_j⟩, with Φ_j = K(ρ)⁻¹ ∂_j ρ for a positive K. So

    ∂_k G_ij = Re( ⟨∂_k ∂_i ρ, Φ_j⟩ + ⟨Φ_i, ∂_k ∂_j ρ⟩ − ⟨Φ_i, ∂_k K Φ_j⟩ )

is exact, and needs no further solve.
"""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from qsymb.core import InvalidInput
from qsymb.transport.means import arithmetic, fisher_mean, wasserstein_mean
from qsymb.transport.numeric.calculus import NumericCalculus
from qsymb.transport.numeric.differences import MeanTable
from qsymb.transport.numeric.family import Family
from qsymb.transport.numeric.space import ROUNDING, Space, dagger, hermitian_part

_CHUNK_BYTES = 2**26
_NEGLIGIBLE = 1e-7


def family_jets(family: Family, space: Space, points: np.ndarray, order: int) -> list[np.ndarray]:
    """Return a family's jets as exactly self-adjoint elements of `space`."""
    jets = [space.join(hermitian_part(space.blocks(jet))) for jet in family.jets(points, order)]
    return [jet.real if space.vectors else jet + 0j for jet in jets[: order + 1]]


def pairings(space: Space, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return Re⟨a, b⟩ for all pairs: (n, *i, element) and (n, *j, element) give (n, *i, *j)."""
    a, b = space.flatten(a), space.flatten(b)
    rows, columns = (x.reshape(len(x), -1, x.shape[-1]) for x in (a, b))
    return space.scale * (rows.conj() @ columns.mT).real.reshape(a.shape[:-1] + b.shape[1:-1])


class _Source(ABC):
    """A metric on a family. Its domain is where ρ is faithful or, if allowed, keeps its rank."""

    family: Family
    _allows_kernel: bool

    @property
    def tolerance(self) -> float:
        return getattr(self.family, "tolerance", 1e-10)

    @abstractmethod
    def _space(self, rho: np.ndarray) -> Space:
        """Return the space of the states (n, ...)."""

    @abstractmethod
    def _jets(self, points: np.ndarray, order: int) -> tuple[np.ndarray, ...]:
        """Return `jets` for few enough points."""

    def _chunks(self, points: np.ndarray) -> list[np.ndarray]:
        if len(points) < 2:
            return [points]
        entries = self.family.jets(points[:1], 0)[0].size
        size = max(1, _CHUNK_BYTES // (16 * entries * self._copies(entries)))
        return np.split(points, range(size, len(points), size))

    def _copies(self, entries: int) -> int:
        """Return how many arrays of a state's size one point takes."""
        return 4 * (self.family.n_parameters + 1) ** 2

    def jets(self, points: np.ndarray, order: int) -> tuple[np.ndarray, ...]:
        """Return (G,), or for order 1 (G, dG) with dG[n, k, i, j] = ∂_k G_ij."""
        if not len(points):
            return tuple(np.zeros((0, *points.shape[1:] * (2 + k))) for k in range(order + 1))
        parts = [self._jets(chunk, order) for chunk in self._chunks(points)]
        return tuple(np.concatenate(jet) for jet in zip(*parts, strict=True))

    def margin(self, points: np.ndarray) -> np.ndarray:
        """Return the least eigenvalue that matters, and −1 where there is no self-adjoint ρ."""
        return np.concatenate([self._margin(chunk) for chunk in self._chunks(points)])

    def _margin(self, points: np.ndarray) -> np.ndarray:
        rho, margins = self.family.jets(points, 0)[0], np.full(len(points), -1.0)
        if rho.ndim == 1 or not len(points):
            return margins
        space = self._space(rho)
        space.operator(np.zeros(rho.shape[1:]), "the state")
        with np.errstate(invalid="ignore"):
            skew = abs(rho - space.join(hermitian_part(space.blocks(rho)))).max(axis=space.axes)
            good = np.flatnonzero(skew <= ROUNDING * abs(rho).max(axis=space.axes))
        rho, least = rho[good], space.eigenvalues(rho[good]).min(axis=-1) * space.scale
        space.check_trace(rho[least > -1e-14], "the state")
        for at in np.flatnonzero(abs(least) < 1e-14):
            least[at] = self._boundary_margin(space, points[good[at]], rho[at])
        margins[good] = least
        return margins

    def _boundary_margin(self, space: Space, point: np.ndarray, rho: np.ndarray) -> float:
        values, vectors = space.eigh(rho)
        if values.min() == 0:
            if not self._allows_kernel:
                return 0.0
            kernel = space.blocks(space.compose(1.0 * (values == 0), vectors))
            tangents = space.blocks(self.family.jets(point[None], 1)[1][0])
            if not abs(kernel @ tangents @ kernel).max() <= _NEGLIGIBLE * abs(tangents).max():
                return 0.0
        return float(values[values > 0].min() * space.scale)

    def explain(self, point: np.ndarray) -> str:
        """Say why there is no metric at a point."""
        try:
            with np.errstate(all="ignore"):
                rho = self.family.state_at(point)
            space = self._space(rho[None])
            rho = space.state(rho, "the state")
        except (ValueError, ArithmeticError) as error:
            return str(error).rstrip(".")
        if space.eigenvalues(rho).min() * space.scale < 1e-14:
            return "the state has an eigenvalue that is zero to rounding"
        return "the state has no finite derivative there"


def _assemble(space: Space, operator: Any, jets: list[np.ndarray]) -> tuple[np.ndarray, ...]:
    """Return G, and dG if `jets` reach the second order, from K's `potentials` and `forces`."""
    phi = operator.potentials(np.nan_to_num(jets[1]))
    matrix = hermitian_part(pairings(space, jets[1], phi))
    if len(jets) < 3:
        return (matrix,)
    slopes = 2 * pairings(space, jets[2], phi) - pairings(space, jets[1], operator.forces(phi))
    return matrix, hermitian_part(slopes)


class WassersteinSource(_Source):
    """G_ij = Re⟨∂_i ρ, (−Δ_ρ)⁻¹ ∂_j ρ⟩."""

    def __init__(self, family: Family, calculus: NumericCalculus, mean: str) -> None:
        self.family, self.calculus, self.mean = family, calculus, mean
        # The other means tell an eigenvalue of 0 from one of 1e-17, and floats do not.
        self._allows_kernel = wasserstein_mean(mean) is arithmetic

    def _space(self, rho: np.ndarray) -> Space:
        return self.calculus.space

    def _copies(self, entries: int) -> int:
        return super()._copies(entries) + self.calculus.laplacian_copies(self.family.n_parameters)

    def _jets(self, points: np.ndarray, order: int) -> tuple[np.ndarray, ...]:
        space = self.calculus.space
        jets = family_jets(self.family, space, points, order + 1)
        sizes = space.scale * (abs(jets[1]).sum(axis=space.axes) + 1e-3)
        if (abs(space.trace(jets[1])) > 1e-6 * sizes).any():
            raise InvalidInput("The derivatives of the state have a trace, so its own is not 1.")
        return _assemble(space, self.calculus.laplacian(jets[0], self.mean), jets)


class MeanMultiplier:
    """The K of a Fisher metric: multiplication by m(λ_a, λ_b) in ρ's eigenbasis."""

    def __init__(self, space: Space, rho: np.ndarray, kind: str) -> None:
        self.eigenvalues, vectors = space.eigh(rho)
        self._frame = vectors[:, None]
        self._table = MeanTable(fisher_mean(kind), self.eigenvalues, np.zeros(1))

    def potentials(self, tangents: np.ndarray) -> np.ndarray:
        """Return K⁻¹ of tangents (n, p, d, d); NaN for one that K does not reach."""
        tangents, weights = dagger(self._frame) @ tangents @ self._frame, self._table.values
        lost = abs(tangents) > _NEGLIGIBLE * abs(tangents).max(axis=(1, 2, 3), keepdims=True)
        phi = np.divide(tangents, weights, where=weights > 0, out=np.where(lost, np.nan, 0j))
        return self._frame @ phi @ dagger(self._frame)

    def forces(self, potentials: np.ndarray) -> np.ndarray:
        """Return the gradients in ρ of Re⟨Φ_i, K Φ_j⟩."""
        fields, frame = dagger(self._frame) @ potentials @ self._frame, self._frame[:, None]
        left = self._table.left_forces(fields[:, :, None, None])
        return 2 * frame @ hermitian_part(left) @ dagger(frame)

    def kernel_growth(self, tangents: np.ndarray, bends: np.ndarray, chosen: Any) -> np.ndarray:
        """Return the Hessian of the sum of the zero eigenvalues, at the `chosen` states."""
        values, frame = self.eigenvalues[chosen], self._frame[chosen]
        tangents, kernel = dagger(frame) @ tangents @ frame, 1.0 * (values == 0)
        direct = np.einsum("nak,nijab,nbk,nk->nij", frame[:, 0].conj(), bends, frame[:, 0], kernel)
        weights = kernel[:, :, None] * ((1 - kernel) / (values + kernel))[:, None]
        return (
            direct - 2 * np.einsum("nikb,njkb,nkb->nij", tangents.conj(), tangents, weights)
        ).real


class FisherSource(_Source):
    """G_ij = Re Σ_ab conj(∂_i ρ_ab) ∂_j ρ_ab / m(λ_a, λ_b), with `trace_scale` times the trace."""

    _allows_kernel = True

    def __init__(self, family: Family, kind: str, trace_scale: float = 1) -> None:
        fisher_mean(kind)
        self.family, self.kind, self.trace_scale = family, kind, float(trace_scale)

    def _space(self, rho: np.ndarray) -> Space:
        if rho.ndim == 2:
            return Space(1, rho.shape[-1], self.trace_scale, vectors=True)
        return Space(rho.shape[-1], scale=self.trace_scale)

    def _matrices(self, points: np.ndarray, order: int) -> list[np.ndarray]:
        jets = self.family.jets(points, order)[: order + 1]
        if jets[0].ndim == 2:
            jets = tuple(jet[..., None] * np.eye(jet.shape[-1]) for jet in jets)
        return [hermitian_part(jet + 0j) for jet in jets]

    def _jets(self, points: np.ndarray, order: int) -> tuple[np.ndarray, ...]:
        jets = self._matrices(points, order + 1)
        space = self._space(jets[0])
        operator = MeanMultiplier(space, jets[0], self.kind)
        results = _assemble(space, operator, jets)
        chosen = np.flatnonzero(operator.eigenvalues.min(axis=1) == 0)
        if chosen.size:
            # Where an eigenvalue only touches zero, its term λ′²/λ has the limit 2λ″.
            bends = jets[2][chosen] if order else self._matrices(points[chosen], 2)[2]
            growth = 2 * space.scale * operator.kernel_growth(jets[1][chosen], bends, chosen)
            sizes = abs(results[0][chosen]).max(axis=(1, 2)) + abs(bends).max(axis=(1, 2, 3, 4))
            touching = abs(growth).max(axis=(1, 2)) > _NEGLIGIBLE * sizes
            results[0][chosen[touching]] += growth[touching]
            for slopes in results[1:]:
                slopes[chosen[touching]] = np.nan
        return results
