"""The solvers, on problems with known solutions."""

import pickle
from functools import cache

import numpy as np
import pytest
import sympy as sp
from hypothesis import given
from hypothesis import strategies as st

import qsymb as qs
from tests.transport.families import FAMILIES, beta, x, y, z

PLANE = qs.Metric(sp.eye(2) / y**2, [x, y], y > 0)
BALL = st.tuples(*[st.floats(-0.55, 0.55)] * 3)


@cache
def example_2():
    return qs.Model(1 + x * qs.Clifford(1).generators[0], [x]).wasserstein_metric()


@cache
def qubit(name="Pauli qubit, log", numeric=False):
    return FAMILIES[name]().model().wasserstein_metric(numeric).subs(beta, sp.log(3))


@pytest.mark.parametrize(
    ("end", "cost", "quarter"),
    [
        (0.5, 1.03045778312224, -0.252862091339562),
        (0.9, 3.67720644848645, -0.473061890347043),
        (0.999, 4.84089392920375, -0.540359336726718),
    ],
)
def test_the_true_geodesics_of_example_2(end, cost, quarter):
    path = example_2().geodesic([-end], [end])
    assert path.cost == pytest.approx(cost, 1e-10) and path.error <= 1e-10
    assert path(0.25)[0] == pytest.approx(quarter, 1e-10)
    assert path.length**2 == pytest.approx(cost, 1e-10)


def test_ends_on_the_boundary_and_batches():
    paths = example_2().geodesic([[-1], [0]], [1])
    np.testing.assert_allclose(paths.length, [2.2043452176, 2.2043452176 / 2], 1e-10)
    assert paths(np.linspace(0, 1, 5)).shape == (2, 5, 1)
    assert np.abs(paths(np.linspace(0, 1, 999))).max() <= 1


@pytest.mark.parametrize("numeric", [False, True])
@pytest.mark.parametrize(
    ("name", "cost"),
    [
        ("Pauli qubit, log", 0.18937662443092),
        ("Pauli qubit, arithmetic", 0.1775),
        ("thermal qubit, log", 0.632742472347487),
        ("thermal qubit, arithmetic", 0.53819791296373),
    ],
)
def test_published_qubit_geodesics(name, cost, numeric):
    path = qubit(name, numeric).geodesic([0.6, 0, 0.2], [-0.3, 0.5, -0.4])
    assert path.cost == pytest.approx(cost, 1e-10)


@given(BALL | st.just((0, 0, 0)), BALL)
def test_geodesics_have_constant_speed_and_shooting_retraces_them(start, end):
    path, t = qubit().geodesic(start, end), np.linspace(0, 1, 7)
    speeds = np.einsum("ni,nij,nj->n", path.velocity(t), qubit()(path(t)), path.velocity(t))
    np.testing.assert_allclose(speeds, path.cost, 1e-8, 1e-300)
    np.testing.assert_allclose(qubit().shoot(start, path.velocity(0))(t), path(t), atol=1e-8)


@given(*[st.tuples(st.floats(-3, 3), st.floats(0.05, 4))] * 2)
def test_the_hyperbolic_plane(a, b):
    expected = 2 * np.arcsinh(np.hypot(a[0] - b[0], a[1] - b[1]) / (2 * np.sqrt(a[1] * b[1])))
    assert PLANE.geodesic(a, b).length == pytest.approx(expected, rel=1e-10, abs=1e-150)


def test_shooting_along_a_half_circle():
    t = np.linspace(0, 3, 9)
    path = pickle.loads(pickle.dumps(PLANE.shoot([0, 1], [1, 0], time=3)))
    np.testing.assert_allclose(path(t), np.c_[np.tanh(t), 1 / np.cosh(t)], atol=1e-10)
    np.testing.assert_allclose(PLANE.acceleration([0, 1], [[1, 0], [0, 1]]), [[0, -1], [0, 1]])


def test_flows_and_descent_from_and_to_the_maximally_mixed_state():
    objective = (x - 0.3) ** 2 + (y + 0.2) ** 2 + z**2
    fit = qubit().minimize(objective, [0, 0, 0])
    np.testing.assert_allclose(fit.parameters, [0.3, -0.2, 0], atol=1e-9)
    assert (np.diff(fit.history) <= 0).all() and fit.history[0] == pytest.approx(0.13)
    flow = qubit().gradient_flow(objective, [0, 0, 0], 3)
    np.testing.assert_allclose(flow(3), [0.3, -0.2, 0], atol=1e-8)
    assert flow.cost == pytest.approx(0.13, 1e-9)
    home = qubit().minimize(x**2 + y**2 + z**2, [0.5, 0.5, 0.5])
    np.testing.assert_allclose(home.parameters, 0, atol=1e-9)


def test_a_minimum_on_the_boundary_is_reached_from_inside():
    fit = qubit("Pauli qubit, arithmetic").minimize(x + z, [0, 0.1, 0])
    np.testing.assert_allclose(fit.parameters, [-(0.5**0.5), 0, -(0.5**0.5)], atol=1e-6)


def test_pictures():
    assert len(PLANE.geodesic([0, 1], [1, 2]).plot().lines) == 2
    assert PLANE.minimize(x**2 + (y - 2) ** 2, [1, 1]).plot().get_ylabel() == "loss"


def test_bad_input():
    with pytest.raises(qs.InvalidInput, match="domain"):
        example_2().geodesic([0], [1.1])
    with pytest.raises(qs.InvalidInput, match="end"):
        PLANE.geodesic([0, 1], [1, 2, 3])
    with pytest.raises(qs.InvalidInput, match=r"\[0, 1\]"):
        PLANE.geodesic([0, 1], [1, 2])(1.5)
    with pytest.raises(qs.QsymbError, match=r"boundary|domain"):
        example_2().shoot([0], [5])
    with pytest.raises(qs.NotConverged) as caught:
        PLANE.minimize(x, [0, 1])
    assert caught.value.best.loss < 0
