"""Derived metrics whose formulas cancel in floats, against dense matrices or SymPy's evalf."""

from functools import partial

import numpy as np
import pytest
import sympy as sp
import tensorflow as tf

import qsymb as qs
from tests.codegen import precise
from tests.codegen.backends import compiled
from tests.transport.families import FAMILIES, Family, X, Z, h, pauli_jumps, phi, r, t

eta, n = sp.symbols("eta n", positive=True)
LOSSY = qs.GaussianModel(qs.GaussianState.vacuum(1).squeeze(0, r).attenuate(0, eta), [eta, r])


def assert_right(metric, quantity, pairs, tolerance):
    both = [partial(method, quantity=quantity) for method in (metric.lambdify, metric.export)]
    for backend in ("numpy", "c"):
        f = compiled(backend, *both)
        for point, right in pairs:
            error = np.linalg.norm(f(*point) - right)
            assert error <= tolerance * np.linalg.norm(right), (backend, point)


def evaluated(expr, symbols, point):
    values = dict(zip(symbols, map(sp.Rational, point), strict=True))
    return np.array(expr.xreplace(values).evalf(30, maxn=400), float)


def dense(family, point, kind=None):
    state = precise.state_function(family.state.to_matrix(), family.parameters, {})
    metric = precise.wasserstein(state, family.dense, family.mean)
    metric = precise.fisher(state, kind) if kind else metric
    return precise.quantities(metric, point, [0] * len(point), digits=200)


def test_a_state_with_a_singularity_of_its_own():
    state = (1 + sp.sin(t * h) / (2 * h) * X + (1 - sp.cos(t * h)) / (2 * h) * Z) / 2
    family = Family(state, [t, h], *pauli_jumps(1))
    metric, points = family.model().wasserstein_metric(), [(0.7, 4e-3), (0.7, 1e-8), (0.7, 0)]
    rights = [dense(family, point) for point in points]
    for quantity, tolerance in (("metric", 1e-12), ("christoffel", 1e-10)):
        pairs = [(point, right[quantity]) for point, right in zip(points, rights, strict=True)]
        assert_right(metric, quantity, pairs, tolerance)
    np.testing.assert_allclose(metric(points[1]), rights[1]["metric"], 1e-11, 1e-15)


def test_a_metric_that_vanishes_at_a_focus():
    state = (1 + sp.cosh(t) * sp.cos(phi) * X / 2 + sp.sinh(t) * sp.sin(phi) * Z / 2) / 2
    family = Family(state, [t, phi], *pauli_jumps(1))
    pairs = [(p, dense(family, p, "sld")["metric"]) for p in [(1e-4, 2e-4), (1e-8, -1e-8)]]
    assert_right(family.model().fisher_metric("sld"), "metric", pairs, 1e-12)


@pytest.mark.parametrize(
    ("name", "kind", "quantity", "point"),
    [
        ("Pauli qubit, harmonic", None, "curvature", np.array([2, -1, 2]) / 3 * (1 - 1e-6)),
        ("X state", "bkm", "inverse", (0.5, -0.4, 0.1658)),
    ],
)
def test_a_metric_that_blows_up_at_the_boundary(name, kind, quantity, point):
    family = FAMILIES[name]()
    metric = family.model().fisher_metric(kind) if kind else family.model().wasserstein_metric()
    assert_right(metric, quantity, [(point, dense(family, point, kind)[quantity])], 1e-10)


@pytest.mark.parametrize(("kind", "quantity"), [("bkm", "metric"), ("rld", "inverse")])
def test_a_gaussian_state_next_to_a_pure_one(kind, quantity):
    metric = LOSSY.fisher_metric(kind)
    matrix = metric.matrix.adjugate() / metric.matrix.det("lu") if kind == "rld" else metric.matrix
    pairs = [(p, evaluated(matrix, [eta, r], p)) for p in [(0.7, 5e-3), (0.007, 5e-3)]]
    assert_right(metric, quantity, pairs, 1e-12)


def test_a_tensorflow_gradient_next_to_a_pure_state():
    metric, point = LOSSY.fisher_metric("bkm"), tf.Variable([0.7, 5e-3], dtype=tf.float64)
    with tf.GradientTape() as tape:
        entry = metric.lambdify("tensorflow")(point[0], point[1])[1, 1]
    right = evaluated(sp.Matrix([metric.matrix[1, 1]]).jacobian([eta, r]), [eta, r], (0.7, 5e-3))
    np.testing.assert_allclose(tape.gradient(entry, point), right[0], 1e-10)


def test_a_closed_curvature_that_is_zero_over_zero():
    state = qs.GaussianState.thermal([n]).squeeze(0, r, phi).displace(0, r * sp.exp(sp.I * phi))
    metric = qs.GaussianModel(state, [r, phi]).wasserstein_metric()
    closed = partial(evaluated, metric.scalar_curvature(), [r, phi, n])
    pairs = [((radius, 1, 0.5), closed((radius or 1e-20, 1, 0.5))) for radius in (5e-3, 1e-8, 0)]
    assert_right(metric, "curvature", pairs, 1e-10)


def test_the_curvature_where_the_metric_has_lost_its_digits():
    """The quantum Fisher information makes a disc of qubits a hemisphere, of curvature 2."""
    square = t**2 + h**2
    turn = sp.cos(sp.sqrt(square))
    state = (1 + (t * h * (1 - turn) * X + (h**2 + t**2 * turn) * Z) / (2 * square)) / 2
    pairs = [((3 * 10.0**-k, 4 * 10.0**-k), 2) for k in range(2, 12)]
    assert_right(qs.Model(state, [t, h]).fisher_metric("sld"), "curvature", pairs, 1e-10)
