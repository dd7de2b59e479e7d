"""Elementary functions in terms of a few others, in forms that do not cancel.

Arithmetic with more digits then needs only sqrt, exp, expm1, log, log1p, sin, cos and atan.
"""

from fractions import Fraction

from qsymb.codegen.graph.nodes import Node

# Values are too close to be compared if they differ by this share of their size, or this amount.
CLOSE_SHARE, CLOSE_AMOUNT = Fraction(1, 2**40), Fraction(1, 2**1000)


def _is_below(x: Node, bound: float) -> Node:
    return x.call("estimate") < bound


def is_whole(x: Node) -> Node:
    if x.op == "number":
        return x.graph.true if x.detail.denominator == 1 else x.graph.false
    return x.call("floor").equals(x)


def sign(x: Node) -> Node:
    return (x > 0).select(1, (x < 0).select(-1, x.equals(0).select(0, x.graph.nan)))


def larger(a: Node, b: Node) -> Node:
    return (a < b).select(b, (b <= a).select(a, a.graph.nan))


def maximum(a: Node, b: Node) -> Node:
    """Return the larger value. Close to a tie, which may never be decided, nothing is compared."""
    gap = abs(a - b)
    is_close = _is_below(gap - CLOSE_SHARE * abs(a) - CLOSE_AMOUNT, 0)
    return is_close.select((a + b + gap) / 2, larger(a, b))


def tan(x: Node) -> Node:
    return x.call("sin") / x.call("cos")


def sinh(x: Node) -> Node:
    return (x.call("expm1") - (-x).call("expm1")) / 2


def cosh(x: Node) -> Node:
    return (x.call("exp") + (-x).call("exp")) / 2


def tanh(x: Node) -> Node:
    rising, falling = (2 * x).call("expm1"), (-2 * x).call("expm1")
    return _is_below(x, 0).select(rising / (rising + 2), -falling / (falling + 2))


def cosine_of_arcsine(x: Node) -> Node:
    return ((1 - x) * (1 + x)).call("sqrt")


def asin(x: Node) -> Node:
    return 2 * (x / (1 + cosine_of_arcsine(x))).call("atan")


def acos(x: Node) -> Node:
    next_to_one = 2 * ((1 - x) / (1 + x)).call("sqrt").call("atan")
    return _is_below(x, 0).select(x.graph.make("pi") / 2 - asin(x), next_to_one)


def asinh(x: Node) -> Node:
    excess = x * x / (1 + (1 + x * x).call("sqrt"))
    return _is_below(x, 0).select(-(excess - x).call("log1p"), (excess + x).call("log1p"))


def acosh(x: Node) -> Node:
    return (x - 1 + (x - 1).call("sqrt") * (x + 1).call("sqrt")).call("log1p")


def atanh(x: Node) -> Node:
    return (x.call("log1p") - (-x).call("log1p")) / 2


def atan2_by_quadrant(y: Node, x: Node) -> Node:
    """Return the angle in (−π, π]. The libraries' atan2 would tell −0 from 0."""
    pi = x.graph.make("pi")
    behind = (x < 0).select((y < 0).select(-pi, pi), 0)
    return x.equals(0).select(sign(y) * (pi / 2), (y / x).call("atan") + behind)


def atan2(y: Node, x: Node) -> Node:
    """Return the angle in (−π, π], by the half-angle formula on the side where that is stable."""
    radius, pi = (x * x + y * y).call("sqrt"), x.graph.make("pi")
    behind = (y < 0).select(-pi, pi) - 2 * (y / (radius - x)).call("atan")
    ahead = radius.equals(0).select(0, 2 * (y / (radius + x)).call("atan"))
    return _is_below(x, 0).select(behind, ahead)
