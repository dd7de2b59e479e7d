"""The life and the size of compiled kernels. A crash would take pytest along, so each is apart."""

import subprocess
import sys
import textwrap

PRELUDE = """
import gc, threading
from concurrent.futures import ThreadPoolExecutor
import numpy as np, sympy as sp, qsymb as qs
x, y, z = sp.symbols("x y z")
one, X, Y, Z = qs.Pauli(1).basis
"""


def run_apart(script):
    command = [sys.executable, "-c", PRELUDE + textwrap.dedent(script)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr[-2000:]


def test_a_thousand_kernels_made_and_dropped_by_several_threads():
    run_apart("""
        def job(k):
            f = qs.lambdify([x], x * x + k, "numba")
            cycle = [f]
            cycle.append(cycle)  # Only the collector can free it.
            assert [f(2.0), f(3.0)] == [4 + k, 9 + k]

        gc.set_threshold(200, 2, 2)
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(job, range(1000)))
    """)


def test_a_jitted_caller_outlives_the_function_that_it_calls():
    run_apart("""
        import numba

        f = qs.lambdify([x], (1 - sp.cos(x)) / x**2, "numba")
        caller = numba.njit(lambda t: f(t))
        assert caller(0.0) == 0.5
        del f
        gc.collect()
        assert abs(caller(np.pi) - 2 / np.pi**2) < 1e-15
    """)
