"""The least action of a chain of free bridges whose nodes obey cov + iν ≥ 0 (ħ = 2).

This is a primal-dual interior point method with Mehrotra's corrector. The action is convex, and
with P, Q and c as in `bures`, a piece of duration h from A to B has

    h·∇_A = I − Q·Qᵀ,    h·∇_B = I − P·Pᵀ,
    h·d²  = Σ_ij (Pᵀ·dB·P − Qᵀ·dA·Q)_ij² / (c_i + c_j + 2βh).

So Newton's system is block tridiagonal, with the upper triangle of each inner node as unknowns.
"""

from typing import NamedTuple

import numpy as np
import scipy

from qsymb.gaussian.bures import Chain
from qsymb.gaussian.moments import symplectic_form

MAX_ITERATIONS = 60


class Solution(NamedTuple):
    """A chain, the constraint's force on each inner node, and a bound on its excess action."""

    chain: Chain
    forces: np.ndarray
    gap: float


class _Newton:
    """Newton's system, for nodes of one size."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.rows, self.columns = np.triu_indices(size)
        self.counts = np.where(self.rows == self.columns, 1.0, 2.0)
        self.slots = np.zeros((size, size), int)
        self.slots[self.rows, self.columns] = np.arange(len(self.rows))
        self.slots[self.columns, self.rows] = np.arange(len(self.rows))

    def _sandwich(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """Return the matrices of X → left·X·rightᵀ, between upper triangles."""
        i, j = self.rows, self.columns
        first, second = left[:, i], right[:, j]
        return (first[..., i] * second[..., j] + first[..., j] * second[..., i]) * (self.counts / 2)

    def factor(self, chain: Chain, duals: np.ndarray, inverses: np.ndarray) -> None:
        p, q, c = chain.coupling
        widths, unknowns = chain.widths[:, None], len(self.rows)
        spread = c[:, self.rows] + c[:, self.columns] + 2 * chain.beta * widths
        roots = np.sqrt(self.counts / (widths * spread))[..., None]
        arriving = self._sandwich(p[:-1].mT, p[:-1].mT) * roots[:-1]
        leaving = self._sandwich(q[1:].mT, q[1:].mT) * roots[1:]
        walls = self._sandwich(duals, inverses.conj()) + self._sandwich(inverses, duals.conj())
        # Row k of a node's strip, read from column k on, is a column of LAPACK's band storage.
        strips = np.zeros((len(duals), unknowns, 3 * unknowns))
        strips[..., :unknowns] = (
            arriving.mT @ arriving + leaving.mT @ leaving + walls.real * (self.counts[:, None] / 2)
        )
        strips[:-1, :, unknowns : 2 * unknowns] = -leaving[:-1].mT @ arriving[1:]
        node, row, column = strips.strides
        band = np.lib.stride_tricks.as_strided(
            strips, (len(duals), unknowns, 2 * unknowns), (node, row + column, column)
        )
        self.cholesky = scipy.linalg.cholesky_banded(
            band.reshape(-1, 2 * unknowns).T, overwrite_ab=True, lower=True, check_finite=False
        )

    def solve(self, residual: np.ndarray) -> np.ndarray:
        packed = residual[:, self.rows, self.columns] * self.counts
        step = scipy.linalg.lapack.dpbtrs(self.cholesky, packed.ravel(), lower=1)[0]
        return step.reshape(packed.shape)[:, self.slots]


def _hermitian(matrices: np.ndarray) -> np.ndarray:
    return (matrices + matrices.mT.conj()) / 2


def _room(whiteners: np.ndarray, steps: np.ndarray) -> float:
    """Return how far positive matrices, given by their inverse factors, can go along `steps`."""
    least = np.linalg.eigvalsh(whiteners @ steps @ whiteners.mT.conj()).min()
    return float(-1 / min(least, -1e-3))


def minimize_action(chain: Chain, excess: float, tolerance: float) -> Solution:
    """Descend from strictly physical nodes, about `excess` above the least action.

    Stop at a gap of `tolerance`, or where rounding allows no further progress.
    """
    size = chain.nodes.shape[-1]
    form, identity = 1j * symplectic_form(size // 2), np.eye(size)
    newton, widths = _Newton(size), chain.widths[:, None, None]
    shares = (widths[:-1] + widths[1:]) / (2 * size)
    duals = excess * shares * _hermitian(np.linalg.inv(chain.nodes[1:-1] + form))
    best, stalls = Solution(chain, duals.real, np.inf), 0
    for _ in range(MAX_ITERATIONS):
        slacks = chain.nodes[1:-1] + form
        try:
            whiteners = np.linalg.inv(np.linalg.cholesky(np.concatenate([slacks, duals])))
            inverses = whiteners[: len(duals)].mT.conj() @ whiteners[: len(duals)]
            newton.factor(chain, duals, inverses)
        except np.linalg.LinAlgError:
            break
        p = chain.coupling[0][:-1]
        gradient = (identity - p @ p.mT) / widths[:-1] - chain.drifts[1:] / widths[1:]
        step = newton.solve(-gradient)
        overlap = np.vdot(duals, slacks).real
        # The duality gap, with the Newton decrement for what is left of the Lagrangian's slope.
        residual = duals.real - gradient
        gap = overlap + np.vdot(residual, newton.solve(residual))
        stalls = stalls + 1 if gap > 0.9 * best.gap else 0
        if gap < best.gap:
            best = Solution(chain, duals.real, float(gap))
        if gap <= tolerance or stalls > 6:
            break
        dual_step = -duals - _hermitian(duals @ step @ inverses)
        reach = min(1.0, _room(whiteners, np.concatenate([step, dual_step])))
        shrink = np.vdot(duals + reach * dual_step, slacks + reach * step).real / overlap
        centre = max(overlap * abs(shrink) ** 2.5, tolerance / 4) * shares * inverses
        centre -= _hermitian(dual_step @ step @ inverses)
        step = newton.solve(centre.real - gradient)
        dual_step = centre - duals - _hermitian(duals @ step @ inverses)
        room = _room(whiteners, np.concatenate([step, dual_step]))
        reach = min(1.0, room * (0.9 + 0.09 * min(room, 1.0)))
        nodes = chain.nodes.copy()
        nodes[1:-1] += reach * step
        chain, duals = Chain(chain.times, nodes, chain.beta), duals + reach * dual_step
    return best
