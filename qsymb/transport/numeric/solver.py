"""The path of least action to a chosen accuracy: first raise the degree, then split the pieces."""

from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from qsymb.core import NotConverged, check_memory, limits, one_blas_thread, progress
from qsymb.geometry.legendre import Spline, gauss, gauss_basis, piece_rows
from qsymb.transport.means import arithmetic, wasserstein_mean
from qsymb.transport.numeric.action import Action, Problem, node_count
from qsymb.transport.numeric.newton import Barrier, Minimum, minimise
from qsymb.transport.numeric.sweep import Sweep

TOLERANCE = 1e-10
BOUNDARY_TOLERANCE = 1e-6
PRESSED_TOLERANCE = 1e-5
# An end with an eigenvalue below this counts as lying on the boundary.
PURE = 1e-11

FIRST_DEGREE = 10
# A pure end needs many pieces, and less accuracy.
_PURE_DEGREE = 6
_PIECE_DEGREE = 10
_MAX_DEGREE = 20
_MAX_PIECES = 200
_MAX_ROUNDS = 30
_THREADED_SIZE = 200


@dataclass(frozen=True, eq=False)
class Solution:
    """A spline with its action, the `momentum` of `Minimum`, and its relative `error`.

    Each piece has its part of that in `errors`, and in `decays` the factor by which two more
    degrees shrink it. The path is `barred` if it needed the barrier, and `pressed` if it
    follows the fading barrier towards the boundary.
    """

    action: Action
    momentum: np.ndarray
    errors: np.ndarray
    decays: np.ndarray
    error: float
    barred: bool
    pressed: bool

    @property
    def _leans(self) -> bool:
        """Whether the path presses on the boundary, under a mean that does not repel it."""
        return self.pressed and wasserstein_mean(self.action.problem.mean) is arithmetic

    @property
    def goal(self) -> float:
        """The error to aim for."""
        least = self.action.problem.least
        touches = least <= PURE or (self._leans and self.action.least < least)
        return BOUNDARY_TOLERANCE if touches else TOLERANCE

    @property
    def tolerance(self) -> float:
        """The error to accept. Where the states' own rounding decides, no solver can do better."""
        if self.pressed:
            return PRESSED_TOLERANCE if self._leans else BOUNDARY_TOLERANCE
        rounding = 10 * self.action.rounding / self.action.scale
        return max(self.goal, min(rounding, BOUNDARY_TOLERANCE))


def check_fits(problem: Problem) -> None:
    """Raise `TooLarge` if even a smooth path would not fit in memory."""
    what = f"A path over all states of dimension {problem.calculus.space.dimension}"
    remedy = "Restrict it to a Model, and use its metric with numeric=True."
    check_memory(what, problem.n_bytes(1, FIRST_DEGREE + 2), remedy)


def solve(problem: Problem, sharpen: bool = False) -> Solution:
    """Return the best path found; the caller compares its `error` with its `tolerance`.

    The points of a path are only as good as the square root of its cost. To `sharpen` it is to
    solve once more at twice the degree, which squares the error.
    """
    check_fits(problem)
    is_small = len(problem.calculus.space.basis) < _THREADED_SIZE
    with progress(None, "Transport") as bar, one_blas_thread() if is_small else nullcontext():
        best = _adapt(problem, bar)
        worthwhile = best.error <= best.goal == TOLERANCE and not best.pressed
        return _sharpened(best, bar) if sharpen and worthwhile else best


def _adapt(problem: Problem, bar: Any) -> Solution:
    goal, gap = (TOLERANCE, None) if problem.least > PURE else (BOUNDARY_TOLERANCE, 0.1)
    solution = best = _settle(_first_guess(problem), goal, gap, bar)
    stalled = 0
    for _ in range(_MAX_ROUNDS):
        if best.error <= best.goal or stalled > 3:
            break
        finer = _admit(problem, _refine(solution))
        if finer is None:
            break
        gap = min(0.1, solution.error / 10) if solution.barred else None
        solution = _settle(finer, solution.goal, gap, bar)
        stalled = 0 if solution.error < 0.7 * best.error else stalled + 1
        best = min(best, solution, key=lambda found: found.error / found.goal)
    return best


def _first_guess(problem: Problem) -> Action:
    """Return the straight line, bent towards the centre if it runs near the boundary."""
    space, degree = problem.calculus.space, FIRST_DEGREE if problem.least > PURE else _PURE_DEGREE
    chord = space.coordinates(problem.end - problem.start)
    line = Spline.polygon(np.array([0.0, 1.0]), np.stack([0 * chord, chord]), degree)
    size = np.linalg.norm(chord) * np.sqrt(space.scale) + problem.beta
    if problem.least < 1e-3 * size:
        line.coefficients[1] = min(size, 1) / 2 * space.coordinates(problem.start + problem.end) / 2
    if problem.brakes:
        # Run along the same curve from rest to rest.
        t, weights = gauss(degree)
        velocities = line.derivative(t**2 * (3 - 2 * t)) * (6 * t * (1 - t) * weights)[:, None]
        line.coefficients[1:-1] = gauss_basis(degree, degree)[1].T[1:-1] @ velocities
    action = _admit(problem, line)
    if action is None:
        raise NotConverged("The Laplacian is singular to rounding between these states.")
    return action


def _admit(problem: Problem, spline: Spline | None) -> Action | None:
    """Return the action of `spline`, moved towards the centre where its nodes are not faithful."""
    if spline is None or problem.n_bytes(len(spline.widths), spline.degree) > limits.MAX_BYTES:
        return None
    space, degree, pieces = problem.calculus.space, spline.degree, len(spline.widths)
    nodes = gauss(node_count(degree))[0]
    for attempt in range(12):
        if action := problem.evaluate(spline):
            return action
        states = problem.states(spline.at_nodes(len(nodes)))
        lacks = np.maximum(1e-16 * 4**attempt - problem.least_eigenvalues(states), 0)
        lacks *= 2 * space.dimension
        coefficients = spline.coefficients.copy()
        outward = coefficients[::degree] + space.coordinates(problem.start)
        # A piece is lifted by its vertices, and by its first bubble if it has a fixed end.
        lifts = np.minimum(lacks.max(axis=1), 0.5)
        coefficients[degree:-1:degree] -= np.maximum(lifts[1:], lifts[:-1])[:, None] * outward[1:-1]
        for piece, end in {(0, 0), (pieces - 1, -1)}:
            lift = min((lacks[piece] / (nodes * (1 - nodes))).max(), 1) / np.sqrt(3)
            coefficients[piece * degree + 1] += lift * outward[end]
        spline = Spline(spline.breaks, coefficients)
    return None


def _settle(action: Action, goal: float, gap: float | None, bar: Any) -> Solution:
    """Minimise on one mesh: freely if that works, and otherwise with a barrier that fades."""
    if gap is None:
        found = minimise(action, 0.01 * goal, bar)
        if found.settled:
            return _judge(found, found.sweep)
        gap = 0.01
    barrier, least = Barrier(action, gap * action.scale), 0.0
    while True:
        found = minimise(action, 0.01 * goal, bar, barrier)
        action, before, least = found.action, least, found.action.least
        sweep = Sweep(action)
        floor = max(0.1 * sweep.tails()[:, 1].sum(), 0.1 * goal * action.scale)
        if not found.settled or (barrier.gap <= floor and before):
            return _judge(found, sweep, barrier.gap, least < 0.3 * before)
        barrier.lower(barrier.gap / 10)


def _judge(found: Minimum, sweep: Sweep, gap: float = 0.0, pressed: bool = False) -> Solution:
    """Estimate the error by continuing the decay of each piece's last modes, with a margin."""
    action = found.action
    earlier, last = sweep.tails().T / action.scale
    decays = np.clip(last / (earlier + 1e-300), 1e-6, 0.9)
    errors = last * np.clip(20 * decays, 0.3, 10)
    # Nodes can also miss a singularity of the metric at an end, which the modes barely feel.
    missed = 3 * action.quadrature_errors() / action.scale
    errors += np.where(np.isnan(missed), 300 * last, missed)
    others = (2 if found.settled else 20) * found.gain + action.rounding + gap
    error = float(errors.sum() + others / action.scale)
    return Solution(action, found.momentum, errors, decays, error, gap > 0, pressed)


def _with_degree(spline: Spline, degree: int) -> Spline:
    """Return the curve with modes added as zeros, or dropped."""
    pieces, kept = len(spline.widths), slice(1, min(degree, spline.degree))
    result = Spline.polygon(spline.breaks, spline.coefficients[:: spline.degree], degree)
    bubbles = spline.coefficients[piece_rows(pieces, spline.degree)[:, kept]]
    result.coefficients[piece_rows(pieces, degree)[:, kept]] = bubbles
    return result


def _refine(solution: Solution) -> Spline | None:
    spline, errors, goal = solution.action.spline, solution.errors, solution.goal
    if len(errors) == 1 and not solution.barred:
        # Coefficients fall more slowly later on than at first.
        pairs = np.log(goal / solution.error) / np.log(min(2 * solution.decays[0], 0.9))
        degree = spline.degree + 2 * max(1, int(np.ceil(pairs)))
        if degree <= _MAX_DEGREE:
            return _with_degree(spline, degree)
    worst = (errors >= max(0.3 * goal / len(errors), errors.max() / 100)) & (spline.widths > 1e-11)
    if len(errors) + worst.sum() > _MAX_PIECES:
        return None
    # Slow decay at an end marks a singularity there, which calls for a geometric mesh.
    graded = worst & (solution.decays > 0.02)
    cuts = list(graded[0] * spline.widths[0] / np.array([4, 16]))
    cuts += list(1 - graded[-1] * spline.widths[-1] / np.array([4, 16]))
    worst[[0, -1]] &= ~graded[[0, -1]]
    spline = spline.refined(np.concatenate([cuts, (spline.breaks[:-1] + spline.widths / 2)[worst]]))
    return _with_degree(spline, _PIECE_DEGREE) if goal == TOLERANCE else spline


def _sharpened(solution: Solution, bar: Any) -> Solution:
    spline, problem = solution.action.spline, solution.action.problem
    action = _admit(problem, _with_degree(spline, 2 * spline.degree))
    found = minimise(action, max(1e-15, action.rounding / action.scale), bar) if action else None
    action = problem.evaluate(found.stepped()) if found and found.settled else None
    if found is None or action is None:
        return solution
    sharper = _judge(replace(found, action=action), found.sweep)
    return sharper if sharper.error < 2 * solution.error else solution
