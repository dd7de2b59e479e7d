"""Random circuits, run by qsymb and by The Walrus."""

import numpy as np
from scipy.stats import unitary_group
from thewalrus import symplectic

from qsymb import GaussianState


def random_circuit(seed, modes, hbar=2.0, lossy=True, depth=8):
    """Return qsymb's state, and The Walrus's mean and covariance in the order x₁, x₂, …, p₁, …."""
    draw = np.random.default_rng(seed)
    state, (mean, cov) = GaussianState.vacuum(modes, hbar), symplectic.vacuum_state(modes, hbar)
    for _ in range(depth):
        i, j = [*draw.permutation(modes).tolist(), None][:2]
        r, phi = draw.uniform(0, 0.7), draw.uniform(-3, 3)
        gates = [(state.squeeze(i, r, phi), symplectic.squeezing(r, phi), [i])]
        gates += [(state.rotate(i, phi), symplectic.rotation(phi), [i])]
        if modes > 1:
            u = unitary_group.rvs(modes, random_state=draw)
            gates += [
                (state.beamsplit(i, j, r, phi), symplectic.beam_splitter(r, phi), [i, j]),
                (
                    state.two_mode_squeeze(i, j, r, phi),
                    symplectic.two_mode_squeezing(r, phi),
                    [i, j],
                ),
                (state.interfere(u), symplectic.interferometer(u), list(range(modes))),
            ]
        state, matrix, own = gates[draw.integers(len(gates))]
        matrix = symplectic.expand(matrix, own, modes)
        mean, cov = matrix @ mean, matrix @ cov @ matrix.T
        state = state.displace(i, r + 0.1j * phi)
        mean = mean + symplectic.expand_vector(r + 0.1j * phi, i, modes, hbar)
        if lossy and draw.random() < 0.4:
            state = state.attenuate(i, 1 - r, r)
            mean, cov = symplectic.loss(mean, cov, 1 - r, i, nbar=r, hbar=hbar)
    return state, mean, cov
