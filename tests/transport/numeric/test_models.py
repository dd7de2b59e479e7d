"""Numeric metrics of models, and fitting."""

import numpy as np
import pytest
import qutip
import scipy
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st

import qsymb as qs
from tests import reference
from tests.transport import families as f
from tests.transport.families import FAMILIES, x, y, z
from tests.transport.numeric.test_paths import MEANS, PAULI, SEEDS, THERMAL, bloch, random_states

BALL = st.tuples(*[st.floats(-0.55, 0.55)] * 3)


@given(BALL, st.sampled_from(["Pauli qubit, log", "Cl(2)", "three vectors, anticommutator"]))
def test_numeric_metrics_and_their_derivatives_equal_the_closed_forms(point, name):
    model = FAMILIES[name]().model()
    closed, numeric = model.wasserstein_metric(), model.wasserstein_metric(numeric=True)
    np.testing.assert_allclose(numeric(point), closed(point), atol=1e-12)
    v = [0.3, -0.5, 0.4]
    np.testing.assert_allclose(
        numeric.acceleration(point, v), closed.acceleration(point, v), atol=1e-10
    )


@settings(max_examples=8)
@given(SEEDS, MEANS, st.sampled_from([2, 4]), st.booleans())
def test_a_function_with_or_without_its_jacobian(seed, mean, qubits, has_jacobian):
    a, b, c = random_states(seed, 2**qubits, 3)
    calculus, dense = f.pauli_jumps(qubits)

    def state(t):
        return a + np.sin(t[0]) * (b - a) + t[1] ** 2 * (c - a)

    def tangents(t):
        return [np.cos(t[0]) * (b - a), 2 * t[1] * (c - a)]

    model = qs.Model.from_function(state, 2, calculus, mean, tangents if has_jacobian else None)
    point = [0.3, 0.5]
    expected = dense.metric(state(point), tangents(point), mean)
    np.testing.assert_allclose(
        model.wasserstein_metric()(point), expected, 1e-10 if has_jacobian else 1e-7
    )
    expected = reference.fisher_metric(state(point), tangents(point), "bkm")
    np.testing.assert_allclose(model.fisher_metric("bkm")(point), expected, 1e-7)


def test_solvers_work_on_a_function_without_a_jacobian():
    metric = qs.Model.from_function(lambda t: bloch(*t), 3, PAULI).wasserstein_metric()
    path = metric.geodesic([0.6, 0, 0.2], [-0.3, 0.5, -0.4])
    assert path.cost == pytest.approx(0.18937662443092, 1e-7)
    np.testing.assert_allclose(metric.shoot(path(0), path.velocity(0))(1), path(1), atol=1e-6)


def test_a_point_outside_the_domain_is_explained():
    for model in (
        qs.Model(f.QUBIT, [x, y, z], PAULI),
        qs.Model.from_function(lambda t: bloch(*t), 3, PAULI),
    ):
        with pytest.raises(qs.InvalidInput, match="negative eigenvalue"):
            model.fit(bloch(0, 0, 0), [1, 2, 3])


def test_a_fisher_geodesic_is_a_great_circle():
    metric = qs.Model(f.QUBIT, [x, y, z]).fisher_metric(numeric=True)
    a, b = np.array([0.6, 0, 0.2]), np.array([-0.3, 0.5, -0.4])
    angle = np.arccos(a @ b + np.sqrt((1 - a @ a) * (1 - b @ b)))
    assert metric.geodesic(a, b).length == pytest.approx(angle, 1e-10)


def test_a_laplacian_too_large_for_a_matrix():
    s, generators = sp.symbols("s0:3"), qs.Clifford(12).generators
    state = 1 + s[0] * generators[0] + s[1] * generators[5] + s[2] * generators[11]
    found = qs.Model(state, s).wasserstein_metric(numeric=True)([0.3, 0, 0.4])
    np.testing.assert_allclose(found, np.eye(3) * np.arctanh(0.5) / 0.5, atol=1e-11)


@settings(max_examples=6)
@given(BALL, st.sampled_from(["wasserstein", "relative_entropy"]))
def test_fit_recovers_a_target_inside_the_model(point, loss):
    fit = qs.Model(f.QUBIT, [x, y, z], THERMAL).fit(bloch(*point), [0, 0, 0], loss)
    np.testing.assert_allclose(fit.parameters, point, atol=1e-8)
    assert fit.loss < 1e-14 and (np.diff(fit.history) <= 0).all()


def test_fit_to_a_target_outside_the_model():
    target, model = qutip.Qobj(bloch(0.3, 0.5, -0.4)), qs.Model((1 + x * f.X) / 2, [x], THERMAL)
    fit = model.fit(target, [0.9])
    best = scipy.optimize.minimize_scalar(
        lambda t: qs.transport.distance(bloch(t, 0, 0), target, THERMAL) ** 2,
        bounds=(-0.9, 0.9),
        options={"xatol": 1e-9},
    )
    assert fit.parameters[0] == pytest.approx(best.x, abs=1e-6)
    assert fit.loss == pytest.approx(best.fun, 1e-10)


def test_fit_stays_in_the_domain_on_the_way_to_a_pure_target():
    channel = qs.Channel.depolarizing(f.p)
    fit = qs.Model(channel(f.PLUS), [f.p], PAULI).fit(np.ones((2, 2)) / 2, [0.5])
    assert 0 <= fit.parameters[0] < 1e-5
