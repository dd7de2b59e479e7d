"""Nodes as exact rational functions of their exponentials and of other functions' values."""

import math
import operator
from collections.abc import Sequence
from contextlib import suppress
from fractions import Fraction
from functools import reduce
from typing import NamedTuple

from flint import fmpq, fmpq_mpoly, fmpq_mpoly_ctx

from qsymb.codegen.cold.polynomials import ARITHMETIC, Monomial, Polynomials
from qsymb.codegen.graph.nodes import Node, ancestry

# A node that would pass one of these gets no value. Together they bound the time that FLINT takes.
MAX_VARIABLES = 24
MAX_DEGREE = 64
MAX_TERMS = 8000
MAX_TOTAL_TERMS = 100_000


class _NoValue(Exception):
    """A node is too long to multiply out, or divides by zero."""


class Product(NamedTuple):
    """A number times whole powers of irreducible polynomials, given by their positions."""

    number: fmpq
    powers: dict[int, int]

    def times(self, other: Product, power: int = 1) -> Product:
        powers = dict(self.powers)
        for factor, n in other.powers.items():
            powers[factor] = powers.get(factor, 0) + power * n
        number = self.number * other.number**power
        return Product(number, {factor: n for factor, n in powers.items() if n and number})


def _gcd(a: Fraction, b: Fraction) -> Fraction:
    return Fraction(math.gcd(a.numerator, b.numerator), math.lcm(a.denominator, b.denominator))


class Field:
    """The `values` of the outputs and of the nodes below them, as products of `factors`.

    The first factors are the variables: the `atoms`, and then exp(step·monomial) for each of the
    `steps`, of which all exponentials are whole powers. The `weighted` nodes are those that hold an
    exponential. Any other is an atom, unless `expand_all`.
    """

    def __init__(self, outputs: Sequence[Node], expand_all: bool) -> None:
        self.graph = outputs[0].graph
        self.polynomials = Polynomials(self.graph)
        nodes = ancestry(outputs)
        self.weighted: set[Node] = set()
        for node in nodes:
            if node.op == "exp" or not self.weighted.isdisjoint(node.args):
                self.weighted.add(node)
        self.atoms: list[Node] = []
        self.steps: dict[Monomial, Fraction] = {}
        reached = self._find_variables(outputs, nodes, set(nodes) if expand_all else self.weighted)
        self.values: dict[Node, Product] = {}
        if (count := len(self.atoms) + len(self.steps)) > MAX_VARIABLES:
            return
        self.ring = fmpq_mpoly_ctx.get(("x", count), "lex")
        self._reversed = fmpq_mpoly_ctx.get(self.ring.names()[::-1], "lex")
        self.factors: list[fmpq_mpoly] = list(self.ring.gens())
        self._positions = {str(factor): n for n, factor in enumerate(self.factors)}
        self._relations: list[fmpq_mpoly] = []
        self._terms_left = MAX_TOTAL_TERMS
        for node in filter(reached.__contains__, nodes):
            with suppress(_NoValue):
                self.values[node] = self._value(node)

    def _find_variables(
        self, outputs: Sequence[Node], nodes: list[Node], opened: set[Node]
    ) -> set[Node]:
        """List the atoms, each before those that it holds, and return the nodes to evaluate."""
        reached = set(outputs)
        for node in reversed(nodes):
            if node not in reached or node.op == "number":
                continue
            if node.op == "exp":
                for monomial, c in self.polynomials.read(node.args[0]).items():
                    self.steps[monomial] = _gcd(c, self.steps.get(monomial, c))
                continue
            if node.op not in ARITHMETIC or node not in opened:
                self.atoms.append(node)
            if node in self.weighted or (node in opened and node.op in {*ARITHMETIC, "sqrt"}):
                reached.update(node.args)
        return reached

    def _value(self, node: Node) -> Product:
        if node.op == "number":
            return Product(fmpq(*node.detail.as_integer_ratio()), {})
        if node.op == "exp":
            exponent = self.polynomials.read(node.args[0])
            steps = enumerate(self.steps.items(), len(self.atoms))
            return Product(
                fmpq(1), {n: int(exponent[m] / c) for n, (m, c) in steps if m in exponent}
            )
        if node in self.atoms:
            position = self.atoms.index(node)
            if node.op == "sqrt" and node.args[0] in self.values:
                with suppress(_NoValue):
                    self._relate(position, self.values[node.args[0]])
            return Product(fmpq(1), {position: 1})
        a, b = self.values.get(node.args[0]), self.values.get(node.args[-1])
        if a is None or b is None or (node.op == "div" and not b.number):
            raise _NoValue
        if node.op in ("mul", "div"):
            return a.times(b, 1 if node.op == "mul" else -1)
        if node.op == "add":
            return self._sum(a, b)
        negative = Product(-b.number, b.powers)
        return negative if node.op == "neg" else self._sum(a, negative)

    def _relate(self, root: int, square: Product) -> None:
        self._relations.insert(0, self.factors[root] ** 2 - self._expanded(square))

    def _in_roots(self, polynomial: fmpq_mpoly) -> fmpq_mpoly:
        """Return a normal form with r² − y² for x², if r = √(x² + y²). It is the shorter one."""
        if not self._relations:
            return polynomial
        polynomial = polynomial.project_to_context(self._reversed)
        for relation in self._relations:
            polynomial %= relation.project_to_context(self._reversed)
        return polynomial.project_to_context(self.ring)

    def in_radicands(self, factor: int) -> fmpq_mpoly:
        """Return a factor with x² + y² for r². That form does not cancel near an axis."""
        return reduce(operator.mod, self._relations, self.factors[factor])

    def _expanded(self, product: Product) -> fmpq_mpoly:
        result = self.ring.constant(product.number)
        for factor, n in product.powers.items():
            if not 0 < n <= MAX_DEGREE:
                raise _NoValue
            for _ in range(n):
                if len(result) * len(self.factors[factor]) > MAX_TOTAL_TERMS:
                    raise _NoValue
                result *= self.factors[factor]
        return result

    def _sum(self, a: Product, b: Product) -> Product:
        if not a.number or not b.number:
            return a if a.number else b
        if self._terms_left < 0:
            raise _NoValue
        least = {f: min(a.powers.get(f, 0), b.powers.get(f, 0)) for f in a.powers | b.powers}
        common = Product(fmpq(1), least)
        total = self._expanded(a.times(common, -1)) + self._expanded(b.times(common, -1))
        total = self._in_roots(total)
        self._terms_left -= min(len(total), MAX_TERMS)
        if len(total) > MAX_TERMS:
            raise _NoValue
        number, factors = total.factor()
        return common.times(Product(number, {self._position(f): int(n) for f, n in factors}))

    def _position(self, factor: fmpq_mpoly) -> int:
        position = self._positions.setdefault(str(factor), len(self.factors))
        if position == len(self.factors):
            self.factors.append(factor)
        return position
