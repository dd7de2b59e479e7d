"""A bound on rounding errors, built as more nodes of the same graph."""

import operator
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache, reduce
from math import ceil, hypot

from qsymb.codegen.derivatives import influences, partials
from qsymb.codegen.functions import FUNCTIONS
from qsymb.codegen.graph import BOOLEAN, Node, ancestry
from qsymb.codegen.program import Check
from qsymb.codegen.schedule import where

UNIT = 2.0**-53
SAFE_DECADES = 290


def _roundings(node: Node) -> int:
    """Return the relative error that a node adds to that of its operands, in UNITs."""
    if node.op in ("arg", "inf", "nan", "neg", "select"):
        return 0
    if not node.varies:
        top, bottom = node.detail.as_integer_ratio() if node.op == "number" else (1, 3)
        return int(bottom.bit_count() > 1 or top.bit_length() > 53)
    return FUNCTIONS[node.op].roundings if node.op in FUNCTIONS else 1


def _sharp_error(values: Sequence[Node]) -> Node:
    """Return, in UNITs, the sum of each rounding's effect on one mixture of the values.

    A running bound lets an error that reaches a value along many paths add up on all of them. Here
    it cancels between them as it does in fact.
    """
    graph = values[0].graph
    mixture = graph.sum(value * (1 + n * 0.382 % 1) for n, value in enumerate(values))
    effects = defaultdict(list)
    for node, (slope, guard) in influences(mixture).items():
        effects[guard].append(_roundings(node) * abs(slope * node))
    return graph.sum(where(guard, graph.sum(terms)) for guard, terms in effects.items())


class _Bounds:
    """Each node's error is taken to be within UNIT · (relative · |value| + absolute).

    `relative` is known when compiling, so only operations that can cancel cost anything. Its
    independent roundings add in quadrature.
    """

    def __init__(self, nodes: list[Node]) -> None:
        self.graph = nodes[0].graph
        self.relative: dict[Node, float] = {}
        self.absolute: dict[Node, Node] = {}
        for node in nodes:
            self.relative[node], self.absolute[node] = self._bound(node)

    def total(self, node: Node) -> Node:
        return ceil(self.relative[node]) * abs(node) + self.absolute[node]

    def _bound(self, node: Node) -> tuple[float, Node]:
        graph = self.graph
        if node.op in BOOLEAN or node.op in ("arg", "inf", "nan"):
            return 0, graph.zero
        if not node.varies:
            return _roundings(node), graph.zero
        a, b = node.args[0], node.args[-1]
        ra, rb, ea, eb = self.relative[a], self.relative[b], self.absolute[a], self.absolute[b]
        match node.op:
            case "neg" | "abs":
                return ra, ea
            case "add" if node in graph.nonnegative:
                return hypot(max(ra, rb), 1), ea + eb
            case "add" | "sub":
                return 1, self.total(a) + self.total(b)
            case "mul" if a.op == "number" and not ra and a.detail.numerator.bit_count() == 1:
                return rb, a * eb
            case "mul":
                # The product of the errors matters where both factors have cancelled to nothing.
                return hypot(*([2 * ra] if a is b else [ra, rb]), 1), abs(a) * eb + (
                    abs(b) + UNIT * eb
                ) * ea
            case "div":
                return hypot(ra, rb, 1), (ea + abs(node) * eb) * abs(1 / b)
            case "select":
                first = node.args[1]
                return max(self.relative[first], rb), a.select(self.absolute[first], eb)
            case "sqrt":
                return hypot(ra / 2, 1), ea * (0.5 / node)
            case "log":
                return 2, ra + ea * abs(1 / a)
        slopes = zip(partials(node), node.args, strict=True)
        return FUNCTIONS[node.op].roundings, graph.sum(
            abs(graph.node(slope)) * self.total(arg) for slope, arg in slopes if slope is not None
        )

    def untrusted(self, node: Node) -> Node | None:
        """Return when the bound itself fails: a divisor is lost in rounding, or out of range."""
        if node.op not in ("div", "sign") or not node.args[-1].varies:
            return None
        size, error = abs(node.args[-1]), 16 * UNIT * self.absolute[node.args[-1]]
        if node.op == "sign":
            return size < error
        return ~((error + 10.0**-SAFE_DECADES < size) & (size < 10.0**SAFE_DECADES))

    def outside(self, node: Node) -> Node | None:
        """Return when this node is certainly not real, so that more digits would not help."""
        if node.op == "nan":
            return self.graph.true
        margin = FUNCTIONS[node.op].margin if node.op in FUNCTIONS else None
        if margin is None or not node.varies or margin(*node.args) in self.graph.nonnegative:
            return None
        return margin(*node.args) < -4 * UNIT * self.graph.sum(map(self.total, node.args))


def _reaching(nodes: list[Node], event: Callable[[Node], Node | None]) -> Callable[..., Node]:
    """Return a function that gives when `event` happens on the way to any of some nodes."""
    never = nodes[0].graph.false
    events: dict[Node, frozenset[Node]] = {}

    @cache
    def either(conditions: frozenset[Node]) -> Node:
        return reduce(operator.or_, sorted(conditions, key=lambda c: c.index), never)

    for node in nodes:
        found = [events[arg] for arg in node.args] or [frozenset()]
        own = event(node)
        if node.op == "select":
            shared, test = found[0] | (found[1] & found[2]), node.args[0]
            own = (test & either(found[1] - shared)) | (~test & either(found[2] - shared))
        else:
            shared = reduce(lambda a, b: a if b <= a else b if a <= b else a | b, found)
        events[node] = shared if own is None or own is never else shared | {own}
    return lambda values: either(frozenset().union(*(events[value] for value in values)))


def _underflows(nodes: list[Node]) -> Node:
    """Return when an argument is so small that its highest power in the program could underflow."""
    degrees: dict[Node, int] = {}
    for node in nodes:
        below = [degrees[arg] for arg in node.args] or [int(node.op == "arg")]
        degrees[node] = min(sum(below) if node.op == "mul" else max(below), 14)
    least = 10.0 ** (-SAFE_DECADES / max(*degrees.values(), 1))
    tests = ((abs(node) < least) & (abs(node) > 0) for node in nodes if node.op == "arg")
    return reduce(operator.or_, tests, nodes[0].graph.false)


def doubt(checks: Sequence[Check]) -> Node:
    """Return the condition under which floating point may miss a check's tolerance."""
    nodes = ancestry(value for check in checks for value in check.values)
    graph = nodes[0].graph
    bounds = _Bounds(nodes)
    untrusted, outside = _reaching(nodes, bounds.untrusted), _reaching(nodes, bounds.outside)
    underflows = _underflows(nodes)
    result = graph.false
    for check in checks:
        values = list(dict.fromkeys(check.values))
        if any(value.varies for value in values):
            size = graph.sum(map(abs, values))
            running = (bounds.absolute[value] for value in values)
            error = _sharp_error(values) if check.sharp else graph.sum(running)
            allowed = size + check.floor
            accurate = (error * (UNIT / check.tolerance) <= allowed) & (size < graph.infinity)
            result |= (~accurate | untrusted(values) | underflows) & ~outside(values)
    return result
