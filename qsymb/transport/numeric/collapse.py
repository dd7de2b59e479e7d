"""The calculus of a generator that is given by collapse operators.

Under detailed balance c_ω* = e^(−ω/2) c_−ω for the modular eigenvectors c_ω. So they and their
frequencies are the singular vectors and values of the adjoint map on the span of the operators, and
σ then follows from [V, log σ] = ω V. A null vector of the generator would lose the small
eigenvalues of a cold σ.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy

from qsymb.core import InvalidInput
from qsymb.transport.numeric.constructors import as_operators, as_rows
from qsymb.transport.numeric.dissipator import Dissipator, check_ergodic, undo_double_commutator
from qsymb.transport.numeric.jumps import JumpCalculus
from qsymb.transport.numeric.space import Space, dagger, hermitian_part

_BALANCE = 1e-9


def from_collapse_operators(c_ops: Sequence[Any]) -> JumpCalculus:
    """Return the calculus of dρ/dt = Σ (c ρ c* − {c* c, ρ}/2).

    >>> down, up = np.sqrt(3) * np.eye(2, k=1), np.eye(2, k=-1)
    >>> from_collapse_operators([down, up]).sigma.real.round(12)
    array([[0.75, 0.  ],
           [0.  , 0.25]])
    """
    given = as_operators(c_ops, "c_ops")
    space = Space(given.shape[-1])
    operators = space.traceless(given)
    drive = np.tensordot(space.trace(given).conj() / space.dimension, operators, 1)
    if _norms(drive - dagger(drive)) > _BALANCE * (_norms(given) ** 2).sum():
        raise _unbalanced("their multiples of the identity add a Hamiltonian to the generator")
    operators = operators[_norms(operators) > 1e-15 * _norms(given)]
    if not len(operators):
        check_ergodic(as_rows(0 * given), space)
    jumps, frequencies = _modular_eigenvectors(operators)
    rows = as_rows(jumps)
    check_ergodic(rows, space)

    units = jumps / space.spread(_norms(jumps))
    image = np.tensordot(frequencies, dagger(units) @ units - units @ dagger(units), 1)
    dissipator = Dissipator(rows, 1 / _norms(jumps), space.dimension)
    log_sigma = hermitian_part(undo_double_commutator(dissipator, space.traceless(image)))
    log_sigma -= scipy.special.logsumexp(space.eigenvalues(log_sigma)) * space.one
    found, misses = _rayleigh(jumps, log_sigma)
    if max(misses.max(), abs(found - frequencies).max()) > _BALANCE * (1 + abs(found).max()):
        raise _unbalanced("no one state is in equilibrium with every pair of opposite jumps")

    own, misses = _rayleigh(operators, log_sigma)
    if misses.max() < 1e-12:
        jumps, frequencies = operators * space.spread(np.exp(own / 4) / np.sqrt(2)), own
    return JumpCalculus(space, as_rows(jumps), frequencies, log_sigma)


def _norms(matrices: np.ndarray) -> np.ndarray:
    return np.linalg.norm(matrices, axis=(-2, -1))


def _unbalanced(reason: str) -> InvalidInput:
    return InvalidInput(f"c_ops break detailed balance: {reason}.")


def _rayleigh(operators: np.ndarray, log_sigma: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the ω that best fit [V, log σ] = ω V, and by how much they miss."""
    units = operators / _norms(operators)[:, None, None]
    images = units @ log_sigma - log_sigma @ units
    frequencies = (units.conj() * images).sum(axis=(1, 2)).real
    return frequencies, _norms(images - frequencies[:, None, None] * units)


def _modular_eigenvectors(operators: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return jumps that are closed under adjoints and give the same generator, and their ω."""
    shape, sizes = operators.shape[1:], _norms(operators)
    rows = operators.reshape(len(operators), -1)
    # The span comes from operators of unit size, so that a slow jump counts as much as a fast one.
    mixing, values, span = np.linalg.svd(rows / sizes[:, None], full_matrices=False)
    rank = np.count_nonzero(values > 1e-13)
    span = span[:rank] * rows.any(axis=0)
    mirrored = dagger(span.reshape(-1, *shape)).reshape(rank, -1)
    adjoint = mirrored @ dagger(span)
    if (np.linalg.norm(mirrored - adjoint @ span, axis=1) * values[:rank]).max() > _BALANCE:
        check_ergodic(as_rows(np.concatenate([operators, dagger(operators)])), Space(shape[0]))
        raise _unbalanced(
            "some jump has no reverse, as at zero temperature, so no faithful state is in "
            "equilibrium. Add the reverse jump with a positive rate"
        )
    weighted = sizes[:, None] * mixing[:, :rank] * values[:rank]
    factor: Any = np.linalg.qr(weighted[np.argsort(-sizes)], mode="r")
    _, gains, directions = np.linalg.svd(factor.conj() @ adjoint @ np.linalg.inv(factor))
    frequencies = 2 * np.log(np.maximum(gains, 1e-150))
    jumps = (directions @ factor @ span).reshape(-1, *shape)
    jumps *= np.exp(frequencies / 4)[:, None, None] / np.sqrt(2)
    # Large singular values are the accurate ones, and the falling jumps mirror the rising ones.
    rising = frequencies > _BALANCE
    level = slice(rising.sum(), rank - rising.sum())
    still = np.concatenate([hermitian_part(jumps[level]), hermitian_part(1j * jumps[level])])
    still = still[_norms(still) > 1e-14 * np.tile(_norms(jumps[level]), 2)]
    return (
        np.concatenate([jumps[rising], dagger(jumps[rising]), still]),
        np.concatenate([frequencies[rising], -frequencies[rising], np.zeros(len(still))]),
    )
