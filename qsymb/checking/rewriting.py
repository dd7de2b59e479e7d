"""The normal form of an expression on a region, by rewrites that hold throughout it.

A logarithm, root or absolute value is split into factors only once each factor's sign is proven.
Otherwise it stays an unknown complex number, and the factor is noted for a split into cases.
"""

import math
from collections.abc import Callable
from functools import reduce
from typing import Any

import sympy as sp
from flint import fmpq
from sympy.core.function import AppliedUndef

from qsymb import scalars
from qsymb.checking.balls import Clock, Provided
from qsymb.checking.signs import Signs, is_small
from qsymb.scalars import ONE, ZERO, AtanhTail, I, LogMean, Scalar, to_scalar
from qsymb.scalars.periodic import cos_sin
from qsymb.scalars.radicals import Absolute, Root, factors

_QUARTER_TURN = fmpq(1571, 1000)
_RECIPROCALS = {
    sp.acot: sp.atan, sp.asec: sp.acos, sp.acsc: sp.asin,
    sp.acoth: sp.atanh, sp.asech: sp.acosh, sp.acsch: sp.asinh,
}  # fmt: skip
_RATIOS: list[Callable[[Scalar, Scalar], Scalar]] = [
    lambda c, s: c, lambda c, s: s, lambda c, s: s / c,
    lambda c, s: c / s, lambda c, s: 1 / c, lambda c, s: 1 / s,
]  # fmt: skip
_CIRCULAR = dict(zip((sp.cos, sp.sin, sp.tan, sp.cot, sp.sec, sp.csc), _RATIOS, strict=True))
_HYPERBOLIC = dict(
    zip((sp.cosh, sp.sinh, sp.tanh, sp.coth, sp.sech, sp.csch), _RATIOS, strict=True)
)


class NoProof(Exception):
    """The expression has no normal form on this region, unless it is first split into cases."""


class Rewriter:
    """Call it on an expression. `doubts` lists the scalars whose signs it wished to know.

    A doubt is flagged if the expression may jump where that scalar is zero.
    """

    def __init__(self, inequalities: Any, clock: Clock) -> None:
        self.clock = clock
        self.signs = Signs([], {})
        self.done: dict[Any, Scalar] = {}
        self.unknowns: dict[Any, Scalar] = {}
        self.tangents: dict[sp.Symbol, Scalar] = {}
        self.anchors: dict[Any, Scalar] = {}
        self.doubts: list[tuple[Scalar, bool]] = []
        for expr, is_strict in inequalities:
            try:
                self.assume(self(expr), is_strict)
            except NoProof, ZeroDivisionError:
                continue

    def assume(self, x: Scalar, is_strict: bool) -> None:
        self.signs.assume(x, is_strict)
        self.done, self.doubts = {}, []

    def __call__(self, expr: sp.Expr) -> Scalar:
        if expr not in self.done:
            self.clock.check()
            self.done[expr] = self._read(expr)
        return self.done[expr]

    def _read(self, expr: Any) -> Scalar:
        if expr.is_Rational:
            return Scalar.of(fmpq(expr.p, expr.q))
        if expr.is_Atom:
            if not (expr.is_Symbol or expr.is_finite):
                raise NoProof
            return to_scalar(expr)
        if expr.is_Add:
            return scalars.total(map(self, expr.args))
        if expr.is_Mul:
            first, *others = scalars.common(map(self, expr.args))
            return math.prod(others, start=first)
        if expr.is_Pow:
            return self.power(self(expr.base), self(expr.exp))
        if expr.func is sp.Piecewise:
            for value, condition in expr.args:
                if self._holds(condition):
                    return self(value)
            raise NoProof
        if isinstance(expr, (sp.Derivative, sp.Subs)) and expr.has(AppliedUndef):
            is_real = not expr.has(sp.I) and isinstance(
                getattr(expr.expr, "expr", expr.expr), AppliedUndef
            )
            return self._unknown(expr, is_real=is_real)
        if not expr.is_Function or not all(isinstance(a, sp.Expr) for a in expr.args):
            return self._unknown(expr.as_dummy())
        return self._function(expr.func, *map(self, expr.args))

    def _function(self, function: Any, x: Scalar, *others: Scalar) -> Scalar:
        if function in _CIRCULAR:
            return _CIRCULAR[function](*self.cos_sin(x))
        if function in _HYPERBOLIC:
            up = self.exp(x)
            return _HYPERBOLIC[function]((up + 1 / up) / 2, (up - 1 / up) / 2)
        if function in _RECIPROCALS:
            return self._function(_RECIPROCALS[function], 1 / x)
        result = _RULES[function](self, x, *others) if function in _RULES else None
        if result is not None:
            return result
        is_real = isinstance(function, sp.core.function.UndefinedFunction)
        is_real = is_real and all(a.is_real for a in (x, *others))
        return self._unknown((function, x.key, *(a.key for a in others)), is_real)

    def _unknown(self, key: Any, is_real: bool = False, meaning: Any = None) -> Scalar:
        """Return a symbol for a value about which nothing more is used."""
        if key not in self.unknowns:
            symbol = sp.Dummy(real=True) if is_real else sp.Dummy(complex=True)
            self.unknowns[key] = to_scalar(symbol)
            if meaning is not None:
                self.signs.meanings[symbol] = meaning
        return self.unknowns[key]

    def _real_value(self, function: Any, x: Scalar, limits: Any, like: Scalar | None) -> Scalar:
        """Return a symbol for a real function's value, within `limits` and signed as `like`."""
        expr = function(x.expr) if x.rational is not None else sp.Dummy()
        return self._unknown((function, x.key), True, (expr, limits, like))

    def sign(self, x: Scalar) -> int:
        """Return the sign of an irreducible polynomial, or note the doubt and return 0."""
        sign = self.signs.of_factor(x)
        if not sign:
            self.doubts.append((x, False))
        return sign

    def exact_sign(self, x: Scalar) -> int:
        """Return the sign of a scalar that is zero everywhere or nowhere."""
        if not x:
            return 0
        sign = self.signs.of(x)
        if sign and self.signs.is_strict(sign * x):
            return sign
        if x.is_real and is_small(x):
            for factor, _ in factors(x)[1]:
                if not (self.signs.is_strict(factor) or self.signs.is_strict(-factor)):
                    self.doubts.insert(0, (factor, True))
        raise NoProof

    def _holds(self, condition: Any) -> bool:
        if isinstance(condition, (sp.And, sp.Or)):
            return (all if isinstance(condition, sp.And) else any)(map(self._holds, condition.args))
        if condition in (sp.true, sp.false):
            return bool(condition)
        if not condition.is_Relational:
            raise NoProof
        difference = self(condition.lhs) - self(condition.rhs)
        if condition.func in (sp.Eq, sp.Ne) and (I * difference).is_real:
            difference = I * difference
        return bool(condition.func(self.exact_sign(difference), 0))

    def _factored(self, x: Scalar, even_too: bool) -> tuple[fmpq, list[tuple[Scalar, int]]] | None:
        """Return a number and powers of non-negative factors whose product is x, if it is real."""
        x = scalars.common([x, *self.anchors.values()])[0]
        if not x.is_real or not is_small(x):
            return None
        number, powers = factors(x)
        signs = [self.sign(factor) if even_too or power % 2 else 1 for factor, power in powers]
        if 0 in signs:
            return None
        number *= math.prod(s for s, (_, power) in zip(signs, powers, strict=True) if power % 2)
        return number, [(s * f, power) for s, (f, power) in zip(signs, powers, strict=True)]

    def _anchored(self, x: Scalar) -> Scalar:
        """Remember exp(t/2), so that 1 − exp(t) is later seen to factor."""
        self.anchors.update({atom: Scalar.of(atom) for atom in x.atoms if atom.family})
        return x

    def _without_absolutes(self, x: Scalar) -> Scalar | None:
        bars = [atom for atom in x.atoms if isinstance(atom, Absolute)]
        values: dict[Any, Scalar] = {a: self.sign(a.arguments[0]) * a.arguments[0] for a in bars}
        return x.substitute(values) if all(values.values()) else None

    def exp(self, x: Scalar) -> Scalar:
        if not x.is_real and x.real.is_real and x.imag.is_real:
            cos, sin = self.cos_sin(x.imag)
            return self.exp(x.real) * (cos + I * sin)
        value = self._without_absolutes(scalars.exp(x))
        return self._unknown((sp.exp, x.key)) if value is None else self._anchored(value)

    def cos_sin(self, x: Scalar) -> tuple[Scalar, Scalar]:
        if not x.is_real:
            up = self.exp(I * x)
            return (up + 1 / up) / 2, (up - 1 / up) / (2 * I)
        for symbol in x.free_symbols & self.tangents.keys():
            turns = x.diff(symbol).rational
            if turns is not None and turns.q <= 2 and 0 < abs(turns.p) <= 24:
                tangent = self.tangents[symbol]
                cos = 1 / self.sqrt(1 + tangent * tangent)
                sin = tangent * cos
                if turns.q == 2:
                    cos = self.sqrt((1 + cos) / 2)
                    sin = sin / (2 * cos)
                if cos.is_real:
                    rest = self.cos_sin(x - to_scalar(symbol) * turns)
                    phase = (cos + I * sin) ** int(turns.p) * (rest[0] + I * rest[1])
                    return phase.real, phase.imag
        cos, sin = cos_sin(x)
        return self._anchored(cos), sin

    def sqrt(self, x: Scalar) -> Scalar:
        factored = self._factored(x, even_too=False) if x else (0, [])
        if factored is not None:
            positive = [factor for factor, power in factored[1] if power % 2]
            x = scalars.common([x, *positive])[0]
            if (value := self._without_absolutes(scalars.sqrt(x, positive))) is not None:
                return value
        elif not x.is_real and is_small(x):
            return scalars.sqrt(x)
        return self._unknown((sp.sqrt, x.key))

    def log(self, x: Scalar) -> Scalar:
        if not x:
            raise ZeroDivisionError
        factored = self._factored(x, even_too=True)
        if factored is None:
            if not x.is_real and x.real.is_real and x.imag.is_real:
                real, imag = x.real, x.imag
                if real and self.signs.of(real) > 0:
                    return self.log(real * real + imag * imag) / 2 + I * self.atan(imag / real)
            return self._unknown((sp.log, x.key))
        number, powers = factored
        terms = [power * self._log_of_factor(factor) for factor, power in powers]
        half_turn = I * to_scalar(sp.pi) if number < 0 else ZERO
        return scalars.total([*terms, scalars.log(Scalar.of(abs(number))), half_turn])

    def _log_of_factor(self, x: Scalar) -> Scalar:
        atom = x.atoms[0]
        if len(x.num) == 1 and atom.relation:
            degree, power = atom.relation
            if degree == 2 or x == Scalar.of(atom):
                return self.log(power) / degree
        elif isinstance(atom, Root) and atom.detail == 2:
            # Of a + b·r and a − b·r only one gets a logarithm of its own.
            even = x.polynomial(x.num.subs({x.field.index[atom]: 0}))
            odd = x - even
            if even and even.num.leading_coefficient() * odd.num.leading_coefficient() < 0:
                sign = self.signs.of_factor(even - odd)
                if sign and (norm := sign * (even * even - odd * odd)):
                    return self.log(norm) - self.log(sign * (even - odd))
        return scalars.log(x)

    def power(self, base: Scalar, exponent: Scalar) -> Scalar:
        number = exponent.rational
        if number is not None and number.q <= 2:
            return (base if number.q == 1 else self.sqrt(base)) ** int(number.p)
        if not base:
            if self.exact_sign(exponent) > 0:
                return ZERO
            raise NoProof
        return self.exp(exponent * self.log(base))

    def absolute(self, x: Scalar) -> Scalar:
        if not x.is_real:
            return self.sqrt(x * self.conjugate(x))
        factored = self._factored(x, even_too=False) if x else (1, [])
        if factored is None:
            return self._unknown((sp.Abs, (x * x).key), True, (sp.Dummy(), (fmpq(0), None), None))
        return x if factored[0] > 0 else -x

    def conjugate(self, x: Scalar) -> Scalar:
        def has_cut(value: Scalar) -> bool:
            unreal = [atom for atom in value.atoms if not atom.is_real]
            return any(isinstance(a, Root) or any(map(has_cut, a.arguments)) for a in unreal)

        return self._unknown((sp.conjugate, x.key)) if has_cut(x) else x.conjugate()

    def _odd(self, function: Any, x: Scalar, bound: fmpq) -> Scalar | None:
        if not x or not x.is_real:
            return None if x else x
        sign = 1 if x.num.leading_coefficient() > 0 else -1
        return sign * self._real_value(function, sign * x, (-bound, bound), sign * x)

    def atan(self, x: Scalar) -> Scalar:
        if x * x == 1:
            return x * to_scalar(sp.pi) / 4
        value = self._odd(sp.atan, x, _QUARTER_TURN)
        if value:
            (symbol,) = value.free_symbols
            self.tangents[symbol] = x * value.num.leading_coefficient()
        return self._unknown((sp.atan, x.key)) if value is None else value

    def asin(self, x: Scalar) -> Scalar:
        cos = self.sqrt(1 - x * x)
        if not cos:
            return x * to_scalar(sp.pi) / 2
        is_real = x.is_real and cos.is_real
        return self.atan(x / cos) if is_real else self._unknown((sp.asin, x.key))

    def atan2(self, y: Scalar, x: Scalar) -> Scalar | None:
        if not (x.is_real and y.is_real):
            return None
        pi = to_scalar(sp.pi)
        if x and self.signs.is_strict(x):
            return self.atan(y / x)
        if side := self.exact_sign(y):
            return side * pi / 2 - self.atan(x / y)
        if side := self.exact_sign(x):
            return pi if side < 0 else ZERO
        raise NoProof

    def gamma(self, x: Scalar) -> Scalar | None:
        """Shift the argument to a standard one by Γ(x + 1) = x·Γ(x)."""
        if x.rational is not None and abs(x.rational) < 100:
            value = sp.gamma(x.expr)
            if not value.has(sp.gamma):
                return self(value)
        if not x.is_real or not x.den.is_one():
            return None
        steps = int(x.num(*[0] * len(x.field.atoms)).ceil()) - 1
        if abs(steps) > 50:
            return None
        start = x - steps
        limits = (fmpq(0) if self.signs.of(start) > 0 else None), None
        value = self._real_value(sp.gamma, start, limits, None)
        value = math.prod((start + k for k in range(steps)), start=value)
        return math.prod((1 / (x + k) for k in range(-steps)), start=value)

    def binomial(self, n: Scalar, k: Scalar) -> Scalar | None:
        if (count := k.rational) is not None and count.q == 1 and 0 <= count <= 50:
            return math.prod(((n - j) / (j + 1) for j in range(int(count.p))), start=ONE)
        if all(self.signs.of(part) > 0 for part in (k, n - k)):
            top, *bottom = (self._function(sp.gamma, part + 1) for part in (n, k, n - k))
            return top / (bottom[0] * bottom[1])
        return None

    def polylog(self, order: Scalar, x: Scalar) -> Scalar | None:
        if order == 1:
            return -self.log(1 - x)
        return x / (1 - x) if not order else None

    def extreme(self, side: int, *values: Scalar) -> Scalar | None:
        if not all(value.is_real for value in values):
            return None
        return reduce(lambda a, b: (a + b + side * self.absolute(a - b)) / 2, values)

    def atanh(self, x: Scalar) -> Scalar:
        return (self.log(1 + x) - self.log(1 - x)) / 2

    def atanh_tail(self, order: Scalar, u: Scalar) -> Scalar:
        tail = self.atanh(self.sqrt(u)) / self.sqrt(u)
        for j in range(int(order.expr)):
            tail = (tail - fmpq(1, 2 * j + 1)) / u
        return tail

    def provided(self, value: Scalar, margin: Scalar) -> Scalar:
        if not self.signs.is_strict(margin):
            raise NoProof
        return value


_RULES: dict[Any, Callable[..., Scalar | None]] = {
    sp.exp: Rewriter.exp,
    sp.log: Rewriter.log,
    sp.Abs: Rewriter.absolute,
    sp.conjugate: Rewriter.conjugate,
    sp.re: lambda r, x: (x + r.conjugate(x)) / 2,
    sp.im: lambda r, x: (x - r.conjugate(x)) / (2 * I),
    sp.sign: lambda r, x: Scalar.of(r.exact_sign(x)) if x.is_real else None,
    sp.Heaviside: lambda r, x, at_zero: (at_zero, ONE, ZERO)[r.exact_sign(x)],
    sp.DiracDelta: lambda r, x, *order: ZERO if r.exact_sign(x) else None,
    sp.Max: lambda r, *values: r.extreme(1, *values),
    sp.Min: lambda r, *values: r.extreme(-1, *values),
    sp.atanh: Rewriter.atanh,
    sp.asinh: lambda r, x: r.log(x + r.sqrt(x * x + 1)),
    sp.acosh: lambda r, x: r.log(x + r.sqrt(x + 1) * r.sqrt(x - 1)),
    sp.atan: Rewriter.atan,
    sp.asin: Rewriter.asin,
    sp.acos: lambda r, x: to_scalar(sp.pi) / 2 - r.asin(x),
    sp.atan2: Rewriter.atan2,
    sp.arg: lambda r, x: r.atan2(x.imag, x.real),
    sp.erf: lambda r, x: r._odd(sp.erf, x, fmpq(1)),
    sp.erfc: lambda r, x: 1 - r._function(sp.erf, x),
    sp.gamma: Rewriter.gamma,
    sp.factorial: lambda r, x: r._function(sp.gamma, x + 1),
    sp.binomial: Rewriter.binomial,
    sp.polylog: Rewriter.polylog,
    Provided: Rewriter.provided,
    LogMean: lambda r, a, b: (a - b) / r.log(a / b),
    AtanhTail: Rewriter.atanh_tail,
}
