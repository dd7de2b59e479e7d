"""Gaussian states against The Walrus and SciPy."""

import pickle
from functools import cache

import numpy as np
import pytest
import sympy as sp
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import multivariate_normal
from thewalrus import decompositions, quantum, symplectic

from qsymb import GaussianMixture, GaussianState, InvalidInput
from tests.gaussian.circuits import random_circuit

SEEDS, MODES, HBARS = st.integers(0, 10**6), st.integers(1, 4), st.sampled_from([0.5, 1.0, 2.0])
VACUUM = GaussianState.vacuum(2)


@given(SEEDS, MODES, HBARS)
def test_random_circuits_agree_with_the_walrus(seed, modes, hbar):
    state, mean, cov = random_circuit(seed, modes, hbar)
    state = pickle.loads(pickle.dumps(state))
    for found, expected in [
        *zip(state.to_xxpp(), (mean, cov), strict=True),
        (state.mean_photons(), quantum.photon_number_mean_vector(mean, cov, hbar)),
        (state.photon_covariance(), quantum.photon_number_covmat(mean, cov, hbar)),
        (state.symplectic_eigenvalues(), np.sort(decompositions.symplectic_eigenvals(cov))),
        (state.purity(), (hbar / 2) ** modes / np.sqrt(np.linalg.det(cov))),
        (GaussianState.from_xxpp(mean, cov, hbar).cov, symplectic.xxpp_to_xpxp(cov)),
    ]:
        np.testing.assert_allclose(found, expected, 1e-9, 1e-11)
    photons = np.maximum(decompositions.symplectic_eigenvals(cov) / hbar - 0.5, 1e-300)
    entropy = np.sum((photons + 1) * np.log1p(photons) - photons * np.log(photons))
    assert state.entropy() == pytest.approx(entropy, abs=1e-9)
    point = state.mean + 0.3
    assert state.wigner(point) == pytest.approx(
        multivariate_normal(state.mean, state.cov).pdf(point)
    )
    wider = multivariate_normal(state.mean, state.cov + hbar / 2 * np.eye(2 * modes))
    assert state.husimi(point) == pytest.approx(wider.pdf(point))
    exponent = -point @ state.cov @ point / 2 + 1j * point @ state.mean
    assert state.characteristic(point) == pytest.approx(np.exp(exponent))


@cache
def quantities(r, phi, eta):
    state = GaussianState.thermal([eta, 0]).two_mode_squeeze(0, 1, r, phi).displace(0, phi)
    state = state.beamsplit(0, 1, phi).attenuate(1, eta)
    return state.cov, state.mean_photons(), state.wigner([1, 0, 0, 1])


@given(st.tuples(*[st.floats(0.05, 0.95)] * 3))
def test_symbols_agree_with_floats(point):
    symbols = sp.symbols("r phi eta")
    for closed, numeric in zip(quantities(*symbols), quantities(*point), strict=True):
        found = np.array(closed.xreplace(dict(zip(symbols, point, strict=True))).evalf(), float)
        np.testing.assert_allclose(found.squeeze(), numeric, 1e-10, 1e-13)


def test_two_mode_squeezing_in_closed_form():
    r = sp.Symbol("r", positive=True)
    pair = VACUUM.two_mode_squeeze(0, 1, r)
    assert pair.log_negativity([0]) == 2 * r and pair.purity() == 1 and pair.entropy() == 0
    assert pair.subs(r, 0.4).log_negativity([1]) == pytest.approx(0.8)
    assert pair.reduce([1]).cov == sp.cosh(2 * r) * sp.eye(2)
    assert pair.reduce([0]).tensor(VACUUM).modes == 3
    assert VACUUM.transform(sp.diag(2, sp.S.Half), [1]).cov[2, 2] == 4


def test_mixtures():
    parts = [GaussianState([1.0, 0], np.eye(2)), GaussianState([-1.0, 2], np.diag([4, 0.5]))]
    mixture = GaussianMixture([0.25, 0.75], parts)
    np.testing.assert_allclose(mixture.mean, [-0.5, 1.5])
    np.testing.assert_allclose(mixture.cov, [[4, -0.75], [-0.75, 1.375]])
    laws = [multivariate_normal(part.mean, part.cov).pdf([0, 1]) for part in parts]
    assert mixture.wigner([0, 1]) == pytest.approx(np.dot([0.25, 0.75], laws))
    assert mixture.plot().collections and parts[0].plot().collections


@pytest.mark.parametrize("r", [1, 3, 5])
def test_a_pure_state_that_is_unphysical_by_rounding_is_accepted(r):
    squeezed = VACUUM.squeeze(0, float(r), 0.3).beamsplit(0, 1, 0.7, 0.2)
    assert GaussianState(squeezed.mean, squeezed.cov).purity() == pytest.approx(1, 1e-6)


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: GaussianState([0, 0], [[1, 0.5], [0, 1]]), "symmetric"),
        (lambda: GaussianState([0] * 3, np.eye(3)), "even|odd"),
        (lambda: GaussianState([0, 0], np.eye(2) / 2), r"0\.5.*hbar=1"),
        (lambda: GaussianState(*VACUUM.squeeze(0, 1.0).to_xxpp()), "xxpp"),
        (lambda: VACUUM.interfere([[1, 1], [0, 1]]), "unitary"),
        (lambda: VACUUM.squeeze(2, 0.1), "mode"),
        (lambda: VACUUM.beamsplit(0, 0, 0.1), "mode"),
        (lambda: VACUUM.attenuate(0, 1.2), "eta"),
        (lambda: GaussianMixture([0.5, 0.6], [VACUUM] * 2), "sum to 1"),
    ],
)
def test_bad_input(build, cause):
    with pytest.raises(InvalidInput, match=cause):
        build()
