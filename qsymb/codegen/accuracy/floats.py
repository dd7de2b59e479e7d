"""The last step before floating point: smooth functions spelled out, and constants rounded once."""

import math
from collections.abc import Sequence

from qsymb.codegen.accuracy.balls import Balls
from qsymb.codegen.graph.functions import FUNCTIONS
from qsymb.codegen.graph.nodes import BOOLEAN, Graph, Node, ancestry, rewrite


def _float(graph: Graph, value: float) -> Node:
    if math.isnan(value):
        return graph.nan
    if math.isinf(value):
        return graph.infinity if value > 0 else -graph.infinity
    return graph.node(value)


def _fold(outputs: Sequence[Node]) -> list[Node]:
    """Replace each largest subexpression that has no argument in it by its nearest double."""
    operands = (arg for node in ancestry(outputs) if node.varies for arg in node.args)
    constants = [node for node in dict.fromkeys([*outputs, *operands]) if not node.varies]
    values: dict[Node, Node] = {}
    inexact = []
    for node in constants:
        if node.op == "number":
            if node.detail.numerator.bit_length() - node.detail.denominator.bit_length() > 1000:
                inexact.append(node)
        elif node.op == "pi" or any(arg.op != "inf" for arg in node.args):
            inexact.append(node)
    if not inexact:
        return list(outputs)
    numeric = [node.select(1, 0) if node.op in BOOLEAN else node for node in inexact]
    for node, ball in zip(inexact, Balls(numeric)([], 64, limits=False), strict=True):
        if node.op in BOOLEAN:
            values[node] = node.graph.true if ball == 1 else node.graph.false
        elif ball.is_nan() and node.op == "div":
            values[node] = node.graph.infinity
        else:
            values[node] = _float(node.graph, float(ball))
    return rewrite(outputs, lambda node, *_: values.get(node))


def _expanded(outputs: Sequence[Node]) -> list[Node]:
    """Return the outputs with the functions written out that floats do not have."""

    def rule(node: Node, *args: Node) -> Node | None:
        expand = FUNCTIONS[node.op].expand if node.op in FUNCTIONS else None
        return None if expand is None else expand(node.detail, *args)

    return rewrite(outputs, rule)


def in_floats(outputs: Sequence[Node]) -> list[Node]:
    """Return the outputs in operations that floating-point targets have."""
    result = _fold(outputs)
    while (simpler := _expanded(result)) != result:
        result = _fold(simpler)
    return result
