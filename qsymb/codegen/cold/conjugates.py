"""Differences such as √(1 + h²) − 1, the gap between two levels, in a form that does not cancel."""

from collections.abc import Sequence

from qsymb.codegen.cold.polynomials import Polynomial, Polynomials, plus, times
from qsymb.codegen.graph.nodes import Node, ancestry, rewrite

OPERATIONS = frozenset({"arg", "number", "add", "sub", "neg", "mul", "sqrt"})
# A longer sum is no gap between levels, and its square would be long.
MAX_TERMS = 5


def _conjugated(node: Node, polynomials: Polynomials) -> Node | None:
    """Return a + b√u as (a² − b²u)/(a − b√u) where its terms oppose, if that is shorter."""
    p, write = polynomials.read(node), polynomials.write
    roots = [x for x in polynomials.variables(p) if x.op == "sqrt" and x.varies]
    if len(roots) != 1 or len(p) > MAX_TERMS:
        return None
    root = (roots[0].index, 1)
    a: Polynomial = {monomial: c for monomial, c in p.items() if root not in monomial}
    b = {tuple(x for x in m if x != root): c for m, c in p.items() if root in m}
    if not a or not b or roots[0] in polynomials.variables(a):
        return None
    first, second = times(a, a), times(times(b, b), polynomials.read(roots[0].args[0]))
    norm = plus(first, second, -1)
    if norm.keys() >= first.keys() | second.keys():
        return None
    rational, irrational = write(a), write(b) * roots[0]
    oppose = (rational * irrational).call("estimate") < 0
    return oppose.select(write(norm) / (rational - irrational), node)


def with_conjugates(outputs: Sequence[Node]) -> list[Node]:
    """Return the outputs with each sum a + b√u of polynomials in the form that cancels less."""
    polynomials = Polynomials(outputs[0].graph)
    algebraic: set[Node] = set()
    for node in ancestry(outputs):
        if node.op in OPERATIONS and algebraic.issuperset(node.args):
            algebraic.add(node)

    def rule(node: Node, *_: Node) -> Node | None:
        is_sum = node in algebraic and node.op in ("add", "sub")
        return _conjugated(node, polynomials) if is_sum else None

    return rewrite(outputs, rule)
