"""What a user asked to have compiled, and the program that gives it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import sympy as sp

from qsymb.codegen.expressions import Expressions
from qsymb.codegen.graph.cold import cold_form, is_cold, with_cold_form
from qsymb.codegen.graph.nodes import Graph, Node, ancestry, rewrite
from qsymb.codegen.program import TOLERANCE, Program, entry_scales, norm_scales
from qsymb.codegen.quantities import QUANTITIES, Geometry, Tensor, economical
from qsymb.core import InvalidInput, as_symbols


def choose(name: str, value: Any, choices: Any) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InvalidInput(
            f"{name} is {value!r}, but must be one of {', '.join(map(repr, choices))}."
        )


@dataclass(frozen=True)
class ArrayTask:
    """Expressions, each entry accurate on its own, or else `in_norm`."""

    args: tuple[sp.Symbol, ...]
    expressions: Expressions
    in_norm: bool = False

    def program(self, exact: bool = False) -> Program:
        graph = Graph()
        lowered = self.expressions.lower(self.args, graph, exact)
        outputs = with_cold_form(economical(lowered.nodes) if self.in_norm else lowered.nodes)
        units = [graph.one] * len(outputs) if self.in_norm else None
        return Program(
            self.args,
            outputs,
            norm_scales(outputs, units) if units else entry_scales(outputs, lowered.is_complex),
            [TOLERANCE] * len(outputs),
            self.expressions.shape,
            "the value",
            partial(self.program, True),
            lowered.is_complex,
            lowered.turns_complex,
            units,
            as_written=lowered.as_written,
        )


@dataclass(frozen=True)
class MetricTask:
    """One of the QUANTITIES of a metric, and its `closed` form if the metric has that at hand."""

    args: tuple[sp.Symbol, ...]
    expressions: Expressions
    quantity: str
    closed: Expressions | None = None

    @staticmethod
    def of(metric: Any, name: str, args: Any = None) -> "MetricTask":
        choose("quantity", name, QUANTITIES)
        quantity = QUANTITIES[name]
        if args is None:
            moving = metric.coordinates if quantity.takes_velocities else ()
            velocities = [sp.Dummy(f"v_{x.name}") for x in moving]
            args = (*metric.coordinates, *velocities, *metric.constants)
        formula = getattr(metric, quantity.closed_form) if quantity.closed_form else None
        closed = None if formula is None else Expressions.of(formula)
        return MetricTask(as_symbols(args, "args"), Expressions.of(metric), name, closed)

    def program(self, exact: bool = False) -> Program:
        graph, quantity, size = Graph(), QUANTITIES[self.quantity], self.expressions.shape[0]
        lowered = self.expressions.lower(self.args, graph, exact)
        entries = economical(lowered.nodes[:: 1 + lowered.is_complex])
        geometry = Geometry(entries, [graph.argument(k) for k in range(size)])
        tensor = quantity.tensor(geometry)
        if self.closed is not None:
            closed = self.closed.lower(self.args, graph, exact)
            values = closed.nodes[:: 1 + closed.is_complex]
            tensor = replace(tensor, entries=min(values, tensor.entries, key=count_operations))
        lengths = geometry.lengths
        condition = is_cold(tensor.entries)
        if condition is not graph.false and (cold := self._cold(geometry.coordinates)):

            def either(if_cold: Sequence[Node], if_warm: Sequence[Node]) -> list[Node]:
                return [condition.select(*pair) for pair in zip(if_cold, if_warm, strict=True)]

            tensor = Tensor(
                either(cold[0].entries, tensor.entries),
                either(cold[0].units, tensor.units),
                either(cold[0].scales, tensor.scales),
            )
            lengths = either(cold[1], lengths)
        return Program(
            self.args,
            tensor.entries,
            tensor.scales,
            [quantity.tolerance] * len(tensor.entries),
            (size,) * quantity.rank,
            quantity.description,
            partial(self.program, True),
            turns_complex=lowered.turns_complex,
            units=tensor.units,
            lengths=lengths,
        )

    def _cold(self, coordinates: Sequence[Node]) -> tuple[Tensor, list[Node]] | None:
        """Return the cold forms of the tensor and of the lengths √|G_kk|, if there are any."""
        # Terms cannot cancel across the branches of a series, and the exact form has none.
        lowered = self.expressions.lower(self.args, coordinates[0].graph, exact=True)
        geometry = Geometry(lowered.nodes[:: 1 + lowered.is_complex], coordinates)
        quantity = QUANTITIES[self.quantity]
        tensor = quantity.tensor(geometry)
        warm = [*tensor.entries, *(geometry.g[k][k] for k in geometry.axis)]
        if (cold := cold_form(warm, expand_all=True)) is None:
            return None
        known = dict(zip(warm, cold, strict=True))
        entries, units, scales, lengths = (
            rewrite(nodes, lambda node, *_: known.get(node))
            for nodes in (tensor.entries, tensor.units, tensor.scales, geometry.lengths)
        )
        if quantity.takes_velocities:
            # Its own scales hold the terms of the acceleration too, and those have no cold form.
            scales = norm_scales(entries, units)
        return Tensor(entries, units, scales), lengths


Task = ArrayTask | MetricTask


def count_operations(outputs: Sequence[Node]) -> int:
    return sum(1 for node in ancestry(outputs) if node.args and node.varies)
