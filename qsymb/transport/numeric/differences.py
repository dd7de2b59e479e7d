"""Divided differences of a mean, which give the derivatives of m(ρ, ρ) in ρ's eigenbasis.

A quotient (f(a) − f(c))/(a − c) cancels as eigenvalues meet. Here a moves to a(1 + w) and c to
c(1 − w) for a small complex w, so they never meet. The quotient is analytic in w, swapping a and c
reverses w, and w² is imaginary: so its real symmetric part is off by only |w|⁴. First differences
keep 13 digits whatever the spectrum, and second differences 9.
"""

from functools import cached_property

import numpy as np

from qsymb.transport.means import Mean, arithmetic, on_arrays

_SHIFT = 5e-4 * (1 + 1j)
_CHUNK_ENTRIES = 2**21
_UP_DOWN = np.array([1 + _SHIFT, 1 - _SHIFT])


class MeanTable:
    """The table m(e^(ω/2) λ_a, e^(−ω/2) λ_b) for eigenvalues (..., d) and frequencies (g,).

    Results have the axes (..., g) and then their own indices. In m[a, c; b] the first argument is
    differenced between λ_a and λ_c, and the second is held at λ_b.
    """

    def __init__(self, mean: Mean, eigenvalues: np.ndarray, frequencies: np.ndarray) -> None:
        self.mean = mean
        self.is_linear = mean is arithmetic
        self._eigenvalues = eigenvalues[..., None, :]
        self._tilt = np.exp(frequencies / 2)[:, None]
        self._left = (self._eigenvalues * self._tilt)[..., :, None]
        self._right = (self._eigenvalues / self._tilt)[..., None, :]
        self.values = on_arrays(mean, self._left, self._right)

    @cached_property
    def _shifted(self) -> np.ndarray:
        """The table with its first argument moved up, and moved down."""
        return on_arrays(self.mean, np.multiply.outer(_UP_DOWN, self._left), self._right)

    @cached_property
    def _reciprocal_gaps(self) -> np.ndarray:
        up, down = np.multiply.outer(_UP_DOWN, self._eigenvalues)
        gaps = up[..., :, None] - down[..., None, :]
        # No family of constant rank moves within the kernel, where the gap is zero.
        return np.divide(1, gaps, where=gaps != 0, out=np.zeros_like(gaps))

    def slopes(self, columns: slice = slice(None)) -> np.ndarray:
        """Return m[a, c; b], indexed [a, c, b], for the b in `columns`."""
        if self.is_linear:
            shape = self.values[..., None, columns].shape
            return np.broadcast_to(
                self._tilt[..., None, None] / 2, (*shape[:-2], shape[-3], shape[-1])
            )
        up, down = self._shifted[..., columns]
        rises = up[..., :, None, :] - down[..., None, :, :]
        slopes = (rises * self._reciprocal_gaps[..., None]).real
        return (slopes + slopes.swapaxes(-2, -3)) / 2

    def left_forces(self, fields: np.ndarray) -> np.ndarray:
        """Return Σ_jb m[a, c; b] X_jab conj(Y_jcb) for each two fields X, Y (..., p, g, s, d, d).

        That is the gradient of ⟨Y, m(ρ, ρ) X⟩ in its first ρ, of shape (..., p, p, d, d).
        """
        *lead, p, g, s, d, _ = fields.shape
        columns = np.einsum("...pgsab->...gbpas", fields).reshape(*lead, g, d, p * d, s)
        width = max(1, _CHUNK_ENTRIES * s // (columns.size * p))
        total = np.zeros((*lead, p, p, d, d), complex)
        for start in range(0, d, width):
            chunk = columns[..., start : start + width, :, :]
            products = (chunk @ chunk.conj().mT).reshape(*lead, g, -1, p, d, p, d)
            slopes = self.slopes(slice(start, start + width))
            total += np.einsum("...gacb,...gbpaqc->...pqac", slopes, products)
        return total

    def bends(self) -> np.ndarray:
        """Return m[a, c, e; b], indexed [a, c, e, b], up to a part that is odd in (a, e)."""
        gaps = np.multiply.outer(_UP_DOWN, self._eigenvalues)[..., None]
        gaps = gaps - self._eigenvalues[..., None, :]
        up, down = (self._shifted[..., None, :] - self.values[..., None, :, :]) / gaps[..., None]
        rises = up[..., None, :] - down.swapaxes(-2, -3)[..., None, :, :, :]
        return (rises * self._reciprocal_gaps[..., :, None, :, None]).real

    def twists(self) -> np.ndarray:
        """Return m[a, c; b, e], indexed [a, c, b, e], up to a part that is odd in both pairs."""
        left = np.multiply.outer(_UP_DOWN, self._left)
        corners = on_arrays(self.mean, left[:, None], np.multiply.outer(_UP_DOWN, self._right))
        gaps = self._reciprocal_gaps
        up, down = (corners[0][..., None, :] - corners[1][..., None, :, :]) * gaps[..., None]
        return ((up[..., None] - down[..., None, :]) * gaps[..., None, None, :, :]).real


def pointwise_derivatives(
    mean: Mean, a: np.ndarray, b: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return ∂m/∂a and ∂²m/∂a² entry by entry. Entries with a = 0 count only for a linear mean."""
    if mean is arithmetic:
        return np.full(a.shape, 0.5), np.zeros(a.shape)
    up, down = on_arrays(mean, np.multiply.outer(_UP_DOWN, a), b)
    steps = np.where(a > 0, a, 1) * _SHIFT
    bends = (up + down - 2 * on_arrays(mean, a, b)) / steps / steps
    return ((up - down) / (2 * steps)).real, bends.real
