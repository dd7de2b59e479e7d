"""Functions as the first terms of a series and its tail, for cancelling 0/0 exactly."""

from collections.abc import Callable
from dataclasses import dataclass
from math import factorial

import sympy as sp

from qsymb.scalars import AtanhTail, LogMean

# The s and o of each entire function's series Σ_j uʲ/(sj + o)!.
FACTORIALS = {"exp": (1, 0), "cosh": (2, 0), "sinh": (2, 1)}


class EntireTail(sp.Function):
    """Σ_j uʲ/(sj + o)! of (s, o, u), which floats have for |u| ≤ 1."""

    nargs = 3


@dataclass(frozen=True)
class Series:
    """Σ_j c_j uʲ, whose tail T_k = Σ_j c_(j+k) uʲ obeys T_k = c_k + u·T_(k+1).

    The kinds are atanh(z)/z, cosh z and sinh(z)/z in u = z², and exp u.
    """

    kind: str
    u: sp.Expr

    def coefficient(self, k: int) -> sp.Rational:
        if self.kind == "atanh":
            return sp.Rational(1, 2 * k + 1)
        step, offset = FACTORIALS[self.kind]
        return sp.Rational(1, factorial(step * k + offset))

    def tail(self, k: int) -> sp.Expr:
        if self.kind == "atanh":
            return AtanhTail(k, self.u)
        step, offset = FACTORIALS[self.kind]
        return EntireTail(step, step * k + offset, self.u)


@dataclass(frozen=True)
class Use:
    """A function call as `build(T)`, with T the tail of `series` from `level` on.

    `pair` holds a and b if the series is that of their log mean.
    """

    series: Series
    build: Callable[[sp.Expr], sp.Expr]
    level: int = 0
    pair: tuple[sp.Expr, sp.Expr] | None = None


Simplify = Callable[[sp.Expr], sp.Expr]


def mean_use(call: sp.Expr, simplify: Simplify) -> Use | None:
    """Return a logarithm or a mean in terms of the series of atanh."""
    if isinstance(call, AtanhTail):
        return Use(Series("atanh", simplify(call.args[1])), lambda tail: tail, int(call.args[0]))
    if isinstance(call, (sp.atanh, sp.acoth)):
        z = call.args[0] if isinstance(call, sp.atanh) else 1 / call.args[0]
        return Use(Series("atanh", simplify(z * z)), lambda tail: z * tail)
    if not isinstance(call, (sp.log, LogMean)):
        return None
    a, b = call.args if isinstance(call, LogMean) else simplify(call.args[0]).as_numer_denom()
    z = simplify((a - b) / (a + b))
    series = Series("atanh", simplify(z * z))
    pair = None if z.is_Symbol or (-z).is_Symbol or z.has(sp.Abs) or has_root(z) else (a, b)
    if isinstance(call, LogMean):
        return Use(series, lambda tail: (a + b) / (2 * tail), 0, pair)
    return Use(series, lambda tail: 2 * z * tail, 0, pair)


def entire_use(call: sp.Expr, simplify: Simplify) -> Use | None:
    """Return an exponential, a sine or a cosine in terms of its series."""
    if not isinstance(call, (sp.exp, sp.sin, sp.cos, sp.sinh, sp.cosh)):
        return None
    z = call.args[0]
    if isinstance(call, sp.exp):
        return Use(Series("exp", simplify(z)), lambda tail: tail)
    u = simplify(-z * z if isinstance(call, (sp.sin, sp.cos)) else z * z)
    if isinstance(call, (sp.cos, sp.cosh)):
        return Use(Series("cosh", u), lambda tail: tail)
    return Use(Series("sinh", u), lambda tail: z * tail)


def is_root(expr: sp.Basic) -> bool:
    is_half_power = expr.is_Pow and expr.exp.is_Rational and expr.exp.q == 2
    return (is_half_power or isinstance(expr, sp.Abs)) and not expr.is_number


def has_root(expr: sp.Basic) -> bool:
    return any(map(is_root, sp.preorder_traversal(expr)))
