"""Generated code for users' expressions, against mpmath at high precision."""

import pickle
from functools import partial

import mpmath
import numpy as np
import pytest
import sympy as sp
from hypothesis import assume, given
from hypothesis import strategies as st
from sympy import atanh, cos, exp, log, sin, sqrt

import qsymb as qs
from qsymb.codegen.accuracy.bounds import checked
from qsymb.codegen.expressions import Expressions
from qsymb.codegen.graph.printing import define
from qsymb.codegen.machine.evaluator import Evaluator
from qsymb.codegen.machine.numpy_source import numpy_kernel
from qsymb.codegen.tasks import ArrayTask
from tests.codegen.backends import BACKENDS, compiled

x, y = sp.symbols("x y")
LOG_MEAN = (x - y) / (log(x) - log(y))
NEAR_ZERO = [0, 1e-300, 1e-17, 1e-9, -1e-5, 1e-3, 0.1, -0.7]


def function(backend, args, expr):
    return compiled(backend, partial(qs.lambdify, args, expr), partial(qs.export, args, expr))


def precise(expr, *point):
    """The value a hair's breadth away, where a removable singularity is no obstacle."""
    with mpmath.workdps(900):
        moved = [mpmath.mpf(v) + k * mpmath.mpf(10) ** -100 for k, v in enumerate(point, 1)]
        return float(sp.lambdify([x, y][: len(point)], expr, "mpmath")(*moved))


@pytest.mark.parametrize("backend", BACKENDS)
def test_means_are_recognised_in_plain_expressions(backend):
    ratios = [(atanh(x) / x).diff(x, order) for order in range(3)]
    means = [LOG_MEAN, LOG_MEAN.diff(x), LOG_MEAN.diff(x, y)]
    f, g = function(backend, [x], ratios), function(backend, [x, y], means)
    for point in NEAR_ZERO:
        np.testing.assert_allclose(f(point), [precise(e, point) for e in ratios], 1e-12, 1e-90)
    for point in [(0.3, 0.3), (0.3, 0.3 + 1e-9), (2, 2.01), (1e-8, 5)]:
        np.testing.assert_allclose(g(*point), [precise(e, *point) for e in means], 1e-12)


@pytest.mark.parametrize("backend", ["numpy", "numba", "mpmath"])
@pytest.mark.parametrize(
    "expr", [(1 - cos(x)) / x**2, (exp(x) - 1 - x) / x**2, (sqrt(1 + x) - 1) / sin(x)], ids=str
)
def test_any_removable_singularity_and_cancellation(backend, expr):
    for order in range(3):
        f, points = qs.lambdify([x], expr.diff(x, order), backend), np.array(NEAR_ZERO)
        expected = [precise(expr.diff(x, order), point) for point in points]
        for _ in range(2):
            np.testing.assert_allclose(np.array(f(points), float), expected, 1e-12, 1e-90)


STEPS = [
    *(lambda a, b: a + b, lambda a, b: a - b, lambda a, b: a * b, lambda a, b: a / (1 + b**2)),
    *(lambda a, b: sin(a) - b, lambda a, b: log(1 + a**2) + b, lambda a, b: sqrt(1 + a**2) - b),
    *(lambda a, b: b * sp.atan(a), lambda a, b: cos(a) * b),
]
EXPRESSIONS = st.recursive(
    st.sampled_from([x, y, x - y, sp.S.One, exp(x), atanh(x) / x, (exp(y) - 1) / y]),
    lambda inner: st.builds(lambda step, a, b: step(a, b), st.sampled_from(STEPS), inner, inner),
    max_leaves=6,
)
SMALL = st.builds(lambda m, e: m * 10.0**e, st.floats(-0.9, 0.9), st.integers(-18, 0))


@given(EXPRESSIONS, SMALL, SMALL, st.booleans())
def test_random_expressions_near_their_singular_sets(expr, a, b, together):
    point = (a, a * (1 + b / 10) if together else b)
    assume(all(v == 0 or abs(v) > 1e-30 for v in point))
    expected = precise(expr, *point)
    for backend in ("numpy", "mpmath", "python"):
        found = function(backend, [x, y], expr)(*point)
        assert found == pytest.approx(expected, rel=1e-12, abs=1e-90)


@pytest.mark.parametrize("unit", [1, sp.Rational(1, 10**23), 5 * 10**9])
def test_series_need_no_more_digits_in_any_unit(unit):
    u = x / unit
    exprs = [(1 - cos(u)) / u**2, (exp(u) - 1 - u) / u**2, (sin(u) - u) / u**3, atanh(u) / u]
    *outputs, flag = checked(ArrayTask((x,), Expressions.of(exprs)).program())
    points, out = np.array(NEAR_ZERO) * float(unit), np.empty((len(NEAR_ZERO), len(exprs) + 1))
    with np.errstate(all="ignore"):
        define(numpy_kernel([*outputs, flag], ["x"]), "kernel")(points, out)
    expected = [[precise(expr, point) for expr in exprs] for point in points]
    np.testing.assert_allclose(out[:, :-1], expected, 1e-14)
    assert not out[:, -1].any()


@pytest.mark.parametrize("order", [4, 30])
def test_a_series_is_not_cut_short_for_high_derivatives(order):
    """The n-th derivative of (eˣ − 1)/x is ∫₀¹ tⁿ eˣᵗ dt."""
    program = ArrayTask((x,), Expressions.of((exp(x) - 1) / x)).program().derivative(order)
    found = Evaluator(program).at_points(np.array([[0], [0.9], [-0.9]]))[:, 0]
    expected = [mpmath.hyp1f1(order + 1, order + 2, u) / (order + 1) for u in (0, 0.9, -0.9)]
    np.testing.assert_allclose(found, np.array(expected, float), 1e-13)


@pytest.mark.parametrize("backend", BACKENDS)
def test_parts_may_leave_the_range_of_floats(backend):
    f = function(backend, [x], [exp(x) / (1 + exp(x)), log(1 + exp(x)), sp.cosh(x) / exp(x)])
    np.testing.assert_allclose(f(800), [1, 800, 0.5], 1e-12)


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_pole_stays_a_pole(backend):
    assert np.isinf(function(backend, [x], [1 / x, sin(x) / x**2, atanh(x) / x**3])(0)).all()


@pytest.mark.parametrize("backend", BACKENDS)
def test_any_names_stay_distinct_names(backend):
    names = ["ϕ", "φ", r"\theta_{1}", "lambda", "e", "t", "t1", "out", "np", "double", "sin"]
    names += ['a"""b', "c*/d", "line\nbreak", "back\\", "??/"]
    symbols = [*map(sp.Symbol, names), sp.Dummy("x"), sp.Dummy("x")]
    expr = sum(k * sin(s) for k, s in enumerate(symbols, 1)) + sp.E
    point = np.linspace(0, 1, len(symbols))
    expected = np.arange(1, len(symbols) + 1) @ np.sin(point) + np.e
    assert function(backend, symbols, expr)(*point) == pytest.approx(expected, 1e-14)


@pytest.mark.parametrize("backend", ["numpy", "numba", "mpmath", "tensorflow"])
def test_shapes_source_and_pickling(backend):
    f = pickle.loads(pickle.dumps(qs.lambdify([x, y], sp.Matrix([[1, x], [y, 0]]), backend)))
    found = np.array(f(np.arange(3.0)[:, None], np.arange(4.0)), float)
    assert found.shape == (3, 4, 2, 2) and found[2, 3].tolist() == [[1, 2], [3, 0]]
    assert np.array(qs.lambdify([x], 7, backend)(np.zeros(5)), float).tolist() == [7] * 5
    shared = qs.lambdify([x], sin(x + 2) + cos(x + 2), backend)
    assert shared.operations == 4 and "sin" in shared.source


def test_large_batches_equal_single_points():
    f, points = qs.lambdify([x], (1 - cos(x)) / x**2), np.linspace(-1, 1, 400_001)
    np.testing.assert_allclose(f(points), np.sinc(points / (2 * np.pi)) ** 2 / 2, 1e-12)


def test_special_functions_are_evaluated_or_refused_when_compiling():
    dilogarithm = sp.polylog(2, x)
    assert qs.lambdify([x], dilogarithm)(0.3) == pytest.approx(float(mpmath.polylog(2, 0.3)), 1e-13)
    with pytest.raises(qs.InvalidInput, match="polylog"):
        qs.export([x], sp.polylog(3, x), "c", "f")
    with pytest.raises(qs.InvalidInput, match="mystery"):
        qs.lambdify([x], sp.Function("mystery")(x))


@pytest.mark.parametrize("jit", [False, True])
def test_tensorflow_gradients_at_a_singular_point(jit):
    import tensorflow as tf

    f = qs.lambdify([x], atanh(x) / x, "tensorflow")

    @tf.function(jit_compile=jit)
    def derivatives(points):
        (first,) = tf.gradients(f(points), points)
        return first, tf.gradients(first, points)[0]

    found = derivatives(tf.constant([0, 1e-9, 0.5], tf.float64))
    for order, values in enumerate(found, 1):
        expected = [precise((atanh(x) / x).diff(x, order), point) for point in (0, 1e-9, 0.5)]
        np.testing.assert_allclose(values, expected, 1e-10, 1e-90)


def test_bad_input():
    for job, cause in [
        (lambda: qs.lambdify([x], x, "fortran"), "backend"),
        (lambda: qs.export([x], x, "rust", "f"), "language"),
        (lambda: qs.lambdify([x], x + y), "y"),
        (lambda: qs.export([x], x, "c", "two words"), "identifier"),
        (lambda: qs.export([x], x, "python", "lambda"), "name"),
        (lambda: qs.lambdify([x], "x + 1"), "parse"),
        (lambda: qs.lambdify([x], x)(1, 2), "1 arguments"),
    ]:
        with pytest.raises(qs.InvalidInput, match=cause):
            job()


def test_an_argument_that_is_not_finite_acts_alike_in_small_and_large_batches():
    f = qs.lambdify([x, y], (x - sp.sin(x)) / x**3)
    for count in (3, 5000):
        np.testing.assert_allclose(f(0.0, np.full(count, np.nan)), 1 / 6, 1e-12)
