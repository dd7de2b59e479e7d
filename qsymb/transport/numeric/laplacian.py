"""The Laplacian of a calculus of jumps, in ρ's eigenbasis, where L_ρ is an entrywise product."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from qsymb.core import InvalidInput, NotConverged, check_memory, progress
from qsymb.transport.means import wasserstein_mean
from qsymb.transport.numeric.calculus import NumericLaplacian
from qsymb.transport.numeric.differences import MeanTable
from qsymb.transport.numeric.space import dagger, hermitian_part

if TYPE_CHECKING:
    from qsymb.transport.numeric.jumps import JumpCalculus

DIRECT_DIMENSION = 12
_RESIDUAL = 1e-14

UNREACHABLE = (
    "rho has a zero eigenvalue, and no potential moves it in the given direction at finite cost. "
    "Use a faithful state."
)


def mean_table(mean: str, eigenvalues: np.ndarray, frequencies: np.ndarray) -> MeanTable:
    """Return the table of a Wasserstein mean; the anticommutator ignores the frequencies."""
    return MeanTable(wasserstein_mean(mean), eigenvalues, frequencies * (mean != "anticommutator"))


def pair_sums(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return Σ_j conj(a_j[k, l]) b_j[m, n] over each pack, indexed [..., g, k, l, m, n]."""
    rows = (*a.shape[:-2], -1)
    return (dagger(a.reshape(rows)) @ b.reshape(rows)).reshape(a.shape[:-3] + a.shape[-1:] * 4)


def half_tensor(jumps: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return T with Σ_j ⟨K_j A, weights ∘ [K_j, B]⟩ = Σ conj(A_ab) T[a, b, c, e] B_ce.

    The jumps are closed under adjoints, so the other half of ⟨∇A, L_ρ ∇B⟩ is its mirror image.
    """
    pairs = pair_sums(jumps, jumps)
    tensor = np.einsum("...gcb,...gcaeb->...abce", -weights + 0j, pairs, order="C")
    np.einsum("...abcb->...abc", tensor)[...] += np.einsum(
        "...gkb,...gkakc->...abc", weights, pairs
    )
    return tensor


class JumpLaplacian(NumericLaplacian):
    """Small systems are solved directly, and large ones by conjugate gradients with no matrix.

    Private methods work in the eigenbasis, on elements (..., p, d, d) and on fields
    (..., p, g, s, d, d) that follow the calculus's packs.
    """

    calculus: JumpCalculus
    _keeps_self_adjoint = True

    def __init__(self, calculus: JumpCalculus, rho: np.ndarray, mean: str) -> None:
        super().__init__(calculus, rho)
        self.rho, self.mean = rho, mean
        self._frame = self.eigenvectors[..., None, :, :]
        self._table = mean_table(mean, self.eigenvalues, calculus.packs[1])

    @cached_property
    def _jumps(self) -> np.ndarray:
        frame = self._frame[..., None, :, :]
        return dagger(frame) @ self.calculus.packs[0] @ frame

    @cached_property
    def _adjoints(self) -> np.ndarray:
        """The K_j* side by side, (..., 1, d, J d), so that Σ K_j* X_j is one product."""
        d = self.space.dimension
        return dagger(self._jumps.reshape(*self._jumps.shape[:-4], 1, -1, d))

    def multiply(self, field: Any) -> np.ndarray:
        weights = mean_table(self.mean, self.eigenvalues, self.calculus.frequencies).values
        field = dagger(self._frame) @ self.calculus.unturned(field) @ self._frame
        return self.calculus.turned(self._frame @ (weights * field) @ dagger(self._frame))

    def _commutators(self, a: np.ndarray, self_adjoint: bool = False) -> np.ndarray:
        jumps = self._jumps[..., None, :, :, :, :]
        stacked = jumps.reshape(*jumps.shape[:-4], -1, a.shape[-1]) @ a
        products = stacked.reshape(stacked.shape[:-2] + jumps.shape[-4:])
        if self_adjoint and self.calculus.has_self_adjoint_jumps:
            products -= dagger(products)
        else:
            products -= a[..., None, None, :, :] @ jumps
        return products

    def _weigh(self, fields: np.ndarray) -> np.ndarray:
        fields *= self._table.values[..., None, :, None, :, :]
        return fields

    def _negative(self, a: np.ndarray, self_adjoint: bool = False) -> np.ndarray:
        """Return −Δ_ρ a."""
        fields = self._weigh(self._commutators(a, self_adjoint))
        half = self._adjoints @ fields.reshape(*fields.shape[:-4], -1, a.shape[-1])
        if self_adjoint:
            return half + dagger(half)
        return half - (fields @ dagger(self._jumps[..., None, :, :, :, :])).sum(axis=(-4, -3))

    def potentials(self, tangents: np.ndarray) -> np.ndarray:
        space = self.space
        self_adjoint = self._keeps_self_adjoint and np.array_equal(tangents, dagger(tangents))
        tangents = space.traceless(dagger(self._frame) @ tangents @ self._frame)
        if space.dimension <= DIRECT_DIMENSION and self.eigenvalues.min() > 0:
            found = self._solve_directly(tangents)
        else:
            n_bytes = 4 * 16 * tangents.size * len(self.calculus.frequencies)
            check_memory("Solving with this Laplacian", n_bytes, "Use a smaller system.")
            found = self._solve_iteratively(tangents, self_adjoint)
        found = self._frame @ space.traceless(space.join(space.blocks(found))) @ dagger(self._frame)
        return hermitian_part(found) if self_adjoint else found

    def _matrix(self) -> np.ndarray:
        half = half_tensor(self._jumps, self._table.values)
        tensor = half + half.swapaxes(-4, -3).swapaxes(-2, -1).conj()
        return tensor.reshape(tensor.shape[:-4] + (self.space.dimension**2,) * 2)

    def _solve_directly(self, tangents: np.ndarray) -> np.ndarray:
        space, matrix = self.space, self._matrix()
        diagonal = np.einsum("...ii->...i", matrix)
        # Pinning the heaviest population removes the kernel and leaves small entries small.
        populations = diagonal.real * space.flatten(space.one)
        pinned = np.arange(matrix.shape[-1]) == populations.argmax(axis=-1)[..., None]
        outside = space.flatten(space.join(space.blocks(np.ones(space.shape)))) == 0
        diagonal += (pinned | outside) * populations.max(axis=-1, keepdims=True)
        scales = diagonal.real[..., None] ** -0.5
        columns = space.flatten(tangents).swapaxes(-1, -2)
        found = scales * np.linalg.solve(scales * matrix * scales.mT, scales * columns)
        return found.swapaxes(-1, -2).reshape(tangents.shape)

    def _preconditioner(self) -> Callable[[np.ndarray], np.ndarray]:
        """Return the inverse of −Δ_ρ without the coupling of each coherence to anything else."""
        weights, strengths = self._table.values, (abs(self._jumps) ** 2).sum(axis=-3)
        levels = np.einsum("...aa->...a", self._jumps)
        half = (strengths.mT @ weights - weights * (dagger(levels) @ levels).real).sum(axis=-3)
        diagonal = half + half.mT
        floor = 1e-30 * diagonal.max(axis=(-2, -1), keepdims=True) + 1e-300
        diagonal = np.maximum(diagonal, 1e-14 * (strengths.mT @ weights).sum(axis=-3) + floor)
        diagonal = np.where(diagonal + diagonal.mT > 2 * floor, hermitian_part(diagonal), np.inf)
        rates = 2 * hermitian_part((strengths * weights).sum(axis=-3)) * (1 - self.space.one)
        totals = rates.sum(axis=-1, keepdims=True)
        scales = np.where(totals > floor, totals, np.inf) ** -0.5
        chain = np.linalg.pinv(
            scales * (totals * self.space.one - rates) * scales.mT, rtol=1e-13, hermitian=True
        )
        chain = scales * chain * scales.mT

        def precondition(residual: np.ndarray) -> np.ndarray:
            result = residual / diagonal[..., None, :, :]
            np.einsum("...aa->...a", result)[...] = np.einsum("...aa->...a", residual) @ chain
            return result

        return precondition

    def _solve_iteratively(self, tangents: np.ndarray, self_adjoint: bool) -> np.ndarray:
        """Run preconditioned conjugate gradients on all states and tangents at once."""

        def dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
            return self.space.spread(self.space.inner(a, b).real)

        precondition = self._preconditioner()
        residual = hermitian_part(tangents) if self_adjoint else tangents
        found, direction = np.zeros_like(residual), precondition(residual)
        size = dot(residual, direction)
        goal, faithful = _RESIDUAL**2 * size, self.eigenvalues.min() > 0
        for _ in progress(iter(range(200 + 4 * self.space.dimension**2)), "Laplacian"):
            image = self._negative(direction, self_adjoint)
            curvature = dot(direction, image)
            active = (size > goal) & (curvature > 1e-14 * size)
            step = np.divide(size, curvature, where=active, out=np.zeros_like(size))
            found, residual = found + step * direction, residual - step * image
            search = precondition(residual)
            size, previous = dot(residual, search), size
            if not (active & (size > goal)).any():
                break
            direction = search + np.divide(size, previous, where=active, out=0 * size) * direction
        if not faithful and (dot(residual, residual) > 1e-18 * dot(tangents, tangents)).any():
            raise InvalidInput(UNREACHABLE)
        if (size > 1e6 * goal).any():
            raise NotConverged("Conjugate gradients stalled: the Laplacian is too near singular.")
        return found

    def forces(self, potentials: np.ndarray) -> np.ndarray:
        potentials = dagger(self._frame) @ potentials @ self._frame
        # The form splits over the real and imaginary parts of Φ, and is mirror symmetric on each.
        parts = hermitian_part(potentials), hermitian_part(-1j * potentials)
        kept = parts[: 1 if abs(parts[1]).max() <= 1e-14 * abs(parts[0]).max() else 2]
        left = sum(self._table.left_forces(self._commutators(part, True)) for part in kept)
        frame = self._frame[..., None, :, :]
        return 2 * frame @ hermitian_part(np.asarray(left)) @ dagger(frame)


class TurnedLaplacian(JumpLaplacian):
    """The anticommutator on turned fields. It has no mirror symmetry, so potentials are complex."""

    _keeps_self_adjoint = False

    @cached_property
    def _sides(self) -> list[np.ndarray]:
        turns = [turn @ self.eigenvectors for turn in self.calculus.turn or ()]
        return [(dagger(turn) @ self.rho @ turn)[..., None, None, None, :, :] for turn in turns]

    def multiply(self, field: Any) -> np.ndarray:
        field, rho = self.calculus.turned(self.calculus.unturned(field)), self.rho[..., None, :, :]
        return (rho @ field + field @ rho) / 2

    def _weigh(self, fields: np.ndarray) -> np.ndarray:
        return (self._sides[0] @ fields + fields @ self._sides[1]) / 2

    def _matrix(self) -> np.ndarray:
        units = np.eye(self.space.dimension**2).reshape(-1, *self.space.shape)
        return self.space.flatten(self._negative(units)).mT.copy()

    def forces(self, potentials: np.ndarray) -> np.ndarray:
        fields = self.calculus.gradient(potentials)
        x, y = fields[..., :, None, :, :, :], dagger(fields[..., None, :, :, :, :])
        return hermitian_part((x @ y + y @ x).sum(axis=-3)) / 2
