"""The matrix K(ρ) of −Δ_ρ in a fixed basis, with its derivatives in ρ, for Newton's method."""

from __future__ import annotations

from typing import TYPE_CHECKING, Protocol

import numpy as np

from qsymb.transport.numeric.laplacian import half_tensor, mean_table, pair_sums

if TYPE_CHECKING:
    from qsymb.transport.numeric.jumps import JumpCalculus


class Expansion(Protocol):
    """K at n faithful states, in the N coordinates of `space.basis`."""

    matrix: np.ndarray

    def derivatives(self, phi: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """Return the Jacobian in ρ of K(ρ) φ and the Hessian of φ·K(ρ) φ, each (n, N, N).

        The Hessian is None where K is linear in ρ.
        """


class SpectralExpansion:
    """Sums over the jumps come first, in the eigenbasis, so a state costs d⁶ however many jump."""

    def __init__(self, calculus: JumpCalculus, rho: np.ndarray, mean: str) -> None:
        self._space = space = calculus.space
        packs, frequencies = calculus.packs
        values, vectors = space.eigh(rho, snap=False)
        n, d = values.shape
        rotation = vectors.conj()[:, :, None, :, None] * vectors[:, None, :, None, :]
        rotation = rotation.reshape(n, d * d, d * d)
        self._basis = space.flatten(space.basis) @ rotation
        self._jumps = (packs.reshape(-1, d * d) @ rotation).reshape(n, *packs.shape)
        self._table = mean_table(mean, np.maximum(values, 1e-100), frequencies)
        self.matrix = self._in_basis(half_tensor(self._jumps, self._table.values))

    def _in_basis(self, half: np.ndarray) -> np.ndarray:
        """Return the real matrix of a form, from the tensor of one of its two mirror halves."""
        n, _, entries = self._basis.shape
        images = self._basis @ half.reshape(n, entries, entries).mT
        return 2 * self._space.scale * (self._basis.view(float) @ images.view(float).mT)

    def derivatives(self, phi: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        potential = (phi[:, None] @ self._basis).reshape(-1, 1, 1, *self._space.shape)
        fields = self._jumps @ potential - potential @ self._jumps
        pairs, slopes = pair_sums(self._jumps, fields), self._table.slopes() + 0j
        half = np.einsum("ngkcb,ngkacb->nabkc", slopes, pairs, order="C")
        np.einsum("nkekc->nkec", half)[...] -= np.einsum("ngkcb,ngebcb->nkec", slopes, pairs)
        jacobian = self._in_basis(half)
        if self._table.is_linear:
            return jacobian, None
        pairs = pair_sums(fields, fields)
        half = np.einsum("ngacbe,ngabce->ncaeb", self._table.twists() / 2 + 0j, pairs, order="C")
        bends = np.einsum("ngaceb,ngabeb->ncae", self._table.bends(), pairs)
        np.einsum("ncace->ncae", half)[...] += bends
        hessian = self._in_basis(half)
        return jacobian, hessian + hessian.mT


class TurnedExpansion:
    """The anticommutator on turned fields, where K is linear in ρ, and complex."""

    def __init__(self, calculus: JumpCalculus, rho: np.ndarray) -> None:
        self._space, self._tensor = calculus.space, calculus.anticommutator_tensor
        self.matrix = np.tensordot(self._space.flatten(rho), self._tensor, (1, 2))

    def derivatives(self, phi: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        return (phi @ self._tensor).swapaxes(0, 1) @ self._space.flatten(self._space.basis).T, None
