"""Families of states as arrays with derivatives, and the family of a Python function."""

from collections.abc import Callable
from functools import partial
from typing import Any, Protocol

import numpy as np
import scipy

from qsymb.core import InvalidInput, as_count

_FIRST_STEP = 0.05
_SHRINKINGS = 12

Sampler = Callable[[np.ndarray], np.ndarray]


class Family(Protocol):
    """A map θ → ρ."""

    n_parameters: int

    def state_at(self, point: np.ndarray) -> np.ndarray:
        """Return ρ at one point, or raise the reason why there is none."""

    def jets(self, points: np.ndarray, order: int) -> tuple[np.ndarray, ...]:
        """For points (n, p), return ρ (n, ...), ∂ρ (n, p, ...), ∂∂ρ (n, p, p, ...) up to `order`.

        They hold NaN where the family is not defined.
        """


class FunctionFamily:
    """The family of a function of an array θ. `jacobian(θ)`, if given, lists the ∂ρ/∂θ_i.

    Where the function returns NaN or raises `ValueError` or `ArithmeticError`, as `math.sqrt` and
    the channels do, the point is outside the family's domain.
    """

    def __init__(
        self,
        f: Callable[[np.ndarray], Any],
        n_parameters: int,
        to_array: Callable[[Any, str], np.ndarray],
        jacobian: Callable[[np.ndarray], Any] | None = None,
    ) -> None:
        for name, function in (("f", f), ("jacobian", f if jacobian is None else jacobian)):
            if not callable(function):
                raise InvalidInput(f"{name} must be a function, not {type(function).__name__}.")
        self.f, self.to_array, self.jacobian = f, to_array, jacobian
        self.n_parameters = as_count(n_parameters, "n_parameters", 1)
        self.tolerance = 1e-8 if jacobian is None else 1e-10

    def state_at(self, point: np.ndarray) -> np.ndarray:
        """Return ρ at one point, or raise what the function raises."""
        return self.to_array(self.f(point.copy()), "f(θ)")

    def _tangents(self, point: np.ndarray) -> np.ndarray:
        columns = list(self.jacobian(point.copy()))  # type: ignore[misc]
        if len(columns) != self.n_parameters:
            raise InvalidInput(
                f"jacobian(θ) must list one derivative for each of the {self.n_parameters} "
                f"parameters, but its length is {len(columns)}."
            )
        return np.array([self.to_array(column, "jacobian(θ)") for column in columns])

    def jets(self, points: np.ndarray, order: int) -> tuple[np.ndarray, ...]:
        """Return what `Family.jets` describes."""
        with np.errstate(all="ignore"):
            rho = _sample(self.state_at, None, points)
            if order == 0:
                return (rho,)
            if self.jacobian is None:
                states = partial(_sample, self.state_at, rho.shape[1:])
                return rho, *_derivatives(states, points, rho, order)
            tangents = np.array([self._tangents(point) for point in points])
            if order == 1:
                return rho, tangents
            columns = partial(_sample, self._tangents, tangents.shape[1:])
            return rho, tangents, *_derivatives(columns, points, tangents, 1)


def _sample(function: Sampler, shape: tuple[int, ...] | None, points: np.ndarray) -> np.ndarray:
    """Return `function` at each point, and NaN where it is not defined."""
    found = {}
    for position, point in enumerate(points):
        try:
            found[position] = function(point)
        except ValueError, ArithmeticError:
            continue
    shape = shape or next((value.shape for value in found.values()), ())
    values = np.full((len(points), *shape), np.nan, complex)
    if found:
        values[list(found)] = list(found.values())
    return values


def _derivatives(
    sampler: Sampler, points: np.ndarray, values: np.ndarray, order: int
) -> list[np.ndarray]:
    """Return the first derivatives (n, p, ...), and for order 2 the second (n, p, p, ...)."""
    (n, p), shape = points.shape, values.shape[1:]
    steps = _FIRST_STEP * np.maximum(abs(points), 1)
    slopes, shrunk = _along(sampler, points, values, steps[:, :, None] * np.eye(p), 1)
    results = [(slopes / steps[:, :, None]).reshape(n, p, *shape)]
    if order == 2:
        steps, (i, j) = steps * shrunk, np.triu_indices(p)
        directions = steps[:, None] * np.maximum(np.eye(p)[i], np.eye(p)[j])
        bends = np.empty((n, p, p, slopes.shape[-1]), complex)
        bends[:, i, j] = bends[:, j, i] = _along(sampler, points, values, directions, 2)[0]
        pure = np.einsum("niie->nie", bends).copy()
        bends = (bends - pure[:, :, None] - pure[:, None]) / 2
        np.einsum("niie->nie", bends)[...] = pure
        bends /= steps[:, :, None, None] * steps[:, None, :, None]
        results.append(bends.reshape(n, p, p, *shape))
    return results


def _along(
    sampler: Sampler, points: np.ndarray, values: np.ndarray, directions: np.ndarray, order: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the derivatives of that order along directions (n, k, p), and each step's shrinking.

    Where the function is not defined on one side, the other serves. Steps shrink until two
    estimates agree, and the result is NaN if they never do.
    """
    n, k, p = directions.shape
    origins, directions = np.repeat(points, k, axis=0), directions.reshape(-1, p)
    centres = np.repeat(values.reshape(n, -1), k, axis=0).astype(complex)
    results, shrunk = np.full(centres.shape, np.nan, complex), np.ones(n * k)
    errors = np.full(n * k, 1e-7 if order == 1 else 1e-5)
    pending = np.isfinite(centres).all(axis=1)
    for shrinking in 16.0 ** -np.arange(_SHRINKINGS):
        lines = np.flatnonzero(pending)
        for side in (0, 1, -1):
            if not lines.size:
                break
            found, miss = _differentiate(
                sampler, origins[lines], centres[lines], shrinking * directions[lines], order, side
            )
            # At the first step, a derivative that is lost in the rounding of ρ is as good as zero.
            floor = 1e-3 * abs(centres[lines]).max(axis=1) * (shrinking == 1)
            miss /= abs(found).max(axis=1) + floor + 1e-300
            better = miss < errors[lines]
            chosen = lines[better]
            results[chosen], errors[chosen] = found[better] / shrinking**order, miss[better]
            shrunk[chosen] = shrinking
            pending[chosen] = errors[chosen] > (1e-10 if order == 1 else 1e-9)
            pending[lines[~better & ~np.isnan(miss) & np.isfinite(results[lines, 0])]] = False
            lines = lines[np.isnan(miss)]
    return results.reshape(n, k, -1), shrunk.reshape(n, k)


def _differentiate(
    sampler: Sampler,
    origins: np.ndarray,
    centres: np.ndarray,
    directions: np.ndarray,
    order: int,
    side: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Return one derivative along each line, and its estimated error."""
    rises = {0.0: np.zeros_like(centres)}

    def rise(s: float) -> np.ndarray:
        if s not in rises:
            rises[s] = sampler(origins + s * directions).reshape(centres.shape) - centres
        return rises[s]

    def curve(s: float) -> np.ndarray:
        """Return a function whose slope at 0 is the derivative that is wanted."""
        if order == 1 or s == 0:
            return rise(s)
        return (4 * (rise(s) - 2 * rise(s / 2)) if side else rise(s) + rise(-s)) / s

    def tabulate(s: np.ndarray) -> np.ndarray:
        # Every entry takes the same steps, as long as none stops early for being NaN.
        table = np.stack([curve(float(x)).view(float).ravel() for x in np.ravel(s)], axis=-1)
        return np.nan_to_num(table.reshape(-1, *np.shape(s)))

    found = scipy.differentiate.derivative(
        tabulate, 0.0, maxiter=2, initial_step=1.0, step_direction=side, preserve_shape=True
    )
    defined = np.isfinite(sum(rises.values(), 0 * centres)).all(axis=1)
    errors = np.where(defined, found.error.reshape(len(centres), -1).max(axis=1), np.nan)
    return np.ascontiguousarray(found.df).reshape(len(centres), -1).view(complex), errors
