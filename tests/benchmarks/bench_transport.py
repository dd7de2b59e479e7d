"""Distances against a semidefinite program, and numeric metrics against dense Laplacians."""

import itertools
import tracemalloc

import cvxpy as cp
import numpy as np
import scipy
import sympy as sp

import qsymb as qs
from tests import reference
from tests.benchmarks.harness import Row, best, once
from tests.transport.numeric.test_paths import A, B, random_states


def words(qubits):
    return ["I" * j + a + "I" * (qubits - j - 1) for j in range(qubits) for a in "XYZ"]


def pauli_jumps(qubits):
    return qs.Lindblad([qs.Pauli(qubits)[word] for word in words(qubits)])


def semidefinite(a, b, jumps, steps):
    """W² for the arithmetic mean: the least Σ tr(m* ρ⁻¹ m) with ρ′ + div m = 0, on a time grid."""
    d = len(a)
    states = [a, *(cp.Variable((d, d), hermitian=True) for _ in range(steps - 1)), b]
    cost, constraints = 0, []
    for before, after in itertools.pairwise(states):
        change = 0
        for v in jumps:
            flux, bound = cp.Variable((d, d), complex=True), cp.Variable((d, d), hermitian=True)
            constraints.append(cp.bmat([[(before + after) / 2, flux], [flux.H, bound]]) >> 0)
            field = (flux - flux.H) / 2
            change, cost = change + v @ field - field @ v, cost + cp.real(cp.trace(bound)) / steps
        constraints.append(steps * (after - before) == change)
    return cp.Problem(cp.Minimize(cost), constraints).solve(solver=cp.CLARABEL)


def peak(job):
    tracemalloc.start()
    job()
    megabytes = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    return f"{megabytes:,.0f} MB"


def distances():
    for qubits, (a, b), steps in [(1, (A, B), 32), (2, random_states(0, 4, 2), 16)]:
        found, times = [], {}
        for mean in ("arithmetic", "log"):

            def ours(a=a, b=b, qubits=qubits, mean=mean):
                return qs.transport.distance(a, b, pauli_jumps(qubits), mean)

            times[mean] = once(ours), best(ours)
        jumps = list(map(reference.word, words(qubits)))
        peer = once(lambda: found.append(semidefinite(a, b, jumps, steps)))  # noqa: B023
        error = abs(found[0] / ours(mean="arithmetic") ** 2 - 1)
        assert error < 1e-3
        job, (first, warm) = f"Distance, {qubits} qubit{'s' * (qubits > 1)}", times["arithmetic"]
        yield Row(
            f"{job}, arithmetic",
            warm,
            first,
            "CVXPY, Clarabel",
            peer,
            100,
            f"its error {error:.0e}",
        )
        yield Row(f"{job}, log", *times["log"][::-1], "ours, arithmetic", warm, 0.5)
    for qubits in (3, 4):
        ends, calculus = random_states(0, 2**qubits, 2), pauli_jumps(qubits)

        def job(ends=ends, calculus=calculus):
            return qs.transport.distance(*ends, calculus)

        yield Row(f"Distance, {qubits} qubits, log", once(job), note=peak(job))


def dense_metric(rho, tangents, jumps):
    """One dense Laplacian in ρ's eigenbasis, where L_ρ is diagonal, and a Cholesky solve."""
    values, u = np.linalg.eigh(rho)
    d, one = len(rho), np.eye(len(rho))
    weights = reference.log_mean(values[:, None], values).ravel()
    total = np.outer(one, one).astype(complex)
    for v in jumps:
        turned = u.conj().T @ v @ u
        derivative = np.kron(turned, one) - np.kron(one, turned.T)
        total += derivative.conj().T * weights @ derivative
    columns = (u.conj().T @ tangents @ u).reshape(-1, d * d).T
    return (columns.conj().T @ scipy.linalg.solve(total, columns, assume_a="pos")).real


def metrics():
    point = np.array([0.2, 0.1, 0.3])
    for qubits in (5, 6, 7, 8):
        rho, *others = random_states(1, 2**qubits, 4)
        tangents = np.array(others) - rho
        metric = qs.Model.from_function(
            lambda t, rho=rho, tangents=tangents: rho + np.tensordot(t, tangents, 1),
            3,
            pauli_jumps(qubits),
            jacobian=lambda _, tangents=tangents: tangents,
        ).wasserstein_metric()

        def ours(metric=metric):
            return metric(point)

        first, peer = once(ours), {}
        if qubits == 5:
            state, jumps = rho + np.tensordot(point, tangents, 1), map(reference.word, words(5))
            arguments = state, tangents, list(jumps)
            np.testing.assert_allclose(ours(), dense_metric(*arguments), 1e-10)
            seconds = once(lambda arguments=arguments: dense_metric(*arguments))
            peer = {"peer": "dense, direct solve", "peer_time": seconds, "target": 30}
        yield Row(f"Numeric G, {qubits} qubits", best(ours), first, note=peak(ours), **peer)
    s = sp.symbols("s:3")
    for n in (10, 12, 14):
        q = qs.Clifford(n).generators
        pairs = sum(sp.I * a * b for a, b in itertools.pairwise(q))
        state = 1 + (s[0] * sum(q) + s[1] * pairs) / n + s[2] * q[0] * q[1] * q[2] * q[-1]
        metric = qs.Model(state, s).wasserstein_metric(numeric=True)

        def ours(metric=metric):
            return metric(point)

        first = once(ours)
        yield Row(f"Numeric G, Cl({n})", best(ours), first, note=peak(ours))


def rows():
    yield from distances()
    yield from metrics()
