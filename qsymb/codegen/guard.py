"""Whether a metric's code needs more digits than floats have, and at which points.

It can for two reasons. Where the coordinates degenerate G is singular, and all that follows from
its inverse cancels. And a formula may have a 0/0 of its own that no series took out.
"""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from qsymb.codegen.balls import Balls
from qsymb.codegen.elementary import elementary
from qsymb.codegen.functions import lacking
from qsymb.codegen.graph import BOOLEAN, Node, ancestry
from qsymb.codegen.hard_points import Search
from qsymb.codegen.program import Check
from qsymb.codegen.quantities import Geometry, derivatives
from qsymb.codegen.rounding import doubt
from qsymb.codegen.tape import Tape, record
from qsymb.codegen.zeros import evaluate

# Up to this condition number, solving with G keeps the accuracy of G and its derivatives.
WELL_CONDITIONED = 300
# The curvature keeps ten digits if their errors grow no more than this on the way to it.
HARMLESS = 10_000
# A shorter program has its error bound as code. A longer one's would take too long to compile.
SHORT = 600
TRIALS = 60
SLOPES = 1e-10


@dataclass(frozen=True)
class Fallback:
    """`columns` are a program's outputs, 1 if the point is suspect, and the tape's specials."""

    columns: list[Node]
    tape: Tape


@dataclass(frozen=True)
class Guard:
    """The check on one quantity of a metric, which is left out unless some point needs it.

    `uncut()` is the same check on formulas in which no series was cut short, and `domain()` is the
    metric's condition. `inverts` says that the code solves with G, and `is_stable` that the formula
    has no 0/0 of its own.
    """

    check: Check
    geometry: Geometry
    n_args: int
    uncut: Callable[[], Check]
    domain: Callable[[], Node]
    inverts: bool
    is_invariant: bool
    is_stable: bool

    @cached_property
    def _search(self) -> Search:
        return Search(self.geometry.pivots(), self.n_args)

    @cached_property
    def _arguments(self) -> list[Node]:
        return [self.geometry.graph.argument(n) for n in range(self.n_args)]

    def _holds(self, condition: Node, points: np.ndarray) -> np.ndarray:
        """Say where a condition may hold; a point that is NaN stands for any."""
        if not len(points) or lacking(elementary([condition]), "numpy"):
            return np.ones(len(points), bool)
        return (evaluate([condition], self.n_args)(points)[:, 0] != 0) | np.isnan(points[:, 0])

    @cached_property
    def _hard_points(self) -> np.ndarray:
        points = self._search.degenerate() if self.inverts else np.empty((0, self.n_args))
        return points[self._holds(self.domain(), points)] if len(points) else points

    @cached_property
    def suspicion(self) -> Node:
        """A cheap condition without which the check need not be made."""
        geometry, graph = self.geometry, self.geometry.graph
        if not len(self._hard_points):
            return graph.false
        inverse = graph.sum(abs(1 / pivot) for pivot in geometry.pivots())
        condition = inverse * graph.sum(map(abs, dict.fromkeys(geometry.flat)))
        if not self.is_invariant:
            return ~(condition < WELL_CONDITIONED)
        terms = inverse * (geometry.rate() ** 2 + geometry.rate(2))
        return ~(condition * terms < HARMLESS * (abs(self.check.values[0]) + self.check.floor))

    def _of_order(self, check: Check, order: int) -> Check:
        *lower, values = derivatives(check.values, self._arguments, order)
        sizes = [abs(node) for level in lower for node in dict.fromkeys(level)]
        floor = self.geometry.graph.sum(sizes) + check.floor
        return Check(values, floor, SLOPES if order else check.tolerance, check.sharp)

    def needed(self, order: int = 0) -> Check | None:
        """Return the check on the derivatives of one order, if it fails next to a singular G."""
        points = self._hard_points[self._holds(self.suspicion, self._hard_points)]
        if not len(points):
            return None
        check = self._of_order(self.check, order)
        if not any(value.varies for value in check.values):
            return None
        # An invariant is 0/0 where G is singular, so it needs the check even if nothing cancels.
        return check if self.is_invariant or self._holds(doubt([check]), points).any() else None

    def _errs(self, check: Check, covered: Node) -> bool:
        """Say whether floats are too far from ball arithmetic next to a formula's singularities."""
        found = None if self.is_stable else self._search.singular(check.values)
        if found is None:
            return False
        near = (
            (found.falls < 0.01)
            & (found.distances > 1e-7)
            & self._holds(self.domain(), found.points)
        )
        points, steps = found.points[near], found.steps[near]
        # At a boundary or a pole, floats cannot help losing the digits of the distance to it.
        beyond, before = (self._search.pivots_at(points + k * steps) for k in (-3, 100))
        is_inner = self._holds(self.domain(), points - 3 * steps) & (beyond > 0).all(axis=1)
        is_inner &= (beyond < 10 * before).all(axis=1)
        allowances = np.where(is_inner, 1, np.maximum(1, 1e-3 / found.distances[near]))
        # Rounding lands on the singularity itself, if that is at a round value.
        points = np.vstack([points, np.unique(points[is_inner].round(2), axis=0)])
        allowances = np.pad(allowances, (0, len(points) - len(allowances)), constant_values=1)
        doubted = np.flatnonzero(self._holds(doubt([check]) & ~covered & self.domain(), points))
        tried = np.random.default_rng(0).permutation(doubted)[:TRIALS]
        if not len(tried):
            return False
        nodes = [*check.values, self.geometry.graph.node(check.floor)]
        balls = Balls(nodes, self.n_args, [range(len(nodes))])
        for n, floats in zip(tried, evaluate(nodes, self.n_args)(points[tried]), strict=True):
            right = np.array([float(ball) for ball in balls(points[n].tolist(), 56)])
            # Half the tolerance leaves room for the points that were not tried.
            allowed = check.tolerance * allowances[n] * np.abs(right).sum() / 2
            if np.isfinite(allowed) and not np.abs(floats - right)[:-1].sum() <= allowed:
                return True
        return False

    def fallback(self, target: str, order: int = 0) -> Fallback | None:
        """Return what code with no ball arithmetic needs to redo the points that fail."""
        graph, check = self.geometry.graph, self._of_order(self.check, order)
        suspicion = self.suspicion if self.needed(order) else graph.false
        if self._errs(check, suspicion):
            suspicion = doubt([check]) if len(ancestry(check.values)) < SHORT else graph.true
        if suspicion is graph.false:
            return None
        uncut = self._of_order(self.uncut(), order)
        # Velocities stay as they are: they cause no 0/0, and a resting point's result is exact.
        moving = {node for node in ancestry(self.geometry.flat) if node.op == "arg"}
        tape = record([*uncut.values, graph.node(uncut.floor)], doubt([check]), self.n_args, moving)
        finite = reduce(operator.and_, (abs(x) < graph.infinity for x in self._arguments))
        suspect = finite.select(_indicator(suspicion), 0)
        columns = elementary([*check.values, suspect, *tape.specials])
        return None if lacking(columns, target) else Fallback(columns, tape)


def _indicator(condition: Node) -> Node:
    """Return 1 where a condition holds, with no negation: TensorFlow turns ¬(a < b) into a ≥ b."""
    numbers: dict[Node, Node] = {}
    for node in ancestry([condition]):
        if node.op in ("and", "or", "not"):
            a, b = numbers[node.args[0]], numbers[node.args[-1]]
            numbers[node] = {"and": a * b, "or": a + b - a * b, "not": 1 - a}[node.op]
        elif node.op in BOOLEAN:
            numbers[node] = node.select(1, 0)
    return numbers[condition]
