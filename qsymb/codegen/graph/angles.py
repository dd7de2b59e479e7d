"""Angles in units of 15°, in which the axes, the diagonals and the thirds are exact whole numbers.

These are the only rational multiples of π at which sin² or tan² is rational (Niven's theorem). So
at doubles, and at their square roots, no other angle can tie with such a multiple.
"""

from collections.abc import Callable
from fractions import Fraction

from qsymb.codegen.graph.nodes import Node, ancestry

HALF_TURN = 12
# The angle for each square of the argument.
SINES: dict[Fraction | int, int] = {
    0: 0,
    Fraction(1, 4): 2,
    Fraction(1, 2): 3,
    Fraction(3, 4): 4,
    1: 6,
}
TANGENTS: dict[Fraction | int, int] = {0: 0, Fraction(1, 3): 2, 1: 3, 3: 4}
INVERSES = {"asin": SINES, "acos": SINES, "atan": TANGENTS}
HOMOGENEOUS = frozenset({"add", "sub", "neg", "abs", "select", "mul"})


def _exactly(angle: Node, is_zero: Callable[[Node], Node]) -> Node:
    (x,) = angle.args
    value = angle * HALF_TURN / angle.graph.make("pi")
    radicand = x.args[0] if x.op == "sqrt" else x * x
    sign = (x.call("estimate") < 0).select(-1, 1)
    for square, size in INVERSES[angle.op].items():
        exact = HALF_TURN // 2 - sign * size if angle.op == "acos" else sign * size
        value = is_zero(radicand - square).select(exact, value)
    if angle.op == "atan":
        # atan2 is twice an atan, and tan²(2θ) = 4t²/(1 − t²)² for t = tan θ.
        for square in (Fraction(1, 3), 1):
            is_half = is_zero(4 * radicand - square * (1 - radicand) ** 2) & (radicand < 0.5)
            value = is_half.select(sign * Fraction(TANGENTS[square], 2), value)
    return value


def in_steps(node: Node, is_zero: Callable[[Node], Node]) -> Node | None:
    """Return a node with all its angles in the new unit, if that only scales it by a constant."""
    nodes = ancestry([node])
    if not any(x.op == "pi" for x in nodes):
        return None
    # The power of the unit in each node that has one, and the node in the new unit.
    degrees: dict[Node, int] = {}
    new: dict[Node, Node] = {}
    for x in nodes:
        if x.op == "pi" or x.op in INVERSES:
            degrees[x] = 1
            new[x] = x.graph.node(HALF_TURN) if x.op == "pi" else _exactly(x, is_zero)
        elif x.op in HOMOGENEOUS and not degrees.keys().isdisjoint(x.args):
            operands = [arg for arg in x.args[x.op == "select" :] if arg is not x.graph.zero]
            found = [degrees.get(arg, 0) for arg in operands]
            if x.op == "mul" or len(set(found)) == 1:
                degrees[x] = sum(found) if x.op == "mul" else found[0]
                new[x] = x.graph.make(x.op, *(new.get(arg, arg) for arg in x.args))
    return new.get(node)
