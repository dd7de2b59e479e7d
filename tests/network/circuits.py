"""Random circuits, built both as a network and gate by gate as a `GaussianState`."""

import numpy as np
import scipy
from hypothesis import strategies as st

from qsymb.gaussian import GaussianState
from qsymb.network import (
    Attenuate,
    Beamsplit,
    Displace,
    Interferometer,
    Network,
    Rotate,
    Squeeze,
    TwoModeSqueeze,
)

EACH_MODE = {"squeeze": Squeeze, "displace": Displace, "rotate": Rotate, "attenuate": Attenuate}
TWO_MODES = {"beamsplit": Beamsplit, "two_mode_squeeze": TwoModeSqueeze}
KINDS = [*EACH_MODE, *TWO_MODES, "interfere"]


def build(kinds, modes=3, seed=0, hbar=2, mixed=False):
    random = np.random.default_rng(seed)
    state = GaussianState.vacuum(modes, hbar).squeeze(0, 0.2, 1.0)
    if mixed:
        state = GaussianState.thermal(random.uniform(0, 0.5, modes), hbar).displace(0, 0.3j)
    initial, layers = state, []
    for kind in kinds:
        size, angle = random.uniform(0.1, 0.7, modes), random.uniform(-3, 3, modes)
        if kind in EACH_MODE:
            columns = {
                "squeeze": [size, angle],
                "displace": [size * np.exp(1j * angle)],
                "rotate": [angle],
                "attenuate": [1 - size],
            }[kind]
            layers.append(EACH_MODE[kind](*columns, trainable=True))
            for mode, values in enumerate(zip(*columns, strict=True)):
                state = getattr(state, kind)(mode, *values)
        elif kind in TWO_MODES:
            arguments = *random.permutation(modes)[:2], size[0], angle[0]
            layers.append(TWO_MODES[kind](*arguments, trainable=True))
            state = getattr(state, kind)(*arguments)
        else:
            unitary = scipy.stats.unitary_group.rvs(modes, random_state=random)
            layers.append(Interferometer(unitary, trainable=True))
            state = state.interfere(unitary)
    return Network(modes, layers, hbar, initial), state


circuits = st.builds(
    build,
    kinds=st.lists(st.sampled_from(KINDS), min_size=1, max_size=4),
    modes=st.integers(2, 3),
    seed=st.integers(0, 10**6),
    hbar=st.sampled_from([2, 1, 0.5]),
    mixed=st.booleans(),
)


def experiment(seed=0):
    """Return the six-mode network of Conti's paper."""
    mixers = Interferometer(seed=seed, trainable=True), Interferometer(seed=100 + seed)
    return Network(6, [Squeeze(0.88, np.pi / 4), *mixers])
