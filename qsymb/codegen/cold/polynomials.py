"""Nodes read as polynomials, so that exponents cancel exactly, and written back in stable forms."""

import math
from collections import Counter
from collections.abc import Iterator
from fractions import Fraction

from flint import fmpq, fmpq_mpoly_ctx

from qsymb.codegen.graph.nodes import Graph, Node

# Pairs of a node's index and its power, which may be negative, in the order of the indices.
Monomial = tuple[tuple[int, int], ...]
Polynomial = dict[Monomial, Fraction]

# A node that would expand beyond these is one variable.
MAX_TERMS = 32
MAX_DEGREE = 16
ARITHMETIC = frozenset({"add", "sub", "neg", "mul", "div"})


def plus(p: Polynomial, q: Polynomial, factor: Fraction | int = 1) -> Polynomial:
    """Return p + factor·q."""
    total = dict(p)
    for monomial, coefficient in q.items():
        total[monomial] = total.get(monomial, 0) + factor * coefficient
    return {monomial: c for monomial, c in total.items() if c}


def _joined(a: Monomial, b: Monomial, power: int = 1) -> Monomial:
    """Return a·b^power."""
    powers = Counter(dict(a))
    powers.update({index: power * n for index, n in b})
    return tuple(sorted((index, n) for index, n in powers.items() if n))


def times(p: Polynomial, q: Polynomial) -> Polynomial:
    total: Polynomial = {}
    for monomial, coefficient in p.items():
        total = plus(total, {_joined(monomial, other): c for other, c in q.items()}, coefficient)
    return total


class Polynomials:
    """Reads and writes the polynomials of one graph. Equal polynomials are written as one node.

    >>> graph = Graph()
    >>> w, polynomials = graph.argument(0), Polynomials(graph)
    >>> polynomials.write(polynomials.read(w * w - 26 * w + 169)) is (w - 13) ** 2
    True
    """

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._variables: dict[int, Node] = {}
        self._read: dict[Node, Polynomial] = {}
        self._written: dict[frozenset[tuple[Monomial, Fraction]], Node] = {}
        # Products that reading multiplied out. As they stand they cancel less.
        self._products: list[Node] = []

    def read(self, node: Node) -> Polynomial:
        """Return a node as a polynomial in the nodes below it that are not arithmetic."""
        pending = [node]
        while pending:
            top = pending[-1]
            operands = top.args if top.op in ARITHMETIC else ()
            if top in self._read:
                pending.pop()
            elif missing := [arg for arg in operands if arg not in self._read]:
                pending += missing
            else:
                self._read[top] = self._expanded(top)
        return self._read[node]

    def _variable(self, node: Node, power: int = 1) -> Polynomial:
        self._variables[node.index] = node
        return {((node.index, power),): Fraction(1)}

    def _expanded(self, node: Node) -> Polynomial:
        if node.op == "number":
            return {(): node.detail} if node.detail else {}
        if node.op not in ARITHMETIC:
            return self._variable(node)
        p, q = self._read[node.args[0]], self._read[node.args[-1]]
        if node.op == "div" and len(q) == 1:
            q = {_joined((), monomial, -1): 1 / c for monomial, c in q.items()}
        elif node.op == "div":
            q = self._variable(node.args[1], -1)
        if node.op in ("mul", "div"):
            result = times(p, q)
        else:
            result = plus({} if node.op == "neg" else p, q, 1 if node.op == "add" else -1)
        powers = (abs(n) for monomial in result for _, n in monomial)
        if len(result) > MAX_TERMS or max(powers, default=0) > MAX_DEGREE:
            return self._variable(node)
        if node.op in ("mul", "div") and len(result) > 1 and node.args[0].op != "number":
            self._products.append(node)
        return result

    def variables(self, p: Polynomial) -> list[Node]:
        return [self._variables[k] for k in sorted({k for monomial in p for k, _ in monomial})]

    def is_nonnegative(self, monomial: Monomial) -> bool:
        known = self.graph.nonnegative
        return all(n % 2 == 0 or self._variables[index] in known for index, n in monomial)

    def write(self, p: Polynomial) -> Node:
        """Return a polynomial as a product of its factors."""
        key = frozenset(p.items())
        if key not in self._written:
            self._written[key] = node = self._factored(p) if p else self.graph.zero
            self._read.setdefault(node, p)
        return self._written[key]

    def _factored(self, p: Polynomial) -> Node:
        if len(p) == 1:
            return self._sum(p)
        indices = sorted({index for monomial in p for index, _ in monomial})
        rows = [[dict(monomial).get(index, 0) for index in indices] for monomial in p]
        least = [min(column) for column in zip(*rows, strict=True)]
        terms = {
            tuple(n - low for n, low in zip(row, least, strict=True)): fmpq(*c.as_integer_ratio())
            for row, c in zip(rows, p.values(), strict=True)
        }
        content, factors = fmpq_mpoly_ctx.get(("x", len(indices))).from_dict(terms).factor()

        def monomial(powers: list[int]) -> Monomial:
            return tuple((index, int(n)) for index, n in zip(indices, powers, strict=True) if n)

        node, number = self._monomial(monomial(least)), Fraction(int(content.p), int(content.q))
        for factor, power in factors:
            q = {monomial(m): Fraction(int(c.p), int(c.q)) for m, c in factor.to_dict().items()}
            # Whole coefficients could be huge, as for w − 1e-300.
            lead = q[max(q)]
            node = node * self._grouped(plus({}, q, 1 / lead)) ** int(power)
            number *= lead ** int(power)
        return number * node

    def _grouped(self, p: Polynomial) -> Node:
        """Return a sum, with known products and squares for as many of its terms as they cover."""
        groups = []
        while group := max(self._groups(p), key=lambda node: len(self.read(node)), default=None):
            q = self.read(group)
            factor = p[max(q)] / q[max(q)]
            groups.append(factor * group)
            p = plus(p, q, -factor)
        return self.graph.sum(groups) + self._sum(p)

    def _groups(self, p: Polynomial) -> Iterator[Node]:
        """Yield the products that multiply out to terms of p, up to one factor and one term."""
        for node in [*self._products, *self._squares(p)]:
            q = self.read(node)
            if len(q) > 1 and q.keys() <= p.keys():
                left = plus(p, q, -p[max(q)] / q[max(q)])
                if len(p) - len(left) >= max(2, len(q) - 1):
                    yield node

    def _squares(self, p: Polynomial) -> Iterator[Node]:
        """Yield M·(x + bN/2a)² for the terms a·M·x², b·M·N·x and c·M·N²."""
        for square, a in sorted(p.items()):
            for x in (((index, 1),) for index, n in square if n >= 2):
                outer = _joined(square, x, -2)
                for mixed, b in sorted(p.items()):
                    shift = _joined(_joined(mixed, outer, -1), x, -1)
                    if x[0][0] not in dict(shift) and _joined(outer, shift, 2) in p:
                        root = self._sum({x: Fraction(1), shift: b / (2 * a)})
                        yield self._monomial(outer) * root**2

    def _sum(self, p: Polynomial) -> Node:
        return self.graph.sum(c * self._monomial(m) for m, c in sorted(p.items(), reverse=True))

    def _monomial(self, monomial: Monomial) -> Node:
        powers = ((self._variables[index], n) for index, n in monomial)
        return math.prod(
            (x**n if n > 0 else (1 / x) ** -n for x, n in powers), start=self.graph.one
        )
