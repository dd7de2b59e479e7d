"""The geodesic acceleration at a million points, against SymPy's and SymEngine's code.

The peers get the closed form that `christoffel()` gives, and are built outside the timing.
"""

import os
import tracemalloc
from itertools import product

import numpy as np
import symengine
import sympy as sp

from tests.benchmarks.bench_geometry import markov_chain, qubit
from tests.benchmarks.harness import Row, best, once


def with_threads(count, job):
    before, os.environ["OMP_NUM_THREADS"] = os.environ.get("OMP_NUM_THREADS", ""), str(count)
    seconds = best(job)
    os.environ["OMP_NUM_THREADS"] = before
    return seconds


def case(name, metric, lower, upper):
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
    yield Row(job, warm, first, "`sympy.lambdify`", best(lambda: plain(*columns)), 10, note)
    yield Row(job, warm, None, "SymEngine LLVM", best(lambda: llvm(points)), 2)
    for count in (1, 1000):
        some = [column[:count] if count > 1 else float(column[0]) for column in columns]
        numpy, numba = (metric.lambdify(backend, "acceleration") for backend in ("numpy", "numba"))
        cold = once(lambda f=numpy, some=some: f(*some))
        numba(*some), numba(*some)
        times = [best(lambda f=f, some=some: f(*some), 3) for f in (numpy, numba, plain)]
        note = f"Numba backend {1e6 * times[1]:.0f} µs"
        job = f"The same at {count:,} point{'s' * (count > 1)}"
        yield Row(job, times[0], cold, "`sympy.lambdify`", times[2], None, note)


def redone():
    """What more digits cost a Python export, on the thermal qubit in spherical coordinates."""
    r, a, b = sp.symbols("r a b")
    vector = [r * sp.sin(a) * sp.cos(b), r * sp.sin(a) * sp.sin(b), r * sp.cos(a)]
    names = {}
    exec(qubit((r, a, b), vector, thermal=True).export("python", "f", "curvature"), names)
    for job, radii in [
        ("Exported curvature, spherical, 10⁴ points with r > 0.1", np.linspace(0.1, 0.9, 10**4)),
        ("The same at 10 points with r < 0.001, all redone", np.geomspace(1e-9, 1e-3, 10)),
    ]:
        yield Row(job, best(lambda radii=radii: names["f"](radii, 1, 1)))


def rows():
    yield from case("Pauli-jump qubit", qubit(), -0.55, 0.55)
    yield from case("thermal qubit", qubit(thermal=True), -0.55, 0.55)
    yield from case("three-state chain", markov_chain(), 0.02, 0.48)
    yield from redone()
