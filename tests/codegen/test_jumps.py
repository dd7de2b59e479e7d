"""Jumps, ties and branch cuts, against exact fractions and mpmath's principal branches."""

import math
from fractions import Fraction
from functools import partial
from itertools import product

import mpmath
import numpy as np
import pytest
import scipy.linalg
import sympy as sp
from sympy import Eq, I, Rational, cos, floor, log, pi, sign, sin, sqrt

import qsymb as qs
from qsymb.codegen.expressions import Expressions
from qsymb.codegen.machine.evaluator import Evaluator
from qsymb.codegen.machine.more_digits import MoreDigits
from qsymb.codegen.tasks import ArrayTask
from qsymb.scalars import LogMean
from tests.codegen.backends import BACKENDS, compiled

x, y = sp.symbols("x y")
THIRD = Rational(1, 3)


def function(backend, exprs):
    return compiled(backend, partial(qs.lambdify, [x, y], exprs), partial(qs.export, [x, y], exprs))


def program(exprs):
    return ArrayTask((x, y), Expressions.of(exprs)).program()


def holds(condition):
    return sp.Piecewise((1, condition), (0, True))


def sign_of(value):
    return (value > 0) - (value < 0)


RATIONAL = {
    sign(x / 3 - 1): lambda x, y: sign_of(x - 3),
    sp.Mod(x, 3): lambda x, y: x % 3,
    sp.Mod(x, y): lambda x, y: x % y,
    floor(x / y): lambda x, y: x // y,
    sp.ceiling(x / 3 + y / 7): lambda x, y: math.ceil(x / 3 + y / 7),
    sp.frac(x / 10): lambda x, y: x / 10 % 1,
    floor(floor(x / 3) / 7): lambda x, y: x // 3 // 7,
    holds(x / 10 < Rational(3, 10)): lambda x, y: x < 3,
    holds(1 / y <= x / 21): lambda x, y: 1 / y <= x / 21,
    holds(abs(x / y) >= Rational(3, 7)): lambda x, y: abs(x / y) >= Fraction(3, 7),
    holds(sp.Max(x / 3, y / 5) > 1): lambda x, y: max(x / 3, y / 5) > 1,
    sp.Heaviside(x / 3 - y / 7): lambda x, y: Fraction(1 + sign_of(7 * x - 3 * y), 2),
    sp.KroneckerDelta(x / 3, y / 7): lambda x, y: 7 * x == 3 * y,
    sp.Min(x / 3, y / 7): lambda x, y: min(x / 3, y / 7),
}


@pytest.mark.parametrize("backend", BACKENDS)
def test_decisions_on_fractions_are_exact(backend):
    f = function(backend, list(RATIONAL))
    for point in product([3, -3, 63, 0.3, math.nextafter(3, 0), 1e17, 0], [7, -7, 0.1]):
        expected = [float(rule(*map(Fraction, point))) for rule in RATIONAL.values()]
        np.testing.assert_allclose(f(*point), expected, 1e-12, err_msg=str(point))


# A decision, a point where it is tied, and its values just below, at and just above that x.
TIES = [
    (floor(log(x, 10)), (1000, 7), (2, 3, 3)),
    (sp.ceiling(log(x, y)), (0.125, 2), (-3, -3, -2)),
    (floor(log(x / 1000, 10)), (10, 7), (-3, -2, -2)),
    (holds(sqrt(x) < 3), (9, 7), (1, 0, 0)),
    (floor(sqrt(x) / 3), (81, 7), (2, 3, 3)),
    (sign(sqrt(x) - sqrt(y)), (2, 2), (-1, 0, 1)),
    (sign(sqrt(x) + sqrt(y) - sqrt(18)), (2, 8), (-1, 0, 1)),
    (floor(x**THIRD), (27, 7), (2, 3, 3)),
    (sign(sin(pi * x / 3)), (3, 7), (1, 0, -1)),
    (sign(sp.exp(x) - sp.exp(y)), (2, 2), (-1, 0, 1)),
    (holds(x < 0.1), (0.1, 7), (1, 0, 0)),
    (holds(Eq(x, 0.1)), (0.1, 7), (0, 1, 0)),
    (sp.Heaviside(x - 0.1), (0.1, 7), (0, 0.5, 1)),
    (holds(x <= Rational(1, 10)), (0.1, 7), (1, 0, 0)),
    (sp.Max(sin(x) ** 2 + cos(x) ** 2, 1), (2, 7), (1, 1, 1)),
    (abs(sin(x) ** 2 + cos(x) ** 2 - 1) + 1, (2, 7), (1, 1, 1)),
]


@pytest.mark.parametrize("backend", BACKENDS)
def test_ties_of_roots_logarithms_and_floats(backend):
    f = function(backend, [expr for expr, _, _ in TIES])
    for n, (expr, (a, b), expected) in enumerate(TIES):
        found = [f(side, b)[n] for side in (math.nextafter(a, 0), a, math.nextafter(a, np.inf))]
        np.testing.assert_allclose(found, expected, 1e-12, err_msg=str(expr))


def test_a_tie_that_no_digits_decide_is_not_guessed():
    assert np.isnan(qs.lambdify([x], sign(sin(x) ** 2 + cos(x) ** 2 - 1))(2))


@pytest.mark.parametrize("backend", BACKENDS)
def test_no_result_depends_on_the_sign_of_zero(backend):
    root = sp.im(sqrt(x - I * y), evaluate=False)
    angle = sp.im(log(x - I * y), evaluate=False)
    f = function(backend, [sp.arg(x - I * y), sp.atan2(-y, x), angle, root])
    for zero in (0.0, -0.0):
        np.testing.assert_allclose(f(-4, zero), [np.pi, np.pi, np.pi, 2], 1e-12)
        assert f(-0.0, zero)[:2].tolist() == [0, 0]
    np.testing.assert_allclose(f(-4, 1e-300), [-np.pi, -np.pi, -np.pi, -2], 1e-12)
    # In floats 3·(1/3) is 1, and the point would lie on the cut.
    rounded = function(backend, sp.atan2(3 * y - 1, x))
    assert rounded(-1, 1 / 3) == pytest.approx(-np.pi, 1e-12)


CARDANO = sum((y + s * sqrt(y**2 - x**3)) ** THIRD for s in (1, -1))
ROOT = sqrt(x**2 - 1)
OSCILLATOR = sum((1 + s * x / ROOT) * sp.exp(y * (s * ROOT - x)) for s in (1, -1)) / 2
CONTINUED = [
    sqrt(x) * sqrt(y),
    sp.cosh(sqrt(x)),
    sin(sqrt(x)) / sqrt(x),
    log(x) - log(y),
    (x - y) / (log(x) - log(y)),
    sp.atanh(sqrt(x)) / sqrt(x),
    sp.Abs(sqrt(x), evaluate=False),
    sp.im(log(x) - log(y), evaluate=False),
    sp.re(x**y, evaluate=False),
    sp.im(sp.asin(x) + 3 * sp.atanh(y) + 9 * sp.acosh(x) + sp.asec(y), evaluate=False),
    sp.erf(sqrt(x) * sqrt(y)),
    sp.Piecewise((sqrt(x) * sqrt(y), y < 0), (x, True)),
    CARDANO,
    OSCILLATOR,
]
POINTS = [(-2, -3), (0.5, 3), (-2, 0.75), (3, -0.25), (2.5, 1.5)]


def principal(expr, point, order=(0, 0)):
    """The value or a derivative by mpmath, and NaN if the value is not real."""
    with mpmath.workdps(40):
        f = sp.lambdify([x, y], expr, "mpmath")
        value = mpmath.mpc(f(*map(mpmath.mpf, point)))
        if abs(value.imag) > 1e-30:
            return math.nan
        return float(mpmath.chop(mpmath.re(mpmath.diff(f, point, order)), 1e-30))


@pytest.mark.parametrize("backend", BACKENDS)
def test_real_results_of_complex_parts(backend):
    f = function(backend, CONTINUED)
    for point in POINTS:
        expected = [principal(expr, point) for expr in CONTINUED]
        np.testing.assert_allclose(f(*point), expected, 1e-12, err_msg=str(point))


def test_derivatives_of_real_results_of_complex_parts():
    found = Evaluator(program(CONTINUED).derivative(1)).at_points(np.array(POINTS, float))
    for point, values in zip(POINTS, found, strict=True):
        expected = [principal(e, point, order) for order in [(1, 0), (0, 1)] for e in CONTINUED]
        np.testing.assert_allclose(values, expected, 1e-10, err_msg=str(point))


def test_a_matrix_exponential_is_real_on_both_sides_of_critical_damping():
    generator = qs.MatrixAlgebra(2)(sp.Matrix([[0, 1], [-1, -2 * x]]))
    f = qs.lambdify([x, y], (y * generator).exp().to_matrix()[0, 0])
    for damping in (0.5, 1, 2):
        expected = scipy.linalg.expm(3 * np.array([[0, 1], [-1, -2 * damping]]))[0, 0]
        assert f(damping, 3) == pytest.approx(expected, 1e-12)


@pytest.mark.parametrize("backend", ["mpmath", "c"])
def test_a_part_that_is_not_real_spoils_no_other(backend):
    weight = sp.exp(sqrt(x))
    share = weight / (1 + weight)
    f = function(backend, [share, sp.Piecewise((share, x > 0), (sp.Mod(x, 3), True))])
    np.testing.assert_array_equal(f(-3, 0), [np.nan, 0])


def test_limits_and_zeros_at_branch_points():
    for expr, point, expected in [
        (OSCILLATOR, (1, 3), 4 * math.exp(-3)),
        (x * log(x) + y * log(y), (0, 1), 0),
        (1 + x * log(x) + y * log(y), (0, 0), 1),
        (1 + x**THIRD * log(x), (0, 0), 1),
        (log(x) - log(y), (-2, -2), 0),
        (CARDANO + sqrt(3) * (y - 1), (1, 0), 0),
        (sp.cosh(sqrt(1 - cos(pi * x))), (2, 0), 1),
    ]:
        assert qs.lambdify([x, y], expr)(*point) == pytest.approx(expected, rel=1e-12, abs=0), expr


def test_complex_values_are_on_the_principal_branches():
    z = x + I * y
    names = ["sqrt", "log", "asin", "acos", "atan", "asinh", "acosh", "atanh", "cot", "acsc"]
    exprs = [getattr(sp, name)(operand) for operand in (z, x) for name in names]
    exprs += [z**THIRD, x**THIRD, I * sqrt(x), (log(z) - log(x - I * y)) / (y + 5)]
    f = qs.lambdify([x, y], exprs)
    for a, b in [(-2, 0), (2, 0), (0.5, 0), (-2, 3), (-0.5, -1e-9), (1e-9, 2), (1e200, -1e200)]:
        values = {x: sp.Rational(a), y: sp.Rational(b)}
        if a < 1e100:
            expected = [complex(sp.N(expr.subs(values), 30)) for expr in exprs]
            np.testing.assert_allclose(f(a, b), expected, 1e-12, err_msg=str((a, b)))
        else:
            assert f(a, b)[0] == pytest.approx(np.sqrt(complex(a, b)), 1e-12)


def test_only_what_may_be_real_is_continued():
    for expr in (sqrt(1 - x**2), x * log(x), log(x + sqrt(x**2 - 1)), sp.erf(sqrt(x)), y / sqrt(x)):
        assert not program(expr).turns_complex
    assert not program(sqrt(1 + x**2) * log(1 + sp.exp(y)) * sqrt(pi - 3)).turns_complex
    assert not program(LogMean(x, y) * sqrt(x) * sqrt(y)).turns_complex
    assert program(sqrt(x) * sqrt(y)).turns_complex


@pytest.mark.parametrize("backend", ["numpy", "mpmath", "python", "c"])
def test_a_limit_brings_no_value_across_a_jump(backend):
    exprs = [
        sp.Piecewise((sqrt(x), y <= 0), (1 + x, True)),
        sp.Piecewise((1, x / 3 < y - Rational(4, 3))),
        sp.Piecewise((sin(y) / y, x < 0), (log(x), True)),
    ]
    np.testing.assert_array_equal(function(backend, exprs)(-4, 0), [np.nan, np.nan, 1])


@pytest.mark.parametrize("backend", ["numpy", "c"])
def test_angles_on_the_axes_and_diagonals(backend):
    angle = sp.atan2(y, x)
    exprs = [floor(4 * angle / pi), holds(abs(angle) <= pi / 4), holds(sp.acos(x / 6) < pi / 3)]
    f = function(backend, exprs)
    ways = [(1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1)]
    for (a, b), eighths in zip(ways, [0, 1, 2, 3, 4, -3, -2, -1], strict=True):
        assert list(f(3 * a, 3 * b)) == [eighths, abs(eighths) <= 1, 0]


@pytest.mark.parametrize("backend", ["numpy", "c"])
def test_the_distance_of_a_coin_from_itself(backend):
    assert function(backend, sp.acos(sqrt(x) * sqrt(y) + sqrt(1 - x) * sqrt(1 - y)))(0.3, 0.3) == 0


@pytest.mark.parametrize("backend", ["numpy", "python", "c"])
def test_a_step_times_a_root_and_a_root_of_conjugate_pairs(backend):
    density = sp.Heaviside(abs(x) - y) * abs(x) / sqrt(x**2 - y**2)
    band = sp.im(sqrt((sp.exp(I * x) + sp.exp(-I * x)) ** 2 - y), evaluate=False)
    f = function(backend, [density, band])
    np.testing.assert_allclose(f(1, 9), [0, math.sqrt(9 - 4 * math.cos(1) ** 2)], 1e-12)
    np.testing.assert_allclose(f(-3, 1), [3 / math.sqrt(8), 0], 1e-12)


def test_floats_alone_show_that_an_entropy_is_not_real_outside_its_domain(monkeypatch):
    monkeypatch.setattr(MoreDigits, "_in_balls", None)
    points = np.linspace(-2, 2, 2000)
    found = qs.lambdify([x], -x * log(x) - (1 - x) * log(1 - x))(points)
    np.testing.assert_array_equal(np.isfinite(found), (points > 0) & (points < 1))


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_symbol_of_known_sign_leaves_zero_on_its_own_side(backend):
    hot, inverted = sp.Symbol("T", positive=True), sp.Symbol("S", negative=True)
    args = [x, hot, inverted, y]
    exprs = [1 / (sp.exp(x / t) + 1) for t in (hot, inverted, y)] + [abs(hot - 1) / (hot - 1)]
    exprs += [sp.exp(-(x**2) / hot**3), sp.tanh(10**6 * inverted / hot)]
    f = compiled(backend, partial(qs.lambdify, args, exprs), partial(qs.export, args, exprs))
    np.testing.assert_array_equal(f(1, 0, -1e-9, 0), [0, 1, np.nan, -1, 0, -1])
    np.testing.assert_array_equal(f(-1, 0, -1e-9, 0), [1, 0, np.nan, -1, 0, -1])
    assert f(1, 2, 0, 1)[1] == 1
    # The other arguments stay where they are, and two that are 0 leave no one side to take.
    np.testing.assert_array_equal(f(0, 0, -1, 1), [0.5, 0.5, 0.5, -1, 1, -1])
    assert np.isnan(f(1, 0, 0, 1)[5])
    # Away from 0 both sides count.
    assert np.isnan(f(1, 1, -1, 1)[3])


def test_complex_roots_at_their_branch_points():
    f = qs.lambdify([x, y], [sp.acosh(x + I * y), sqrt(x + 1 + I * y), sp.asin(x + I * y)])
    np.testing.assert_allclose(f(-1, 0), [np.pi * 1j, 0, -np.pi / 2], 1e-12)
