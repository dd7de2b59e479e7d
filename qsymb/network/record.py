"""The state of one run of training: its losses so far and its last good weights."""

from typing import Any

import numpy as np

from qsymb.core import NotConverged
from qsymb.geometry import Fit


class Record:
    """`point` is the flat vector of trainable weights at which the loss is `history[-1]`."""

    def __init__(self, point: np.ndarray, loss: float, limit: int, bar: Any) -> None:
        self.point = point
        self.history = [loss]
        self._limit = limit
        self._bar = bar

    @property
    def loss(self) -> float:
        return self.history[-1]

    @property
    def steps_left(self) -> int:
        return self._limit + 1 - len(self.history)

    def add(self, point: np.ndarray, *losses: float) -> None:
        """Note some steps, the last of which ended at `point`."""
        self.point = point
        self.history.extend(losses)
        self._bar.set_postfix_str(f"loss {self.loss:.8g}", refresh=False)
        self._bar.update(len(losses))

    def fit(self) -> Fit:
        return Fit(self.point, self.loss, np.array(self.history))

    def not_finite(self) -> NotConverged:
        """Return the error for a loss that has turned NaN."""
        return NotConverged(
            f"The loss or its gradient turned NaN or infinite after {len(self.history) - 1} steps. "
            f"The network keeps its last good weights, where the loss is {self.loss:.6g}. "
            "Check that the loss is bounded below and defined for all weights.",
            self.fit(),
        )
