"""Natural against plain gradient descent, with the best fixed step for each.

The Bloch vector is written in badly scaled coordinates. The natural gradient does not depend on
the coordinates, so only plain descent is slowed.
"""

import matplotlib.pyplot as plt
import numpy as np
import sympy as sp

import qsymb as qs

a, b = sp.symbols("a b")
one, X, Y, Z = qs.Pauli(1).basis
rho = (one + a * X + (b / 10 + a / 2) * Z) / 2
calculus = qs.Lindblad([X, Y, Z])
G, entropy = qs.Model(rho, [a, b], calculus).wasserstein_metric(), calculus.relative_entropy(rho)

loss = qs.lambdify([a, b], entropy)
directions = {
    "plain": qs.lambdify([a, b], [entropy.diff(a), entropy.diff(b)]),
    "natural": qs.lambdify([a, b], list(G.natural_gradient(entropy))),
}


def history(direction, step):
    points = [np.array([0.5, 4.0])]
    for _ in range(30):
        points.append(points[-1] - step * direction(*points[-1]))
    return np.nan_to_num(loss(*np.transpose(points)), nan=np.inf)


for name, direction in directions.items():
    best = min(
        (history(direction, step) for step in (0.01, 0.03, 0.1, 0.3, 1)), key=lambda h: h[-1]
    )
    print(f"{name:>8}: S(ρ‖σ) = {best[-1]:.1e} after 30 steps")
    plt.semilogy(best, label=name)
plt.gca().set(xlabel="step", ylabel="relative entropy")
plt.legend()
plt.savefig("natural_gradient.png")
