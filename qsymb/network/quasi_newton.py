"""The default optimiser: L-BFGS, with tolerances that do not depend on the scale of the loss."""

from typing import Any

import numpy as np
import scipy

from qsymb.network.layers import Interval
from qsymb.network.objective import Objective
from qsymb.network.record import Record

TOLERANCE = 1e-13
NUDGE = 1e-3
# A probe that has found nothing better is given up once its progress slows to this share.
PROBE_TOLERANCE = 1e-4
FLAT_GRADIENT = 1e-6


def minimize(objective: Objective, record: Record) -> bool:
    """Descend until a nudge finds nothing better; say whether that happened within the limit.

    The nudge matters because natural starts, such as r = 0 or the identity, are often saddles.
    """
    limits = [
        np.broadcast_to(_limits(weight.constraint), (weight.shape.num_elements(), 2))
        for weight in objective.weights
    ]
    lower, upper = np.concatenate(limits).T
    first = last = _Descent(objective, record, record.point, lower, upper, probe=False)
    first.run()
    random = np.random.default_rng(0)
    while record.steps_left:
        nudged = record.point + NUDGE * random.standard_normal(len(lower))
        # Reflected, since clipping would leave half of the weights on a bound unmoved.
        nudged = np.where((nudged < lower) | (nudged > upper), 2 * record.point - nudged, nudged)
        probe = _Descent(objective, record, nudged, lower, upper, probe=True)
        probe.run()
        if probe.improved:
            last = probe
            continue
        if last.met_nan or probe.met_nan:
            gradient = objective(record.point)[1]
            blocked = np.where(gradient > 0, record.point <= lower, record.point >= upper)
            if _length(gradient[~blocked]) > FLAT_GRADIENT * first.slope:
                raise record.not_finite()
        return True
    return False


def _limits(constraint: Any) -> tuple[float, float]:
    if isinstance(constraint, Interval):
        return constraint.lower, constraint.upper
    return -np.inf, np.inf


def _length(vector: np.ndarray) -> float:
    return float(scipy.linalg.norm(vector, check_finite=False))


class _Descent:
    """One run of L-BFGS from `start`. A probe is recorded only once it beats the best so far."""

    def __init__(
        self,
        objective: Objective,
        record: Record,
        start: np.ndarray,
        lower: np.ndarray,
        upper: np.ndarray,
        probe: bool,
    ) -> None:
        self.objective, self.record, self.start = objective, record, start
        self.lower, self.upper = lower, upper
        self.first_step = NUDGE if probe else 0.5
        self.initial, self.gradient = objective(start)
        self.slope = _length(self.gradient)
        self.latest = self.previous = self.initial
        self.met_nan = not np.isfinite([self.initial, self.slope]).all()
        self.probe = probe
        self.improved = False

    def run(self) -> None:
        if self.met_nan or not self.slope or not self.record.steps_left:
            return
        # SciPy's first step has unit length and assumes a unit gradient, so both are rescaled.
        bounds = (np.array([self.lower, self.upper]) - self.start) / self.first_step
        steps = self.record.steps_left + 100
        scipy.optimize.minimize(
            self._scaled,
            np.zeros_like(self.start),
            jac=True,
            method="L-BFGS-B",
            bounds=scipy.optimize.Bounds(*bounds) if np.isfinite(bounds).any() else None,
            callback=self._after_step,
            options={"ftol": 0, "gtol": 0, "maxcor": 20, "maxiter": steps, "maxfun": 50 * steps},
        )

    def _point(self, offset: np.ndarray) -> np.ndarray:
        return np.clip(self.start + self.first_step * offset, self.lower, self.upper)

    def _scaled(self, offset: np.ndarray) -> tuple[float, np.ndarray]:
        at_start = not offset.any()
        loss, gradient = (
            (self.initial, self.gradient) if at_start else self.objective(self._point(offset))
        )
        unit = self.slope * self.first_step
        self.latest = loss
        # The line search squares these, so what would overflow then counts as infinite now.
        if not (abs(loss) < 1e150 * unit and _length(gradient) < 1e150 * self.slope):
            # A value above the start makes the line search step back.
            self.met_nan = True
            self.latest = np.inf
            return self.initial / unit + 1, np.zeros_like(offset)
        return loss / unit, gradient / self.slope

    def _after_step(self, offset: np.ndarray) -> None:
        loss, best = self.latest, self.record.loss
        gain, self.previous = self.previous - loss, loss
        on_trial = self.probe and not self.improved
        margin = 10 * TOLERANCE * abs(best) + 1e-6 * abs(self.initial - best) if on_trial else 0
        if loss < best - margin:
            self.improved = True
            self.record.add(self._point(offset), loss)
        tolerance = PROBE_TOLERANCE if self.probe and not self.improved else TOLERANCE
        enough = max(TOLERANCE * abs(loss), tolerance * (self.initial - loss))
        if gain <= enough or not self.record.steps_left:
            raise StopIteration
