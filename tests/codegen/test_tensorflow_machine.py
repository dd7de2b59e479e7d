"""The ball machine in TensorFlow against fractions, and the flag that sends points to it."""

import math
from fractions import Fraction

import numpy as np
import pytest
import tensorflow as tf

from qsymb.codegen.tables.assembler import Assembler
from qsymb.codegen.tables.table import SIZE_OF_NAN, SIZE_OF_UNKNOWN, SIZE_OF_ZERO
from qsymb.codegen.targets.tensorflow_machine import NARROW, WIDE, TensorMachine
from tests.codegen.backends import REGROUPED, exactly, of_expression, x, y


def run(body, points, tier=NARROW, bits=128):
    """Return the values that `body(asm, *arguments)` gives at each point."""
    points = np.array(points, float)
    width = len(body(trial := Assembler(points.shape[1], 0), *trial.args.items))
    asm = Assembler(points.shape[1], width)
    asm.set_bits(bits)
    for n, value in enumerate(body(asm, *asm.args.items)):
        asm.outputs[n] = value
    machine = TensorMachine(asm.table())
    groups = np.resize(points, (-(-len(points) // tier.lanes), tier.lanes, points.shape[1]))
    return np.concatenate([machine.at(tier, tf.constant(g))[0] for g in groups])[: len(points)]


def doubles(seed, shape, reach):
    rng = np.random.default_rng(seed)
    return np.ldexp(rng.normal(size=shape), rng.integers(-reach, reach, shape))


@pytest.mark.parametrize("tier", [NARROW, WIDE])
def test_a_double_comes_back_as_it_went(tier):
    numbers = [0, 5e-324, -1e-310, 2.0**-1022, np.finfo(float).max, *doubles(0, 59, 1020)]
    found = run(lambda asm, a: [a, a * 4, a * 0.25], np.c_[numbers], tier)
    assert found.tolist() == [[a, a * 4, a / 4] for a in map(float, numbers)]


@pytest.mark.parametrize(("tier", "bits"), [(NARROW, 64), (NARROW, 384), (WIDE, 2000)])
def test_a_ball_holds_the_true_value_and_keeps_the_working_bits(tier, bits):
    """Both sides of (p + c)(p − c) = p² − c² are rounded, so only 0 can be in all differences."""

    def body(asm, a, b, c):
        p = math.prod([a + b] * (bits // 20))
        difference = (p + c) * (p - c) - (p * p - c * c)
        return [difference.sign(), difference.size() - (p * p + c * c).size()]

    signs, sizes = run(body, doubles(1, (32, 3), 200), tier, bits).T
    assert np.isnan(signs).all() and (sizes < 10 - bits).all()


def test_results_that_fit_are_exact():
    def body(asm, a, b):
        return [((a + b) * (a - b) - (a * a - b * b)).size(), a * b, a + b, (a * b).floor()]

    points = doubles(2, (96, 2), 36)
    right = [
        [SIZE_OF_ZERO, a * b, a + b, float(math.floor(Fraction(a) * Fraction(b)))]
        for a, b in points
    ]
    np.testing.assert_allclose(run(body, points, bits=256), right, 2.0**-52)


def test_sizes_and_seeds():
    numbers = np.r_[doubles(3, 30, 1000), 1, -4]
    sizes, inverses, roots = run(
        lambda asm, a: [a.size(), a.inverse(), a.inverse_root()], np.c_[numbers]
    ).T
    assert set(sizes - np.frexp(numbers)[1]) <= {0, 1, 2}
    np.testing.assert_allclose([inverses, roots], [1 / numbers, abs(numbers) ** -0.5], 2.0**-40)


def test_unknown_and_nan_and_the_ends_of_the_exponents():
    def body(asm, a):
        huge, tiny = (asm.value(sign * 2**47).power2() for sign in (1, -1))
        balls = [a * 0, a.mid(), a.floor(), a + math.nan, a.choose(1, 1), huge * huge * huge]
        return [*(ball.size() for ball in balls), (tiny * tiny * tiny).sign(), huge * tiny]

    unknown, nan = SIZE_OF_UNKNOWN, SIZE_OF_NAN
    right = [[unknown, SIZE_OF_ZERO, unknown, nan, unknown], [nan] * 5]
    right = [[*row, unknown, math.nan, 1] for row in right]
    np.testing.assert_array_equal(run(body, [[math.inf], [math.nan]]), right)


def test_lanes_that_loop_and_index_differently():
    def body(asm, count):
        squares = asm.array(40)
        with asm.count(count) as k:
            squares[count - k] = k * k
        return [squares[1], squares[(count * 0.5).floor() + 1]]

    right = [[(k - 1) ** 2, (k - k // 2 - 1) ** 2] for k in range(1, 33)]
    assert run(body, np.c_[1:33]).tolist() == right


@pytest.mark.parametrize(
    ("backend", "expr", "point"),
    [*(("tensorflow", *case) for case in REGROUPED), *(("xla", *case) for case in REGROUPED[::3])],
)
def test_formulas_that_an_optimiser_would_regroup(backend, expr, point):
    found = of_expression(backend, [x, y], expr)(*point)
    np.testing.assert_allclose(found, exactly([x, y], expr, point), 1e-12)


def test_a_bound_that_is_nan_raises_the_flag():
    """Grappler's own form of "not less" is false for NaN."""
    assert of_expression("tensorflow", [x, y], (x * y - x) / (x * x + y))(1e200, 1e200) == 1
