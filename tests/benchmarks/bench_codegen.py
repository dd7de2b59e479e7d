"""Geodesic accelerations and users' formulas at a million points, against SymPy and SymEngine.

The peers get the closed form that `christoffel()` gives, and are built outside the timing.
"""

import os
import tracemalloc
from itertools import product

import numpy as np
import symengine
import sympy as sp

import qsymb as qs
from tests.benchmarks.bench_geometry import XYZ, markov_chain, qubit
from tests.benchmarks.harness import BATCH_SECONDS, Row, best, once
from tests.transport.families import gibbs


def with_threads(count, job):
    before, os.environ["OMP_NUM_THREADS"] = os.environ.get("OMP_NUM_THREADS", ""), str(count)
    seconds = best(job, BATCH_SECONDS)
    os.environ["OMP_NUM_THREADS"] = before
    return seconds


def case(name, metric, lower, upper, few=(1, 1000)):
    p, gamma = len(metric.coordinates), metric.christoffel()
    v, pairs = sp.symbols(f"v:{p}"), list(product(range(p), repeat=2))
    closed = [-sum(gamma[k, i, j] * v[i] * v[j] for i, j in pairs) for k in range(p)]
    args, job = [*metric.coordinates, *v], f"Acceleration at 10⁶ points, {name}"
    points = np.random.default_rng(0).uniform(lower, upper, (10**6, 2 * p))
    columns = list(np.ascontiguousarray(points.T))
    first = once(lambda: metric.lambdify(quantity="acceleration")(*columns))
    ours = metric.lambdify(quantity="acceleration")
    plain = sp.lambdify(args, closed, cse=True, docstring_limit=0)
    llvm = symengine.Lambdify(args, closed, backend="llvm", cse=True)
    found = ours(*columns)
    for other in (np.transpose(plain(*columns)), llvm(points)):
        assert np.median(np.abs(found - other)) < 1e-12 * np.abs(found).mean()
    tracemalloc.start()
    ours(*columns)
    share = tracemalloc.get_traced_memory()[1] / found.nbytes
    tracemalloc.stop()
    warm, cores = with_threads(1, lambda: ours(*columns)), os.cpu_count()
    spread = with_threads(cores, lambda: ours(*columns))
    note = f"{1e3 * spread:.0f} ms on {cores} cores; memory {share:.2f} × the output"
    theirs = best(lambda: plain(*columns), BATCH_SECONDS)
    yield Row(job, warm, first, "`sympy.lambdify`", theirs, 10, note)
    yield Row(job, warm, None, "SymEngine LLVM", best(lambda: llvm(points), BATCH_SECONDS), 2)
    for count in few:
        some = [column[:count] if count > 1 else float(column[0]) for column in columns]
        numpy, numba = (metric.lambdify(backend, "acceleration") for backend in ("numpy", "numba"))
        cold = once(lambda f=numpy, some=some: f(*some))
        numba(*some), numba(*some)
        times = [best(lambda f=f, some=some: f(*some), 3) for f in (numpy, numba, plain)]
        note = f"Numba backend {1e6 * times[1]:.0f} µs"
        job = f"The same at {count:,} point{'s' * (count > 1)}"
        yield Row(job, times[0], cold, "`sympy.lambdify`", times[2], None, note)


def cold_metrics():
    """BKM metrics of spins in β, where βE reaches 90, and the Wasserstein one of a qubit."""
    beta, h = sp.symbols("beta h", real=True)
    three, (_, X, Y, Z) = qs.Pauli(3), qs.Pauli(1).basis
    ring = -sum(three[word] for word in ("ZZI", "IZZ", "ZIZ", "ZII", "IZI", "IIZ"))
    metric = qs.Model(gibbs(beta * ring), [beta]).fisher_metric("bkm")
    yield from case("cold ring of three spins", metric, 5, 15, few=())
    model = qs.Model(gibbs(beta * X + h * Z), [beta, h], qs.Lindblad([X, Y, Z]))
    yield from case("cold qubit", model.wasserstein_metric(), 5, 15, few=())


def formulas():
    x, y, z = XYZ
    rabi = sp.sqrt(x**2 + y**2)
    points = np.random.default_rng(0).uniform(0.1, 1.9, (10**6, 3))
    columns = list(np.ascontiguousarray(points.T))
    for name, entries in {
        "Rabi's formula": [(x / rabi * sp.sin(rabi * z / 2)) ** 2],
        "Planck's law": [x**3 / (sp.exp(x / y) - 1)],
        "a Gaussian pulse": [sp.exp(-((x - y) ** 2) / z**2) * sp.cos(10 * x)],
        "the binary entropy": [-x / 2 * sp.log(x / 2) - (1 - x / 2) * sp.log(1 - x / 2)],
        "a rotation matrix": list(sp.rot_axis1(x) * sp.rot_axis2(y) * sp.rot_axis3(z)),
        "a Lorentzian": [y / ((x - z) ** 2 + y**2)],
        "a Hessian of log Z": list(sp.hessian(sp.log(sp.cosh(rabi) + sp.cosh(z)), XYZ)),
    }.items():
        ours = qs.lambdify(XYZ, entries)
        llvm = symengine.Lambdify(XYZ, entries, backend="llvm", cse=True)
        first = once(lambda f=ours: f(*columns))
        assert np.median(np.abs(ours(*columns) / llvm(points) - 1)) < 1e-12
        warm, theirs = best(lambda f=ours: f(*columns)), best(lambda f=llvm: f(points))
        yield Row(f"10⁶ points of {name}", warm, first, "SymEngine LLVM", theirs, 1)


def other_units():
    """The thermal qubit's curvature, with x replaced by (x − shift)/scale."""
    x, y, z = XYZ
    u, *others = np.random.default_rng(0).uniform(-0.55, 0.55, (3, 10**5))
    times = {}
    for scale, shift in [(1, 0), (10**5, 0), (sp.Rational(1, 10**20), 0), (100, 27315)]:
        metric = qubit(XYZ, [(x - shift) / scale, y, z], thermal=True)
        f, column = metric.lambdify("numba", "curvature"), shift + float(scale) * u
        f(column, *others), f(column, *others)
        times[scale] = best(lambda f=f, column=column: f(column, *others))
        if scale != 1:
            job = f"Curvature at 10⁵ points, scale {float(scale):g} and shift {shift:,}"
            yield Row(job, times[scale], None, "ours, in plain units", times[1], 0.5)


def more_digits():
    """The thermal qubit's curvature next to the origin of spherical coordinates."""
    r, a, b = sp.symbols("r a b")
    vector = [r * sp.sin(a) * sp.cos(b), r * sp.sin(a) * sp.sin(b), r * sp.cos(a)]
    metric, names = qubit((r, a, b), vector, thermal=True), {}
    exec(metric.export("python", "f", "curvature"), names)
    numpy, precise = (metric.lambdify(backend, "curvature") for backend in ("numpy", "mpmath"))
    for job, f, radii in [
        ("10⁴ in NumPy, r from 10⁻⁹ to 10⁻³", numpy, np.geomspace(1e-9, 1e-3, 10**4)),
        ("one in NumPy, r = 10⁻⁷", numpy, np.array([1e-7])),
        ("one in NumPy, r = 0, as a limit", numpy, np.zeros(1)),
        ("10 in a Python export, r < 10⁻³", names["f"], np.geomspace(1e-9, 1e-3, 10)),
        ("10⁴ in a Python export, r > 0.1", names["f"], np.linspace(0.1, 0.9, 10**4)),
    ]:
        # The second call, or the first of a large batch, still compiles.
        f(radii, 1, 1), f(radii, 1, 1)
        ours = best(lambda f=f, radii=radii: f(radii, 1, 1)) / len(radii)
        theirs = best(lambda radii=radii: precise(radii[0], 1, 1))
        yield Row(
            f"A point of the spherical curvature: {job}", ours, None, "mpmath backend", theirs
        )


def rows():
    yield from case("Pauli-jump qubit", qubit(), -0.55, 0.55)
    yield from case("thermal qubit", qubit(thermal=True), -0.55, 0.55)
    yield from case("three-state chain", markov_chain(), 0.02, 0.48)
    yield from cold_metrics()
    yield from formulas()
    yield from other_units()
    yield from more_digits()
