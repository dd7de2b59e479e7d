"""Every function of the table in every target, and the errors that it claims, against mpmath."""

import ctypes
import ctypes.util
import math
import operator
from functools import cache, partial
from itertools import product

import mpmath
import numpy as np
import pytest
import scipy.special
import sympy as sp
from sympy import Rational, binomial, gamma, hyper, loggamma, polygamma

import qsymb as qs
from qsymb.codegen.accuracy.floats import in_floats
from qsymb.codegen.graph.derivatives import partials
from qsymb.codegen.graph.functions import FUNCTIONS, lacking
from qsymb.codegen.graph.nodes import Graph, ancestry
from qsymb.codegen.graph.smooth import growth_of_error
from qsymb.codegen.machine.kernel import compile_kernel
from tests.codegen.backends import BACKENDS, compiled

x, y = sp.symbols("x y")
mp = mpmath.MPContext()
mp.dps = 40
THIRD = Rational(1, 3)


def function(backend, exprs):
    return compiled(backend, partial(qs.lambdify, [x, y], exprs), partial(qs.export, [x, y], exprs))


def real(reference, *point):
    """Return mpmath's value: NaN if it is not real, and None at a pole."""
    try:
        value = mp.mpmathify(reference(*map(mp.mpf, point)))
    except ValueError, ZeroDivisionError:
        return None
    return mp.nan if value.imag else value.real if mp.isfinite(value) else None


def psi(order, z):
    """mpmath takes a step for each unit below 0, so this reflects: DLMF 5.15.6."""
    if z > 0:
        return mp.psi(order, z)
    cot, square = mp.cospi(z) / mp.sinpi(z), mp.sinpi(z) ** -2
    slope = [cot, -mp.pi * square, 2 * mp.pi**2 * cot * square][order]
    return (-1) ** order * mp.psi(order, 1 - z) - mp.pi * slope


def erfc(z):
    return mp.erfc(max(min(z, 100), -100))


ELEMENTARY = "sqrt exp log sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh floor sign"
EVERYWHERE = {
    **{getattr(sp, name)(x): getattr(mp, name) for name in ELEMENTARY.split()},
    sp.exp(x) - 1: mp.expm1,
    sp.log(1 + x): mp.log1p,
    abs(x): abs,
    sp.Max(x, 1): lambda x: max(x, 1),
    x**THIRD: mp.cbrt,
    2**x: lambda x: 2**x,
    sp.atan2(x, -2): lambda x: mp.atan2(x, -2),
    sp.erf(x): mp.erf,
    sp.erfc(x): erfc,
    loggamma(x): mp.loggamma,
    polygamma(0, x): partial(psi, 0),
    polygamma(1, x): partial(psi, 1),
    polygamma(2, x): partial(psi, 2),
    sp.polylog(2, x): partial(mp.polylog, 2),
    binomial(x, 2): lambda x: x * (x - 1) / 2,
}
GAMMAS = {gamma(x): mp.gamma, 1 / gamma(x): mp.rgamma, gamma(x / 3): lambda x: mp.gamma(x / 3)}
ERFINV = {sp.erfinv(x): mp.erfinv}
IN_SCIPY = {
    sp.erfi(x): mp.erfi,
    sp.Ei(x): mp.ei,
    sp.zeta(x): mp.zeta,
    sp.elliptic_k(x): mp.ellipk,
    sp.elliptic_e(x): mp.ellipe,
    **{
        getattr(sp, f"bessel{kind}")(n, x): partial(getattr(mp, f"bessel{kind}"), float(n))
        for kind in "jyik"
        for n in (1, Rational(-5, 2))
    },
    hyper([-2], [Rational(1, 2)], x): partial(mp.hyp1f1, -2, 0.5),
    hyper([1, 1], [2], x): partial(mp.hyp2f1, 1, 1, 2),
}
IN_FLINT = {
    sp.Si(x): mp.si,
    sp.Ci(x): mp.ci,
    sp.LambertW(x): mp.lambertw,
    sp.expint(2, x): partial(mp.expint, 2),
    sp.uppergamma(Rational(1, 4), x): partial(mp.gammainc, 0.25),
    sp.lowergamma(Rational(1, 4), x): lambda x: 4 * x**0.25 * mp.hyp1f1(0.25, 1.25, -x),
    sp.polylog(3, x): partial(mp.polylog, 3),
}
WITH_TABLES = ("tensorflow", "python", "c")
WITH_FLINT = ("numpy", "mpmath", "jax")
HARD = [-1e17, -200.5, -3, -1, -0.5, -1e-200, 0, 1e-200, 1e-9, 0.5, 1, 1.5, 2, 30.25, 800, 1e17]


@pytest.mark.parametrize("backend", BACKENDS)
def test_each_function_at_hard_arguments(backend):
    cases = dict(EVERYWHERE)
    cases |= GAMMAS if backend != "tensorflow" else {}
    cases |= ERFINV if backend not in ("c", "numba") else {}
    cases |= IN_SCIPY if backend in (*WITH_FLINT, "python") else {}
    cases |= IN_FLINT if backend in WITH_FLINT else {}
    # One flagged entry has all redone, so each is a branch of its own.
    f = function(backend, sp.Piecewise(*((e, y <= n) for n, e in enumerate(cases)), evaluate=False))
    wrong = {}
    for (n, (expr, reference)), point in product(enumerate(cases.items()), HARD):
        expected = real(reference, point)
        # A table takes seconds for a pole of gamma.
        if backend in WITH_TABLES and expected is None:
            continue
        found = float(f(point, n - 0.5))
        if expected is None:
            is_right = not math.isfinite(found)
        else:
            is_right = np.isclose(found, float(expected), 1e-12, 1e-290, equal_nan=True)
        if not is_right:
            wrong[expr, point] = found, expected
    assert not wrong, str(wrong)


@pytest.mark.parametrize("backend", [b for b in BACKENDS if b != "tensorflow"])
def test_removable_poles_of_gamma(backend):
    exprs = [binomial(x, y), gamma(x + 1) / gamma(x - 1), 1 / gamma(x / 3)]
    f = function(backend, exprs)
    for n, k in [(0, 2), (200, 2), (2000, 3), (-3, 2), (-3, -1), (2, -1), (2.5, 4), (-1, 0)]:
        expected = [float(binomial(Rational(n), k)), n * (n - 1), float(mp.rgamma(mp.mpf(n) / 3))]
        np.testing.assert_allclose(f(n, k), expected, 1e-12, err_msg=str((n, k)))


@pytest.mark.parametrize("backend", ["numpy", "mpmath", "python"])
def test_hypergeometric_functions_where_libraries_fail(backend):
    third, half = mp.mpf(1) / 3, Rational(1, 2)
    cases = {
        hyper([THIRD, 2 * THIRD], [1], x): partial(mp.hyp2f1, (1, 3), (2, 3), 1),
        hyper([THIRD, 4 * THIRD], [half], x): partial(mp.hyp2f1, (1, 3), (4, 3), 0.5),
        hyper([-31 * half, 21 * half], [Rational(5, 4)], x): partial(mp.hyp2f1, -15.5, 10.5, 1.25),
        hyper([-2], [-3], 30 * x): lambda x: 1 + 20 * x + 150 * x**2,
    }
    f = function(backend, list(cases))
    for point in (0.9, 0.96, 1 - 1e-9, -5, -1e6):
        np.testing.assert_allclose(
            f(point, 1), [float(real(g, point)) for g in cases.values()], 1e-12
        )
    # Here c − a − b is whole at y = 1 alone.
    g = function(backend, hyper([y / 3, 2 * THIRD], [1], x))
    assert g(0.9, 1) == pytest.approx(float(mp.hyp2f1(third, 2 * third, 1, 0.9)), 1e-12)


def test_high_orders_are_quick_or_nan():
    f = qs.lambdify([y, x], sp.polylog(y, x))
    np.testing.assert_allclose(f([1000, 1e17, 40], [0.5, -3, -3]), [0.5, -3, -3 + 9 / 2**40], 1e-12)
    assert np.isnan(qs.lambdify([y, x], hyper([y, 1], [2], x))(1e17, -1))


@pytest.mark.parametrize("backend", BACKENDS)
def test_loggamma_is_not_real_below_zero(backend):
    f = function(backend, [loggamma(x), sp.exp(loggamma(x) - loggamma(y))])
    for _ in range(3):
        np.testing.assert_allclose(f(-0.5, -1.5), [np.nan, -1.5], 1e-12)


def test_an_imaginary_part_is_not_lost():
    parts = [sp.im(f, evaluate=False) for f in (sp.besselj(THIRD, x), sp.LambertW(x), sp.Ci(x))]
    f = qs.lambdify([x], parts)
    assert np.isnan(f(-2)).all() and not f(2).any()


# What floats claim. Each case is a function, its operands and detail, a reference and arguments.
RNG = np.random.default_rng(0)


def spread(*ranges, count=60):
    return np.concatenate([RNG.uniform(*ends, count) for ends in ranges])


def log_mean(order, b):
    return mp.diff(lambda a, b: (a - b) / mp.log(a / b), (1, b), order)


def atanh_tail(k, m, u):
    return mp.factorial(m) / (2 * (k + m) + 1) * mp.hyp2f1(m + 1, k + m + 0.5, k + m + 1.5, u)


def entire_tail(step, offset, m, u):
    return sum(
        mp.ff(j, m) * u ** (j - m) / mp.factorial(step * j + offset) for j in range(m, m + 40)
    )


TINY = np.concatenate([10 ** spread((-30, 0)), -(10 ** spread((-30, 0)))])
WIDE = np.concatenate([TINY, spread((-0.45, -0.3), (-1, 1), (-4, 4), (-40, 40), (-700, 700))])
WIDE = np.concatenate([WIDE, 1 + TINY[::3], 2 + TINY[::9], TINY[::3] - 1, 1 / TINY[:60] ** 0.25])
MODERATE = WIDE[abs(WIDE) < 700]
POSITIVE = np.concatenate([10 ** spread((-9, 3), count=20), spread((0, 4), (0, 40), count=30)])
BELOW_ONE = WIDE[WIDE < 1][::3]
CLAIMS = [
    *(
        (name, (), None, getattr(mp, name), WIDE)
        for name in [*ELEMENTARY.split(), "expm1", "log1p"]
    ),
    *((name, (), None, getattr(mp, name), MODERATE) for name in ("erf", "erfc", "erfi", "erfinv")),
    *((name, (), None, getattr(mp, name), MODERATE) for name in ("gamma", "rgamma", "loggamma")),
    *(("polygamma", (n,), None, partial(mp.psi, n), POSITIVE) for n in (0, 1, 2, 12)),
    *(("pow", (a,), None, partial(mp.power, a), MODERATE) for a in (1.37, 0.001)),
    *(("atan2", (a,), None, partial(mp.atan2, a), WIDE) for a in (0.3, -7)),
    *(
        (f"bessel{kind}", (n,), None, partial(getattr(mp, f"bessel{kind}"), n), POSITIVE[::2])
        for kind in "jyik"
        for n in (0, -8, 1.21, 31.5)
    ),
    ("Ei", (), None, mp.ei, MODERATE),
    ("zeta", (), None, mp.zeta, POSITIVE),
    ("elliptic_k", (), None, mp.ellipk, BELOW_ONE),
    ("elliptic_e", (), None, mp.ellipe, BELOW_ONE),
    ("dilog", (), None, partial(mp.polylog, 2), spread((-30, -1.5), (-0.7, 0.7))),
    *(("logmean", (1,), d, partial(log_mean, d), POSITIVE) for d in [(0, 0), (0, 1), (1, 2)]),
    *(("atanhtail", (), d, partial(atanh_tail, *d), BELOW_ONE) for d in [(0, 0), (1, 0), (1, 2)]),
    *(
        ("entiretail", (), d, partial(entire_tail, *d), spread((-1, 1), count=30))
        for d in [(1, 0, 0), (1, 3, 2), (2, 1, 0), (2, 2, 15)]
    ),
]
OPERATORS = {
    **{op: getattr(operator, op) for op in ("add", "sub", "mul", "neg", "lt", "le", "eq")},
    **{"div": operator.truediv, "and": operator.and_, "or": operator.or_, "not": operator.invert},
}


def interpreted(nodes, points, spell, where=np.where, constant=np.float64):
    """Return the nodes' values, with each function as `spell(node)` has it."""
    values = {}
    for node in ancestry(nodes):
        operands = [values[arg] for arg in node.args]
        if node.op in ("true", "false"):
            values[node] = np.bool_(node.op == "true")
        elif not operands:
            values[node] = points if node.varies else constant(float(node.detail or 0))
            values[node] = constant(float(node.op)) if node.op in ("inf", "nan") else values[node]
        else:
            run = where if node.op == "select" else OPERATORS.get(node.op) or spell(node)
            values[node] = run(*operands)
    return [values[node] for node in nodes]


def spelled(target, **names):
    return lambda node: eval(getattr(FUNCTIONS[node.op], target), names)


def in_numpy(nodes, points):
    return interpreted(nodes, points, spelled("numpy", np=np, scipy=scipy))


def in_libm(nodes, points):
    def spell(node):
        call = getattr(ctypes.CDLL(ctypes.util.find_library("m")), FUNCTIONS[node.op].c)
        call.restype, call.argtypes = ctypes.c_double, [ctypes.c_double] * len(node.args)
        return np.vectorize(call)

    return interpreted(nodes, points, spell)


def in_vectors(nodes, points):
    kernel, workspace = compile_kernel(nodes, nodes[0].graph.false, 1)
    out, flags = np.empty((len(points), len(nodes))), np.empty(len(points) + workspace, np.uint8)
    layout = np.array([points.ctypes.data, 8], np.int64)
    kernel(0, layout.ctypes.data, len(points), out.ctypes.data, flags.ctypes.data)
    return out.T


def in_tensorflow(nodes, points, xla=False):
    import tensorflow as tf

    spell, constant = spelled("tensorflow", tf=tf), partial(tf.constant, dtype=tf.float64)

    def run(points):
        return interpreted(nodes, points, spell, tf.where, constant)

    return (tf.function(run, autograph=False, jit_compile=True) if xla else run)(constant(points))


def in_jax(nodes, points):
    import jax

    spell = spelled("jax", jax=jax, jnp=jax.numpy)
    return jax.jit(lambda points: interpreted(nodes, points, spell, jax.numpy.where))(points)


@cache
def claims():
    """Return all points, and for each case its node, its rows, exact values and allowed errors."""
    graph, start, found = Graph(), 0, []
    for name, operands, detail, reference, points in CLAIMS:
        args = [*map(graph.node, operands), graph.argument(0)]
        node, entry = graph.make(name, *args, detail=detail), FUNCTIONS[name]
        error = entry.roundings * growth_of_error(node) * abs(node)
        error += entry.backward * abs(args[-1] * partials(node)[-1]) if entry.backward else 0
        error = entry.trusted(*args).select(error, graph.nan) if entry.trusted else error
        allowed = in_numpy(in_floats([error]), points)[0] * 2.0**-53 + 0 * points
        rows = np.flatnonzero(np.isfinite(allowed) & ((allowed == 0) | (allowed > 1e-300)))
        exact = [real(reference, point) for point in points[rows]]
        found.append((node, start + rows, exact, allowed[rows]))
        start += len(points)
    return np.concatenate([case[-1] for case in CLAIMS]), found


FLOATS = {
    "numpy": ("numpy", in_numpy),
    "libm": ("c", in_libm),
    "vectors": ("c", in_vectors),
    "tensorflow": ("tensorflow", in_tensorflow),
    "xla": ("tensorflow", partial(in_tensorflow, xla=True)),
    "jax": ("jax", in_jax),
}


@pytest.mark.parametrize("library", FLOATS)
@np.errstate(all="ignore")
def test_floats_keep_the_errors_that_the_table_claims(library):
    (target, evaluate), (points, cases) = FLOATS[library], claims()
    cases = [case for case in cases if not lacking(in_floats(case[:1]), target)]
    columns = evaluate(in_floats([case[0] for case in cases]), points)
    excess = {}
    for (node, rows, exact, allowed), column in zip(cases, columns, strict=True):
        results = np.asarray(column)[rows].tolist()
        for row, found, value, limit in zip(rows, results, exact, allowed.tolist(), strict=True):
            # A value that is not finite is always redone.
            if math.isfinite(found) and value is not None and abs(found - value) > limit + 1e-300:
                excess[node.op, node.detail, points[row]] = float(abs(found - value)) / limit
    assert not excess, str(excess)


def test_every_trusted_function_has_its_claim_measured():
    measured = {node.op for node, rows, _, _ in claims()[1] if len(rows) > 20}
    assert {name for name, entry in FUNCTIONS.items() if entry.roundings > 1} <= measured


@pytest.mark.parametrize("backend", ["numpy", "python"])
def test_a_librarys_value_on_a_branch_cut_is_not_kept(backend):
    on_cut = hyper([Rational(1, 2), Rational(1, 2)], [1], x)
    assert np.isnan(function(backend, [on_cut, 1 / on_cut])(2, 0)).all()
