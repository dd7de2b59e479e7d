"""Families that a researcher might write, each beside a dense calculus that shares no code."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import sympy as sp
from sympy import I, Rational, cos, exp, sin, sqrt

import qsymb as qs
from tests import reference

x, y, z, p, q, t, r, theta, phi, beta, J, h, gamma, n = sp.symbols(
    "x y z p q t r theta phi beta J h gamma n"
)
POINT = {
    **{x: 0.3, y: -0.2, z: 0.15, p: 0.35, q: 0.2, t: 0.7, r: 0.45, theta: 1.1, phi: 0.6},
    **{beta: 0.8, J: 0.9, h: 0.4, gamma: 0.25, n: 0.6},
    **{s: 0.05 + 0.02 * j for j, s in enumerate(sp.symbols("s0:10"))},
}
ONE, X, Y, Z = qs.Pauli(1).basis
TWO, THREE = qs.Pauli(2), qs.Pauli(3)
DOWN, UP = sp.Matrix([[0, 1], [0, 0]]), sp.Matrix([[0, 0], [1, 0]])
QUBIT = (1 + x * X + y * Y + z * Z) / 2


@dataclass
class Family:
    state: object
    parameters: list
    calculus: object
    dense: object
    mean: str = "log"

    def model(self):
        return qs.Model(self.state, self.parameters, self.calculus, self.mean)

    def jet(self, point=POINT):
        is_element = isinstance(self.state, qs.Element)
        matrix = self.state.to_matrix() if is_element else self.state
        return reference.jet(matrix, self.parameters, point)

    def expected(self, point=POINT):
        return self.dense.metric(*self.jet(point), self.mean)


@cache
def pauli_jumps(qubits):
    words = ["I" * j + a + "I" * (qubits - j - 1) for j in range(qubits) for a in "XYZ"]
    return qs.Lindblad([qs.Pauli(qubits)[word] for word in words]), reference.pauli_jumps(qubits)


def lindblad(jumps, sigma):
    dense = [reference.evaluated(v, POINT) for v in [*jumps, sigma]]
    return qs.Lindblad(jumps, sigma), reference.lindblad(dense[:-1], dense[-1])


def thermal():
    return lindblad([DOWN, UP], sp.diag(exp(beta / 2), exp(-beta / 2)) / (2 * sp.cosh(beta / 2)))


def bath():
    """A qubit that relaxes at the rate γ towards n thermal photons."""
    calculus = qs.Lindblad.from_collapse_operators(
        [sqrt(gamma * (n + 1)) * DOWN, sqrt(gamma * n) * UP]
    )
    scale = (POINT[gamma] ** 2 * POINT[n] * (POINT[n] + 1) / 4) ** 0.25
    jumps = [scale * np.eye(2, k=1), scale * np.eye(2, k=-1)]
    return calculus, reference.lindblad(jumps, np.diag([1.6, 0.6]) / 2.2)


def ladder():
    lower = sp.Matrix([[0, 1, 0], [0, 0, sqrt(2)], [0, 0, 0]])
    return lindblad([lower, lower.T], sp.diag(4, 2, 1) / 7)


def depolarizing(d):
    return qs.Depolarizing(d), reference.depolarizing(d)


def gibbs(hamiltonian):
    weight = (-hamiltonian).exp()
    return weight / weight.trace()


def fermions(size, build, parameters, mean="log"):
    state = build(*qs.Clifford(size).generators)
    return Family(state, parameters, qs.Fermionic(size), reference.fermions(size), mean)


def vectors(size, mean):
    s = sp.symbols(f"s0:{size}")
    return fermions(size, lambda *Q: 1 + sum(a * b for a, b in zip(s, Q, strict=False)), s, mean)


def whole_cl3(mean):
    s, blades = sp.symbols("s0:7"), qs.Clifford(3).basis[1:]
    state = 1 + sum(
        a * b * (1 if j < 3 else I) for j, (a, b) in enumerate(zip(s, blades, strict=False))
    )
    return fermions(3, lambda *_: state, s, mean)


SPHERICAL = (1 + r * (sin(theta) * (cos(phi) * X + sin(phi) * Y) + cos(theta) * Z)) / 2
BELL = (1 + x * TWO["XX"] + y * TWO["YY"] + z * TWO["ZZ"]) / 4
WERNER = (1 - p * (TWO["XX"] + TWO["YY"] + TWO["ZZ"])) / 4
QUTRIT = sp.Matrix([[p, (x - I * y) / 2, 0], [(x + I * y) / 2, q, 0], [0, 0, 1 - p - q]])
PLUS = sp.ones(2) / 2
KET = sp.Matrix([cos(theta), 0, 0, sin(theta)])

FAMILIES = {
    **{
        f"thermal qubit, {m}": lambda m=m: Family(QUBIT, [x, y, z], *thermal(), m)
        for m in reference.MEANS
    },
    **{
        f"Pauli qubit, {m}": lambda m=m: Family(QUBIT, [x, y, z], *pauli_jumps(1), m)
        for m in reference.MEANS
    },
    **{f"Cl(3), {m}": lambda m=m: whole_cl3(m) for m in ("arithmetic", "anticommutator")},
    **{f"three vectors, {m}": lambda m=m: vectors(3, m) for m in reference.MEANS},
    "Werner": lambda: Family(WERNER, [p], *pauli_jumps(2)),
    "Bell-diagonal": lambda: Family(BELL, [x, y, z], *pauli_jumps(2)),
    "Ising": lambda: Family(
        gibbs(beta * (J * TWO["ZZ"] + h * (TWO["ZI"] + TWO["IZ"]))), [J, h], *pauli_jumps(2)
    ),
    "transverse Ising": lambda: Family(
        gibbs(beta * (J * TWO["ZZ"] + h * (TWO["XI"] + TWO["IX"]))), [J, h], *pauli_jumps(2)
    ),
    "qutrit block": lambda: Family(QUTRIT, [p, q, x, y], *depolarizing(3)),
    "Cl(2)": lambda: fermions(2, lambda a, b: 1 + x * a + y * b + z * I * a * b, [x, y, z]),
    "two bivectors": lambda: fermions(
        4, lambda a, b, c, d: 1 + x * I * a * b + y * I * c * d, [x, y]
    ),
    "spherical": lambda: Family(SPHERICAL, [r, theta, phi], *pauli_jumps(1)),
    "spherical, thermal": lambda: Family(SPHERICAL, [r, theta, phi], *thermal()),
    "decay in time": lambda: Family(
        (1 + exp(-t) * X + (1 - exp(-2 * t)) * Z / 2) / 2, [t], *pauli_jumps(1)
    ),
    "Rabi spiral": lambda: Family(
        (1 + exp(-gamma * t) * (cos(t) * X + sin(t) * Y)) / 2, [t, gamma], *pauli_jumps(1)
    ),
    "qubit in a field": lambda: Family(gibbs(x * X + y * Y + z * Z), [x, y, z], *pauli_jumps(1)),
    "temperature alone": lambda: Family(gibbs(beta * (h * X + J * Z)), [beta], *pauli_jumps(1)),
    "tanh coordinate": lambda: Family((1 + sp.tanh(t) * Z) / 2, [t], *pauli_jumps(1)),
    "Heisenberg": lambda: Family(
        gibbs(beta * (TWO["XX"] + TWO["YY"] + TWO["ZZ"])), [beta], *pauli_jumps(2)
    ),
    "XXZ": lambda: Family(
        gibbs(J * (TWO["XX"] + TWO["YY"]) + h * TWO["ZZ"]), [J, h], *pauli_jumps(2)
    ),
    "XY in a field": lambda: Family(
        gibbs(J * (TWO["XX"] + TWO["YY"]) + h * (TWO["ZI"] + TWO["IZ"])), [J, h], *pauli_jumps(2)
    ),
    "three-spin ring": lambda: Family(
        gibbs(J * (THREE["ZZI"] + THREE["IZZ"] + THREE["ZIZ"])), [J], *pauli_jumps(3)
    ),
    "noisy GHZ": lambda: Family(
        p * (1 + THREE["XXX"]) * (1 + THREE["ZZI"]) * (1 + THREE["IZZ"]) / 8 + (1 - p) / 8,
        [p],
        *pauli_jumps(3),
    ),
    "noisy entangled pair": lambda: Family(
        (1 - p) * KET * KET.T + p * sp.eye(4) / 4, [p, theta], *depolarizing(4)
    ),
    "product of qubits": lambda: Family(
        (1 + x * TWO["XI"] + y * TWO["ZI"]) * (1 + z * TWO["IZ"]) / 4, [x, y, z], *pauli_jumps(2)
    ),
    "X state": lambda: Family(
        (1 + x * TWO["XX"] + y * TWO["ZZ"] + z * (TWO["ZI"] + TWO["IZ"])) / 4,
        [x, y, z],
        *pauli_jumps(2),
    ),
    "amplitude damping": lambda: Family(
        qs.Channel.amplitude_damping(gamma)(PLUS), [gamma], *pauli_jumps(1)
    ),
    "dephased rotation": lambda: Family(
        qs.Channel.dephasing(p)((1 + cos(phi) * X + sin(phi) * Y) / 2), [p, phi], *pauli_jumps(1)
    ),
    "depolarised qutrit": lambda: Family(
        qs.Channel.depolarizing(p, 3)(sp.ones(3) / 3), [p], *depolarizing(3)
    ),
    "photon bath": lambda: Family(QUBIT, [x, y, z], *bath()),
    "populations in a bath": lambda: Family(sp.diag(p, 1 - p), [p], *bath()),
    "ladder": lambda: Family(sp.diag(p, q, 1 - p - q), [p, q], *ladder()),
    "ladder, geometric": lambda: Family(sp.diag(p, q, 1 - p - q), [p, q], *ladder(), "geometric"),
    "phase and coherence": lambda: Family(
        sp.Matrix([[p, r * exp(-I * phi)], [r * exp(I * phi), 1 - p]]),
        [p, r, phi],
        *depolarizing(2),
    ),
    "biased bath": lambda: Family(
        (1 + x * X + z * Z) / 2,
        [x, z],
        *lindblad([DOWN, UP, sp.diag(1, -1) / 2], sp.diag(p, 1 - p)),
    ),
    "anisotropic rates": lambda: Family(
        QUBIT,
        [x, y, z],
        *lindblad([DOWN + UP, I * (UP - DOWN), sqrt(gamma) * sp.diag(1, -1)], sp.eye(2) / 2),
    ),
    "cubic, arithmetic": lambda: Family(
        sp.Matrix([[1, x, 0], [x, 2, y], [0, y, 3]]) / 6, [x, y], *depolarizing(3), "arithmetic"
    ),
    "Bell-diagonal, harmonic": lambda: Family(BELL, [x, y, z], *pauli_jumps(2), "harmonic"),
    "Bell-diagonal, geometric": lambda: Family(BELL, [x, y, z], *pauli_jumps(2), "geometric"),
    "vector and parity": lambda: fermions(3, lambda a, b, c: 1 + x * a + y * I * a * b * c, [x, y]),
    "fermionic Gibbs": lambda: fermions(
        2, lambda a, b: gibbs(x * a + I * Rational(1, 2) * t * a * b), [x, t]
    ),
}
