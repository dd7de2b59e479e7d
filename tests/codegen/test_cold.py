"""Gibbs states and Boltzmann factors up to βE = 10⁴: right, and in plain floats."""

from functools import cache
from itertools import product

import mpmath as mp
import numpy as np
import pytest
import sympy as sp

import qsymb as qs
from qsymb.codegen.accuracy.bounds import checked
from qsymb.codegen.expressions import Expressions
from qsymb.codegen.graph.printing import argument_names, define
from qsymb.codegen.machine.numpy_source import RESERVED, numpy_kernel
from qsymb.codegen.tasks import ArrayTask, MetricTask
from tests.codegen import precise
from tests.codegen.backends import compiled, of_expression
from tests.transport.families import TWO, X, Z, gibbs, pauli_jumps

x, y, z = sp.symbols("x y z", real=True)
VELOCITY = (0.7, -0.4)
NEGLIGIBLE = 1e-290
STATES = {
    "qubit": (1, x * X + y * Z),
    "Ising": (2, x * TWO["ZZ"] + y * (TWO["ZI"] + TWO["IZ"])),
    "Ising in T": (2, (TWO["ZZ"] + y * (TWO["ZI"] + TWO["IZ"])) / x),
    "transverse": (2, -x * (TWO["ZZ"] + y * (TWO["XI"] + TWO["IX"]))),
}


@cache
def metric_of(name, kind):
    qubits, hamiltonian = STATES[name]
    model = qs.Model(gibbs(hamiltonian), [x, y], pauli_jumps(qubits)[0])
    return model.wasserstein_metric() if kind == "wasserstein" else model.fisher_metric(kind)


def reference_of(name, kind):
    qubits, hamiltonian = STATES[name]
    energy = sp.lambdify([x, y], hamiltonian.to_matrix(), "mpmath")

    def state(point):
        levels, vectors = mp.eigsy(energy(*point))
        weights = [mp.exp(-level) for level in levels]
        return vectors * mp.diag(weights) * vectors.T / sum(weights)

    if kind == "wasserstein":
        return precise.wasserstein(state, pauli_jumps(qubits)[1], "log")
    return precise.fisher(state, kind)


@cache
def in_floats(task):
    """Return a function from points to the outputs in floats, and whether they need more digits."""
    program = task.program().extended
    names = argument_names(program.args, RESERVED)
    kernel = define(numpy_kernel(checked(program), names), "kernel")

    def run(points):
        out = np.empty((len(points), len(program.outputs) + 1))
        with np.errstate(all="ignore"):
            kernel(*np.transpose(points).astype(float), out)
        return out[:, :-1].reshape(-1, *program.shape), out[:, -1] > 0

    return run


def fast(metric, quantity, point):
    """Return a quantity at a point that must not need more digits."""
    arguments = (*point, *VELOCITY) if quantity == "acceleration" else point
    values, is_flagged = in_floats(MetricTask.of(metric, quantity))([arguments])
    assert not is_flagged[0], (quantity, point)
    return values[0]


def assert_close(found, expected, tolerance=1e-12):
    np.testing.assert_allclose(found, np.array(expected, float), tolerance, NEGLIGIBLE)


@pytest.mark.parametrize(
    ("name", "kind", "points"),
    [
        ("qubit", "wasserstein", [(70, 0.3), (-3, -90)]),
        ("qubit", "bkm", [(71, 0.3), (-5, 8)]),
        ("Ising", "wasserstein", [(-30, 12)]),
        ("Ising", "bkm", [(25, -40), (30, 30)]),
        ("Ising in T", "bkm", [(-0.04, 0.3)]),
        ("transverse", "bkm", [(50, 1)]),
    ],
)
def test_the_geometry_of_cold_states_matches_dense_matrices(name, kind, points):
    for point in points:
        expected = precise.quantities(reference_of(name, kind), point, VELOCITY, digits=640)
        for quantity in ("metric", "inverse", "christoffel", "acceleration", "curvature"):
            if (name, quantity) == ("transverse", "curvature"):
                continue
            found = fast(metric_of(name, kind), quantity, point)
            # An entry that vanishes is left with the error of the reference's differences.
            noise = 1e-25 * max(np.abs(expected[quantity]).max(), quantity == "curvature")
            np.testing.assert_allclose(found, expected[quantity], 1e-10, noise, err_msg=quantity)


def cold_points(count, seed=0):
    """Return points in all directions, from 10 to 10⁴ away from the origin."""
    random = np.random.default_rng(seed)
    angles, radii = random.uniform(0, 2 * np.pi, count), 10 ** random.uniform(1, 4, count)
    return np.column_stack([radii * np.cos(angles), radii * np.sin(angles)])


@pytest.mark.parametrize("unit", [1, sp.Rational(1, 10**20), 10**12])
def test_a_qubit_has_its_textbook_metrics_in_any_unit(unit):
    """G = sech²r dr² + r·tanh r dφ² for BKM, and sech²r dr² + tanh²r dφ² for SLD."""
    points = cold_points(60) * float(unit)
    for kind in ("bkm", "sld"):
        metric = metric_of("qubit", kind).pullback([x / unit, y / unit], [x, y])
        found, is_flagged = in_floats(MetricTask.of(metric, "metric"))(points)
        assert not is_flagged.any()
        for matrix, point in zip(found, points, strict=True):
            with mp.workdps(40):
                a, b = (mp.mpf(c) / mp.mpf(unit) for c in point)
                r = mp.hypot(a, b)
                angular = mp.tanh(r) * (r if kind == "bkm" else mp.tanh(r)) / r**4
                expected = np.outer([a, b], [a, b]) * (mp.sech(r) / r) ** 2
                expected += np.outer([b, -a], [b, -a]) * angular
                assert_close(matrix, expected / mp.mpf(unit) ** 2)


def test_an_exponential_family_has_its_cumulants_at_any_temperature():
    """G is the covariance of the energies' slopes, and Γ_{l,ij} is half their third cumulant."""
    metric, slopes = metric_of("Ising", "bkm"), np.array([[-1, -2], [1, 0], [1, 0], [-1, 2]])
    for point in [*cold_points(6), (1e4, 1e4), (1e4, 0), (-1e4, 0.25), (9000.5, -9001)]:
        with mp.workdps(30):
            weights = np.array([mp.exp(e) for e in slopes @ [mp.mpf(c) for c in point]])
        # The least weight must show beside the largest, but none needs many digits of its own.
        with mp.workprec(100 + int(12 * np.abs(point).sum())):
            weights = weights / weights.sum()
            centred = slopes - weights @ slopes
            g = (centred.T * weights) @ centred
            third = np.array([(centred.T * weights * column) @ centred for column in centred.T])
            adjugate = np.array([[g[1, 1], -g[0, 1]], [-g[0, 1], g[0, 0]]])
            gamma = np.tensordot(adjugate, third, 1) * (0.5 / (g[0] @ adjugate[0]))
        assert_close(fast(metric, "metric", point), g)
        found = fast(metric, "christoffel", point)
        np.testing.assert_allclose(found, gamma.astype(float), 1e-10, 1e-25)
        assert_close(fast(metric, "acceleration", point), -gamma @ VELOCITY @ VELOCITY, 1e-10)


@pytest.mark.parametrize(("name", "kind"), [*product(["qubit", "Ising"], ["wasserstein", "bkm"])])
def test_cold_points_need_no_more_digits_unless_the_result_overflows(name, kind):
    points = cold_points(500)
    states = np.hstack([points, np.random.default_rng(1).normal(size=points.shape)])
    for quantity, arguments in (("metric", points), ("acceleration", states)):
        found, is_flagged = in_floats(MetricTask.of(metric_of(name, kind), quantity))(arguments)
        overflows = np.isinf(found).reshape(len(points), -1).any(axis=1)
        assert (is_flagged & ~overflows).mean() <= 0.01


def test_a_small_gap_between_large_levels_keeps_its_digits():
    """In the pair's two lowest levels, with the gap Δ = √(1 + 4h²) − 1, G_ββ = Δ²/4cosh²(βΔ/2)."""
    for beta, h in [(1e4, 0.01), (-3000, 0.1), (500, 1e-4)]:
        with mp.workdps(40):
            gap = mp.sqrt(1 + 4 * mp.mpf(h) ** 2) - 1
            expected = (gap / 2 * mp.sech(beta * gap / 2)) ** 2
        assert_close(fast(metric_of("transverse", "bkm"), "metric", (beta, h))[0, 0], expected)


@pytest.mark.parametrize("backend", ["mpmath", "python", "c"])
def test_mpmath_and_the_exports_give_a_cold_metric(backend):
    metric = metric_of("transverse", "bkm")
    function = compiled(backend, metric.lambdify, metric.export)
    assert function(50, 1)[1, 1] == pytest.approx(17.88854382)


def test_cold_points_are_inside_the_domain():
    qubit, reference = metric_of("qubit", "wasserstein"), reference_of("qubit", "wasserstein")
    for point in [(70, 0.3), (71, 0.3)]:
        expected = precise.quantities(reference, point, VELOCITY, digits=640)
        assert_close(qubit(point), expected["metric"])
        assert_close(qubit.acceleration(point, VELOCITY), expected["acceleration"], 1e-10)
    assert metric_of("transverse", "bkm")([50, 1])[1, 1] == pytest.approx(17.88854382)
    assert np.isfinite(metric_of("Ising in T", "bkm")([[1e-4, -2], [-1e-4, 0.5]])).all()


def test_a_domain_of_weights_keeps_its_boundary_where_they_underflow():
    metric = qs.Metric(sp.eye(2), [x, y], sp.exp(-x) > sp.exp(-y) * sp.cosh(x - y))
    assert metric([5000, 5001]).shape == (2, 2)
    with pytest.raises(qs.InvalidInput, match="breaks"):
        metric([5001, 5000])


@pytest.mark.parametrize("centre", [13, -15])
def test_a_pulse_is_the_same_wherever_it_lies(centre):
    def pulse(m):
        state = (1 + sp.exp(-((x - m) ** 2)) * X / 2 + y * Z / 2) / 2
        return qs.Model(state, [x, y], pauli_jumps(1)[0]).wasserstein_metric()

    moved, at_origin = pulse(centre), pulse(0)
    for offset in (0.25, -1.5, 4):
        expected = at_origin([offset, 0.5])
        assert_close(fast(moved, "metric", (centre + offset, 0.5)), expected, 2e-12)
        assert_close(moved([centre + offset, 0.5]), expected, 2e-12)


PARTITION = sp.exp(x) + sp.exp(y) + sp.exp(z)
FERMI = 1 / (sp.exp(x) + 1)
FACTORS = [
    sp.exp(x) / (1 + sp.exp(x)),
    sp.exp(x) / PARTITION,
    sp.log(PARTITION),
    sp.log(1 + sp.exp(x)),
    sp.log(sp.cosh(x)),
    1 / sp.cosh(x) ** 2,
    1 - sp.tanh(x) ** 2,
    x / sp.sinh(x),
    sp.sinh(x) / sp.cosh(y),
    1 / (sp.exp(x) - 1),
    x**3 / (sp.exp(x) - 1),
    x**2 * sp.exp(x) / (sp.exp(x) - 1) ** 2,
    1 / (sp.exp((x - y) / z) + 1),
    FERMI * (1 - FERMI),
    sp.sqrt(sp.exp(x) + sp.exp(y)) / PARTITION,
    sp.Piecewise((sp.exp(x), z > 0), (sp.exp(y), True)) / PARTITION,
]


@pytest.mark.parametrize("expr", FACTORS, ids=str)
def test_boltzmann_factors_stay_in_floats(expr):
    points = [(800, 799, 790), (-800, -801.5, -805), (1e4, 9999, -1e4), (-1e4, 1e4, 3)]
    points += [(40, -30, 12), (-350, -340, 1)]
    found, is_flagged = in_floats(ArrayTask((x, y, z), Expressions.of(expr)))(points)
    reference = sp.lambdify([x, y, z], expr, "mpmath")
    with mp.workdps(400):
        assert_close(found, [reference(*map(mp.mpf, point)) for point in points])
    assert not is_flagged.any()


def test_derivatives_are_right_where_the_largest_weight_changes():
    """The gradient of log-sum-exp is the softmax, and its Hessian the covariance."""
    _, gradient, hessian = qs.codegen.jets([x, y, z], sp.log(PARTITION), 2)([[900.0, 900.0, 900.0]])
    assert_close(gradient[0], [1 / 3] * 3)
    assert_close(hessian[0], np.eye(3) / 3 - 1 / 9)


@pytest.mark.parametrize("backend", ["numpy", "mpmath", "python", "c"])
def test_the_decimation_of_an_ising_chain(backend):
    exprs = [sp.atanh(sp.tanh(x) * sp.tanh(y)), sp.log(1 - sp.tanh(x))]
    f = of_expression(backend, [x, y], exprs)
    np.testing.assert_allclose(f(1e4, 1e4), [1e4 - np.log(2) / 2, np.log(2) - 2e4], 1e-12)
    np.testing.assert_allclose(
        f(1, 2), [np.log(np.cosh(3) / np.cosh(1)) / 2, np.log(2 / (1 + np.e**2))], 1e-12
    )
