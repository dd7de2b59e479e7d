"""What a user asked to have compiled, and the program that gives it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import sympy as sp

from qsymb.codegen.cold.forms import cold_form, either, is_cold
from qsymb.codegen.expressions import Expressions
from qsymb.codegen.graph.nodes import Graph, Node, ancestry, rewrite
from qsymb.codegen.program import TOLERANCE, USUAL, Form, Program, entry_scales, norm_scales
from qsymb.codegen.quantities import QUANTITIES, Geometry, Tensor, economical, vector_scales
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

    def program(self, form: Form = USUAL) -> Program:
        graph = Graph()
        lowered = self.expressions.lower(self.args, graph, form)
        outputs = economical(lowered.nodes) if self.in_norm else lowered.nodes
        condition = is_cold(outputs)
        if condition and form.extended and (cold := cold_form(outputs, expand_all=False)):
            outputs = either(condition, cold, outputs)
        units = [graph.one] * len(outputs) if self.in_norm else None
        return Program(
            self.args,
            outputs,
            norm_scales(outputs, units) if units else entry_scales(outputs, lowered.is_complex),
            [TOLERANCE] * len(outputs),
            self.expressions.shape,
            "the value",
            self.program,
            lowered.is_complex,
            lowered.turns_complex,
            units,
            as_written=lowered.as_written,
            form=form,
            is_beyond=graph.true if lowered.turns_complex else condition,
        )


@lru_cache(maxsize=256)
def _velocity(coordinate: sp.Symbol) -> sp.Dummy:
    return sp.Dummy(f"v_{coordinate.name}")


@dataclass(frozen=True)
class MetricTask:
    """One of the QUANTITIES of a metric, and its `closed` form if the metric has that at hand."""

    args: tuple[sp.Symbol, ...]
    expressions: Expressions
    quantity: str
    closed: Expressions | None = None

    @staticmethod
    def of(metric: Any, name: str, args: Any = None) -> MetricTask:
        choose("quantity", name, QUANTITIES)
        quantity = QUANTITIES[name]
        if args is None:
            moving = metric.coordinates if quantity.takes_velocities else ()
            velocities = [_velocity(x) for x in moving]
            args = (*metric.coordinates, *velocities, *metric.constants)
        formula = getattr(metric, quantity.closed_form) if quantity.closed_form else None
        closed = None if formula is None else Expressions.of(formula)
        return MetricTask(as_symbols(args, "args"), Expressions.of(metric), name, closed)

    def program(self, form: Form = USUAL) -> Program:
        graph, quantity, size = Graph(), QUANTITIES[self.quantity], self.expressions.shape[0]
        lowered = self.expressions.lower(self.args, graph, form)
        entries = economical(lowered.nodes[:: 1 + lowered.is_complex])
        geometry = Geometry(entries, [graph.argument(k) for k in range(size)])
        tensor = quantity.tensor(geometry)
        if self.closed is not None:
            closed = self.closed.lower(self.args, graph, form)
            values = closed.nodes[:: 1 + closed.is_complex]
            tensor = replace(tensor, entries=min(values, tensor.entries, key=count_operations))
        lengths = geometry.lengths
        condition = is_cold(tensor.entries)
        if condition and form.extended and (cold := _cold_parts(self)):
            warm = (tensor.entries, tensor.units, tensor.scales, lengths)
            *parts, lengths = (
                either(condition, graph.copies(a), b) for a, b in zip(cold, warm, strict=True)
            )
            tensor = Tensor(*parts)
        return Program(
            self.args,
            tensor.entries,
            tensor.scales,
            [quantity.tolerance] * len(tensor.entries),
            (size,) * quantity.rank,
            quantity.description,
            self.program,
            turns_complex=lowered.turns_complex,
            units=tensor.units,
            lengths=lengths,
            form=form,
            is_beyond=graph.true if lowered.turns_complex else condition,
        )


# This can take seconds, and serves the form for floats and the exact one, in every target.
@lru_cache(maxsize=16)
def _cold_parts(task: MetricTask) -> list[list[Node]] | None:
    """Return the cold entries, units and scales of a tensor and the lengths √|G_kk|, if any."""
    graph, quantity = Graph(), QUANTITIES[task.quantity]
    # Terms cannot cancel across the branches of a series, and the exact form has none.
    lowered = task.expressions.lower(task.args, graph, Form(exact=True))
    coordinates = [graph.argument(k) for k in range(task.expressions.shape[0])]
    geometry = Geometry(lowered.nodes[:: 1 + lowered.is_complex], coordinates)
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
        scales = vector_scales(entries, norm_scales(entries, units))
    # The forms that were tried and dropped stay behind in the old graph.
    return list(map(Graph().copies, (entries, units, scales, lengths)))


Task = ArrayTask | MetricTask


def count_operations(outputs: Sequence[Node]) -> int:
    return sum(1 for node in ancestry(outputs) if node.args and node.varies)
