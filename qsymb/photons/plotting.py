"""A bar plot of pattern probabilities."""

from typing import Any

import numpy as np

from qsymb.core import InvalidInput, as_array, check_size
from qsymb.gaussian import GaussianState
from qsymb.photons.patterns import read_patterns
from qsymb.photons.statistics import click_probability, probability, read_detector, read_state

MAX_BARS = 2_000
_MOST_LABELS = 40


def plot_probabilities(
    state: GaussianState, patterns: Any, detector: str = "number", *, ax: Any = None
) -> Any:
    """Draw one bar for each pattern, in the order given, and return the Matplotlib axes.

    Among many bars, the tallest are labelled.

    >>> axes = plot_probabilities(GaussianState.thermal(1.0), [[0], [1], [2]])
    >>> [round(float(bar.get_height()), 3) for bar in axes.patches]
    [0.5, 0.25, 0.125]
    """
    compute = click_probability if read_detector(detector) else probability
    state = read_state(state, None)
    if state.free_symbols:
        raise InvalidInput("a plot needs numbers, but the state has free symbols. Use .subs.")
    rows = read_patterns(patterns, state.modes).reshape(-1, state.modes)
    check_size("This plot", len(rows), MAX_BARS, "bars", "Choose fewer patterns.")
    heights = as_array(compute(state, rows), "probabilities")

    import matplotlib.pyplot as plt

    if ax is None:
        _, ax = plt.subplots(figsize=(8, 4), layout="constrained")
    ax.bar(np.arange(len(rows)), heights)
    labelled: list[int] = []
    for bar in np.argsort(-heights, kind="stable"):
        if all(abs(bar - other) * _MOST_LABELS >= len(rows) for other in labelled):
            labelled.append(bar)
    separator = "," if rows.max(initial=0) > 9 else ""
    labels = [separator.join(map(str, rows[bar])) for bar in labelled]
    ax.set_xticks(labelled, labels, rotation=90, family="monospace")
    ax.set(xlabel="clicks" if detector == "click" else "photon numbers", ylabel="probability")
    return ax
