"""The action of a path of states, with its first two derivatives in the path's coefficients.

The path is ρ(t) = start + x(t) for a spline x in the coordinates of `space.basis`. Its action is
∫ u·K(ρ)⁻¹ u dt, with K = −Δ_ρ and u = ρ′ − β generator(ρ). That is W² for β = 0, and otherwise the
bridge's (3.12) with its least m. K is concave in ρ for every mean, so the action is convex.
"""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from qsymb.core import EPSILON
from qsymb.geometry.legendre import Spline, basis, gauss, gauss_basis
from qsymb.transport.numeric.calculus import NumericCalculus
from qsymb.transport.numeric.space import dagger


def node_count(degree: int) -> int:
    """Return the number of Gauss nodes on each piece."""
    return degree + 4


@dataclass(frozen=True, eq=False)
class Problem:
    """The states to join, and how."""

    calculus: NumericCalculus
    mean: str
    start: np.ndarray
    end: np.ndarray
    beta: float = 0.0

    @cached_property
    def drift(self) -> tuple[np.ndarray, np.ndarray]:
        """The (b, A) with β generator(ρ) = b + A x."""
        space, generator = self.calculus.space, self.calculus.generator
        return (
            self.beta * space.coordinates(generator(self.start)),
            self.beta * space.coordinates(generator(space.basis)).T,
        )

    @property
    def is_trivial(self) -> bool:
        """Whether the path stays where it is."""
        return not (self.beta or self.calculus.space.coordinates(self.end - self.start).any())

    def states(self, points: np.ndarray) -> np.ndarray:
        """Return the states at these values of x."""
        return self.start + self.calculus.space.element(points)

    def least_eigenvalues(self, states: np.ndarray) -> np.ndarray:
        """Return each state's least eigenvalue, on the scale where they sum to 1."""
        return self.calculus.space.eigenvalues(states).min(axis=-1) * self.calculus.space.scale

    @cached_property
    def least(self) -> float:
        """The least eigenvalue at the ends."""
        return float(self.least_eigenvalues(np.stack([self.start, self.end])).min())

    @cached_property
    def brakes(self) -> dict[int, np.ndarray]:
        """For the ends 0 and −1, a stiff quadratic form in ρ′ there, where one is needed.

        With the harmonic mean, the action is infinite unless the kernel of an end fills at speed
        zero. It diverges so slowly that quadrature would not notice.
        """
        space, brakes = self.calculus.space, {}
        if self.mean == "harmonic" and self.least <= 1e-14:
            centre = space.one / space.trace(space.one)
            rate = self.calculus.expansion(centre[None] + 0 * self.start, self.mean).matrix.max()
            stiffness = 1e7 / (rate * abs(self.end - self.start).max() * space.scale)
            for end, state in ((0, self.start), (-1, self.end)):
                values, vectors = space.eigh(state)
                kernel = space.blocks(space.compose(1.0 * (values == 0), vectors))
                inner = space.join(kernel @ space.blocks(space.basis) @ kernel)
                brakes[end] = stiffness * space.coordinates(inner)
        return brakes

    def n_bytes(self, pieces: int, degree: int) -> float:
        """Return the working memory for a spline of this shape."""
        n = self.calculus.space.count * self.calculus.space.size**2
        per_node = 14 * 8 * n**2 + self.calculus.expansion_bytes(self.mean)
        return pieces * (3 * 8 * ((degree + 1) * n) ** 2 + node_count(degree) * per_node)

    def excess(self, points: np.ndarray, velocities: np.ndarray) -> np.ndarray:
        """Return u, the part of ρ′ that the generator does not provide."""
        return velocities - self.drift[0] - points @ self.drift[1].T if self.beta else velocities

    def evaluate(self, spline: Spline) -> Action | None:
        """Return the action of `spline`, or None unless it is faithful at every node."""
        try:
            return Action(self, spline)
        except np.linalg.LinAlgError:
            return None


def at_nodes(spline: Spline, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the values and derivatives of a spline at `count` Gauss nodes of each piece."""
    origins, local = spline.pieces()
    values, slopes = gauss_basis(spline.degree, count)
    points, velocities = origins + values @ local, slopes @ local / spline.widths[:, None, None]
    return points.reshape(-1, local.shape[2]), velocities.reshape(-1, local.shape[2])


def _apply(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return (matrices @ vectors[..., None])[..., 0]


class Action:
    """The action of one spline. Arrays run over the Gauss nodes of all its pieces."""

    def __init__(self, problem: Problem, spline: Spline) -> None:
        self.problem, self.spline, self.space = problem, spline, problem.calculus.space
        self.degree, self.widths = spline.degree, spline.widths
        self.count = node_count(self.degree)
        points, velocities = at_nodes(spline, self.count)
        rho = problem.states(points)
        self.roots = np.linalg.cholesky(self.space.blocks(rho))
        self._expansion = problem.calculus.expansion(rho, problem.mean)
        self._whiten = np.linalg.inv(np.linalg.cholesky(self._expansion.matrix))
        self.weights = np.outer(self.widths, gauss(self.count)[1]).ravel()
        self._flow = _apply(self._whiten, velocities)
        self.squared_speeds = np.vecdot(self._flow, self._flow).real
        self.cost = self.scale = float(self.weights @ self.squared_speeds)
        self._brakes = []
        for end, form in problem.brakes.items():
            slopes = basis(self.degree, np.array([-end]))[1][0] / self.widths[end]
            velocity = slopes @ spline.pieces()[1][end]
            self._brakes.append((end % len(self.widths), slopes, form, form @ velocity))
            self.cost += velocity @ form @ velocity
        if problem.beta:
            self._flow = _apply(self._whiten, problem.excess(points, velocities))
            self.cost = float(self.weights @ np.vecdot(self._flow, self._flow).real)
            # The cost vanishes along the evolution itself, so errors need another yardstick there.
            at_rest = 1e-18 * abs(problem.drift[1]).max() ** 2 * abs(self._whiten[0]).max() ** 2
            self.scale = max(self.cost, 1e-4 * self.scale, at_rest)

    def quadrature_errors(self) -> np.ndarray:
        """Return how twice the nodes change each piece's cost; NaN if one of them is no state."""
        problem, weights = self.problem, gauss(2 * self.count)[1]
        points, velocities = at_nodes(self.spline, len(weights))
        rho, excess = problem.states(points), problem.excess(points, velocities)
        inside = self.space.eigenvalues(rho).min(axis=1) > 0
        fine = np.full(len(rho), np.nan)
        with suppress(np.linalg.LinAlgError):
            matrix = problem.calculus.expansion(rho[inside], problem.mean).matrix
            potentials = np.linalg.solve(matrix, excess[inside, :, None])[..., 0]
            fine[inside] = np.vecdot(excess[inside], potentials).real
        coarse = np.vecdot(self._flow, self._flow).real.reshape(-1, self.count)
        change = fine.reshape(-1, len(weights)) @ weights - coarse @ gauss(self.count)[1]
        return abs(change) * self.widths

    @cached_property
    def inverse_roots(self) -> np.ndarray:
        """The R with ρ⁻¹ = R* R, block by block."""
        return np.linalg.inv(self.roots)

    @cached_property
    def least(self) -> float:
        """The least eigenvalue at the nodes."""
        return float(np.linalg.svdvals(self.roots).min() ** 2 * self.space.scale)

    @cached_property
    def _potentials(self) -> np.ndarray:
        return _apply(dagger(self._whiten), self._flow)

    @cached_property
    def _derivatives(self) -> tuple[np.ndarray, ...]:
        """The integrand's derivatives: by x, by x′, then x′x′, xx′ and xx."""
        phi = self._potentials
        pull, bend = self._expansion.derivatives(phi)
        force = -_apply(pull.mT, phi.conj()).real
        if self.problem.beta:
            force = force - 2 * phi.real @ self.problem.drift[1]
            pull = pull + self.problem.drift[1]
        pull = self._whiten @ pull
        bend = 2 * (dagger(pull) @ pull).real - (0 if bend is None else bend)
        mass = 2 * (dagger(self._whiten) @ self._whiten).real
        return force, 2 * phi.real, mass, -2 * (dagger(pull) @ self._whiten).real, bend

    @cached_property
    def rounding(self) -> float:
        """How far the rounding of ρ and of K can move the cost."""
        norms = np.einsum("nii->ni", self._expansion.matrix).real.max(axis=1)
        changes = norms * np.vecdot(self._potentials, self._potentials).real
        changes += np.linalg.norm(self._derivatives[0], axis=1) / np.sqrt(
            self.space.scale * self.space.dimension
        )
        return EPSILON * (float(self.weights @ changes) + 16 * self.scale)

    def gradient(self, force: np.ndarray | float = 0.0) -> np.ndarray:
        """Return the derivatives by each piece's coefficients: shape (pieces, degree + 1, N).

        `force` is the gradient in x of a further term of the integrand.
        """
        values, slopes = gauss_basis(self.degree, self.count)
        weights, shape = gauss(self.count)[1], (len(self.widths), self.count, -1)
        by_point = (values.T * weights) @ (self._derivatives[0] + force).reshape(shape)
        by_velocity = (slopes.T * weights) @ self._derivatives[1].reshape(shape)
        for piece, slopes, _, pull in self._brakes:
            by_velocity[piece] += 2 * np.outer(slopes, pull)
        return by_point * self.widths[:, None, None] + by_velocity

    def hessian(self, piece: int, bend: np.ndarray | None = None) -> np.ndarray:
        """Return the second derivatives by one piece's coefficients; `bend` is as `force`."""
        nodes, width = slice(piece * self.count, (piece + 1) * self.count), self.widths[piece]
        mass, mixed, own = (term[nodes] for term in self._derivatives[2:])
        own = own if bend is None else own + bend[nodes]
        terms = np.concatenate([mass / width, mixed, mixed.mT, own * width])
        modes, n = self.degree + 1, terms.shape[1]
        blocks = _products(self.degree) @ terms.reshape(len(terms), -1)
        for _, slopes, form, _ in filter(lambda brake: brake[0] == piece, self._brakes):
            blocks += 2 * np.outer(np.outer(slopes, slopes), form)
        return blocks.reshape(modes, modes, n, n).swapaxes(1, 2).reshape(modes * n, modes * n)


@lru_cache(maxsize=64)
def _products(degree: int) -> np.ndarray:
    """Return the weighted products of two basis functions, in the order of the Hessian's terms."""
    values, slopes = gauss_basis(degree, node_count(degree))
    pairs = [(slopes, slopes), (values, slopes), (slopes, values), (values, values)]
    weights = gauss(node_count(degree))[1]
    products = [np.einsum("qi,qj,q->ijq", f, g, weights) for f, g in pairs]
    return np.concatenate(products, axis=2).reshape((degree + 1) ** 2, -1)
