"""Photon moments as derivatives of χ at the origin, for any input state.

With ħ = 2 and the normally ordered χ_N(x) = χ(x) exp(|x|²/2), the factorial moments are

    ⟨Π_j a_j†^(m_j) a_j^(m_j)⟩ = Π_j (−∇_j²/4)^(m_j) χ_N at 0.

Only the Taylor term of degree 2|m| counts. On a polynomial of that degree the five-point
Laplacian with unit steps is exact, so the derivative is a finite sum of that term's values on
integer rays. Those values come from Taylor series: there is no step size and no truncation.
"""

from __future__ import annotations

import itertools
import math
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
import tensorflow as tf

from qsymb.core import check_memory, check_size
from qsymb.network import taylor
from qsymb.network.tensors import as_complex, constant

if TYPE_CHECKING:
    from qsymb.network.model import Network

# The sum over rays alternates, and loses about half a digit for each unit of total power.
MAX_POWER = 12
_REMEDY = "Involve fewer modes, or lower the powers."


@lru_cache(maxsize=MAX_POWER)
def _laplacian(power: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the points and weights of a power of the five-point Laplacian."""
    grid = np.zeros((2 * power + 1,) * 2)
    grid[power, power] = 1
    for _ in range(power):
        moves = itertools.product((1, -1), (0, 1))
        grid = sum(np.roll(grid, step, axis) for step, axis in moves) - 4 * grid
    return np.argwhere(grid) - power, grid[grid != 0]


def _stencil(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the rays and weights of Π_j (−∇_j²/4)^(counts_j)."""
    rays, weights = np.zeros((1, 2 * len(counts)), np.int8), np.ones(1)
    for mode in np.flatnonzero(counts):
        points, factors = _laplacian(int(counts[mode]))
        rays = np.repeat(rays, len(points), axis=0)
        rays[:, 2 * mode : 2 * mode + 2] = np.tile(points, (len(weights), 1))
        weights = np.outer(weights, factors).ravel()
    return rays, weights * (-0.25) ** counts.sum()


def factorial_moments(net: Network, counts: np.ndarray) -> tf.Tensor:
    """Return ⟨Π a†^m a^m⟩ for each row m of `counts`."""
    order = 2 * int(counts.sum(1).max())
    check_size("A moment by derivatives", order // 2, MAX_POWER, "powers of n", _REMEDY)
    size = sum(math.prod((m + 1) ** 2 + m * m for m in row) for row in counts.tolist())
    check_memory("A moment by derivatives", size * (8 * net.modes + 64), _REMEDY)
    rays, weights = zip(*map(_stencil, counts), strict=True)
    rows = np.repeat(np.arange(len(counts)), list(map(len, weights)))
    x, place = np.unique(np.concatenate(rays), axis=0, return_inverse=True)
    tables = 2 * net.modes * (len(net.gates) + order + 4) + 4 * order**2
    check_memory("A moment by derivatives", 16 * len(x) * tables, _REMEDY)

    x = x.astype(float)
    pulled, decay, phase = net.pull_back(constant(x))
    exponent = {1: as_complex(phase) * 1j, 2: as_complex(constant((x * x).sum(1) / 2) - decay)}
    series = taylor.multiply(
        taylor.expand(net.source, pulled, order), taylor.exp(exponent, order), order
    )
    terms = tf.concat([taylor.coefficient(series, k) for k in range(0, order + 1, 2)], 0)
    values = tf.gather(tf.math.real(terms), counts.sum(1)[rows] * len(x) + place.ravel())
    return tf.math.unsorted_segment_sum(values * np.concatenate(weights), rows, len(counts))
