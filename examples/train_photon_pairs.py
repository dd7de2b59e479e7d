"""Redraw Figures 5 and 6 of Conti's "Training Gaussian boson sampling by quantum machine learning".

Six squeezed modes pass a trainable interferometer and then a fixed random one. Training drives
⟨(n₀ − n₁)²⟩ to zero, so that photons reach modes 0 and 1 in pairs.
"""

from itertools import combinations

import matplotlib.pyplot as plt
import numpy as np
import tensorflow as tf

from qsymb.network import Interferometer, Network, Squeeze, train

MODES, R = 6, 0.88


def patterns_of(photons):
    """Return all patterns with at most one photon in a mode."""
    chosen = combinations(range(MODES), photons)
    return np.array([np.bincount(modes, minlength=MODES) for modes in chosen])


def draw_bars(axes, patterns, before, after):
    labels = ["".join(map(str, pattern)) for pattern in patterns]
    colours = ["C1" if pattern[0] and pattern[1] else "C0" for pattern in patterns]
    for ax, values, title in zip(axes, (before, after), ("(a) before", "(b) after"), strict=True):
        ax.bar(labels, values, color=colours)
        ax.tick_params(axis="x", rotation=90)
        ax.set(title=f"{title} training", xlabel="pattern", ylabel="probability")
        ax.set_ylim(0, 1.05 * max(before.max(), after.max()))


def loss(net):
    return tf.exp(net.photon_difference(0, 1))


def experiment():
    mixers = Interferometer(seed=1, trainable=True), Interferometer(seed=2)
    return Network(MODES, [Squeeze(R, np.pi / 4), *mixers])


net = experiment()
two, four = patterns_of(2), patterns_of(4)
before = [net.probability(patterns).numpy() for patterns in (two, four)]
fit = train(net, loss)
after = [net.probability(patterns).numpy() for patterns in (two, four)]

print(f"{len(fit.history) - 1} steps")
print(f"Pr(1,1,0,0,0,0): {before[0][0]:.10f} -> {after[0][0]:.10f}")
print(f"its upper bound: {np.tanh(R) ** 2 / np.cosh(R) ** MODES:.10f}")
print(f"Pr(1,1,1,1,0,0): {before[1][0]:.10f} -> {after[1][0]:.10f}")

# Training is deterministic, so a run that is cut short shows the state after that step.
photons = []
for steps in range(len(fit.history)):
    stopped = experiment()
    train(stopped, loss, steps)
    photons.append(stopped.mean_photons().numpy()[:2])

figure, axes = plt.subplots(1, 3, figsize=(13, 4), layout="constrained")
draw_bars(axes[:2], two, before[0], after[0])
axes[2].plot(np.log(fit.history), "k.-", label=r"$\langle(n_0 - n_1)^2\rangle$")
axes[2].plot(np.array(photons)[:, 0], "C2-", label=r"$\langle n_0\rangle$")
axes[2].plot(np.array(photons)[:, 1], "C3--", label=r"$\langle n_1\rangle$")
axes[2].set(title="(c) during training", xlabel="step")
axes[2].locator_params(axis="x", integer=True)
axes[2].legend()
figure.savefig("conti_figure_5.png")

figure, axes = plt.subplots(1, 2, figsize=(9, 4), layout="constrained")
draw_bars(axes, four, before[1], after[1])
figure.savefig("conti_figure_6.png")
