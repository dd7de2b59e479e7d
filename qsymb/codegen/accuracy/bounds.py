"""The condition under which a point needs more digits than floats have."""

import operator
from collections.abc import Iterable
from functools import reduce

from qsymb.codegen.accuracy.adjoint import polynomial_part, share_of_allowance
from qsymb.codegen.accuracy.floats import in_floats
from qsymb.codegen.accuracy.rounding import Rounding
from qsymb.codegen.graph.functions import FUNCTIONS
from qsymb.codegen.graph.nodes import BOOLEAN, Graph, Node, ancestry
from qsymb.codegen.program import NEGLIGIBLE, Program

# A single output with more sums and products than this gets a second, sharper bound.
MANY_PATHS = 100


class _Events:
    """Conditions that spread from a node to all that is computed from it, as NaN does.

    Each node has a set of them, kept as the bits of an integer.
    """

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.sets: dict[Node, int] = {}
        self._bits: dict[Node, int] = {graph.false: 0}
        self._conditions: list[Node] = []
        self._unions: dict[int, Node] = {0: graph.false}

    def bit(self, condition: Node) -> int:
        if condition not in self._bits:
            self._bits[condition] = 1 << len(self._conditions)
            self._conditions.append(condition)
        return self._bits[condition]

    def any_of(self, bits: int) -> Node:
        if bits not in self._unions:
            members = (n for n, digit in enumerate(reversed(f"{bits:b}")) if digit == "1")
            self._unions[bits] = reduce(operator.or_, (self._conditions[n] for n in members))
        return self._unions[bits]

    def before(self, nodes: Iterable[Node]) -> int:
        return reduce(operator.or_, (self.sets[node] for node in nodes), 0)

    def in_branches(self, node: Node, known: int = 0) -> tuple[int, Node]:
        """Return what both sides of a select share, and when the side that is taken has more."""
        test, first, second = node.args
        shared = known | (self.sets[first] & self.sets[second])
        a, b = (self.any_of(self.sets[side] & ~shared) for side in (first, second))
        # As a branch, so that the side that is not taken need not be computed.
        return shared, a if a is b else test.select(a.select(1, 0), b.select(1, 0)) > 0


class _Analysis:
    """For each node: its rounding error, when that bound fails, and when the node is not real."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.rounding = Rounding(graph)
        self.failures, self.not_real = _Events(graph), _Events(graph)

    def bound(self, outputs: Iterable[Node]) -> None:
        failures = self.failures
        for node in ancestry(outputs, known=failures.sets):
            self.rounding.add(node)
            own = self.rounding.failures.get(node, self.graph.false)
            if node.op == "select":
                inherited, own = failures.in_branches(node, failures.sets[node.args[0]])
            else:
                inherited = 0 if node.op == "estimate" else failures.before(node.args)
            failures.sets[node] = inherited | failures.bit(own)

    def is_unbounded(self, nodes: Iterable[Node]) -> Node:
        return self.failures.any_of(self.failures.before(nodes))

    def _leaves_domain(self, node: Node) -> Node:
        """Return when a function's operands are certainly outside its real domain."""
        margin = FUNCTIONS[node.op].margin if node.op in FUNCTIONS and node.varies else None
        if margin is None or (distance := margin(*node.args)) in self.graph.nonnegative:
            return self.graph.true if node.op == "nan" else self.graph.false
        self.bound([distance])
        return (distance < -self.rounding.error(distance)) & ~self.is_unbounded([distance])

    def trace_domain(self, outputs: Iterable[Node]) -> None:
        events = self.not_real
        for node in ancestry(outputs):
            if node.op == "select":
                inherited, own = events.in_branches(node)
                if own is not self.graph.false:
                    own &= ~self.is_unbounded(node.args[:1])
            else:
                inherited, own = events.before(node.args), self._leaves_domain(node)
            events.sets[node] = 0 if node.op in BOOLEAN else inherited | events.bit(own)

    def misses(self, value: Node, scale: Node, tolerance: float, sharpen: bool) -> Node:
        """Return when the bound on a value's error is above what is allowed, or is NaN."""
        error = self.rounding.error(value)
        if error is self.graph.zero or not value.varies:
            return self.graph.false
        size = abs(value)
        if scale is not self.graph.zero:
            size = ((size < scale) & (scale < self.graph.infinity)).select(scale, size)
        allowance = tolerance * size + NEGLIGIBLE
        is_within = error < allowance
        if sharpen:
            sharper = share_of_allowance(value, allowance, self.rounding)
            is_within = is_within.select(0, sharper) < 1
        return ~(is_within & (abs(value) < self.graph.infinity))


def _needs_digits(program: Program, sharpen: bool) -> Node:
    """Return the condition under which floats may miss a program's tolerances."""
    graph = program.outputs[0].graph
    analysis = _Analysis(graph)
    analysis.bound(program.outputs)
    sharpen &= len(program.outputs) == 1 and len(polynomial_part(program.outputs[0])) > MANY_PATHS
    # More digits cannot help an output that is not real, so those are grouped by when they are not.
    groups: dict[int, list[tuple[Node, Node]]] = {}
    if not program.turns_complex:
        analysis.trace_domain(program.outputs)
    for n, value in enumerate(program.outputs):
        group = groups.setdefault(analysis.not_real.sets.get(value, 0), [])
        group.append(
            (value, analysis.misses(value, program.scales[n], program.tolerances[n], sharpen))
        )
    anywhere = in_domain = graph.false
    for not_real, group in groups.items():
        values, misses = zip(*group, strict=True)
        inaccurate = reduce(operator.or_, dict.fromkeys(misses), analysis.is_unbounded(values))
        anywhere |= inaccurate
        # Some libraries give a number outside a function's real domain, and that must not stay.
        has_no_value = reduce(operator.and_, (~value.equals(value) for value in values))
        in_domain |= inaccurate & ~(analysis.not_real.any_of(not_real) & has_no_value)
    if in_domain is anywhere or in_domain is graph.false:
        return in_domain
    # As a branch, the domain is looked at only where it matters.
    return anywhere.select(in_domain.select(1, 0), 0) > 0


def checked(program: Program, sharpen: bool = True) -> list[Node]:
    """Return the outputs in floats, and last a condition that holds where they need more digits.

    To `sharpen` the bound makes the code longer, which pays where more digits are slow.
    """
    if not program.outputs:
        return [Graph().false]
    with program.outputs[0].graph.uncounted():
        return in_floats([*program.outputs, _needs_digits(program, sharpen)])
