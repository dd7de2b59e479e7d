"""Generated code where a metric's coordinates degenerate, against dense matrices at 400 digits."""

import pickle
from functools import cache, partial

import numpy as np
import pytest
import sympy as sp
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

import qsymb as qs
from tests.codegen import precise
from tests.codegen.backends import UNTRACED, compiled
from tests.transport.families import (
    FAMILIES,
    POINT,
    TWO,
    Family,
    X,
    Z,
    beta,
    gibbs,
    h,
    pauli_jumps,
    phi,
    t,
    thermal,
)

WAY = sp.cos(phi) * X + sp.sin(phi) * Z
ISING = TWO["ZZ"] + h * (TWO["ZI"] + TWO["IZ"])
TRANSVERSE = TWO["ZZ"] + h * (TWO["XI"] + TWO["IX"])
# Each family, with points next to where its coordinates degenerate, and then points right there.
CASES = {
    "spherical": (
        FAMILIES["spherical, thermal"],
        [(1e-2, 1, 1), (1e-4, 1, 1), (1e-9, 1e-5, 1), (0.5, 1e-6, 1), (0.5, np.pi, 1)],
        [(0, 1, 1), (0.5, 0, 1), (1e-300, 1, 1)],
    ),
    "inverse temperature": (
        lambda: Family(gibbs(beta * TRANSVERSE), [beta, h], *pauli_jumps(2)),
        [(1e-3, 0.4), (1e-7, 0.4)],
        [(0, 0.4)],
    ),
    "temperature": (
        lambda: Family(gibbs(ISING / t), [t, h], *pauli_jumps(2)),
        [(300, 0.4), (1e8, 0.4)],
        [],
    ),
    "decay": (lambda: Family((1 + sp.exp(-t) * WAY) / 2, [t, phi], *thermal()), [(20, 1)], []),
    "erf": (lambda: Family((1 + sp.erf(t) * WAY) / 2, [t, phi], *thermal()), [(1e-8, 1)], [(0, 1)]),
}
VELOCITY = [0.3, -0.5, 0.4]


@cache
def derived(name):
    return CASES[name][0]().model().wasserstein_metric()


@cache
def expected(name, point):
    family = CASES[name][0]()
    state = precise.state_function(family.state.to_matrix(), family.parameters, {})
    metric = precise.wasserstein(state, family.dense, family.mean)
    return precise.quantities(metric, point, VELOCITY[: len(point)], digits=400)


@cache
def code(name, backend, quantity):
    metric = derived(name)
    both = (partial(method, quantity=quantity) for method in (metric.lambdify, metric.export))
    function, constants = compiled(backend, *both), [POINT[s] for s in metric.constants]
    moving = len(metric.coordinates) * (quantity == "acceleration")
    return lambda point: function(*point, *VELOCITY[:moving], *constants)


def assert_right(name, backend, quantity, point):
    right = expected(name, point)[quantity]
    error = np.linalg.norm(code(name, backend, quantity)(point) - right)
    assert error <= (1e-12 if quantity == "inverse" else 1e-10) * np.linalg.norm(right), point


@pytest.mark.parametrize(
    ("name", "quantity"),
    [
        *((name, "curvature") for name in CASES),
        *(
            ("spherical", "inverse"),
            ("spherical", "christoffel"),
            ("inverse temperature", "inverse"),
        ),
        *(("temperature", "acceleration"), ("erf", "christoffel")),
    ],
)
def test_next_to_a_singular_metric_and_the_curvature_on_it(name, quantity):
    _, near, on = CASES[name]
    backends = UNTRACED if name == "spherical" else ["numpy", "c"]
    for backend in backends:
        for point in near + on * (quantity == "curvature"):
            assert_right(name, backend, quantity, point)


def test_a_metrics_own_acceleration_at_high_temperature():
    right = expected("temperature", (1e8, 0.4))["acceleration"]
    found = derived("temperature").acceleration([1e8, 0.4], VELOCITY[:2])
    assert np.linalg.norm(found - right) < 1e-10 * np.linalg.norm(right)


def test_a_geodesic_from_high_temperature_is_as_long_as_in_inverse_temperature():
    inverse = Family(gibbs(beta * ISING), [beta, h], *pauli_jumps(2)).model().wasserstein_metric()
    right = inverse.geodesic([0.01, 0.3], [1, 1]).length
    assert derived("temperature").geodesic([100, 0.3], [1, 1]).length == pytest.approx(right, 1e-9)


@settings(max_examples=12)
@given(st.floats(-12, -0.5), st.floats(-8, 0), st.floats(-3, 3))
def test_points_drawn_towards_the_origin_and_the_axis(radius, angle, azimuth):
    for backend in ("numpy", "python", "c"):
        for quantity in ("christoffel", "curvature"):
            assert_right("spherical", backend, quantity, (10**radius, 10**angle, azimuth))


@pytest.mark.parametrize("backend", ["python", "c"])
def test_a_pole_stays_a_pole(backend):
    assert not np.isfinite(code("spherical", backend, "christoffel")((0, 1, 1))[1, 0, 1])
    assert np.isnan(code("spherical", backend, "curvature")((1.5, 1e-9, 1)))


def test_the_gradient_of_a_curvature_under_xla():
    """G = diag(1, f²) with f = sinh t + t⁴ has the curvature −2f″/f."""
    radius = sp.sinh(t) + t**4
    metric = qs.Metric(sp.diag(1, radius**2), [t, phi])
    f = pickle.loads(pickle.dumps(metric.lambdify("tensorflow", "curvature")))

    @tf.function(jit_compile=True, input_signature=[tf.TensorSpec([None], tf.float64)])
    def slopes(radii):
        return tf.gradients(f(radii, 1.0), radii)[0]

    radii, slope = [0.5, 1e-3, 1e-9, 0], (-2 * radius.diff(t, 2) / radius).diff(t)
    right = [float(slope.subs(t, sp.Rational(x or 1e-30)).evalf(30, maxn=400)) for x in radii]
    np.testing.assert_allclose(slopes(radii), right, 1e-10)


def test_batches_mix_doubtful_points_with_ordinary_ones():
    names, metric = {}, derived("spherical")
    exec(metric.export("python", "max", "curvature"), names)
    arguments = np.geomspace(1e-9, 0.9, 20)[:, None], np.array([1e-7, 0.3, 1.5]), 1.0, 0.8
    right = np.array(metric.lambdify("mpmath", "curvature")(*arguments), float)
    for f in (names["max"], *(metric.lambdify(b, "curvature") for b in ("numba", "tensorflow"))):
        np.testing.assert_allclose(f(*arguments), right, 1e-10)


def test_a_gaussian_state_at_no_squeezing():
    """The curvature is an invariant, so coordinates that are regular there give the same."""
    n, r, a, b = sp.symbols("n r a b", positive=True)
    states = [
        qs.GaussianState([0, 0], n * sp.Matrix([[c + u, v], [v, c - u]]))
        for c, u, v in [
            (sp.cosh(r), sp.sinh(r) * sp.cos(phi), sp.sinh(r) * sp.sin(phi)),
            (sp.sqrt(1 + a**2 + b**2), a, b),
        ]
    ]
    polar = qs.GaussianModel(states[0], [n, r, phi]).wasserstein_metric()
    regular = qs.GaussianModel(states[1], [n, a, b]).wasserstein_metric().scalar_curvature()
    f = compiled("c", *(partial(m, quantity="curvature") for m in (polar.lambdify, polar.export)))
    for radius in (0, 1e-9, 1e-4):
        right = regular.evalf(30, {n: 2, a: sp.sinh(sp.Rational(radius)), b: 0})
        assert f(2, radius, 1) == pytest.approx(float(right), rel=1e-10)


def test_a_change_of_coordinates_keeps_the_curvature():
    cartesian = FAMILIES["two bivectors"]().model().wasserstein_metric()
    polar = cartesian.pullback([t * sp.cos(phi), t * sp.sin(phi)], [t, phi])
    names = {}
    exec(polar.export("python", "f", "curvature"), names)
    radii = np.array([0, 1e-9, 1e-4])
    right = cartesian.lambdify("mpmath", "curvature")(radii * np.cos(1), radii * np.sin(1))
    np.testing.assert_allclose(names["f"](radii, 1), np.array(right, float), 1e-10)


def test_a_special_function_next_to_the_boundary():
    right = expected("erf", (3.4, 1))["curvature"]
    assert code("erf", "c", "curvature")((3.4, 1)) == pytest.approx(right, rel=1e-10)


def test_code_that_is_exact_has_no_table():
    plane = qs.Metric(sp.diag(1, t**2), [t, phi])
    assert "static" not in plane.export("c", "f", "curvature")
