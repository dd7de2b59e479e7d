"""The action ∫ (x′·G·x′ + V) dt of a spline, with its gradient, Hessian and error estimate."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

import numpy as np

from qsymb.core import EPSILON
from qsymb.geometry.barrier import barrier
from qsymb.geometry.chart import Chart, quadratic
from qsymb.geometry.legendre import Spline, basis, gauss, gauss_basis, piece_rows, read_only

DEGREE = 24
NODES = 28

Potential = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True, eq=False)
class Problem:
    """What is minimised. `repulsion` weighs a barrier at the boundary, over coordinate `sizes`.

    Where G grows like 1/distance towards an end, only a path that arrives with no speed in the
    stiff directions has a finite action, which no quadrature sees. `poles` holds, for such an end
    (0 or −1), rows that span those directions, and a penalty holds that speed at zero.
    """

    chart: Chart
    potential: Potential | None
    sizes: np.ndarray
    poles: dict[int, np.ndarray] = field(default_factory=dict)
    repulsion: float = 0.0

    def evaluate(self, spline: Spline) -> Action | None:
        """Return the action of `spline`, or None if one of its nodes is outside the domain."""
        origins, local = spline.pieces()
        values, slopes = gauss_basis(DEGREE, NODES)
        p = local.shape[2]
        points = (origins + values @ local).reshape(-1, p)
        jets = self.chart.jets(points, self.chart.order)
        if jets is None:
            return None
        velocities = (slopes @ local / spline.widths[:, None, None]).reshape(-1, p)
        action = Action(self, spline, points, velocities, jets)
        return action if np.isfinite(action.value + action.force.sum()) else None


class Action:
    """The action of one spline. Arrays run over the Gauss nodes of all its pieces."""

    def __init__(
        self,
        problem: Problem,
        spline: Spline,
        points: np.ndarray,
        velocities: np.ndarray,
        jets: tuple[np.ndarray, ...],
    ) -> None:
        self.problem, self.spline, self.jets = problem, spline, jets
        self.points, self.velocities = points, velocities
        self.weights = (spline.widths[:, None] * gauss(NODES)[1]).ravel()
        self.momenta = np.einsum("nij,nj->ni", jets[0], velocities)
        self.kinetic = np.einsum("ni,ni->n", self.momenta, velocities)
        self.coupling = np.einsum("nkij,nj->nki", jets[1], velocities)
        self.force = self.smooth_force = np.einsum("nki,ni->nk", self.coupling, velocities)
        self.height = np.zeros(len(points))
        self.cost = self.scale = float(self.weights @ self.kinetic)
        if problem.potential:
            self.height, slope = problem.potential(points)
            self.force = self.smooth_force = self.force + slope
            self.cost += float(self.weights @ self.height)
            self.scale += float(self.weights @ np.abs(self.height))
        self.value = self.cost
        if problem.repulsion:
            height, slope, *self.wall = barrier(problem.chart, points, problem.sizes)
            self.height = self.height + problem.repulsion * height
            self.force = self.force + problem.repulsion * slope
            self.value += problem.repulsion * float(self.weights @ height)
        self.scale = max(self.scale, 1e-300)
        self._clamps, self._arrivals = {}, {}
        for side, normals in problem.poles.items():
            slopes = basis(DEGREE, np.array([-side], float))[1][0]
            normals = normals / spline.widths[side]
            arrival = normals @ (slopes @ spline.pieces()[1][side])
            self._clamps[side] = normals.T @ normals, slopes
            self._arrivals[side] = 2 * np.outer(slopes, arrival @ normals)
            self.value += float(arrival @ arrival)

    @property
    def length(self) -> float:
        return float(self.weights @ np.sqrt(np.abs(self.kinetic)))

    @cached_property
    def noise(self) -> np.ndarray:
        """How far rounding the points to floats can move the action of each piece, relatively."""
        change = np.abs(self.smooth_force * self.points).sum(axis=1)
        change += quadratic(np.abs(self.jets[0]), np.abs(self.velocities))
        return (self.weights * change).reshape(-1, NODES).sum(axis=1) * (EPSILON / self.scale)

    @cached_property
    def errors(self) -> np.ndarray:
        """The relative error that each piece causes, from two signs of a lack of resolution.

        The last coefficients show how well the curve is resolved; the energy x′·G·x′ − V, which
        is constant on the true path, shows how well the metric is.
        """
        p, weights = self.points.shape[1], gauss(NODES)[1]
        tail = self.spline.coefficients[:-1].reshape(-1, DEGREE, p)[:, -2:]
        dropped = (gauss_basis(DEGREE, NODES)[1][:, -3:-1] @ tail).reshape(-1, p)
        squares = quadratic(self.jets[0], dropped).reshape(-1, NODES) @ weights
        energy = (self.kinetic - self.height).reshape(-1, NODES)
        drift = np.abs(energy - (energy @ weights)[:, None]) @ weights
        return np.sqrt(np.abs(squares) / self.scale) + self.spline.widths * drift / self.scale

    def size(self, step: np.ndarray) -> float:
        """Return how far a change of the unknowns moves the path, as a fraction of its length."""
        padded = np.zeros_like(self.spline.coefficients)
        padded[1:-1] = step.reshape(-1, padded.shape[1])
        local = padded[piece_rows(len(self.spline.widths), DEGREE)]
        moves = (gauss_basis(DEGREE, NODES)[0] @ local).reshape(self.points.shape)
        return float(np.sqrt(np.abs(quadratic(self.jets[0], moves)).max() / self.scale))

    def gradient(self) -> np.ndarray:
        """Return the derivatives by all coefficients but the two ends, as one vector."""
        values, slopes = _weighted_basis()
        shape = (-1, NODES, self.points.shape[1])
        local = values @ self.force.reshape(shape) * self.spline.widths[:, None, None]
        local += slopes @ self.momenta.reshape(shape)
        for side, pull in self._arrivals.items():
            local[side] += pull
        local[1:, 0] += local[:-1, -1]
        return local[:, :-1].ravel()[shape[2] :]

    def stiffness(self) -> np.ndarray:
        """Return the Hessian without curvature, 2‖δx′ + Γ(x′, δx)‖², which is never negative."""
        metric, slopes = self.jets[:2]
        turn = np.einsum("nkij,nk->nij", slopes, self.velocities)
        turn += self.coupling.swapaxes(1, 2) - self.coupling
        # A trial path may pass where G is singular to rounding, as at a very low temperature.
        lifted = metric * (1 + 16 * EPSILON * np.eye(metric.shape[-1]))
        bend = turn.swapaxes(1, 2) @ np.linalg.solve(lifted, turn) / 2
        if self.problem.repulsion:
            bend += self.problem.repulsion * self.wall[0]
        return self._band(turn.swapaxes(1, 2), bend)

    def hessian(self) -> np.ndarray:
        """Return the Hessian in the lower band form of LAPACK."""
        problem = self.problem
        if len(self.jets) > 2 and not problem.potential:
            bend = np.einsum("nklij,nj->nkli", self.jets[2], self.velocities)
            bend = np.einsum("nkli,ni->nkl", bend, self.velocities)
        else:
            bend = self._differenced_bend()
        if problem.repulsion:
            bend = bend + problem.repulsion * sum(self.wall)
        if not np.isfinite(bend).all():
            bend = np.nan_to_num(bend, posinf=0, neginf=0)
        return self._band(2 * self.coupling, bend)

    def _differenced_bend(self) -> np.ndarray:
        """Return ∂_k ∂_l (x′·G·x′ + V) from differences of the first derivatives."""
        chart, (n, p) = self.problem.chart, self.points.shape
        # Near the boundary one direction is far stiffer than the rest. Stepping along the axes of
        # G, and taking each mixed term from its softer axis, keeps its errors out of the others.
        squares, frame = np.linalg.eigh(self.jets[0])
        frame = frame.swapaxes(1, 2)
        changes = np.einsum("nak,nkij->naij", frame, self.jets[1])
        rates = np.abs(np.einsum("nbi,naij,nbj->nab", frame, changes, frame, optimize=p > 4))
        rates = (rates / np.abs(squares[:, None])).max(axis=2)
        rates += np.abs(frame) @ (1 / self.problem.sizes)
        rates += np.abs(frame @ self.smooth_force[:, :, None])[..., 0] / (
            self.scale + np.abs(self.height[:, None]) + self.kinetic[:, None]
        )
        floors = 16 * EPSILON * (np.abs(frame) @ np.abs(self.points[:, :, None]))[..., 0]
        steps = np.maximum(np.sqrt(chart.tolerance) / rates, floors)
        shifted = (self.points[:, None] + steps[:, :, None] * frame).reshape(-1, p)
        inside = chart.inside(shifted)
        forces = np.repeat(self.smooth_force, p, axis=0)
        if inside.any():
            velocities = np.repeat(self.velocities, p, axis=0)[inside, None]
            forces[inside] = quadratic(chart.source.jets(shifted[inside], 1)[1], velocities)
            if self.problem.potential:
                forces[inside] += self.problem.potential(shifted[inside])[1]
        slopes = (forces.reshape(n, p, p) - self.smooth_force[:, None]) / steps[:, :, None]
        upper = np.triu(slopes @ frame.swapaxes(1, 2))
        return frame.swapaxes(1, 2) @ (upper + np.triu(upper, 1).swapaxes(1, 2)) @ frame

    def _band(self, mixed: np.ndarray, bend: np.ndarray) -> np.ndarray:
        """Assemble the form δx′·2G·δx′ + 2 δx·mixed·δx′ + δx·bend·δx."""
        p, pieces = self.points.shape[1], len(self.spline.widths)
        widths = self.spline.widths[:, None, None]
        terms = [self.jets[0], mixed, mixed.swapaxes(1, 2), bend]
        stacked = np.concatenate([term.reshape(pieces, NODES, p * p) for term in terms], axis=1)
        stacked[:, :NODES] *= 2 / widths
        stacked[:, -NODES:] *= widths
        blocks = _products() @ stacked
        for side, (normals, slopes) in self._clamps.items():
            products = np.outer(slopes, slopes)[np.tril_indices(DEGREE + 1)]
            blocks[side, :-1] += 2 * np.outer(products, normals)
        local = blocks.reshape(pieces, -1)[:, _band_positions(p)]
        local[1:, :p] += local[:-1, -p:]
        return local[:, :-p].reshape(-1, (DEGREE + 1) * p)[p:].T


@lru_cache(maxsize=1)
def _weighted_basis() -> tuple[np.ndarray, np.ndarray]:
    values, slopes = gauss_basis(DEGREE, NODES)
    return read_only(values.T * gauss(NODES)[1]), read_only(2 * slopes.T * gauss(NODES)[1])


@lru_cache(maxsize=1)
def _products() -> np.ndarray:
    """Return the weighted products of basis functions a ≥ b at the nodes, then a row of zeros."""
    values, slopes = gauss_basis(DEGREE, NODES)
    a, b = np.tril_indices(DEGREE + 1)
    pairs = [(slopes, slopes), (values, slopes), (slopes, values), (values, values)]
    products = np.hstack([(f[:, a] * g[:, b]).T * gauss(NODES)[1] for f, g in pairs])
    return read_only(np.vstack([products, np.zeros(4 * NODES)]))


@lru_cache(maxsize=4)
def _band_positions(p: int) -> np.ndarray:
    """Return where entry (column + offset, column) of a piece's matrix lies among its blocks."""
    size = (DEGREE + 1) * p
    columns, offsets = np.ogrid[:size, :size]
    (a, i), (b, j) = np.divmod(columns + offsets, p), np.divmod(columns, p)
    return read_only(np.where(a <= DEGREE, ((a * (a + 1) // 2 + b) * p + i) * p + j, -1))
