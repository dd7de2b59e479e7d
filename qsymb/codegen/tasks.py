"""What a user asked to have compiled, checked and then lowered to a program."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy as sp

from qsymb.codegen.complexes import Complex
from qsymb.codegen.graph import BOOLEAN, Node, ancestry
from qsymb.codegen.lowering import Lowering
from qsymb.codegen.program import Group, Program
from qsymb.codegen.quantities import Geometry, derivatives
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

    def lower(self, args: Sequence[sp.Symbol], cancel: bool = True) -> tuple[Lowering, list[Any]]:
        """Return the entries' values, with the removable singularities taken out."""
        lowering = Lowering(args, self.parts)
        # Lowering the input as it stands comes first, so that errors speak of what the user wrote.
        values = [lowering(entry) for entry in self.entries]
        better = regularised(self.entries, self.parts) if cancel else None
        if better is not None:
            lowering = Lowering(args)
            values = [lowering(entry) for entry in better]
        if any(isinstance(value, Node) and value.op in BOOLEAN for value in values):
            raise InvalidInput("expr holds a condition. Wrap it in a Piecewise.")
        return lowering, values

    def is_stable(self, values: Sequence[Node]) -> bool:
        """Say whether this is a formula in the smooth functions that has no 0/0 to watch for."""
        found = depths(self.entries, self.parts)
        if self.parts and any(isinstance(expr, sp.Piecewise) for expr in found):
            return True
        return any(isinstance(expr, SMOOTH) for expr in found) and not any(suspects(values))


def is_regular(formula: Any) -> bool:
    """Say whether generated code for a smooth formula has no 0/0 and no root of a vanishing value.

    >>> x, y = sp.symbols("x y")
    >>> r = sp.sqrt(x**2 + y**2)
    >>> is_regular((sp.atanh(r) / r - 1) / r**2), is_regular(sp.atanh(r + x / 2) / r)
    (True, False)
    """
    expressions = Expressions.of(formula)
    found = depths(expressions.entries, expressions.parts)
    symbols = [e for e in found if e.is_Symbol and e not in dict(expressions.parts)]
    lowering, values = expressions.lower(symbols)
    return not can_vanish(_real_parts(values)[0], lowering.arguments)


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
        groups = [Group(range(n, n + step)) for n in range(0, len(outputs), step)]
        return Program(self.args, outputs, self.expressions.shape, step == 2, groups, "the value")


@dataclass(frozen=True)
class MetricTask:
    """One quantity of a metric, accurate in norm."""

    args: tuple[sp.Symbol, ...]
    expressions: Expressions
    quantity: str

    @staticmethod
    def of(metric: Any, quantity: str, args: Any = None) -> "MetricTask":
        choose("quantity", quantity, QUANTITIES)
        if args is None:
            moving = metric.coordinates if quantity == "acceleration" else ()
            velocities = [sp.Dummy(f"v_{x.name}") for x in moving]
            args = (*metric.coordinates, *velocities, *metric.constants)
        return MetricTask(as_symbols(args, "args"), Expressions.of(metric), quantity)

    def program(self, cancel: bool = True) -> Program:
        lowering, entries = self.expressions.lower(self.args, cancel)
        if any(isinstance(entry, Complex) for entry in entries):
            entries = [Complex.lift(entry).real for entry in entries]
        size, graph = self.expressions.shape[0], lowering.graph
        geometry = Geometry(entries, lowering.arguments[:size])
        velocities = lowering.arguments[size : 2 * size]
        if self.quantity == "acceleration":
            outputs = geometry.acceleration(velocities)
        else:
            outputs = getattr(geometry, self.quantity)()
        group = Group(range(len(outputs)))
        if self.quantity == "acceleration":
            group = Group(group.positions, geometry.rate() * graph.sum(v * v for v in velocities))
        elif self.quantity == "curvature":
            # A flat metric's curvature is all cancellation, so it is measured against 1/‖G‖.
            group = Group([0], 1 / graph.sum(map(abs, entries)), 1e-11)
        rank, description = QUANTITIES[self.quantity]
        groups = [] if self.expressions.is_stable(entries) else [group]
        return Program(self.args, outputs, (size,) * rank, False, groups, description)


def jet_program(
    args: tuple[sp.Symbol, ...], expressions: Expressions, order: int, n_variables: int
) -> Program:
    """Return the values and their derivatives up to `order`, one order after another.

    Each order is accurate in norm, against its own size and that of the values.
    """
    lowering, values = expressions.lower(args)
    values, step = _real_parts(values)
    levels = derivatives(values, lowering.arguments[:n_variables], order)
    outputs: list[Node] = []
    groups = []
    for level in levels:
        floor = lowering.graph.sum(map(abs, dict.fromkeys(values))) if outputs else None
        groups.append(Group(range(len(outputs), len(outputs) + len(level)), floor))
        outputs += level
    if expressions.is_stable(values):
        groups = []
    return Program(args, outputs, (len(outputs) // step,), step == 2, groups, "the jets")


def count_operations(outputs: Sequence[Node]) -> int:
    return sum(1 for node in ancestry(outputs) if node.args and node.varies)
