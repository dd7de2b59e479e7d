"""Searches for the points at which a metric's code may lose its digits."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from qsymb.codegen.elementary import elementary
from qsymb.codegen.functions import lacking
from qsymb.codegen.graph import Node
from qsymb.codegen.zeros import Evaluation, evaluate, scattered, suspects

STEPS = 30
RAYS, SECTIONS = 24, 64


@dataclass(frozen=True)
class Approach:
    """Points on their way to a zero, their steps to it, and how far the value has fallen."""

    points: np.ndarray
    steps: np.ndarray
    falls: np.ndarray
    moves_constants: np.ndarray

    @property
    def distances(self) -> np.ndarray:
        return np.linalg.norm(self.steps, axis=1)


class Search:
    """Searches in the domain of a metric with these pivots. Each returns points, one a row."""

    def __init__(
        self, pivots: Sequence[Node], domain: Node, n_args: int, n_coordinates: int
    ) -> None:
        self._pivots, self._n_args, self._n_coordinates = pivots, n_args, n_coordinates
        self._none = np.empty((0, n_args))
        is_constant = not any(pivot.varies for pivot in pivots)
        self._is_idle = is_constant or bool(lacking(elementary([*pivots, domain]), "numpy"))
        self._run = None if self._is_idle else evaluate([*pivots, domain], n_args)

    def _sizes(self, points: np.ndarray) -> np.ndarray:
        """Return the pivots' sizes, which are NaN outside the domain."""
        assert self._run is not None
        values = self._run(points)
        return np.where(values[:, -1:] != 0, np.abs(values[:, :-1]), np.nan)

    def _are_inside(self, points: np.ndarray) -> np.ndarray:
        return np.isfinite(self._sizes(points)).all(axis=1)

    @cached_property
    def _scattered(self) -> tuple[np.ndarray, np.ndarray]:
        """Some points in the domain, and some outside it."""
        if self._is_idle:
            return self._none, self._none
        points = scattered(np.random.default_rng(0), self._n_args)
        are_inside = self._are_inside(points)
        return points[are_inside], points[~are_inside]

    def _steps(
        self, run: Evaluation, own: np.ndarray, stride: float
    ) -> Iterator[tuple[np.ndarray, ...]]:
        """Take Newton's steps, times `stride`, on each of the columns `own` while it falls."""
        points = np.random.default_rng(0).choice(self._scattered[0], len(own))
        n_args, rows = self._n_args, np.arange(len(own))
        moves_constants = (rows % 3 == 0) & (n_args > self._n_coordinates)
        moves = moves_constants[:, None] | (np.arange(n_args) < self._n_coordinates)
        stencil = np.vstack([np.zeros(n_args), np.eye(n_args)])
        first, last, length = np.abs(run(points)[rows, own]), np.inf, np.ones(len(own))
        for _ in range(STEPS):
            spacing = 1e-4 * np.minimum(length, 1 + np.abs(points).max(axis=1))[:, None]
            values = run((points[:, None] + spacing[:, None] * stencil).reshape(-1, n_args))
            jet = values.reshape(len(rows), n_args + 1, -1)[np.arange(len(rows)), :, own[rows]]
            slopes = np.where(moves[rows], (jet[:, 1:] / jet[:, :1] - 1) / spacing, 0)
            step = stride * slopes / (slopes**2).sum(axis=1, keepdims=True)
            size, length = np.abs(jet[:, 0]), np.linalg.norm(step, axis=1)
            goes_on = (size < last / 2) & np.isfinite(length) & (length > 1e-9)
            state = points, step, size / first[rows], moves_constants[rows]
            yield tuple(array[goes_on] for array in state)
            if not goes_on.any():
                break
            points, rows, last, length = (a[goes_on] for a in (points - step, rows, size, length))

    @np.errstate(all="ignore")
    def _approach(self, run: Evaluation, own: Sequence[int], stride: float) -> Approach:
        if not len(own) or not len(self._scattered[0]):
            return Approach(self._none, self._none, np.empty(0), np.empty(0, bool))
        columns = zip(*self._steps(run, np.array(own), stride), strict=True)
        return Approach(*map(np.concatenate, columns))

    @cached_property
    def degenerate(self) -> np.ndarray:
        """Points at which the coordinates degenerate, if they do anywhere.

        Polar ones do at the origin, a temperature at infinity, and a time as the state comes to
        rest. For a regular G the search ends almost at once.
        """
        if not self._is_idle and not len(self._scattered[0]):
            # The domain is out of reach, so nothing is ruled out. NaN stands for any point.
            return np.full((1, self._n_args), np.nan)
        # A definite matrix has no simple zero, so the steps are nearly doubled.
        own = [n for n, pivot in enumerate(self._pivots) if pivot.varies for _ in range(48)]
        found = self._approach(self._sizes, own, 1.8)
        # A constant that runs off to infinity only scales G.
        counts = (found.distances < 1e-3) | ~found.moves_constants
        return found.points[(found.falls < 1e-6) & counts]

    @cached_property
    def boundary(self) -> tuple[np.ndarray, np.ndarray]:
        """Points next to the boundary, and their distances from it along a ray."""
        inside, outside = self._scattered
        if not len(inside) or not len(outside):
            return self._none, np.empty(0)
        random, sections = np.random.default_rng(0), np.arange(1, SECTIONS + 1)[:, None] / SECTIONS
        start = random.choice(inside, RAYS)
        ray = random.choice(outside, RAYS) - start
        reached, span = np.zeros(RAYS), 1.0
        for _ in range(4):
            points = start + (reached + span * sections)[..., None] * ray
            are_inside = self._are_inside(points.reshape(-1, self._n_args)).reshape(SECTIONS, RAYS)
            reached, span = reached + span * are_inside.argmin(axis=0) / SECTIONS, span / SECTIONS
        gaps = np.array([1e-2, 1e-3, 1e-4, 1e-6])[:, None] * reached
        points = (start + (reached - gaps)[..., None] * ray).reshape(-1, self._n_args)
        distances = (gaps * np.linalg.norm(ray, axis=1)).ravel()
        return points[distances > 0], distances[distances > 0]

    @np.errstate(all="ignore")
    def is_lopsided(self) -> bool:
        """Say whether G's condition number grows without bound, as a Fisher metric's does."""

        def balance(points: np.ndarray) -> np.ndarray:
            sizes = self._sizes(points)
            return 1 / (sizes.sum(axis=1, keepdims=True) * (1 / sizes).sum(axis=1, keepdims=True))

        found, edge = self._approach(balance, [0] * 24, 0.9), self.boundary[0]
        falls = ((found.falls < 1e-4) & ~found.moves_constants).any()
        return bool(falls or (len(edge) and (balance(edge) < 1e-4).mean() > 0.1))

    @np.errstate(all="ignore")
    def singular(self, divisors: Sequence[Node]) -> tuple[np.ndarray, np.ndarray]:
        """Return points next to the zeros of `divisors`, with distances as in `boundary`.

        The distance is infinite unless the zero is a pole of G or on the boundary.
        """
        if self._is_idle or not divisors or lacking(elementary(divisors), "numpy"):
            return self._none, np.empty(0)
        own = [n for n in range(len(divisors)) for _ in range(12)]
        found = self._approach(evaluate(divisors, self._n_args), own, 0.9)
        near = (found.falls < 0.01) & (found.distances > 1e-7) & self._are_inside(found.points)
        points, steps = found.points[near], found.steps[near]
        beyond, before = (self._sizes(points + k * steps) for k in (-3, 100))
        is_inner = (beyond < 10 * before).all(axis=1)
        # Rounding lands on the zero itself, if that is at a round value and G has an inverse there.
        rounded = np.unique(np.where(steps == 0, points, points.round(2))[is_inner], axis=0)
        rounded = rounded[(self._sizes(rounded) != 0).all(axis=1)]
        distances = np.where(is_inner, np.inf, found.distances[near])
        return np.vstack([points, rounded]), np.append(distances, [np.inf] * len(rounded))


@np.errstate(all="ignore")
def is_noisy(values: Sequence[Node], n_args: int) -> bool:
    """Say whether floats lose digits next to a 0/0 of a smooth formula, or where it all vanishes.

    A second difference over a tiny step shows the rounding errors, with no need of more digits.
    """
    graph, values = values[0].graph, list(dict.fromkeys(values))
    norm = graph.sum(map(abs, values))
    points, distances = Search([norm], graph.true, n_args, n_args).singular(
        [norm, *suspects(values)[0]]
    )
    # Far out, a Gibbs state is so near the boundary that lost digits are in order.
    points = points[np.isinf(distances) & (np.abs(points).max(axis=1, initial=0) < 1.6)]
    if not len(points):
        return False
    step = 2.0**-36
    stencil = (
        np.round(points / step) + np.array([-1, 0, 1])[:, None, None] * np.arange(1, n_args + 1)
    ) * step
    before, here, after = evaluate(values, n_args)(np.vstack(stencil)).reshape(3, len(points), -1)
    size, slope, noise = (
        np.abs(a).sum(axis=1) for a in (here, after - before, after - 2 * here + before)
    )
    return bool((noise > 1e-10 * size + 10 * slope**2 / size).sum() > 1)
