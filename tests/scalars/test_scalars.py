"""Exact coefficients, against SymPy's own evaluation of the same formulas."""

import pickle

import pytest
import sympy as sp
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from sympy import I, Rational, atanh, cos, exp, log, sin, sqrt

from qsymb import TooLarge, scalars
from qsymb.scalars import to_scalar

x, y = sp.symbols("x y", real=True)
f = sp.Function("f")
LEAVES = st.sampled_from(
    [
        *(x, y, I, sp.pi, Rational(2, 3), sp.Integer(-2), sqrt(2), sqrt(x**2 + y**2), sqrt(3 + x)),
        *(exp(x), exp(-x / 2), exp(I * y), sin(x), cos(2 * x), sp.tan(y), sp.tanh(x), sp.cosh(y)),
        *(log(2 + x), atanh(y), sp.Abs(x), sp.cbrt(2 + y), sp.erf(x), 2**x),
    ]
)
OPERATIONS = [
    lambda a, b: a + b,
    lambda a, b: a - b,
    lambda a, b: a * b,
    lambda a, b: a / (3 + b) if b != -3 else a,
    lambda a, b: a**2 + b,
]
EXPRESSIONS = st.recursive(
    LEAVES,
    lambda inner: st.builds(lambda op, a, b: op(a, b), st.sampled_from(OPERATIONS), inner, inner),
    max_leaves=6,
)
POINTS = st.sampled_from(
    [{x: Rational(a, 17), y: Rational(b, 19)} for a in (-9, 4) for b in (-7, 5)]
)


def assert_equal_at(point, found, expected):
    a, b = (complex(expr.xreplace(point).evalf(30)) for expr in (found, expected))
    assume(abs(b) < 1e9)
    assert a == pytest.approx(b, rel=1e-13, abs=1e-20)


@settings(max_examples=100)
@given(EXPRESSIONS, POINTS)
def test_the_normal_form_keeps_values_derivatives_and_conjugates(expr, point):
    scalar = pickle.loads(pickle.dumps(to_scalar(expr)))
    assert_equal_at(point, scalar.expr, expr)
    assert_equal_at(point, scalar.diff(x).expr, expr.diff(x))
    assert_equal_at(point, scalar.conjugate().expr, sp.conjugate(expr.xreplace(point)))


@given(EXPRESSIONS, EXPRESSIONS, EXPRESSIONS)
def test_field_laws(a, b, c):
    a, b, c = map(to_scalar, (a, b, c))
    assert a * (b + c) == a * b + a * c
    assert not b or a / b * b == a
    assert scalars.vanishes((a * b).diff(y) - a.diff(y) * b - a * b.diff(y))


@pytest.mark.parametrize(
    "expr",
    [
        sin(x) ** 2 + cos(x) ** 2 - 1,
        sin(2 * x) - 2 * sin(x) * cos(x),
        exp(x / 2) ** 2 * exp(-x) - 1,
        sp.cosh(x) ** 2 - sp.sinh(x) ** 2 - 1,
        exp(I * x) - cos(x) - I * sin(x),
        (sqrt(x**2 + y**2) - x) * (sqrt(x**2 + y**2) + x) - y**2,
        1 / (1 + sqrt(2)) - sqrt(2) + 1,
    ],
)
def test_relations_between_atoms_cancel(expr):
    assert scalars.vanishes(to_scalar(expr))


def test_a_root_of_a_square_keeps_its_sign():
    assert scalars.sqrt(to_scalar(x**2)).expr == sp.Abs(x)


def test_an_unknown_function_is_a_coefficient_with_a_derivative():
    assert to_scalar(f(x) ** 2).diff(x).expr == 2 * f(x) * f(x).diff(x)


def test_linear_systems():
    matrix = sp.Matrix([[1, x, 0], [x, exp(y), I], [0, -I, sqrt(2)]])
    inverse = scalars.inverse([[to_scalar(entry) for entry in row] for row in matrix.tolist()])
    product = sp.Matrix([[entry.expr for entry in row] for row in inverse]) * matrix
    assert (product - sp.eye(3)).subs({x: 0.3, y: 0.7}).evalf().norm() < 1e-14


def test_a_formula_past_the_limit_is_refused():
    with pytest.raises(TooLarge, match="terms"):
        to_scalar(sum(sp.symbols("a:12")) ** 40)
