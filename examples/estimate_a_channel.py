"""Estimate the parameter of the channel in Becker and Li's §4.3 from its output."""

import sympy as sp

import qsymb as qs

theta = sp.Symbol("theta")
Q1, Q2 = qs.Clifford(2).generators
output = 1 + sp.exp(-theta) * Q1 + (1 - sp.exp(-theta)) * Q2
model = qs.Model(output, [theta])
print(model.wasserstein_metric(), end="\n\n")

clean = output.subs(theta, 0.8)
noisy = qs.Fermionic(2).evolve(clean, 0.05) + 0.03j * Q1 * Q2
ax = None
for name, target in [("clean", clean), ("noisy", noisy)]:
    fit = model.fit(target, start=[2.5])
    print(f"{name} output: θ = {fit.parameters[0]:.8f}, W² = {fit.loss:.2e}")
    ax = fit.plot(ax, label=name)
ax.legend()
ax.figure.savefig("channel_fit.png")
