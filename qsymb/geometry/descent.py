"""Natural gradient descent, sped up by the curvature that its own steps reveal."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy

from qsymb.core import EPSILON, InvalidInput, NotConverged, progress
from qsymb.geometry.barrier import barrier
from qsymb.geometry.chart import BOUNDARY_TOLERANCE, Chart, show
from qsymb.geometry.fit import Fit

if TYPE_CHECKING:
    from qsymb.geometry.metric import Metric

MAX_STEPS = 2000
MEMORY = 30

Loss = Callable[[np.ndarray], tuple[float, np.ndarray]]


def descend(loss_and_gradient: Loss, metric: Metric, start: Any, floor: float = -np.inf) -> Fit:
    """Return the local minimum, in the closure of the domain, that lies downhill from `start`.

    `loss_and_gradient` takes a point (p,) of the domain to R and the plain gradient ∇R. The
    first step is along −G⁻¹∇R; later ones correct G by BFGS updates. A known `floor` of R spares
    steps towards a minimum on the boundary.

    >>> import sympy as sp
    >>> from qsymb.geometry import Metric
    >>> x = sp.Symbol("x")
    >>> fit = descend(lambda x: (x[0] - np.log(x[0]), 1 - 1 / x), Metric([[1 / x]], [x]), [5])
    >>> fit.parameters.round(9)
    array([1.])
    """
    chart = metric.chart
    point = chart.point(start, "start")
    chart.start(point)
    with np.errstate(all="ignore"), progress(None, "minimize") as bar:
        return _Descent(loss_and_gradient, chart, point, bar).run(floor)


@dataclass(frozen=True, eq=False)
class _Point:
    """A point with its loss, and the barrier's value, gradient and Hessian if one is in use."""

    x: np.ndarray
    metric: np.ndarray
    loss: float
    gradient: np.ndarray
    wall: tuple[Any, ...] = (0.0, 0.0, 0.0, 0.0)


class _Descent:
    def __init__(self, loss: Loss, chart: Chart, start: np.ndarray, bar: Any) -> None:
        self.loss, self.chart, self.bar = loss, chart, bar
        self.repulsion, self.steps = 0.0, 0
        self.reach = float(np.abs(start).max())
        first = self.visit(start)
        if first is None:
            raise InvalidInput(f"The objective or its gradient is not finite at {show(start)}.")
        self.first = self.here = first
        self.trail = [first]
        self.pairs: deque[tuple[np.ndarray, np.ndarray]] = deque(maxlen=MEMORY)
        natural = np.linalg.solve(first.metric, first.gradient)
        # The first step moves no further than the size of the start, or than 1.
        self.stiffness = float(np.abs(natural).max()) / (self.reach or 1.0) * 2 or 1.0

    def sizes(self, x: np.ndarray) -> np.ndarray:
        """Return the scale against which each coordinate's error is measured."""
        return np.abs(x) + 1e-2 * min(self.reach or 1.0, 1.0)

    def visit(self, x: np.ndarray) -> _Point | None:
        jets = self.chart.jets(x[None], 0)
        if jets is None:
            return None
        loss, gradient = self.loss(x.copy())
        gradient = np.array(gradient, float).reshape(x.shape)
        if not np.isfinite(loss + gradient.sum()):
            return None
        if not self.repulsion:
            return _Point(x, jets[0][0], float(loss), gradient)
        wall = barrier(self.chart, x[None], np.full(len(x), self.sizes(x).max()))
        return _Point(x, jets[0][0], float(loss), gradient, tuple(part[0] for part in wall))

    def value(self, point: _Point) -> float:
        return point.loss + self.repulsion * point.wall[0]

    def slope(self, point: _Point) -> np.ndarray:
        return point.gradient + self.repulsion * point.wall[1]

    def direction(self) -> np.ndarray:
        model = self.stiffness * self.here.metric
        for step, change in self.pairs:
            image = model @ step
            if step @ image > 0:
                model = model - np.outer(image, image) / (step @ image)
                model = model + np.outer(change, change) / (step @ change)
        values, vectors = _axes(model + self.repulsion * sum(self.here.wall[2:]), self.here.metric)
        values = np.maximum(np.abs(values), EPSILON * np.abs(values).max())
        return -vectors @ (self.slope(self.here) @ vectors / values)

    def search(self, step: np.ndarray) -> tuple[_Point | None, bool]:
        """Return a lower point along `step`, and whether the boundary cut the step short."""
        here, fraction, blocked = self.here, 1.0, False
        slope = self.slope(here) @ step
        noise = 1e-3 * self.chart.tolerance * max(abs(here.loss), abs(self.first.loss))
        while (np.abs(fraction * step) > EPSILON * self.sizes(here.x)).any():
            trial = self.visit(here.x + fraction * step)
            if trial is None:
                fraction, blocked = fraction / 3, True
                continue
            rise = self.value(trial) - self.value(here)
            if abs(rise) <= noise:
                # The loss is flat to rounding here, but its slope still tells.
                rise = fraction * (slope + self.slope(trial) @ step) / 2
            if rise <= 1e-4 * fraction * slope:
                return trial, blocked
            fraction *= np.clip(fraction * slope / (2 * (fraction * slope - rise)), 0.05, 0.5)
        return None, blocked

    def move(self, point: _Point) -> None:
        step, change = point.x - self.here.x, point.gradient - self.here.gradient
        dual = change @ np.linalg.solve(point.metric, change)
        if step @ change > 1e-8 * np.sqrt(abs(dual * (step @ point.metric @ step))):
            self.pairs.append((step, change))
            self.stiffness = dual / (step @ change)
        else:
            self.pairs.clear()
            self.stiffness /= 4
        self.here = point
        self.trail.append(point)
        self.steps += 1
        self.bar.update()
        if self.steps > MAX_STEPS or np.abs(point.x).max() > 1e30 * (1 + self.reach):
            raise self.failure("It may have no minimum, or one at infinity.")

    def error(self, step: np.ndarray) -> float:
        return float(np.abs(step / self.sizes(self.here.x)).max())

    def settle(self, tolerance: float) -> tuple[float, bool]:
        """Descend as far as possible; return the error left, and if the boundary is in the way."""
        blocks = 0
        while True:
            step = self.direction()
            error = self.error(step)
            if not error > tolerance:
                return error, False
            lower, blocked = self.search(step)
            blocks = blocks + 1 if blocked else max(0, blocks - 1)
            if lower is None or (blocks > 8 and not self.repulsion):
                return error, blocked
            moved = self.error(lower.x - self.here.x)
            self.move(lower)
            if moved < 1e-3 * tolerance and error < BOUNDARY_TOLERANCE:
                return error, blocked

    def polish(self) -> bool:
        """Check the minimum against the true Hessian; say whether that led somewhere lower."""
        here = self.here
        steps = np.diag(1e-5 * self.sizes(here.x))
        near = [self.visit(here.x + step) or self.visit(here.x - step) for step in steps]
        slopes = [
            (point.gradient - here.gradient) / (point.x - here.x)[axis]
            for axis, point in enumerate(near)
            if point
        ]
        if len(slopes) < len(steps):
            return False
        values, vectors = _axes((slopes + np.transpose(slopes)) / 2, here.metric)
        largest = np.abs(values).max()
        if values[0] <= 1e-4 * largest:
            # A saddle, a maximum or an inflection: look along the lowest direction.
            step = vectors[:, 0] / self.error(vectors[:, 0])
            for size in (1, -1, 1e-2, -1e-2):
                trial = self.visit(here.x + size * step)
                if trial and trial.loss < here.loss - 1e-13 * max(
                    abs(here.loss), abs(self.first.loss)
                ):
                    self.move(trial)
                    return True
        firm = values > 1e-9 * largest
        step = -vectors[:, firm] @ (here.gradient @ vectors[:, firm] / values[firm])
        if self.error(step) > 100 * self.chart.tolerance:
            lower = self.search(step)[0]
            if lower and lower.loss < here.loss:
                self.move(lower)
                return True
        return False

    def press(self, floor: float) -> float:
        """Follow a fading barrier to a minimum on the boundary, and return the error left."""
        scale = abs(self.first.loss - self.here.loss) or abs(self.first.loss) or 1.0
        stuck, self.here, error = self.here, self.first, np.inf
        self.pairs.clear()
        for weight in 10.0 ** np.arange(-1, -24, -1):
            before = self.here
            self.repulsion = weight * scale
            self.here = self.visit(before.x) or before
            left = self.settle(max(self.chart.tolerance / 10, weight / 100))[0]
            change = self.error(self.here.x - before.x)
            error = min(error, max(left, weight))
            if self.here.loss - floor < 1e-14 * scale:
                error = 0.0
                break
            if weight < 1e-8 and change < self.chart.tolerance:
                break
        self.here = min(self.here, stuck, key=lambda point: point.loss)
        return error

    def run(self, floor: float) -> Fit:
        tolerance = self.chart.tolerance
        error, blocked = self.settle(tolerance / 10)
        while not blocked and self.polish():
            error, blocked = self.settle(tolerance / 10)
        if self.chart.margins(self.here.x[None]).size and (blocked or self.at_boundary()):
            error = self.press(floor)
        if not error <= max(BOUNDARY_TOLERANCE, 100 * tolerance):
            raise self.failure(
                "Its gradient may be inexact, or its minimum may lie where it or the metric is "
                "not smooth; a metric's `domain` lets the search follow the boundary."
            )
        return self.fit()

    def at_boundary(self) -> bool:
        steps = np.diag(1e-8 * self.sizes(self.here.x))
        return not self.chart.inside(self.here.x + np.vstack([steps, -steps])).all()

    def fit(self) -> Fit:
        """Return the result. Its history omits steps that the barrier or rounding took uphill."""
        history = [self.first.loss]
        for point in self.trail[1:-1]:
            if self.here.loss < point.loss < history[-1]:
                history.append(point.loss)
        history += [self.here.loss] * (self.steps > 0)
        return Fit(self.here.x, self.here.loss, np.array(history))

    def failure(self, cause: str) -> NotConverged:
        return NotConverged(
            f"The loss had not settled after {self.steps} steps, at {self.here.loss:.6g} and the "
            f"point {show(self.here.x)}. {cause}",
            best=self.fit(),
        )


def _axes(hessian: np.ndarray, metric: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the eigenvalues and eigenvectors of a Hessian relative to the metric."""
    return scipy.linalg.eigh(hessian, metric, check_finite=False)
