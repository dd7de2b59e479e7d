"""The operations on multi-double balls, as graphs of operations on doubles.

Sums and products are split exactly into a rounded part and an error (Knuth's two-sum, and a fused
multiply-add), as in Dekker, Numer. Math. 18, 224 (1971). All that is dropped goes into the radius,
so a ball holds the true value however its limbs overlap. NaN anywhere in it means "unknown".
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import product

from qsymb.codegen.graph.nodes import Node

UNIT = 2.0**-53
# More than all that one product can lose to underflow.
UNDERFLOW = 2.0**-1010
# Radii are rounded to nearest, not upwards. This factor covers that in any program of legal length.
SLACK = 1 + 2.0**-20


@dataclass(frozen=True)
class Ball:
    """The numbers within `radius` of the sum of the `limbs`, which come largest first."""

    limbs: Sequence[Node]
    radius: Node

    @property
    def parts(self) -> list[Node]:
        return [*self.limbs, self.radius]

    @property
    def size(self) -> Node:
        """A bound on the midpoint's absolute value."""
        return self.radius.graph.sum(map(abs, self.limbs))

    def __neg__(self) -> Ball:
        return Ball([-limb for limb in self.limbs], self.radius)


def _two_sum(a: Node, b: Node) -> tuple[Node, Node]:
    total = a + b
    from_b = total - a
    return total, (a - (total - from_b)) + (b - from_b)


def _gathered(orders: list[list[Node]], radius: Node) -> Ball:
    """Return the sum of terms, of which those in `orders[n]` are about UNITⁿ of the largest."""
    graph, limbs = radius.graph, []
    for n, (total, *terms) in enumerate(orders[:-1]):
        for term in terms:
            total, error = _two_sum(total, term)
            orders[n + 1].append(error)
        limbs.append(total)
    *_, last = orders
    limbs.append(graph.sum(last))
    # Each sweep moves what has not cancelled up to the first limb that it reaches.
    for top in [0, *range(len(limbs) - 2)]:
        for n in reversed(range(top, len(limbs) - 1)):
            limbs[n], limbs[n + 1] = _two_sum(limbs[n], limbs[n + 1])
    roundings = len(last).bit_length() + 1
    return Ball(limbs, radius + graph.sum(map(abs, last)) * (roundings * UNIT))


def add(a: Ball, b: Ball) -> Ball:
    return _gathered([[x, y] for x, y in zip(a.limbs, b.limbs, strict=True)], a.radius + b.radius)


def multiply(a: Ball, b: Ball) -> Ball:
    graph, count = a.radius.graph, len(a.limbs)
    orders: list[list[Node]] = [[] for _ in a.limbs]
    dropped = []
    for (i, x), (j, y) in product(enumerate(a.limbs), enumerate(b.limbs)):
        if i + j >= count:
            dropped.append(abs(x * y))
            continue
        orders[i + j].append(x * y)
        if i + j + 1 < count:
            orders[i + j + 1].append(graph.make("fma", x, y, -(x * y)))
    left, right = a.size + a.radius, b.size + b.radius
    underflow = (left.equals(0) | right.equals(0)).select(0, UNDERFLOW)
    return _gathered(orders, graph.sum([left * b.radius, b.size * a.radius, underflow, *dropped]))


def absolute(a: Ball) -> Ball:
    is_negative, rest = a.limbs[0] < 0, Ball(a.limbs[1:], a.radius).size
    # If the other limbs outweigh the first, that one does not tell the sign.
    unsure = (abs(a.limbs[0]) < 2 * rest).select(2 * rest, 0)
    return Ball([is_negative.select(-limb, limb) for limb in a.limbs], a.radius + unsure)


def choose(test: Ball, a: Ball, b: Ball) -> Ball:
    """Return a if the test is certainly > 0, and b if it is certainly ≤ 0."""
    first = test.limbs[0]
    spread = (Ball(test.limbs[1:], test.radius).size + test.radius) * SLACK
    *limbs, radius = (
        (spread < first).select(x, (first <= -spread).select(y, first.graph.nan))
        for x, y in zip(a.parts, b.parts, strict=True)
    )
    return Ball(limbs, radius)


def _guess(function: Callable[[Node], Node]) -> Callable[[Ball], Ball]:
    """Return a function of the first limb alone, whose rounded result counts as exact."""

    def operation(a: Ball) -> Ball:
        zero = a.radius.graph.zero
        return Ball([function(a.limbs[0]), *[zero] * (len(a.limbs) - 1)], zero)

    return operation


OPERATIONS: dict[str, Callable[..., Ball]] = {
    "add": add,
    "sub": lambda a, b: add(a, -b),
    "mul": multiply,
    "neg": Ball.__neg__,
    "abs": absolute,
    "choose": choose,
    "estimate": _guess(lambda x: x),
    "power2": _guess(lambda k: (abs(k) < 1022).select(k.call("power2"), k.graph.nan)),
    "guess_floor": _guess(lambda x: x.call("floor")),
    "guess_inverse": _guess(lambda x: 1 / x),
    "guess_inverse_root": _guess(lambda x: 1 / x.call("sqrt")),
    "guess_log": _guess(lambda x: x.call("log")),
    "guess_log1p": _guess(lambda x: x.call("log1p")),
    "guess_atan": _guess(lambda x: x.call("atan")),
}


def constant(value: Fraction, radius: Fraction, n_limbs: int) -> list[float]:
    """Return the limbs and the radius of a ball that holds value ± radius."""
    if abs(value) > 2**1000:
        return [float("nan")] * (n_limbs + 1)
    limbs = []
    for _ in range(n_limbs):
        limbs.append(float(value))
        value -= Fraction(limbs[-1])
    return [*limbs, float(abs(value) + radius) + UNDERFLOW if value or radius else 0.0]
