"""From SymPy expressions to the graph."""

import operator
from collections import Counter
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import reduce
from typing import Any

import sympy as sp
from sympy.core.function import AppliedUndef

from qsymb.codegen.graph.complexes import COMPLEX_RULES, Complex, Value
from qsymb.codegen.graph.functions import FUNCTIONS, polylog
from qsymb.codegen.graph.nodes import Graph, Node
from qsymb.core import InvalidInput, as_expr

MAX_MULTIPLIED_POWER = 1024


def _log(x: Node) -> Node:
    if x.op == "add" and x.graph.one in x.args:
        return x.args[x.args[0] is x.graph.one].call("log1p")
    if x.op == "sub" and x.args[0] is x.graph.one:
        return (-x.args[1]).call("log1p")
    return x.call("log")


def _log_mean(a: Node, b: Node) -> Node:
    if a is b:
        return a
    return a.call("logmean", b, detail=(0, 0)) if a.index < b.index else _log_mean(b, a)


def _maximum(*args: Node) -> Node:
    return reduce(lambda a, b: a.call("max", b), args)


def _beta(a: Node, b: Node) -> Node:
    return a.call("gamma") * b.call("gamma") / (a + b).call("gamma")


# Functions of real arguments that are not in FUNCTIONS under their SymPy name.
REAL_RULES: dict[str, Callable[..., Node]] = {
    "log": _log,
    "Abs": abs,
    "re": lambda x: x,
    "conjugate": lambda x: x,
    "im": lambda x: x.graph.zero,
    "arg": lambda x: x.graph.zero.call("atan2", x),
    "UnevaluatedExpr": lambda x: x,
    "cot": lambda x: 1 / x.call("tan"),
    "sec": lambda x: 1 / x.call("cos"),
    "csc": lambda x: 1 / x.call("sin"),
    "coth": lambda x: 1 / x.call("tanh"),
    "sech": lambda x: 1 / x.call("cosh"),
    "csch": lambda x: 1 / x.call("sinh"),
    "acot": lambda x: x.equals(0).select(x.graph.make("pi") / 2 - x, (1 / x).call("atan")),
    "asec": lambda x: (1 / x).call("acos"),
    "acsc": lambda x: (1 / x).call("asin"),
    "acoth": lambda x: (1 / x).call("atanh"),
    "asech": lambda x: (1 / x).call("acosh"),
    "acsch": lambda x: (1 / x).call("asinh"),
    "sinc": lambda x: x.call("sin") / x,
    "ceiling": lambda x: -(-x).call("floor"),
    "frac": lambda x: x - x.call("floor"),
    "Mod": lambda a, b: a - b * (a / b).call("floor"),
    "Max": _maximum,
    "Min": lambda *args: -_maximum(*(-arg for arg in args)),
    "Heaviside": lambda x, middle: x.equals(0).select(middle, (1 + x.call("sign")) / 2),
    "KroneckerDelta": lambda a, b: a.equals(b).select(1, 0),
    "factorial": lambda n: (n + 1).call("gamma"),
    "binomial": lambda n, k: 1 / ((n + 1) * _beta(k + 1, n - k + 1)),
    "beta": _beta,
    "polylog": polylog,
    "LogMean": _log_mean,
    "AtanhTail": lambda k, u: u.call("atanhtail", detail=(int(k.detail), 0)),
    "StrictLessThan": operator.lt,
    "LessThan": operator.le,
    "StrictGreaterThan": lambda a, b: b < a,
    "GreaterThan": lambda a, b: b <= a,
    "Equality": Node.equals,
    "Unequality": lambda a, b: ~a.equals(b),
    "And": lambda *args: reduce(operator.and_, args),
    "Or": lambda *args: reduce(operator.or_, args),
    "Not": operator.invert,
    "ITE": lambda test, a, b: (test & a) | (~test & b),
}
# SymPy gives these a second meaning with one more argument.
ONE_ARGUMENT = frozenset({"log", "LambertW", "zeta", "elliptic_e"})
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
        if expr.is_Mul:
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
        return () if isinstance(expr, sp.CRootOf) else expr.args

    def _missing(self, symbol: sp.Symbol) -> str:
        message = f"expr has the free symbol {symbol}, which is not in args."
        if any(known.is_Symbol and known.name == symbol.name for known in self.values):
            return f"{message} A different symbol of that name is: check their assumptions."
        return f"{message} Add it, or substitute a value."

    def _build(self, expr: Any, args: list[Any]) -> Value:
        if expr.is_Add or expr.is_Mul:
            return self._sum(sp.Add.make_args(expr))
        if expr.is_Symbol:
            return args[0]
        if expr.is_Pow:
            return _power(*args)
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
        if any(isinstance(arg, Complex) for arg in args):
            if name not in COMPLEX_RULES:
                raise InvalidInput(f"No backend has {name} of a complex argument, as in {expr}.")
            return COMPLEX_RULES[name](*args)
        if name not in ONE_ARGUMENT or len(args) == 1:
            if name in REAL_RULES:
                return REAL_RULES[name](*args)
            if name in FUNCTIONS:
                return self.graph.make(name, *args)
        raise InvalidInput(f"No backend has the function {expr}. Rewrite it in other functions.")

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
            powers = [(self.values[factor], n) for factor, n in factors]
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
        total = self._nested(monomials)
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


def _factors(term: sp.Expr) -> tuple[Fraction, list[tuple[sp.Expr, int]]]:
    """Return a product's rational coefficient, and its other factors with their whole powers."""
    coefficient, factors = Fraction(1), []
    for factor in sp.Mul.make_args(term):
        if factor.is_Rational or factor.is_Float:
            coefficient *= _fraction(factor)
        elif (
            factor.is_Pow
            and factor.exp.is_Integer
            and 0 < abs(factor.exp.p) <= MAX_MULTIPLIED_POWER
        ):
            factors.append((factor.base, int(factor.exp)))
        else:
            factors.append((factor, 1))
    return coefficient, factors


def _power(base: Any, exponent: Any) -> Value:
    if isinstance(base, Node) and base.op == "number" and base.detail < 0:
        is_fraction = getattr(exponent, "op", "") == "number" and exponent.detail.denominator > 1
        base = Complex.lift(base) if is_fraction else base
    if isinstance(exponent, Node) and exponent.op == "number":
        n, root = exponent.detail.as_integer_ratio()
        if root == 1 and abs(n) <= MAX_MULTIPLIED_POWER:
            return base**n
        if root == 2 and abs(n) <= MAX_MULTIPLIED_POWER and isinstance(base, Node):
            if n > 1:
                # Its derivative is finite at 0, which that of a product with the root is not.
                return base.call("pow", exponent)
            return base.call("sqrt") ** n
    if isinstance(base, Complex) or isinstance(exponent, Complex):
        return Complex.lift(base).power(exponent)
    return base.call("pow", exponent)
