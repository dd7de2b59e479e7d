"""A user's array of expressions, checked and lowered to the graph."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy as sp

from qsymb.codegen.graph.nodes import BOOLEAN, Graph, Node
from qsymb.codegen.lowering.branches import Branches, Continuation, real_value, undefined
from qsymb.codegen.lowering.complexes import Complex, Value
from qsymb.codegen.lowering.lowering import Lowering
from qsymb.codegen.program import Form
from qsymb.codegen.series.regular import depths, regularised
from qsymb.codegen.series.tails import is_root
from qsymb.core import InvalidInput, as_expr
from qsymb.scalars import AtanhTail, Formula, LogMean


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
class Lowered:
    """Real nodes for an array's entries: two for each if it `is_complex`, the real part first.

    If it `turns_complex`, another form may be real where a part of this one is not.
    `as_written` has the entries with no singularity taken out, if all their parts are real.
    """

    nodes: list[Node]
    is_complex: bool
    turns_complex: bool = False
    as_written: list[Node] | None = None


@dataclass(frozen=True)
class Expressions:
    """An array of expressions, flat, over the parts of a formula."""

    entries: tuple[sp.Basic, ...]
    parts: tuple[tuple[sp.Symbol, sp.Expr], ...]
    shape: tuple[int, ...]

    @staticmethod
    def of(expr: Any) -> Expressions:
        if hasattr(expr, "coordinates"):
            expr = expr.formula
        value, parts = (expr.value, tuple(expr.parts)) if isinstance(expr, Formula) else (expr, ())
        array = np.array(_nested(value), dtype=object)
        return Expressions(tuple(map(_entry, array.flat)), parts, array.shape)

    def lower(self, args: Sequence[sp.Symbol], graph: Graph, form: Form) -> Lowered:
        """Return the entries with removable singularities taken out."""
        # Lowering the input as it stands comes first, so that errors speak of what the user wrote.
        plain = Lowering(args, self.parts, graph)
        values: list[Value] = list(map(plain, self.entries))
        if any(isinstance(value, Node) and value.op in BOOLEAN for value in values):
            raise InvalidInput("expr holds a condition. Wrap it in a Piecewise.")
        is_complex = any(isinstance(value, Complex) for value in values)
        written = [value for value in values if isinstance(value, Node)]
        if _series_apply(plain) and (better := regularised(self.entries, self.parts, form.exact)):
            values = list(map(Lowering(args, graph=graph), better))

        # The series hold where all parts are real. Elsewhere the usual form gives up.
        continues = form.exact or form.extended
        conditions = self._outside(plain, form.exact)
        continuation, missing = Continuation(args, graph=graph), undefined(plain)
        for n, outside in conditions.items():
            beyond = continuation(self.entries[n]) if continues else Complex(missing, missing)
            if not is_complex:
                beyond = real_value(beyond, missing) if continues else missing
            values[n] = Complex.select(outside, beyond, values[n])

        pairs = list(map(Complex.lift, values))
        nodes = [part for z in pairs for part in (z.real, z.imag)[: 1 + is_complex]]
        is_real = not is_complex and not conditions
        return Lowered(
            nodes, is_complex, bool(conditions) and not continues, written if is_real else None
        )

    def _outside(self, plain: Lowering, exact: bool) -> dict[int, Node]:
        """Return where they have complex parts, for the entries that may have a value there."""
        # What qsymb derived has a real domain of its own, and solvers need a quick NaN outside it.
        if self.parts or any(isinstance(e, (LogMean, AtanhTail)) for e in plain.values):
            return {}
        branches = Branches(depths(self.entries, ()), plain, exact)
        conditions = enumerate(map(branches.outside, self.entries))
        return {n: outside for n, outside in conditions if outside is not plain.graph.false}


def _series_apply(plain: Lowering) -> bool:
    """Say whether all logarithms, roots and moduli are of real values, as the series assume."""
    return not any(
        isinstance(plain.values.get(expr.args[0]), Complex)
        for expr in plain.values
        if isinstance(expr, sp.log) or is_root(expr)
    )
