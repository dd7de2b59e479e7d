"""Gaussian distances against POT and CVXPY, and circuits against The Walrus."""

from itertools import pairwise

import cvxpy as cp
import numpy as np
import ot
from thewalrus import symplectic

from qsymb import GaussianState, gaussian
from tests.benchmarks.harness import Row, best, compare, once
from tests.gaussian.circuits import random_circuit
from tests.gaussian.test_transport import pure


def free_distance(modes):
    a, b = (random_circuit(seed, modes, depth=12)[0] for seed in (0, 1))
    moments = a.mean, b.mean, a.cov, b.cov

    def theirs():
        return ot.gaussian.bures_wasserstein_distance(*moments)

    row = compare(
        f"Free distance, {modes} modes", lambda: gaussian.distance(a, b, False), "POT", theirs, 2
    )
    assert abs(gaussian.distance(a, b, False) / theirs() - 1) < 1e-9
    return row


def circuit(modes=100):
    draw = np.random.default_rng(0)
    gates = [(*draw.permutation(modes)[:2].tolist(), *draw.random(2).tolist()) for _ in range(500)]

    def ours():
        state = GaussianState.vacuum(modes)
        for i, j, r, phi in gates:
            state = state.squeeze(i, r / 4, phi).beamsplit(i, j, r, phi)
        return state.to_xxpp()[1]

    def theirs():
        total = np.eye(2 * modes)
        for i, j, r, phi in gates:
            total = symplectic.expand(symplectic.squeezing(r / 4, phi), i, modes) @ total
            total = symplectic.expand(symplectic.beam_splitter(r, phi), [i, j], modes) @ total
        return total @ total.T

    row = compare(f"1,000 gates on {modes} modes", ours, "The Walrus", theirs, 5)
    np.testing.assert_allclose(ours(), theirs(), atol=1e-10)
    return row


def semidefinite(start, end, steps):
    """A chain of Bures-Wasserstein steps between physical covariances."""
    size, form = len(start), np.kron(np.eye(len(start) // 2), [[0, 1j], [-1j, 0]])
    inner = [cp.Variable((size, size), symmetric=True) for _ in range(steps - 1)]
    cost, constraints = 0, [cov + form >> 0 for cov in inner]
    for a, b in pairwise([start, *inner, end]):
        cross = cp.Variable((size, size))
        constraints.append(cp.bmat([[a, cross], [cross.T, b]]) >> 0)
        cost += steps * cp.trace(a + b - 2 * cross)
    return cp.Problem(cp.Minimize(cost), constraints).solve(solver=cp.CLARABEL)


def constrained():
    ends = pure([[1, 0], [0, 9]]), pure([[1, 1], [1, 2]])
    first, cost = once(lambda: gaussian.geodesic(*ends)), gaussian.geodesic(*ends).cost
    errors = {n: abs(semidefinite(*(e.cov for e in ends), n) / cost - 1) for n in (16, 32, 64, 128)}
    steps = next((n for n in errors if errors[n] < 1e-6), min(errors, key=errors.get))
    peer = once(lambda: semidefinite(*(end.cov for end in ends), steps))
    note = f"its error {errors[steps]:.0e} with {steps} steps"
    for job in (gaussian.geodesic, gaussian.distance):
        warm = best(lambda job=job: job(*ends))
        yield Row(f"Constrained `{job.__name__}`, 2 modes", warm, first, "CVXPY", peer, 10, note)
        first = None
    ends = [random_circuit(seed, 8, lossy=False, depth=40)[0] for seed in (0, 1)]
    yield Row("Constrained `geodesic`, 8 modes", once(lambda: gaussian.geodesic(*ends)))


def rows():
    yield from map(free_distance, (2, 20, 200))
    yield circuit()
    yield from constrained()
