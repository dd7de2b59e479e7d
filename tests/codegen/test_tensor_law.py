"""In other units and coordinates, generated code gives the same tensors, entry by entry.

The reference is a qubit in a bath, in polar coordinates (r, φ), from dense matrices at 400 digits.
"""

from functools import cache, partial

import mpmath
import numpy as np
import pytest
import sympy as sp
from hypothesis import example, given, settings
from hypothesis import strategies as st

from qsymb.codegen.accuracy.bounds import checked
from qsymb.codegen.graph.printing import define
from qsymb.codegen.machine.numpy_source import numpy_kernel
from qsymb.codegen.tasks import MetricTask
from tests.codegen import precise
from tests.codegen.backends import BACKENDS, compiled
from tests.transport.families import POINT, Family, X, Z, beta, phi, r, t, thermal

QUANTITIES = ["metric", "inverse", "christoffel", "acceleration", "curvature"]
scale, shift, u = sp.symbols("scale shift u")
# r as a function of u = (t − shift)/scale, and its inverse.
CHARTS = {
    "affine": (u, lambda radius: radius),
    "inverse": (1 / u, lambda radius: 1 / radius),
    "decay": (sp.exp(-u), lambda radius: -np.log(radius)),
    "rational": (u / (1 + u**2), lambda radius: radius),
}
RADII = st.floats(-12, -0.05).map(lambda n: 10**n)
SCALES = st.floats(-20, 12).map(lambda n: 10**n)
SHIFTS = st.floats(-1e3, 1e3)


def disc(radius, coordinate):
    state = (1 + radius * (sp.cos(phi) * X + sp.sin(phi) * Z)) / 2
    return Family(state, [coordinate, phi], *thermal())


@cache
def polar_reference():
    family = disc(r, r)
    state = precise.state_function(family.state.to_matrix(), family.parameters, {})
    return precise.wasserstein(state, family.dense, family.mean)


@cache
def transformed(chart, at, size, origin):
    """Return the quantities in (t, φ) at (at, 1), and the velocity that the acceleration is for."""
    radius = CHARTS[chart][0].subs(u, (t - shift) / scale)
    jet = sp.lambdify([t, scale, shift], [radius.diff(t, n) for n in range(3)], "mpmath")
    with mpmath.workdps(400):
        value, slope, bend = map(mpmath.mpf, jet(*map(mpmath.mpf, (at, size, origin))))
        polar = precise.quantities(polar_reference(), [value, 1], [0, 0], digits=400)
    j = np.array([float(slope), 1])
    gamma = np.einsum("kij,k,i,j->kij", polar["christoffel"], 1 / j, j, j)
    gamma[0, 0, 0] += float(bend / slope)
    velocity = np.array([0.3, -0.5]) / j
    return velocity, {
        "metric": polar["metric"] * np.outer(j, j),
        "inverse": polar["inverse"] / np.outer(j, j),
        "christoffel": gamma,
        "acceleration": -gamma @ velocity @ velocity,
        "curvature": polar["curvature"],
    }


@cache
def derived(chart, size=scale, origin=shift):
    family = disc(CHARTS[chart][0].subs(u, (t - origin) / size), t)
    return family.model().wasserstein_metric().subs(beta, POINT[beta])


def function_of(metric, backend, quantity):
    both = (partial(method, quantity=quantity) for method in (metric.lambdify, metric.export))
    return compiled(backend, *both)


def assert_tensor(f, constants, quantity, chart, at, size, origin):
    velocity, right = transformed(chart, at, size, origin)
    values = {scale: size, shift: origin}
    found = f(at, 1, *velocity[: 2 * (quantity == "acceleration")], *map(values.get, constants))
    s = np.sqrt(np.diag(right["metric"]))
    if quantity in ("metric", "inverse"):
        roots = np.sqrt(np.diag(right[quantity]))
        allowed = 1e-12 * np.outer(roots, roots)
    else:
        units = {"christoffel": np.einsum("k,i,j->kij", 1 / s, s, s), "acceleration": 1 / s}
        unit = units.get(quantity, 1.0)
        allowed = 1e-10 * unit * np.linalg.norm(right[quantity] / unit)
    assert np.all(np.abs(found - right[quantity]) <= allowed), (found, right[quantity])


def cases():
    """Every quantity in every target. Those that are slow to compile take the charts in turn."""
    for m, backend in enumerate(BACKENDS):
        for n, quantity in enumerate(QUANTITIES):
            charts = list(CHARTS)
            for chart in charts if backend == "numpy" else [charts[(m + n) % 4]]:
                yield backend, quantity, chart


@pytest.mark.parametrize(("backend", "quantity", "chart"), list(cases()))
def test_the_tensor_law(backend, quantity, chart):
    metric = derived(chart)
    f = function_of(metric, backend, quantity)

    @settings(max_examples=8)
    @given(RADII, SCALES, SHIFTS)
    @example(1e-7, 1.0, 8.0)
    @example(1e-8, 1.0, 0.0)
    @example(1e-8, 100.0, 0.0)
    def law(radius, size, steps):
        at = (CHARTS[chart][1](radius) + steps) * size
        if at != steps * size:
            assert_tensor(f, metric.constants, quantity, chart, at, size, steps * size)

    law()


@pytest.mark.parametrize("backend", BACKENDS)
def test_the_curvature_at_the_polar_origin(backend):
    metric = derived("affine")
    f = function_of(metric, backend, "curvature")

    @settings(max_examples=4)
    @given(SCALES, SHIFTS)
    def law(size, steps):
        origin = steps * size
        assert_tensor(f, metric.constants, "curvature", "affine", origin, size, origin)

    law()


@settings(max_examples=6)
@given(st.sampled_from(list(CHARTS)), RADII, st.integers(-20, 12), st.integers(-1000, 1000))
def test_units_that_are_numbers_in_the_formula(chart, radius, power, steps):
    size = sp.Rational(10.0**power)
    origin = sp.Rational(float(steps * size))
    metric, at = derived(chart, size, origin), float((CHARTS[chart][1](radius) + steps) * size)
    for quantity in QUANTITIES:
        f = function_of(metric, "numpy", quantity)
        assert_tensor(f, metric.constants, quantity, chart, at, float(size), float(origin))


def share_flagged(metric, quantity, columns):
    program = MetricTask.of(metric, quantity).program()
    names, flags = [f"x{n}" for n in range(len(program.args))], np.empty((len(columns[0]), 1))
    with np.errstate(all="ignore"):
        define(numpy_kernel(checked(program)[-1:], names), "kernel")(*columns[: len(names)], flags)
    return flags.mean()


@pytest.mark.parametrize("quantity", QUANTITIES)
@pytest.mark.parametrize(
    ("size", "origin"), [(1, 0), (10**5, 0), (sp.Rational(1, 10**20), 0), (1, 8), (100, 27315)]
)
def test_ordinary_points_need_no_more_digits_in_any_units(quantity, size, origin):
    radii, *others = np.random.default_rng(0).uniform(0.1, 0.8, (4, 2000))
    columns = [origin + radii * float(size), others[0], others[1] * float(size), others[2]]
    metric = derived("rational", size, origin)
    assert share_flagged(metric, quantity, columns) < 0.01
