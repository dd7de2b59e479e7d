"""The ball machine's functions, against mpmath."""

import math
from functools import cache

import mpmath as mp
import pytest

from qsymb.codegen.tables.assembler import Assembler
from qsymb.codegen.tables.interpreter import NAN, UNKNOWN, BallMachine, from_float
from qsymb.codegen.tables.library import FUNCTIONS, pi

SIZES = [1e-300, 1e-9, 0.003, 0.06, 0.3, 0.5, 0.9, 1 - 2**-40]
LARGE = [1.0, 1 + 2**-40, 1.5, 2.0, math.pi, 7.25, 100.0, 1e4]
HUGE = [1e13, 1e22, 1e300]


def signed(values):
    return [sign * x for x in values for sign in (1, -1)]


OFF_POLES = signed([*SIZES, 1.5, 7.25, 200.5])
NEAR_ZEROS = signed([math.pi, 1 - 2**-40, 1 + 2**-40])


def atanh_tail(k, m):
    a = k + m + mp.mpf(0.5)
    return lambda u: mp.factorial(m) / (2 * a) * mp.hyp2f1(m + 1, a, a + 1, u)


# For each function and detail: its reference, and its arguments.
CASES = {
    ("reciprocal", None): (lambda x: 1 / x, signed(SIZES + LARGE + HUGE)),
    ("abs", None): (abs, signed(SIZES)),
    ("sqrt", None): (mp.sqrt, SIZES + LARGE + HUGE),
    ("exp", None): (mp.exp, signed([*SIZES, *LARGE, 1e6])),
    ("expm1", None): (mp.expm1, [*signed(SIZES + LARGE), -1e300]),
    ("log", None): (mp.log, SIZES + LARGE + HUGE),
    ("log1p", None): (mp.log1p, signed(SIZES) + LARGE + HUGE),
    ("sin", None): (mp.sin, signed(SIZES + LARGE + HUGE)),
    ("cos", None): (mp.cos, signed(SIZES + LARGE + HUGE)),
    ("atan", None): (mp.atan, signed(SIZES + LARGE + HUGE)),
    ("pow", None): (
        mp.power,
        [(a, b) for a in (1e-300, 0.3, 7.25) for b in signed([1e-9, 0.3, 2.5, 3.0, 1e3])]
        + [(-0.3, 5.0), (-7.25, -4.0)],
    ),
    ("exptail", (1,)): (lambda x: mp.expm1(x) / x, signed(SIZES[:3])),
    ("exptail", (4,)): (lambda x: mp.hyp1f1(1, 5, x) / 24, signed(SIZES[:3])),
    ("erf", None): (mp.erf, signed([*SIZES, *LARGE, 9.4, 9.5, 1e22])),
    ("erfc", None): (mp.erfc, [*signed([*SIZES, *LARGE[:-1], 9.4, 9.5, 18.0]), -1e22]),
    ("erfinv", None): (mp.erfinv, signed([*SIZES, 0.51])),
    ("gamma", None): (mp.gamma, OFF_POLES + LARGE),
    ("rgamma", None): (mp.rgamma, OFF_POLES + LARGE),
    ("loggamma", None): (mp.loggamma, SIZES + LARGE + HUGE),
    ("polygamma", None): (
        lambda n, x: mp.psi(int(n), x),
        [(n, x) for n in (0.0, 1.0, 12.0) for x in (1e-300, -1e-9, 0.3, -0.9, -7.25, 100.0, 1e22)],
    ),
    ("dilog", None): (
        lambda x: mp.polylog(2, x).real,
        [*signed([*SIZES[:6], 0.6]), 1 - 2**-40, -1.5, -7.25, -1e300],
    ),
    **{
        ("atanhtail", order): (atanh_tail(*order), [*signed(SIZES[:6]), 0.75, -7.25, -1e22])
        for order in [(0, 0), (2, 0), (1, 3)]
    },
}


def table_of(name, detail, arity):
    """The table takes the working bits, and then the function's operands."""
    asm = Assembler(arity + 1, 1, lambda x: FUNCTIONS["reciprocal"](None, x))
    asm.set_bits(asm.args[0])
    operands = [asm.args[n + 1] for n in range(arity)]
    asm.outputs[0] = pi(asm) if name == "pi" else FUNCTIONS[name](detail, *operands)
    return asm.table()


@cache
def machine(name, detail, arity):
    return BallMachine(**vars(table_of(name, detail, arity)))


def run(name, *operands, detail=None, bits=128):
    """Operands are floats or balls. Returns (midpoint, radius), UNKNOWN or NAN."""
    balls = [from_float(x) if isinstance(x, float) else x for x in operands]
    (ball,) = machine(name, detail, len(balls)).run([(bits, 0, 0), *balls])
    if ball is UNKNOWN or ball is NAN:
        return ball
    with mp.workprec(20000):
        return mp.ldexp(ball[0], ball[1]), mp.ldexp(ball[2], ball[1])


def as_tuple(point):
    return point if isinstance(point, tuple) else (point,)


@pytest.mark.parametrize("bits", [64, 128, 512])
@pytest.mark.parametrize(("name", "detail"), CASES)
def test_a_ball_holds_the_value_and_is_narrow(name, detail, bits):
    reference, points = CASES[name, detail]
    for point in map(as_tuple, points):
        middle, radius = run(name, *point, detail=detail, bits=bits)
        with mp.workprec(bits + 200):
            true = reference(*map(mp.mpf, point))
            assert abs(middle - true) <= radius + mp.ldexp(abs(true), -bits - 100), point
            # Next to a zero, a double's own digits cancel.
            lost = 64 if point[-1] in NEAR_ZEROS else 26
            assert radius <= mp.ldexp(abs(true), lost - bits), point


@pytest.mark.parametrize(("name", "detail"), CASES)
def test_a_wide_operand_gives_a_ball_that_holds_both_ends(name, detail):
    reference, points = CASES[name, detail]
    for *others, x in map(as_tuple, points):
        m, e, _ = from_float(x)
        m, e = m << 80, e - 80
        for radius in (abs(m) >> 70, abs(m) >> 12, abs(m) >> 3, abs(m) * 3):
            found = run(name, *others, (m, e, radius), detail=detail)
            if found is UNKNOWN:
                assert radius > abs(m) >> 70 or abs(x) > 1e9 or min(others, default=1) < 0
                continue
            with mp.workprec(400):
                for end in (m - radius, m + radius):
                    true = reference(*map(mp.mpf, others), mp.ldexp(end, e))
                    assert abs(found[0] - true) <= found[1] + mp.ldexp(abs(true), -300), x


@pytest.mark.parametrize(("name", "detail"), [*CASES, ("floor", None)])
def test_unknown_and_nan_pass_through(name, detail):
    others = [2.0] * (name in ("pow", "polygamma"))
    for ball in (UNKNOWN, NAN):
        assert run(name, *others, ball, detail=detail) is ball
        assert run(name, ball, *others, detail=detail) is ball


@pytest.mark.parametrize(
    ("name", "point", "value"),
    [
        ("sqrt", 0, 0),
        ("sqrt", 4, 2),
        ("sqrt", 94906265**2, 94906265),
        ("sqrt", 9 * 2.0**-1000, 3 * 2.0**-500),
        ("reciprocal", -(2.0**-70), -(2.0**70)),
        ("exp", 0, 1),
        ("expm1", 0, 0),
        ("log", 1, 0),
        ("log1p", 0, 0),
        ("sin", 0, 0),
        ("cos", 0, 1),
        ("atan", 0, 0),
        ("pow", (10, 3), 1000),
        ("pow", (-2, -3), -0.125),
        ("pow", (9, 1.5), 27),
        ("pow", (0, 0), 1),
        ("pow", (0, 0.3), 0),
        ("pow", (1, 0.3), 1),
        ("pow", (-1, 1e300), 1),
        ("floor", -1e-300, -1),
        ("floor", 1e300, 1e300),
        ("floor", 3, 3),
        ("erf", 0, 0),
        ("erfc", 0, 1),
        ("erfinv", 0, 0),
        ("gamma", 1, 1),
        ("gamma", 6, 120),
        ("rgamma", 0, 0),
        ("rgamma", -3, 0),
        ("rgamma", -1e300, 0),
        ("loggamma", 2, 0),
        ("dilog", 0, 0),
    ],
)
def test_exact_cases_have_no_radius(name, point, value):
    assert run(name, *map(float, as_tuple(point))) == (value, 0)


@pytest.mark.parametrize(
    ("name", "point"),
    [
        ("reciprocal", 0),
        ("sqrt", -1e-300),
        ("log", 0),
        ("log", -1),
        ("log1p", -1),
        ("pow", (0, -1)),
        ("pow", (0, -0.3)),
        ("pow", (-2, 0.3)),
        ("pow", (-2, 0.5)),
        ("erfinv", -1),
        ("erfinv", 1.5),
        ("gamma", 0),
        ("gamma", -3),
        ("gamma", -1e300),
        ("loggamma", -0.5),
        ("polygamma", (1, -2)),
        ("polygamma", (0, 0)),
        ("dilog", 1.5),
    ],
)
def test_poles_and_complex_values_are_nan(name, point):
    assert run(name, *map(float, as_tuple(point))) is NAN


def test_a_ball_across_a_jump_or_an_edge_is_unknown():
    around_zero, around_three = (0, -200, 1), (3 << 100, -100, 1)
    for name in ("reciprocal", "sqrt", "log", "floor"):
        assert run(name, around_zero) is UNKNOWN
    assert run("pow", -2.0, around_three) is UNKNOWN


def test_arguments_and_results_beyond_the_range_of_doubles():
    assert mp.almosteq(run("log", (1, -(10**9), 0))[0], -(10**9) * mp.log(2))
    middle, radius = run("exp", -1e300)
    assert middle == 0 and 0 < radius < mp.ldexp(1, -(10**12))


@pytest.mark.parametrize("bits", [128, 318, 319, 8192])
def test_pi(bits):
    middle, radius = run("pi", bits=bits)
    with mp.workprec(bits + 100):
        assert abs(middle - mp.pi) <= radius < mp.ldexp(1, 16 - bits)


@pytest.mark.parametrize(
    ("name", "point", "reference"),
    [
        ("gamma", (0.5,), lambda: mp.sqrt(mp.pi)),
        ("polygamma", (1.0, -0.5), lambda: mp.pi**2 / 2 + 4),
        ("dilog", (1.0,), lambda: mp.pi**2 / 6),
        ("erfc", (30.0,), lambda: mp.erfc(30)),
    ],
)
def test_special_functions_reach_thousands_of_bits(name, point, reference):
    middle, radius = run(name, *point, bits=4096)
    with mp.workprec(4400):
        assert abs(middle - reference()) <= radius < mp.ldexp(middle, -2400)
