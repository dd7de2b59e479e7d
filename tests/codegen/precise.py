"""Metrics from dense matrices at 120 digits, and their geometry by finite differences.

Nothing here comes from qsymb. A metric is a function from a list of mpmath numbers to a matrix.
"""

from itertools import combinations_with_replacement

import flint
import mpmath as mp
import numpy as np
import sympy as sp
from flint import acb, acb_mat

DIGITS = 120
# A shift far below rounding error, so that no formula for a state is met at its own 0/0.
SHIFT = 2.0**-110


def _step():
    """Return the step of a finite difference, three of which in a row leave 30 digits or more."""
    return 2.0 ** -(mp.mp.prec // 4)


def log_mean(a, b):
    x = mp.log(a / b)
    return b * mp.expm1(x) / x if x else b


MEANS = {
    **dict.fromkeys(["log", "bkm"], log_mean),
    **dict.fromkeys(["arithmetic", "anticommutator", "sld"], lambda a, b: (a + b) / 2),
    **dict.fromkeys(["harmonic", "rld"], lambda a, b: 2 * a * b / (a + b)),
    "geometric": lambda a, b: mp.sqrt(a * b),
    "wigner-yanase": lambda a, b: (mp.sqrt(a) + mp.sqrt(b)) ** 2 / 4,
}


def _balls(array):
    return acb_mat([[acb(mp.mpc(entry)) for entry in row] for row in array.tolist()])


def _adjoint(a):
    return a.conjugate().transpose()


def _real(a):
    return np.array([[mp.mpf(entry.real.mid()) for entry in row] for row in a.tolist()])


def _kron(a, b):
    return acb_mat(
        [[x * y for x in row for y in other] for row in a.tolist() for other in b.tolist()]
    )


def _form(columns, weights):
    """Return C* diag(weights) C."""
    rows = zip(columns.tolist(), map(acb, weights), strict=True)
    return _adjoint(columns) * acb_mat([[w * entry for entry in row] for row, w in rows])


def _in_eigenbasis(state, point):
    """Return ρ's eigenvalues, its eigenvectors, and the ∂_i ρ in their basis as columns."""
    rho = state(point)
    values, vectors = mp.eighe(rho)
    u, tangents, step = _balls(vectors), [], _step()
    for i in range(len(point)):
        ahead, behind = ([x + s * (i == j) for j, x in enumerate(point)] for s in (step, -step))
        tangent = _balls((state(ahead) - state(behind)) / (2 * step))
        tangents.append((_adjoint(u) * tangent * u).entries())
    return list(values), u, acb_mat(tangents).transpose()


def state_function(matrix, parameters, constants):
    function = sp.lambdify([*parameters, *constants], matrix, "mpmath", cse=True, docstring_limit=0)
    return lambda point: function(*point, *map(mp.mpf, constants.values()))


def fisher(state, kind, scale=1):
    def metric(point):
        values, _, tangents = _in_eigenbasis(state, point)
        return _real(_form(tangents, [scale / MEANS[kind](a, b) for a in values for b in values]))

    return metric


def wasserstein(state, dense, mean):
    """`dense` is a `tests.reference.Dense`, of which only the data is used."""

    def metric(point):
        values, u, tangents = _in_eigenbasis(state, point)
        one, turned = _balls(dense.one), _balls(dense.parity) * u
        # The identity spans the kernel and no tangent has a part along it.
        total = _form(_balls(dense.one.reshape(1, -1)), [1])
        left = u if mean == "anticommutator" else turned
        for jump, omega in zip(map(_balls, dense.jumps), dense.frequencies, strict=True):
            rate = 1 if mean == "anticommutator" else mp.exp(mp.mpf(omega) / 2)
            after = _adjoint(turned) * jump * u
            derivative = _kron(_adjoint(left) * jump * u, one) - _kron(
                _adjoint(left) * turned, after.transpose()
            )
            total += _form(
                derivative, [MEANS[mean](a * rate, b / rate) for a in values for b in values]
            )
        return dense.scale * _real(_adjoint(tangents) * total.solve(tangents, algorithm="approx"))

    return metric


def quantities(metric, point, velocity, digits=DIGITS):
    """Return G, its "slopes" dG[k, i, j] and what follows; a singular G takes more `digits`."""
    with mp.workdps(digits), flint.ctx.workdps(digits):
        p, step = len(point), _step()
        center = np.array([mp.mpf(x) + SHIFT * mp.sqrt(n + 2) for n, x in enumerate(point)])
        steps = np.eye(p) * step
        g = np.array(metric(center))
        ahead, behind = (np.array([metric(center + s * row) for row in steps]) for s in (1, -1))
        dg = (ahead - behind) / (2 * step)
        found = {"metric": g, "slopes": dg}
        if digits > DIGITS or np.linalg.cond(g.astype(float)) < 1e14:
            straight = (ahead + behind - 2 * g) / step**2
            ddg = np.empty((p,) * 4, object)
            for k, m in combinations_with_replacement(range(p), 2):
                if k == m:
                    ddg[k, k] = straight[k]
                else:
                    ends = (np.array(metric(center + s * (steps[k] + steps[m]))) for s in (1, -1))
                    diagonal = (sum(ends) - 2 * g) / step**2
                    ddg[k, m] = ddg[m, k] = (diagonal - straight[k] - straight[m]) / 2
            found |= _geometry(g, dg, ddg, np.array(velocity))
        return {name: np.array(value, float) for name, value in found.items()}


def _geometry(g, dg, ddg, v):
    inverse = np.array((mp.matrix(g.tolist()) ** -1).tolist())
    lowered = (np.einsum("ilj->lij", dg) + np.einsum("jli->lij", dg) - dg) / 2
    gamma = np.tensordot(inverse, lowered, 1)
    bends = np.einsum("bcad->abcd", ddg) + np.einsum("adbc->abcd", ddg)
    half = bends / 2 + np.einsum("bcad->abcd", np.tensordot(lowered, gamma, (0, 0)))
    ricci = np.tensordot(inverse, half - half.swapaxes(2, 3), ((0, 1), (0, 2)))
    return {
        "inverse": inverse,
        "christoffel": gamma,
        "acceleration": -gamma @ v @ v,
        "curvature": (inverse * ricci).sum(),
    }
