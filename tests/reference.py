"""Quantum transport on plain dense matrices, from the definitions. It imports nothing of qsymb."""

from dataclasses import dataclass, field
from functools import reduce

import mpmath
import numpy as np
import scipy.linalg
import sympy as sp

I2 = np.eye(2)
X, Y, Z = np.array([[0, 1], [1, 0]]), np.array([[0, -1j], [1j, 0]]), np.diag([1, -1])


def word(letters):
    return reduce(np.kron, [{"I": I2, "X": X, "Y": Y, "Z": Z}[letter] for letter in letters])


def generators(n):
    return [word("Z" * j + "X" + "I" * (n - j - 1)) for j in range(n)]


def log_mean(a, b):
    nodes, weights = np.polynomial.legendre.leggauss(60)
    return sum(
        w / 2 * a ** ((1 + s) / 2) * b ** ((1 - s) / 2)
        for s, w in zip(nodes, weights, strict=False)
    )


MEANS = {
    "log": log_mean,
    "arithmetic": lambda a, b: (a + b) / 2,
    "anticommutator": lambda a, b: (a + b) / 2,
    "geometric": lambda a, b: np.sqrt(a * b),
    "harmonic": lambda a, b: 2 * a * b / (a + b),
}
FISHER = {
    "sld": MEANS["arithmetic"],
    "bkm": log_mean,
    "rld": MEANS["harmonic"],
    "wigner-yanase": lambda a, b: ((np.sqrt(a) + np.sqrt(b)) / 2) ** 2,
}


def multiplication(left, right, mean):
    """The matrix of T -> m(left, right) # T on row-major vectors."""
    (a, u), (b, v) = np.linalg.eigh(left), np.linalg.eigh(right)
    change = np.kron(u, v.conj())
    return change * mean(a[:, None], b[None, :]).ravel() @ change.conj().T


@dataclass
class Dense:
    """The derivatives V A − P A P V, with σ V σ⁻¹ = exp(−ω) V and the trace `scale`·tr."""

    jumps: list
    sigma: np.ndarray
    parity: np.ndarray = None
    scale: float = 1.0
    frequencies: list = field(init=False)

    def __post_init__(self):
        self.one = np.eye(len(self.sigma))
        self.parity = self.one if self.parity is None else self.parity
        turned = [self.sigma @ v @ np.linalg.inv(self.sigma) for v in self.jumps]
        pairs = zip(self.jumps, turned, strict=False)
        self.frequencies = [-np.log((np.vdot(v, t) / np.vdot(v, v)).real) for v, t in pairs]

    def derivative(self, v):
        return np.kron(v, self.one) - np.kron(self.parity, (self.parity @ v).T)

    def minus_laplacian(self, rho, mean):
        total = 0
        for v, omega in zip(self.jumps, self.frequencies, strict=False):
            left = np.exp(omega / 2) * self.parity @ rho @ self.parity
            sides = (rho, rho) if mean == "anticommutator" else (left, np.exp(-omega / 2) * rho)
            d = self.derivative(v)
            total = total + d.conj().T @ multiplication(*sides, MEANS[mean]) @ d
        return total

    def metric(self, rho, tangents, mean="log"):
        columns = np.array([t.ravel() for t in tangents]).T
        inverse = np.linalg.pinv(self.minus_laplacian(rho, mean), rcond=1e-13, hermitian=True)
        return self.scale * (columns.conj().T @ inverse @ columns).real

    def lindblad_generator(self, rho):
        return sum(
            np.exp(-w / 2)
            * (2 * v @ rho @ v.conj().T - v.conj().T @ v @ rho - rho @ v.conj().T @ v)
            for v, w in zip(self.jumps, self.frequencies, strict=False)
        )

    def evolve(self, rho, t):
        units = np.eye(rho.size).reshape(-1, *rho.shape)
        matrix = np.array([self.lindblad_generator(unit).ravel() for unit in units]).T
        return (scipy.linalg.expm(t * matrix) @ rho.ravel()).reshape(rho.shape)


def fermions(n):
    return Dense([q / 2 for q in generators(n)], np.eye(2**n), word("Z" * n), 2.0**-n)


def lindblad(jumps, sigma=None):
    jumps = [np.array(v, dtype=complex) for v in jumps]
    d = len(jumps[0])
    return Dense(jumps, np.eye(d) / d if sigma is None else np.array(sigma, dtype=complex))


def pauli_jumps(n):
    return lindblad([word("I" * j + p + "I" * (n - j - 1)) for j in range(n) for p in "XYZ"])


def depolarizing(d, rate=1):
    return lindblad(np.sqrt(rate / (2 * d)) * np.eye(d * d).reshape(-1, d, d))


def chain_metric(rates, p, tangents, mean="log"):
    flux = np.array(p)[:, None] * np.array(rates, dtype=float)
    with np.errstate(invalid="ignore"):
        weights = np.nan_to_num(MEANS[mean](flux, flux.T))
    inverse = np.linalg.pinv(np.diag(weights.sum(axis=1)) - weights, rcond=1e-13)
    return np.array(tangents) @ inverse @ np.array(tangents).T


def fisher_metric(rho, tangents, kind, scale=1):
    values, vectors = np.linalg.eigh(rho)
    values = np.where(values < 1e-13, 0, values)
    means = FISHER[kind](values[:, None], values[None, :]).ravel()
    rows = np.array([(vectors.conj().T @ t @ vectors).ravel() for t in tangents])[:, means > 0]
    return scale * (rows.conj() / means[means > 0] @ rows.T).real


def evaluated(matrix, point):
    """A SymPy matrix at a point, with no help from qsymb's code generation."""
    symbols = list(point)
    function = sp.lambdify(symbols, sp.Matrix(matrix), "mpmath", cse=True, docstring_limit=0)
    with mpmath.workdps(40):
        value = function(*(mpmath.mpf(str(float(x))) for x in point.values()))
        return np.array(value.tolist(), dtype=complex)


def jet(matrix, parameters, point):
    """A symbolic density matrix and its partial derivatives at a point."""
    matrix = sp.Matrix(matrix)
    return evaluated(matrix, point), [evaluated(matrix.diff(x), point) for x in parameters]
