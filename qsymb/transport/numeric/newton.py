"""The least action among splines with given breaks, by Newton's method.

Where the path comes near the boundary it is a primal-dual interior-point method. The barrier
−Σ ν log det ρ runs over the nodes, and raises the least cost by at most `gap` = dimension · Σ ν.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from qsymb.geometry.legendre import Spline, gauss
from qsymb.transport.numeric.action import Action
from qsymb.transport.numeric.space import dagger, hermitian_part
from qsymb.transport.numeric.sweep import Sweep

MAX_STEPS = 60
_MAX_BLOCKED_STEPS = 4


class Barrier:
    """The barrier on the nodes of one mesh. ν times `duals` estimates the multipliers of ρ ≥ 0."""

    def __init__(self, action: Action, gap: float) -> None:
        self.gap, self._space, pieces = gap, action.space, len(action.widths)
        # Each piece has an equal share, however short: otherwise the short ones jam every step.
        self._shares = np.tile(gauss(action.count)[1], pieces) / (pieces * self._space.dimension)
        self.duals = _inverses(action)

    def lower(self, gap: float) -> None:
        """Weaken the barrier, and keep the multipliers."""
        self.duals, self.gap = self.duals * (self.gap / gap), gap

    def value(self, action: Action) -> float:
        logs = np.log(np.einsum("nbii->nbi", action.roots).real).sum(axis=(1, 2))
        return -2 * self.gap * float(self._shares @ logs)

    def derivatives(self, action: Action) -> tuple[np.ndarray, np.ndarray]:
        """Return the gradient and the primal-dual Hessian, as terms of the action's integrand."""
        space, inverses = self._space, _inverses(action)
        strengths = (self.gap * self._shares / action.weights)[:, None]
        force = -strengths * space.coordinates(space.join(inverses)) / space.scale
        n, basis = len(inverses), space.blocks(space.basis).swapaxes(0, 1)
        stacked = basis.reshape(space.count, -1, space.size)
        first, second = ((stacked @ m).reshape(n, *basis.shape) for m in (inverses, self.duals))
        first = first.transpose(0, 2, 1, 3, 4).reshape(n, len(space.basis), -1)
        second = second.transpose(0, 1, 4, 3, 2).reshape(n, -1, len(space.basis))
        return force, strengths[:, None] * hermitian_part((first @ second).real)

    def follow(self, action: Action, moves: np.ndarray) -> None:
        """Take Newton's step towards ρ · duals = 1, at each node as far as it stays positive."""
        inverses = _inverses(action)
        change = inverses - self.duals - hermitian_part(inverses @ moves @ self.duals)
        values, vectors = np.linalg.eigh(self.duals)
        values = np.maximum(values, 1e-14 * values[..., -1:])
        self.duals = (vectors * values[..., None, :]) @ dagger(vectors)
        least = _relative_eigenvalues(dagger(vectors) / np.sqrt(values)[..., None], change)
        least = least.min(axis=(1, 2))[:, None, None, None]
        self.duals = self.duals + change * 0.95 / np.maximum(-least, 0.95)


def _inverses(action: Action) -> np.ndarray:
    return dagger(action.inverse_roots) @ action.inverse_roots


def _relative_eigenvalues(inverse_roots: np.ndarray, change: np.ndarray) -> np.ndarray:
    return np.linalg.eigvalsh(inverse_roots @ change @ dagger(inverse_roots))


@dataclass(frozen=True, eq=False)
class Minimum:
    """Where Newton's method stopped, with its last `step` not taken and worth `gain`.

    `momentum` is the gradient of the least action in the path's end: twice its potential there.
    """

    action: Action
    sweep: Sweep
    step: np.ndarray
    gain: float
    momentum: np.ndarray
    settled: bool

    def stepped(self, fraction: float = 1.0) -> Spline:
        """Return the spline after a part of the step."""
        spline = self.action.spline
        return Spline(spline.breaks, spline.coefficients + fraction * self.step)


def minimise(action: Action, goal: float, bar: Any, barrier: Barrier | None = None) -> Minimum:
    """Step until less is to be gained than the relative `goal`, or than the spline resolves."""
    space, blocked = action.space, 0
    for _ in range(MAX_STEPS):
        force, bend = barrier.derivatives(action) if barrier else (0.0, None)
        sweep = Sweep(action, bend)
        step, gain, momentum = sweep.step(action.gradient(force))
        moves = Spline(action.spline.breaks, step).at_nodes(action.count).reshape(-1, step.shape[1])
        moves = space.blocks(space.element(moves))
        stretches = _relative_eigenvalues(action.inverse_roots, moves)
        enough = 0.1 * barrier.gap if barrier else 1e-3 * sweep.tails()[:, 1].sum()
        # Next to the boundary the curvature is so high that a small gain alone proves nothing.
        settled = gain <= max(enough, goal * action.scale) and abs(stretches).max() < 0.5
        found = Minimum(action, sweep, step, gain, momentum, bool(settled))
        bar.update()
        reach = 0.9 / max(-stretches.min(), 0.9)
        blocked += reach < 1 and not barrier
        if settled or blocked > _MAX_BLOCKED_STEPS:
            break
        better = _search(found, reach, barrier)
        if better is None:
            break
        if barrier:
            barrier.follow(action, moves)
        action = better
    return found


def _search(at: Minimum, fraction: float, barrier: Barrier | None) -> Action | None:
    """Backtrack from a fraction of Newton's step until the action falls."""

    def merit(action: Action) -> float:
        return action.cost + (barrier.value(action) if barrier else 0)

    ceiling = merit(at.action) + 4 * at.action.rounding
    while fraction > 1e-6:
        trial = at.action.problem.evaluate(at.stepped(fraction))
        if trial and merit(trial) <= ceiling - 1e-2 * fraction * at.gain:
            return trial
        fraction /= 2
    return None
