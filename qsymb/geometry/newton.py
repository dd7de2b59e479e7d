"""Newton's method for the least action among splines with fixed breaks."""

from dataclasses import dataclass

import numpy as np
import scipy

from qsymb.core import EPSILON
from qsymb.geometry.action import Action
from qsymb.geometry.legendre import Spline

MAX_STEPS = 16
# Steps longer than this fraction of the path are too long for the true Hessian to be of use.
FAR = 0.05


@dataclass(frozen=True, eq=False)
class Solution:
    """A path with the size of the step still to take. It is `blocked` by the domain's boundary."""

    action: Action
    residual: float
    blocked: bool = False
    excess: float = 0.0  # what a barrier is known to add to the cost

    @property
    def cost(self) -> float:
        return float(self.action.cost - self.excess)

    @property
    def error(self) -> float:
        action = self.action
        return float(2 * self.residual + action.errors.sum() + action.noise.sum() + 8 * EPSILON)


class _Model:
    """A factored positive definite matrix: the Hessian if `exact`, or else a stand-in."""

    def __init__(self, action: Action, far: bool) -> None:
        cholesky = scipy.linalg.lapack.dpbtrf
        self.exact = self.indefinite = False
        if not far:
            hessian = action.hessian()
            self.factor, failed = cholesky(hessian, lower=1)
            self.exact, self.indefinite = not failed, bool(failed)
            if self.exact:
                return
        self.stiffness = action.stiffness()
        self.stiffness[0] *= 1 + 1e-14
        for shift in () if far else 4.0 ** np.arange(-5, 2):
            if not cholesky(hessian + shift * self.stiffness, lower=1)[1]:
                self.factor = cholesky(hessian + 1.5 * shift * self.stiffness, lower=1)[0]
                return
        self.factor, failed = cholesky(self.stiffness, lower=1)
        if failed:
            self.stiffness[0] *= 1 + 1e-6
            self.factor = cholesky(self.stiffness, lower=1)[0]

    def solve(self, vector: np.ndarray) -> np.ndarray:
        return scipy.linalg.lapack.dpbtrs(self.factor, vector, lower=1)[0]


def _moved(action: Action, vector: np.ndarray) -> Action | None:
    coefficients = action.spline.coefficients.copy()
    coefficients[1:-1] += vector.reshape(-1, coefficients.shape[1])
    return action.problem.evaluate(Spline(action.spline.breaks, coefficients))


def _search(action: Action, step: np.ndarray, slope: float) -> tuple[Action | None, float, bool]:
    """Return a better path along `step`, the fraction taken, and whether more left the domain."""
    fraction, left = 1.0, False
    while fraction > 1e-7:
        trial = _moved(action, fraction * step)
        if trial is None:
            left = True
        elif trial.value <= action.value + 0.05 * fraction * slope:
            return trial, fraction, left
        else:
            noise = 8 * action.noise.sum() + 1e-3 * action.problem.chart.tolerance
            if max(trial.value - action.value, -slope) <= noise * action.scale:
                return trial, fraction, left
        fraction /= 2 if fraction > 0.1 else 4
    return None, 0.0, left


def _leave_saddle(action: Action, model: _Model) -> Action | None:
    """Return a shorter path along the direction of most negative curvature, if there is one."""
    band = model.stiffness
    step = np.cos(np.arange(band.shape[1]) ** 2)
    for _ in range(20):
        step = model.solve(scipy.linalg.blas.dsbmv(len(band) - 1, 1.0, band, step, lower=1))
        step /= np.abs(step).max()
    step /= action.size(step) * (-1 if step @ action.gradient() > 0 else 1)
    for size in 0.2 / 4.0 ** np.arange(6):
        trial = _moved(action, size * step)
        if trial and trial.value < action.value - (1e-13 + 8 * action.noise.sum()) * action.scale:
            return trial
    return None


def newton(action: Action, tolerance: float, far: bool) -> Solution:
    """Minimise until the steps are well below `tolerance`, or the error that the breaks cause."""
    previous, blocks, model = np.inf, 0, None
    for _ in range(MAX_STEPS):
        gradient = action.gradient()
        size = np.inf
        # An old factor serves for as long as it shrinks the steps quickly.
        if model and model.exact and previous < 1e-3:
            step = model.solve(-gradient)
            size = action.size(step)
        if not (size < 0.003 * previous or size < 0.1 * tolerance) or model is None:
            model = _Model(action, far)
            step = model.solve(-gradient)
            size = action.size(step)
        if not np.isfinite(size):
            return Solution(action, np.inf)
        if model.indefinite and size < 1e-3 and (lower := _leave_saddle(action, model)):
            action, previous = lower, np.inf
            continue
        # The step changes the velocity by this much, which bounds its part in the error estimate.
        change = np.sqrt(abs(gradient @ step) / action.scale)
        if not far and (change < 1e-3 and change < 0.05 * action.errors.sum()):
            break
        if not far and size < tolerance and Solution(action, size).error < tolerance:
            break
        if 0.7 * previous < size < 1e-6 and size < 1e4 * action.noise.sum() + tolerance:
            break
        better, fraction, left = _search(action, step, gradient @ step)
        blocks = blocks + 1 if left and fraction < 0.05 else 0
        if better is None and far:
            far = False
        elif better is None or (blocks > 3 and not action.problem.repulsion):
            return Solution(better or action, size, left)
        else:
            action, previous = better, size if fraction == 1 else np.inf
            far = far and size * fraction > FAR
    return Solution(action, size)
