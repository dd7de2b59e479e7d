"""A sharper bound for a long sum of products, such as the curvature.

One rounding error reaches the result along many paths, which mostly cancel; a running bound adds
their sizes. Here each error is weighed by the result's derivative in it, and one backward sweep
finds all those (Linnainmaa, BIT 16, 146 (1976)). That is some hundred times less pessimistic.
"""

from collections import Counter, defaultdict

from qsymb.codegen.accuracy.rounding import SLACK, UNIT, Rounding
from qsymb.codegen.graph.nodes import Node, ancestry

# What is left out here is below this share of the running bound: underflow, the rounding of the
# derivatives themselves, and the product of two errors of which one is relatively small.
REMAINDER = 2.0**-8


def _is_polynomial(node: Node) -> bool:
    return node.varies and node.op in ("add", "sub", "neg", "mul")


def polynomial_part(output: Node) -> list[Node]:
    """Return the sums and products that lead to an output through no other operation."""
    others = {node for node in ancestry([output]) if not _is_polynomial(node)}
    return ancestry([output], known=others)


def share_of_allowance(output: Node, allowance: Node, rounding: Rounding) -> Node:
    """Return a bound on an output's error over the error allowed, wherever the running bound holds.

    Derivatives are in units of the allowance, so that those that underflow do not matter.
    """
    graph, seed = output.graph, 1 / allowance
    shares: dict[Node, list[Node]] = defaultdict(list, {output: [seed]})
    # |derivative · value| is the same for a product and for a factor that has no other use.
    inherited: dict[Node, Node] = {}
    roundings: Counter[Node] = Counter()
    others = [seed * rounding.error(output) * REMAINDER]
    for node in reversed(polynomial_part(output)):
        parts = shares.pop(node)
        slope, a, b = graph.sum(parts), node.args[0], node.args[-1]
        effect = inherited[node] if len(parts) == 1 and node in inherited else abs(slope * node)
        roundings[effect] += node.op != "neg"
        if node.op in ("mul", "neg"):
            inherited[a] = inherited[b] = effect
        if node.op == "mul":
            slopes = [slope * b, slope * a]
            if not (rounding.bounds[a].is_tight or rounding.bounds[b].is_tight):
                others.append(abs(slope) * rounding.error(a) * rounding.error(b))
        else:
            slopes = {"add": [slope, slope], "sub": [slope, -slope], "neg": [-slope]}[node.op]
        for operand, share in zip(node.args, slopes, strict=True):
            shares[operand].append(share)
    others += [abs(graph.sum(parts)) * rounding.error(node) for node, parts in shares.items()]
    total = graph.sum(effect * count for effect, count in roundings.items())
    return (total * UNIT + graph.sum(others)) * SLACK
