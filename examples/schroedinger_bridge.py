"""Schrödinger bridges of a qubit in a thermal bath. They tend to the geodesic as β → 0."""

import numpy as np

import qsymb as qs

one, X, Y, Z = qs.Pauli(1).basis
down = np.array([[0, 1], [0, 0]])
bath = qs.Lindblad([down, down.T], sigma=np.diag([0.75, 0.25]))
start, end = (one + 0.9 * X - 0.3 * Z) / 2, (one + 0.9 * Y - 0.3 * Z) / 2

ax = None
for beta in (0, 0.1, 0.3, 1):
    path = qs.transport.bridge(start, end, bath, beta)
    print(f"β = {beta:<4} cost {path.cost:.10f}")
    ax = path.plot(ax, label=f"β = {beta}")
ax.legend()
ax.figure.savefig("bridges.png", dpi=90, bbox_inches="tight")
