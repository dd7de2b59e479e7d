"""What floats and multi-doubles accept as accurate is accurate, against mpmath."""

import operator
from fractions import Fraction
from functools import partial
from itertools import product

import mpmath as mp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sympy import exp, symbols

import qsymb as qs
from qsymb.codegen.accuracy.bounds import checked
from qsymb.codegen.accuracy.floats import in_floats
from qsymb.codegen.graph import smooth
from qsymb.codegen.graph.functions import FUNCTIONS
from qsymb.codegen.graph.nodes import Graph
from qsymb.codegen.graph.printing import define
from qsymb.codegen.machine.more_digits import MoreDigits
from qsymb.codegen.machine.numpy_source import numpy_kernel
from qsymb.codegen.program import Program

UNARY = ["sqrt", "exp", "expm1", "log", "log1p", "sin", "cos", "atan", "tanh", "floor"]
BINARY = [operator.add, operator.sub, operator.sub, operator.mul, operator.mul, operator.truediv]
NUMBERS = [Fraction(1), Fraction(1, 3), Fraction(10**15), Fraction(1, 10**9), Fraction(7, 4)]


def program_of(output, tolerance):
    zero = output.graph.zero
    return Program(
        symbols("x y"),
        [output],
        [zero],
        [tolerance],
        (),
        "",
        lambda _: program_of(output, tolerance),
    )


def in_numpy(nodes, points):
    out = np.empty((len(points), len(nodes)))
    with np.errstate(all="ignore"):
        define(numpy_kernel(nodes, ["x", "y"]), "kernel")(*points.T, out)
    return out


def drawn_steps(rng, length, share_of_functions):
    """Return a straight-line program: each step has an operation and the earlier steps it reads."""
    steps = []
    for known in range(2 + len(NUMBERS), 2 + len(NUMBERS) + length):
        recent, other = known - 1 - rng.integers(2), rng.integers(known)
        if rng.random() < share_of_functions:
            steps.append((str(rng.choice(UNARY)), [recent]))
        else:
            steps.append((rng.choice(BINARY), rng.permutation([recent, other])))
    return steps


def run(steps, values, call):
    values = list(values)
    for operation, operands in steps:
        function = partial(call, operation) if isinstance(operation, str) else operation
        values.append(function(*(values[n] for n in operands)))
    return values[-1]


def real_function(name, value):
    if (abs(value) > 1e12 and name in ("exp", "expm1", "tanh")) or abs(value) > 1e300:
        raise ArithmeticError
    if isinstance(result := getattr(mp, name)(value), mp.mpc) or not mp.isfinite(result):
        raise ArithmeticError
    return result


def by_mpmath(steps, point):
    """Return the value if two precisions agree on it, and else None."""
    found = []
    for bits in (1200, 2400):
        with mp.workprec(bits):
            numbers = [mp.mpf(n.numerator) / n.denominator for n in NUMBERS]
            try:
                found.append(run(steps, [*numbers, *map(mp.mpf, point)], real_function))
            except ArithmeticError:
                return None
    return found[1] if abs(found[0] - found[1]) <= 1e-40 * abs(found[1]) else None


def drawn_points(rng, count):
    sizes = 10.0 ** (rng.choice([1, 8, 160], (count, 1)) * rng.uniform(-1, 1, (count, 2)))
    points = sizes * rng.choice([1, 1, -1], (count, 2))
    points[::3, 1] = points[::3, 0] * (1 + 10.0 ** rng.uniform(-16, 0, len(points[::3])))
    return points


def accepted_and_right(seed, length, share_of_functions):
    """Check one drawn program, and return how many values each route accepted."""
    rng, graph = np.random.default_rng(seed), Graph()
    steps, points = drawn_steps(rng, length, share_of_functions), drawn_points(rng, 12)
    leaves = [*map(graph.node, NUMBERS), graph.argument(0), graph.argument(1)]
    output = run(steps, leaves, lambda name, node: node.call(name))
    rights, counts = [by_mpmath(steps, point) for point in points], np.zeros(3)
    # The tolerances are far apart, so that a bound which is too small is met somewhere.
    for tolerance in (1e-15, 1e-13, 1e-10, 1e-4):
        program = program_of(output, tolerance)
        values, flags = in_numpy(checked(program), points).T
        routes = [(values, (flags == 0) & ~np.isnan(values))]
        routes += [MoreDigits(program).in_multidoubles(points, n_limbs) for n_limbs in (2, 4)]
        for n, (found, is_accepted) in enumerate(routes):
            for value, right, counts_in in zip(found.flat, rights, is_accepted, strict=True):
                if counts_in and right is not None:
                    assert abs(value - right) <= 1.001 * tolerance * abs(right) + 1e-290, (seed, n)
                    counts[n] += 1
    return counts


@pytest.mark.parametrize(("length", "functions", "count"), [(6, 0.4, 120), (25, 0.2, 30)])
def test_no_route_accepts_a_wrong_value(length, functions, count):
    accepted = sum(accepted_and_right(seed, length, functions) for seed in range(count))
    assert 0 < accepted[0] < accepted[1] <= accepted[2]


def test_the_backward_bound_sees_that_a_recurrence_is_stable():
    """T_(n+1) = 2x T_n − T_(n−1) gives cos(n arccos x), though its running bound blows up."""
    graph, points = Graph(), np.random.default_rng(0).uniform(-0.1, 0.1, (300, 2))
    x = graph.argument(0)
    before, now = graph.one, x
    for _ in range(79):
        before, now = now, 2 * x * now - before
    with mp.workdps(40):
        rights = np.array([float(mp.cos(80 * mp.acos(point[0]))) for point in points])
    accepted = {}
    for tolerance, sharpen in product((1e-15, 2e-14, 1e-13), (False, True)):
        values, flags = in_numpy(checked(program_of(now, tolerance), sharpen), points).T
        assert np.all((flags == 1) | (np.abs(values - rights) <= tolerance * np.abs(rights)))
        accepted[tolerance, sharpen] = np.mean(flags == 0)
    assert accepted[1e-13, True] > max(0.5, 1.5 * accepted[1e-13, False])


@settings(max_examples=10)
@given(st.integers(0, 10**6))
def test_multidoubles_keep_thirty_and_sixty_digits(seed):
    """f(x + h) − f(x) loses as many digits as h is small."""
    rng, graph = np.random.default_rng(seed), Graph()
    x, h = graph.argument(0), graph.argument(1)
    for name in UNARY[:-1]:
        more = MoreDigits(program_of((x + h).call(name) - x.call(name), 1e-12))
        for n_limbs, step in ((2, 1e-15), (4, 1e-44)):
            start = rng.uniform(0.1, 1.4)
            value, is_accurate = more.in_multidoubles(np.array([[start, step]]), n_limbs)
            with mp.workdps(100):
                right = getattr(mp, name)(mp.mpf(start) + step) - getattr(mp, name)(start)
            assert is_accurate.all() and value.item() == pytest.approx(float(right), 1e-12, 0), name


def tail(k, m, u):
    half = mp.mpf(k + m) + 0.5
    return mp.factorial(m) / (2 * half) * mp.hyp2f1(m + 1, half, half + 1, u)


def log_mean(i, j, a, b):
    return mp.diff(lambda a, b: (a - b) / mp.log(a / b), (a, b), (i, j))


@pytest.mark.parametrize("order", [(0, 0), (1, 0), (0, 1), (1, 1), (2, 1), (0, 3), (2, 2), (3, 3)])
@pytest.mark.parametrize("name", ["atanhtail", "logmean"])
def test_the_smooth_functions_are_as_accurate_as_the_bound_takes_them_to_be(name, order):
    rng, graph = np.random.default_rng(0), Graph()
    x, y = graph.argument(0), graph.argument(1)
    if name == "logmean":
        node, reference = x.call(name, y, detail=order), log_mean
        first = np.exp(np.append(rng.uniform(-5, 5, 20), [1e-9, -30, 30]))
    else:
        node, reference = x.call(name, detail=order), lambda k, m, u, _: tail(k, m, u)
        first = np.append(rng.uniform(-1, 1, 40), [1e-9, 0.2501, 0.5001, -0.5001, 1 - 1e-9, -1e6])
    points = np.column_stack([first, np.full(len(first), 1.1)])
    values, growths = in_numpy(in_floats([node, smooth.growth_of_error(node)]), points).T
    precise = MoreDigits(program_of(node, 1e-15))(points)[:, 0]
    with mp.workdps(60):
        rights = np.array([float(reference(*order, *map(mp.mpf, point))) for point in points])
    allowed = 2.0**-53 * (1 + FUNCTIONS[name].roundings * growths) * np.abs(rights) + 1e-290
    assert np.all(np.abs(values - rights) <= allowed)
    np.testing.assert_allclose(precise, rights, 2e-15, 1e-290)


def test_a_multiplied_out_detuning_is_written_about_its_centre():
    w, w0, gamma = symbols("w w0 gamma")
    line = qs.lambdify([w, w0, gamma], 1 / ((w - w0) ** 2 + gamma**2).expand())
    assert line.operations == 5
    assert line(5e9 + 3, 5e9, 4) == 1 / 25


def test_a_large_batch_with_a_few_hard_points():
    (x,) = symbols("x,")
    points = np.concatenate([np.linspace(1, 30, 2000), [0, 1e-200, 1e-9, 800]])
    with mp.workdps(40):
        right = [float(p / mp.expm1(p)) if p else 1 for p in map(mp.mpf, points)]
    np.testing.assert_allclose(qs.lambdify([x], x / (exp(x) - 1))(points), right, 1e-12, 1e-290)
