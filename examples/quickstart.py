"""From a family of states to its metric, its geodesic equations and a solved geodesic."""

import sympy as sp

import qsymb as qs

x, y, z = sp.symbols("x y z")
one, X, Y, Z = qs.Pauli(1).basis

qubit = qs.Model((one + x * X + y * Y + z * Z) / 2, [x, y, z], qs.Lindblad([X, Y, Z]))
G = qubit.wasserstein_metric()
print(G, end="\n\n")
print(G.geodesic_equations(), end="\n\n")

# The formula is 0/0 at the maximally mixed state, which lies halfway.
path = G.geodesic([0.6, 0.2, -0.5], [-0.6, -0.2, 0.5])
print(f"length {path.length:.10f}, error {path.error:.0e}")
print("halfway:", abs(path(0.5)).round(10))

path.plot().figure.savefig("geodesic.png")
print("saved geodesic.png")
