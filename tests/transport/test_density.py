"""Densities on a line, against published matrices and SciPy's distributions and quadrature."""

import pickle

import numpy as np
import pytest
import scipy.stats
import sympy as sp
from scipy.integrate import quad
from sympy import Abs, Rational, exp, gamma, log, oo, pi, sqrt

from qsymb import DensityModel, InvalidInput, NoClosedForm, NotConverged

x, m, s, a, b, w = sp.symbols("x m s a b w")
LINE, HALF = (x, -oo, oo), (x, 0, oo)


def normal(mean=m, width=s):
    return exp(-((x - mean) ** 2) / (2 * width**2)) / (width * sqrt(2 * pi))


EXPONENTIAL = (s * exp(-s * (x - m)), (x, m, oo), [m, s])
UNIFORM = (1 / (b - a), (x, a, b), [a, b])
LAPLACE = (exp(-Abs(x - m) / s) / (2 * s), LINE, [m, s])
LOGISTIC = (exp(-(x - m) / s) / (s * (1 + exp(-(x - m) / s)) ** 2), LINE, [m, s])
GAMMA = (x ** (a - 1) * exp(-x / s) / (gamma(a) * s**a), HALF, [a, s])
MIXTURE = (w * normal(m, 1) + (1 - w) * normal(-2, s), LINE, [w, m, s])


@pytest.mark.parametrize(
    ("family", "expected"),
    [
        ((normal(), LINE, [m, s]), sp.eye(2)),
        ((exp(-((x - m) ** 2) / (2 * s**2)) / sqrt(2 * pi * s**2), LINE, [m, s]), sp.eye(2)),
        (EXPONENTIAL, [[1, -1 / s**2], [-1 / s**2, 2 / s**4]]),
        (UNIFORM, sp.Matrix([[2, 1], [1, 2]]) / 6),
        (LAPLACE, sp.diag(1, 2)),
        (LOGISTIC, sp.diag(1, pi**2 / 3)),
        ((sp.sech((x - m) / (2 * s)) ** 2 / (4 * s), LINE, [m, s]), sp.diag(1, pi**2 / 3)),
        (
            (sp.Piecewise((1 / (2 * s), Abs(x - m) < s), (0, True)), LINE, [m, s]),
            sp.diag(1, Rational(1, 3)),
        ),
        (
            (2 * sqrt(s**2 - (x - m) ** 2) / (pi * s**2), (x, m - s, m + s), [m, s]),
            sp.diag(1, Rational(1, 4)),
        ),
    ],
)
def test_wasserstein_matrices_in_closed_form(family, expected):
    assert DensityModel(*family).wasserstein_metric().matrix == sp.Matrix(expected)


@pytest.mark.parametrize(
    ("family", "expected"),
    [
        ((normal(), LINE, [m, s]), sp.diag(1, 2) / s**2),
        (LAPLACE, sp.eye(2) / s**2),
        (((x - m) ** (a - 1) * exp(m - x) / gamma(a), (x, m, oo), [m]), [[1 / (a - 2)]]),
        (LOGISTIC, sp.diag(3, 3 + pi**2) / (9 * s**2)),
        (GAMMA, [[sp.polygamma(1, a), 1 / s], [1 / s, a / s**2]]),
        ((s / (pi * (s**2 + (x - m) ** 2)), LINE, [m, s]), sp.eye(2) / (2 * s**2)),
    ],
)
def test_fisher_matrices_in_closed_form(family, expected):
    found = DensityModel(*family).fisher_metric().matrix
    assert (found - sp.Matrix(expected)).expand().is_zero_matrix


def by_quantiles(law, point):
    """G = ∫ ∂Q ∂Qᵀ du, for the quantile function Q."""
    steps = 1e-5 * np.eye(len(point))

    def slope(i, z):
        up, down = law(*(point + steps[i])), law(*(point - steps[i]))
        u = scipy.stats.norm.cdf(-abs(z))
        return (up.ppf(u) - down.ppf(u) if z < 0 else up.isf(u) - down.isf(u)) / 2e-5

    z, weights = np.polynomial.hermite_e.hermegauss(60)
    slopes = np.array([[slope(i, node) for node in z] for i in range(len(point))])
    return slopes * weights @ slopes.T / np.sqrt(2 * np.pi)


@pytest.mark.parametrize(
    ("family", "law", "point", "is_closed"),
    [
        (GAMMA, lambda a, s: scipy.stats.gamma(a, scale=s), [2.5, 0.7], False),
        (GAMMA, lambda a, s: scipy.stats.gamma(a, scale=s), [400.0, 3.0], False),
        (
            (a / s * (x / s) ** (a - 1) * exp(-((x / s) ** a)), HALF, [a, s]),
            lambda a, s: scipy.stats.weibull_min(a, scale=s),
            [1.7, 2.0],
            True,
        ),
        (
            (normal().subs(x, log(x)) / x, HALF, [m, s]),
            lambda m, s: scipy.stats.lognorm(s, scale=np.exp(m)),
            [0.2, 0.5],
            True,
        ),
        (
            (a * m**a / x ** (a + 1), (x, m, oo), [m, a]),
            lambda m, a: scipy.stats.pareto(a, scale=m),
            [2.0, 7.0],
            True,
        ),
        (
            (exp(-(x - m) / s - exp(-(x - m) / s)) / s, LINE, [m, s]),
            scipy.stats.gumbel_r,
            [-3.0, 0.4],
            True,
        ),
    ],
)
def test_other_families_agree_with_their_quantiles(family, law, point, is_closed):
    model, expected = DensityModel(*family), by_quantiles(law, np.array(point))
    for numeric in (False, True):
        np.testing.assert_allclose(model.wasserstein_metric(numeric)(point), expected, rtol=1e-6)
    if is_closed:
        assert model.wasserstein_metric().matrix.is_symmetric()
    else:
        with pytest.raises(NoClosedForm):
            _ = model.wasserstein_metric().matrix


def test_a_mixture_agrees_with_the_definitions():
    point, one, two = [0.3, 1.5, 0.6], scipy.stats.norm(1.5), scipy.stats.norm(-2, 0.6)

    def pdf(t):
        return 0.3 * one.pdf(t) + 0.7 * two.pdf(t)

    def weight(t):
        return one.cdf(t) - two.cdf(t) if t < 0 else two.sf(t) - one.sf(t)

    model = DensityModel(*MIXTURE)
    transport = quad(lambda t: weight(t) ** 2 / pdf(t), -12, 12, epsrel=1e-12)[0]
    fisher = quad(lambda t: (one.pdf(t) - two.pdf(t)) ** 2 / pdf(t), -12, 12, epsrel=1e-12)[0]
    assert model.wasserstein_metric()(point)[0, 0] == pytest.approx(transport, 1e-9)
    assert model.fisher_metric()(point)[0, 0] == pytest.approx(fisher, 1e-9)
    with pytest.raises(InvalidInput, match="negative"):
        model.wasserstein_metric()([1.2, 1.5, 0.6])


@pytest.mark.parametrize("point", [[1e6, 1e-4], [-3, 1e5], [0, 1]])
def test_quadrature_finds_a_peak_of_any_place_and_width(point):
    metric = DensityModel(normal(), LINE, [m, s]).wasserstein_metric(numeric=True)
    np.testing.assert_allclose(metric(point), np.eye(2), atol=1e-9)


def test_a_numeric_metric_has_geodesics_and_constants_and_pickles():
    metric = DensityModel(*EXPONENTIAL[:2], [s]).wasserstein_metric(numeric=True)
    assert metric.constants == (m,)
    fixed = pickle.loads(pickle.dumps(metric.subs({m: 2})))
    assert fixed.geodesic([1], [2]).length == pytest.approx(np.sqrt(2) / 2, 1e-7)


def test_fit_to_samples_has_the_least_distance():
    samples = np.random.default_rng(0).gamma(3, size=200)
    # The best normal law regresses the ordered samples on the means of the normal's slices.
    edges = scipy.stats.norm.pdf(scipy.stats.norm.ppf(np.linspace(0, 1, 201)))
    width = -np.diff(edges) @ np.sort(samples)
    fit = DensityModel(normal(), LINE, [m, s]).fit(samples, [0, 1])
    np.testing.assert_allclose(fit.parameters, [samples.mean(), width], 1e-8)
    assert fit.loss == pytest.approx(samples.var() - width**2, 1e-8)


def test_fit_to_a_density_inside_and_outside_the_model():
    model = DensityModel(normal(), LINE, [m, s])
    np.testing.assert_allclose(model.fit(normal(2, 0.5), [0, 1]).parameters, [2, 0.5], 1e-7)
    fit = model.fit((sp.S.One, (x, 0, 1)), [0, 1])
    np.testing.assert_allclose(fit.parameters, [0.5, 0.5 / np.sqrt(np.pi)], 1e-7)
    assert fit.loss == pytest.approx(1 / 12 - 1 / (4 * np.pi), 1e-7)
    moving = DensityModel(*UNIFORM).fit(normal(0, 1), [0, 1])
    np.testing.assert_allclose(moving.parameters, np.array([-3, 3]) / np.sqrt(np.pi), 1e-7)


def test_fit_by_relative_entropy():
    model = DensityModel(normal(), LINE, [m, s])
    fit = model.fit(exp(-Abs(x - 1)) / 2, [0, 2], loss="relative_entropy")
    np.testing.assert_allclose(fit.parameters, [1, np.sqrt(np.pi / 2)], 1e-7)
    with pytest.raises(InvalidInput, match="not finite"):
        model.fit((sp.S.One, (x, 0, 1)), [0.5, 1], loss="relative_entropy")


def test_bad_input():
    with pytest.raises(InvalidInput, match="integrates to 2"):
        DensityModel(2 * normal(), LINE, [m, s])
    with pytest.raises(InvalidInput, match="interval"):
        DensityModel(normal(), (-oo, oo), [m, s])
    with pytest.raises(InvalidInput, match="does not depend"):
        DensityModel(normal(), LINE, [m, a])
    for family in (UNIFORM, EXPONENTIAL, (sp.Max(0, 1 - Abs(x - m)), LINE, [m])):
        with pytest.raises(InvalidInput, match="infinite"):
            DensityModel(*family).fisher_metric()
    with pytest.raises(NotConverged, match="heavy"):
        DensityModel(s / (pi * (s**2 + x**2)), LINE, [s]).wasserstein_metric()([1])
    with pytest.raises(InvalidInput, match="no density"):
        DensityModel(normal(), LINE, [m, s]).fit(exp(-(x**2)), [0, 1])
