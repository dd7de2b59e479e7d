"""Becker and Li's Example 1, and their Figures 1 to 3."""

import matplotlib.pyplot as plt
import sympy as sp

import qsymb as qs

start = qs.GaussianState([-1, -1], [[26, 1], [1, 1]])
end = qs.GaussianState([2, 7], [[1, 1], [1, 2]])
path = qs.gaussian.geodesic(start, end)
print("W² =", path.cost)
print("halfway:", path(sp.S.Half))

figure = plt.figure(figsize=(14, 4.5), layout="constrained")
for place, state in enumerate([start, end], 1):
    ax = state.plot(ax=figure.add_subplot(1, 3, place, projection="3d"))
    ax.set_title(f"Figure {place}: the Wigner function at t = {place - 1}")
path.plot(figure.add_subplot(1, 3, 3)).set_title("Figure 3: the optimal path")
figure.savefig("gaussian_transport.png", bbox_inches="tight")
