"""Elementary functions in terms of a few others, in forms that do not cancel.

Arithmetic with more digits then needs only sqrt, exp, expm1, log, log1p, sin, cos and atan.
"""

from qsymb.codegen.graph.nodes import Node


def _is_below(x: Node, bound: float) -> Node:
    return x.call("estimate") < bound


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


def atan2(y: Node, x: Node) -> Node:
    """Return the angle in (−π, π], by the half-angle formula on the side where that is stable."""
    radius, pi = (x * x + y * y).call("sqrt"), x.graph.make("pi")
    behind = (y < 0).select(-pi, pi) - 2 * (y / (radius - x)).call("atan")
    ahead = radius.equals(0).select(0, 2 * (y / (radius + x)).call("atan"))
    return _is_below(x, 0).select(behind, ahead)
