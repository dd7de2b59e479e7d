"""A user's array of expressions, checked and lowered to the graph."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy as sp

from qsymb.codegen.graph.complexes import Complex, Value
from qsymb.codegen.graph.lowering import Lowering
from qsymb.codegen.graph.nodes import BOOLEAN, Graph, Node
from qsymb.codegen.series.regular import regularised
from qsymb.core import InvalidInput, as_expr
from qsymb.scalars import Formula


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

    If it `turns_complex`, the exact form may be real where a part of this one is not.
    """

    nodes: list[Node]
    is_complex: bool
    turns_complex: bool = False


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

    def lower(self, args: Sequence[sp.Symbol], graph: Graph, exact: bool) -> Lowered:
        """Return the entries with removable singularities taken out; if `exact`, by identities."""
        # Lowering the input as it stands comes first, so that errors speak of what the user wrote.
        values: list[Value] = list(map(Lowering(args, self.parts, graph), self.entries))
        if (better := regularised(self.entries, self.parts, exact)) is not None:
            values = list(map(Lowering(args, graph=graph), better))
        if any(isinstance(value, Node) and value.op in BOOLEAN for value in values):
            raise InvalidInput("expr holds a condition. Wrap it in a Piecewise.")
        pairs = list(map(Complex.lift, values))
        if any(isinstance(value, Complex) for value in values):
            return Lowered([part for z in pairs for part in (z.real, z.imag)], True)
        return Lowered([z.real for z in pairs], False)
