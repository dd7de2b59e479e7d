"""Curvature against SymPy and EinsteinPy; geodesics against SciPy and geomstats.

SciPy gets the closed-form acceleration through `sympy.lambdify(cse=True)`, and the loosest
tolerance at which its path is within 1e-10 of ours. Building that code is not timed.

geomstats 2.8 imports `numpy.trapz`, which NumPy has renamed to `trapezoid`, so the old name is
put back before the import; nothing else of it is changed. It runs on its autograd backend, which
is how it differentiates a user's metric, and also with closed-form Christoffel symbols from us.
"""

import itertools
import os

import numpy as np
import sympy as sp
from scipy.integrate import solve_bvp, solve_ivp
from sympy.core.cache import clear_cache

import qsymb as qs
from tests.benchmarks.harness import Row, best, compare, once

x, y, z = XYZ = sp.symbols("x y z", real=True)
TIMES = np.linspace(0, 1, 11)
START, END = np.array([0.6, 0, 0.2]), np.array([-0.3, 0.5, -0.4])


def qubit(coordinates=XYZ, vector=XYZ, thermal=False):
    pauli = qs.Pauli(1)
    state = (pauli.one + sum(r * pauli[w] for r, w in zip(vector, "XYZ", strict=True))) / 2
    if thermal:
        jump = sp.Matrix([[0, 1], [0, 0]])
        calculus = qs.Lindblad([jump, jump.T], sp.diag(3, 1) / 4)
    else:
        calculus = qs.Lindblad([pauli[w] for w in "XYZ"])
    return qs.Model(state, coordinates, calculus).wasserstein_metric()


def markov_chain():
    chain = qs.MarkovChain([[0, 1, 2], [1, 0, 3], [2, 3, 0]])
    return qs.Model([x, y, 1 - x - y], [x, y], chain).wasserstein_metric()


def raw_curvature(g, q):
    """The textbook sums in SymPy, with no simplification."""
    n, inverse = range(len(q)), g.LUsolve(sp.eye(len(q)), iszerofunc=lambda entry: entry == 0)
    dg = [g.diff(symbol) for symbol in q]
    gamma = {
        (a, b, c): sum(inverse[a, d] * (dg[b][d, c] + dg[c][d, b] - dg[d][b, c]) for d in n) / 2
        for a, b, c in itertools.product(n, repeat=3)
    }
    return sum(
        inverse[b, d]
        * (
            gamma[a, b, d].diff(q[a])
            - gamma[a, b, a].diff(q[d])
            + sum(gamma[a, a, e] * gamma[e, b, d] - gamma[a, d, e] * gamma[e, b, a] for e in n)
        )
        for a, b, d in itertools.product(n, repeat=3)
    )


def einsteinpy_curvature(g, q):
    from einsteinpy.symbolic import MetricTensor, RicciScalar

    return RicciScalar.from_metric(MetricTensor(g.tolist(), q)).expr


def curvature_row(job, derive, peer, theirs, target, point):
    """Time the curvature of a newly derived metric, with SymPy's cache emptied on both sides."""
    state = {}

    def fresh():
        state["metric"] = derive()
        clear_cache()

    def ours():
        state["ours"] = state["metric"].scalar_curvature()

    fresh()
    first, warm = once(ours), best(ours, before=fresh)
    matrix, coordinates = sp.Matrix(state["metric"].matrix), state["metric"].coordinates
    clear_cache()
    peer_time = once(lambda: state.update(theirs=theirs(matrix, coordinates)))
    for side in ("ours", "theirs"):
        value = sp.lambdify(coordinates, state[side], cse=True, docstring_limit=0)(*point)
        assert abs(value + 10.9606927436383) < 1e-8
    parts, (rest,) = sp.cse(state["ours"])
    shared = sum(sp.count_ops(part) for _, part in parts) + sp.count_ops(rest)
    note = f"{sp.count_ops(state['ours'])} operations written out, {shared} with shared parts"
    return Row(job, warm, first, peer, peer_time, target, note)


def loosest(solve, path):
    """Return the job, at the loosest tolerance that matches `path` to 1e-10, and a note."""
    for tolerance in 10.0 ** np.arange(-5, -13.5, -0.5):
        error = np.abs(solve(tolerance)(TIMES)[: len(path(0))].T - path(TIMES)).max()
        if error < 1e-10:
            return lambda tolerance=tolerance: solve(tolerance), f"peer's tolerance {tolerance:.0e}"
    raise AssertionError(f"The paths differ by {error}.")


def solver_rows(name, metric, start, end):
    first = once(lambda: metric.geodesic(start, end))
    path, p = metric.geodesic(start, end), len(start)
    velocity = path.velocity(0)
    first_shot = once(lambda: metric.shoot(start, velocity))
    assert np.abs(metric.shoot(start, velocity)(TIMES) - path(TIMES)).max() < 1e-9

    v, gamma = sp.symbols(f"v:{p}"), metric.christoffel()
    pairs = list(itertools.product(range(p), repeat=2))
    rates = [*v, *(-sum(gamma[k, i, j] * v[i] * v[j] for i, j in pairs) for k in range(p))]
    arrays, floats = (
        sp.lambdify([*metric.coordinates, *v], rates, module, cse=True, docstring_limit=0)
        for module in ("numpy", "math")
    )

    def boundary_value(tolerance):
        line = np.hstack([np.linspace(start, end, 11), np.tile(end - start, (11, 1))]).T
        return solve_bvp(
            lambda _, state: np.array(arrays(*state)),
            lambda a, b: np.concatenate([a[:p] - start, b[:p] - end]),
            TIMES,
            line,
            tol=tolerance,
            max_nodes=20_000,
        ).sol

    def initial_value(tolerance):
        return solve_ivp(
            lambda _, state: floats(*state.tolist()),
            (0, 1),
            [*start, *velocity],
            "DOP853",
            dense_output=True,
            rtol=tolerance,
            atol=tolerance,
        ).sol

    for job, ours, cold, peer, solve in [
        ("geodesic", lambda: metric.geodesic(start, end), first, "solve_bvp", boundary_value),
        ("shoot", lambda: metric.shoot(start, velocity), first_shot, "solve_ivp", initial_value),
    ]:
        theirs, note = loosest(solve, path)
        best(ours, seconds=2)  # Long enough for the metric to switch to machine code.
        row = compare(f"`{job}`, {name}", ours, peer, theirs, 5, note)
        yield Row(row.job, row.warm, cold, peer, row.peer_time, 5, note)


def geomstats_rows(name, metric, start, end):
    os.environ["GEOMSTATS_BACKEND"] = "autograd"
    np.trapz = np.trapezoid
    import autograd.numpy as anp
    from geomstats.geometry.euclidean import Euclidean
    from geomstats.geometry.riemannian_metric import RiemannianMetric
    from geomstats.numerics.bvp import ScipySolveBVP
    from geomstats.numerics.geodesic import LogODESolver

    p, path = len(start), metric.geodesic(start, end)
    functions = [{"atanh": anp.arctanh, "sqrt": anp.sqrt, "log": anp.log}]
    entries, symbols = (
        sp.lambdify(metric.coordinates, sp.flatten(array), functions, cse=True, docstring_limit=0)
        for array in (metric.matrix, metric.christoffel())
    )

    def at(function, point, rank):
        values = anp.stack(function(*(point[..., i] for i in range(p))), axis=-1)
        return anp.reshape(values, point.shape[:-1] + (p,) * rank)

    class FromMatrix(RiemannianMetric):
        def metric_matrix(self, base_point=None):
            return at(entries, base_point, 2)

    class FromSymbols(FromMatrix):
        def christoffels(self, base_point):
            return at(symbols, base_point, 3)

    warm = best(lambda: metric.geodesic(start, end))
    for kind, peer, target in [
        (FromMatrix, "geomstats", 1000),
        (FromSymbols, "geomstats, given Γ", 2),
    ]:
        space = Euclidean(p, equip=False).equip_with_metric(kind)
        solver = LogODESolver(space, integrator=ScipySolveBVP(1e-7, 20_000), use_jac=False)
        found = []
        seconds = once(lambda s=solver, found=found: found.append(s.geodesic_bvp(end, start)))
        if seconds < 0.5:
            seconds = best(lambda s=solver: s.geodesic_bvp(end, start))
        error = np.abs(found[0](TIMES) - path(TIMES)).max()
        assert error < 1e-7
        yield Row(
            f"`geodesic`, {name}", warm, None, peer, seconds, target, f"its error {error:.0e}"
        )


def rows():
    job = "Scalar curvature, Pauli-jump qubit"
    yield curvature_row(f"{job}, Cartesian", qubit, "SymPy, raw", raw_curvature, 20, (0.3, 0.4, 0))
    r, theta, phi = spherical = sp.symbols("r theta phi", positive=True)
    vector = [r * sp.sin(theta) * f(phi) for f in (sp.cos, sp.sin)] + [r * sp.cos(theta)]
    yield curvature_row(
        f"{job}, spherical",
        lambda: qubit(spherical, vector),
        "EinsteinPy",
        einsteinpy_curvature,
        50,
        (0.5, 1.0, 1.0),
    )
    for case in [
        ("Pauli-jump qubit", qubit(), START, END),
        ("thermal qubit", qubit(thermal=True), START, END),
        # No two probabilities meet on this path; where they do, the peers' code gives NaN.
        ("three-state chain", markov_chain(), np.array([0.75, 0.2]), np.array([0.45, 0.35])),
    ]:
        yield from solver_rows(*case)
        yield from geomstats_rows(*case)
