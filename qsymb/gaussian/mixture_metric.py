"""The Wasserstein metric of a one-mode mixture with Wigner function f.

G_ij = ∫ ∇Φ_i·∇Φ_j f, where −div(f·∇Φ_i) = ∂_i f. The potentials are found by Galerkin's method in
products of B-splines, on knots that are refined until G settles.
"""

from typing import Any, NamedTuple

import numpy as np
import scipy

from qsymb.core import NotConverged, as_expr, one_blas_thread
from qsymb.gaussian import moments
from qsymb.gaussian.family import moment_jets
from qsymb.geometry.legendre import gauss
from qsymb.transport.density.source import DifferencedSource, differentiated

TOLERANCE = 1e-6
DEGREE = 5
REACH = 9.0
# Knots per standard deviation, near a component.
DENSITIES = (1.5, 2.2, 3.2, 4.6, 6.6, 9.5, 13.5)
MAX_BAND_ENTRIES = 40_000_000


class Components(NamedTuple):
    """For each component: its weight, mean and covariance, each followed by its derivatives."""

    weights: np.ndarray
    means: np.ndarray
    covs: np.ndarray


class _Axis:
    """B-splines along one axis, at Gauss nodes in each cell."""

    def __init__(self, centres: np.ndarray, covs: np.ndarray, axis: int, density: float) -> None:
        wide, narrow = np.sqrt(covs[:, axis, axis]), np.linalg.inv(covs)[:, axis, axis] ** -0.5
        x = np.unique(centres[:, None] + wide[:, None] * np.linspace(-REACH, REACH, 145))
        # Between the components a potential climbs steeply; in the tails little is at stake.
        outside = np.maximum(centres.min() - x, x - centres.max()).clip(0)[:, None] / wide
        away = abs(x[:, None] - centres) / wide
        need = density * (1 / narrow / (1 + (outside / 3.5) ** 2 + (away / REACH) ** 8)).max(axis=1)
        counts = scipy.integrate.cumulative_trapezoid(need, x, initial=0)
        self.breaks = np.interp(
            np.linspace(0, counts[-1], min(int(counts[-1]), 10**5) + 2), counts, x
        )
        self.size = len(self.breaks) - 1 + DEGREE
        (nodes, weights), widths = gauss(DEGREE + 2), np.diff(self.breaks)[:, None]
        self.nodes = (self.breaks[:-1, None] + widths * nodes).ravel()
        self.weights = (widths * weights).ravel()

    def tabulate(self) -> None:
        knots = np.pad(self.breaks, DEGREE, "edge")
        splines = scipy.interpolate.BSpline(knots, np.eye(self.size), DEGREE)
        self.values, self.slopes = splines(self.nodes), splines(self.nodes, 1)
        # Differencing the coefficients first keeps a nearly flat potential's slope accurate.
        lower = scipy.interpolate.BSpline(knots[1:-1], np.eye(self.size - 1), DEGREE - 1)
        self.rises = lower(self.nodes) * DEGREE / (knots[DEGREE + 1 : -1] - knots[1 : -DEGREE - 1])
        self.value_pairs, self.slope_pairs = map(self._pairs, (self.values, self.slopes))

    def _pairs(self, table: np.ndarray) -> Any:
        """Return the products of each spline with its neighbours, as sparse rows."""
        padded = np.pad(table, [(0, 0), (DEGREE, DEGREE)])
        near = np.lib.stride_tricks.sliding_window_view(padded, 2 * DEGREE + 1, axis=1)
        return scipy.sparse.csr_array((table[..., None] * near).reshape(len(table), -1).T)


class _Grid:
    """A mesh along the mixture's principal axes, the longer first."""

    def __init__(self, parts: Components, density: float) -> None:
        means, covs = parts.means[:, 0], parts.covs[:, 0]
        self.origin = means.mean(axis=0)
        spread = (means - self.origin).T @ (means - self.origin) + covs.sum(axis=0)
        self.frame = np.linalg.eigh(spread)[1][:, ::-1]
        centres, covs = (means - self.origin) @ self.frame, self.frame.T @ covs @ self.frame
        self.x, self.y = (_Axis(centres[:, k], covs, k, density) for k in (0, 1))
        self.entries = self.x.size * self.y.size**2 * (DEGREE + 1)

    def _fields(self, parts: Components) -> tuple[np.ndarray, Any]:
        """Return f times the quadrature weights, and ∫ φ_a·∂_i f for each parameter."""
        points = np.stack(np.meshgrid(self.x.nodes, self.y.nodes, indexing="ij"), axis=-1)
        area, (x, y) = np.outer(self.x.weights, self.y.weights), (self.x, self.y)
        density, loads = np.zeros(area.shape), 0.0
        for weight, mean, cov in zip(*parts, strict=True):
            cov, centre = self.frame.T @ cov @ self.frame, (mean[0] - self.origin) @ self.frame
            mass = moments.wigner(moments.NUMPY, centre, cov[0], points) * area
            mass /= mass.sum()
            density += weight[0] * mass
            # A component moves with the velocity ∂mean + S·(z − mean), where {S, cov} = ∂cov.
            strains = [scipy.linalg.solve_continuous_lyapunov(cov[0], rate) for rate in cov[1:]]
            rates = np.concatenate([(mean[1:] @ self.frame)[..., None], strains], axis=-1)
            shapes = np.stack([mass, *np.moveaxis(points - centre, -1, 0) * mass])
            fluxes = np.stack([x.slopes.T @ shapes @ y.values, x.values.T @ shapes @ y.slopes])
            loads = loads + weight[0] * np.tensordot(rates, fluxes)
            loads = loads + weight[1:, None, None] * (x.values.T @ mass @ y.values)
        return density, loads

    def _stiffness(self, density: np.ndarray) -> np.ndarray:
        """Return the Cholesky factor, in band storage, of ∫ ∇φ_a·∇φ_b f."""
        x, y, span = self.x, self.y, 2 * DEGREE + 1
        floored = density + 1e-24 * density.max()
        near = y.value_pairs @ (x.slope_pairs @ floored).T
        near += y.slope_pairs @ (x.value_pairs @ floored).T
        near = near.reshape(y.size, span, x.size, span).transpose(3, 1, 2, 0)
        band = np.zeros((DEGREE * y.size + DEGREE + 1, x.size * y.size), order="F")
        for across, along in np.ndindex(DEGREE + 1, span):
            if (offset := across * y.size + along - DEGREE) >= 0:
                band[offset] += near[across + DEGREE, along].ravel()
        # This pins the constants, and enters G only to second order.
        band[0] *= 1 + 4e-15
        return scipy.linalg.cholesky_banded(band, overwrite_ab=True, lower=True, check_finite=False)

    def metric(self, parts: Components) -> tuple[np.ndarray, np.ndarray]:
        """Return G, and how much of its diagonal rounding may have cost."""
        (density, loads), x, y = self._fields(parts), self.x, self.y
        factor, flat = (self._stiffness(density), True), loads.reshape(len(loads), -1)
        potentials = scipy.linalg.cho_solve_banded(factor, flat.T).T.reshape(loads.shape)
        along = x.rises @ np.diff(potentials, axis=1) @ y.values.T
        across = x.values @ np.diff(potentials, axis=2) @ y.rises.T
        residual = loads - x.slopes.T @ (density * along) @ y.values
        residual = (residual - x.values.T @ (density * across) @ y.slopes).reshape(flat.shape)
        # The variational form 2·b·Φ − Φ·K·Φ, whose error is quadratic in that of Φ.
        matrix = (flat + residual) @ potentials.reshape(flat.shape).T
        doubt = np.sum(residual.T * scipy.linalg.cho_solve_banded(factor, residual.T), axis=0)
        return (matrix + matrix.T) / 2, doubt


def _converged(parts: Components) -> tuple[_Grid, np.ndarray]:
    """Return the first grid on which G has settled, and G."""
    previous: Any = np.inf
    error = change = np.inf
    for density in DENSITIES:
        grid = _Grid(parts, density)
        if grid.entries > MAX_BAND_ENTRIES:
            break
        grid.x.tabulate()
        grid.y.tabulate()
        try:
            matrix, doubt = grid.metric(parts)
        except np.linalg.LinAlgError:
            continue
        scale = np.sqrt(np.maximum(matrix.diagonal(), 1e-16 * abs(matrix).max() + 1e-300))
        before, change = change, np.max(abs(matrix - previous) / np.outer(scale, scale))
        # A change is the error of the grid before; once they fall fast, far less is left.
        left = change / 4 if 12 * change < before < np.inf else change
        error = max(left, *doubt / scale**2)
        if error <= TOLERANCE:
            return grid, matrix
        previous = matrix
    raise NotConverged(
        f"The mixture's metric reached a relative error of {error:.1e}, not {TOLERANCE:.0e}. Its "
        "components are too far apart, or too different in width."
    )


class MixtureSource(DifferencedSource):
    """The Wasserstein metric of a family of one-mode mixtures."""

    tolerance = TOLERANCE

    @one_blas_thread()
    def around(self, points: np.ndarray) -> np.ndarray:
        mixture: Any = self.subject
        weights = [as_expr(weight, "a weight") for weight in mixture.weights]
        values, slopes = differentiated(self.parameters, weights, 1)(points)
        jets = [moment_jets(state, self.parameters, points) for state in mixture.states]
        all_parts = zip(
            np.concatenate([values[:, None], slopes], axis=1).mT,
            np.stack([jet.mean for jet in jets], axis=1),
            np.stack([jet.cov for jet in jets], axis=1),
            strict=True,
        )
        first, *others = (Components(*parts) for parts in all_parts)
        grid, matrix = _converged(first)
        return np.array([matrix, *(grid.metric(parts)[0] for parts in others)])
