"""Searches for the points at which a metric's code may lose its digits."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from qsymb.codegen.elementary import elementary
from qsymb.codegen.functions import FUNCTIONS, lacking
from qsymb.codegen.graph import Node, ancestry
from qsymb.codegen.zeros import Evaluation, evaluate, margins_of, scattered, suspects

STEPS = 30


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
    """Searches that start where a metric with these pivots is definite."""

    def __init__(self, pivots: Sequence[Node], n_args: int) -> None:
        self._pivots, self._n_args = pivots, n_args

    @cached_property
    def _inside(self) -> np.ndarray:
        points = scattered(np.random.default_rng(0), self._n_args)
        values = self.pivots_at(points)
        # A metric that is nowhere definite, such as Schwarzschild's, is searched all the same.
        is_real = np.isfinite(values).all(axis=1)
        is_definite = is_real & (values > 0).all(axis=1)
        return points[is_definite if is_definite.any() else is_real]

    @cached_property
    def pivots_at(self) -> Evaluation:
        return evaluate(self._pivots, self._n_args)

    def _steps(
        self, run: Evaluation, own: np.ndarray, stride: float
    ) -> Iterator[tuple[np.ndarray, ...]]:
        """Take Newton's steps, times `stride`, on each of the columns `own` while it falls."""
        points = self._inside[np.random.default_rng(0).integers(len(self._inside), size=len(own))]
        n_args, rows = self._n_args, np.arange(len(own))
        moves_constants = (rows % 3 == 0) & (n_args > len(self._pivots))
        moves = moves_constants[:, None] | (np.arange(n_args) < len(self._pivots))
        stencil = np.vstack([np.zeros(n_args), np.eye(n_args)])
        first, last, length = np.abs(run(points)[rows, own]), np.inf, np.ones(len(own))
        for _ in range(STEPS):
            spacing = 1e-4 * np.minimum(length, 1 + np.abs(points).max(axis=1))[:, None]
            values = run((points[:, None] + spacing[:, None] * stencil).reshape(-1, n_args))
            jet = values.reshape(len(rows), n_args + 1, -1)[np.arange(len(rows)), :, own[rows]]
            slopes = (jet[:, 1:] / jet[:, :1] - 1) / spacing * moves[rows]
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
        columns = zip(*self._steps(run, np.array(own), stride), strict=True)
        return Approach(*map(np.concatenate, columns))

    def _can_run(self, nodes: Sequence[Node]) -> bool:
        is_constant = not any(node.varies for node in nodes)
        return not is_constant and not lacking(elementary([*nodes, *self._pivots]), "numpy")

    def degenerate(self) -> np.ndarray:
        """Return points at which the coordinates degenerate, if they do anywhere.

        Polar ones do at the origin, a temperature at infinity, and a time as the state comes to
        rest. For a regular G the search ends almost at once.
        """
        if not self._can_run(self._pivots):
            return np.empty((0, self._n_args))
        if not len(self._inside):
            # The domain is out of reach, so nothing is ruled out. NaN stands for any point.
            return np.full((1, self._n_args), np.nan)
        # A definite matrix has no simple zero, so the steps are nearly doubled.
        own = [n for n, pivot in enumerate(self._pivots) if pivot.varies for _ in range(48)]
        found = self._approach(self.pivots_at, own, 1.8)
        # A constant that runs off to infinity only scales G.
        return found.points[
            (found.falls < 1e-6) & ((found.distances < 1e-3) | ~found.moves_constants)
        ]

    def singular(self, outputs: Sequence[Node]) -> Approach | None:
        """Return points next to the zeros of denominators and the ends of functions' domains."""
        edged = (
            n for n in ancestry(outputs) if n.varies and getattr(FUNCTIONS.get(n.op), "margin", None)
        )
        nodes = [*suspects(outputs)[0], *(margin for node in edged for margin in margins_of(node))]
        if not self._can_run(nodes) or not len(self._inside):
            return None
        own = [n for n in range(len(nodes)) for _ in range(12)]
        return self._approach(evaluate(nodes, self._n_args), own, 0.9)
