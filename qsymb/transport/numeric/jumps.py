"""A calculus of jump operators on matrices.

With left(A) = U A U* and right(A) = W A W*, the derivative V right(A) − left(A) V is U [K, A] W*
for K = U* V W. So every calculus, the fermionic one included, is a calculus of commutators whose
fields are turned by U and W, and only `gradient`, `divergence` and `multiply` see the turn.
"""

from functools import cached_property
from typing import Any

import numpy as np

from qsymb.core import InvalidInput, check_memory
from qsymb.transport.means import wasserstein_mean
from qsymb.transport.numeric.calculus import NumericCalculus
from qsymb.transport.numeric.dissipator import Dissipator
from qsymb.transport.numeric.expansions import Expansion, SpectralExpansion, TurnedExpansion
from qsymb.transport.numeric.laplacian import DIRECT_DIMENSION, JumpLaplacian, TurnedLaplacian
from qsymb.transport.numeric.space import Space, dagger


class JumpCalculus(NumericCalculus):
    """The commutators with K_j, stored as sparse `rows` (J, d²), with σ K_j σ⁻¹ = e^(−ω_j) K_j.

    `frequencies` are the ω_j, and `turn` is (U, W) or None. The constructors check all this.
    """

    def __init__(
        self,
        space: Space,
        rows: Any,
        frequencies: np.ndarray,
        log_sigma: np.ndarray,
        turn: tuple[np.ndarray, np.ndarray] | None = None,
    ) -> None:
        self.space, self.rows, self.frequencies, self.turn = space, rows, frequencies, turn
        self.log_sigma = log_sigma
        values, vectors = space.eigh(log_sigma, snap=False)
        self.sigma = space.compose(np.exp(values), vectors)

    def __repr__(self) -> str:
        return f"<JumpCalculus: {len(self.frequencies)} jumps of shape {self.space.shape}>"

    @property
    def commuted(self) -> np.ndarray:
        """The K_j as a dense array (J, d, d)."""
        remedy = "Use fewer jumps or a smaller system."
        check_memory("Working with these jumps", 8 * 16 * np.prod(self.rows.shape), remedy)
        return self.rows.toarray().reshape(-1, *self.space.shape)

    @property
    def jumps(self) -> np.ndarray:
        """The V_j as a dense array (J, d, d)."""
        return self.turned(self.commuted)

    @cached_property
    def packs(self) -> tuple[np.ndarray, np.ndarray]:
        """The K_j in equal packs (g, s, d, d) of one frequency, padded with zeros; and those (g,).

        Sums over the jumps of a pack are matrix products, and they share one table of means.
        """
        distinct, labels = np.unique(self.frequencies.round(13), return_inverse=True)
        size = -(-len(labels) // len(distinct))
        groups = [np.flatnonzero(labels == label) for label in range(len(distinct))]
        members = [group[at : at + size] for group in groups for at in range(0, len(group), size)]
        commuted = self.commuted
        packs = np.zeros((len(members), size, *self.space.shape), complex)
        for pack, chosen in zip(packs, members, strict=True):
            pack[: len(chosen)] = commuted[chosen]
        return packs, self.frequencies[[chosen[0] for chosen in members]]

    @cached_property
    def has_self_adjoint_jumps(self) -> bool:
        """Whether every K_j is self-adjoint, which halves the work of a commutator."""
        return np.allclose(self.packs[0], dagger(self.packs[0]), rtol=1e-15, atol=0)

    @cached_property
    def _dissipator(self) -> Dissipator:
        return Dissipator(self.rows, np.exp(-self.frequencies / 4), self.space.dimension)

    def turned(self, field: np.ndarray) -> np.ndarray:
        """Return U field W*."""
        return field if self.turn is None else self.turn[0] @ field @ dagger(self.turn[1])

    def unturned(self, field: Any) -> np.ndarray:
        """Return U* field W, for a field from the user."""
        field = self.space.operator(field, "field")
        if field.shape[-3:-2] != self.frequencies.shape:
            raise InvalidInput(
                f"field must have one component for each of the {len(self.frequencies)} jumps, "
                f"but its shape is {field.shape}."
            )
        return field if self.turn is None else dagger(self.turn[0]) @ field @ self.turn[1]

    def gradient(self, a: Any) -> np.ndarray:
        a, jumps = self.space.operator(a, "a")[..., None, :, :], self.commuted
        return self.turned(jumps @ a - a @ jumps)

    def divergence(self, field: Any) -> np.ndarray:
        field, adjoints = self.unturned(field), dagger(self.commuted)
        return (field @ adjoints - adjoints @ field).sum(axis=-3)

    def generator(self, rho: Any) -> np.ndarray:
        return self._dissipator(self.space.operator(rho, "rho"))

    def _sees_turn(self, mean: str) -> bool:
        wasserstein_mean(mean)
        return mean == "anticommutator" and self.turn is not None

    def laplacian(self, rho: Any, mean: str = "log") -> JumpLaplacian:
        kind = TurnedLaplacian if self._sees_turn(mean) else JumpLaplacian
        return kind(self, self.space.positive(rho, "rho"), mean)

    def expansion(self, rho: np.ndarray, mean: str) -> Expansion:
        if self._sees_turn(mean):
            return TurnedExpansion(self, rho)
        return SpectralExpansion(self, rho, mean)

    def laplacian_copies(self, p: int) -> int:
        d, (g, s) = self.space.dimension, self.packs[0].shape[:2]
        direct = (g + 3 + 3 * s * (self.turn is not None)) * d**2 if d <= DIRECT_DIMENSION else 0
        return 3 * (p + 1) * g * s + g * d * p**2 + direct

    def expansion_bytes(self, mean: str) -> float:
        entries = self.space.dimension**2
        if self._sees_turn(mean):
            return 16 * entries**3 / 4
        return 16 * entries**2 * (4 + 4 * len(np.unique(self.frequencies.round(13))))

    @cached_property
    def anticommutator_tensor(self) -> np.ndarray:
        """⟨E_m, −Δ_ρ E_n⟩ for the anticommutator, which is linear in ρ: [m, n, entry of ρ]."""
        gradients = self.gradient(self.space.basis)
        left = np.einsum("mjac,njbc->mnab", gradients.conj(), gradients, optimize=True)
        right = np.einsum("mjcb,njca->mnab", gradients.conj(), gradients, optimize=True)
        return self.space.flatten(left + right) * (self.space.scale / 2)
