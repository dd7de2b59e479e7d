"""Exact removal of the 0/0 in expressions such as atanh(r)/r and their derivatives.

A function that is singular together with a denominator becomes the start of its series plus a
tail. More terms are taken out of the tail until the fraction cancels.
"""

from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

import sympy as sp

from qsymb.codegen.series.tails import Series, Use, entire_use, has_root, is_root, mean_use
from qsymb.core import InvalidInput, TooLarge
from qsymb.scalars import LogMean, Scalar, common, to_scalar

MAX_LENGTH = 2500
MAX_TERMS = 600
MAX_LEVEL = 12
MAX_SERIES = 24
UNDEFINED = (InvalidInput, TooLarge, ZeroDivisionError)


def _share_a_factor(*polynomials: Scalar) -> bool:
    first, *others = common(polynomials)
    shared = first.num
    for other in others:
        shared = shared.gcd(other.num)
    return bool(first.polynomial(shared).free_symbols)


def _is_arithmetic(expr: sp.Basic) -> bool:
    return expr.is_Add or expr.is_Mul or (expr.is_Pow and expr.exp.is_Integer)


class _Canceller:
    """Cancels with one family of functions. All other calls are held as opaque symbols."""

    def __init__(self, recognise: Callable[..., Use | None]) -> None:
        self._recognise = recognise
        self._opaque: dict[sp.Expr, sp.Dummy] = {}
        # Memos that last as long as one compilation.
        self.length = cache(self._length)
        self.leaves = cache(self._leaves)
        self.use = cache(self._use)
        self.meets = cache(self._meets)
        self.variable = cache(lambda series: self.read(series.u).numerator)

    def _length(self, expr: sp.Basic) -> int:
        return 1 + sum(map(self.length, expr.args))

    def _leaves(self, expr: sp.Expr) -> tuple[tuple[sp.Expr, ...], tuple[sp.Expr, ...]]:
        """Return the calls that the arithmetic of an expression joins, and its denominators."""
        if not _is_arithmetic(expr):
            is_divisor = is_root(expr) and expr.is_Pow and expr.exp < 0
            return (expr,) if expr.args else (), (expr.base,) if is_divisor else ()
        calls, divisors = zip(*map(self.leaves, expr.args), strict=True)
        own = [expr.base] if expr.is_Pow and expr.exp < 0 and not expr.base.is_number else []
        return _joined(calls), _joined([own, *divisors])

    def masked(self, expr: sp.Expr, known: dict[sp.Expr, sp.Expr]) -> sp.Expr:
        if expr in known:
            return known[expr]
        if not expr.args:
            return expr
        if _is_arithmetic(expr) or (expr.is_Pow and expr.exp.is_Rational and expr.exp.q == 2):
            inner = known if _is_arithmetic(expr) else {}
            return expr.func(*(self.masked(arg, inner) for arg in expr.args))
        if isinstance(expr, sp.Abs):
            return sp.Abs(self.masked(expr.args[0], {}), evaluate=False)
        return self._opaque.setdefault(expr, sp.Dummy(f"c{len(self._opaque):04}", real=True))

    def read(self, expr: sp.Expr, known: dict[sp.Expr, sp.Expr] | None = None) -> Scalar:
        return to_scalar(self.masked(expr, known or {}))

    def write(self, value: Scalar, more: dict[sp.Dummy, sp.Expr] | None = None) -> sp.Expr:
        return value.expr.xreplace({**{d: e for e, d in self._opaque.items()}, **(more or {})})

    def _use(self, call: sp.Expr) -> Use | None:
        if call.is_number or call.has(sp.I) or self.length(call) > MAX_LENGTH // 10:
            return None
        try:
            return self._recognise(call, lambda expr: self.write(self.read(expr)))
        except UNDEFINED:
            return None

    def uses(self, expr: sp.Expr) -> dict[sp.Expr, Use]:
        return {call: use for call in self.leaves(expr)[0] if (use := self.use(call))}

    def _meets(self, series: Series, divisor: sp.Expr) -> bool:
        """Say whether a denominator vanishes where the variable of a series does."""
        variable = self.variable(series)
        known = {
            call: self.masked(use.build(use.series.coefficient(use.level)), {})
            for call, use in self.uses(divisor).items()
            if _share_a_factor(variable, self.variable(use.series))
        }
        try:
            return _share_a_factor(variable, self.read(divisor, known).numerator)
        except UNDEFINED:
            return True

    def _offending(self, expr: sp.Expr) -> dict[sp.Expr, Use]:
        divisors = self.leaves(expr)[1]
        return {
            call: use
            for call, use in self.uses(expr).items()
            if (has_root(call) and not has_root(use.series.u))
            or any(self.meets(use.series, divisor) for divisor in divisors)
        }

    def cancelled(self, expr: sp.Expr) -> sp.Expr | None:
        """Return an equal expression with fewer singularities, or None."""
        if self.length(expr) > MAX_LENGTH:
            return None
        try:
            uses = self._offending(expr)
            return _Fraction(self, expr, uses).cancelled() if 0 < len(uses) <= MAX_SERIES else None
        except UNDEFINED:
            return None


def _joined(groups: Iterable[Iterable[Any]]) -> tuple[Any, ...]:
    return tuple(dict.fromkeys(item for group in groups for item in group))


class _Fraction:
    """An expression as one fraction, with a symbol for the current tail of each series."""

    def __init__(self, owner: _Canceller, expr: sp.Expr, uses: dict[sp.Expr, Use]) -> None:
        self.owner, self.expr, self.uses = owner, expr, uses
        self.levels: dict[Series, int] = {}
        for use in uses.values():
            self.levels[use.series] = max(use.level, self.levels.get(use.series, 0))
        self.symbols = {s: sp.Dummy(f"T{n:03}", real=True) for n, s in enumerate(self.levels)}
        plain = {}
        for call, use in uses.items():
            tail = self.symbols[use.series]
            for k in reversed(range(use.level, self.levels[use.series])):
                tail = use.series.coefficient(k) + use.series.u * tail
            plain[call] = owner.masked(use.build(tail), {})
        self.value = owner.read(expr, plain)

    def _at_zero(self, polynomial: Scalar, group: list[Series]) -> Scalar:
        return polynomial.subs({self.symbols[s]: s.coefficient(self.levels[s]) for s in group})

    def _raised(self, series: Series) -> bool:
        """Raise the tails that vanish with this one until nothing is 0/0; say if that worked."""
        variable = self.owner.variable(series)
        group = [s for s in self.levels if _share_a_factor(variable, self.owner.variable(s))]
        before = self.value, dict(self.levels)
        while self.levels[series] < MAX_LEVEL and self.value.size <= MAX_TERMS:
            below = self._at_zero(self.value.denominator, group)
            if not _share_a_factor(variable, below):
                return True
            if not _share_a_factor(variable, below, self._at_zero(self.value.numerator, group)):
                break
            step = {
                self.symbols[s]: self.owner.read(
                    s.coefficient(self.levels[s]) + s.u * self.symbols[s]
                )
                for s in group
            }
            self.value = self.value.subs(step)
            self.levels.update({s: self.levels[s] + 1 for s in group})
        self.value, self.levels = before
        return False

    def cancelled(self) -> sp.Expr | None:
        removed = [self._raised(series) for series in list(self.levels)]
        if not any(removed):
            return None
        pairs = {use.series: use.pair for use in self.uses.values() if use.pair}
        tails, near = {}, []
        for series, level in self.levels.items():
            symbol = self.symbols[series]
            tails[symbol] = series.tail(level)
            if series in pairs and level == 0:
                # The pair's mean stays accurate when their ratio is extreme; the tail does not.
                a, b = pairs[series]
                self.value = self.value.subs({symbol: self.owner.read((a + b) / (2 * symbol))})
                tails[symbol] = LogMean(a, b)
            elif series.kind != "atanh":
                near.append(sp.Lt(sp.Abs(series.u, evaluate=False), 1, evaluate=False))
            elif series in pairs and len(self.levels) == 1:
                near.append(sp.Lt(series.u, sp.S.Half, evaluate=False))
        result = self.owner.write(self.value, tails)
        if not near:
            return result
        if not all(removed):
            return None
        return sp.Piecewise((result, sp.And(*near)), (self.expr, True), evaluate=False)


def _rebuilt(expr: sp.Basic, args: list[sp.Basic]) -> sp.Basic:
    if all(new is old for new, old in zip(args, expr.args, strict=True)):
        return expr
    return expr.func(*args, evaluate=False) if isinstance(expr, sp.Piecewise) else expr.func(*args)


def _paired_logs(total: sp.Expr) -> sp.Expr:
    """Write c·log a − c·log b in a sum as c·log(a/b)."""
    waiting: dict[sp.Expr, tuple[sp.Expr, sp.Expr]] = {}
    terms = list(total.args)
    for term in total.args:
        factors = sp.Mul.make_args(term)
        logs = [f for f in factors if isinstance(f, sp.log)]
        if len(logs) == 1:
            weight = sp.Mul(*(f for f in factors if f is not logs[0]))
            if -weight in waiting:
                other, below = waiting.pop(-weight)
                terms = [t for t in terms if t is not term and t is not other]
                terms.append(weight * sp.log(logs[0].args[0] / below))
            else:
                waiting[weight] = term, logs[0].args[0]
    return total if len(terms) == len(total.args) else sp.Add(*terms)


def _logs_as_one_ratio(expr: sp.Expr, calls: Iterable[sp.Expr]) -> sp.Expr | None:
    """Write the first of exactly two logarithms through their ratio, as in an expanded power."""
    logs = [call for call in calls if isinstance(call, sp.log)]
    if len(logs) != 2:
        return None
    return expr.xreplace({logs[0]: sp.log(logs[0].args[0] / logs[1].args[0]) + logs[1]})


def without_singularities(exprs: Iterable[sp.Basic], exact: bool = False) -> list[sp.Basic]:
    """Return each expression with those 0/0 cancelled that the known series explain.

    Only floats have the tails of exponentials and sines, so `exact` leaves those functions alone.

    >>> x = sp.Symbol("x")
    >>> without_singularities([(sp.atanh(x) - x) / x**3])
    [AtanhTail(1, x**2)]
    """
    means, entire = _Canceller(mean_use), _Canceller(entire_use)

    @cache
    def from_inside(expr: Any) -> Any:
        """Cancel the means in the smallest subexpressions that allow it."""
        expr = _rebuilt(expr, [from_inside(arg) for arg in expr.args])
        if not isinstance(expr, sp.Expr) or not expr.args:
            return expr
        if isinstance(expr, sp.sinc):
            return sp.sin(expr.args[0]) / expr.args[0]
        expr = _paired_logs(expr) if expr.is_Add else expr
        rest = sp.S.Zero
        if expr.is_Add:
            rest = sp.Add(*(term for term in expr.args if not means.leaves(term)[1]))
        core = expr - rest
        result = means.cancelled(core)
        if (
            result is None
            and (ratio := _logs_as_one_ratio(core, means.leaves(core)[0])) is not None
        ):
            result = means.cancelled(ratio)
            result = None if result is None or result.has(sp.log) else result
        return expr if result is None else result + rest

    @cache
    def from_outside(expr: Any) -> Any:
        """Cancel the entire functions in the largest, since each result is a branch."""
        if isinstance(expr, sp.Expr) and (result := entire.cancelled(expr)) is not None:
            near, condition = result.args[0]
            inner = {call: from_outside(call) for call in entire.leaves(expr)[0] if call != expr}
            if isinstance(condition, sp.And):
                far = _rebuilt(expr, [from_outside(arg) for arg in expr.args])
            else:
                far = expr.xreplace(inner)
            return sp.Piecewise((near.xreplace(inner), condition), (far, True), evaluate=False)
        return _rebuilt(expr, [from_outside(arg) for arg in expr.args])

    return [from_inside(expr) if exact else from_outside(from_inside(expr)) for expr in exprs]
