"""The chain rule that samples a Gaussian state, one mode at a time and many shots at once.

A mixed state is a pure one under a random displacement. A pure one has the wave function
ψ(z) = exp(z·B·z/2 + γ·z), and heterodyne detection, which is easy to sample, fixes z_k = α_k*.
So all modes get a heterodyne outcome first. Then, for each mode k in turn, that outcome is
forgotten and a photon number is drawn, given the numbers before k and the outcomes after it. The
amplitudes are loop hafnians of B, of half the size that the mixed state would need, with the loops
γ + Σ_{j>k} B_j z_j.

A click detector stops at its first photon. It absorbs the mode gradually, and the share t that is
left at the click gets a new heterodyne outcome w, so z_k = √t w*. Each click then adds one index to
the later hafnians, however bright its mode is.
"""

import math
from typing import Any, NamedTuple

import numpy as np
import scipy

from qsymb.core import TooLarge
from qsymb.gaussian import GaussianState
from qsymb.gaussian.moments import symplectic_form
from qsymb.photons import light
from qsymb.photons.pairing import pairs_of

# Counts whose total probability is below the step of a uniform random float cannot be drawn.
LOG_RESOLUTION = 53 * math.log(2)
TOLERANCE = 1e-7
MAX_POISSON = 1e18


class Chain(NamedTuple):
    """A state prepared for sampling. Quadratures are in units where the vacuum's variance is 1."""

    clicks: bool
    squeezing: np.ndarray  # B
    mean: np.ndarray
    noise: np.ndarray  # a root of the covariance of the random displacement
    husimi: np.ndarray  # a root of the covariance of the pure state's heterodyne outcome
    photons: np.ndarray  # the mean count of each mode
    reach: np.ndarray  # for each mode, a count that is out of reach

    @classmethod
    def of(cls, state: GaussianState, clicks: bool) -> Chain:
        mean, _, excess, hbar = state.floats
        light.check_variance(excess)
        mean = mean * math.sqrt(2 / hbar)
        pure, noise = _split_noise(excess)
        floor = light.NOISE * len(excess) * (1 + abs(excess).max()) * noise.any()
        squeezing = light.float_form(mean, pure, 2, floor).squeezing
        husimi = np.linalg.cholesky(pure + 2 * np.eye(len(pure)))
        photons = (excess.diagonal() + mean**2).reshape(-1, 2).sum(axis=1).clip(0) / 4
        if photons.max() > MAX_POISSON:
            raise TooLarge(f"A mode holds {photons.max():.0e} photons; the limit is {MAX_POISSON}.")
        return cls(clicks, squeezing, mean, noise, husimi, photons, _reach(mean, excess))

    def log2_typical_states(self) -> float:
        """Return log₂ of the size of the largest table in a typical shot."""
        photons = self.photons
        bits = (photons / (1 + photons) if self.clicks else np.log1p(photons)) / 2
        sizes = (
            bits[:mode] @ linked[:mode] + math.log2(self.reach[mode])
            for mode, linked in self._links()
            if linked is not None
        )
        return max(sizes, default=0)

    def _links(self) -> Any:
        """Yield each mode and a mask of earlier ones that B joins to it, or None if coherent."""
        labels = np.arange(len(self.squeezing))
        for mode, row in enumerate(self.squeezing):
            linked = np.isin(labels, labels[:mode][row[:mode] != 0])
            labels[linked] = mode
            yield mode, linked if row[: mode + 1].any() else None

    def draw(self, shots: int, generator: np.random.Generator) -> np.ndarray:
        """Return `shots` patterns."""
        centres = self.mean + generator.normal(size=(shots, self.noise.shape[1])) @ self.noise.T
        outcomes = centres + generator.normal(size=centres.shape) @ self.husimi.T
        alphas, z = centres.view(complex) / 2, outcomes.view(complex).conj() / 2
        loops = alphas + (z - alphas.conj()) @ self.squeezing
        counts = np.zeros(z.shape, np.int64)
        for mode, linked in self._links():
            loops -= z[:, mode, None] * self.squeezing[mode]
            if linked is None:
                counts[:, mode] = generator.poisson(abs(loops[:, mode]) ** 2)
            else:
                amplitudes = self._amplitudes(mode, np.flatnonzero(linked), loops, counts)
                counts[:, mode] = _choose(abs(amplitudes) ** 2, generator)
            if self.clicks and self.squeezing[mode, mode + 1 :].any():
                lit = np.flatnonzero(counts[:, mode])
                left = generator.random(len(lit)) ** (1 / counts[lit, mode])
                radii = np.sqrt(left * generator.gamma(counts[lit, mode]))
                if linked is None:
                    # |exp(γz)|² on a circle.
                    gamma = loops[lit, mode]
                    angles = generator.vonmises(-np.angle(gamma), 2 * abs(gamma) * radii)
                else:
                    angles = _click_angles(amplitudes[lit], radii, generator)
                loops[lit] += (radii * np.exp(1j * angles))[:, None] * self.squeezing[mode]
            if self.clicks:
                counts[:, mode] = counts[:, mode] > 0
        return counts

    def _amplitudes(
        self, mode: int, earlier: np.ndarray, loops: np.ndarray, counts: np.ndarray
    ) -> np.ndarray:
        """Return each shot's amplitudes of 0, 1, 2, … photons in `mode`, the largest being 1."""
        from qsymb.photons import floating, kernels

        chosen = np.append(earlier, mode)
        matrix = self.squeezing[np.ix_(chosen, chosen)]
        loops, repeats = loops.take(chosen, axis=1), counts.take(chosen, axis=1)
        amplitudes = _raw_amplitudes(matrix, loops, repeats, int(self.reach[mode]), 1)
        gap = 0.0
        # Rounding errors grow only in bright light, where a second rounding shows them.
        bright = np.flatnonzero(repeats.sum(axis=1) > kernels.LONG_PRODUCT // 2)
        if len(bright):
            width = amplitudes.shape[1]
            again = _raw_amplitudes(matrix, loops[bright], repeats[bright], width, floating.NUDGE)
            gap = abs(again - amplitudes[bright]).max()
        if not (np.isfinite(amplitudes).all() and gap <= TOLERANCE):
            raise TooLarge(
                f"The light is too bright to sample in floats: mode {mode} holds "
                f"{self.photons[mode]:.0f} photons and is entangled or squeezed. Use less light."
            )
        return amplitudes


def _raw_amplitudes(
    matrix: np.ndarray, loops: np.ndarray, repeats: np.ndarray, width: int, nudge: float
) -> np.ndarray:
    from qsymb.photons import floating, tables

    last = len(matrix) - 1
    # The table holds hafnians over ⌊n/2⌋!, which exceed amplitudes by about √2 for each photon.
    scales = np.append(np.full(last, nudge), nudge / math.sqrt(2))
    matrix, loops = matrix * scales * scales[:, None], loops * scales
    values = floating.small_hafnians(matrix, loops, repeats, last, width)
    for shot in np.flatnonzero(np.isnan(values[:, 0])):
        pairs = pairs_of(repeats[shot], last, width - 1)
        table, _ = tables.fill_table(matrix, loops[shot], pairs)
        stride = len(table) // (width + width % 2)
        values[shot] = table[stride - 1 :: stride][:width]
    n, log_factorial = np.arange(width), scipy.special.gammaln
    with np.errstate(all="ignore"):
        values *= np.exp(
            log_factorial(n // 2 + 1) - log_factorial(n + 1) / 2 - n * math.log(scales[-1])
        )
        return values / abs(values).max(axis=1, keepdims=True)


def _choose(weights: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """Draw one column for each row, in proportion to its weights."""
    cumulative = weights.cumsum(axis=1)
    return (cumulative <= generator.random((len(weights), 1)) * cumulative[:, -1:]).sum(axis=1)


def _click_angles(
    amplitudes: np.ndarray, radii: np.ndarray, generator: np.random.Generator
) -> np.ndarray:
    """Draw θ in proportion to |ψ′(r e^(iθ))|², where ψ(z) = Σ ψ_n zⁿ/√n!, by rejection."""
    n = np.arange(1, amplitudes.shape[1])
    with np.errstate(divide="ignore", under="ignore"):
        logs = np.log(amplitudes[:, 1:] * n) - scipy.special.gammaln(n + 1) / 2
        logs += scipy.special.xlogy(n - 1, radii[:, None])
        series = np.exp(logs - logs.real.max(axis=1, keepdims=True))
        series /= abs(series).sum(axis=1, keepdims=True)
    angles, pending = np.empty(len(radii)), np.arange(len(radii))
    while len(pending):
        angles[pending] = generator.uniform(0, 2 * math.pi, len(pending))
        powers = np.vander(np.exp(1j * angles[pending]), len(n), increasing=True)
        density = abs((series[pending] * powers).sum(axis=1)) ** 2
        pending = pending[generator.random(len(pending)) >= density]
    return angles


def _split_noise(excess: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the excess of a pure state, and a root R of the rest: excess = pure + R·Rᵀ.

    With Williamson's V = S·D·Sᵀ the pure part is S·Sᵀ. It is a function of one matrix's singular
    values, so equal squeezers, for which S is not unique, do no harm.
    """
    variances, axes = np.linalg.eigh(excess)
    rounding = light.NOISE * len(excess) * abs(variances).max()
    if variances[0] >= -rounding:
        # Classical light is a mixture of coherent states.
        return np.zeros_like(excess), axes * np.sqrt(variances.clip(0))
    root = axes * np.sqrt((1 + variances).clip(light.NOISE))
    _, spectrum, basis = np.linalg.svd(root.T @ symplectic_form(len(excess) // 2) @ root)
    mixed = spectrum - 1 > rounding * (1 + variances[-1]) + light.NOISE * len(excess)
    noise = root @ basis[mixed].T * np.sqrt(1 - 1 / spectrum[mixed])
    return excess - noise @ noise.T, noise


def _reach(mean: np.ndarray, excess: np.ndarray) -> np.ndarray:
    """Return for each mode an N with Pr(n ≥ N) < 2⁻⁵³, from Chernoff's bound ⟨sⁿ⟩/s^N."""
    modes = np.arange(len(mean) // 2)
    variances, axes = np.linalg.eigh(excess.reshape(len(modes), 2, -1, 2)[modes, :, modes])
    shifts = (mean.reshape(-1, 1, 2) @ axes)[:, 0]
    # ⟨sⁿ⟩ converges while (s − 1)·variance < 2.
    shares = scipy.special.expit(np.linspace(-30, 6, 73))[:, None]
    gains = shares * 2 / np.maximum(abs(variances).max(axis=1), 1e-9)
    slack = 1 - gains[..., None] * variances / 2
    log_moments = (gains[..., None] * shifts**2 / (4 * slack) - np.log(slack) / 2).sum(axis=-1)
    return np.ceil(((log_moments + LOG_RESOLUTION) / np.log1p(gains)).min(axis=0))
