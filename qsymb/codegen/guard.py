"""Whether a metric's code needs more digits than floats have, and at which points.

It can for two reasons. Where G is nearly singular, all that follows from its inverse cancels. And
a formula may have a 0/0 of its own that no series took out.
"""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial, reduce

import numpy as np

from qsymb.codegen.balls import Balls
from qsymb.codegen.elementary import elementary
from qsymb.codegen.functions import lacking, require
from qsymb.codegen.graph import BOOLEAN, Node, ancestry
from qsymb.codegen.hard_points import Search, is_noisy
from qsymb.codegen.program import Check
from qsymb.codegen.quantities import Geometry, derivatives
from qsymb.codegen.rounding import doubt
from qsymb.codegen.tape import Tape, record
from qsymb.codegen.zeros import evaluate, suspects

DERIVATIVE_TOLERANCE = 1e-10
# Up to these condition numbers, G's inverse keeps twelve digits and a solve with G keeps ten.
WELL_CONDITIONED = 8, 30
# The curvature keeps ten digits if the errors in G's derivatives grow by no more than this.
HARMLESS = 300
# A shorter program has its error bound as code. A longer one's would take too long to compile.
SHORT = 600
TRIALS = 60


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
        return Search(self.geometry.pivots(), self.domain(), self.n_args, self.geometry.size)

    @cached_property
    def _arguments(self) -> list[Node]:
        return [self.geometry.graph.argument(n) for n in range(self.n_args)]

    def _where(self, condition: Node, points: np.ndarray) -> np.ndarray:
        """Return the rows of points where a condition may hold. NaN stands for any point."""
        if not len(points) or lacking(elementary([condition]), "numpy"):
            return np.arange(0)
        holds = evaluate([condition], self.n_args)(points)[:, 0] != 0
        return np.flatnonzero(holds | np.isnan(points[:, 0]))

    @cached_property
    def suspicion(self) -> Node:
        """A cheap condition for G to be so near to singular that the check is worth making."""
        geometry, graph = self.geometry, self.geometry.graph
        if not self.inverts or not (len(self._search.degenerate) or self._search.is_lopsided()):
            return graph.false
        inverse = graph.sum(abs(1 / pivot) for pivot in geometry.pivots())
        condition = inverse * graph.sum(map(abs, geometry.flat)) / geometry.size**2
        is_safe = condition < WELL_CONDITIONED[self.check.tolerance >= DERIVATIVE_TOLERANCE]
        if self.is_invariant:
            growth = condition * inverse * (geometry.rate() ** 2 + geometry.rate(2))
            is_safe &= growth < HARMLESS * (abs(self.check.values[0]) + self.check.floor)
        return ~is_safe

    def _of_order(self, check: Check, order: int) -> Check:
        *lower, values = derivatives(check.values, self._arguments, order)
        sizes = self.geometry.graph.sum(abs(n) for level in lower for n in dict.fromkeys(level))
        tolerance = DERIVATIVE_TOLERANCE if order else check.tolerance
        return Check(values, sizes + check.floor, tolerance, check.sharp)

    def _fails_where_degenerate(self, doubted: Callable[[], Node]) -> bool:
        if not self.inverts:
            return False
        points = self._search.degenerate[self._where(self.suspicion, self._search.degenerate)]
        # An invariant is 0/0 where G is singular, so it needs the check even if nothing cancels.
        return bool(len(points) and (self.is_invariant or len(self._where(doubted(), points))))

    def _errs(self, check: Check, uncovered: Node) -> bool:
        """Say whether floats are too far from ball arithmetic at a hard point still `uncovered`."""
        found = [self._search.boundary]
        if not self.is_stable:
            degenerate = self._search.degenerate[~np.isnan(self._search.degenerate[:, 0])]
            found.append((degenerate, np.full(len(degenerate), np.inf)))
            found.append(self._search.singular(suspects(check.values)[0]))
        points, distances = map(np.concatenate, zip(*found, strict=True))
        doubted = self._where(uncovered, points)
        tried = np.random.default_rng(0).permutation(doubted)[:TRIALS]
        if not len(tried):
            return False
        nodes = [*check.values, self.geometry.graph.node(check.floor)]
        balls = Balls(nodes, self.n_args, [range(len(nodes))])
        for n, floats in zip(tried, evaluate(nodes, self.n_args)(points[tried]), strict=True):
            right = np.array([float(ball) for ball in balls(points[n].tolist(), 56)])
            # Floats cannot help losing the digits of the distance to a boundary. What is allowed
            # stays below the stated accuracy, to leave room for the points that were not tried.
            allowed = check.tolerance * max(0.5, 5e-4 / distances[n]) * np.abs(right).sum()
            if np.isfinite(allowed) and not np.abs(floats - right)[:-1].sum() <= allowed:
                return True
        return False

    @cached_property
    def _trusts_suspicion(self) -> bool:
        """The suspicion is computed from G, so it says nothing if G itself loses its digits."""
        return self.is_stable or not is_noisy(self.geometry.flat, self.n_args)

    def _suspect(self, check: Check, doubted: Callable[[], Node]) -> Node:
        """Return the cheapest condition that holds wherever floats are found to fail."""
        graph = self.geometry.graph
        choices = [] if self._fails_where_degenerate(doubted) else [graph.false]
        if self._trusts_suspicion:
            choices.append(self.suspicion)
        for choice in dict.fromkeys(choices):
            is_enough = self.is_stable and choice is self.suspicion
            if is_enough or not self._errs(check, doubted() & ~choice):
                return choice
        return doubted() if len(ancestry(check.values)) < SHORT else graph.true

    @cached_property
    def is_idle(self) -> bool:
        """Whether a short program, such as a diagonal metric's, proves to need no check at all."""
        is_short = len(ancestry(self.check.values)) < SHORT
        return (
            is_short
            and self._suspect(self.check, _lazy_doubt(self.check)) is self.geometry.graph.false
        )

    def fallback(self, target: str, order: int = 0) -> tuple[list[Node], Tape] | None:
        """Return the columns and the tape of `float_columns`, if some point needs a tape."""
        graph, check = self.geometry.graph, self._of_order(self.check, order)
        is_constant, doubted = not any(value.varies for value in check.values), _lazy_doubt(check)
        if is_constant or (suspicion := self._suspect(check, doubted)) is graph.false:
            return None
        uncut = self._of_order(self.uncut(), order)
        # Velocities stay as they are: they cause no 0/0, and a resting point's result is exact.
        moving = {node for node in ancestry(self.geometry.flat) if node.op == "arg"}
        # Where all of G vanishes, runs can agree only against some floor.
        floor = graph.node(2.0**-100) + uncut.floor
        tape = record([*uncut.values, floor], doubted(), self.n_args, moving)
        finite = reduce(operator.and_, (abs(x) < graph.infinity for x in self._arguments))
        suspect = finite.select(_indicator(suspicion), 0)
        columns = elementary([*check.values, suspect, *tape.specials])
        return None if lacking(columns, target) else (columns, tape)


def float_columns(
    values: Sequence[Node], guard: Guard | None, target: str, user: str, order: int = 0
) -> tuple[list[Node], Tape | None]:
    """Return what code with no ball arithmetic computes in floats, and any tape that corrects it.

    With a tape, the `values` are followed by 1 if the point is suspect, and by the tape's specials.
    """
    nodes = elementary(values)
    require(nodes, target, user)
    fallback = guard.fallback(target, order) if guard else None
    return fallback or (nodes, None)


def _lazy_doubt(check: Check) -> Callable[[], Node]:
    """The bound is several times the program's size, so it is built once, and only if asked for."""
    return cache(partial(doubt, [check]))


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
