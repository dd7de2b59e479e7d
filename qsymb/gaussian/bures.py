"""Unconstrained transport between centred normal laws, in floats.

With A = L·Lᵀ, B = R·Rᵀ and LᵀR = U·σ·Vᵀ, the bridge of noise s = 2β·(duration) sends X to
T·X plus noise of covariance s·T, where

    c = √(σ² + s²/4) − s/2,    P = L·U/√c,    Q = R·V·√c/σ,    T = Q·Qᵀ,    T⁻¹ = P·Pᵀ.

At s = 0 this is the Bures-Wasserstein geodesic.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy

from qsymb.gaussian.circuit import Moments
from qsymb.gaussian.spectrum import check_resolved

# Below this share of tr(A + B), the trace formula for W² has lost too many digits.
NEARBY = 1e-3


def difference(a: Moments, b: Moments) -> np.ndarray:
    """Return b.cov − a.cov, each entry from the cov or the excess, whichever is smaller."""
    unit = a.hbar / 2
    weak = (abs(a.excess) + abs(b.excess)) * unit < abs(a.cov) + abs(b.cov)
    return np.where(weak, (b.excess - a.excess) * unit, b.cov - a.cov)


def squared_distance(a: Moments, b: Moments) -> float:
    """Return tr(A + B) − 2·tr√(AB), to a small relative error however near the states are."""
    lapack = scipy.linalg.lapack
    (left, failed), (right, also_failed) = lapack.dpotrf(a.cov.T, 1), lapack.dpotrf(b.cov.T, 1)
    if not (failed or also_failed):
        product = scipy.linalg.blas.dtrmm(1.0, left, right, lower=1, trans_a=1)
        _, singular, _, failed = lapack.dgesvd(product, compute_uv=0, lwork=64 * len(left))
        total = a.cov.trace() + b.cov.trace()
        squared = total - 2 * singular.sum()
        if squared > NEARBY * total and not failed:
            return float(squared)
    change = difference(a, b)
    if not change.any():
        return 0.0
    check_resolved(a.cov)
    check_resolved(b.cov)
    # S = T − I solves A·S + S·(A·T) = B − A, where A·T has the eigenvectors L·U; W = ‖S·L‖.
    rotation, singular, _ = np.linalg.svd(left.T @ right)
    axes, widths, _ = np.linalg.svd(left)
    moves = axes.T @ change @ left @ rotation / (widths[:, None] ** 2 + singular)
    return float(np.sum(moves**2))


@dataclass(frozen=True, eq=False)
class Chain:
    """Free bridges that join the covariances `nodes` (N + 1, d, d) at the given `times`."""

    times: np.ndarray
    nodes: np.ndarray
    beta: float

    @cached_property
    def widths(self) -> np.ndarray:
        return np.diff(self.times)

    @cached_property
    def _factors(self) -> np.ndarray:
        return np.linalg.cholesky(self.nodes)

    @cached_property
    def coupling(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """P, Q and c of each piece."""
        left, right = self._factors[:-1], self._factors[1:]
        u, singular, vt = np.linalg.svd(left.mT @ right)
        half_noise = self.beta * self.widths[:, None]
        c = singular**2 / (np.hypot(singular, half_noise) + half_noise)
        root = np.sqrt(c)
        return left @ u / root[:, None], right @ vt.mT * (root / singular)[:, None], c

    @cached_property
    def drifts(self) -> np.ndarray:
        """T − I of each piece."""
        q = self.coupling[1]
        return q @ q.mT - np.eye(q.shape[-1])

    @cached_property
    def cost(self) -> float:
        """The action: the sum of (‖(T − I)·L‖² + s·tr(T − I − log T))/duration."""
        moved = np.sum((self.drifts @ self._factors[:-1]) ** 2, axis=(1, 2)) @ (1 / self.widths)
        if not self.beta:
            return float(moved)
        logs = 2 * np.log(np.linalg.svdvals(self.coupling[1]))
        return float(moved + 2 * self.beta * np.sum(np.expm1(logs) - logs))

    def _locate(self, t: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        piece = np.searchsorted(self.times[1:-1], t, side="right")
        width = self.widths[piece, None, None]
        return piece, (t - self.times[piece])[:, None, None] / width, width

    @cached_property
    def _middles(self) -> np.ndarray:
        p, q, c = self.coupling
        cross = (p * c[:, None]) @ q.mT
        return cross + cross.mT + 2 * self.beta * self.widths[:, None, None] * np.eye(c.shape[1])

    def __call__(self, t: np.ndarray) -> np.ndarray:
        """Return the covariance at each time."""
        piece, u, _ = self._locate(t)
        return interpolate(self.nodes[piece], self._middles[piece], self.nodes[piece + 1], u)

    def derivative(self, t: np.ndarray) -> np.ndarray:
        """Return the rate of change of the covariance at each time."""
        piece, u, width = self._locate(t)
        start, middle, end = self.nodes[piece], self._middles[piece], self.nodes[piece + 1]
        return ((1 - u) * (middle - 2 * start) + u * (2 * end - middle)) / width


def interpolate(start: Any, middle: Any, end: Any, t: Any) -> Any:
    """Return the covariance of a free bridge, where `middle` is C + Cᵀ + s·I with C = A·T."""
    return start * ((1 - t) * (1 - t)) + middle * (t * (1 - t)) + end * (t * t)


def information(cov: np.ndarray, tangents: np.ndarray) -> np.ndarray:
    """Return tr(S_i·cov·S_j), with {S_i, cov} = tangents[..., i, :, :], as (..., p, p)."""
    widths, axes = np.linalg.eigh(cov)
    rotated = axes.mT[..., None, :, :] @ tangents @ axes[..., None, :, :]
    weights = 0.5 / (widths[..., :, None] + widths[..., None, :])
    return np.einsum("...iab,...jab->...ij", rotated * weights[..., None, :, :], rotated)
