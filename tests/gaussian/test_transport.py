"""Gaussian distances, paths and information matrices."""

import numpy as np
import ot
import pytest
import scipy
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from sympy import Rational, sqrt

import qsymb as qs
from qsymb import GaussianMixture, GaussianModel, GaussianState, gaussian
from tests.gaussian.circuits import random_circuit

SEEDS = st.integers(0, 10**6)
START, END = GaussianState([-1, -1], [[26, 1], [1, 1]]), GaussianState([2, 7], [[1, 1], [1, 2]])
a, b, c, r, n, w = sp.symbols("a b c r n w")


def pure(block):
    block = np.array(block, float)
    cov = scipy.linalg.block_diag(block, np.linalg.inv(block))
    return GaussianState.from_xxpp(np.zeros(len(cov)), cov)


def least_symplectic_eigenvalue(covs):
    form = np.kron(np.eye(covs.shape[-1] // 2), [[0, 1], [-1, 0]])
    return np.abs(np.linalg.eigvals(form @ covs)).min()


def test_example_1_exactly():
    path, root = gaussian.geodesic(START, END), sqrt(10)
    assert path.cost == gaussian.distance(START, END) ** 2 == 103 - 4 * root
    assert list(path.mean(sp.S.Half)) == [sp.S.Half, 3]
    corner = sp.S.Half + 3 * root / 8
    middle = sp.Matrix(
        [[Rational(27, 4) + 4 * root / 5, corner], [corner, Rational(3, 4) + root / 5]]
    )
    assert (path.cov(sp.S.Half) - middle).expand().is_zero_matrix
    for beta in (sp.S.Half, 0.5):
        assert float(gaussian.bridge(START, END, beta).cost) == pytest.approx(
            92.2704756195776, 1e-13
        )
    assert path.plot().patches or path.plot().lines


def test_the_uncertainty_principle_binds_for_two_modes():
    ends = pure([[1, 0], [0, 9]]), pure([[1, 1], [1, 2]])
    free, bound = (gaussian.geodesic(*ends, physical=flag) for flag in (False, True))
    assert free.cost == pytest.approx(34 / 9, 1e-13)
    assert least_symplectic_eigenvalue(free.cov(0.5)) == pytest.approx(0.95481, abs=1e-5)
    with pytest.raises(qs.InvalidInput, match="no quantum state"):
        free(0.5)
    assert bound.cost == pytest.approx(3.78150, abs=1e-5) and bound.error <= 1e-6
    assert gaussian.distance(*ends) == pytest.approx(bound.length, 1e-6)


@given(SEEDS, st.integers(1, 5))
def test_free_distances_agree_with_pot(seed, modes):
    first, second = (random_circuit(seed + k, modes)[0] for k in range(2))
    expected = ot.gaussian.bures_wasserstein_distance(
        first.mean, second.mean, first.cov, second.cov
    )
    assert gaussian.distance(first, second, physical=False) == pytest.approx(expected, 1e-9)


@settings(max_examples=10)
@given(SEEDS, st.integers(1, 3), st.sampled_from([0, 0.1]))
def test_default_paths_are_physical_and_scale_with_hbar(seed, modes, beta):
    costs = []
    for hbar in (1.0, 2.0):
        ends = [random_circuit(seed + k, modes, hbar, lossy=False)[0] for k in range(2)]
        path = gaussian.bridge(*ends, beta * hbar)
        assert least_symplectic_eigenvalue(path.cov(np.linspace(0, 1, 101))) > hbar / 2 - 1e-9
        assert path.cost >= gaussian.bridge(*ends, beta * hbar, physical=False).cost * (1 - 1e-12)
        costs.append(path.cost / hbar)
    assert costs[0] == pytest.approx(costs[1], 2e-6)


@pytest.mark.parametrize("squeezing", [0.0, 1.0, 5.0])
def test_equal_and_nearby_states(squeezing):
    state = GaussianState.vacuum(2).squeeze(0, squeezing).beamsplit(0, 1, 0.4)
    assert gaussian.distance(state, state) == 0
    one, step = GaussianState.vacuum(1), 2.0**-30
    expected = np.hypot(np.exp(squeezing) * np.expm1(step), np.exp(-squeezing) * np.expm1(-step))
    found = gaussian.distance(one.squeeze(0, squeezing), one.squeeze(0, squeezing + step))
    assert found == pytest.approx(expected, 1e-6, 0)


def test_past_the_limit_the_classical_answer_is_named():
    ends = [random_circuit(seed, 20, lossy=False, depth=60)[0] for seed in (0, 1)]
    with pytest.raises(qs.TooLarge, match="physical=False"):
        gaussian.distance(*ends)


def test_one_mode_bures_wasserstein_space():
    model = GaussianModel(GaussianState([0, 0], [[a, c], [c, b]]), [a, b, c])
    assert model.wasserstein_metric().scalar_curvature() == 6 / (a + b)
    assert model.wasserstein_metric().geodesic([26, 1, 1], [2, 2, 1]).length == pytest.approx(
        gaussian.distance(
            model.state.subs({a: 26.0, b: 1, c: 1}), model.state.subs({a: 2, b: 2, c: 1})
        ),
        1e-10,
    )


def test_quantum_fisher_information():
    assert GaussianModel(GaussianState.thermal(n), [n]).fisher_metric().matrix[0] == 1 / (
        n * (n + 1)
    )
    light = GaussianState.vacuum(1).squeeze(0, r).displace(0, a)
    assert GaussianModel(light, [r, a]).fisher_metric().matrix == sp.diag(2, 4 * sp.exp(2 * r))


@given(*[st.floats(0.1, 0.9)] * 3)
def test_information_matrices_agree_with_lyapunov_equations_and_fidelity(x, y, z):
    def state(n, r, a):
        return GaussianState.thermal([n, 1]).squeeze(0, r).beamsplit(0, 1, a).displace(1, a)

    point, model = np.array([x, y, z]), GaussianModel(state(n, r, a), [n, r, a])
    pairs = [(state(*point + h), state(*point - h)) for h in 1e-5 * np.eye(3)]
    means = np.array([(p.mean - q.mean) / 2e-5 for p, q in pairs])
    covs, cov = np.array([(p.cov - q.cov) / 2e-5 for p, q in pairs]), state(*point).cov
    drifts = np.array([scipy.linalg.solve_continuous_lyapunov(cov, change) for change in covs])
    transport = means @ means.T + np.einsum("iab,bc,jca->ij", drifts, cov, drifts)
    form, flat = np.kron(np.eye(2), [[0, 1], [-1, 0]]), covs.reshape(3, -1)
    fisher = flat @ np.linalg.solve(np.kron(cov, cov) - np.kron(form, form), flat.T) / 2
    fisher += means @ np.linalg.solve(cov, means.T)
    for numeric in (False, True):
        np.testing.assert_allclose(model.wasserstein_metric(numeric)(point), transport, 1e-7, 1e-8)
        np.testing.assert_allclose(model.fisher_metric(numeric=numeric)(point), fisher, 1e-7, 1e-7)


@pytest.mark.parametrize("loss", ["wasserstein", "relative_entropy"])
def test_fit(loss):
    state = GaussianState.thermal(n).squeeze(0, r).displace(0, a)
    fit = GaussianModel(state, [n, r, a]).fit(
        state.subs({n: 0.7, r: -0.3, a: 1.5}), [2, 0, 0], loss
    )
    np.testing.assert_allclose(fit.parameters, [0.7, -0.3, 1.5], 1e-7)


@pytest.mark.parametrize("gap", [0.5, 3, 8])
def test_a_mixture_along_one_axis_is_a_density_on_a_line(gap):
    one = GaussianState.vacuum(1)
    mixture = GaussianMixture([w, 1 - w], [one.displace(0, a / 2), one])
    left, right = scipy.stats.norm(gap), scipy.stats.norm(0)
    x = np.linspace(-12, 20, 20001)
    rises = np.array(
        [np.where(x < 0, left.cdf(x) - right.cdf(x), right.sf(x) - left.sf(x)), -0.3 * left.pdf(x)]
    )
    expected = rises / (0.3 * left.pdf(x) + 0.7 * right.pdf(x)) @ rises.T * (x[1] - x[0])
    found = GaussianModel(mixture, [w, a]).wasserstein_metric()([0.3, gap])
    np.testing.assert_allclose(found, expected, 1e-6)


def test_a_mixture_moved_whole_is_flat_and_learns_by_minimize():
    one = GaussianState.vacuum(1)
    parts = [one.squeeze(0, 0.5, 1).displace(0, 1 + 1j), one.squeeze(0, -0.4)]
    mixture = GaussianMixture([0.4, 0.6], [part.displace(0, (a + sp.I * b) / 2) for part in parts])
    metric = GaussianModel(mixture, [a, b]).wasserstein_metric()
    np.testing.assert_allclose(metric([0.3, -1]), np.eye(2), atol=1e-6)
    fit = metric.minimize(mixture.mean.dot(mixture.mean), [0, 0])
    np.testing.assert_allclose(fit.parameters, [-0.8, -0.8], 1e-6)
