"""Exact arithmetic on exponents that are polynomials piece by piece, such as max(0, 2βh).

An exponent is a node: a tree of selects, with a polynomial at each leaf. The pieces lie between
planes on which two weights are equal. Within a piece, equal terms cancel before any rounding.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import cache, reduce

from qsymb.codegen.cold.polynomials import Polynomial, Polynomials, plus
from qsymb.codegen.graph.nodes import Graph, Node

# A larger tree counts as one variable. Like every limit here, this costs accuracy but not truth.
MAX_PIECES = 48
# The largest of several exponents is found by comparing polynomials, up to this many pieces.
MAX_COMPARED_PIECES = 16
MAX_REGIONS = 48
MAX_INEQUALITIES = 64
# The exponential of a constant up to this size is an ordinary number.
MODEST_EXPONENT = 32

# Conditions, with the truth values that they have in one piece.
Piece = frozenset[tuple[Node, bool]]
EVERYWHERE: Piece = frozenset()


def _can_be_positive(rows: list[Polynomial]) -> bool:
    """Say whether all polynomials can be positive at once, if their monomials are independent.

    This is Fourier–Motzkin elimination. It answers yes if it grows too long.
    """
    while rows and all(rows) and len(rows) <= MAX_INEQUALITIES:
        counts = Counter(monomial for row in rows for monomial in row)
        pivot = min(counts, key=lambda monomial: (counts[monomial], monomial))
        rising = [row for row in rows if row.get(pivot, 0) > 0]
        falling = [row for row in rows if row.get(pivot, 0) < 0]
        rows = [row for row in rows if pivot not in row]
        rows += [plus(up, down, -up[pivot] / down[pivot]) for up in rising for down in falling]
    return all(rows)


class Exponents:
    """The exponents of one graph, and the conditions that divide them into pieces."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.polynomials = Polynomials(graph)
        # Each of these conditions says that its polynomial is negative.
        self._planes: dict[Node, Node] = {}
        self._sizes: dict[Node, int] = {}
        # Memos that last as long as one compilation.
        self.add = cache(self._add)
        self.larger = cache(self._larger)
        self.oppose = cache(self._oppose)
        self.direction = cache(self._direction)
        self._leaf_sum = cache(self._sum_of_leaves)
        self._is_possible = cache(self._can_hold)
        self._is_below_zero = cache(self._new_condition)

    def of(self, node: Node) -> Node:
        """Return the exponent that equals a node."""
        return self.add(self.graph.zero, node)

    def is_modest(self, node: Node) -> bool:
        """Say whether a node is a constant whose exponential is an ordinary number."""
        if node.varies:
            return False
        return sum(map(abs, self.polynomials.read(node).values())) <= MODEST_EXPONENT

    def _add(self, a: Node, b: Node, factor: Fraction | int = 1) -> Node:
        """Return a + factor·b."""
        return self.by_pieces(lambda _, p, q: self._leaf_sum(p, q, factor), a, b)

    def _sum_of_leaves(self, p: Node, q: Node, factor: Fraction | int) -> Node:
        read = self.polynomials.read
        return self.polynomials.write(plus(read(p), read(q), factor))

    def times(self, a: Node, factor: Fraction | int) -> Node:
        return self.add(self.graph.zero, a, factor)

    def largest(self, exponents: Sequence[Node]) -> Node:
        return reduce(self.larger, exponents)

    def _larger(self, a: Node, b: Node) -> Node:
        def larger(piece: Piece, p: Node, q: Node) -> Node:
            return self.is_negative(self._leaf_sum(p, q, -1), piece).select(q, p)

        if max(self.size(a), self.size(b)) < MAX_COMPARED_PIECES:
            return self.by_pieces(larger, a, b)
        return (a.call("estimate") < b.call("estimate")).select(b, a)

    def _oppose(self, a: Node, b: Node) -> bool:
        """Say whether one exponent can be positive where the other is negative."""

        def oppose(piece: Piece, p: Node, q: Node) -> Node:
            pairs = ((p, self.times(q, -1)), (q, self.times(p, -1)))
            return self.graph.node(any(self._is_possible(piece, *pair) for pair in pairs))

        return self.by_pieces(oppose, a, b) is not self.graph.zero

    def size(self, exponent: Node) -> int:
        """Return the number of pieces."""
        pending = [exponent]
        while exponent not in self._sizes:
            node = pending[-1]
            branches = node.args[1:] if node.op == "select" else ()
            if missing := [branch for branch in branches if branch not in self._sizes]:
                pending += missing
            else:
                self._sizes[pending.pop()] = max(1, sum(self._sizes[b] for b in branches))
        return self._sizes[exponent]

    def by_pieces(
        self, rule: Callable[..., Node], *exponents: Node, piece: Piece = EVERYWHERE
    ) -> Node:
        """Return the node that is `rule(piece, *leaves)` in each piece of the exponents."""
        n = next((n for n, e in enumerate(exponents) if 1 < self.size(e) <= MAX_PIECES), None)
        if n is None:
            return rule(piece, *exponents)
        condition, *branches = exponents[n].args

        def within(branch: Node, smaller: Piece) -> Node:
            return self.by_pieces(rule, *exponents[:n], branch, *exponents[n + 1 :], piece=smaller)

        known = self._decided(condition, piece)
        if known is not condition:
            return within(branches[known is self.graph.false], piece)
        first = within(branches[0], piece | {(condition, True)})
        return condition.select(first, within(branches[1], piece | {(condition, False)}))

    def _decided(self, condition: Node, piece: Piece) -> Node:
        """Return true or false if a condition is that throughout a piece, and else itself."""
        for value, answer in ((True, self.graph.true), (False, self.graph.false)):
            if (condition, value) in piece:
                return answer
        if condition in self._planes:
            return self._implied(self._planes[condition], piece) or condition
        return condition

    def _implied(self, leaf: Node, piece: Piece) -> Node | None:
        """Return whether a polynomial is negative in a piece, or None if it has both signs."""
        if not self._is_possible(piece, self.times(leaf, -1)):
            return self.graph.false
        return None if self._is_possible(piece, leaf) else self.graph.true

    def _can_hold(self, piece: Piece, *positive: Node) -> bool:
        """Say whether some polynomials can be positive at a point of a piece."""
        if any(-leaf in self.graph.nonnegative for leaf in positive):
            return False
        read = self.polynomials.read
        rows = [read(leaf) for leaf in positive]
        for condition, holds in sorted(piece, key=lambda pair: pair[0].index):
            if condition in self._planes:
                rows.append(plus({}, read(self._planes[condition]), -1 if holds else 1))
        unsigned = filter(self.polynomials.is_nonnegative, sorted({m for row in rows for m in row}))
        return _can_be_positive(rows + [{monomial: Fraction(1)} for monomial in unsigned])

    def _direction(self, leaf: Node) -> tuple[Fraction, Node]:
        """Return a polynomial that is not 0 as its leading coefficient, and the rest."""
        p = self.polynomials.read(leaf)
        return p[max(p)], self.polynomials.write(plus({}, p, 1 / p[max(p)]))

    def is_negative(self, leaf: Node, piece: Piece = EVERYWHERE) -> Node:
        """Return a condition that, within a piece, holds where a polynomial is negative.

        Where the polynomial is 0 up to rounding, it may hold or not.
        """
        if known := self._implied(leaf, piece):
            return known
        lead, direction = self.direction(leaf)
        condition = self._decided(self._is_below_zero(direction), piece)
        return condition if lead > 0 else ~condition

    def bounds(self, leaf: Node, piece: Piece) -> Node | None:
        """Return the condition that a polynomial is negative, if just that cuts a piece off."""
        lead, direction = self.direction(leaf)
        for condition, holds in piece:
            if self._planes.get(condition) is direction and holds == (lead > 0):
                return condition if holds else ~condition
        return None

    def _new_condition(self, leaf: Node) -> Node:
        """Return the condition leaf < 0, made to agree with all that earlier conditions imply.

        Rounded comparisons could say a < b < c < a at a triple point. No tree has a piece for that.
        """
        condition = leaf.call("estimate") < 0
        regions, overrides = [(EVERYWHERE, self.graph.true)], []
        for plane in self._planes_tied_to(leaf):
            finer = []
            for piece, inside in regions:
                if self._decided(plane, piece) is not plane:
                    finer.append((piece, inside))
                    continue
                for holds in (True, False):
                    half = piece | {(plane, holds)}, inside & (plane if holds else ~plane)
                    if known := self._implied(leaf, half[0]):
                        overrides.append((half[1], known))
                    else:
                        finer.append(half)
            regions = finer
            if len(regions) + len(overrides) > MAX_REGIONS:
                # It is not listed among the planes, so nothing will be concluded from it.
                return condition
        for inside, known in overrides:
            condition = condition | inside if known is self.graph.true else condition & ~inside
        self._planes[condition] = leaf
        return condition

    def _planes_tied_to(self, leaf: Node) -> list[Node]:
        """Return the conditions, less those that a monomial of their own can always satisfy."""
        read, is_nonnegative = self.polynomials.read, self.polynomials.is_nonnegative
        planes = list(self._planes)
        while True:
            sides = [leaf, *(self._planes[plane] for plane in planes)]
            counts = Counter(m for side in sides for m in read(side))
            free = {m for m, count in counts.items() if count == 1 and not is_nonnegative(m)}
            tied = [plane for plane in planes if free.isdisjoint(read(self._planes[plane]))]
            if len(tied) == len(planes):
                return tied if free.isdisjoint(read(leaf)) else []
            planes = tied
