"""The tables that exports and TensorFlow run in many digits, against mpmath."""

from functools import cache

import mpmath as mp
import numpy as np
import pytest
import sympy as sp
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from qsymb.codegen.lowering import Lowering
from qsymb.codegen.tape import record
from qsymb.codegen.wide_source import c_fallback, python_fallback
from qsymb.codegen.wide_tensors import redone
from tests.codegen.backends import from_c

x, y = sp.symbols("x y")
TARGETS = ["python", "c", "tensorflow"]
FUNCTIONS = [
    *(f(x) for f in (sp.sin, sp.cos, sp.tan, sp.sinh, sp.cosh, sp.tanh, sp.atan, sp.asinh)),
    *(f(x / 41) for f in (sp.asin, sp.acos, sp.atanh)),
    *(sp.exp(-x), sp.exp(x) - 1, sp.log(x**2), sp.log(1 + x**2), sp.acosh(2 + x**2)),
    *((1 + x**2) ** x, abs(x) ** sp.Rational(5, 2), sp.Max(x, x**2 / 7), sp.pi * x / sp.log(3)),
    sp.Piecewise((x**3, (x <= 1) & ~sp.Eq(x, 50) | (x > 20)), (1 / x, True)),
]


@cache
def runner(target, exprs):
    """Return a function of x and y that takes the expressions in many digits, and 7 if it fails."""
    lowering = Lowering([x, y])
    outputs = [lowering(sp.S(expr)) for expr in (*exprs, 0)]
    moving, width = lowering.arguments[0], len(exprs)
    tape = record(outputs, moving < 1e200, 2, [moving])
    if target == "c":
        start = f"for (int k = 0; k < {width}; k++) out[k] = 7;"
        entry = f"void f(const double *x, double *out) {{ {start}\nf_check(x, out); }}"
        return from_c(f"#include <math.h>\n{c_fallback(tape, 'f', 2)}{entry}", "f", (width,))
    if target == "tensorflow":
        columns = tf.constant([7] * width + [1], tf.float64)
        run = tf.function(lambda point: redone(tape, tf.unstack(point), columns), autograph=False)
        return lambda *point: run(tf.constant(point, tf.float64)).numpy()
    names = {"np": np}
    exec(python_fallback(tape), names)
    check = np.errstate(all="ignore")(names["_check"])
    return lambda *point: check(np.array([point], float), np.full((1, width), 7.0))[0]


QUOTIENTS = tuple(((f.subs(x, x + y) - f) / y) for f in FUNCTIONS)
VALUES = sp.lambdify(x, FUNCTIONS, "mpmath")


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("step", [1e-30, 1e-300])
@pytest.mark.parametrize("point", [-37.5, -0.3, 1e-5, 2.0])
def test_difference_quotients_of_every_function_lose_no_digit(target, step, point):
    with mp.workdps(400):
        ends = np.array(VALUES(mp.mpf(point) + step)), np.array(VALUES(mp.mpf(point)))
        right = np.array((ends[0] - ends[1]) / step, float)
    np.testing.assert_allclose(runner(target, QUOTIENTS)(point, step), right, 1e-11, 1e-25)


SIZES = st.tuples(st.floats(1, 10), st.sampled_from([1, -1]), st.integers(-35, 100))


@given(SIZES, SIZES)
def test_arithmetic_on_numbers_of_any_size(first, second):
    a, b = (digits * sign * 10.0**power for digits, sign, power in (first, second))
    with mp.workdps(300):
        right = float(mp.sqrt(mp.mpf(a) ** 2 + mp.mpf(b) ** 2) - abs(b))
    for target in TARGETS:
        found = runner(target, (sp.sqrt(x**2 + y**2) - abs(y),))
        assert found(a, b)[0] == pytest.approx(right, rel=1e-11, abs=0)


@pytest.mark.parametrize("target", TARGETS)
def test_limits_poles_and_points_outside_the_domain(target):
    run = runner(target, ((1 - sp.cos(x)) / x**2 + y / x + sp.sqrt(1 - x),))
    assert run(0, 0) == run(1e-200, 0) == 1.5
    assert run(0, 1) == np.inf and run(0, -1) == -np.inf
    assert run(2, 0) == 7
