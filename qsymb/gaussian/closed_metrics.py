"""Closed forms of the information matrices of a family of Gaussian states.

A metric is blind to a group of gates: Wasserstein to passive ones and displacements, Fisher to all
unitary ones. So tangents are pulled back through the last such gates, to where the covariance is
simple, and solved there one pair of independent blocks at a time.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations_with_replacement
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from qsymb import scalars
from qsymb.core import InvalidInput, NoClosedForm, as_exact_matrix, check_size
from qsymb.gaussian import circuit, exact
from qsymb.gaussian.moments import symplectic_form
from qsymb.gaussian.spectrum import independent_blocks
from qsymb.gaussian.state import GaussianState
from qsymb.transport.means import arithmetic, fisher_mean

PASSIVE = ("rotate", "beamsplit", "interfere", "displace")
MAX_UNKNOWNS = 100


class Tangents(NamedTuple):
    """A covariance with ħ, and the derivatives of the mean (p, 2n) and covariance (p, 2n, 2n)."""

    cov: np.ndarray
    hbar: Any
    means: np.ndarray
    covs: np.ndarray


def pulled_back(state: GaussianState, parameters: Sequence[sp.Symbol], unitary: bool) -> Tangents:
    """Return the tangents as seen before the last passive, or the last `unitary`, gates."""
    lossy, sources, gates = circuit.split_at_last_loss(state.steps)
    active = [k + 1 for k, gate in enumerate(gates) if gate.name not in PASSIVE and not unitary]
    kept = max(active, default=0)
    base = circuit.run_exact([*lossy, *sources, *gates[:kept]], state.hbar)
    actions, _ = circuit.exact_actions(gates[kept:], state.hbar)
    size, means, covs = len(base.mean), [], []
    for symbol in parameters:
        # The later gates move a point y of the frame before them at the rate flow·y + drift.
        flow, drift = np.full((size, size), scalars.ZERO), np.full(size, scalars.ZERO)
        moving = False
        for gate, action in reversed(list(zip(gates[kept:], actions, strict=True))):
            moving = moving or any(
                symbol in getattr(value, "free_symbols", ()) for value in gate.arguments
            )
            if not moving:
                continue
            own, form = gate.quadratures, symplectic_form(len(gate.modes)).astype(object)
            if action.shift is not None:
                drift = drift + flow[:, own] @ action.shift
                drift[own] += exact.diff(action.shift, symbol)
            inverse = form @ action.matrix.T @ form.T
            flow[:, own] = flow[:, own] @ action.matrix
            flow[np.ix_(own, own)] += exact.diff(action.matrix, symbol)
            flow[own], drift[own] = inverse @ flow[own], inverse @ drift[own]
        spread = flow @ base.cov
        means.append(exact.diff(base.mean, symbol) + flow @ base.mean + drift)
        covs.append(exact.diff(base.cov, symbol) + spread + spread.T)
    return Tangents(base.cov, base.hbar, np.array(means), np.array(covs))


def inverse_form(matrix: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Return vectors·matrix⁻¹·vectorsᵀ for a positive matrix, which may vanish where they do."""
    size = len(matrix)
    work = np.block([[matrix, vectors.T], [vectors, np.full((len(vectors),) * 2, scalars.ZERO)]])
    left = list(range(size))
    while pivots := [k for k in left if work[k, k]]:
        pivot = min(pivots, key=lambda k: sum(x.size for x in work[k] if x))
        left.remove(pivot)
        others = [k for k in [*left, *range(size, len(work))] if work[pivot, k]]
        ratios = {k: work[pivot, k] / work[pivot, pivot] for k in others}
        for i, j in combinations_with_replacement(others, 2):
            work[i, j] = work[j, i] = work[i, j] - ratios[i] * work[pivot, j]
    if any(work[k, j] for k in left for j in range(size, len(work))):
        raise InvalidInput("the family leaves the physical states: a pure mode moves off them.")
    return -work[size:, size:]


def _block_pairs(covs: np.ndarray, blocks: list[np.ndarray]) -> Iterator[tuple[Any, Any, Any]]:
    """Yield each pair of blocks that some tangent touches, with that part of the tangents."""
    for left, right in combinations_with_replacement(blocks, 2):
        part = covs[:, left][:, :, right]
        if any(part.flat):
            yield left, right, part


def _matrix_form(covs: np.ndarray, blocks: list[np.ndarray], operator: Callable[..., Any]) -> Any:
    """Return tr(X_i·K⁻¹X_j)/2, where K acts between two blocks as `operator(left, right)`."""
    total = np.full((len(covs),) * 2, scalars.ZERO)
    for left, right, part in _block_pairs(covs, blocks):
        vectors, size = part.reshape(len(part), -1), len(left)
        unknowns = size * (size + 1) // 2 if left is right else size * len(right)
        check_size("This closed form", unknowns, MAX_UNKNOWNS, "unknowns", "Pass numeric=True.")
        matrix = operator(left, right)
        if left is right:
            i, j = np.triu_indices(size)
            upper, lower = i * size + j, j * size + i
            matrix = matrix[upper][:, upper] + matrix[upper][:, lower]
            vectors = vectors[:, upper]
        for group in independent_blocks(matrix, width=1):
            if any(vectors[:, group].flat):
                total = total + inverse_form(matrix[np.ix_(group, group)], vectors[:, group])
    return total


def wasserstein_form(cov: np.ndarray, means: np.ndarray, covs: np.ndarray) -> np.ndarray:
    """Return ∂_i mean·∂_j mean + tr(S_i·cov·S_j), where {S_i, cov} = ∂_i cov."""

    def lyapunov(left: np.ndarray, right: np.ndarray) -> np.ndarray:
        a, b = cov[np.ix_(left, left)], cov[np.ix_(right, right)]
        return np.kron(a, np.eye(len(b), dtype=object)) + np.kron(np.eye(len(a), dtype=object), b)

    return means @ means.T + _matrix_form(covs, independent_blocks(cov, width=1), lyapunov)


def fisher_form(tangents: Tangents, kind: str, known: exact.Signs) -> np.ndarray:
    """Return the Fisher matrix of that kind; for "sld" it is rational in the moments."""
    unit, mean = tangents.hbar / 2, fisher_mean(kind)
    cov, covs, blocks = tangents.cov / unit, tangents.covs / unit, independent_blocks(tangents.cov)
    if mean is not arithmetic:
        return _monotone_form(Tangents(cov, tangents.hbar, tangents.means, covs), kind, known)

    def stein(left: np.ndarray, right: np.ndarray) -> np.ndarray:
        forms = np.kron(symplectic_form(len(left) // 2), symplectic_form(len(right) // 2))
        return np.kron(cov[np.ix_(left, left)], cov[np.ix_(right, right)]) - forms.astype(object)

    total = _matrix_form(covs, blocks, stein)
    for block in blocks:
        total = total + inverse_form(tangents.cov[np.ix_(block, block)], tangents.means[:, block])
    return total


def infinite_fisher(kind: str) -> InvalidInput:
    """Return the error for a metric that is infinite on pure modes."""
    return InvalidInput(
        f'the "{kind}" metric is infinite, since the family moves a pure mode. Use kind="sld" '
        'or "wigner-yanase", or mix the state.'
    )


def _monotone_form(tangents: Tangents, kind: str, known: exact.Signs) -> np.ndarray:
    """Return the sum in `numeric_metrics.fisher_matrix` for a product of modes, cov in ħ/2."""
    cov, blocks = tangents.cov, independent_blocks(tangents.cov)
    if any(len(block) > 2 for block in blocks):
        raise NoClosedForm(
            f'the "{kind}" metric has a closed form here only for unitary gates on a product of '
            'single modes. Pass numeric=True, or use kind="sld".'
        )
    form, photons, shapes = symplectic_form(1).astype(object), {}, {}
    for block in blocks:
        own = cov[np.ix_(block, block)]
        value = exact.tidy(scalars.sqrt(exact.determinant(own)), known)
        photons[block[0]], shapes[block[0]] = (value - 1) / 2, exact.inverse(own) * value

    def weighted(gram: np.ndarray, a: Any, b: Any) -> np.ndarray:
        if not any(gram.flat) or (a == 0 and b == 0):
            return gram * 0
        if (not a or not b) and kind != "wigner-yanase":
            raise infinite_fisher(kind)
        return gram / exact.tidy(fisher_mean(kind)(a, b, scalars), known)

    total = np.full((len(tangents.means),) * 2, scalars.ZERO)
    for block in blocks:
        n, moves = photons[block[0]], tangents.means[:, block]
        total = total + weighted(moves @ shapes[block[0]] @ moves.T / tangents.hbar, n, n + 1)
    for left, right, part in _block_pairs(tangents.covs, blocks):
        n, m, share = photons[left[0]], photons[right[0]], 16 if left is right else 8
        whitened = (shapes[left[0]] @ part @ shapes[right[0]]).reshape(len(part), -1)
        turned = (form @ part @ form.T).reshape(len(part), -1)
        flat = part.reshape(len(part), -1).T
        total = total + weighted((whitened + turned) @ flat / share, n * (m + 1), m * (n + 1))
        total = total + weighted((whitened - turned) @ flat / share, n * m, (n + 1) * (m + 1))
    return total


def physical_margins(state: GaussianState) -> list[sp.Expr]:
    """Return expressions that are all positive inside the set where the state is physical."""
    margins = []
    for value, bounded in circuit.ranges(state.steps):
        margins += scalars.to_scalars([value, 1 - value][: 1 + bounded])
    for step in state.steps:
        if step.name != "prepare" or not getattr(step.arguments[1], "free_symbols", None):
            continue
        cov, hbar = exact.to_arrays([as_exact_matrix(step.arguments[1], "cov"), state.hbar])
        whole = cov + symplectic_form(len(cov) // 2).astype(object) * (scalars.I * hbar[()] / 2)
        for block in independent_blocks(cov):
            # Sylvester's criterion. A minor that is always zero belongs to a pure mode.
            rest, minor = whole[np.ix_(block, block)], scalars.ONE
            while len(rest):
                pivot, row, column, rest = rest[0, 0], rest[0, 1:], rest[1:, 0], rest[1:, 1:]
                if pivot:
                    minor, rest = minor * pivot, rest - np.outer(column, row / pivot)
                    margins.append(minor.real)
    return list(dict.fromkeys(margin.expr for margin in margins if scalars.sign(margin) != 1))
