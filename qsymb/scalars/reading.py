"""From SymPy expressions to scalars."""

import math
from collections.abc import Callable, Iterable
from typing import Any

import flint
import sympy as sp

from qsymb.core import InvalidInput, as_expr
from qsymb.scalars.exponentials import atanh, atanh_ratio, exp, log, log_mean
from qsymb.scalars.field import Atom
from qsymb.scalars.periodic import cos_sin
from qsymb.scalars.radicals import absolute, root
from qsymb.scalars.scalar import ONE, I, Scalar, common, total
from qsymb.scalars.special import AtanhTail, LogMean


def counts_as_real(symbol: sp.Symbol) -> bool:
    """Say whether a symbol is real: it is, unless it was declared complex."""
    return symbol.is_real or (symbol.is_real is None and not symbol.is_complex)


def real_twins(expr: sp.Basic) -> dict[sp.Symbol, sp.Dummy]:
    """Map each symbol that counts as real, but that SymPy does not know to be, to one it does."""
    bare = (s for s in expr.free_symbols if s.is_real is None and counts_as_real(s))
    return {symbol: sp.Dummy(symbol.name, real=True) for symbol in bare}


def as_real(operation: Callable[[sp.Expr], sp.Expr], expr: sp.Expr) -> sp.Expr:
    twins = real_twins(expr)
    return operation(expr.xreplace(twins)).xreplace({new: old for old, new in twins.items()})


class Leaf(Atom):
    """A symbol, a constant such as π, or any expression that has no rule of its own."""

    def prepare(self) -> None:
        expr = self.detail
        self.symbols = frozenset(expr.free_symbols)
        self.depth = 0 if expr.is_Atom else 1
        self.weight = sum(1 for _ in sp.preorder_traversal(expr))
        self.nonnegative = bool(expr.is_nonnegative)
        self.is_real = (
            all(map(counts_as_real, self.symbols))
            and not expr.has(sp.I)
            and expr.is_real is not False
        )
        self.label = f"{getattr(expr, 'name', '')} {sp.srepr(expr)}"

    def build(self, *arguments: sp.Expr) -> sp.Expr:
        return self.detail

    def subs(self, values: dict[sp.Symbol, Scalar], done: dict[Atom, Scalar]) -> Scalar:
        if self.detail in values:
            return values[self.detail]
        exprs = {symbol: value.expr for symbol, value in values.items()}
        return to_scalar(self.detail.subs(exprs, simultaneous=True))

    def conjugate(self) -> Scalar:
        return Scalar.of(Leaf(as_real(sp.conjugate, self.detail)))

    def slope(self, symbol: sp.Symbol) -> Scalar:
        if self.detail == symbol:
            return ONE
        twins = real_twins(self.detail)
        derivative = self.detail.xreplace(twins).diff(twins.get(symbol, symbol))
        return to_scalar(derivative.xreplace({new: old for old, new in twins.items()}))


def _cosh_sinh(x: Scalar) -> tuple[Scalar, Scalar]:
    up = exp(x)
    return (up + 1 / up) / 2, (up - 1 / up) / 2


def _circular(x: Scalar) -> tuple[Scalar, Scalar]:
    if x.is_real:
        return cos_sin(x)
    cosh, sinh = _cosh_sinh(I * x)
    return cosh, -I * sinh


def _ratios(pair: Callable[[Scalar], tuple[Scalar, Scalar]], *names: Any) -> dict[Any, Any]:
    rules = [
        lambda c, s: c,
        lambda c, s: s,
        lambda c, s: s / c,
        lambda c, s: c / s,
        lambda c, s: 1 / c,
        lambda c, s: 1 / s,
    ]
    return {n: lambda x, rule=rule: rule(*pair(x)) for n, rule in zip(names, rules, strict=True)}


def _atanh_tail(k: Scalar, u: Scalar) -> Scalar:
    tail = atanh_ratio(u)
    for j in range(int(k.expr)):
        tail = (tail - flint.fmpq(1, 2 * j + 1)) / u
    return tail


_RULES: dict[Any, Callable[..., Scalar]] = {
    sp.exp: exp,
    sp.log: log,
    sp.atanh: atanh,
    sp.Abs: absolute,
    sp.conjugate: Scalar.conjugate,
    sp.re: lambda x: x.real,
    sp.im: lambda x: x.imag,
    LogMean: log_mean,
    AtanhTail: _atanh_tail,
    **_ratios(_circular, sp.cos, sp.sin, sp.tan, sp.cot, sp.sec, sp.csc),
    **_ratios(_cosh_sinh, sp.cosh, sp.sinh, sp.tanh, sp.coth, sp.sech, sp.csch),
}


class _Reader:
    """Reads expressions, each shared subexpression once."""

    def __init__(self) -> None:
        self.known: dict[sp.Expr, Scalar] = {}

    def __call__(self, expr: sp.Expr) -> Scalar:
        if expr not in self.known:
            self.known[expr] = self.read(expr)
        return self.known[expr]

    def read(self, expr: sp.Expr) -> Scalar:
        if expr.is_Rational:
            return Scalar.of(flint.fmpq(expr.p, expr.q))
        if expr.is_Float:
            return self(as_expr(expr, "a coefficient"))
        if expr in (sp.oo, -sp.oo, sp.zoo, sp.nan):
            raise InvalidInput(f"A coefficient holds {expr}, which is not finite.")
        if not expr.is_commutative:
            raise InvalidInput(f"A coefficient must be commutative, but {expr} is not.")
        if expr is sp.I:
            return I
        if expr is sp.E:
            return exp(ONE)
        if expr.is_Add:
            return total(map(self, expr.args))
        if expr.is_Mul:
            first, *others = common(map(self, expr.args))
            return math.prod(others, start=first)
        if expr.is_Pow:
            return self.power(*expr.args)
        if expr.func in _RULES:
            return _RULES[expr.func](*map(self, expr.args))
        if expr.is_Function and all(
            isinstance(a, sp.Expr) and a.is_finite is not False for a in expr.args
        ):
            standard = expr.func(*(self(argument).expr for argument in expr.args))
            if standard.func != expr.func:
                return self(standard)
            expr = standard
        return Scalar.of(Leaf(as_expr(expr, "a coefficient")))

    def power(self, base: sp.Expr, exponent: sp.Expr) -> Scalar:
        if base is sp.E:
            return exp(self(exponent))
        result = ONE
        for term in sp.Add.make_args(sp.expand_mul(self(exponent).expr)):
            number, rest = term.as_coeff_Mul()
            if rest == 1 and number.q <= 12:
                result *= root(self(base), number.q) ** number.p
            else:
                whole = number.p if abs(number.p) <= 12 else int(sp.sign(number))
                atom = Leaf(sp.Pow(self(base).expr, term / whole))
                result *= Scalar.of(atom) ** whole
        return result


def _read_all(values: Iterable[Any]) -> list[Scalar]:
    read = _Reader()
    try:
        return [
            value
            if isinstance(value, Scalar)
            else read(value if isinstance(value, sp.Expr) else as_expr(value, "a coefficient"))
            for value in values
        ]
    except ZeroDivisionError as error:
        raise InvalidInput(f"A coefficient is undefined: {error}.") from None


def to_scalar(value: Any) -> Scalar:
    """Return a number or a commutative SymPy expression as a scalar."""
    return _read_all([value])[0]


def to_scalars(values: Iterable[Any]) -> list[Scalar]:
    """Return numbers or SymPy expressions as scalars of one field."""
    return common(_read_all(values))


def normal_form(expr: Any) -> sp.Expr:
    """Return an expression cancelled and factored; it is 0 only if it is identically zero.

    >>> x = sp.Symbol("x")
    >>> normal_form((sp.sin(2 * x) / sp.cos(x)) ** 2 + 4 * sp.cos(x) ** 2)
    4
    """
    return to_scalar(expr).expr
