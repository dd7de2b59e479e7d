"""Symbolic products and metrics, against kingdon and plain SymPy. SymPy's cache starts empty."""

import subprocess
import sys
from functools import partial, reduce
from itertools import combinations

import kingdon
import sympy as sp
from sympy.core.cache import clear_cache

import qsymb as qs
from tests.benchmarks.harness import Row, best, compare, once
from tests.transport.families import FAMILIES


def import_time(module):
    script = (
        f"import time; t = time.perf_counter(); import {module}; print(time.perf_counter() - t)"
    )
    runs = (subprocess.run([sys.executable, "-c", script], capture_output=True) for _ in range(7))
    return min(float(run.stdout) for run in runs)


def products():
    ours, theirs = qs.Clifford(6), kingdon.Algebra(6, simp_func=None)
    symbols = sp.symbols("a:64"), sp.symbols("b:64")
    a, b = (sum(s * blade for s, blade in zip(side, ours.basis, strict=True)) for side in symbols)
    left, right = (theirs.multivector(values=list(side)) for side in symbols)
    assert sp.expand((a * b).coefficient(1) - (left * right).e) == 0
    peer = "kingdon, no simplification"
    for job, work, target in [
        ("Dense symbolic product in Cl(6)", lambda: a * b, 50),
        ("The same, each coefficient in SymPy", lambda: (a * b).terms(), 5),
    ]:
        yield compare(job, work, peer, lambda: left * right, target, before=clear_cache)


def plain_metric(theta, grades):
    """The anticommutator metric of 1 + Σ θ_j Q_j, from the matrices of the blades."""
    n, x, z = len(theta), sp.Matrix([[0, 1], [1, 0]]), sp.diag(1, -1)
    q = [sp.kronecker_product(*[z] * j, x, *[sp.eye(2)] * (n - j - 1)) for j in range(n)]
    parity = sp.kronecker_product(*[z] * n)
    rho = sum((t * g for t, g in zip(theta, q, strict=True)), sp.eye(2**n))
    blades = [reduce(sp.Matrix.multiply, c) for k in grades for c in combinations(q, k)]

    def minus_laplacian(a):
        fields = ((g, (g * a - parity * a * parity * g) / 2) for g in q)
        fluxes = ((g, (rho * b + b * rho) / 2) for g, b in fields)
        return sum(((g * b + parity * b * parity * g) / 2 for g, b in fluxes), sp.zeros(2**n))

    images = list(map(minus_laplacian, blades))
    matrix = sp.Matrix([[(a.T * image).trace() / 2**n for image in images] for a in blades])
    return sp.simplify(matrix.inv()[:n, :n])


def rows():
    yield from products()
    theta = sp.symbols("theta:4", real=True)

    def ours():
        state = 1 + sum(t * g for t, g in zip(theta, qs.Clifford(4).generators, strict=True))
        return qs.Model(state, theta, mean="anticommutator").wasserstein_metric().matrix

    job, peer = "G of 1 + Σθ_jQ_j, n = 4, anticommutator", "SymPy `inv`, `simplify`"
    for grades, target, note in [
        ((1, 2, 3, 4), 30, "SymPy on all traceless blades"),
        ((1, 2), None, "SymPy told that only vectors and bivectors matter"),
    ]:
        theirs = partial(plain_metric, theta, grades)
        yield compare(job, ours, peer, theirs, target, note, clear_cache)
        assert sp.simplify(ours() - theirs()).is_zero_matrix
    yield Row(
        "`import qsymb`",
        import_time("qsymb"),
        None,
        "`import sympy`",
        import_time("sympy"),
        1 / 1.5,
    )
    for name in ("thermal qubit, log", "Bell-diagonal", "transverse Ising", "qutrit block"):

        def derive(name=name):
            return str(FAMILIES[name]().model().wasserstein_metric())

        first = once(derive)
        yield Row(f"Derive and print: {name}", best(derive, before=clear_cache), first)
