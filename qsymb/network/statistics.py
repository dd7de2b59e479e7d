"""A network's photon statistics and entanglement, from arguments that are already checked."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from types import SimpleNamespace
from typing import TYPE_CHECKING

import numpy as np
import scipy
import tensorflow as tf

from qsymb.core import check_memory, check_size
from qsymb.gaussian import moments, spectrum
from qsymb.network import derivatives
from qsymb.network.tensors import TENSORFLOW, as_complex, constant
from qsymb.photons.bargmann import bargmann
from qsymb.photons.recurrence import table_entries

if TYPE_CHECKING:
    from qsymb.network.model import Network

# The hafnian of a pattern carries its factorials, which overflow floats not far beyond this.
MAX_PHOTONS = 150
MAX_TERMS = 10_000


def mean_photons(net: Network) -> tf.Tensor:
    """Return ⟨n_j⟩."""
    if not net.is_gaussian:
        return derivatives.factorial_moments(net, np.eye(net.modes, dtype=int))
    return moments.mean_photons(TENSORFLOW, *net.push_forward(excess=True), 2.0)


def photon_covariance(net: Network) -> tf.Tensor:
    """Return ⟨n_j n_k⟩ − ⟨n_j⟩⟨n_k⟩."""
    if net.is_gaussian:
        return moments.photon_covariance(TENSORFLOW, *net.push_forward(excess=True), 2.0)
    single = np.eye(net.modes, dtype=int)
    j, k = np.triu_indices(net.modes)
    values = moment_by_derivatives(net, np.concatenate([single[j] + single[k], single]))
    place = np.zeros_like(single)
    place[j, k] = place[k, j] = np.arange(len(j))
    means = values[len(j) :]
    return tf.gather(values, place) - means[:, None] * means


def photon_difference(net: Network, j: int, k: int) -> tf.Tensor:
    """Return ⟨(n_j − n_k)²⟩."""
    first, second = np.eye(net.modes, dtype=int)[[j, k]]
    if not net.is_gaussian:
        values = moment_by_derivatives(net, np.array([2 * first, first + second, 2 * second]))
        return tf.reduce_sum(values * [1, -2, 1])
    state, signs = (*net.push_forward(excess=True), 2.0), (first - second).astype(float)
    variance = tf.reduce_sum(moments.photon_covariance(TENSORFLOW, *state) * np.outer(signs, signs))
    return variance + tf.square(tf.reduce_sum(moments.mean_photons(TENSORFLOW, *state) * signs))


def log_negativity(net: Network, modes: tuple[int, ...]) -> tf.Tensor:
    """Return the logarithmic negativity between `modes` and the others."""
    cov = net.push_forward(excess=False)[1]
    if tf.executing_eagerly():
        spectrum.check_resolved(cov.numpy())
    return moments.log_negativity(TENSORFLOW, cov, 2.0, modes)


def probability(net: Network, patterns: np.ndarray) -> tf.Tensor:
    """Return the probability of each row of `patterns`."""
    _check_tables("A probability", patterns, net.is_pure, net.is_displaced)
    form = bargmann(*net.push_forward(excess=True), 2.0, TENSORFLOW)
    # Pr(0) is shared out among the photons, since for bright light it underflows while the
    # hafnian overflows.
    totals = patterns.sum(1)
    most = max(int(totals.max()), 1)
    root = as_complex(tf.exp(form.log_vacuum / (2 * most)))
    share = root * root
    scaled = form._replace(
        squeezing=form.squeezing * share, mixing=form.mixing * share, loops=form.loops * root
    )
    odds = scaled.odds(patterns, net.is_pure, net.is_displaced, TENSORFLOW)
    return odds * tf.exp(form.log_vacuum * (1 - totals / most))


def moment_by_hafnians(net: Network, powers: np.ndarray) -> tf.Tensor:
    """Return ⟨Π n_j^k_j⟩ for each row k of `powers`, by Wick's theorem."""
    return _from_factorial(_wick, net, powers)


def moment_by_derivatives(net: Network, powers: np.ndarray) -> tf.Tensor:
    """Return ⟨Π n_j^k_j⟩ for each row k of `powers`, from derivatives of χ."""
    return _from_factorial(derivatives.factorial_moments, net, powers)


def _wick(net: Network, counts: np.ndarray) -> tf.Tensor:
    """Return ⟨Π a†^m a^m⟩, the hafnian of a probability without the blur of the Q function."""
    _check_tables("A moment", counts, False, net.is_displaced)
    identity = constant(np.eye(2 * net.modes))
    unblurred = SimpleNamespace(**vars(TENSORFLOW) | {"invert": lambda _: (identity, 0.0)})
    form = bargmann(*net.push_forward(excess=True), 2.0, unblurred)
    odds = form.odds(counts, False, net.is_displaced, TENSORFLOW)
    return odds * scipy.special.factorial(counts).prod(1)


def _from_factorial(
    factorial_moments: Callable[[Network, np.ndarray], tf.Tensor],
    net: Network,
    powers: np.ndarray,
) -> tf.Tensor:
    """Expand n^k = Σ_m S(k, m) a†^m a^m, with Stirling numbers of the second kind."""
    rows = powers.tolist()
    terms = max(math.prod(max(k, 1) for k in row) for row in rows)
    check_size("A moment", terms, MAX_TERMS, "normally ordered terms", "Lower the powers.")
    check_size("A moment", max(map(sum, rows)), MAX_PHOTONS, "powers of n", "Lower the powers.")
    parts = [list(itertools.product(*(range(min(k, 1), k + 1) for k in row))) for row in rows]
    owner = np.repeat(np.arange(len(rows)), list(map(len, parts)))
    counts = np.concatenate(parts)
    weights = scipy.special.stirling2(powers[owner], counts, exact=True).astype(float).prod(1)
    distinct, place = np.unique(counts, axis=0, return_inverse=True)
    values = tf.gather(factorial_moments(net, distinct), place.ravel())
    return tf.math.unsorted_segment_sum(values * weights, owner, len(rows))


def _check_tables(what: str, patterns: np.ndarray, pure: bool, displaced: bool) -> None:
    remedy = "Use fewer photons or patterns; qsymb.photons goes further, without gradients."
    check_size(what, patterns.sum(1).max(), MAX_PHOTONS, "photons", remedy)
    shapes, repeats = np.unique(np.sort(patterns), axis=0, return_counts=True)
    entries = sum(
        table_entries(row if pure else np.tile(row, 2)) * count
        for row, count in zip(shapes, repeats.tolist(), strict=True)
    )
    # A gradient keeps each table, its indices and about four products of it.
    check_memory(what, 128 * entries * (1 + displaced), remedy)
