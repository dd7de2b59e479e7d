"""Special functions, where FLINT or the floating-point libraries do not have them as they are.

A ball form gives NaN where it has no value. Equation numbers are those of the DLMF.
"""

from collections.abc import Callable
from fractions import Fraction
from itertools import count, takewhile
from math import factorial, perm

import sympy as sp
from flint import acb, arb, ctx

from qsymb.codegen.graph.identities import is_whole
from qsymb.codegen.graph.nodes import Node
from qsymb.codegen.graph.smooth import NEGLIGIBLE, polynomial

# FLINT's time grows with an order or a parameter, and it cannot be interrupted.
MOST_ORDER = 2**17
MOST_TERMS = 2**17
MOST_POLYLOG_TERMS = 512
MOST_FLOAT_POLYGAMMA = 12

# Whether a − b, a − c, b − c and a + b − c are whole, which rounded parameters cannot show.
WholeDifferences = tuple[bool, ...]
# (s, o, m) stands for the m-th derivative of Σ_j uʲ/(sj + o)!, with s = 1 or 2.
EntireTail = tuple[int, int, int]


def of_moderate_order(ball: Callable[..., arb]) -> Callable[..., arb]:
    """Return a ball form that gives up at once where an operand before the last is huge."""

    def limited(*operands: arb) -> arb:
        is_huge = any(isinstance(p, arb) and abs(p) > MOST_ORDER for p in operands[:-1])
        return arb.nan() if is_huge else ball(*operands)

    return limited


def polygamma_ball(order: arb, x: arb) -> arb:
    if order == 0:
        return x.digamma()
    if not (order.is_integer() and order > 0):
        return acb(x).polygamma(acb(order)).real if x > 0 else arb.nan()
    s, sign = order + 1, (-1) ** (int(order.unique_fmpz()) + 1)
    if x > 0:
        return sign * s.gamma() * s.zeta(x)
    # Σ_k (x + k)⁻ˢ, from its terms on either side of 0.
    part = x - x.mid().floor()
    return s.gamma() * (sign * s.zeta(part) + s.zeta(1 - part) - s.zeta(1 - x))


def has_float_polygamma(order: Node) -> bool:
    return order.op == "number" and order.detail in range(MOST_FLOAT_POLYGAMMA + 1)


def polygamma_in_floats(_: None, order: Node, x: Node) -> Node | None:
    """Return ψ⁽ⁿ⁾(x) for x > 0, and NaN elsewhere. C has none, and it is the slope of Γ.

    The recurrence 5.15.5 leads to the asymptotic series 5.15.9, which errs by less than its next
    term. Only for n = 0 do the parts differ in sign.
    """
    if not has_float_polygamma(order):
        return None
    n = int(order.detail)
    steps = 10 + n
    coefficients = []
    for k in count(1):
        term = Fraction(sp.bernoulli(2 * k)) * factorial(2 * k + n - 1) / factorial(2 * k)
        if abs(term) < NEGLIGIBLE * steps ** (2 * k) * factorial(max(n - 1, 0)):
            break
        coefficients.append(term / factorial(n))
    inverse = 1 / (x + steps)
    series = inverse ** (n + 1) * (0.5 + inverse * polynomial(coefficients, inverse * inverse))
    leading = inverse**n / n if n else -(x + steps).call("log")
    passed = x.graph.sum((1 / (x + k)) ** (n + 1) for k in range(steps))
    value = (-1) ** (n + 1) * factorial(n) * (leading + series + passed)
    return (x > 0).select(value, x.graph.nan)


def reciprocal_gamma(_: None, x: Node) -> Node:
    return ((x <= 0) & is_whole(x)).select(0, 1 / x.call("gamma"))


def elliptic_ball(name: str, m: arb) -> arb:
    return getattr(acb(m), name)().real if m <= 1 else arb.nan()


def polylog(order: Node, x: Node) -> Node:
    """Return Li_order(x), in elementary functions or the dilogarithm where that is possible."""
    if order.op == "number" and order.detail in (0, 1, 2):
        return [x / (1 - x), -(-x).call("log1p"), x.call("dilog")][int(order.detail)]
    return order.call("polylog", x)


def polylog_ball(s: arb, x: arb) -> arb:
    """Return Li_s(x). FLINT is slow for a high order, where Σ xᵏ/kˢ is quick.

    For x < 0 the remainder is below the next term, even if the series diverges (from 25.12.11).
    """
    if x == 1 and s > 1:
        return s.zeta()
    if s > 32 and x < 1:
        total = arb(0)
        for k in range(1, MOST_POLYLOG_TERMS):
            term = x**k / arb(k) ** s
            if abs(term) < abs(total) * arb(2) ** -ctx.prec:
                return total + arb(0, abs(term * (1 + k / (s - 1))).upper())
            total += term
    return of_moderate_order(lambda s, x: x.polylog(s))(s, x)


def hyp1f1_ball(a: arb, b: arb, x: arb) -> arb:
    if not (a.is_integer() and b.is_integer() and b <= a <= 0):
        return x.hypgeom_1f1(a, b)
    # The series ends before its pole. FLINT would use Kummer's transformation, which fails here.
    total = arb(1)
    for k in reversed(range(-int(a.unique_fmpz()))):
        total = 1 + total * x * (a + k) / ((b + k) * (k + 1))
    return total


def hyp2f1(a: Node, b: Node, c: Node, x: Node) -> Node:
    differences = (a - b, a - c, b - c, a + b - c)
    return a.call("hyp2f1", b, c, x, detail=tuple(is_whole(d) is x.graph.true for d in differences))


def hyp2f1_margin(a: Node, b: Node, c: Node, x: Node) -> Node:
    """The cut x > 1 is missing only if the series, or its Euler transform 15.8.1, ends."""
    return (is_whole(a) | is_whole(b) | is_whole(c - a) | is_whole(c - b)).select(1, 1 - x)


def hyp2f1_ball(whole: WholeDifferences, a: arb, b: arb, c: arb, x: arb) -> arb:
    value = x.hypgeom_2f1(a, b, c, False, *whole)
    if value.is_finite() or not x < 1:
        return value
    # A difference is whole at this point alone, and FLINT's transformations divide by 0.
    factor = arb(1)
    if x < 0:
        # Pfaff's transformation, 15.8.1.
        factor, b, x = (1 - x) ** -a, c - b, x / (x - 1)
    length = float((ctx.prec + 4 * (abs(a) + abs(b) + abs(c))) / (1 - x))
    if not length < MOST_TERMS:
        return value
    return factor * acb(x).hypgeom([a, b], [c], n=int(length)).real


def _entire_coefficient(detail: EntireTail, j: int) -> Fraction:
    step, offset, order = detail
    return Fraction(perm(j + order, order), factorial(step * (j + order) + offset))


def entire_tail_partials(value: Node, u: Node) -> tuple[Node]:
    step, offset, order = value.detail
    return (u.call("entiretail", detail=(step, offset, order + 1)),)


def entire_tail(detail: EntireTail, u: Node) -> Node:
    """Return a polynomial that is within 32 roundings of the tail on |u| ≤ 1, for any order.

    The coefficients obey c_j ≤ c_0/j!, and the value is at least c_0/e. So Horner's rule errs by at
    most e Σ (2j + 2)/j! = 4e² roundings (Higham, Accuracy and Stability of Numerical Algorithms,
    §5.1), and the terms that are left out add less than one.
    """
    terms = (_entire_coefficient(detail, j) for j in count())
    least, total = Fraction(NEGLIGIBLE) * _entire_coefficient(detail, 0), u.graph.zero
    for coefficient in reversed([*takewhile(lambda c: c > least, terms)]):
        total = total * u + coefficient
    return total


def entire_tail_ball(detail: EntireTail, u: arb) -> arb:
    step, offset, order = detail
    first = step * order + offset
    below = [arb(first + 1 + k) / step for k in range(step)]
    return (u / step**step).hypgeom([order + 1], below) * factorial(order) / factorial(first)
