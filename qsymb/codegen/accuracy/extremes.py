"""Two things that ball arithmetic cannot find out for itself, written into the graph beforehand."""

import operator
from collections.abc import Callable, Sequence
from functools import reduce

from qsymb.codegen.graph.functions import FUNCTIONS
from qsymb.codegen.graph.nodes import BOOLEAN, Node, ancestry, rewrite

# Tables hold e^HUGE with room to spare. The ball that stands for ∞ in them is about as large.
HUGE = 2**40
ARITHMETIC = frozenset({"add", "sub", "mul", "div", "neg", "abs"})

# When a function is beyond e^±HUGE, and what then stands for it.
SATURATED: dict[str, Callable[..., tuple[Node, Node]]] = {
    **dict.fromkeys(("exp", "expm1", "gamma", "Ei"), lambda x: (x > HUGE, x.graph.infinity)),
    "cosh": lambda x: (abs(x) > HUGE, x.graph.infinity),
    "sinh": lambda x: (abs(x) > HUGE, x.call("sign") * x.graph.infinity),
    "erfi": lambda x: (x * x > HUGE, x.call("sign") * x.graph.infinity),
    "besseli": lambda n, x: (
        (abs(x) > HUGE) & (n * n < HUGE),
        n.call("besseli", x.call("sign") * 2 * (1 + n * n)).call("sign") * x.graph.infinity,
    ),
    "erfc": lambda x: (x > HUGE, 1 / x.graph.infinity),
    "rgamma": lambda x: (x > HUGE, 1 / x.graph.infinity),
    "pow": lambda a, b: ((a > 0) & (b * a.call("log") > HUGE), a.graph.infinity),
}


def _certainly(condition: Node) -> Node:
    """Return a condition that is false, not undecided or NaN, where the given one is those."""
    return condition.graph.make("certainly", condition) if condition.varies else condition


def saturating(outputs: Sequence[Node]) -> list[Node]:
    """Return the outputs with ∞ for a function's value beyond the range of tables, where safe.

    That is where an output is rational in one such value, and has no other to set against it.
    """
    huge: dict[Node, frozenset[Node]] = {}
    is_safe: dict[Node, bool] = {}
    for node in ancestry(outputs):
        # A select's value is that of one side, so the two are never set against each other.
        is_select = node.op == "select"
        operands = [arg for arg in node.args[is_select:] if huge[arg]]
        huge[node] = frozenset().union(*(huge[arg] for arg in operands))
        is_rational = node.op in ARITHMETIC and len(huge[node]) == 1
        is_safe[node] = not operands or (
            (is_select or is_rational) and all(map(is_safe.get, operands))
        )
        if not is_safe[node] or (node.op in SATURATED and node.varies):
            huge[node] = frozenset([node])
    chosen = {node for output in outputs if is_safe[output] for node in huge[output]}

    def rule(node: Node, *args: Node) -> Node | None:
        if node not in chosen:
            return None
        is_beyond, stand_in = SATURATED[node.op](*node.args)
        return _certainly(is_beyond).select(stand_in, node)

    new = rewrite(outputs, rule) if chosen else outputs
    return [b if is_safe[a] else a for a, b in zip(outputs, new, strict=True)]


def gaps(outputs: Sequence[Node]) -> list[Node]:
    """Return for each output 1 where the branch that the point takes is not real, and else 0.

    No limit is taken there, since it could bring a value across a jump.
    """
    nodes = ancestry(outputs)
    estimated: set[Node] = set()
    for node in nodes:
        if node.op == "estimate" or not estimated.isdisjoint(node.args):
            estimated.add(node)
    # An estimate chooses between equal forms, which is no jump.
    jumps = {node for node in nodes if node.op == "select" and node.args[0] not in estimated}
    if not jumps:
        return [output.graph.zero for output in outputs]
    graph = nodes[0].graph
    not_real, in_gap = dict.fromkeys(nodes, graph.false), dict.fromkeys(nodes, graph.false)
    for node in nodes:
        for known in () if node.op in BOOLEAN else (not_real, in_gap):
            if node.op != "select":
                known[node] = reduce(operator.or_, (known[arg] for arg in node.args), graph.false)
            else:
                test, a, b = (node.args[0], *map(known.__getitem__, node.args[1:]))
                known[node] = a if a is b else (test & a) | (~test & b)
        if node in jumps:
            in_gap[node] = not_real[node]
        elif node.op == "nan":
            not_real[node] = graph.true
        elif node.varies and node.op in FUNCTIONS and (margin := FUNCTIONS[node.op].margin):
            if (distance := margin(*node.args)) not in graph.nonnegative:
                not_real[node] |= distance < 0

    return [_certainly(in_gap[output]).select(1, 0) for output in outputs]
