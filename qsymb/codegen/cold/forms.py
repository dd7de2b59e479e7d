"""A second form of a formula, for the points at which its exponentials are far from 1.

Both forms are the same function everywhere, so the choice between them decides only how many
points need more digits. Warm points pay for the choice alone.
"""

import operator
from collections import defaultdict
from collections.abc import Sequence
from fractions import Fraction
from functools import reduce

from qsymb.codegen.cold.conjugates import with_conjugates
from qsymb.codegen.cold.dominant import cancelled
from qsymb.codegen.cold.exponents import Exponents
from qsymb.codegen.cold.weights import EXPONENTIALS, Weights, takes_weights
from qsymb.codegen.graph.nodes import Node, ancestry

# Below this exponent, a product of twenty weights is still within the range of floats.
OVERFLOWING = 32
# From this one on, a difference such as 1 − eˣ/(1 + eˣ) has lost the digits that can be spared.
CANCELLING = 6
# The longest factors to write out, first in full and then if that is too long, in weights.
WRITTEN_WEIGHTS = (1000, 30)
# A formula that is longer than this gets no cold form, which would be several times as long.
MAX_OPERATIONS = 4000


class _Risks:
    """The nodes that could meet ∞/∞, 0·∞ or log 0, and the sums whose terms tend to constants."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        self.overflowing: set[Node] = set()
        self.cancelling: set[Node] = set()
        weights: set[Node] = set()
        ratios: set[Node] = set()
        for node in nodes:
            if node.op in EXPONENTIALS or node.op == "tanh":
                weights.add(node)
                ratios.update([node] * (node.op == "tanh"))
            elif node.op == "atanh" and node.args[0] in ratios:
                self.cancelling.add(node)
            elif takes_weights(node) and not weights.isdisjoint(node.args):
                weights.add(node)
                is_divided = node.op == "div" and node.args[1] in weights
                is_product = node.op == "mul" and weights.issuperset(node.args)
                if (
                    is_divided
                    or is_product
                    or node.op in ("log", "log1p", "sqrt", "pow", "logmean")
                ):
                    self.overflowing.add(node)
                if is_divided or not ratios.isdisjoint(node.args):
                    ratios.add(node)
                    self.cancelling.update([node] * (node.op == "sub"))


def is_cold(outputs: Sequence[Node]) -> Node | None:
    """Return the condition under which the outputs are better in their cold form, if any."""
    if not outputs:
        return None
    risks, exponents = _Risks(ancestry(outputs)), Exponents(outputs[0].graph)
    multiples: dict[Node, dict[Fraction, Node]] = defaultdict(dict)
    for node in ancestry(risks.overflowing | risks.cancelling):
        if node.op not in EXPONENTIALS and node.op != "tanh":
            continue
        x = node.args[0] if node.op in ("exp", "expm1") else 2 * node.args[0]
        if exponents.polynomials.read(x) and not exponents.is_modest(x):
            lead, direction = exponents.direction(x)
            multiples[direction][abs(lead)] = x
    tests: list[Node] = []
    for by_factor in multiples.values():
        # The least multiple of an exponent is a gap between levels. The others are its powers.
        least, most = min(by_factor), max(by_factor)
        cancels_from = CANCELLING * most / least if risks.cancelling else OVERFLOWING
        limit = min(float(cancels_from), OVERFLOWING)
        tests.append(abs(by_factor[most].call("estimate")) > limit)
    return reduce(operator.or_, tests) if tests else None


def cold_form(outputs: Sequence[Node], expand_all: bool) -> list[Node] | None:
    """Return the outputs with equal weights cancelled, and the rest relative to the largest.

    With `expand_all`, parts that hold no weight are multiplied out too.
    """
    if len(ancestry(outputs)) > MAX_OPERATIONS:
        return None
    form = cancelled(outputs, expand_all, WRITTEN_WEIGHTS, MAX_OPERATIONS)
    return form and with_conjugates(Weights(outputs[0].graph).relative(form))


def either(condition: Node, if_cold: Sequence[Node], if_warm: Sequence[Node]) -> list[Node]:
    return [condition.select(*pair) for pair in zip(if_cold, if_warm, strict=True)]
