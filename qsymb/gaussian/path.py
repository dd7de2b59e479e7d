"""A path of Gaussian states."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from qsymb.core import InvalidInput, as_expr, is_exact
from qsymb.gaussian import checks, exact
from qsymb.gaussian.bures import Chain, information, interpolate
from qsymb.gaussian.closed_metrics import wasserstein_form
from qsymb.gaussian.constrained import repair
from qsymb.gaussian.plotting import plot_ellipses
from qsymb.gaussian.state import GaussianState
from qsymb.geometry import Path
from qsymb.geometry.legendre import gauss


@dataclass(frozen=True, eq=False)
class Covariances:
    """The covariance in time, from independent blocks that each follow a chain in units of ħ/2."""

    blocks: list[tuple[np.ndarray, Chain]]
    unit: float
    physical: bool

    def _assembled(self, parts: list[np.ndarray]) -> np.ndarray:
        size = sum(part.shape[-1] for part in parts)
        whole = np.zeros((len(parts[0]), size, size))
        for (block, _), part in zip(self.blocks, parts, strict=True):
            whole[:, block[:, None], block] = part * self.unit
        return whole

    def __call__(self, t: np.ndarray) -> np.ndarray:
        parts = [chain(t) for _, chain in self.blocks]
        inner = (t > 0) & (t < 1)
        for part in parts if self.physical else []:
            # Between its nodes a chain cuts the corner, by less than the path's error.
            if part.shape[-1] > 2:
                part[inner] += repair(part[inner])
        return self._assembled(parts)

    def derivative(self, t: np.ndarray) -> np.ndarray:
        return self._assembled([chain.derivative(t) for _, chain in self.blocks])

    def length(self, shift: float) -> float:
        """Return the length of the path, when the mean moves by √shift."""
        # Diffusion changes a narrow quadrature quickly, so grade the pieces towards both ends.
        ends = 0.5 ** np.arange(1, 44)
        breaks = np.unique(np.concatenate([ends, 1 - ends, *(c.times for _, c in self.blocks)]))
        (nodes, weights), total = gauss(8), 0.0
        for start, width in zip(breaks, np.diff(breaks), strict=False):
            t = start + width * nodes
            squares = sum(information(c(t), c.derivative(t)[:, None]) for _, c in self.blocks)
            total += width * weights @ np.sqrt(shift + self.unit * np.ravel(squares))
        return float(total)


class GaussianPath(Path):
    """A geodesic or bridge: `path(t)` is a `GaussianState`, and a list of them for several times.

    `cost` is the action and `error` bounds its relative error and that of the points. Where the
    path has a closed form, an exact or symbolic t gives exact `mean(t)` and `cov(t)`.
    """

    start: GaussianState
    end: GaussianState
    beta: Any
    _middle: np.ndarray | None

    def __init__(
        self,
        ends: tuple[GaussianState, GaussianState],
        beta: Any,
        curve: Covariances | None,
        middle: np.ndarray | None,
        cost: Any,
        error: float,
    ) -> None:
        vars(self).update(start=ends[0], end=ends[1], beta=beta, _middle=middle)
        vars(self).update(curve=curve, cost=cost, error=error)

    @cached_property
    def length(self) -> Any:
        """∫ √(x′·G·x′) dt; for a bridge this is a float, or an Integral if there are symbols."""
        if self.beta == 0:
            return self.cost**0.5 if self._middle is None else sp.sqrt(self.cost)
        if self.curve is not None:
            return self.curve.length(np.sum((self.end.floats.mean - self.start.floats.mean) ** 2))
        t = sp.Dummy("t")
        mean, cov = self._exact_moments(t)
        speed = wasserstein_form(cov, exact.diff(mean, t)[None], exact.diff(cov, t)[None])
        return sp.Integral(sp.sqrt(speed[0, 0].expr), (t, 0, 1))

    def _is_exact_at(self, t: Any) -> bool:
        if self.curve is None or (isinstance(t, sp.Expr) and t.free_symbols):
            if self._middle is None:
                raise InvalidInput("this path was found numerically, so t must be a number.")
            return True
        return self._middle is not None and not np.iterable(t) and is_exact(t)

    def _exact_moments(self, t: Any) -> tuple[np.ndarray, np.ndarray]:
        t = as_expr(t, "t")
        checks.check_range(t, "t", 1)
        start, end, u = self.start.scalars, self.end.scalars, exact.to_arrays([t])[0][()]
        mean = start.mean * (1 - u) + end.mean * u
        return mean, interpolate(start.cov, self._middle, end.cov, u)

    def mean(self, t: Any) -> Any:
        """Return the mean at time t, of shape (..., 2n); it moves in a straight line."""
        if self._is_exact_at(t):
            return exact.to_sympy(self._exact_moments(t)[0])
        t = self.times(t)[..., None]
        return (1 - t) * self.start.floats.mean + t * self.end.floats.mean

    def cov(self, t: Any) -> Any:
        """Return the covariance at time t, of shape (..., 2n, 2n), physical or not."""
        if self._is_exact_at(t):
            return exact.to_sympy(self._exact_moments(t)[1])
        return self.sample(self.curve, t)

    def velocity(self, t: Any) -> Any:
        """Return the rates of change of the mean and of the covariance."""
        if self._is_exact_at(t):
            u = sp.Dummy("t")
            rates = (exact.to_sympy(exact.diff(part, u)) for part in self._exact_moments(u))
            return tuple(rate.subs(u, as_expr(t, "t")) for rate in rates)
        shift = self.end.floats.mean - self.start.floats.mean
        return shift * np.ones_like(self.times(t))[..., None], super().velocity(t)

    def __call__(self, t: Any) -> Any:
        if np.iterable(t):
            return [self(each) for each in t]
        mean, cov = self.mean(t), self.cov(t)
        try:
            return GaussianState(mean, cov, self.start.hbar)
        except InvalidInput as error:
            raise InvalidInput(
                f"At t = {t} the path is no quantum state: {str(error).partition(' It is')[0]} "
                "Use path.cov(t), or solve with physical=True."
            ) from None

    def plot(self, ax: Any = None, mode: int = 0, frames: int = 9, **style: Any) -> Any:
        """Draw one mode's ellipse of one standard deviation at even times; return the axes."""
        t = np.linspace(0, 1, frames)
        means = np.linspace(self.start.floats.mean, self.end.floats.mean, frames)
        if self.curve is None:
            raise InvalidInput(f"plot needs numbers, but beta is {self.beta}.")
        return plot_ellipses(t, means, self.curve(t), mode, ax, style)

    def __repr__(self) -> str:
        cost = f"{self.cost:.12g}" if self._middle is None else self.cost
        return f"GaussianPath(modes={self.start.modes}, cost={cost}, error={self.error:.1e})"
