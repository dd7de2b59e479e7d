"""Paths from initial values: geodesics from a velocity, and gradient flows.

Both take long steps of Gauss collocation, so that each pass evaluates the metric on a whole
batch of points at once.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import scipy

from qsymb.core import EPSILON, InvalidInput, NotConverged
from qsymb.geometry.chart import BOUNDARY_TOLERANCE, Chart, quadratic, show
from qsymb.geometry.legendre import Spline, gauss, gauss_basis, read_only
from qsymb.geometry.path import Path

NODES = 24
MAX_PASSES = 40
MAX_STEPS = 5000


@lru_cache(maxsize=1)
def _collocation() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the maps from rates at the nodes to their integral there, to its coefficients
    (the bubbles, then the whole change), and to the part of them in the last two degrees."""
    values, slopes = gauss_basis(NODES, NODES)
    project = slopes[:, 1:].T * gauss(NODES)[1]
    tail = slopes[:, -3:-1] @ project[-3:-1]
    return read_only(values[:, 1:] @ project), read_only(project), read_only(tail)


@lru_cache(maxsize=4)
def _twice_and_once(width: float) -> np.ndarray:
    """Return, for each node of a step, the rows that integrate up to it twice and once."""
    once = width * _collocation()[0]
    return read_only(np.stack([once @ once, once], axis=1).reshape(-1, NODES))


@dataclass(frozen=True, eq=False)
class _Step:
    """The solution over one step: points and velocities at the nodes, and the final velocity."""

    points: np.ndarray
    velocities: np.ndarray
    final_velocity: np.ndarray


Advance = Callable[[np.ndarray, np.ndarray, np.ndarray, float], _Step | None]


def _march(
    chart: Chart, advance: Advance, point: np.ndarray, velocity: np.ndarray, time: float, kind: str
) -> Path:
    """Chain calls of `advance(point, velocity, units, width)`, each as wide as accuracy allows."""
    _, project, tail = _collocation()
    weights, tolerance = gauss(NODES)[1], chart.tolerance
    matrix = chart.start(point)
    breaks, rows = [0.0], [point[None]]
    length = cost = error = rounding = 0.0
    first_speed = speed = math.sqrt(velocity.dot(matrix).dot(velocity))
    width, first_rounding = time, EPSILON * np.sqrt(matrix.diagonal()).dot(abs(point))

    def so_far() -> Path:
        spline = Spline(np.array(breaks), np.concatenate(rows))
        relative = float(error / length + 8 * EPSILON) if length else 0.0
        return Path(spline, float(length), float(cost), relative, breaks[-1], chart.labels)

    for _ in range(MAX_STEPS):
        left = time - breaks[-1]
        width = left if width > 0.9 * left else width
        if width <= 1e-13 * breaks[-1] or width < 1e-100 * time:
            break
        if width < left and speed * width < rounding and kind == "geodesic":
            break
        step = advance(point, velocity, np.sqrt(matrix.diagonal()), width)
        jets = step and chart.jets(step.points, 0)
        if not (step and jets):
            if kind == "flow" and _pinned(chart, point, velocity, length):
                break
            width /= 3
            continue
        speeds = np.sqrt(quadratic(jets[0], step.velocities))
        covered = width * (weights @ speeds)
        local = width * np.sqrt(weights @ quadratic(jets[0], tail @ step.velocities))
        # The speed shows whether the metric is resolved, which a straight path would not.
        local += width * np.sqrt(weights @ (tail @ speeds) ** 2)
        rounding = 4 * EPSILON * np.sqrt(jets[0][-1].diagonal()).dot(abs(point))
        allowed = 0.1 * tolerance * (covered + length / 20) + 8 * rounding
        growth = (allowed / local) ** (1 / 14) if local else np.inf
        if not local <= allowed:
            width *= np.clip(np.nan_to_num(0.8 * growth), 0.2, 0.6)
            continue
        if kind == "geodesic" and abs(covered - first_speed * width) > 1e-7 * first_speed * time:
            width /= 3
            continue
        piece = width * project @ step.velocities
        piece[-1] += point
        if width < left and not chart.usable(piece[-1]):
            width /= 3
            continue
        point, velocity, matrix, speed = piece[-1], step.final_velocity, jets[0][-1], speeds[-1]
        rows.append(piece)
        breaks.append(time if width == left else breaks[-1] + width)
        length, cost = length + covered, cost + width * (weights @ speeds**2)
        error += local + rounding + 3e-2 * tolerance * covered
        if kind == "geodesic":
            error += abs(covered - first_speed * width)
        if breaks[-1] == time:
            break
        width *= np.clip(0.85 * growth, 0.7, 4)
    else:
        raise NotConverged(
            f"The {kind} needs more than {MAX_STEPS} steps, and has reached t = {breaks[-1]:.6g}. "
            "Ask for a shorter one.",
            best=so_far() if len(breaks) > 1 else None,
        )
    left = time - breaks[-1]
    # What remains may be too short to matter, as when the path ends on the boundary.
    resting = kind == "flow" and speed * breaks[-1] <= 100 * BOUNDARY_TOLERANCE * length
    if left and (resting or speed * left <= tolerance * length):
        rows.append(np.vstack([np.zeros((NODES - 1, len(point))), point]))
        error += speed * min(left, breaks[-1] / 10)
        breaks.append(time)
    if breaks[-1] < time:
        raise NotConverged(
            f"The {kind} leaves the domain, or meets a singularity, at t = {breaks[-1]:.9g} and "
            f"the point {show(point)}. Ask for a shorter one; .best is the path so far.",
            best=so_far() if len(breaks) > 1 else None,
        )
    path = so_far()
    if path.error > BOUNDARY_TOLERANCE and length > 1e9 * first_rounding:
        raise NotConverged(f"The {kind} has a relative error of {path.error:.1e}.", best=path)
    return path


def _pinned(chart: Chart, point: np.ndarray, velocity: np.ndarray, length: float) -> bool:
    """Say whether the point is within rounding of the boundary that it is heading for."""
    ahead = point + 16 * EPSILON * np.abs(point).max() * velocity / np.abs(velocity).max()
    return bool(length and not chart.usable(ahead))


def _rest(chart: Chart, point: np.ndarray, time: float) -> Path:
    chart.start(point)
    still = Spline.polygon(np.array([0.0, time or 1.0]), np.stack([point, point]), 1)
    return Path(still, 0.0, 0.0, 0.0, time, chart.labels)


def shoot(chart: Chart, start: np.ndarray, velocity: np.ndarray, time: float) -> Path:
    """Return the geodesic with the given start and velocity."""
    (nodes, weights), p = gauss(NODES), len(start)

    def advance(x: np.ndarray, v: np.ndarray, units: np.ndarray, width: float) -> _Step | None:
        # Picard's iteration, which converges like the exponential series. Each node has a row
        # for its point and one for its velocity, so that a single product updates them all.
        integrate = _twice_and_once(width)
        straight = np.empty((2 * NODES, p))
        straight[::2], straight[1::2] = x + (width * nodes)[:, None] * v, v
        scale, goal = units * (width / np.abs(v * units).max()), chart.tolerance
        # Later steps may magnify this one's error.
        share = 1e-2 if width == time else 1e-4
        states, before, previous = straight, np.zeros(p), np.inf
        for count in range(MAX_PASSES):
            accelerations = chart.acceleration(states.reshape(NODES, -1))
            states = straight + integrate.dot(accelerations)
            # Measuring costs as much as a pass, so every second one is measured.
            if count % 2 == 0:
                before = accelerations
                continue
            steps = (accelerations - before) * scale
            change = math.sqrt(np.vdot(steps, steps) / NODES)
            # The factor by which the changes fall only improves from pass to pass.
            ahead = change * min(1, 2 * math.sqrt(change / previous)) if count > 1 else change
            if ahead < share * goal or previous <= change < 10 * goal:
                return _Step(states[::2], states[1::2], v + width * weights @ accelerations)
            if not change < 8 or (count > 6 and change > previous):
                return None
            previous = change
        return None

    if not (time and velocity.any()):
        return _rest(chart, start, time)
    with np.errstate(all="ignore"):
        return _march(chart, advance, start, velocity, time, "geodesic")


def gradient_flow(
    chart: Chart, gradient: Callable[[np.ndarray], np.ndarray], start: np.ndarray, time: float
) -> Path:
    """Return the solution of x′ = −G⁻¹∇R, where `gradient` gives ∇R at points (n, p)."""
    integrate, p = _collocation()[0], len(start)

    def rate(points: np.ndarray) -> np.ndarray:
        jets = chart.jets(points, 0)
        if jets is None:
            return np.full(points.shape, np.nan)
        return -np.linalg.solve(jets[0], gradient(points)[:, :, None])[:, :, 0]

    def advance(x: np.ndarray, v: np.ndarray, units: np.ndarray, width: float) -> _Step | None:
        # Flows are often stiff, so this is Newton's iteration with the Jacobian at the start.
        here = rate(x[None])[0]
        shifts = 1e-7 * (np.abs(x) + np.abs(start - x) + min(width, 1) * np.abs(here) + 1e-100)
        shifts *= np.where(chart.inside(x + np.diag(shifts)), 1, -1)
        jacobian = np.nan_to_num((rate(x + np.diag(shifts)) - here).T / shifts, posinf=0, neginf=0)
        system = np.eye(NODES * p) - width * np.kron(integrate, jacobian)
        factors = scipy.linalg.lapack.dgetrf(system)[:2]
        floor = 4 * EPSILON * float(np.abs(x * units).max()) + 1e-300
        velocities, residual = np.zeros((NODES, p)), np.tile(here, (NODES, 1))
        previous = np.inf
        for count in range(MAX_PASSES):
            update = scipy.linalg.lapack.dgetrs(*factors, residual.ravel())[0].reshape(NODES, p)
            velocities = velocities + update
            moves = width * integrate @ velocities
            change = width * float(np.abs(integrate @ update * units).max())
            size = float(np.abs((moves + x - start) * units).max())
            target = 1e-3 * chart.tolerance * size + floor
            if count and (change <= target or previous <= change <= 100 * target):
                return _Step(x + moves, velocities, velocities[-1])
            if not np.isfinite(change) or (count > 2 and change > 0.7 * previous):
                return None
            residual, previous = rate(x + moves) - velocities, change
        return None

    chart.start(start)
    with np.errstate(all="ignore"):
        velocity = rate(start[None])[0]
        if not np.isfinite(velocity).all():
            raise InvalidInput(f"The objective's gradient is not finite at start {show(start)}.")
        if not (time and velocity.any()):
            return _rest(chart, start, time)
        return _march(chart, advance, start, velocity, time, "flow")
