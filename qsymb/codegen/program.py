"""A lowered function, and what its errors count against: what every target starts from."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import NamedTuple

import sympy as sp

from qsymb.codegen.graph.derivatives import derivatives
from qsymb.codegen.graph.nodes import Node, ancestry

TOLERANCE = 1e-12
DERIVATIVE_TOLERANCE = 1e-10
# An error this small is always allowed: floats that near to their least lose digits to underflow.
NEGLIGIBLE = 1e-290


def norm_scales(values: Sequence[Node], units: Sequence[Node]) -> list[Node]:
    """Return the norm of a tensor in the unit of each entry: unit_n · Σ_m |value_m/unit_m| / √N.

    The units scale as the entries do when a coordinate is rescaled, and so the results do too.
    """
    graph = values[0].graph
    if len(values) == 1:
        return [graph.zero]
    sizes = (abs(value) * (1 / unit) for value, unit in zip(values, units, strict=True))
    norm = graph.sum(sizes) * (1 / math.sqrt(len(values)))
    return [norm * unit for unit in units]


def entry_scales(values: Sequence[Node], is_complex: bool) -> list[Node]:
    """Return the scales of entries that stand alone: the parts of a complex one share its size."""
    if is_complex:
        return [abs(values[n ^ 1]) for n in range(len(values))]
    return [value.graph.zero for value in values]


class Form(NamedTuple):
    """One way to write a function. Each is built when a point first needs it.

    An `exact` form has no series cut short, for arithmetic with more digits. An `extended` one is
    longer, and holds in floats at more points: it has Boltzmann weights relative to the largest
    where they are far from 1, and complex parts where a root or logarithm leaves the real axis.
    """

    exact: bool = False
    extended: bool = False


USUAL = Form()


@dataclass(frozen=True)
class Program:
    """Outputs in row-major order; a complex entry is two of them, the real part first.

    An output is accurate if its error is within its tolerance of the larger of its own size and
    its scale. A scale that is not finite at a point counts as 0 there.

    `units` makes the outputs a tensor, whose entries are comparable once divided by them, and
    `lengths` are √|G_kk| for the first arguments if those are coordinates. `turns_complex` says
    that a real result may have complex parts, so a NaN in floats does not prove that there is none.
    `as_written` are the same outputs with no singularity taken out. `is_beyond` is the condition
    under which the extended form is worth trying, if it ever is.
    """

    args: tuple[sp.Symbol, ...]
    outputs: Sequence[Node]
    scales: Sequence[Node]
    tolerances: Sequence[float]
    shape: tuple[int, ...]
    description: str
    build: Callable[[Form], Program]
    is_complex: bool = False
    turns_complex: bool = False
    units: Sequence[Node] | None = None
    lengths: Sequence[Node] = ()
    as_written: Sequence[Node] | None = None
    form: Form = USUAL
    is_beyond: Node | None = None

    @cached_property
    def _forms(self) -> dict[Form, Program]:
        return {self.form: self}

    def in_form(self, form: Form) -> Program:
        if form not in self._forms:
            self._forms[form] = self.build(form)
        return self._forms[form]

    @property
    def exact(self) -> Program:
        return self.in_form(self.form._replace(exact=True))

    @property
    def extended(self) -> Program:
        return self.in_form(self.form._replace(extended=True)) if self.is_beyond else self

    def mapped(self, change: Callable[[Program], Program]) -> Program:
        """Return a changed program, whose other forms are changed alike."""
        return replace(
            change(self), build=lambda form: self.in_form(form).mapped(change), as_written=None
        )

    @cached_property
    def length(self) -> int:
        """The number of nodes that the outputs need."""
        return len(ancestry(self.outputs))

    @property
    def signs(self) -> list[int]:
        """For each argument: 1 or −1 if its symbol is declared to have that sign, and else 0."""
        return [1 if x.is_nonnegative else -1 if x.is_nonpositive else 0 for x in self.args]

    def derivative(self, order: int, n_variables: int | None = None) -> Program:
        """Return all derivatives of one order in the first arguments, with their indices first."""
        count = len(self.args) if n_variables is None else n_variables
        return self.mapped(lambda form: form._derivative(order, count)) if order else self

    def _derivative(self, order: int, count: int) -> Program:
        graph = self.outputs[0].graph
        values = derivatives(self.outputs, [graph.argument(k) for k in range(count)], order)[order]
        return replace(
            self,
            outputs=values,
            scales=self._derivative_scales(values, order, count),
            tolerances=[DERIVATIVE_TOLERANCE] * len(values),
            shape=(count,) * order + self.shape,
            units=None,
        )

    def _derivative_scales(self, values: Sequence[Node], order: int, count: int) -> list[Node]:
        """Derivatives in the coordinates make one tensor; any other argument has its own unit."""
        scales = entry_scales(values, self.is_complex)
        if self.units is None:
            return scales
        p = len(self.lengths)
        tensors: dict[tuple[int, ...], dict[int, Node]] = defaultdict(dict)
        for n, (index, unit) in enumerate(product(product(range(count), repeat=order), self.units)):
            lengths = (self.lengths[k] for k in sorted(index) if k < p)
            tensors[tuple(max(k - p, -1) for k in index)][n] = math.prod(lengths, start=unit)
        for units in tensors.values():
            found = norm_scales([values[n] for n in units], list(units.values()))
            for n, scale in zip(units, found, strict=True):
                scales[n] = scale
        return scales
