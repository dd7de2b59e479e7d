"""From SymPy expressions to the graph."""

import operator
from collections import Counter
from collections.abc import Sequence
from fractions import Fraction
from functools import reduce
from typing import Any

import sympy as sp
from sympy.core.function import AppliedUndef

from qsymb.codegen.graph.functions import FUNCTIONS
from qsymb.codegen.graph.nodes import Graph, Node
from qsymb.codegen.lowering.centring import centred
from qsymb.codegen.lowering.complexes import COMPLEX_RULES, Complex, Value
from qsymb.codegen.lowering.rules import (
    MAX_MULTIPLIED_POWER,
    OF_RECIPROCAL,
    REAL_RULES,
    RECIPROCAL_OF,
)
from qsymb.core import InvalidInput, as_expr

# SymPy gives these a second meaning with one more argument.
ONE_ARGUMENT = frozenset({"log", "LambertW", "zeta", "elliptic_e"})
KNOWN = frozenset({*FUNCTIONS, *REAL_RULES, *RECIPROCAL_OF, *OF_RECIPROCAL})
UNEVALUATED = (sp.Derivative, sp.Integral, sp.Sum, sp.Product, sp.Subs)

Monomial = tuple[Fraction, dict[Node, int]]


class Lowering:
    """Builds the node of each SymPy expression once. A complex value is a pair of nodes."""

    def __init__(
        self, args: Sequence[sp.Symbol], parts: Sequence[Any] = (), graph: Graph | None = None
    ) -> None:
        self.graph = graph or Graph()
        self.arguments = [self.graph.argument(position) for position in range(len(args))]
        self.values: dict[Any, Any] = dict(zip(args, self.arguments, strict=True))
        self.parts = dict(parts)

    def __call__(self, expr: sp.Basic) -> Value:
        pending: list[tuple[sp.Basic, Sequence[sp.Basic] | None]] = [(expr, None)]
        while pending:
            current, operands = pending.pop()
            if operands is not None:
                self.values[current] = self._build(current, [self.values[e] for e in operands])
            elif current not in self.values:
                operands = self._operands(current)
                pending.append((current, operands))
                pending.extend((operand, None) for operand in reversed(operands))
        return self.values[expr]

    def _operands(self, expr: Any) -> Sequence[sp.Basic]:
        if expr.is_Add:
            return [factor for term in expr.args for factor, _ in _factors(term)[1]]
        if expr.is_Mul or _is_multiplied_out(expr):
            return [factor for factor, _ in _factors(expr)[1]]
        if expr.is_Symbol:
            if expr not in self.parts:
                raise InvalidInput(self._missing(expr))
            return [self.parts[expr]]
        if isinstance(expr, sp.Piecewise):
            return [side for pair in expr.args for side in pair.args]
        if isinstance(expr, sp.hyper):
            return [*expr.ap, *expr.bq, expr.argument]
        if isinstance(expr, UNEVALUATED):
            raise InvalidInput(f"expr holds the unevaluated {expr}. Call .doit() on it first.")
        if isinstance(expr, AppliedUndef):
            raise InvalidInput(f"expr holds the undefined function {expr}. Substitute a formula.")
        return () if isinstance(expr, sp.CRootOf) else _with_thresholds_as_doubles(expr)

    def _missing(self, symbol: sp.Symbol) -> str:
        message = f"expr has the free symbol {symbol}, which is not in args."
        if any(known.is_Symbol and known.name == symbol.name for known in self.values):
            return f"{message} A different symbol of that name is: check their assumptions."
        return f"{message} Add it, or substitute a value."

    def _build(self, expr: Any, args: list[Any]) -> Value:
        if expr.is_Add or expr.is_Mul or _is_multiplied_out(expr):
            return self._sum(sp.Add.make_args(expr))
        if expr.is_Symbol:
            return args[0]
        if isinstance(expr, sp.Piecewise):
            value: Value = self.graph.nan
            for branch, condition in zip(args[-2::-2], args[::-2], strict=True):
                value = Complex.select(condition, branch, value)
            return value
        if not args:
            return self._constant(expr)
        name = type(expr).__name__
        if isinstance(expr, sp.hyper):
            name = f"hyp{len(expr.ap)}f{len(expr.bq)}"
        if name not in KNOWN or (name in ONE_ARGUMENT and len(args) > 1):
            raise InvalidInput(
                f"No backend has the function {expr}. Rewrite it in other functions."
            )
        return self.call(name, args)

    def call(self, name: str, args: list[Value]) -> Value:
        """Return the function that SymPy calls `name`, of lowered operands."""
        if name in RECIPROCAL_OF:
            return self.call(RECIPROCAL_OF[name], args) ** -1
        if name in OF_RECIPROCAL:
            return self.call(OF_RECIPROCAL[name], [args[0] ** -1])
        reals = [arg for arg in args if isinstance(arg, Node)]
        if len(reals) == len(args) and not (name == "Pow" and _is_complex_number(*reals)):
            return REAL_RULES[name](*reals) if name in REAL_RULES else self.graph.make(name, *reals)
        if name not in COMPLEX_RULES:
            raise InvalidInput(
                f"No backend has {name} of a complex argument. Rewrite it in real arguments."
            )
        return COMPLEX_RULES[name](Complex.lift(args[0]), *args[1:])

    def _constant(self, expr: Any) -> Value:
        graph = self.graph
        if expr.is_Rational or expr.is_Float:
            return graph.node(_fraction(expr))
        named: dict[Any, Value] = {
            sp.I: Complex(graph.zero, graph.one),
            sp.pi: graph.make("pi"),
            sp.E: graph.one.call("exp"),
            sp.EulerGamma: -graph.zero.call("polygamma", 1),
            sp.GoldenRatio: (1 + graph.node(5).call("sqrt")) / 2,
            sp.oo: graph.infinity,
            -sp.oo: -graph.infinity,
            sp.nan: graph.nan,
            sp.true: graph.true,
            sp.false: graph.false,
        }
        if expr in named:
            return named[expr]
        if expr is sp.zoo or not getattr(expr, "is_number", False):
            raise InvalidInput(f"expr holds {expr}, which has no numeric value.")
        real, imaginary = (graph.node(_fraction(x)) for x in expr.evalf(300).as_real_imag())
        return Complex.of(real, imaginary)

    def _sum(self, terms: Sequence[sp.Expr]) -> Value:
        """Return a sum of products; those of real factors with positive powers are nested."""
        monomials: list[Monomial] = []
        others: list[Any] = []
        for term in terms:
            coefficient, factors = _factors(term)
            powers = [_entire(self.values[factor], n) for factor, n in factors]
            if all(n > 0 and isinstance(base, Node) for base, n in powers):
                merged: Counter[Node] = Counter()
                for base, n in powers:
                    merged[base] += n
                monomials.append((coefficient, merged))
            else:
                above = self._product([(base, n) for base, n in powers if n > 0])
                below = self._product([(base, -n) for base, n in powers if n < 0])
                above = Complex.lift(above) if isinstance(below, Complex) else above
                others.append(above * coefficient / below)
        total = self._nested(centred(monomials))
        if all(isinstance(other, Node) for other in others):
            return self.graph.sum([total, *others])
        pair = reduce(operator.add, others, Complex.lift(total))
        return Complex.of(pair.real, pair.imag)

    def _product(self, powers: Any) -> Any:
        real = sorted((p for p in powers if isinstance(p[0], Node)), key=lambda p: p[0].index)
        product = reduce(operator.mul, (base**n for base, n in real), self.graph.one)
        for base, n in powers:
            if isinstance(base, Complex):
                product = base**n * product
        return product

    def _nested(self, monomials: list[Monomial]) -> Node:
        """Return a polynomial by Horner's rule, always taking out the commonest factor."""
        terms = []
        while len(monomials) > 1:
            counts = Counter(base for _, powers in monomials for base in powers).most_common(1)
            if not counts or counts[0][1] == 1:
                break
            base = counts[0][0]
            by_power: dict[int, list[Monomial]] = {}
            for coefficient, powers in monomials:
                by_power.setdefault(powers.pop(base, 0), []).append((coefficient, powers))
            monomials = by_power.pop(0, [])
            degrees = sorted(by_power, reverse=True)
            total = self.graph.zero
            for degree, lower in zip(degrees, [*degrees[1:], 0], strict=True):
                total = (total + self._nested(by_power[degree])) * base ** (degree - lower)
            terms.append(total)
        # The constant comes last, so that 1 − x² − y² shares x² + y².
        terms += [c * self._product(powers.items()) for c, powers in monomials if powers]
        return self.graph.sum(terms) + sum(c for c, powers in monomials if not powers)


def _fraction(number: sp.Expr) -> Fraction:
    rational = number if number.is_Rational else as_expr(number, "a number in expr")
    return Fraction(int(rational.p), int(rational.q))


def _is_multiplied_out(expr: sp.Expr) -> bool:
    return bool(expr.is_Pow and expr.exp.is_Integer and 0 < abs(expr.exp.p) <= MAX_MULTIPLIED_POWER)


def _factors(term: sp.Expr) -> tuple[Fraction, list[tuple[sp.Expr, int]]]:
    """Return a product's rational coefficient, and its other factors with their whole powers."""
    coefficient, factors = Fraction(1), []
    for factor in sp.Mul.make_args(term):
        if factor.is_Rational or factor.is_Float:
            coefficient *= _fraction(factor)
        elif _is_multiplied_out(factor):
            factors.append((factor.base, int(factor.exp)))
        else:
            factors.append((factor, 1))
    return coefficient, factors


def _entire(base: Any, power: int) -> tuple[Any, int]:
    """Return a factor with 1/Γ as a function of its own, which is 0 at the poles of Γ."""
    if power < 0 and isinstance(base, Node) and base.op == "gamma":
        return base.args[0].call("rgamma"), -power
    return base, power


def _is_complex_number(base: Node, exponent: Node) -> bool:
    are_numbers = base.op == exponent.op == "number"
    return are_numbers and base.detail < 0 and exponent.detail.denominator > 1


def _with_thresholds_as_doubles(expr: sp.Basic) -> Sequence[sp.Basic]:
    """Return the operands, with a float that is compared with a bare symbol as its double.

    Elsewhere 0.1 means 1/10. But whoever writes x <= 0.1 and passes 0.1 expects the tie.
    """
    is_step = isinstance(expr, (sp.sign, sp.Heaviside)) and expr.args[0].is_Add
    if not (is_step or expr.is_Relational or isinstance(expr, sp.KroneckerDelta)):
        return expr.args
    sides = expr.args[0].args if is_step else expr.args
    doubles = [side for side in sides if side.is_Float and sp.Float(float(side)) == side]
    bare = [side.args[0] if isinstance(side, sp.Abs) else side for side in sides]
    if len(sides) != 2 or not doubles or not any(x.is_Symbol or (-x).is_Symbol for x in bare):
        return expr.args
    sides = tuple(sp.Rational(side) if side in doubles else side for side in sides)
    return (sp.Add(*sides), *expr.args[1:]) if is_step else sides
