"""What a user asked to have compiled, checked and then lowered to a program."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import lru_cache, partial
from itertools import accumulate, pairwise, repeat, starmap
from typing import Any

import numpy as np
import sympy as sp

from qsymb.codegen.complexes import Complex
from qsymb.codegen.graph import BOOLEAN, Graph, Node, ancestry
from qsymb.codegen.guard import DERIVATIVE_TOLERANCE, Guard
from qsymb.codegen.hard_points import is_noisy
from qsymb.codegen.lowering import Lowering
from qsymb.codegen.program import Check, Program
from qsymb.codegen.quantities import Geometry, derivatives, economical
from qsymb.codegen.regular import SMOOTH, depths, regularised
from qsymb.codegen.zeros import can_vanish, suspects
from qsymb.core import InvalidInput, as_expr, as_symbols
from qsymb.scalars import Formula

# Each quantity's number of indices, and its description in the header of an export.
QUANTITIES = {
    "metric": (2, "the metric G[i, j]"),
    "inverse": (2, "the inverse metric"),
    "christoffel": (3, "the Christoffel symbols Gamma[k, i, j], with k the upper index"),
    "acceleration": (1, "the geodesic acceleration, -Gamma[k, i, j] v[i] v[j]"),
    "curvature": (0, "the scalar curvature"),
}
# A quantity that may be 0 is measured against at least this much of its natural size.
FLOOR = Fraction(1, 100)
# The bound on a derivative's error is a long sum, and far above the error itself.
SLOPE_TOLERANCE = 1e-11


def choose(name: str, value: Any, choices: Any) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InvalidInput(
            f"{name} is {value!r}, but must be one of {', '.join(map(repr, choices))}."
        )


def _entry(value: Any) -> sp.Basic:
    if isinstance(value, (list, tuple)):
        raise InvalidInput("expr must be an array with rows of equal length.")
    if isinstance(value, sp.logic.boolalg.Boolean) and not isinstance(value, sp.Symbol):
        raise InvalidInput(f"expr holds the condition {value}. Wrap it in a Piecewise.")
    return value if isinstance(value, sp.Expr) else as_expr(value, "expr")


def _nested(value: Any) -> Any:
    value = value.to_matrix() if hasattr(value, "to_matrix") else value
    value = value.as_explicit() if isinstance(value, sp.MatrixExpr) else value
    value = value.tolist() if hasattr(value, "tolist") else value
    return [_nested(v) for v in value] if isinstance(value, (list, tuple, sp.Tuple)) else value


@dataclass(frozen=True)
class Expressions:
    """An array of expressions, flat, over the parts of a formula."""

    entries: tuple[sp.Basic, ...]
    parts: tuple[tuple[sp.Symbol, sp.Expr], ...]
    shape: tuple[int, ...]

    @staticmethod
    def of(expr: Any) -> "Expressions":
        if hasattr(expr, "coordinates"):
            expr = expr.formula
        value, parts = (expr.value, tuple(expr.parts)) if isinstance(expr, Formula) else (expr, ())
        array = np.array(_nested(value), dtype=object)
        return Expressions(tuple(map(_entry, array.flat)), parts, array.shape)

    def lower(
        self, args: Sequence[sp.Symbol], cancel: bool = True, graph: Graph | None = None
    ) -> tuple[Lowering, list[Any]]:
        """Return the entries' values, with the removable singularities taken out."""
        lowering = Lowering(args, self.parts, graph)
        # Lowering the input as it stands comes first, so that errors speak of what the user wrote.
        values = [lowering(entry) for entry in self.entries]
        better = regularised(self.entries, self.parts) if cancel else None
        if better is not None:
            lowering = Lowering(args, graph=graph)
            values = [lowering(entry) for entry in better]
        if any(isinstance(value, Node) and value.op in BOOLEAN for value in values):
            raise InvalidInput("expr holds a condition. Wrap it in a Piecewise.")
        return lowering, values

    def is_stable(self, values: Sequence[Node]) -> bool:
        """Say whether this is a formula in the smooth functions that has no 0/0 to watch for."""
        found = depths(self.entries, self.parts)
        branches = self.parts and any(isinstance(expr, sp.Piecewise) for expr in found)
        is_smooth = any(isinstance(expr, SMOOTH) for expr in found)
        # The branches see to eigenvalues that meet, but the state may have a 0/0 of its own.
        return bool(branches or (is_smooth and not any(suspects(values)))) and not _is_noisy(self)

    def lower_alone(self) -> tuple[list[Node], list[Node]]:
        """Return the real nodes of the entries, and those of the symbols in them."""
        found, parts = depths(self.entries, self.parts), dict(self.parts)
        lowering, values = self.lower([e for e in found if e.is_Symbol and e not in parts])
        return _real_parts(values)[0], lowering.arguments


@lru_cache(maxsize=64)
def _is_noisy(expressions: Expressions) -> bool:
    values, arguments = expressions.lower_alone()
    return is_noisy(values, len(arguments))


def is_regular(formula: Any) -> bool:
    """Say whether generated code for a smooth formula has no 0/0 and no root of a vanishing value.

    >>> x, y = sp.symbols("x y")
    >>> r = sp.sqrt(x**2 + y**2)
    >>> is_regular((sp.atanh(r) / r - 1) / r**2), is_regular(sp.atanh(r + x / 2) / r)
    (True, False)
    """
    return not can_vanish(*Expressions.of(formula).lower_alone())


def _real_parts(values: list[Any]) -> tuple[list[Node], int]:
    """Return real nodes, and how many of them make one entry."""
    if not any(isinstance(value, Complex) for value in values):
        return values, 1
    return [part for z in map(Complex.lift, values) for part in (z.real, z.imag)], 2


@dataclass(frozen=True)
class ArrayTask:
    """Expressions, each entry accurate on its own."""

    args: tuple[sp.Symbol, ...]
    expressions: Expressions

    def program(self, cancel: bool = True) -> Program:
        outputs, step = _real_parts(self.expressions.lower(self.args, cancel)[1])
        norms = [range(n, n + step) for n in range(0, len(outputs), step)]
        checks = [Check(outputs[norm.start : norm.stop]) for norm in norms]
        shape = self.expressions.shape
        return Program(self.args, outputs, shape, step == 2, checks, norms, "the value")


@dataclass(frozen=True)
class MetricTask:
    """One quantity of a metric, accurate in norm."""

    args: tuple[sp.Symbol, ...]
    expressions: Expressions
    quantity: str
    # The curvature's own formula, which stays accurate where the coordinates degenerate.
    curvature: Expressions | None = None
    domain: sp.Basic = sp.true

    @staticmethod
    def of(metric: Any, quantity: str, args: Any = None) -> "MetricTask":
        choose("quantity", quantity, QUANTITIES)
        if args is None:
            moving = metric.coordinates if quantity == "acceleration" else ()
            velocities = [sp.Dummy(f"v_{x.name}") for x in moving]
            args = (*metric.coordinates, *velocities, *metric.constants)
        short = metric.curvature_formula if quantity == "curvature" else None
        curvature = Expressions.of(short) if short is not None and is_regular(short) else None
        symbols = as_symbols(args, "args")
        return MetricTask(symbols, Expressions.of(metric), quantity, curvature, metric.domain)

    def program(self, cancel: bool = True) -> Program:
        rank, description = QUANTITIES[self.quantity]
        geometry = self._geometry(cancel)
        graph, is_own = geometry.graph, self.curvature is not None
        if self.curvature is None:
            check = self._quantity(geometry)
            is_stable = self.expressions.is_stable(geometry.flat)
            checks = [] if is_stable else self._checks(geometry, check)
        else:
            values = [Complex.lift(self.curvature.lower(self.args, cancel, graph)[1][0]).real]
            check = Check(values, _least_curvature(geometry), DERIVATIVE_TOLERANCE)
            checks, is_stable = [Check(values)], False
        uncut, domain = partial(self._uncut, graph), partial(self._domain, graph)
        inverts = self.quantity != "metric" and not is_own
        guard = Guard(check, geometry, len(self.args), uncut, domain, inverts, rank == 0, is_stable)
        shape, norms = (geometry.size,) * rank, [range(len(check.values))]
        return Program(self.args, check.values, shape, False, checks, norms, description, guard)

    def _geometry(self, cancel: bool, graph: Graph | None = None) -> Geometry:
        lowering, entries = self.expressions.lower(self.args, cancel, graph)
        entries = economical([Complex.lift(entry).real for entry in entries])
        return Geometry(entries, lowering.arguments[: self.expressions.shape[0]])

    def _quantity(self, geometry: Geometry) -> Check:
        """Return the quantity's values, with the accuracy that every backend must give them."""
        graph, size = geometry.graph, geometry.size
        if self.quantity == "acceleration":
            v = [graph.argument(size + n) for n in range(size)]
            values = geometry.acceleration(v)
            return Check(
                values,
                (geometry.rate() + FLOOR) * graph.sum(x * x for x in v),
                DERIVATIVE_TOLERANCE,
            )
        values = getattr(geometry, self.quantity)()
        if self.quantity == "christoffel":
            return Check(values, geometry.rate() + FLOOR, DERIVATIVE_TOLERANCE)
        if self.quantity == "curvature":
            return Check(values, _least_curvature(geometry), DERIVATIVE_TOLERANCE, sharp=True)
        return Check(values)

    def _uncut(self, graph: Graph) -> Check:
        return self._quantity(self._geometry(False, graph))

    def _domain(self, graph: Graph) -> Any:
        try:
            return Lowering(self.args, graph=graph)(self.domain)
        except InvalidInput:
            return graph.true

    def _checks(self, geometry: Geometry, check: Check) -> list[Check]:
        """Return the checks that backends with ball arithmetic make on an unstable formula."""
        if self.quantity in ("metric", "inverse", "christoffel"):
            return [Check(check.values)]
        if self.quantity == "curvature" or any(suspects(geometry.flat)):
            return [replace(check, tolerance=SLOPE_TOLERANCE)]
        # With no small denominator, differentiating adds no cancellation to that in G itself.
        pivots = [Check([pivot], 0, SLOPE_TOLERANCE) for pivot in geometry.pivots()[1:]]
        return [Check(geometry.flat), *pivots]


def _least_curvature(geometry: Geometry) -> Node:
    """A flat metric's curvature is all cancellation, so it is measured against G."""
    return FLOOR / (1 + geometry.graph.sum(map(abs, geometry.flat)))


def jet_program(
    args: tuple[sp.Symbol, ...],
    expressions: Expressions,
    n_variables: int,
    tolerances: Sequence[float],
) -> Program:
    """Return the values and their derivatives, one order after another and one for each tolerance.

    Each order is accurate in norm, against its own size and that of the values.
    """
    lowering, values = expressions.lower(args)
    values, step = _real_parts(values)
    values = economical(values)
    levels = derivatives(values, lowering.arguments[:n_variables], len(tolerances) - 1)
    checks = [] if expressions.is_stable(values) else [Check(values)]
    if checks and any(suspects(values)):
        floor = lowering.graph.sum(map(abs, dict.fromkeys(values)))
        checks += [Check(*pair) for pair in zip(levels[1:], repeat(floor), tolerances[1:])]
    ends = list(accumulate(map(len, levels), initial=0))
    norms = list(starmap(range, pairwise(ends)))
    outputs = [node for level in levels for node in level]
    return Program(args, outputs, (len(outputs) // step,), step == 2, checks, norms, "the jets")


def count_operations(outputs: Sequence[Node]) -> int:
    return sum(1 for node in ancestry(outputs) if node.args and node.varies)
