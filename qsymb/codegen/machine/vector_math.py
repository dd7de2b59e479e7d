"""Elementary functions in arithmetic alone, so that machine code keeps its vector width.

The C library takes one number at a time, and is left the arguments outside these ranges. Two
operations work on a double's bits: "exponent" is ⌊log₂ x⌋, and "power2" is 2ᵏ for a whole k.
"""

from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import cache
from math import factorial, sqrt

from qsymb.codegen.graph.nodes import Node, rewrite
from qsymb.codegen.graph.smooth import economised, polynomial

LOG_2 = Fraction("0.693147180559945309417232121458176568075500134360255254120680")
HALF_PI = Fraction("1.570796326794896619231321691639751442098584699687552910487472")
# The terms of each function's series that follow its leading ones, and their range.
TAILS: dict[str, tuple[Callable[[int], Fraction], float]] = {
    "log": (lambda n: Fraction(2, 2 * n + 3), 0.03),
    "exp": (lambda n: Fraction(1, factorial(n + 2)), 0.35),
    "sin": (lambda n: Fraction((-1) ** n, factorial(2 * n + 3)), 0.62),
    "cos": (lambda n: Fraction((-1) ** n, factorial(2 * n + 2)), 0.62),
}


@cache
def _coefficients(name: str) -> list[float]:
    return economised(*TAILS[name])


def _pieces(constant: Fraction, count: int) -> list[Fraction]:
    """Split a constant so that multiples up to 2²⁰ of all but the last piece are exact."""
    pieces: list[Fraction] = []
    for n in range(1, count):
        pieces.append(Fraction(round((constant - sum(pieces)) * 2 ** (32 * n)), 2 ** (32 * n)))
    return [*pieces, constant - sum(pieces)]


def _reduced(x: Node, period: Fraction, count: int) -> tuple[Node, Node]:
    """Return the nearest whole number of periods, and what is left of x."""
    multiple = (x * (1 / period) + 0.5).call("floor")
    for piece in _pieces(period, count):
        x = x - multiple * piece
    return multiple, x


def _log(x: Node) -> Node:
    k = (x * sqrt(2)).call("exponent")
    f = x * (-k).call("power2") - 1
    s = f / (2 + f)
    # log(1 + f) = 2 atanh s, and 2s = f − sf.
    tail = polynomial(_coefficients("log"), s * s)
    high, low = _pieces(LOG_2, 2)
    return k * high + (f - (s * (f - s * s * tail) - k * low))


def _log1p(x: Node) -> Node:
    rounded = 1 + x
    return _log(rounded) + (x - (rounded - 1)) / rounded


def _exp_parts(x: Node) -> tuple[Node, Node]:
    """Return a power of two and a small p with eˣ = power · (1 + p)."""
    k, r = _reduced(x, LOG_2, 2)
    tail = polynomial(_coefficients("exp"), r)
    return k.call("power2"), r + r * r * tail


def _exp(x: Node) -> Node:
    power, p = _exp_parts(x)
    return power * (1 + p)


def _expm1(x: Node) -> Node:
    power, p = _exp_parts(x)
    return power * p + (power - 1)


def _odd(x: Node, size: Node) -> Node:
    return (x < 0).select(-size, size)


def _sinh(x: Node) -> Node:
    e = _expm1(abs(x))
    return _odd(x, (e + e * (1 / (e + 1))) / 2)


def _cosh(x: Node) -> Node:
    e = _expm1(abs(x)) + 1
    return (e + 1 / e) / 2


def _tanh(x: Node) -> Node:
    e = _expm1(2 * x)
    return e / (e + 2)


def _sine(x: Node, quarters: int) -> Node:
    """Return sin(x + quarters·π/2)."""
    k, r = _reduced(x, HALF_PI, 4)
    odd, even = (polynomial(_coefficients(name), r * r) for name in ("sin", "cos"))
    half = ((k + quarters) / 2).call("floor")
    size = (k + quarters).equals(2 * half).select(r - r * (r * r) * odd, 1 - r * r * even)
    return half.equals(2 * (half / 2).call("floor")).select(size, -size)


def _within(limit: float) -> Callable[[Node], Node]:
    return lambda x: abs(x) < limit


# Each function's arithmetic, and where it holds.
RULES: dict[str, tuple[Callable[[Node], Node], Callable[[Node], Node]]] = {
    "log": (_log, lambda x: (x > 1e-307) & (x < 1e307)),
    "log1p": (_log1p, lambda x: (x > -1) & (x < 1e307)),
    "atanh": (lambda x: _odd(x, _log1p(2 * abs(x) / (1 - abs(x))) / 2), _within(1)),
    "exp": (_exp, _within(700)),
    "expm1": (_expm1, _within(700)),
    "sinh": (_sinh, _within(700)),
    "cosh": (_cosh, _within(700)),
    "tanh": (_tanh, _within(350)),
    "sin": (lambda x: _sine(x, 0), _within(1e6)),
    "cos": (lambda x: _sine(x, 1), _within(1e6)),
    "tan": (lambda x: _sine(x, 0) / _sine(x, 1), _within(1e6)),
}


def vectorised(outputs: Sequence[Node]) -> list[Node]:
    def rule(node: Node, *args: Node) -> Node | None:
        if node.op not in RULES:
            return None
        arithmetic, holds = RULES[node.op]
        return holds(*args).select(arithmetic(*args), args[0].call(node.op))

    return rewrite(outputs, rule)
