"""The graph's primitives, written in the OPERATIONS on multi-double balls.

Each function is reduced exactly to a power series in a small argument, often by way of a guess in
floats. A series carries its remainder and tests its argument, so a bad guess gives no wrong result.
"""

from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import cache
from itertools import count
from math import comb, factorial

from mpmath.libmp import ln2_fixed, pi_fixed

from qsymb.codegen.graph import smooth
from qsymb.codegen.graph.nodes import Node, Operand, rewrite

CONSTANT_BITS = 256
# How far off a guess in floats is, as a rule. This decides the digits of a result, not its truth.
GUESS_ERROR = 2.0**-44


def _choose(test: Node, positive: Operand, otherwise: Operand) -> Node:
    return test.call("choose", positive, otherwise)


def _ball(like: Node, middle: Fraction, radius: Fraction) -> Node:
    return like.graph.make("ball", detail=(middle, radius))


def _irrational(like: Node, fixed: Callable[[int], int]) -> Node:
    unit = Fraction(1, 2**CONSTANT_BITS)
    return _ball(like, int(fixed(CONSTANT_BITS)) * unit, 4 * unit)


def _nearest_whole(x: Node) -> Node:
    return (x + 0.5).call("guess_floor")


def _is_odd(whole: Node) -> Node:
    """Return a number that is positive for an odd whole number below 2⁵³, and else negative."""
    return whole - 2 * (whole / 2).call("guess_floor") - 0.5


def _floor(x: Node) -> Node:
    whole, nan = x.call("guess_floor"), x.graph.nan
    return _choose(whole - x, nan, _choose(whole + 1 - x, whole, nan))


class Functions:
    """The functions, with series that are long enough for so many bits."""

    def __init__(self, bits: int) -> None:
        self.bits = bits
        # A quotient's divisor is often shared, and building its inverse again would be slow.
        self.inverse = cache(self._inverse)

    def series(self, term: Callable[[int], Fraction], x: Node, usual: float, most: float) -> Node:
        """Return Σ term(n) xⁿ, to all bits if |x| ≤ usual, and unknown unless |x| < most.

        The remainder is at most twice its first term, provided that terms from there on at least
        halve at |x| = most.
        """
        small = abs(term(0)) * 2.0**-self.bits
        length = next(n for n in count(1) if abs(term(n)) * usual**n < small)
        total = _ball(x, Fraction(0), 2 * abs(term(length)))
        for n in reversed(range(length)):
            total = total * x + term(n)
        return _choose(most - abs(x), total, x.graph.nan)

    def _inverse(self, x: Node) -> Node:
        guess = x.call("guess_inverse")
        return guess * self.series(lambda n: Fraction(1), 1 - x * guess, 2.0**-54, 0.5)

    def sqrt(self, x: Node) -> Node:
        """Return √x = x·g·(1 − e)^(−1/2), with e = 1 − x·g²."""
        guess = x.call("guess_inverse_root")
        root, error = x * guess, 1 - x * guess * guess
        correction = self.series(lambda n: Fraction(comb(2 * n, n), 4**n), error, 2.0**-54, 0.5)
        return _choose(abs(x), root * correction, 0)

    def exp_tail(self, order: int, x: Node, most: float) -> Node:
        return self.series(lambda n: Fraction(1, factorial(n + order)), x, most, most)

    def exponentials(self, x: Node) -> tuple[Node, Node]:
        """Return eˣ and eˣ − 1, from x = k log 2 + r."""
        k = _nearest_whole(x * 1.4426950408889634)
        r, power = x - k * _irrational(x, ln2_fixed), k.call("power2")
        excess = power * (r * self.exp_tail(1, r, 0.36))
        in_range, tiny = x + 690, _ball(x, Fraction(0), Fraction(1, 2**995))
        return (
            _choose(in_range, power + excess, tiny),
            _choose(in_range, (power - 1) + excess, tiny - 1),
        )

    def _small_log1p(self, x: Node) -> Node:
        return x * self.series(lambda n: Fraction((-1) ** n, n + 1), x, GUESS_ERROR, 0.5)

    def log(self, x: Node) -> Node:
        guess = x.call("guess_log")
        return guess + self._small_log1p(x * self.exponentials(-guess)[0] - 1)

    def log1p(self, x: Node) -> Node:
        guess = x.call("guess_log1p")
        factor, excess = self.exponentials(-guess)
        return guess + self._small_log1p(x * factor + excess)

    def sine(self, x: Node, quarters: int) -> Node:
        """Return sin(x + quarters·π/2)."""
        k = _nearest_whole(x * 0.6366197723675814)
        r = x - k * _irrational(x, pi_fixed) / 2
        cos = self.series(lambda n: Fraction((-1) ** n, factorial(2 * n)), r * r, 0.63, 0.63)
        sinc = self.series(lambda n: Fraction((-1) ** n, factorial(2 * n + 1)), r * r, 0.63, 0.63)
        size = _choose(_is_odd(k + quarters), cos, r * sinc)
        value = _choose(_is_odd(((k + quarters) / 2).call("guess_floor")), -size, size)
        return _choose(2**50 - abs(k), value, x.graph.nan)

    def atan(self, x: Node) -> Node:
        guess = x.call("guess_atan")
        sin, cos = self.sine(guess, 0), self.sine(guess, 1)
        t = (x * cos - sin) * self.inverse(cos + x * sin)
        terms = self.series(lambda n: Fraction((-1) ** n, 2 * n + 1), t * t, GUESS_ERROR**2, 0.5)
        return guess + t * terms

    def atanh_tail(self, order: tuple[int, int], u: Node) -> Node:
        root = self.sqrt(abs(u))
        # atanh r = log((1 + r)²/(1 − r²))/2.
        far = self.log((1 + root) ** 2 * self.inverse(1 - u)) / 2
        if u not in u.graph.nonnegative:
            far = _choose(u, far, self.atan(root))
        far = smooth.tail_from_first(order, u, far * self.inverse(root), self.inverse)
        near = self.series(lambda n: smooth.tail_coefficient(order, n), u, 0.125, 0.13)
        return _choose(0.125 - abs(u).call("estimate"), near, far)


# Each takes the Functions, the node, and its new operands. A condition becomes 1 or 0.
RULES: dict[str, Callable[..., Node]] = {
    "lt": lambda f, node, a, b: _choose(b - a, 1, 0),
    "le": lambda f, node, a, b: _choose(a - b, 0, 1),
    "eq": lambda f, node, a, b: _choose(abs(a - b), 0, 1),
    "and": lambda f, node, a, b: _choose(a, b, 0),
    "or": lambda f, node, a, b: _choose(a, 1, b),
    "not": lambda f, node, a: _choose(a, 0, 1),
    "select": lambda f, node, test, a, b: _choose(test, a, b),
    "true": lambda f, node: node.graph.one,
    "false": lambda f, node: node.graph.zero,
    "inf": lambda f, node: node.graph.nan,
    "pi": lambda f, node: _irrational(node, pi_fixed),
    "floor": lambda f, node, x: _floor(x),
    "div": lambda f, node, a, b: a * f.inverse(b),
    "sqrt": lambda f, node, x: f.sqrt(x),
    "exp": lambda f, node, x: f.exponentials(x)[0],
    "expm1": lambda f, node, x: f.exponentials(x)[1],
    "log": lambda f, node, x: f.log(x),
    "log1p": lambda f, node, x: f.log1p(x),
    "pow": lambda f, node, a, b: f.exponentials(b * f.log(a))[0],
    "sin": lambda f, node, x: f.sine(x, 0),
    "cos": lambda f, node, x: f.sine(x, 1),
    "atan": lambda f, node, x: f.atan(x),
    "exptail": lambda f, node, x: f.exp_tail(node.detail[0], x, 2.0 * smooth.EXP_TAIL_RADIUS),
    "atanhtail": lambda f, node, u: f.atanh_tail(node.detail, u),
}


def in_ball_operations(outputs: Sequence[Node], bits: int) -> list[Node]:
    """Return the outputs in OPERATIONS, but for any special functions, which stay as they are."""
    functions = Functions(bits)

    def rule(node: Node, *args: Node) -> Node | None:
        return RULES[node.op](functions, node, *args) if node.op in RULES else None

    return rewrite(outputs, rule)
