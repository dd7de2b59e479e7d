"""Paths of least action between two points."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from qsymb.core import EPSILON, InvalidInput, NotConverged, check_memory
from qsymb.geometry.action import DEGREE, NODES, Action, Potential, Problem
from qsymb.geometry.chart import BOUNDARY_TOLERANCE, Chart, quadratic, show
from qsymb.geometry.legendre import Spline, basis, piece_rows
from qsymb.geometry.newton import Solution
from qsymb.geometry.path import Path
from qsymb.geometry.refinement import piece_bytes, relax, relax_against_boundary
from qsymb.geometry.routes import detours, routes

if TYPE_CHECKING:
    from qsymb.geometry.metric import Metric


def least_action(metric: Metric, start: Any, end: Any, potential: Potential | None = None) -> Path:
    """Return the path from `start` to `end` in the domain that minimises ∫ (x′·G·x′ + V(x)) dt.

    `potential` takes points (n, p) of the domain to V (n,) and ∇V (n, p). With none, the path is
    the shortest geodesic. Either end may lie on the boundary.

    >>> import sympy as sp
    >>> from qsymb.geometry import Metric
    >>> line = Metric([[1]], [sp.Symbol("x")])
    >>> spring = least_action(line, [0], [1], lambda x: (x[:, 0] ** 2, 2 * x))
    >>> round(spring.cost, 10)  # coth 1
    1.3130352855
    """
    chart = metric.chart
    ends = np.stack([chart.point(start, "start"), chart.point(end, "end")])
    check_memory("This path", piece_bytes(ends.shape[1]), "Use fewer parameters.")
    sizes = np.abs(ends).max(axis=0) + np.abs(ends[1] - ends[0]).max()
    problem = Problem(chart, potential, np.where(sizes > 0, sizes, 1.0))
    line = Spline.polygon(np.array([0.0, 1.0]), ends, DEGREE)
    with np.errstate(all="ignore"):
        edges = _check_ends(problem, line)
        if potential is None and (ends[0] == ends[1]).all():
            return Path(line, 0.0, 0.0, 0.0, labels=chart.labels)
        found = _search(problem, _unwound(problem, line, edges), edges)
    action = found.action
    length = action.length if potential else float(np.sqrt(found.cost))
    path = Path(action.spline, length, found.cost, found.error, labels=chart.labels)
    if _converged(found):
        return path
    raise NotConverged(
        f"The path from {show(ends[0])} to {show(ends[1])} reached a relative error of only "
        f"{path.error:.1e}, at length {length:.6g}. An end may be infinitely far away, or the "
        "shortest way may cross a singularity of the coordinates: if one is an angle, shift it "
        "by 2π to bring the ends within π, or use Cartesian coordinates.",
        best=path,
    )


def _check_ends(problem: Problem, line: Spline) -> list[int]:
    """Return which ends (0, −1) are on the boundary, to rounding; raise if one is beyond it."""
    chart, ends = problem.chart, line.coefficients[[0, -1]]
    backwards = ends - ends[::-1]
    nearby = ends + 8 * EPSILON * np.abs(ends) * np.sign(backwards)
    edges = -np.flatnonzero(~chart.usable(np.stack([ends, nearby])).all(axis=0))
    for side in edges:
        point, name = ends[side], ("start", "end")[side]
        axes = np.diag(problem.sizes)
        nudges = np.vstack([ends[1 + side] - point, -point, axes, -axes])
        if chart.usable(point + 1e-11 * nudges).any():
            continue
        _check_regular(chart, line.at_nodes(5)[0])
        margin = chart.margins(point[None]).min(initial=np.inf)
        if abs(margin) <= 1e-12 or (margin > 0 and chart.usable(point + 1e-7 * nudges).any()):
            continue
        if margin > 0:
            chart.check_regular(point[None], chart.checked_jets(point[None], 0, name)[0])
        raise chart.outside(point, name)
    return edges.tolist()


def _with_poles(problem: Problem, guess: Spline, edges: list[int]) -> Problem:
    """Return the problem with the directions in which G grows like 1/distance at each end."""
    poles = {}
    for side in edges:
        end = guess.coefficients[side]
        inward = guess.at_nodes(3)[side, side] - end
        near, nearer = problem.chart.matrices(end + np.outer([1e-10, 1e-12], inward))
        if np.isfinite(near + nearer).all():
            values, vectors = np.linalg.eigh(nearer)
            ratios = values / quadratic(near, vectors.T)
            stiff = (ratios > 85) & (ratios < 120) & (values > 1e-6 * values[-1])
            if stiff.any():
                poles[side] = (vectors[:, stiff] * np.sqrt(values[stiff])).T
    return replace(problem, poles=poles)


def _braked(guess: Spline, poles: dict[int, np.ndarray]) -> Spline:
    """Return the guess with a cubic added that takes away its speed at the poles."""
    coefficients, widths = guess.coefficients.copy(), guess.widths
    rows = piece_rows(len(widths), DEGREE)
    slopes = basis(DEGREE, np.array([0.0, 1.0]))[1]
    for side in poles:
        excess = np.zeros((2, coefficients.shape[1]))
        excess[side] = slopes[side] @ coefficients[rows[side]]
        coefficients[rows[side, 1:3]] -= np.linalg.solve(slopes[:, 1:3], excess)
    return Spline(guess.breaks, coefficients)


def _check_regular(chart: Chart, points: np.ndarray) -> None:
    """Raise if the metric is singular at all those of the points that lie in the domain."""
    points = points[chart.inside(points)]
    if len(points):
        matrices = chart.source.jets(points, 0)[0]
        chart.check_somewhere_regular(points, matrices)


def _converged(solution: Solution) -> bool:
    """Say whether the tolerance is met, or the looser one for a path that floats cannot resolve."""
    action = solution.action
    chart = action.problem.chart
    if solution.error <= chart.tolerance or not solution.error <= BOUNDARY_TOLERANCE:
        return solution.error <= chart.tolerance
    if solution.blocked or solution.error < 1e4 * action.noise.sum():
        return True
    ends = action.spline.coefficients[[0, -1]]
    beyond = ends + 1e-5 * (ends - action.spline(np.array([0.1, 0.9])))
    return not chart.usable(np.stack([ends, beyond])).all() or _spread(action) > 1e4


def _spread(action: Action) -> float:
    """Return the largest factor by which G changes, in any direction, along the path."""
    values = np.abs(np.linalg.eigvalsh(action.jets[0]))
    return float((values.max(axis=0) / values.min(axis=0)).max())


def _confined(solution: Solution) -> Solution | None:
    """Return the solution unless it leaves the domain between the nodes that the solver saw.

    An excursion within the looser tolerance only adds to its error.
    """
    action = solution.action
    chart, sizes = action.problem.chart, action.problem.sizes
    points = action.spline.at_nodes(4 * NODES if chart.order == 2 else NODES + 1)
    points = points.reshape(-1, len(sizes))[4:-4]
    strays = points[~chart.inside(points)]
    if not len(strays):
        return solution
    axes = np.vstack([np.diag(sizes), -np.diag(sizes)])[:, None]
    for depth in 10.0 ** np.arange(-12, -6):
        nudged = (strays + depth * axes).reshape(-1, len(sizes))
        if chart.inside(nudged).reshape(len(axes), -1).any(axis=0).all():
            return replace(solution, residual=solution.residual + depth, blocked=True)
    return None


def _settle(problem: Problem, guess: Spline, edges: list[int]) -> Solution | None:
    """Return the local minimum that `guess` leads to, or None if it is not in the domain."""
    if edges:
        problem = _with_poles(problem, guess, edges)
        guess = _braked(guess, problem.poles)
    chart, start = problem.chart, problem.evaluate(guess)
    if start is None:
        return None
    chart.check_somewhere_regular(start.points[::9], start.jets[0][::9])
    rough = relax(start, chart.tolerance)
    free = _confined(rough)
    if free and _converged(free) and not (free.blocked and free.error > 1e-7):
        return free
    if not (chart.margins(start.points[:1]).size and np.isfinite(rough.error)):
        return free
    pressed = _confined(relax_against_boundary(start, chart.tolerance))
    return min(filter(None, (free, pressed)), key=lambda solution: solution.error, default=None)


def _unwound(problem: Problem, line: Spline, edges: list[int]) -> Spline:
    """Return the line, with whole turns taken off the end in each coordinate that is an angle.

    An angle is a coordinate of period 2π whose circles shrink to a point, as at a sphere's poles.
    Ends more than π apart in it have no geodesic between them: paths shorten towards that point.
    """
    chart, ends = problem.chart, line.coefficients[[0, -1]]
    turns = np.round((ends[1] - ends[0]) / (2 * np.pi))
    if not turns.any() or len(turns) == 1:
        return line
    points = line.at_nodes(3)[0]
    matrices = chart.matrices(points)
    for axis in np.flatnonzero(turns):
        shifted = chart.matrices(points - 2 * np.pi * turns[axis] * np.eye(len(turns))[axis])
        turns[axis] *= np.allclose(shifted, matrices, rtol=1e-7, atol=1e-9 * np.abs(matrices).max())
    start = problem.evaluate(line) if turns.any() else None
    if start is None:
        return line
    along = np.diagonal(relax(start, 1e-4).action.jets[0], axis1=1, axis2=2)
    shrinks = along.min(axis=0) < 1e-3 * np.minimum(along[0], along[-1])
    shares = along / along.sum(axis=1, keepdims=True)
    shrinks &= shares.min(axis=0) < 1e-3 * np.minimum(shares[0], shares[-1])
    ends[1] -= 2 * np.pi * turns * shrinks
    return Spline.polygon(line.breaks, ends, DEGREE)


def _search(problem: Problem, line: Spline, edges: list[int]) -> Solution:
    """Return the least of the local minima that the straight line and other guesses lead to."""
    ends = line.coefficients[[0, -1]]
    found = [_settle(problem, line, edges)]
    if found[0] and _converged(found[0]) and not found[0].blocked:
        guesses = detours(found[0].action)
    else:
        _check_regular(problem.chart, line.at_nodes(5)[0])
        guesses = routes(problem, ends)
    found += [_settle(problem, guess, edges) for guess in guesses]
    solutions = [solution for solution in found if solution]
    if not solutions:
        raise InvalidInput(
            f"No path inside the domain was found from start {show(ends[0])} to end "
            f"{show(ends[1])}. They may lie in separate parts of it."
        )

    # A rough path that is surely shorter than a converged one shows that one not to be the answer.
    def upper_bound(solution: Solution) -> float:
        doubt = 0 if _converged(solution) else 1e-6 + 3 * solution.error
        return solution.cost + (solution.error + doubt) * solution.action.scale

    return min(solutions, key=upper_bound)
