"""From a Gaussian state's mean and covariance to the matrix, loops and prefactor of its hafnians.

The Fock matrix elements of a Gaussian state have the generating function

    Σ ⟨m|ρ|n⟩ zᵐ wⁿ / √(m! n!) = Pr(0) exp(z·B·z/2 + w·B*·w/2 + z·C·w + γ·z + γ*·w),

so Pr(n) = Pr(0) lhaf([[B, C], [C*, B*]], loops (γ, γ*), repeats (n, n)) / n!. A pure state has
C = 0, and then Pr(n) = Pr(0) |lhaf(B, loops γ, repeats n)|² / n!.

`xp` is the namespace of `recurrence`, with NumPy's `conj`, `real` and `sqrt` and three more
functions: `complex(real, imag)`; `constant(array)`, for an array of Python integers of any size;
and `invert(matrix)`, the inverse and the logarithm of the determinant of a real positive matrix.
Nothing complex is inverted, which XLA could not compile.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from qsymb.photons.recurrence import hafnians


class Bargmann(NamedTuple):
    """The coefficients of the generating function, with any leading axes."""

    squeezing: Any  # B, symmetric
    mixing: Any  # C, Hermitian
    loops: Any  # γ
    log_vacuum: Any  # log Pr(0)

    def doubled(self, xp: Any = np) -> tuple[Any, Any]:
        """Return the matrix [[B, C], [C*, B*]] and the loops (γ, γ*)."""
        kets = xp.concatenate([self.squeezing, self.mixing], axis=-1)
        bras = xp.conj(xp.concatenate([self.mixing, self.squeezing], axis=-1))
        loops = xp.concatenate([self.loops, xp.conj(self.loops)], axis=-1)
        return xp.concatenate([kets, bras], axis=-2), loops

    def odds(self, patterns: np.ndarray, pure: bool, displaced: bool, xp: Any) -> Any:
        """Return Pr(n)/Pr(0), of shape (..., k), for the constant `patterns` of shape (k, m)."""
        if pure:
            amplitudes = hafnians(self.squeezing, patterns, self.loops if displaced else None, xp)
            values = amplitudes * xp.conj(amplitudes)
        else:
            matrix, loops = self.doubled(xp)
            values = hafnians(matrix, np.tile(patterns, 2), loops if displaced else None, xp)
        factorials = [math.prod(map(math.factorial, pattern)) for pattern in patterns.tolist()]
        return xp.real(values) / xp.constant(np.array(factorials, dtype=object))


def bargmann(mean: Any, excess: Any, hbar: Any, xp: Any, bright: Any = None) -> Bargmann:
    """Return the coefficients for `mean` (..., 2m) and `excess` = cov/(ħ/2) − I (..., 2m, 2m).

    `bright` may mask the quadratures of a NumPy state that are far from the vacuum's.
    """
    # With Q the Husimi covariance, I − Q⁻¹ as Q⁻¹(Q − I) keeps the relative accuracy of weak light.
    inverse, log_determinant = xp.invert(excess / 2 + np.eye(excess.shape[-1], dtype=int))
    kernel = inverse @ excess / 4
    if bright is not None:
        kernel[:, bright] = (np.eye(len(bright)) - inverse)[:, bright] / 2
    xx, xq = kernel[..., 0::2, 0::2], kernel[..., 0::2, 1::2]
    qx, qq = kernel[..., 1::2, 0::2], kernel[..., 1::2, 1::2]
    pull = inverse @ mean[..., :, None]
    loops = pull[..., 0] / xp.sqrt(2 * hbar)
    return Bargmann(
        squeezing=xp.complex(xx - qq, qx + xq),
        mixing=xp.complex(xx + qq, qx - xq),
        loops=xp.complex(loops[..., 0::2], loops[..., 1::2]),
        log_vacuum=-((mean[..., None, :] @ pull)[..., 0, 0] / hbar + log_determinant) / 2,
    )
