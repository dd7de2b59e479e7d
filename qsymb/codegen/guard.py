"""What generated code does where a metric's coordinates degenerate.

There G is singular, and all that follows from its inverse cancels, whatever the formula for G.
"""

import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np

from qsymb.codegen.degeneracy import degenerate_points
from qsymb.codegen.elementary import elementary
from qsymb.codegen.functions import lacking
from qsymb.codegen.graph import Node, ancestry
from qsymb.codegen.program import Check
from qsymb.codegen.quantities import Geometry, derivatives
from qsymb.codegen.rounding import doubt
from qsymb.codegen.tape import Tape, record
from qsymb.codegen.zeros import evaluate

# Up to this condition number, solving with G keeps the accuracy of G and its derivatives.
WELL_CONDITIONED = 300
# The curvature keeps ten digits if their errors grow no more than this on the way to it.
HARMLESS = 10_000


@dataclass(frozen=True)
class Fallback:
    """`columns` are a program's outputs, 1 if the point is suspect, and the tape's specials."""

    columns: list[Node]
    tape: Tape


@dataclass(frozen=True)
class Guard:
    """The check on one quantity of a metric, which is left out unless some point needs it.

    `uncut()` is the same check on formulas in which no series was cut short, and `domain()` is the
    metric's condition. An invariant such as the curvature is 0/0 where G is singular, so it needs
    the check there even if nothing cancels.
    """

    check: Check
    geometry: Geometry
    n_args: int
    is_invariant: bool
    uncut: Callable[[], Check]
    domain: Callable[[], Node]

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
        points = degenerate_points(self.geometry.pivots(), self.n_args)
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
        return replace(check, values=values, floor=self.geometry.graph.sum(sizes) + check.floor)

    def needed(self, order: int = 0) -> Check | None:
        """Return the check on the derivatives of one order, if it fails next to a singular G."""
        points = self._hard_points[self._holds(self.suspicion, self._hard_points)]
        if not len(points):
            return None
        check = self._of_order(self.check, order)
        if not any(value.varies for value in check.values):
            return None
        return check if self.is_invariant or self._holds(doubt([check]), points).any() else None

    def fallback(self, target: str, order: int = 0) -> Fallback | None:
        """Return what code with no ball arithmetic needs to redo the points that fail."""
        if (check := self.needed(order)) is None:
            return None
        uncut = self._of_order(self.uncut(), order)
        # Velocities stay as they are: they cause no 0/0, and a resting point's result is exact.
        moving = {node for node in ancestry(self.geometry.flat) if node.op == "arg"}
        tape = record(
            [*uncut.values, self.geometry.graph.node(uncut.floor)],
            doubt([check]),
            self.n_args,
            moving,
        )
        finite = (abs(x) < x.graph.infinity for x in self._arguments)
        # Two selects need no negation, which TensorFlow would rewrite as if there were no NaN.
        suspect = reduce(operator.and_, finite).select(self.suspicion.select(1, 0), 0)
        columns = elementary([*check.values, suspect, *tape.specials])
        return None if lacking(columns, target) else Fallback(columns, tape)
