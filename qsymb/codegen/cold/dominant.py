"""Formulas multiplied out in their weights, so that equal dominant terms cancel exactly.

The metric of a cold state is w₁·aaᵀ + w₂·bbᵀ + … with w₂ ≪ w₁. In det G the terms in w₁² cancel,
and no fixed number of digits would keep what is left. As polynomials they cancel exactly.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from fractions import Fraction

from flint import fmpq

from qsymb.codegen.cold.rational import MAX_DEGREE, Field, Product
from qsymb.codegen.graph.nodes import Node, ancestry, rewrite

# A product of weights costs about as much to evaluate as this many terms of its coefficient.
TERMS_PER_WEIGHT = 10

# The power of each variable of a field, and a polynomial in them.
Powers = tuple[int, ...]
Terms = dict[Powers, fmpq]


def _canonical(node: Node, *args: Node) -> Node | None:
    """Write a function in others, so that few identities hold between those that are left."""
    x = args[0] if args else node
    match node.op:
        case "expm1":
            return node.graph.make("sub", x.call("exp"), node.graph.one)
        case "cosh":
            return (x.call("exp") + (-x).call("exp")) / 2
        case "sinh":
            return (x.call("exp") - (-x).call("exp")) / 2
        case "tanh":
            return 1 - 2 / (1 + (2 * x).call("exp"))
        # Next to a pole, the distance from it is a sum in which weights can cancel exactly.
        case "log1p":
            return (x.call("estimate") < -0.5).select((1 + x).call("log"), x.call("log1p"))
        case "atanh":
            near_pole = ((1 + x) / (1 - x)).call("log") / 2
            return (abs(x.call("estimate")) > 0.5).select(near_pole, x.call("atanh"))
        case "pow" if args[1].op == "number" and args[1].detail.denominator == 2:
            power = args[1].detail.numerator
            return x.call("sqrt") ** power if abs(power) < MAX_DEGREE else None
        case "logmean":
            return _log_mean(x, args[1], *node.detail)
    return None


def _log_mean(a: Node, b: Node, i: int, j: int) -> Node:
    """Return ∂_aⁱ ∂_bʲ of the log mean from derivatives in a alone, by Euler's theorem."""
    if not j:
        return a.call("logmean", b, detail=(i, 0))
    return ((2 - i - j) * _log_mean(a, b, i, j - 1) - a * _log_mean(a, b, i + 1, j - 1)) / b


def _fraction(number: fmpq) -> Fraction:
    return Fraction(int(number.p), int(number.q))


class _Writer:
    """Writes the values of a field as nodes, with one term for each product of weights."""

    def __init__(self, field: Field, max_weights: int) -> None:
        self.field, self.graph, self.max_weights = field, field.graph, max_weights
        self._is_weight = [x in field.weighted for x in field.atoms] + [True] * len(field.steps)
        self._groups: dict[int, dict[Powers, Terms]] = {}
        self._factors: dict[int, Node] = {}
        self._written: dict[Node, Node] = {}

    def write(self, outputs: Sequence[Node], most_nodes: int) -> list[Node] | None:
        """Return the outputs, or None if they take too many nodes."""
        # Writing leaves some nodes unused, but never half of them.
        end = len(self.graph.table) + 2 * most_nodes
        field, nodes, written = self.field, ancestry(outputs), self._written
        needed, as_products = {*outputs, *field.atoms}, set()
        for node in reversed(nodes):
            if node not in needed or node not in field.weighted:
                continue
            if node not in field.atoms and self._is_short(field.values.get(node)):
                as_products.add(node)
            else:
                needed.update(node.args)
        # A product holds only atoms that are below its node, and so are written before it.
        for node in filter(needed.__contains__, nodes):
            if len(self.graph.table) > end:
                return None
            if node in as_products:
                written[node] = self._product(field.values[node])
            else:
                operands = (written.get(arg, arg) for arg in node.args)
                written[node] = self.graph.make(node.op, *operands, detail=node.detail)
        results = [written[node] for node in outputs]
        return results if len(ancestry(results)) <= most_nodes else None

    def _is_short(self, value: Product | None) -> bool:
        return value is not None and all(
            len(self.field.factors[factor]) <= TERMS_PER_WEIGHT * self.max_weights
            and len(self._by_weight(factor)) <= self.max_weights
            for factor in value.powers
        )

    def _by_weight(self, factor: int) -> dict[Powers, Terms]:
        """Return the coefficient of each product of weights in a factor."""
        if factor not in self._groups:
            groups = self._groups[factor] = defaultdict(dict)
            for powers, c in self.field.in_radicands(factor).terms():
                weight = tuple(int(n) * w for n, w in zip(powers, self._is_weight, strict=True))
                groups[weight][tuple(int(n) - w for n, w in zip(powers, weight, strict=True))] = c
        return self._groups[factor]

    def _product(self, value: Product) -> Node:
        count = len(self._is_weight)
        result = self._monomial(tuple(value.powers.get(n, 0) for n in range(count)))
        for factor, n in sorted(value.powers.items()):
            if factor >= count:
                result *= _power(self._factor(factor), n)
        return _fraction(value.number) * result

    def _monomial(self, powers: Powers) -> Node:
        field = self.field
        pairs = zip(field.atoms, powers, strict=False)
        atoms = (_power(self._written[atom], n) for atom, n in pairs if n)
        result = math.prod(atoms, start=self.graph.one)
        steps = zip(field.steps.items(), powers[len(field.atoms) :], strict=True)
        exponent = {monomial: n * step for (monomial, step), n in steps if n}
        return result * field.polynomials.write(exponent).call("exp") if exponent else result

    def _factor(self, factor: int) -> Node:
        if factor not in self._factors:
            groups = self._by_weight(factor).items()
            terms = (self._coefficient(terms) * self._monomial(weight) for weight, terms in groups)
            self._factors[factor] = self.graph.sum(terms)
        return self._factors[factor]

    def _coefficient(self, terms: Terms) -> Node:
        """Return a polynomial as the product of its factors, which cancel less than it does."""
        number, factors = self.field.ring.from_dict(terms).factor()
        powers = (self._nested(dict(factor.terms())) ** int(n) for factor, n in factors)
        return _fraction(number) * math.prod(powers, start=self.graph.one)

    def _nested(self, terms: Terms) -> Node:
        """Return a polynomial by Horner's rule."""
        k = next((k for k, column in enumerate(zip(*terms, strict=True)) if any(column)), None)
        if k is None:
            return self.graph.node(_fraction(*terms.values()))
        by_power: dict[int, Terms] = defaultdict(dict)
        for powers, c in terms.items():
            by_power[int(powers[k])][(*powers[:k], 0, *powers[k + 1 :])] = c
        x, total = self._written[self.field.atoms[k]], self.graph.zero
        degrees = sorted(by_power, reverse=True)
        for degree, lower in zip(degrees, [*degrees[1:], 0], strict=True):
            total = (total + self._nested(by_power[degree])) * x ** (degree - lower)
        return total


def _power(x: Node, n: int) -> Node:
    """Return xⁿ, with one reciprocal for all negative powers."""
    return x**n if n > 0 else (1 / x) ** -n


def cancelled(
    outputs: Sequence[Node], expand_all: bool, limits: Iterable[int], most_nodes: int
) -> list[Node] | None:
    """Return the outputs as products of polynomials in their weights, by the first limit that fits.

    A node with more weights than the limit in one factor is computed from its operands, as it was.
    Parts that hold no weight are multiplied out only with `expand_all`.

    >>> from qsymb.codegen.graph.nodes import Graph
    >>> weight = Graph().argument(0).call("exp")
    >>> cancelled([1 - 1 / (1 + weight)], False, [2], 100) == [weight * (1 / (1 + weight))]
    True
    """
    canonical = rewrite(outputs, _canonical)
    field = Field(canonical, expand_all)
    forms = (_Writer(field, limit).write(canonical, most_nodes) for limit in limits)
    return next(filter(None, forms), None)
