"""Functions as arithmetic and square roots, to some thousands of bits.

Each argument is halved until a short series holds. So a target needs no library to run the result
in more digits than a double has.
"""

from collections.abc import Callable, Sequence
from fractions import Fraction
from math import factorial

from qsymb.codegen.balls import Balls
from qsymb.codegen.derivatives import jacobian
from qsymb.codegen.functions import FUNCTIONS
from qsymb.codegen.graph import Node, ancestry, rewrite
from qsymb.codegen.smooth import polynomial, tail_coefficient, tail_from_first

BITS = 2400
# These bring an angle or a logarithm of up to 2¹⁰ down to 2⁻³⁰, where each term gains 60 bits.
HALVINGS, TERMS, SMALL = 40, 40, Fraction(1, 2**60)


def _sqrt(x: Node) -> Node:
    return x.call("sqrt")


def _sine_and_versine(x: Node, sign: int) -> tuple[Node, Node]:
    """Return sinh x and cosh x − 1 if `sign` is 1, or sin x and cos x − 1 if it is −1."""
    x = x / 2**HALVINGS
    u = sign * (x * x)
    sine = x * polynomial([Fraction(1, factorial(2 * n + 1)) for n in range(TERMS)], u)
    square = sign * (sine * sine)
    versine = square / (1 + _sqrt(1 + square))
    for _ in range(HALVINGS):
        twice = 2 * sine
        sine, versine = twice * versine + twice, sign * (twice * sine)
    return sine, versine


def _sine(x: Node, sign: int) -> Node:
    return _sine_and_versine(x, sign)[0]


def _cosine(x: Node, sign: int) -> Node:
    return 1 + _sine_and_versine(x, sign)[1]


def _exp(x: Node) -> Node:
    sine, cosine = _sine(x, 1), _cosine(x, 1)
    return (x < 0).select(1 / (cosine - sine), cosine + sine)


def _angle_over_sine(cosine: Node) -> Node:
    """Return t/sinh t from cosh t, or t/sin t from cos t, by Viète's product."""
    product = cosine.graph.one
    for _ in range(HALVINGS):
        cosine = _sqrt(cosine / 2 + Fraction(1, 2))
        product = product * cosine
    return _tail_series((0, 0), 1 - 1 / (cosine * cosine)) / (cosine * product)


def _log(x: Node) -> Node:
    return (x - 1 / x) / 2 * _angle_over_sine((x + 1 / x) / 2)


def _tail_series(order: tuple[int, int], u: Node) -> Node:
    return polynomial([tail_coefficient(order, n) for n in range(TERMS)], u)


def _tail(order: tuple[int, int], u: Node) -> Node:
    cosine = 1 / _sqrt(1 - u)
    first = cosine * _angle_over_sine(cosine)
    if order == (0, 0):
        return first
    return (abs(u) < SMALL).select(_tail_series(order, u), tail_from_first(order, u, first))


def _log_mean(order: tuple[int, int], a: Node, b: Node) -> Node:
    # Stand-ins keep the derivatives partial where b is computed from a.
    x, y = a.graph.argument(-1), a.graph.argument(-2)
    mean = (x + y) / (2 * (((x - y) / (x + y)) ** 2).call("atanhtail", detail=(0, 0)))
    for variable in [x] * order[0] + [y] * order[1]:
        ((mean,),) = jacobian([mean], [variable])
    return rewrite([mean], lambda node, *_: {x: a, y: b}.get(node))[0]


def _power(a: Node, b: Node) -> Node:
    if b.op == "number" and b.detail.denominator <= 2:
        return (a if b.detail.denominator == 1 else _sqrt(a)) ** b.detail.numerator
    return _exp(b * _log(a))


PLAIN: dict[str, Callable[..., Node]] = {
    "exp": _exp,
    "expm1": lambda x: _exp(x) - 1,
    "log": _log,
    "log1p": lambda x: _log(1 + x),
    "sin": lambda x: _sine(x, -1),
    "cos": lambda x: _cosine(x, -1),
    "tan": lambda x: _sine(x, -1) / _cosine(x, -1),
    "sinh": lambda x: _sine(x, 1),
    "cosh": lambda x: _cosine(x, 1),
    "tanh": lambda x: _sine(x, 1) / _cosine(x, 1),
    "asin": lambda x: x * _angle_over_sine(_sqrt(1 - x * x)),
    "acos": lambda x: _sqrt(1 - x * x) * _angle_over_sine(x),
    "atan": lambda x: x * _tail((0, 0), -(x * x)),
    "asinh": lambda x: x * _angle_over_sine(_sqrt(1 + x * x)),
    "acosh": lambda x: _sqrt(x * x - 1) * _angle_over_sine(x),
    "atanh": lambda x: x * _tail((0, 0), x * x),
    "pow": _power,
}
WITH_ORDER: dict[str, Callable[..., Node]] = {
    "atanhtail": _tail,
    "logmean": _log_mean,
    **{name: FUNCTIONS[name].expand for name in ("sign", "max")},  # type: ignore[misc]
}


def is_special(node: Node) -> bool:
    """Say whether this is a call, such as erf(x), that is to be had in floats alone."""
    known = node.op in PLAIN or node.op in WITH_ORDER or node.op in ("sqrt", "abs")
    return node.varies and node.op in FUNCTIONS and not known


def _constant(node: Node) -> Node:
    (ball,) = Balls([node], 0)([], BITS, limits=False)
    if not ball.is_finite():
        return node.graph.nan
    mantissa, exponent = map(int, ball.mid().man_exp())
    return node.graph.node(mantissa * Fraction(2) ** exponent)


def _expand(node: Node, *args: Node) -> Node | None:
    if not node.varies:
        is_irrational = node.op == "pi" or (node.op in FUNCTIONS and node.op not in ("sqrt", "abs"))
        return _constant(node) if is_irrational else None
    if node.op in WITH_ORDER:
        return WITH_ORDER[node.op](node.detail, *args)
    return PLAIN[node.op](*args) if node.op in PLAIN else None


def algebraic(outputs: Sequence[Node]) -> list[Node]:
    """Return outputs that have no special call, with no function left but `sqrt` and `abs`."""
    result = rewrite(outputs, _expand)
    # A log mean has become a tail.
    return rewrite(result, _expand) if any(n.op in WITH_ORDER for n in ancestry(result)) else result
