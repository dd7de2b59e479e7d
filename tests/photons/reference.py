"""Definitions written out plainly, and states to test on."""

import itertools
from functools import cache

import mpmath
import numpy as np
from hypothesis import strategies as st
from scipy.stats import unitary_group

from qsymb.gaussian import GaussianState

seeds = st.integers(0, 2**32 - 1)


def matching_sum(matrix, loop=False, repeats=None):
    """Match the first index with each of the others, and recurse."""
    rows = matrix.tolist()

    @cache
    def total(counts):
        first = next((i for i, count in enumerate(counts) if count), None)
        if first is None:
            return 1
        rest = (*counts[:first], counts[first] - 1, *counts[first + 1 :])
        value = rows[first][first] * total(rest) if loop else 0
        for j, count in enumerate(rest):
            if count:
                value += count * rows[first][j] * total((*rest[:j], count - 1, *rest[j + 1 :]))
        return value

    return total(tuple([1] * len(rows) if repeats is None else map(int, repeats)))


def symmetric(seed, size, dtype=complex):
    rng = np.random.default_rng(seed)
    matrix = rng.normal(size=(size, size))
    if dtype is complex:
        matrix = matrix + 1j * rng.normal(size=(size, size))
    elif dtype is int:
        matrix = rng.integers(-9, 10, (size, size))
    return matrix + matrix.T


def haar(modes, seed):
    return unitary_group.rvs(modes, random_state=seed) if modes > 1 else np.eye(1)


def light(squeezing, eta=1.0, alpha=0.0, seed=0, hbar=2.0):
    """Return squeezers behind a Haar interferometer, then loss, then displacements."""
    state = GaussianState.vacuum(len(squeezing), hbar=hbar)
    for mode, r in enumerate(squeezing):
        state = state.squeeze(mode, float(r))
    state = state.interfere(haar(len(squeezing), seed))
    for mode in range(len(squeezing)):
        state = state.attenuate(mode, eta) if eta < 1 else state
        state = state.displace(mode, alpha * np.exp(1j * mode)) if alpha else state
    return state


@st.composite
def states(draw, most=3, r=0.6):
    squeezing = draw(st.lists(st.sampled_from([0, r / 3, r]), min_size=1, max_size=most))
    eta, alpha = draw(st.sampled_from([1.0, 0.6])), draw(st.sampled_from([0, 0.4]))
    return light(squeezing, eta, alpha, draw(seeds))


def patterns(modes, cutoff):
    return np.array(list(itertools.product(range(cutoff), repeat=modes)))


def precise_click_probability(r, unitary, eta, alpha, pattern):
    """Rebuild `light` in 80 digits, and sum the vacuum probabilities of its marginals."""
    mp = mpmath.MPContext()
    mp.dps = 80
    modes = len(pattern)
    unitary = mp.matrix(unitary.tolist())
    for _ in range(3):
        unitary = (unitary + unitary.H**-1) / 2
    pairing = unitary * unitary.T * (-eta * mp.sinh(r) * mp.cosh(r))
    husimi = mp.eye(2 * modes) * (1 + eta * mp.sinh(r) ** 2)
    husimi[:modes, modes:], husimi[modes:, :modes] = pairing, pairing.H
    shift = [mp.mpc(alpha * np.exp(1j * mode)) for mode in range(modes)]
    shift += [mp.conj(value) for value in shift]
    lit, total = np.flatnonzero(pattern), 0
    for size in range(len(lit) + 1):
        for darkened in itertools.combinations(lit, size):
            dark = [m for m in range(modes) if not pattern[m] or m in darkened]
            rows = dark + [m + modes for m in dark]
            term = 1
            if rows:
                block = mp.matrix([[husimi[i, j] for j in rows] for i in rows])
                mean = mp.matrix([shift[i] for i in rows])
                exponent = (mean.H * mp.lu_solve(block, mean))[0] if alpha else 0
                term = mp.exp(-exponent / 2) / mp.sqrt(mp.det(block))
            total += (-1) ** size * term
    return float(mp.re(total))
