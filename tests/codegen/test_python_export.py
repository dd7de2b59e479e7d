"""The standalone Python module, against mpmath and dense matrices."""

import subprocess
import sys

import mpmath as mp
import numpy as np
import pytest
import sympy as sp

import qsymb as qs
from tests.codegen.backends import exactly

x, y, t, phi = sp.symbols("x y t phi", real=True)


def loaded(source, name="f"):
    names = {}
    exec(source, names)
    return names[name]


def exported(args, expr, name="f"):
    return loaded(qs.export(args, expr, "python", name), name)


def test_the_module_opens_with_the_plain_formula():
    source = qs.export([x, y], sp.sqrt(x * y - 1), "python", "f")
    opening = source[: source.index("def f(")]
    assert "np.sqrt(x*y - 1.0)" in opening and len(opening.splitlines()) < 25


def test_a_formula_with_no_rounding_has_no_table():
    assert "_TABLE" not in qs.export([x, y], [-x, abs(y)], "python", "f")


def test_it_needs_no_qsymb_and_imports_mpmath_only_for_more_digits(tmp_path):
    source = qs.export([x], (sp.besselj(0, x) - 1) / x**2, "python", "f")
    (tmp_path / "made.py").write_text(source, encoding="ascii")
    script = """if True:
        import sys
        sys.modules.update(qsymb=None, sympy=None, flint=None)
        from made import f
        f(2.0)
        assert "mpmath" not in sys.modules
        assert f([0, 1e-9]).tolist() == [-0.25, -0.25]
        assert sys.modules["mpmath"].mp.prec == 53
    """
    subprocess.run([sys.executable, "-W", "error", "-c", script], cwd=tmp_path, check=True)


def test_batches_broadcast_and_mix_all_kinds_of_points():
    f = exported([x, y], [[y * (sp.sqrt(1 + x) - 1) / x, 1 / x]])
    found = f(np.array([[0], [1e-20], [3], [-2], [np.nan], [0]]), [1, 2])
    assert found.shape == (6, 2, 1, 2) and f([], 1).shape == (0, 1, 2)
    np.testing.assert_allclose(found[:, 1, 0, 0], [1, 1, 2 / 3, np.nan, np.nan, 1], rtol=1e-15)
    np.testing.assert_allclose(found[:, 0, 0, 1], [np.inf, 1e20, 1 / 3, -0.5, np.nan, np.inf])
    many = np.full(20_000, 3.0)
    many[-1] = 0
    assert f(many, 2)[-1, 0, 0] == 1


def test_complex_results_and_no_arguments():
    assert exported([x], (sp.exp(sp.I * x) - 1) / x)(0) == 1j
    assert exported([], sp.pi / 4)() == np.pi / 4


@pytest.mark.parametrize("name", ["max", "abs", "int", "map", "math", "whole", "ADD", "TypeError"])
def test_a_name_hides_nothing_that_the_module_uses(name):
    a, b = map(sp.Symbol, [name, 'shape"""\nraise SystemExit\\'])
    f = exported([a, b], b * (sp.besseli(0, a) - 1) / a**2, name)
    assert f([0, 1e-9], 4).tolist() == [1, 1]


@pytest.mark.parametrize(
    ("formula", "point", "right"),
    [
        (sp.Mod(x, 3), 1e17, 1),
        (sp.Mod(x, 3), 3, 0),
        (sp.sign(x / 3 - 1), 3, 0),
        (sp.floor(sp.log(x, 10)), 1000, 3),
        (sp.binomial(x, 2), 0, 0),
        (sp.binomial(x, 2), 200, 19900),
        (sp.exp(x) / (1 + sp.exp(x)), 800, 1),
        (1 / sp.gamma(x), -1, 0),
        (sp.sign(sp.sin(x) ** 2 + sp.cos(x) ** 2 - 1), 1, np.nan),
        (sp.cot(x), 0, np.inf),
        (x * sp.besselk(1, x), 0, 1),
        (sp.bessely(0, x), 0, -np.inf),
        (sp.bessely(0, x), -1, np.nan),
        ((x - 1) * sp.zeta(x), 1, 1),
    ],
    ids=str,
)
def test_ties_poles_and_overflow(formula, point, right):
    np.testing.assert_allclose(exported([x], formula)(point), right, rtol=1e-12)


@pytest.mark.parametrize(
    "function",
    [
        *(bessel(sp.Rational(1, 3), x) for bessel in (sp.besselj, sp.besseli)),
        *(bessel(1, x) for bessel in (sp.bessely, sp.besselk)),
        *(f(x) for f in (sp.erfi, sp.Ei, sp.zeta, sp.elliptic_k, sp.elliptic_e)),
        sp.hyper([sp.Rational(1, 3)], [sp.Rational(5, 4)], x),
        sp.hyper([sp.Rational(-31, 2), sp.Rational(21, 2)], [sp.Rational(5, 4)], x),
    ],
    ids=str,
)
def test_special_functions_have_the_digits_that_a_difference_needs(function):
    quotient = (function.subs(x, x + y) - function) / y
    found = exported([x, y], quotient)(0.7, [1e-25, 0])
    np.testing.assert_allclose(found, exactly([x, y], quotient, (0.7, 1e-25)), rtol=1e-12)


def test_a_function_that_numpy_lacks_is_refused():
    with pytest.raises(qs.InvalidInput, match="has no function Si"):
        qs.export([x], sp.Si(x), "python", "f")


def curvature_in_the_plane(radius):
    """Return the exported curvature of a damped qubit, at this radius in the x-z plane."""
    one, X, Y, Z = qs.Pauli(1).basis
    down = (X - sp.I * Y) / 2
    bath = qs.Lindblad.from_collapse_operators([2 * down, down.dagger()])
    state = (one + radius * (sp.cos(phi) * X + sp.sin(phi) * Z)) / 2
    metric = qs.Model(state, [t, phi], bath).wasserstein_metric()
    return loaded(metric.export("python", "f", "curvature"))


@pytest.mark.parametrize(
    ("radius", "points"),
    [
        ((t - 8) / (1 + (t - 8) ** 2), [8 + 1e-7, 8]),
        (1 / t, [1e8, 1e30]),
        (sp.exp(-t / 100) / 2, [1773]),
        (t * 10**20, [1e-28, 0]),
        (t / 10**12, [1e4, 0]),
    ],
    ids=str,
)
def test_the_curvature_at_the_centre_is_the_same_in_any_coordinates(radius, points):
    """At a radius of 1e-7 or less, it is within 1e-6 of that at the centre."""
    np.testing.assert_allclose(curvature_in_the_plane(radius)(points, 1), 0.699251, atol=1e-6)


def test_the_curvature_of_a_surface_of_revolution_next_to_its_axis():
    profile = sp.tanh(x) + x**3
    metric = qs.Metric(sp.diag(1, profile**2), [x, y])
    radii = [1, 1e-3, 1e-9, 1e-40]
    with mp.workdps(200):
        f = sp.lambdify([x], profile, "mpmath")
        right = [float(-2 * mp.diff(f, mp.mpf(r), 2) / f(mp.mpf(r))) for r in radii]
    found = loaded(metric.export("python", "f", "curvature"))([*radii, 0], 1)
    np.testing.assert_allclose(found, [*right, -8], rtol=1e-10)
