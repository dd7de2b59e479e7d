"""Observables of a Gaussian state from its moments, written once for floats, symbols and tensors.

`mean` has shape (2n,) and `cov` (2n, 2n). Photon statistics take the excess over the vacuum,
cov/(ħ/2) − I, in place of `cov`, since that keeps its digits for weak light. `xp` is a namespace
with the members of `NUMPY`.
"""

import math
from types import SimpleNamespace
from typing import Any

import numpy as np

NUMPY = SimpleNamespace(
    pi=math.pi,
    einsum=np.einsum,
    exp=np.exp,
    log=np.log,
    maximum=np.maximum,
    constant=np.asarray,  # from a NumPy array of integers
    inv=np.linalg.inv,
    inverse_root_det=lambda matrix: np.exp(-np.linalg.slogdet(matrix)[1] / 2),
    cholesky=np.linalg.cholesky,
    svdvals=np.linalg.svdvals,
)


def symplectic_form(modes: int, transposed: tuple[int, ...] = ()) -> np.ndarray:
    """Return the integer matrix ν = ⊕ [[0, 1], [−1, 0]], negated on the transposed modes."""
    signs = np.eye(modes, dtype=int)
    signs[list(transposed)] *= -1
    return np.kron(signs, [[0, 1], [-1, 0]])


def _sum_blocks(matrix: Any) -> Any:
    return matrix[::2, ::2] + matrix[::2, 1::2] + matrix[1::2, ::2] + matrix[1::2, 1::2]


def mean_photons(xp: Any, mean: Any, excess: Any, hbar: Any) -> Any:
    """Return ⟨n_j⟩ for each mode."""
    quadratures = xp.einsum("ii->i", excess) / 4 + mean * mean / (2 * hbar)
    return quadratures[::2] + quadratures[1::2]


def photon_covariance(xp: Any, mean: Any, excess: Any, hbar: Any) -> Any:
    """Return ⟨n_j n_k⟩ − ⟨n_j⟩⟨n_k⟩: the normally ordered part, plus shot noise."""
    ordered = _sum_blocks(excess * (excess / 8 + mean[:, None] * mean[None, :] / (2 * hbar)))
    identity = xp.constant(np.eye(ordered.shape[-1], dtype=int))
    return ordered + identity * mean_photons(xp, mean, excess, hbar)


def _quadratic(xp: Any, matrix: Any, x: Any) -> Any:
    return xp.einsum("...i,...i->...", x @ matrix, x)


def log_characteristic(xp: Any, mean: Any, cov: Any, x: Any) -> tuple[Any, Any]:
    """Return the real and imaginary parts of log χ(x) = −x·cov·x/2 + i x·mean; x is (..., 2n)."""
    return -_quadratic(xp, cov, x) / 2, xp.einsum("...i,i->...", x, mean)


def wigner(xp: Any, mean: Any, cov: Any, x: Any) -> Any:
    """Return the normal density with these moments at x, of shape (..., 2n)."""
    exponent = -_quadratic(xp, xp.inv(cov), x - mean) / 2
    return xp.exp(exponent) * xp.inverse_root_det(cov * (2 * xp.pi))


def husimi(xp: Any, mean: Any, cov: Any, hbar: Any, x: Any) -> Any:
    """Return the Q function at x, which integrates to 1: the Wigner function blurred by vacuum."""
    return wigner(xp, mean, cov + xp.constant(np.eye(cov.shape[-1], dtype=int)) * hbar / 2, x)


def doubled_spectrum(xp: Any, cov: Any, transposed: tuple[int, ...] = ()) -> Any:
    """Return each symplectic eigenvalue twice, after transposing the given modes."""
    form = symplectic_form(cov.shape[-1] // 2, transposed)
    factor = xp.cholesky(cov)
    return xp.svdvals(xp.einsum("ji->ij", factor) @ xp.constant(form) @ factor)


def log_negativity(xp: Any, cov: Any, hbar: Any, modes: tuple[int, ...]) -> Any:
    """Return Σ max(0, −log(2ν/ħ)) over the symplectic eigenvalues ν of the partial transpose."""
    logs = xp.log(doubled_spectrum(xp, cov, modes) * (2 / hbar))
    return xp.einsum("i->", xp.maximum(-logs, 0.0)) / 2
