"""Maximise a four-photon pattern directly, and compare with training for pairs.

The pair loss ⟨(n₀ − n₁)²⟩ leaves modes 2 to 5 free, so it does little for Pr(1,1,1,1,0,0).
"""

import numpy as np

from qsymb.network import Interferometer, Network, Squeeze, train

R, PATTERN = 0.88, [1, 1, 1, 1, 0, 0]


def sampler(seed=0):
    mixers = Interferometer(seed=seed, trainable=True), Interferometer(seed=2)
    return Network(6, [Squeeze(R, np.pi / 4), *mixers])


for_pairs = sampler()
print(f"untrained:              {for_pairs.probability(PATTERN):.10f}")

train(for_pairs, lambda net: net.photon_difference(0, 1))
print(f"trained for pairs:      {for_pairs.probability(PATTERN):.10f}")

# The probability has more than one local maximum. All these starts share one compilation.
fits = [train(sampler(seed), lambda net: -net.probability(PATTERN)) for seed in range(10)]
print(f"trained on the pattern: {-min(fit.loss for fit in fits):.10f}")
print(f"two two-mode squeezers: {np.tanh(R) ** 4 / np.cosh(R) ** 6:.10f}")

ax = None
for fit in fits:
    ax = fit.plot(ax)
ax.set_ylabel("−Pr(1,1,1,1,0,0)")
ax.figure.savefig("four_photons.png", bbox_inches="tight")
