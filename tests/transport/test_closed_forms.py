"""Closed-form metrics, against published values and the dense reference."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import sympy as sp
from hypothesis import given
from hypothesis import strategies as st
from sympy import I, atanh, exp, log, sqrt

import qsymb as qs
from tests import reference
from tests.transport import families as f
from tests.transport.families import FAMILIES, POINT, Family, p, r, t, theta, x, y, z


def assert_matches(matrix, expected, point=POINT):
    found = reference.evaluated(matrix, point)
    assert np.abs(found - expected).max() <= 1e-11 * np.abs(expected).max()


def assert_short(matrix, published):
    assert_matches(matrix, reference.evaluated(published, POINT))
    assert sp.count_ops(list(matrix)) <= 2 * sp.count_ops(list(sp.Matrix(published)))
    assert not matrix.has(I, sp.re, sp.im, sp.Abs, sp.conjugate)


@pytest.mark.parametrize("name", FAMILIES)
def test_family_equals_the_dense_reference(name):
    family = FAMILIES[name]()
    metric, expected = family.model().wasserstein_metric(), family.expected()
    assert_matches(metric.matrix, expected)
    assert not metric.matrix.has(I, sp.re, sp.im, sp.Abs, sp.conjugate)
    assert metric.domain.subs(POINT)
    assert len(str(metric)) < 6000
    numeric = family.model().wasserstein_metric(numeric=True)
    fixed = numeric.subs({s: POINT[s] for s in numeric.constants})
    found = fixed([POINT[s] for s in metric.coordinates])
    np.testing.assert_allclose(found, expected, atol=1e-11 * np.abs(expected).max())


def test_example_2():
    (q,) = qs.Clifford(1).generators
    rho = 1 + theta * q
    metric = qs.Model(rho, [theta]).wasserstein_metric()
    assert metric.matrix == sp.Matrix([[atanh(theta) / theta]])
    (equation,), (path,) = metric.geodesic_equations(), metric.functions
    g = metric.matrix[0, 0]
    residual = path.diff(metric.time) ** 2 * g.diff(theta) + 2 * equation.rhs * g
    assert sp.simplify(residual.subs(path.diff(metric.time), 1).subs(path, theta)) == 0
    entropy = (rho * rho.log()).trace()
    assert metric.natural_gradient(entropy) == sp.Matrix([theta])
    assert metric.gradient_flow(entropy, [0.9], 2)(2)[0] == pytest.approx(0.9 * np.exp(-2), 1e-10)
    flat = qs.Model(rho, [theta], mean="anticommutator").wasserstein_metric()
    assert flat.matrix == sp.eye(1) and flat.geodesic_equations()[0].rhs == 0


def test_example_3_as_printed():
    (q1, q2), calculus, u = qs.Clifford(2).generators, qs.Fermionic(2), exp(-theta)
    rho, basis = (1 + u * q1 + (1 - u) * q2) / 2, [q1, q2, q1 * q2]
    laplacian = calculus.laplacian(rho, "anticommutator")
    assert [calculus.gradient(a) for a in (q1**0, *basis)] == [[0, 0], [1, 0], [0, 1], [q2, -q1]]
    assert [laplacian.multiply(calculus.gradient(a)) for a in basis] == [
        [rho, 0],
        [0, rho],
        [(1 - u + q2) / 2, (-u - q1) / 2],
    ]
    assert [-laplacian(a) for a in basis] == [
        ((1 - u) * q1 * q2 + q1) / 2,
        (-u * q1 * q2 + q2) / 2,
        ((1 - u) * q1 - u * q2) / 2 + q1 * q2,
    ]
    printed, v = sp.Matrix([[1, 0, 1 - u], [0, 1, -u], [1 - u, -u, 2]]) / 2, exp(theta)
    assert (laplacian.matrix(basis) + printed).expand().is_zero_matrix
    inverse = sp.Matrix(
        [
            [2 * v**2 - 1, 1 - v, v * (1 - v)],
            [1 - v, 2 * v + v**2 - 1, v],
            [v * (1 - v), v, v**2],
        ]
    ) * (2 / (2 * v + v**2 - 2))
    for a, column in zip(basis, inverse.T.tolist(), strict=True):
        assert laplacian.solve(a) == sum(c * b for c, b in zip(column, basis, strict=True))
    speed = (rho.diff(theta) * laplacian.solve(rho.diff(theta))).trace()
    assert speed.subs(theta, 1.0) == pytest.approx(0.181522015384660, 1e-13)


def test_example_3_normalised():
    (q1, q2), u = qs.Clifford(2).generators, exp(-theta)
    radius = sqrt(u**2 + (1 - u) ** 2)
    published = {
        "anticommutator": (3 + 4 * u - 4 * u**2) / (exp(2 * theta) + 2 * exp(theta) - 2),
        "arithmetic": 2 * u**2,
        "log": 2 * u**2 * atanh(radius) / radius,
    }
    for mean, formula in published.items():
        model = qs.Model(1 + u * q1 + (1 - u) * q2, [theta], mean=mean)
        assert_short(model.wasserstein_metric().matrix, [[formula]])


@pytest.mark.parametrize("n", [2, 4, 6, 10])
def test_vectors_of_any_size(n):
    s = sp.Matrix(sp.symbols(f"s0:{n}"))
    state = 1 + sum(a * q for a, q in zip(s, qs.Clifford(n).generators, strict=True))
    square = s.dot(s)
    published = {
        "log": sp.eye(n) * atanh(sqrt(square)) / sqrt(square),
        "arithmetic": sp.eye(n),
        "anticommutator": (2 * sp.eye(n) - s * s.T) / (2 - square),
    }
    for mean, formula in published.items():
        assert_short(qs.Model(state, list(s), mean=mean).wasserstein_metric().matrix, formula)


def test_published_formulas_and_values():
    def metric(name):
        return FAMILIES[name]().model().wasserstein_metric()

    assert_short(metric("Werner").matrix, [[3 * log((1 + 3 * p) / (1 - p)) / (64 * p)]])
    k = atanh(r) / r
    across = k / (4 * (1 + k)) * r**2
    assert_short(metric("spherical").matrix, sp.diag(k / 8, across, across * sp.sin(theta) ** 2))
    v = sp.Matrix([x, y, z])
    k, radial = k.subs(r, sqrt(v.dot(v))), v * v.T / v.dot(v)
    qubit = metric("Pauli qubit, log")
    assert_short(qubit.matrix, k / 8 * radial + k / (4 * (1 + k)) * (sp.eye(3) - radial))
    curvature = qubit.scalar_curvature()
    assert sp.count_ops(sp.cse(curvature)) <= 150
    assert curvature.subs({x: 0.3, y: 0, z: 0.4}) == pytest.approx(-10.9606927436383, 1e-12)
    found = metric("Cl(2)")([0.3, -0.2, 0.4])
    expected = [1.050811433387, -0.0007642695027, 0.025006286387, 0.5454571165841]
    np.testing.assert_allclose([*found[0], found[2, 2]], expected, atol=1e-12)
    found = metric("thermal qubit, log").subs(f.beta, log(3))([0.3, 0.4, -0.2])
    expected = [0.5226055662837, 0.0003816864761, 0.0083580826456, 0.244031161269]
    np.testing.assert_allclose([*found[0], found[2, 2]], expected, atol=1e-12)


def test_a_long_formula_prints_as_a_small_system():
    metric = FAMILIES["transverse Ising"]().model().wasserstein_metric()
    assert len(str(metric)) < 4000 and len(sp.latex(metric)) < 8000


@pytest.mark.parametrize("mean", ["log", "arithmetic", "geometric", "harmonic"])
def test_markov_chains(mean):
    rates, state = [[0, 1, 2], [2, 0, 2], [2, 1, 0]], [p, f.q, 1 - p - f.q]
    metric = qs.Model(state, [p, f.q], qs.MarkovChain(rates), mean).wasserstein_metric()
    expected = reference.chain_metric(rates, [0.35, 0.2, 0.45], [[1, 0, -1], [0, 1, -1]], mean)
    assert_matches(metric.matrix, expected)


def test_the_two_point_chain():
    model = qs.Model([(1 + t) / 2, (1 - t) / 2], [t], qs.MarkovChain([[0, 1], [1, 0]]))
    assert model.wasserstein_metric().matrix == sp.Matrix([[atanh(t) / (2 * t)]])


COEFFICIENTS = st.sampled_from([0, 0, x, y, x * y, x + y, sp.sin(x), sp.Rational(1, 5), exp(y) / 4])
MEANS = st.sampled_from(list(reference.MEANS))
CALCULI = st.sampled_from(
    [
        lambda: f.pauli_jumps(1),
        lambda: f.depolarizing(2),
        f.thermal,
        f.bath,
        lambda: f.lindblad([f.DOWN, f.UP, sp.diag(2, -2)], sp.diag(1, 4) / 5),
    ]
)


@given(st.tuples(*[COEFFICIENTS] * 3), CALCULI, MEANS)
def test_random_qubit_families_and_calculi(bloch, calculus, mean):
    state = (1 + (bloch[0] + x / 2) * f.X + bloch[1] * f.Y + (bloch[2] - y / 3) * f.Z) / 2
    family = Family(state, [x, y], *calculus(), mean)
    assert_matches(family.model().wasserstein_metric().matrix, family.expected())


@given(st.tuples(*[COEFFICIENTS] * 3), MEANS)
def test_random_fermionic_families(c, mean):
    def state(a, b):
        return 1 + (c[0] + x / 2) * a + c[1] * b + (c[2] - y / 3) * I * a * b

    family = f.fermions(2, state, [x, y], mean)
    assert_matches(family.model().wasserstein_metric().matrix, family.expected())


@given(COEFFICIENTS, COEFFICIENTS, st.sampled_from(["log", "harmonic"]))
def test_the_metric_is_a_tensor(first, second, mean):
    change, calculus = sp.Matrix([x / 2 + first, y / 3 - second]), f.pauli_jumps(1)[0]
    plain = qs.Model((1 + p * f.X + r * f.Z) / 2, [p, r], calculus, mean).wasserstein_metric()
    moved = qs.Model((1 + change[0] * f.X + change[1] * f.Z) / 2, [x, y], calculus, mean)
    jacobian = change.jacobian([x, y])
    pulled = jacobian.T * plain.matrix.xreplace({p: change[0], r: change[1]}) * jacobian
    assert_matches(moved.wasserstein_metric().matrix, reference.evaluated(pulled, POINT))


@pytest.mark.parametrize("kind", reference.FISHER)
@pytest.mark.parametrize("name", ["Pauli qubit, log", "X state", "Ising", "qutrit block", "Cl(2)"])
def test_fisher_metrics(name, kind):
    family = FAMILIES[name]()
    expected = reference.fisher_metric(*family.jet(), kind, family.dense.scale)
    assert_matches(family.model().fisher_metric(kind).matrix, expected)
    numeric = family.model().fisher_metric(kind, numeric=True).subs({f.beta: POINT[f.beta]})
    np.testing.assert_allclose(numeric([POINT[s] for s in family.parameters]), expected, atol=1e-11)


def test_fisher_curvatures_of_the_qubit():
    model = qs.Model(f.QUBIT, [x, y, z])
    assert model.fisher_metric().scalar_curvature() == 6
    curvature = model.fisher_metric("bkm").scalar_curvature().subs({x: 0.3, y: 0, z: 0.4})
    assert curvature == pytest.approx(-0.358833645004988, 1e-11)


def test_fisher_information_of_pure_and_rank_deficient_families():
    ket = sp.Matrix([sp.cos(theta / 2), exp(I * f.phi) * sp.sin(theta / 2)])
    sphere = sp.diag(1, sp.sin(theta) ** 2)
    assert sp.simplify(qs.Model(ket, [theta, f.phi]).fisher_metric().matrix - sphere).is_zero_matrix
    state = sp.diag(p * ket * ket.T.subs(I, -I), 1 - p)
    family = Family(state, [p, theta, f.phi], None, None)
    expected = reference.fisher_metric(*family.jet(), "sld")
    assert_matches(family.model().fisher_metric().matrix, expected)
    found = family.model().fisher_metric(numeric=True)([POINT[s] for s in family.parameters])
    np.testing.assert_allclose(found, expected, atol=1e-11)
    with pytest.raises(qs.InvalidInput):
        family.model().fisher_metric("bkm")


def test_bare_symbols_floats_and_any_form_of_matrix_give_the_same_metric():
    real, calculus = sp.symbols("x y z", real=True), f.pauli_jumps(1)[0]
    back = dict(zip(real, (x, y, z), strict=True))
    plain = qs.Model(f.QUBIT, [x, y, z], calculus).wasserstein_metric().matrix
    declared = qs.Model(f.QUBIT.subs({v: k for k, v in back.items()}), real, calculus)
    assert_matches(
        declared.wasserstein_metric().matrix.xreplace(back), reference.evaluated(plain, POINT)
    )
    rows = [[0.5 + 0.5 * z, 0.5 * x - 0.5j * y], [0.5 * x + 0.5j * y, 0.5 - 0.5 * z]]
    assert qs.Model(rows, [x, y, z], calculus).wasserstein_metric().matrix == plain


def test_redundant_parameters_give_a_singular_metric_that_names_the_direction():
    (q,) = qs.Clifford(1).generators
    metric = qs.Model(1 + (x + 2 * y) * q, [x, y]).wasserstein_metric()
    assert sp.simplify(metric.matrix.det()) == 0
    for job in (lambda: metric.geodesic([0, 0.1], [0.3, 0.1]), metric.christoffel):
        with pytest.raises(qs.InvalidInput, match=r"x.*y"):
            job()


def test_no_closed_form_and_too_large_point_to_numeric():
    cubic = qs.Model(sp.Matrix([[1, x, y], [x, 2, z], [y, z, 3]]) / 6, [x], qs.Depolarizing(3))
    with pytest.raises(qs.NoClosedForm, match="numeric=True"):
        cubic.wasserstein_metric()
    s, q = sp.symbols("s0:5"), qs.Clifford(4).generators
    state = 1 + sum(a * b for a, b in zip(s, [*q, I * q[0] * q[1]], strict=True))
    with pytest.raises(qs.TooLarge, match="numeric=True"):
        qs.Model(state, s).wasserstein_metric()


def test_bad_states():
    q1, q2 = qs.Clifford(2).generators
    for state, cause in [
        (1 + x * q1 * q2, "self-adjoint"),
        ((1 + x * q1) / 2, "1/2, not 1"),
        (1 + 2 * q1 + x * q2, "nowhere faithful"),
        (1 + sp.cos(x) * q1 + sp.sin(x) * q2, "nowhere faithful"),
    ]:
        with pytest.raises(qs.InvalidInput, match=cause):
            qs.Model(state, [x]).wasserstein_metric()
    with pytest.raises(qs.InvalidInput, match="calculus"):
        qs.Model(f.QUBIT, [x]).wasserstein_metric()
    metric = qs.Model(1 + x * q1, [x]).wasserstein_metric()
    for point in ([1.5], [0.1, 0.2], [np.nan]):
        with pytest.raises(qs.InvalidInput):
            metric(point)


def test_models_and_metrics_pickle_and_threads_share_them():
    model = pickle.loads(pickle.dumps(FAMILIES["Cl(2)"]().model()))
    metric = pickle.loads(pickle.dumps(model.wasserstein_metric()))

    def work(k):
        point = [0.01 * k, 0.1, 0.2]
        return (
            model.wasserstein_metric().matrix,
            metric(point),
            metric.geodesic(point, [0] * 3).cost,
        )

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(work, range(8)))
    for k, (matrix, value, cost) in enumerate(results):
        assert matrix == metric.matrix
        np.testing.assert_allclose(
            [*value.flat, cost], [*work(k)[1].flat, work(k)[2]], 1e-12, 1e-15
        )
