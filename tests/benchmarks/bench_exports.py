"""What more digits cost a C export: the curvature of a thermal qubit where coordinates degenerate.

Points are timed in a loop in C, compiled by `gcc -O2`. The peer is qsymb's own mpmath backend.
"""

import ctypes
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import sympy as sp

from tests.benchmarks.bench_geometry import qubit
from tests.benchmarks.harness import Row, best, once

N_POINTS = 100
LOOP = """
void each(const double *x, int n_points, int n_args, double *out)
{
    for (int k = 0; k < n_points; k++)
        f(x + k * n_args, out + k);
}
"""


def case(name, metric, jobs):
    """Each job is a label, and the two ends of a line of points."""
    source = metric.export("c", "f", "curvature")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "code.so")
        command = ["gcc", "-std=c99", "-O2", "-shared", "-fPIC", "-x", "c", "-", "-lm", "-o", path]
        seconds = once(lambda: subprocess.run(command, input=(source + LOOP).encode(), check=True))
        each = ctypes.CDLL(path).each
    yield Row(f"Compiling the C curvature, {name}", seconds, note=f"{len(source) // 1000} kB")
    precise = metric.lambdify("mpmath", "curvature")
    for label, start, end in jobs:
        points, out = np.linspace(start, end, N_POINTS), np.empty(N_POINTS)
        arguments = points.ctypes, *points.shape, out.ctypes
        ours = best(lambda arguments=arguments: each(*arguments)) / N_POINTS
        np.testing.assert_allclose(out[0], float(precise(*points[0])), 1e-10)
        theirs = best(lambda points=points: precise(*points[0]))
        yield Row(f"One point, {label}", ours, None, "mpmath backend", theirs)


def rows():
    r, a, b = sp.symbols("r a b")
    vector = [r * sp.sin(a) * sp.cos(b), r * sp.sin(a) * sp.sin(b), r * sp.cos(a)]
    radii = {
        "r = 0.5, in doubles": 0.5,
        "r = 10⁻⁷, in 128 bits": 1e-7,
        "r = 10⁻³⁰, in 512 bits": 1e-30,
        "r = 0, as a limit": 0,
    }
    jobs = [(label, (radius, 1, 1), (radius, 1.3, 2)) for label, radius in radii.items()]
    yield from case("spherical", qubit((r, a, b), vector, thermal=True), jobs)
    for radius, value in [((r - 8) / (1 + (r - 8) ** 2), 8 + 1e-7), (sp.exp(-r / 100) / 2, 1773)]:
        metric = qubit((r, a), [radius * sp.cos(a), 0, radius * sp.sin(a)], thermal=True)
        yield from case(f"radius {radius}", metric, [(f"r = {value}", (value, 1), (value, 1.3))])
