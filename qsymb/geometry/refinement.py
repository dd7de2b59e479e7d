"""The local minimum of the action near a first guess, on breaks chosen to meet a tolerance."""

from dataclasses import replace

import numpy as np

from qsymb.core.limits import MAX_BYTES
from qsymb.geometry.action import DEGREE, NODES, Action
from qsymb.geometry.chart import BOUNDARY_TOLERANCE
from qsymb.geometry.legendre import Spline, gauss, piece_rows
from qsymb.geometry.newton import Solution, newton

MAX_ROUNDS = 40
MAX_PIECES = 200
NARROWEST = 1e-13


def piece_bytes(p: int) -> int:
    """Return the working memory for one piece of a path with p coordinates."""
    return 8 * (8 * ((DEGREE + 1) * p) ** 2 + 2 * NODES * p**4)


def _split(action: Action, chosen: np.ndarray, shares: np.ndarray) -> Action | None:
    """Return the path with the chosen pieces cut, and straightened where it leaves the domain."""
    problem, old = action.problem, action.spline
    most = min(MAX_PIECES, MAX_BYTES // piece_bytes(action.points.shape[1]))
    if not 0 < chosen.sum() <= most - len(chosen):
        return None
    spline = old.refined((old.breaks[:-1] + shares * old.widths)[chosen])
    if result := problem.evaluate(spline):
        return result
    vertices = spline.coefficients[::DEGREE]
    times = (old.breaks[:-1, None] + np.outer(old.widths, gauss(NODES)[0])).ravel()
    for vertex in 1 + np.flatnonzero(~problem.chart.usable(vertices[1:-1])):
        vertices[vertex] = action.points[np.abs(times - spline.breaks[vertex]).argmin()]
    bubbles = piece_rows(len(spline.widths), DEGREE)[:, 1:-1]
    for share in (0.99, 0.9, 0.5, 0.0):
        stray = ~problem.chart.usable(spline.at_nodes(NODES)).all(axis=1)
        spline.coefficients[bubbles[stray]] *= share
    return problem.evaluate(spline)


def _retimed(action: Action) -> Action | None:
    """Return the same curve at a nearly even speed, by cutting pieces and rescaling their times.

    A wrong speed is what takes Newton's method longest to mend, and a piece in which it varies
    widely may hide much of its length from the quadrature. Returns None for a curve whose length
    seems to be infinite.
    """
    if action.problem.potential or action.kinetic.max() < 25 * action.kinetic.min():
        return action
    for _ in range(24):
        speeds = np.sqrt(np.abs(action.kinetic)).reshape(-1, NODES)
        lengths = (action.weights.reshape(-1, NODES) * speeds).sum(axis=1)
        breaks = np.append(0, np.cumsum(np.maximum(lengths, 10 * NARROWEST * lengths.sum())))
        spline = Spline(breaks / breaks[-1], action.spline.coefficients)
        action = action.problem.evaluate(spline) or action
        uneven = (speeds.max(axis=1) > 5 * speeds.mean(axis=1)) & (lengths > 1e-3 * lengths.sum())
        fastest = speeds.argmax(axis=1)
        shares = np.select([fastest == 0, fastest == NODES - 1], [1 / 8, 7 / 8], 1 / 2)
        finer = _split(action, uneven, shares)
        if finer is None:
            return None if lengths[uneven].sum() > 0.02 * lengths.sum() else action
        action = finer
    return None


def _refined(solution: Solution, tolerance: float) -> Action | None:
    """Return the path with those pieces cut that cause the largest errors."""
    action = solution.action
    errors, widths = action.errors, action.spline.widths
    worst = errors > max(tolerance / (2 * len(errors)), errors.max() / 10, solution.residual / 10)
    worst &= (errors > 2 * action.noise) & (widths > NARROWEST)
    shares = np.full(len(errors), 0.5)
    # Trouble that persists at an end is a singularity there, which geometric grading resolves.
    for side in (0, -1):
        if len(errors) > 1:
            share = 1 / 8 if errors[side] > 1e-5 * widths[side] else 1 / 3
            shares[side] = 1 - share if side else share
    return _split(action, worst, shares)


def relax(action: Action, tolerance: float, far: bool = True) -> Solution:
    """Return the nearest minimum, cutting pieces until it meets `tolerance` or stops improving."""
    start = _retimed(action) if far else action
    if start is None:
        return Solution(action, np.inf)
    best = solution = newton(start, tolerance, far)
    stalled = 0
    for _ in range(MAX_ROUNDS):
        if solution.error <= tolerance or stalled > (1 if best.error < 1e-7 else 4):
            break
        finer = _refined(solution, tolerance)
        far = solution.residual > 0.05
        if finer is None and (solution.blocked or solution.residual < 1e-6):
            break
        before = solution.action
        start = _retimed(finer or before) if far else finer or before
        if start is None:
            break
        solution = newton(start, tolerance, far)
        shorter = solution.action.value < before.value - 0.01 * before.scale
        if shorter or solution.error < best.error:
            stalled = 0 if shorter or solution.error < 0.7 * best.error else stalled + 1
            best = solution
        else:
            stalled += 1
        stalled += 2 * solution.blocked
    return best


def relax_against_boundary(action: Action, tolerance: float) -> Solution:
    """Return the least action among paths that may touch the boundary, by a fading barrier."""
    plain, stages = action.problem, [Solution(action, np.inf, True)]
    conditions = plain.chart.margins(action.points[:1]).shape[1]
    best, weight, ratio = stages[0], 1.0, 10.0
    while stages[-1].error > tolerance and ratio > 1.5:
        trial, action = weight / ratio, stages[-1].action
        start = replace(plain, repulsion=trial * action.scale).evaluate(action.spline)
        if start is None:
            break
        found = relax(start, max(trial / 20, tolerance / 4), far=trial > 0.05)
        # The barrier raises the cost by at most its weight for each condition.
        stage = Solution(found.action, found.residual + trial * conditions / 2, True)
        if stage.error < stages[-1].error / ratio**0.5:
            stages.append(stage)
            best, weight = min(best, stage, key=lambda solution: solution.error), trial
            if len(stages) > 3 and best.error > BOUNDARY_TOLERANCE:
                best = min(best, _extrapolated(stages, found), key=lambda solution: solution.error)
            if best.error < BOUNDARY_TOLERANCE and found.action.noise.sum() > tolerance:
                break
        elif best.error < BOUNDARY_TOLERANCE or weight == 1:
            break
        else:
            ratio **= 0.5
    return best


def _extrapolated(stages: list[Solution], last: Solution) -> Solution:
    """Return the last stage with its cost, which is nearly linear in the barrier, taken to zero."""
    weights, costs = np.array([(s.action.problem.repulsion, s.action.cost) for s in stages[-3:]]).T
    limits = costs[1:] - weights[1:] * np.diff(costs) / np.diff(weights)
    doubt = abs(limits[1] - limits[0]) / last.action.scale
    return Solution(last.action, last.residual + doubt, True, costs[-1] - limits[1])
