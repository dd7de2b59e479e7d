"""Tables and FLINT follow one rule: values, limits, poles and ties, against mpmath and by hand."""

from fractions import Fraction

import mpmath as mp
import numpy as np
import pytest
import sympy as sp

import qsymb as qs
from qsymb.codegen.accuracy.balls import Balls
from qsymb.codegen.expressions import Expressions
from qsymb.codegen.graph.nodes import Graph
from qsymb.codegen.program import TOLERANCE, Program
from qsymb.codegen.tables.driver import table_of
from qsymb.codegen.tables.interpreter import BallMachine
from qsymb.codegen.tasks import ArrayTask, MetricTask

x, y, z = sp.symbols("x y z", real=True)
NAN, INF = np.nan, np.inf
# No number of digits shows that this is 0.
HIDDEN_ZERO = sp.sin(x) ** 2 + sp.cos(x) ** 2 - 1
UNITS = [sp.Rational(10) ** power for power in (-20, -7, 0, 12)]


def by_table(program):
    return BallMachine(**vars(table_of(program, "The test")))


def by_flint(program):
    balls = Balls(program.exact.outputs, program.signs, program.exact.scales)
    return lambda point: [float(ball) for ball in balls(point, 56)]


both = pytest.mark.parametrize("engine", [by_table, by_flint])


def program_of(args, expr):
    return ArrayTask(tuple(args), Expressions.of(expr)).program()


def raw_program(outputs, scales):
    """Return a program of one argument that no lowering has improved."""
    tolerances, shape = [TOLERANCE] * len(outputs), (len(outputs),)
    program = Program((x,), outputs, scales, tolerances, shape, "", lambda _: program)
    return program


def assert_doubles(found, right):
    np.testing.assert_allclose(found, right, rtol=2.0**-51, atol=0)


@both
def test_cancelling_formulas_keep_every_digit(engine):
    formulas = [
        (sp.tan(x) - sp.sin(x)) / x**3,
        sp.sqrt(1 + x**2) - 1 - x**2 / 2,
        sp.cosh(x) ** y - sp.cos(x) ** -y,
        sp.atan2(x, y) - sp.asinh(x / y),
        sp.gamma(1 + x**2) - 1 + sp.erf(x) ** 2,
        sp.Piecewise((sp.log(1 + x) - x, x > 0), (sp.exp(x) - 1 - x, True)),
    ]
    f, reference = engine(program_of([x, y], formulas)), sp.lambdify([x, y], formulas, "mpmath")
    rng = np.random.default_rng(0)
    for size in np.geomspace(1e-60, 1, 12):
        point = [size * rng.uniform(-1, 1), rng.uniform(0.5, 2)]
        with mp.workdps(400):
            assert_doubles(f(point), [float(v) for v in reference(*map(mp.mpf, point))])


SPECIAL_POINTS = [
    # Limits, from both sides or from the one that is real.
    ((1 - sp.cos(x)) / x**2, 0, 0.5),
    (x * sp.log(x), 0, 0),
    (1 / sp.log(x), 0, 0),
    (x ** sp.Rational(1, 10) * sp.log(x) + 3, 0, 3),
    (x * sp.sin(1 / x), 0, 0),
    (sp.exp(-1 / x**2), 0, 0),
    (x * sp.loggamma(x), 0, 0),
    (x * sp.gamma(x), 0, 1),
    ((x - 3) / (sp.sqrt(x / 3) - 1), 3, 6),
    (sp.Rational(1, 10**40) + sp.sqrt(x) * sp.log(x), 0, 1e-40),
    # Poles have their sign from the right.
    (1 / x, 0, INF),
    (-1 / x**2, 0, -INF),
    (10**9 + sp.log(x), 0, -INF),
    (1 / (x / 3 - 1), 3, INF),
    (sp.gamma(x), -1, -INF),
    (sp.Piecewise((sp.oo, x < 0), (x, True)), -1, INF),
    # No limit, or no real value.
    (sp.Abs(x) / x, 0, NAN),
    (sp.sin(1 / x), 0, NAN),
    (sp.exp(1 / x), 0, NAN),
    (sp.log(x), -1, NAN),
    (sp.sqrt(x - 1 - sp.Rational(1, 10**60)), 1, NAN),
    # Zeros, and ties that are exact, or harmless, or undecided.
    (HIDDEN_ZERO, 1, 0),
    (sp.floor(x / 3), 3, 1),
    (sp.Max(HIDDEN_ZERO + 1, 1), 1, 1),
    (sp.Piecewise((2 + HIDDEN_ZERO, HIDDEN_ZERO > 0), (2, True)), 1, 2),
    (sp.sign(HIDDEN_ZERO), 1, NAN),
    (sp.floor(HIDDEN_ZERO - (x - 1) ** 2), 1, NAN),
    (sp.Piecewise((5, sp.Eq(HIDDEN_ZERO + x, 1)), (7, True)), 1, NAN),
    (sp.Piecewise((5, (HIDDEN_ZERO > 0) | (x > 0)), (7, True)), 1, 5),
    (sp.Piecewise((5, (HIDDEN_ZERO > 0) & (x < 0)), (7, True)), 1, 7),
    # Beyond the range of doubles on the way, or in the end.
    (sp.exp(x) / (1 + sp.exp(x)), 800, 1),
    (sp.exp(x) - 1, 800, INF),
]


@both
@pytest.mark.parametrize(("formula", "point", "right"), SPECIAL_POINTS, ids=str)
def test_special_points(engine, formula, point, right):
    assert_doubles(engine(program_of([x], formula))([float(point)]), [right])


@both
@pytest.mark.parametrize("unit", [*UNITS, sp.Rational(1, 10**100)], ids=lambda u: f"{float(u):g}")
def test_limits_do_not_depend_on_the_unit(engine, unit):
    """The unit is a constant, an argument, or the value of a function."""
    for length, second in [(unit, 1), (y, float(unit)), (sp.exp(y), float(sp.log(unit)))]:
        u, v = x / length, z
        formulas = [
            sp.tanh(u) / (u + u**2),
            sp.atan(u) / (sp.sqrt(1 + u) - 1),
            u / (sp.sqrt(1 + u**2) - 1),
            u**2 * v / (u**2 + v**2),
            u**2 / (u**2 + v**2),
        ]
        found = engine(program_of([x, y, z], formulas))([0, second, 0])
        # Against a far smaller unit, sampling cannot see that the last depends on the direction.
        count = 5 if unit >= UNITS[0] else 4
        assert_doubles(found[:count], [1, 2, INF, 0, NAN][:count])


@both
def test_directions_must_agree(engine):
    formulas = [x * y / (x**2 + y**2), abs(x * z) / (x * z), abs(y - z) / (y - z), x * y / abs(x)]
    assert_doubles(engine(program_of([x, y, z], formulas))([0, 0, 0]), [NAN, NAN, NAN, 0])


@both
@pytest.mark.parametrize("unit", UNITS, ids=lambda u: f"{float(u):g}")
def test_the_pole_of_a_sphere_in_any_unit(engine, unit):
    sphere = qs.Metric(sp.diag(unit**-2, sp.sin(x / unit) ** 2), [x, y])
    curvature = engine(MetricTask.of(sphere, "curvature").program())
    for distance in (0, 1e-200, 1e-9, 1):
        assert_doubles(curvature([distance * float(unit), 1]), [2])
    symbols = engine(MetricTask.of(sphere, "christoffel").program())
    assert_doubles(symbols([0, 1]), [0, 0, 0, 0, 0, INF, INF, 0])


@both
def test_a_scale_counts_only_where_it_is_finite(engine):
    t = Graph().argument(0)
    small = (t.call("exp") - t.call("cos")) / t
    f = engine(raw_program([small, 1 / t], [1 / (t * t), t.graph.zero]))
    assert_doubles(f([0]), [1, INF])


def test_an_exact_zero_settles_against_its_scale_at_the_first_bits():
    t = Graph().argument(0)
    zero = t.call("besselj", t) - (t * Fraction(1, 3) + t * Fraction(2, 3)).call("besselj", t)
    bits = []

    def special(name, balls, working_bits):
        bits.append(working_bits)
        return 1 << working_bits, -working_bits, 1

    table = table_of(raw_program([zero], [t.graph.one]), "The test", calls=True)
    assert BallMachine(**vars(table), special=special)([1.0]) == [0]
    assert max(bits) < 256


def test_a_function_that_the_library_lacks_is_refused_by_name():
    with pytest.raises(qs.InvalidInput, match="The test has no function besselj"):
        table_of(program_of([x], sp.besselj(0, x)), "The test")


def test_a_long_program_takes_about_a_row_for_each_operation():
    t = Graph().argument(0)
    total = t
    for n in range(1, 5001):
        total = total * t + n
    table = table_of(raw_program([total], [t.graph.zero]), "The test")
    assert len(table.code) < 16_000 and table.n_registers - len(table.constants) < 200
    right = Fraction(1, 2)
    for n in range(1, 5001):
        right = right / 2 + n
    assert BallMachine(**vars(table))([0.5]) == [float(right)]


@pytest.mark.parametrize("digits", [15, 60, 400])
def test_limits_and_tiny_values_have_all_of_mpmaths_digits(digits):
    formulas = [(2**x - 1) / sp.sin(x), sp.exp(-5000) * (sp.cos(x) - 1 + x**2 / 2)]
    f = qs.lambdify([x], formulas, "mpmath")
    with mp.workdps(digits):
        limit, tiny = f(0)[0], f(2.0**-70)[1]
    with mp.workdps(1000):
        t = mp.mpf(2) ** -70
        assert abs(limit / mp.log(2) - 1) < mp.mpf(10) ** -digits
        assert abs(tiny / (mp.exp(-5000) * (mp.cos(t) - 1 + t**2 / 2)) - 1) < mp.mpf(10) ** -digits
