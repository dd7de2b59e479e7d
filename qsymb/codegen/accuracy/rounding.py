"""A worst-case bound on each node's rounding error, built as more nodes of the same graph.

This is running error analysis (Higham, Accuracy and Stability of Numerical Algorithms, §3.3), with
the counting of roundings done when compiling. What is left for each point is a magnitude: the value
as it would be if nothing cancelled. That takes about one operation for each of the formula's.

The bound holds whether or not products are fused into sums, and subnormal numbers flushed to 0.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from qsymb.codegen.graph import smooth
from qsymb.codegen.graph.derivatives import partials
from qsymb.codegen.graph.functions import FUNCTIONS
from qsymb.codegen.graph.nodes import BOOLEAN, Graph, Node

UNIT = 2.0**-53
# Every inexact magnitude is at least this, so that its rounding covers an underflow.
LEAST = 2.0**-945
# First-order analysis is used while an operand's error is below this share of its distance from a
# pole, or below SMALL of the length on which a function bends. SLACK covers the higher orders.
CLEAR_OF_POLE, SMALL, SLACK = 2.0**-10, 2.0**-32, 1 + 2.0**-8


@dataclass(frozen=True, slots=True)
class Bound:
    """An error of at most `error` · magnitude + `relative` · |value|, in UNITs.

    The value is at most `size` · magnitude, and equal to that, underflow aside, if `is_tight`.
    """

    magnitude: Node
    error: float
    size: float = 1.0
    is_tight: bool = True
    relative: float = 0.0


def _coarse(factor: float) -> float:
    """Round up to a few bits, so that a program has few distinct constants."""
    mantissa, exponent = math.frexp(factor)
    return math.ldexp(math.ceil(mantissa * 64) / 64, exponent)


def _is_double(number: Node) -> bool:
    top, bottom = number.detail.as_integer_ratio()
    digits = top.bit_length() - (top & -top).bit_length()
    return (
        bottom.bit_count() == 1 and digits < 53 and max(top.bit_length(), bottom.bit_length()) < 900
    )


def _moderate(node: Node) -> float | None:
    """Return the size of a number that is near enough to 1 to be counted when compiling."""
    return (
        float(abs(node.detail))
        if node.op == "number" and 2**-30 < abs(node.detail) < 2**30
        else None
    )


class Rounding:
    """The `bounds` of nodes. Each holds unless one of the `failures` on the way to it does."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.bounds: dict[Node, Bound] = {}
        self.failures: dict[Node, Node] = {}

    def _whole(self, node: Node, more: int = 0) -> Bound:
        """Return a node's bound as one term, with `more` roundings."""
        bound = self.bounds[node]
        relative = bound.relative + more
        if bound.is_tight or 2 * relative * bound.size <= bound.error:
            return Bound(
                bound.magnitude, bound.error + relative * bound.size, bound.size, bound.is_tight
            )
        ratio = _coarse(relative / bound.error)
        return Bound(
            bound.magnitude + abs(node) * ratio, bound.error, min(bound.size, 1 / ratio), False
        )

    def error(self, node: Node) -> Node:
        bound = self._whole(node)
        return bound.magnitude * _coarse(bound.error * SLACK * UNIT)

    def add(self, node: Node) -> None:
        """Bound a node whose operands have been."""
        if node.op not in BOOLEAN:
            self.bounds[node] = self._bound(node)
        elif node.op in ("lt", "le", "eq") and node.varies:
            self._separate(node, *node.args)

    def _require(self, node: Node, condition: Node) -> None:
        self.failures[node] = self.failures.get(node, self.graph.false) | ~condition

    def _separate(self, node: Node, a: Node, b: Node) -> None:
        """Require that rounding cannot have changed the order of a and b."""
        if (error := self.error(a) + self.error(b)) is not self.graph.zero:
            self._require(node, error < abs(a - b))

    def _rounded(self, node: Node, roundings: float) -> Bound:
        return Bound(abs(node) + LEAST if roundings else abs(node), roundings)

    def _bound(self, node: Node) -> Bound:
        if node.op in ("arg", "inf", "nan", "estimate"):
            return self._rounded(node, 0)
        if not node.varies:
            return self._rounded(node, 0 if node.op == "number" and _is_double(node) else 1)
        a, b = node.args[0], node.args[-1]
        match node.op:
            case "neg" | "abs":
                return self.bounds[a]
            case "add" | "sub":
                return self._sum(node, a, b)
            case "max":
                return self._either(node, None, self._whole(a), self._whole(b))
            case "select":
                return self._either(node, a, self._whole(node.args[1]), self._whole(b))
            case "mul":
                return self._scaled(node, a, b) or self._product(
                    a, self.bounds[a], b, self.bounds[b]
                )
            case "div":
                inverse = self._reciprocal(node, b)
                return (
                    inverse
                    if a is self.graph.one
                    else self._product(a, self.bounds[a], 1 / b, inverse)
                )
            case "floor":
                if self.bounds[a].error:
                    error = self.error(a)
                    self._require(node, (error < a - node) & (error < 1 - (a - node)))
                return self._rounded(node, 0)
        return self._function(node)

    def _weighted(
        self, terms: Sequence[tuple[Node, float]]
    ) -> tuple[list[Node], list[float], float]:
        """Write each term (m, w) as w·m ≤ error · r·m, and return the r·m, the r and that error.

        The first term keeps its magnitude as it is, as does any whose weight is nearly as large.
        """
        first = terms[0][1]
        error = max(weight for _, weight in terms if weight < 1.125 * first)
        ratios = [1.0 if w <= error < 1.125 * w else _coarse(w / error) for _, w in terms]
        return [m * r for (m, _), r in zip(terms, ratios, strict=True)], ratios, error

    def _sum(self, node: Node, x: Node, y: Node) -> Bound:
        if not self.bounds[x].error and not self.bounds[y].error:
            return self._rounded(node, 1)
        # An inexact term comes first, since its magnitude is at least LEAST.
        x, y = sorted((x, y), key=lambda term: (not self.bounds[term].error, not term.varies))
        a, b = self._whole(x, 1), self._whole(y, 1)
        is_tight = a.is_tight and b.is_tight and node in self.graph.nonnegative
        if not is_tight:
            terms, ratios, error = self._weighted([(t.magnitude, t.error) for t in (a, b)])
            return Bound(terms[0] + terms[1], error, max(a.size, b.size / ratios[1]), False)
        ratio = 1.0 if a.size == b.size else _coarse(b.size / a.size)
        error = max(a.error, b.error * a.size / b.size)
        return Bound(a.magnitude + b.magnitude * ratio, error, a.size)

    def _either(self, node: Node, test: Node | None, a: Bound, b: Bound) -> Bound:
        """Bound a choice by a test, or with no test the larger of two values."""
        if not a.error and not b.error:
            return self._rounded(node, 0)
        is_tight = a.is_tight and b.is_tight and a.size == b.size
        errors = [x.error or x.size for x in (a, b)]
        error = max(errors)
        # Weighing each side by its own error loses tightness, so it must gain enough.
        is_tight &= error <= 4 * min(errors) or error <= 8 * a.size
        weights = [1.0 if is_tight else _coarse(max(own / error, 2**-12)) for own in errors]
        first, second = a.magnitude * weights[0], b.magnitude * weights[1]
        size = max(a.size / weights[0], b.size / weights[1])
        if test is None:
            return Bound(first + second, error, size, False)
        floors = [self.graph.zero if x.error else LEAST for x in (a, b)]
        return Bound(test.select(first + floors[0], second + floors[1]), error, size, is_tight)

    def _scaled(self, node: Node, number: Node, b: Node) -> Bound | None:
        """Bound a product with a moderate number at no cost for each point, if that can be done."""
        factor, bound = _moderate(number), self.bounds[b]
        if factor is None:
            return None
        is_shift = _is_double(number) and number.detail.numerator.bit_count() == 1
        if not bound.error:
            return self._rounded(node, 0) if is_shift and factor >= 1 else None
        roundings = 0 if is_shift else 1 + self.bounds[number].error
        scaled = replace(bound, error=bound.error * factor, size=bound.size * factor)
        return self._balanced(scaled, roundings)

    def _balanced(self, bound: Bound, roundings: float) -> Bound:
        """Add roundings, and keep the error's factor moderate, or LEAST would not fit it."""
        magnitude, error, size, relative = bound.magnitude, bound.error, bound.size, bound.relative
        if bound.is_tight:
            error += roundings * size
        else:
            relative += roundings
        if not 2**-8 <= error <= 2**16:
            power = 2.0 ** (math.frexp(error)[1] - 4)
            magnitude, error, size = magnitude * power + LEAST, error / power, size / power
        return Bound(magnitude, error, size, bound.is_tight, relative)

    def _product(self, x: Node, a: Bound, y: Node, b: Bound) -> Bound:
        if not a.error and not b.error:
            return Bound(abs(x * y) + LEAST, 1)
        if a.is_tight or b.is_tight:
            a, b = (a, b) if a.is_tight else (b, a)
            magnitude = a.magnitude * b.magnitude + LEAST
            scaled = Bound(magnitude, a.size * b.error, a.size * b.size, b.is_tight, b.relative)
            return self._balanced(scaled, a.error / a.size + 1)
        roundings = a.relative + b.relative + 1
        # δ(xy) = (x + δx)·δy + y·δx. The term δx·δy matters where both have cancelled to nothing.
        widened = abs(x) + a.magnitude * 2.0 ** math.frexp(a.error * UNIT)[1]
        if x is y:
            square = Bound(widened * a.magnitude + LEAST, 2 * a.error, a.size, False)
            return self._balanced(square, roundings)
        terms, ratios, error = self._weighted([(widened, b.error), (abs(y), a.error)])
        magnitude = terms[0] * b.magnitude + (terms[1] * a.magnitude + LEAST)
        size = 1 / (1 / b.size + ratios[1] / a.size)
        return self._balanced(Bound(magnitude, error, size, False), roundings)

    def _reciprocal(self, node: Node, divisor: Node) -> Bound:
        bound, size = self.bounds[divisor], abs(1 / divisor)
        if not bound.error:
            return self._rounded(1 / divisor, 1)
        ratio = bound.magnitude * size
        self._require(node, ratio < CLEAR_OF_POLE / _coarse(bound.error * UNIT))
        inverse = replace(bound, magnitude=ratio * size + LEAST, error=bound.error * SLACK)
        return self._balanced(inverse, 1)

    def _function(self, node: Node) -> Bound:
        function, x = FUNCTIONS[node.op], node.args[-1]
        if function.trusted is not None:
            self._require(node, function.trusted(*node.args))
        if node.op == "logmean" and any(node.detail):
            # A derivative is divided by each operand in turn, and must not underflow on the way.
            self._require(node, abs(node.args[0]) + abs(x) < 2 ** (900 // max(sum(node.detail), 4)))
        growth = smooth.growth_of_error(node)
        inexact = [n for n, arg in enumerate(node.args) if self.bounds[arg].error]
        if not inexact and not function.backward:
            return Bound(
                abs(node) * growth + LEAST, function.roundings, 1, growth is self.graph.one
            )
        if node.op == "sqrt":
            # |√a − √b| ≤ |a − b|/√a, however large the error.
            bound = self.bounds[x]
            return self._balanced(replace(bound, magnitude=bound.magnitude * (1 / node) + LEAST), 1)
        terms = [(abs(node) * growth + LEAST, float(function.roundings))]
        terms += [(self._effect(node, n), self._whole(node.args[n]).error * SLACK) for n in inexact]
        if function.backward:
            terms.append((abs(x * partials(node)[-1]), function.backward))
        magnitudes, _, error = self._weighted(terms)
        return Bound(self.graph.sum(magnitudes), error, 1.0, False)

    def _effect(self, node: Node, position: int) -> Node:
        """Return a bound on a function's slope in one operand, times that operand's magnitude."""
        operand = node.args[position]
        magnitude, error = self._whole(operand).magnitude, self.error(operand)
        # The smooth functions are integrals of powers with a weight of one sign.
        if node.op == "logmean":
            self._require(node, error < CLEAR_OF_POLE / (sum(node.detail) + 1) * abs(operand))
            return abs(node) * (magnitude * abs(1 / operand) * max(node.detail[position], 1))
        if node.op == "atanhtail":
            self._require(node, error < CLEAR_OF_POLE / (node.detail[1] + 1) * (1 - operand))
            return node * (magnitude * (1 / (1 - operand))) * (node.detail[1] + 1)
        slope = partials(node)[position]
        if slope is None:
            # Such an operand is an order or a parameter, and only more digits can tell its effect.
            self._require(node, self.graph.false)
            return self.graph.zero
        effect = abs(self.graph.node(slope)) * magnitude
        for length in self._bends(node, position):
            self._require(node, error < SMALL * length)
        return effect

    def _bends(self, node: Node, position: int) -> list[Node]:
        """Return lengths, in one operand, of which the least is the scale on which f′ changes."""
        operand, one, function = node.args[position], self.graph.one, FUNCTIONS[node.op]
        if function.bends is not None:
            return [function.bends(*node.args)[position]]
        edge = [] if function.margin is None else [abs(function.margin(*node.args))]
        # Next to a pole, the value over the slope is the distance to it.
        return [*edge, one, abs(operand), abs(node / partials(node)[position])]
