"""From a Gaussian state's mean and covariance to the matrix, loops and prefactor of its hafnians.

The Fock matrix elements of a Gaussian state have the generating function

    Σ ⟨m|ρ|n⟩ zᵐ wⁿ / √(m! n!) = Pr(0) exp(z·B·z/2 + w·B*·w/2 + z·C·w + γ·z + γ*·w),

so Pr(n) = Pr(0) lhaf([[B, C], [C*, B*]], loops (γ, γ*), repeats (n, n)) / n!. A pure state has
C = 0, and then Pr(n) = Pr(0) |lhaf(B, loops γ, repeats n)|² / n!.

`xp` is a namespace with NumPy's `concatenate`, `conj` and `sqrt`, and two more functions:
`complex(real, imag)`, and `invert(matrix)`, which gives the inverse and the logarithm of the
determinant of a real positive matrix. Nothing complex is inverted, which XLA could not compile.
"""

from typing import Any, NamedTuple

import numpy as np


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


def bargmann(mean: Any, cov: Any, hbar: Any, xp: Any) -> Bargmann:
    """Return the coefficients for `mean` (..., 2m) and `cov` (..., 2m, 2m), ordered x₁, p₁, …."""
    identity = np.eye(cov.shape[-1], dtype=int)
    # I − Q⁻¹ is formed as Q⁻¹(Q − I), which keeps the relative accuracy of weak light.
    excess = (2 * cov - hbar * identity) / (2 * hbar)
    inverse, log_determinant = xp.invert(excess + identity)
    kernel = inverse @ excess / 2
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
