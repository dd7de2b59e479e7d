"""What a minimisation returns."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from qsymb.geometry.legendre import read_only
from qsymb.geometry.path import axes


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """The `parameters` found, their `loss`, and the `history` of the loss from the start.

    >>> Fit([0.5], 0.0, [1.0, 0.25, 0.0])
    Fit(parameters=[0.5], loss=0, steps=2)
    """

    parameters: np.ndarray
    loss: float
    history: np.ndarray

    def __post_init__(self) -> None:
        object.__setattr__(self, "parameters", read_only(np.asarray(self.parameters, float)))
        object.__setattr__(self, "loss", float(self.loss))
        object.__setattr__(self, "history", read_only(np.asarray(self.history, float)))

    def plot(self, ax: Any = None, **style: Any) -> Any:
        """Draw the loss at each step, and return the Matplotlib axes.

        The scale is logarithmic if the loss falls by orders of magnitude towards zero.
        """
        ax = axes(ax)
        ax.plot(self.history, **{"marker": "." if len(self.history) < 100 else "", **style})
        if abs(self.history.min()) < 1e-2 * self.history.max() and self.history.min() > -1e-12:
            ax.set_yscale("log", nonpositive="mask")
        ax.locator_params(axis="x", integer=True)
        ax.set(xlabel="step", ylabel="loss")
        return ax

    def __repr__(self) -> str:
        parameters = np.array2string(self.parameters, separator=", ", threshold=20)
        return f"Fit(parameters={parameters}, loss={self.loss:.12g}, steps={len(self.history) - 1})"
