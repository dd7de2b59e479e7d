"""Distances, geodesics and bridges over all states."""

import pickle

import numpy as np
import pytest
import qutip
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import quad

import qsymb as qs
from qsymb import transport
from tests import reference
from tests.transport import families as f

PAULI = f.pauli_jumps(1)[0]
THERMAL = qs.Lindblad([f.DOWN, f.UP], np.diag([0.75, 0.25]))
CHAIN = qs.MarkovChain([[0, 1, 2], [2, 0, 2], [2, 1, 0]])
SEEDS = st.integers(0, 10**6)
MEANS = st.sampled_from(list(reference.MEANS))
FEW = settings(max_examples=10)


def bloch(x, y, z):
    return (np.eye(2) + x * reference.X + y * reference.Y + z * reference.Z) / 2


A, B = bloch(0.6, 0, 0.2), bloch(-0.3, 0.5, -0.4)


def random_states(seed, size, count):
    roots = np.random.default_rng(seed).normal(size=(count, size, 2 * size, 2)) @ [1, 1j]
    squares = roots @ roots.conj().mT
    return squares / np.trace(squares, axis1=1, axis2=2)[:, None, None]


def fermionic_state(seed):
    q1, q2 = qs.Clifford(2).generators
    x, y, z = np.random.default_rng(seed).uniform(-0.55, 0.55, 3)
    return 1 + x * q1 + y * q2 + 1j * z * q1 * q2


@pytest.mark.parametrize(
    ("calculus", "log", "arithmetic", "bridge"),
    [
        (PAULI, 0.18937662443092, 0.1775, 0.22017323867083),
        (THERMAL, 0.632742472347487, 0.53819791296373, 0.733765820368211),
    ],
)
def test_published_distances_and_bridges(calculus, log, arithmetic, bridge):
    assert transport.distance(A, B, calculus) ** 2 == pytest.approx(log, 1e-10)
    assert transport.distance(A, B, calculus, "arithmetic") ** 2 == pytest.approx(arithmetic, 1e-10)
    assert transport.bridge(A, B, calculus, 0.1).cost == pytest.approx(bridge, 1e-10)
    assert transport.bridge(A, B, calculus, 1e-7).cost == pytest.approx(log, 1e-6)
    model = qs.Model(f.QUBIT, [f.x, f.y, f.z], calculus)
    assert model.bridge([0.6, 0, 0.2], [-0.3, 0.5, -0.4], 0.1).cost == pytest.approx(bridge, 1e-10)


def test_the_distance_is_less_than_along_example_3():
    q1, q2 = qs.Clifford(2).generators
    path = transport.geodesic(1 + 0.9 * q1 + 0.1 * q2, 1 + 0.1 * q1 + 0.9 * q2, qs.Fermionic(2))
    assert path.cost == pytest.approx(1.696066309678, 1e-11)
    assert isinstance(path(0.5), qs.Element)
    model = qs.Model(1 + f.x * q1 + (1 - f.x) * q2, [f.x])
    assert model.wasserstein_metric().geodesic([0.9], [0.1]).cost == pytest.approx(1.730671280182)


@FEW
@given(SEEDS, MEANS, st.sampled_from([(THERMAL, 2), (qs.Depolarizing(3), 3)]))
def test_the_distance_is_a_metric(seed, mean, case):
    a, b, c = random_states(seed, case[1], 3)
    table = transport.distance_matrix([a, b, c], case[0], mean)
    assert transport.distance(b, a, case[0], mean) == pytest.approx(table[0, 1], 1e-9)
    assert table[0, 2] <= table[0, 1] + table[1, 2] and transport.distance(a, a, case[0]) == 0


@FEW
@given(SEEDS, st.sampled_from(["log", "arithmetic", "geometric"]))
def test_geodesics_have_constant_speed_and_follow_the_flow(seed, mean):
    (a, b), (calculus, dense) = random_states(seed, 4, 2), f.pauli_jumps(2)
    path = pickle.loads(pickle.dumps(transport.geodesic(a, b, calculus, mean)))
    for t in (0.1, 0.5, 0.8):
        assert dense.metric(path(t), [path.velocity(t)], mean) == pytest.approx(path.cost, 1e-7)
        velocity, force = calculus.geodesic_flow(path(t), path.potential(t), mean)
        np.testing.assert_allclose(velocity, path.velocity(t), atol=1e-9)
        rate = (path.potential(t + 1e-4) - path.potential(t - 1e-4)) / 2e-4
        np.testing.assert_allclose(force, rate, atol=1e-5)


@FEW
@given(SEEDS, SEEDS, st.floats(0.01, 2))
def test_fermions_contract_and_no_model_holds_a_shorter_path(first, second, t):
    calculus, a, b = qs.Fermionic(2), fermionic_state(first), fermionic_state(second)
    before = transport.distance(a, b, calculus)
    after = transport.distance(calculus.evolve(a, t), calculus.evolve(b, t), calculus)
    assert after <= np.exp(-t) * before * (1 + 1e-9)
    if first != second:
        line = qs.Model(a + f.x * (b - a), [f.x]).wasserstein_metric(numeric=True)
        assert before <= line.geodesic([0], [1]).length * (1 + 1e-9)


@FEW
@given(SEEDS, st.floats(0.01, 1))
def test_following_the_semigroup_costs_nothing(seed, beta):
    (rho,) = random_states(seed, 2, 1)
    path = transport.bridge(rho, THERMAL.evolve(rho, beta), THERMAL, beta)
    assert abs(path.cost) < 1e-12
    np.testing.assert_allclose(path(0.5), THERMAL.evolve(rho, beta / 2), atol=1e-8)


@pytest.mark.parametrize("gap", [1e-3, 1e-7, 1e-12])
def test_close_ends_keep_their_relative_accuracy(gap):
    b = A + gap * reference.X
    dense = reference.lindblad([f.DOWN, f.UP], np.diag([0.75, 0.25]))
    expected = dense.metric((A + b) / 2, [b - A])[0, 0] ** 0.5
    assert transport.distance(A, b, THERMAL) == pytest.approx(expected, max(gap**2, 1e-10), 0)


def test_pure_ends():
    radial = quad(lambda r: np.sqrt(np.arctanh(r) / (8 * r)), 0, 1, epsabs=1e-12)[0]
    path = transport.geodesic(qutip.basis(2, 0), np.eye(2) / 2, PAULI)
    assert path.length == pytest.approx(radial, 1e-6)
    assert abs(path.length / radial - 1) <= path.error + 1e-11
    assert transport.distance([1, 0], [0, 1], PAULI) == pytest.approx(2 * radial, 1e-6)
    pair = qs.MarkovChain([[0, 1], [1, 0]])
    assert transport.distance([1, 0], [0, 1], pair) == pytest.approx(2.2043452176 / 2**0.5, 1e-6)


def test_a_path_that_presses_against_the_boundary_stays_positive():
    kets = np.random.default_rng(0).normal(size=(2, 4, 2)) @ [1, 1j]
    kets[1] = kets[0] + 0.3 * kets[1]
    a, b = (0.9999 * np.outer(v, v.conj()) / np.vdot(v, v) + 1e-4 * np.eye(4) / 4 for v in kets)
    calculus = f.pauli_jumps(2)[0]
    path = transport.geodesic(a, b, calculus, "arithmetic")
    assert path.error <= 1e-5
    assert -1e-14 < np.linalg.eigvalsh(path(np.linspace(0, 1, 999))).min() < 1e-7
    assert transport.distance(b, a, calculus, "arithmetic") == pytest.approx(path.length, 1e-5)


def test_a_chain_equals_its_complete_model():
    model = qs.Model([f.p, f.q, 1 - f.p - f.q], [f.p, f.q], CHAIN)
    inside = model.wasserstein_metric().geodesic([0.7, 0.2], [0.1, 0.3]).length
    assert transport.distance([0.7, 0.2, 0.1], [0.1, 0.3, 0.6], CHAIN) == pytest.approx(
        inside, 1e-10
    )


def test_pictures():
    assert transport.geodesic(A, B, PAULI).plot().name == "3d"
    assert len(transport.geodesic([0.7, 0.2, 0.1], [0.1, 0.3, 0.6], CHAIN).plot().lines) == 3


def test_bad_input():
    for state, cause in [
        (A * np.nan, "NaN"),
        (np.eye(3) / 3, "shape"),
        (bloch(1.1, 0, 0), "negative"),
        (2 * A, "trace"),
        (A + np.eye(2, k=1), "self-adjoint|Hermitian"),
    ]:
        with pytest.raises(qs.InvalidInput, match=cause):
            transport.distance(state, B, PAULI)
    with pytest.raises(qs.InvalidInput, match="beta"):
        transport.bridge(A, B, PAULI, -1)
    assert transport.distance(bloch(0, 0, 1 + 1e-12) * (1 + 1e-12), B, PAULI) > 0
    with pytest.raises(qs.TooLarge):
        transport.distance(*random_states(0, 256, 2), qs.Depolarizing(256))
