"""Real results of complex parts, such as cosh √x at x < 0.

The plain formula is real, and NaN where a root, a power, a logarithm or an inverse function leaves
its real domain. `Branches` finds the expressions that may be real there all the same, and
`Continuation` gives their values on the principal branches.
"""

from collections.abc import Iterable
from enum import IntEnum
from fractions import Fraction
from functools import reduce
from operator import or_

import sympy as sp

from qsymb.codegen.graph.functions import FUNCTIONS
from qsymb.codegen.graph.nodes import Node, ancestry
from qsymb.codegen.lowering.complexes import COMPLEX_RULES, Complex, Value
from qsymb.codegen.lowering.lowering import Lowering
from qsymb.codegen.lowering.rules import OF_RECIPROCAL, RECIPROCAL_OF

# An imaginary part this far below the real part is none: a double cannot tell.
NEGLIGIBLE = Fraction(1, 2**60)
# A sum this far below its terms has cancelled to 0, which no ball could show exactly.
CANCELLED = Fraction(1, 2**1100)
# Inverses of real functions, so a value that is not real never gives a real one.
INVERSES = frozenset({"log", "asin", "acos", "atan", "asinh", "acosh", "atanh", *OF_RECIPROCAL})
BRANCHING = INVERSES | {"loggamma"}
STEPS = (sp.Heaviside, sp.Piecewise, sp.sign, sp.floor, sp.ceiling, sp.Max, sp.Min)
CONTINUED = frozenset({"Add", "Mul", *COMPLEX_RULES, *RECIPROCAL_OF, *OF_RECIPROCAL})


def _margin(name: str, operands: list[Value]) -> Node | None:
    """Return what is negative where a function of real operands turns complex, if it can."""
    name = "pow" if name == "Pow" else name
    margin = FUNCTIONS[name].margin if name in BRANCHING | {"pow"} else None
    if margin is None or any(isinstance(operand, Complex) for operand in operands):
        return None
    found = margin(*operands)
    return None if found in found.graph.nonnegative else found


def _noise(value: Node) -> Node:
    """Return the size below which a value has cancelled to 0. It has the unit of the value."""
    sizes: dict[Node, Node] = {}
    for node in ancestry([value]):
        parts = [sizes[arg] for arg in node.args]
        match node.op:
            case "add" | "sub":
                sizes[node] = parts[0] + parts[1]
            case "mul":
                sizes[node] = parts[0] * parts[1]
            case "div":
                sizes[node] = parts[0] / abs(node.args[1])
            case "select":
                sizes[node] = node.args[0].select(*parts[1:])
            case "neg" | "abs" | "sin":
                sizes[node] = parts[0]
            case _:
                sizes[node] = abs(node)
    return (sizes[value] * CANCELLED).call("estimate")


def undefined(lowering: Lowering) -> Node:
    """Return a NaN whose derivatives in the arguments are NaN too; those of a constant are 0."""
    graph = lowering.graph
    return graph.nan / graph.sum(lowering.arguments or [graph.one])


def real_value(value: Value, otherwise: Node) -> Node:
    """Return the real part where the imaginary part is negligible, and `otherwise` elsewhere."""
    if isinstance(value, Node):
        return value
    excess = abs(value.imag) - NEGLIGIBLE * abs(value.real)
    return (excess <= _noise(value.imag)).select(value.real, otherwise)


def _log_gamma(x: Node) -> Value:
    """Return SymPy's loggamma on the whole real axis, by reflection: DLMF 5.5.3."""
    pi, floor = x.graph.make("pi"), x.call("floor")
    size = (pi / (pi * (x - floor)).call("sin")).call("log") - (1 - x).call("loggamma")
    return Complex.select(x < 0, Complex(size, pi * floor), x.call("loggamma"))


class Continuation(Lowering):
    """Lowers to the principal values. A function with no complex form is NaN off the real axis."""

    def call(self, name: str, args: list[Value]) -> Value:
        if name not in CONTINUED:
            reals = [real_value(arg, undefined(self)) for arg in args]
            return _log_gamma(*reals) if name == "loggamma" else super().call(name, [*reals])
        value = super().call(name, args)
        margin = None if name in OF_RECIPROCAL else _margin(name, args)
        if margin is None:
            return value
        return Complex.select(
            margin < 0, COMPLEX_RULES[name](Complex.lift(args[0]), *args[1:]), value
        )


class _Beyond(IntEnum):
    """What an expression is where some function in it has left its real domain."""

    NOTHING_NEW = 0  # it has no such function, or is NaN even when continued
    NOT_REAL = 1
    MAYBE_REAL = 2


class Branches:
    """Says which expressions need their continuation, and where.

    `subexpressions` come operands first, and `lowering` has lowered them as they stand.
    """

    def __init__(self, subexpressions: Iterable[sp.Basic], lowering: Lowering, exact: bool) -> None:
        self._lowering, self._exact = lowering, exact
        self._is_complex = any(isinstance(value, Complex) for value in lowering.values.values())
        self._beyond: dict[sp.Basic, _Beyond] = {}
        self._outside: dict[sp.Basic, Node] = {}
        for expr in subexpressions:
            leaves = self._leaves_its_domain(expr)
            self._beyond[expr] = self._classified(expr, leaves is not lowering.graph.false)
            self._outside[expr] = self._parts_outside(expr) | leaves

    def outside(self, expr: sp.Basic) -> Node:
        """Return the condition under which the plain formula must give way to the continuation."""
        is_needed = self._beyond[expr] is _Beyond.MAYBE_REAL
        return self._outside[expr] if is_needed else self._lowering.graph.false

    def _leaves_its_domain(self, expr: sp.Basic) -> Node:
        name, margin = type(expr).__name__, None
        if name in BRANCHING or (expr.is_Pow and not expr.args[1].is_Integer):
            operands = list(map(self._lowering, expr.args))
            if name in OF_RECIPROCAL:
                name, operands = OF_RECIPROCAL[name], [operands[0] ** -1]
            margin = _margin(name, operands)
        if margin is None or (not margin.varies and expr.is_extended_real):
            return self._lowering.graph.false
        # At the branch point itself the plain formula holds, if only as a limit.
        return -margin > _noise(margin) if self._exact else margin < 0

    def _parts_outside(self, expr: sp.Basic) -> Node:
        graph = self._lowering.graph
        if not any(self._beyond[arg] for arg in expr.args):
            return graph.false
        if not isinstance(expr, sp.Piecewise):
            return reduce(or_, (self._outside[arg] for arg in expr.args))
        outside = graph.false
        for branch, condition in reversed(expr.args):
            test = Complex.lift(self._lowering(condition)).real
            outside = self._outside[condition] | (test & self._outside[branch]) | (~test & outside)
        return outside

    def _classified(self, expr: sp.Basic, has_branch: bool) -> _Beyond:
        inner = [self._beyond[arg] for arg in expr.args if self._beyond[arg]]
        name = type(expr).__name__
        if not inner:
            own = _Beyond.MAYBE_REAL if self._is_complex else _Beyond.NOT_REAL
            return own if has_branch else _Beyond.NOTHING_NEW
        if _Beyond.MAYBE_REAL in inner or name in ("Piecewise", "ExprCondPair"):
            return max(inner)
        if name not in CONTINUED:
            return _Beyond.NOTHING_NEW
        # A real factor or term, a root or a reciprocal leaves a value off the real axis.
        is_root = expr.is_Pow and expr.args[1].is_Rational and abs(expr.args[1]) <= 1
        # But a step that is 0 where a root is imaginary, as in θ(x)√x, gives 0.
        is_product = expr.is_Mul and not expr.has(*STEPS)
        stays_off = expr.is_Add or is_product or is_root or name in INVERSES
        return _Beyond.NOT_REAL if stays_off and len(inner) == 1 else _Beyond.MAYBE_REAL
