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
        f(1.0), f(1.0)
        caller = numba.njit(lambda t: f(t))
        assert caller(0.0) == 0.5
        del f
        gc.collect()
        assert abs(caller(np.pi) - 2 / np.pi**2) < 1e-15
    """)


def test_forty_metrics_with_a_constant_fixed_in_turn():
    run_apart("""
        g, points = sp.Symbol("g"), np.linspace(-0.5, 0.5, 10**5)[:, None]
        G = qs.Model((one + x * X + g * Z) / 2, [x], qs.Lindblad([X, Y, Z])).wasserstein_metric()
        general = G.lambdify()
        for k in range(1, 41):
            assert np.allclose(G.subs(g, k / 100)(points), general(points[:, 0], k / 100), 1e-11, 0)
    """)


def test_a_long_kernel_in_a_thread_with_a_small_stack():
    run_apart("""
        down = (X - sp.I * Y) / 2
        bath = qs.Lindblad.from_collapse_operators([2 * down, down.dagger()])
        state = (one + X * (sp.sin(x) - x) / x**2 + y * Y + z * Z) / 2
        G = qs.Model(state, [x, y, z], bath).wasserstein_metric()
        points = np.random.default_rng(0).uniform(-0.5, 0.5, (3, 10**5))
        threading.stack_size(512 * 1024)
        with ThreadPoolExecutor(1) as pool:
            found = pool.submit(G.lambdify("numpy", "curvature"), *points).result()
        right = np.array(G.lambdify("mpmath", "curvature")(*points[:, :5]), float)
        assert np.isfinite(found).all() and np.allclose(found[:5], right, 1e-10, 0)
    """)


def test_a_kernel_just_below_the_limit_of_operations():
    """The program is a long Horner scheme, built on the graph since SymPy would take minutes."""
    run_apart("""
        import numba
        from qsymb.codegen.graph.nodes import MAX_NODES, Graph
        from qsymb.codegen.machine.evaluator import Evaluator
        from qsymb.codegen.program import Program
        from qsymb.codegen.targets.numba import jitted

        gc.disable()  # It would walk the two million nodes again and again.
        graph, n = Graph(), MAX_NODES // 2 - 10
        total = graph.zero
        for _ in range(n):
            total = total * graph.argument(0) + 1
        program = Program((x,), [total], [graph.zero], [1e-12], (), "", lambda _: program)
        assert program.length > 0.999 * MAX_NODES
        evaluator, near = Evaluator(program, eager=True), 1 - 2.0**-20
        right = -np.expm1(n * np.log1p(near - 1)) * 2**20
        assert np.allclose(evaluator.at_points(np.array([[0.5], [near]])), [[2], [right]], 1e-12, 0)
        assert abs(jitted(evaluator)(near) / right - 1) < 1e-12
    """)
