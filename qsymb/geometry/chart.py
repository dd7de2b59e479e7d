"""A metric as the solvers see it: numbers at points, a domain, and checks of users' points."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from qsymb.core import EPSILON, InvalidInput, as_array

TOLERANCE = 1e-10
# Next to the boundary a float no longer resolves the distance to it, so less can be promised.
BOUNDARY_TOLERANCE = 1e-6


def show(point: np.ndarray) -> str:
    return "(" + ", ".join(f"{value:.12g}" for value in point) + ")"


def quadratic(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Return v·M·v over leading axes."""
    return np.vecdot(vectors, (matrices @ vectors[..., None])[..., 0])


def positive_definite(matrices: np.ndarray) -> np.ndarray:
    """Say which of the matrices (n, p, p) are finite and positive definite."""
    good = np.isfinite(matrices.reshape(len(matrices), matrices.shape[1] ** 2).sum(axis=1))
    try:
        np.linalg.cholesky(matrices)
    except np.linalg.LinAlgError:
        good[good] = np.linalg.eigvalsh(_unit_diagonal(matrices[good])[0])[:, 0] > 0
    return good


def _unit_diagonal(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rescale the coordinates, so that their units cannot make a matrix look singular."""
    scales = np.sqrt(np.abs(np.diagonal(matrices, axis1=1, axis2=2)))
    scales[scales == 0] = 1
    return matrices / scales[:, None] / scales[:, :, None], scales


@dataclass(frozen=True, eq=False)
class Chart:
    """A source of numbers (see `Metric.from_numeric`) with the names of its coordinates.

    `order` is that of the highest derivatives that the source gives.
    """

    source: Any
    names: tuple[str, ...]
    labels: tuple[str, ...]
    order: int
    conditions: tuple[Any, ...] = ()

    @property
    def tolerance(self) -> float:
        return getattr(self.source, "tolerance", TOLERANCE)

    def margins(self, points: np.ndarray) -> np.ndarray:
        """Return (n, conditions) numbers, all of which are positive at a point of the domain."""
        margins = self.source.margin(points)
        return margins if margins.ndim == 2 else margins[:, None]

    def inside(self, points: np.ndarray) -> np.ndarray:
        return self.margins(points).min(axis=1, initial=np.inf) > 0

    def matrices(self, points: np.ndarray) -> np.ndarray:
        """Return G at each point, and NaN where it is no metric or outside the domain."""
        p = len(self.names)
        result = np.full((len(points), p, p), np.nan)
        inside = self.inside(points)
        if inside.any():
            values = self.source.jets(points[inside], 0)[0]
            result[inside] = np.where(positive_definite(values)[:, None, None], values, np.nan)
        return result

    def usable(self, points: np.ndarray) -> np.ndarray:
        """Say at which points, of shape (..., p), there is a metric."""
        corners = self.matrices(points.reshape(-1, points.shape[-1]))[:, 0, 0]
        return np.isfinite(corners).reshape(points.shape[:-1])

    def jets(self, points: np.ndarray, order: int) -> tuple[np.ndarray, ...] | None:
        """Return G and its derivatives, or None unless there is a metric at every point."""
        if not (math.isfinite(points.sum()) and self.margins(points).min(initial=1) > 0):
            return None
        jets = self.source.jets(points, order)
        return jets if positive_definite(jets[0]).all() else None

    def acceleration(self, states: np.ndarray) -> np.ndarray:
        """Return −Γ(v, v) for C-contiguous rows (x, v). Outside the domain it is meaningless."""
        if self.order == 2:
            return self.source.acceleration(states)
        points, velocities = np.hsplit(states, 2)
        jets = self.jets(points, 1)
        if jets is None:
            return np.full(points.shape, np.nan)
        coupling = np.einsum("nkij,nj->nki", jets[1], velocities)
        force = (coupling / 2 - coupling.swapaxes(1, 2)) @ velocities[:, :, None]
        return np.linalg.solve(jets[0], force)[:, :, 0]

    def points(self, value: Any, name: str) -> np.ndarray:
        """Return a user's point, or batch of points, as an array (..., p)."""
        if getattr(value, "is_Matrix", False) and value.cols == 1:
            value = list(value)
        array, p = np.atleast_1d(as_array(value, name)), len(self.names)
        if array.shape[-1] != p:
            remedy = " For many points, give a column: values[:, None]." if p == 1 else ""
            raise InvalidInput(
                f"{name} must have length {p} on its last axis, for ({', '.join(self.names)}), "
                f"but its shape is {array.shape}.{remedy}"
            )
        return array

    def point(self, value: Any, name: str) -> np.ndarray:
        """Return a user's single point as an array (p,)."""
        array = self.points(value, name)
        if array.ndim > 1:
            raise InvalidInput(f"{name} must be one point, but its shape is {array.shape}.")
        return array

    def outside(self, point: np.ndarray, name: str) -> InvalidInput:
        """Return the error for a point at which there is no metric."""
        margin = self.margins(point[None]).min(initial=np.inf)
        domain = " & ".join(map(str, self.conditions))
        domain = domain if len(domain) < 200 else "metric.domain"
        if hasattr(self.source, "explain"):
            cause = self.source.explain(point).rstrip(".")
        elif margin > 0:
            cause = "the metric is not finite and real there"
        elif margin == 0:
            cause = f"it lies on the boundary {domain and 'of ' + domain}".strip()
        else:
            cause = f"it breaks {domain}" if domain else f"its margin is {margin:.3g}"
        return InvalidInput(f"{name} {show(point)} is outside the domain: {cause}.")

    def checked_jets(self, points: np.ndarray, order: int, name: str) -> tuple[np.ndarray, ...]:
        """Return G and its derivatives at a user's points (n, p), which must be in the domain."""
        good = self.inside(points)
        if good.all():
            jets = self.source.jets(points, order)
            for jet in jets:
                good &= np.isfinite(jet).all(axis=tuple(range(1, jet.ndim)))
            if good.all():
                return jets
        raise self.outside(points[good.argmin()], name)

    def checked_acceleration(self, points: np.ndarray, velocities: np.ndarray) -> np.ndarray:
        """Return `acceleration` at a user's points, where the metric must have an inverse."""
        good = self.inside(points)
        if not good.all():
            raise self.outside(points[good.argmin()], "x")
        try:
            result = self.acceleration(np.ascontiguousarray(np.hstack([points, velocities])))
        except np.linalg.LinAlgError:
            result = np.full(points.shape, np.nan)
        if self.order < 2:
            # Rounding can hide a redundant parameter here. A formula's code checks its own, and
            # so can tell a singular metric from a cold one, which only looks so in floats.
            self.check_somewhere_regular(points[:2], self.checked_jets(points[:2], 0, "x")[0])
        if not np.isfinite(result).all():
            bad = points[~np.isfinite(result).all(axis=1)]
            self.check_regular(bad, self.checked_jets(bad, 0, "x")[0], signed=True)
            raise self.outside(bad[0], "x")
        return result

    def check_regular(self, points: np.ndarray, matrices: np.ndarray, signed: bool = False) -> None:
        """Raise if a matrix is singular, or has a negative direction and is not to be `signed`."""
        scaled, scales = _unit_diagonal(matrices)
        values, vectors = np.linalg.eigh(scaled)
        values = np.abs(values) if signed else values
        if values.min(initial=1) > self._rounding:
            return
        row, column = np.unravel_index(values.argmin(), values.shape)
        vector = vectors[row, :, column]
        vector = np.where(np.abs(vector) > 1e-7, vector / scales[row], 0)
        vector = vector / vector[np.flatnonzero(vector)[0]] + 0.0
        moved = ", ".join(name for name, entry in zip(self.names, vector, strict=True) if entry)
        entries = ", ".join(f"{entry:.6g}" for entry in vector)
        direction = f"the direction ({', '.join(self.names)}) = ({entries})"
        if values[row, column] < -1e-9:
            raise InvalidInput(
                f"The metric is not positive definite at {show(points[row])}: {direction} has a "
                "negative squared length, so the point is outside the domain of the solvers."
            )
        raise InvalidInput(
            f"The metric is singular at {show(points[row])}: {direction} is redundant, since "
            f"moving along it changes nothing. Fix a parameter ({moved}) with metric.subs, or "
            "use coordinates that are regular there."
        )

    def check_somewhere_regular(self, points: np.ndarray, matrices: np.ndarray) -> None:
        """Raise if the metric is singular at every one of the points where it is finite."""
        finite = np.isfinite(matrices).all(axis=(1, 2))
        if finite.any():
            points, matrices = points[finite], matrices[finite]
            least = np.abs(np.linalg.eigvalsh(_unit_diagonal(matrices)[0])).min(axis=1)
            if least.max() <= self._rounding:
                self.check_regular(points[:1], matrices[:1], signed=True)

    @property
    def _rounding(self) -> float:
        return 16 * EPSILON * len(self.names)

    def start(self, point: np.ndarray) -> np.ndarray:
        """Return G at a solver's starting point, having checked that it is a metric."""
        if self.margins(point[None]).min(initial=1) > 0:
            # A quick way past the checks below, which are there to name a fault.
            matrix = self.source.jets(point[None], 0)[0][0]
            factor, failed = scipy.linalg.lapack.dpotrf(matrix)
            if not failed and 1e-8 < math.prod(factor.diagonal() ** 2 / matrix.diagonal()) < 2:
                return matrix
        matrices = self.checked_jets(point[None], 0, "start")[0]
        self.check_regular(point[None], matrices)
        return matrices[0]
