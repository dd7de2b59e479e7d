"""Each quantity of derived metrics in each backend, where eigenvalues meet and at the boundary."""

from functools import cache, partial

import numpy as np
import pytest
import sympy as sp
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

import qsymb as qs
from tests.codegen import precise
from tests.codegen.backends import BACKENDS, UNTRACED, compiled
from tests.transport.families import FAMILIES, POINT, beta

WAY = np.array([2, -1, 2]) / 3
BALL = [(r * WAY, 1) for r in (0, 1e-12, 1e-6, 1e-3, 0.05, 0.5)]
BALL += [((1 - delta) * WAY, delta) for delta in (1e-3, 1e-6)]
SIGMA = np.array([0, 0, np.tanh(POINT[beta] / 2)])
CASES = {
    "Pauli qubit, log": BALL,
    "thermal qubit, log": [*BALL, (SIGMA, 1), (SIGMA + 1e-7 * WAY, 1)],
    "Bell-diagonal": [
        *(((0, 0, 0), 1), ((0.2, 0.2, 0.1), 1), ((-0.2, -0.2, -0.2), 1)),
        *(((0.2, 0.2 + 1e-8, 0.2 - 1e-6), 1), ((0.5, 0.3, 0.2 - 4e-6), 1e-6)),
    ],
}
QUANTITIES = ["metric", "inverse", "christoffel", "acceleration", "curvature"]


@cache
def derived(name):
    return FAMILIES[name]().model().wasserstein_metric()


def velocity(size):
    return [0.3, -0.5, 0.4, 0.1, 0.2, -0.1, 0.6][:size]


@cache
def expected(name, point):
    family = FAMILIES[name]()
    matrix = family.state.to_matrix() if isinstance(family.state, qs.Element) else family.state
    constants = {s: POINT[s] for s in matrix.free_symbols - set(family.parameters)}
    state = precise.state_function(matrix, family.parameters, constants)
    metric = precise.wasserstein(state, family.dense, family.mean)
    return precise.quantities(metric, point, velocity(len(point)))


@cache
def code(name, backend, quantity):
    metric = derived(name)
    both = (partial(method, quantity=quantity) for method in (metric.lambdify, metric.export))
    return compiled(backend, *both)


def assert_right(name, backend, quantity, point, delta):
    arguments = [*point, *velocity(len(point)) * (quantity == "acceleration")]
    found = code(name, backend, quantity)(*arguments, *map(POINT.get, derived(name).constants))
    right = expected(name, tuple(point))[quantity]
    tolerance = max(1e-12, 1e-15 / delta) * (1 if quantity in ("metric", "inverse") else 100)
    floor = 1e-3 * (quantity != "metric")
    assert np.linalg.norm(found - right) <= tolerance * (np.linalg.norm(right) + floor), point


@pytest.mark.parametrize("quantity", QUANTITIES)
@pytest.mark.parametrize("name", CASES)
def test_every_backend_at_the_hard_points(name, quantity):
    for backend in BACKENDS if quantity == "metric" else UNTRACED:
        for point, delta in CASES[name]:
            assert_right(name, backend, quantity, point, delta)


@pytest.mark.parametrize(
    ("name", "quantity", "points"),
    [
        ("qubit in a field", "christoffel", [0 * WAY, 1e-9 * WAY, 0.1 * WAY]),
        ("transverse Ising", "metric", [(0, 0), (1e-4, 2e-4), (0.1, 0)]),
        ("spherical", "curvature", [(1e-4, 1, 1), (0.5, 1e-4, 1)]),
        ("XY in a field", "christoffel", [(0, 0)]),
        ("thermal qubit, geometric", "metric", [0 * WAY, 1e-9 * WAY]),
    ],
)
def test_gibbs_states_and_degenerate_coordinates(name, quantity, points):
    for point in points:
        for backend in ("numpy", "c"):
            assert_right(name, backend, quantity, point, 1)


@given(
    st.sampled_from([("Pauli qubit, log", 0 * WAY), ("thermal qubit, log", SIGMA)]),
    st.tuples(*[st.integers(-9, 9)] * 3),
    st.integers(-16, -2),
)
def test_points_drawn_towards_the_singular_sets(case, way, exponent):
    point = case[1] + np.array(way) * 10.0**exponent
    for backend in BACKENDS if case[0].startswith("Pauli") else UNTRACED:
        assert_right(case[0], backend, "acceleration", point, 1)


@pytest.mark.parametrize(("name", "jit"), [(name, "thermal" not in name) for name in CASES])
def test_tensorflow_gradients(name, jit):
    f = derived(name).lambdify("tensorflow")
    weights = np.arange(9.0).reshape(3, 3)

    @tf.function(jit_compile=jit)
    def slopes(points):
        constants = map(POINT.get, derived(name).constants)
        return tf.gradients(f(*tf.unstack(points, axis=1), *constants) * weights, points)[0]

    found = slopes(tf.constant(np.array([point for point, _ in CASES[name]], float))).numpy()
    for row, (point, delta) in zip(found, CASES[name], strict=True):
        right = np.tensordot(expected(name, tuple(point))["slopes"], weights)
        assert np.linalg.norm(row - right) <= max(1e-10, 1e-13 / delta) * (
            1 + np.linalg.norm(right)
        )


def test_a_hand_written_metric_with_a_removable_singularity():
    r, phi = sp.symbols("r phi")
    metric = qs.Metric(sp.diag(sp.sin(r) / r, (1 - sp.cos(r)) / r**2), [r, phi])
    np.testing.assert_allclose(metric([[0, 1], [1e-9, 1]]), [np.diag([1, 0.5])] * 2, 1e-12)
    assert qs.lambdify([phi, r], metric)(1, 0)[1, 1] == 0.5
    np.testing.assert_allclose(metric.acceleration([1e-9, 0], [1, 0]), [1e-9 / 6, 0], 1e-12)


def test_the_header_gives_the_arguments():
    header = derived("thermal qubit, log").export("c", "g", "acceleration").partition("*/")[0]
    assert "x[0]" in header and "x[6]" in header and "beta" in header
