"""The local minimum of the action near a given spline, to a chosen accuracy."""

from dataclasses import dataclass, replace

import numpy as np
import scipy

from qsymb.core.limits import MAX_BYTES
from qsymb.geometry.action import DEGREE, NODES, Action, Problem
from qsymb.geometry.chart import BOUNDARY_TOLERANCE, EPSILON
from qsymb.geometry.legendre import Spline, gauss, piece_rows

MAX_STEPS = 40
MAX_ROUNDS = 40
MAX_PIECES = 256


def piece_bytes(p: int) -> int:
    """Return the working memory for one piece of a path with p coordinates."""
    return 8 * (6 * ((DEGREE + 1) * p) ** 2 + 2 * NODES * p**4)


@dataclass(frozen=True, eq=False)
class Solution:
    """A path with its relative error. It is `blocked` if the boundary stopped the search."""

    action: Action
    error: float
    blocked: bool = False


def _factor(action: Action) -> tuple[np.ndarray, np.ndarray | None]:
    """Return a Cholesky factor of the Hessian, and the stiffness if some had to be added."""
    hessian = action.hessian()
    factor, failed = scipy.linalg.lapack.dpbtrf(hessian, lower=1)
    if not failed:
        return factor, None
    stiffness = action.stiffness()
    for shift in 4.0 ** np.arange(-4, 30):
        if not scipy.linalg.lapack.dpbtrf(hessian + shift * stiffness, lower=1)[1]:
            break
    return scipy.linalg.lapack.dpbtrf(hessian + 1.5 * shift * stiffness, lower=1)[0], stiffness


def _padded(action: Action, vector: np.ndarray) -> np.ndarray:
    step = np.zeros_like(action.spline.coefficients)
    step[1:-1] = vector.reshape(-1, step.shape[1])
    return step


def _search(action: Action, step: np.ndarray, slope: float) -> tuple[Action | None, float, bool]:
    """Backtrack along `step`: return the better path, the fraction used, and if any left the domain."""
    spline, fraction, left = action.spline, 1.0, False
    while fraction > 1e-7:
        trial = action.problem.evaluate(
            Spline(spline.breaks, spline.coefficients + fraction * step)
        )
        if trial is None:
            left = True
        elif trial.value <= action.value + 1e-3 * fraction * slope:
            return trial, fraction, left
        else:
            noise = 8 * action.noise.sum() + 1e-3 * action.problem.chart.tolerance
            if max(trial.value - action.value, -slope) <= noise * action.scale:
                return trial, fraction, left
        fraction /= 2 if fraction > 0.1 else 4
    return None, 0.0, left


def _leave_saddle(action: Action, factor: np.ndarray, stiffness: np.ndarray) -> Action | None:
    """Return a shorter path along the direction of most negative curvature, if there is one."""
    vector = np.cos(np.arange(factor.shape[1]) ** 2)
    for _ in range(20):
        vector = scipy.linalg.blas.dsbmv(len(stiffness) - 1, 1.0, stiffness, vector, lower=1)
        vector = scipy.linalg.lapack.dpbtrs(factor, vector, lower=1)[0]
        vector /= np.abs(vector).max()
    step, spline = _padded(action, vector), action.spline
    step /= action.size(step) * (-1 if vector @ action.gradient() > 0 else 1)
    for size in 0.2 / 4.0 ** np.arange(6):
        trial = action.problem.evaluate(Spline(spline.breaks, spline.coefficients + size * step))
        if trial and trial.value < action.value - 1e-13 * action.scale:
            return trial
    return None


def _newton(action: Action, tolerance: float) -> Solution:
    """Minimise on fixed breaks, until the steps are smaller than the error of those breaks."""
    previous, blocked = np.inf, 0
    factor, stiffness = _factor(action)
    for count in range(MAX_STEPS):
        gradient = action.gradient()
        vector = scipy.linalg.lapack.dpbtrs(factor, -gradient, lower=1)[0]
        step = _padded(action, vector)
        size = action.size(step)
        # An old factor serves for as long as it shrinks the steps quickly.
        if count and not (size < 0.02 * previous and previous < 0.02 and stiffness is None):
            factor, stiffness = _factor(action)
            vector = scipy.linalg.lapack.dpbtrs(factor, -gradient, lower=1)[0]
            step = _padded(action, vector)
            size = action.size(step)
        if not np.isfinite(size):
            return Solution(action, np.inf)
        if stiffness is not None and size < 1e-3:
            if lower := _leave_saddle(action, factor, stiffness):
                action, previous = lower, 0.0
                continue
        elif size < 1e-2 and size < 0.01 * action.errors.max() and not action.problem.repulsion:
            break
        if size < 0.1 * tolerance or 0.7 * previous < size < BOUNDARY_TOLERANCE * 0.1:
            break
        better, fraction, left = _search(action, step, gradient @ vector)
        blocked = blocked + 1 if left and fraction < 0.05 else 0
        if better is None or (blocked > 3 and not action.problem.repulsion):
            return Solution(better or action, 2 * size + action.errors.sum(), left)
        action, previous = better, size if fraction == 1 else 0.0
        previous = previous or np.nan
    return Solution(action, 2 * size + action.errors.sum() + action.noise.sum() + 8 * EPSILON)


def _cuts(action: Action, tolerance: float) -> np.ndarray:
    """Return the times at which to split the pieces with the largest errors."""
    errors, widths = action.errors, action.spline.widths
    worst = errors > max(tolerance / (2 * len(errors)), errors.max() / 30)
    worst &= (errors > 2 * action.noise) & (widths > 1e-13)
    shares = np.full(len(errors), 0.5)
    # Trouble that persists at an end is a singularity there, which geometric grading resolves.
    if widths[0] <= 0.5:
        shares[0] = 1 / 8 if errors[0] > 1e-4 * widths[0] else 1 / 4
    if widths[-1] <= 0.5:
        shares[-1] = 7 / 8 if errors[-1] > 1e-4 * widths[-1] else 3 / 4
    return (action.spline.breaks[:-1] + shares * widths)[worst]


def _split(action: Action, cuts: np.ndarray) -> Action | None:
    """Return the path with more breaks, straightened where its new nodes leave the domain."""
    problem, spline = action.problem, action.spline.refined(cuts)
    if result := problem.evaluate(spline):
        return result
    vertices = spline.coefficients[::DEGREE]
    times = (
        action.spline.breaks[:-1, None] + np.outer(action.spline.widths, gauss(NODES)[0])
    ).ravel()
    for vertex in 1 + np.flatnonzero(~problem.chart.usable(vertices[1:-1])):
        vertices[vertex] = action.points[np.abs(times - spline.breaks[vertex]).argmin()]
    bubbles = piece_rows(len(spline.widths), DEGREE)[:, 1:-1]
    for share in (0.99, 0.9, 0.5, 0.0):
        stray = ~problem.chart.usable(spline.at_nodes(NODES)).all(axis=1)
        spline.coefficients[bubbles[stray]] *= share
    return problem.evaluate(spline)


def relax(action: Action, tolerance: float) -> Solution:
    """Return the nearest minimum, splitting pieces until it meets `tolerance` or stops improving."""
    best = solution = _newton(action, tolerance)
    most = min(MAX_PIECES, MAX_BYTES // piece_bytes(action.points.shape[1]))
    stalled = 0
    for _ in range(MAX_ROUNDS):
        if solution.error <= tolerance or stalled > (1 if best.error < 1e-7 else 4):
            break
        cuts = _cuts(solution.action, tolerance)
        if not 0 < len(cuts) <= most - len(solution.action.spline.widths):
            break
        finer = _split(solution.action, cuts)
        if finer is None:
            return replace(best, blocked=True)
        solution = _newton(finer, tolerance)
        stalled = 0 if solution.error < 0.7 * best.error else stalled + 1 + solution.blocked
        best = min(best, solution, key=lambda found: found.error)
    return best


def relax_against_boundary(action: Action, tolerance: float) -> Solution:
    """Return the least action among paths that may touch the boundary, by a fading barrier."""
    best = Solution(action, np.inf, True)
    plain: Problem = action.problem
    for weight in 10.0 ** np.arange(-2, np.log10(tolerance) - 2.5, -1):
        start = replace(plain, repulsion=weight * action.scale).evaluate(action.spline)
        if start is None:
            break
        solution = relax(start, max(weight / 10, tolerance / 4))
        action = solution.action
        # The barrier raises the cost by at most its weight for each condition.
        error = solution.error + 2 * weight * plain.chart.margins(action.points[:1]).shape[1]
        if error < best.error:
            best = Solution(action, error, True)
        elif best.error < 1e-3:
            break
        if error < tolerance:
            break
    return best
