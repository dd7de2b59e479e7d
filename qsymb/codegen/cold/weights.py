"""Boltzmann weights written relative to the largest, so that none overflows in a cold state.

Each value is carried as mantissa × exp(exponent). Products add their exponents exactly, and a sum
takes out the largest, so e^x/(1 + e^x) becomes 1/(1 + e^−x) for x ≥ 0 and stays as it is for x < 0.
Each piece is an identity on its own, so the derivatives are right too, even where pieces meet.
"""

from collections import defaultdict
from collections.abc import Sequence
from fractions import Fraction
from functools import cache
from typing import NamedTuple

from qsymb.codegen.cold.exponents import Exponents, Piece
from qsymb.codegen.graph import smooth
from qsymb.codegen.graph.nodes import Graph, Node, ancestry, rewrite

EXPONENTIALS = frozenset({"exp", "expm1", "cosh", "sinh"})
SUMS = frozenset({"add", "sub", "neg"})
# These pass the exponents of their operands on to their results.
HOMOGENEOUS = SUMS | {"mul", "div", "abs", "sqrt", "pow", "select", "logmean"}
# From this logarithm of their ratio on, (a − b)/log(a/b) and its derivatives do not cancel.
DISTANT_WEIGHTS = 2
# Up to this one, the log mean itself and its derivatives are far from overflow.
MODEST_RATIO = 16
# A weight with more different exponents in its pieces selects the exponent, and not the value.
MAX_SHARED_EXPONENTIALS = 3
MAX_POWER = 16


class Weighted(NamedTuple):
    """The value mantissa·exp(exponent)."""

    mantissa: Node
    exponent: Node


# A sum, as the mantissa of each exponent.
Terms = dict[Node, Node]


def takes_weights(node: Node) -> bool:
    """Say whether an operation can be done on mantissas and exponents apart."""
    if node.op == "pow":
        return node.args[1].op == "number"
    return node.op in HOMOGENEOUS or node.op in ("log", "log1p")


class Weights:
    """Rewrites nodes of one graph.

    >>> graph = Graph()
    >>> x = abs(graph.argument(0))
    >>> softplus = Weights(graph).relative([(1 + x.call("exp")).call("log")])[0]
    >>> softplus is x + (1 + (-x).call("exp")).call("log")
    True
    """

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.exponents = Exponents(graph)
        self._weights: dict[Node, Node] = {}
        # The exponentials that were made, by the exponent that they are a multiple of.
        self._multiples: dict[tuple[Node, int], dict[Node, Fraction]] = defaultdict(dict)

    def relative(self, outputs: Sequence[Node]) -> list[Node]:
        """Return the same functions, with weights that meet in them relative to one another."""
        zero = self.graph.zero
        sums: dict[Node, Terms] = {}
        plain: dict[Node, Node] = {}

        @cache
        def weighted(node: Node) -> Weighted:
            return self._collected(sums[node]) if node in sums else Weighted(plain[node], zero)

        def value(node: Node) -> Node:
            return self._value(weighted(node))

        for node in ancestry(outputs):
            if node.op in EXPONENTIALS and not self.exponents.is_modest(node.args[0]):
                sums[node] = self._exponential(node.op, self.exponents.of(value(node.args[0])))
            elif sums.keys().isdisjoint(node.args) or not takes_weights(node):
                args = map(value, node.args)
                plain[node] = self.graph.make(node.op, *args, detail=node.detail)
            elif node.op in SUMS:
                sums[node] = _sum(node.op, [sums.get(x) or {zero: plain[x]} for x in node.args])
            else:
                mantissa, exponent = self._applied(node, list(map(weighted, node.args)))
                if exponent is zero:
                    plain[node] = mantissa
                else:
                    sums[node] = {exponent: mantissa}
        return self._with_powers(list(map(value, outputs)))

    def _value(self, x: Weighted) -> Node:
        """Return a plain node. In halves, a weight that underflows can meet a huge mantissa."""
        if x.mantissa is self.graph.one or x.exponent is self.graph.zero:
            return x.mantissa * self._weight(x.exponent)
        half = self._weight(self.exponents.times(x.exponent, Fraction(1, 2)))
        return x.mantissa * half * half

    def _exponential(self, op: str, x: Node) -> Terms:
        exponents, half = self.exponents, self.graph.node(Fraction(1, 2))
        if op == "exp":
            return {x: self.graph.one}
        if op == "cosh":
            return _sum("add", [{x: half}, {exponents.times(x, -1): half}])

        def by_sign(if_negative: int, otherwise: int, of: Node) -> Node:
            def rule(piece: Piece, leaf: Node, value: Node) -> Node:
                first, second = (exponents.times(value, n) for n in (if_negative, otherwise))
                return exponents.is_negative(leaf, piece).select(first, second)

            return exponents.by_pieces(rule, x, of)

        # For x > 0, eˣ − 1 = −eˣ·expm1(−x) and sinh x = −eˣ·expm1(−2x)/2.
        sign = by_sign(1, -1, self.graph.one)
        if op == "expm1":
            return {by_sign(0, 1, x): sign * by_sign(1, -1, x).call("expm1")}
        return {by_sign(-1, 1, x): half * sign * by_sign(2, -2, x).call("expm1")}

    def _applied(self, node: Node, operands: list[Weighted]) -> Weighted:
        """Return an operation on weighted operands."""
        exponents, zero = self.exponents, self.graph.zero
        (a, s), (b, t) = operands[0], operands[-1]
        match node.op:
            case "mul":
                return Weighted(a * b, exponents.add(s, t))
            case "div":
                return Weighted(a if b is self.graph.one else a / b, exponents.add(s, t, -1))
            case "abs":
                return Weighted(abs(a), s)
            case "sqrt" | "pow":
                power = Fraction(1, 2) if node.op == "sqrt" else b.detail
                root = a if a is self.graph.one else a.call(node.op, *node.args[1:])
                return Weighted(root, exponents.times(s, power))
            case "select":
                condition, (a, s) = operands[0].mantissa, operands[1]
                s, t = (t if a is zero else s), (s if b is zero else t)
                return Weighted(condition.select(a, b), exponents.of(condition.select(s, t)))
            case "log":
                return Weighted(_log(a) + s, zero)
            case "log1p":
                return Weighted(self._log1p(operands[0]), zero)
        return self._log_mean(node.detail, operands[0], operands[1])

    def _beside(self, *values: Weighted) -> tuple[list[Node], Node]:
        """Return the values divided by the exponential of their largest exponent, and that."""
        top = self.exponents.largest([value.exponent for value in values])
        return [m * self._weight(self.exponents.add(s, top, -1)) for m, s in values], top

    def _collected(self, terms: Terms) -> Weighted:
        values = [Weighted(m, s) for s, m in terms.items() if m is not self.graph.zero]
        if len(values) < 2:
            return values[0] if values else Weighted(self.graph.zero, self.graph.zero)
        relative, top = self._beside(*values)
        return Weighted(self.graph.sum(relative), top)

    def _log1p(self, u: Weighted) -> Node:
        """Return log(1 + u), which is log u + log(1 + 1/u) for u > 1."""
        (part, one), _ = self._beside(u, Weighted(self.graph.one, self.graph.zero))
        if one is self.graph.one:
            return part.call("log1p")
        is_large = one.call("estimate") < part.call("estimate")
        ratio = is_large.select(one, part) / is_large.select(part, one)
        return is_large.select(_log(u.mantissa) + u.exponent, 0) + ratio.call("log1p")

    def _log_mean(self, order: tuple[int, int], first: Weighted, second: Weighted) -> Weighted:
        """Return a derivative of (a − b)/log(a/b), whose logarithm is known if b/a underflows."""
        exponents, (i, j) = self.exponents, order
        (a, b), top = self._beside(first, second)
        exponent = exponents.add(exponents.add(top, first.exponent, -i), second.exponent, -j)
        mean = a.call("logmean", b, detail=order) * a**i * b**j
        log = exponents.add(first.exponent, second.exponent, -1)
        if log is not self.graph.zero:
            size = abs(log.call("estimate"))
            if first.mantissa is second.mantissa:
                is_far = size > DISTANT_WEIGHTS
            else:
                log = log + _log(first.mantissa / second.mantissa)
                size = (size > MODEST_RATIO).select(abs(log.call("estimate")), 0)
                is_far = (size > DISTANT_WEIGHTS) & (size < self.graph.infinity)
            mean = is_far.select(smooth.by_parts(smooth.weight_polynomial(i, j), a, b, log), mean)
        divisor = first.mantissa**i * second.mantissa**j
        return Weighted(mean if divisor is self.graph.one else mean / divisor, exponent)

    def _weight(self, exponent: Node) -> Node:
        """Return exp(exponent), from exponentials that other weights can share."""
        if exponent not in self._weights:
            directions = set()

            def rule(piece: Piece, leaf: Node) -> Node:
                if not self.exponents.polynomials.read(leaf):
                    return self.graph.one
                directions.add(self.exponents.direction(leaf)[1])
                return self._shared_exponential(leaf, piece)

            weight = self.exponents.by_pieces(rule, exponent)
            is_shared = len(directions) <= MAX_SHARED_EXPONENTIALS
            self._weights[exponent] = weight if is_shared else exponent.call("exp")
        return self._weights[exponent]

    def _shared_exponential(self, leaf: Node, piece: Piece) -> Node:
        """Return exp(leaf) in one piece: as exp(−|leaf|) if that serves the opposite piece too."""
        lead, direction = self.exponents.direction(leaf)
        side, argument = (1 if lead > 0 else -1), leaf
        if (condition := self.exponents.bounds(leaf, piece)) is not None:
            side, argument = 0, condition.select(leaf, self.exponents.times(leaf, -1))
        weight = argument.call("exp")
        self._multiples[direction, side][weight] = abs(lead)
        return weight

    def _with_powers(self, outputs: Sequence[Node]) -> list[Node]:
        """Return the outputs with exp(kx) as a power of exp(x) where they hold both."""
        used = set(ancestry(outputs)) if self._multiples else set()
        powers: dict[Node, Node] = {}
        for multiples in self._multiples.values():
            bases: dict[Node, Fraction] = {}
            for weight in sorted(filter(used.__contains__, multiples), key=multiples.__getitem__):
                ratios = ((base, multiples[weight] / unit) for base, unit in bases.items())
                whole = [base ** int(n) for base, n in ratios if n == int(n) <= MAX_POWER]
                if whole:
                    powers[weight] = whole[0]
                else:
                    bases[weight] = multiples[weight]
        return rewrite(outputs, lambda node, *_: powers.get(node)) if powers else list(outputs)


def _log(x: Node) -> Node:
    return x.graph.zero if x is x.graph.one else x.call("log")


def _sum(op: str, operands: list[Terms]) -> Terms:
    """Return the sum or difference of two sums, or the negative of one."""
    total = {} if op == "neg" else dict(operands[0])
    for exponent, mantissa in operands[-1].items():
        term = mantissa if op == "add" else -mantissa
        total[exponent] = total[exponent] + term if exponent in total else term
    return total
